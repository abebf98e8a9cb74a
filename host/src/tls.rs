//! The cryptography under TLS, for the cluster and for registries.

/// Does nothing if the program has chosen one already.
pub fn choose_provider() {
    #[allow(deprecated, reason = "the other provider is a large C library, and kube is built for this one")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
