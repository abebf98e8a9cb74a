//! A client certificate and its key.

use rustls::InconsistentKeys;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};

use crate::error::Error;

/// Both are in PEM.
#[derive(PartialEq)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Identity {
    pub fn signer(&self, provider: &CryptoProvider) -> Result<SingleCertAndKey, Error> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&self.certificate).flatten().collect();
        if chain.is_empty() {
            return Err(Error::invalid("the client certificate is not in PEM"));
        }
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|_| Error::invalid("the client key is not in PEM, or is encrypted"))?;
        let key = provider.key_provider.load_private_key(key).map_err(|_| {
            Error::invalid("the client key is of a type that Weft cannot sign with")
                .advise("use RSA with 2048 to 4096 bits, ECDSA with P-256 or P-384, or Ed25519")
        })?;
        let pair = CertifiedKey::new(chain, key);
        // It is for the server to judge the certificate. It accepts some that rustls cannot parse, such as X.509 v1.
        if pair.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(Error::invalid("the client key does not belong to the client certificate"));
        }
        Ok(pair.into())
    }
}
