//! How a registry is reached: its protocol, its authority, and Docker's credentials for it.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential, get_podman_credential};
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::Registry;
use crate::error::{Error, ErrorKind, Remedy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(120);

impl Registry {
    pub(super) async fn open(&self, reference: &Reference) -> Result<(Client, RegistryAuth)> {
        crate::tls::choose_provider();
        let host = reference.registry();
        let is_plain = self.plain_http || is_loopback(host) && !speaks_tls(host).await;
        let config = ClientConfig {
            protocol: if is_plain { ClientProtocol::Http } else { ClientProtocol::Https },
            extra_root_certificates: self.authorities(host)?,
            use_monolithic_push: true,
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            user_agent: concat!("weft/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        Ok((Client::try_from(config).map_err(explain)?, self.login(host)?))
    }

    fn login(&self, host: &str) -> Result<RegistryAuth> {
        let server = if host == "docker.io" { "https://index.docker.io/v1/" } else { host };
        let found: Box<dyn Iterator<Item = _>> = match &self.tenant {
            Some(tenant) => Box::new(std::iter::once(tenant.credential(server))),
            None => Box::new([get_credential, get_podman_credential].into_iter().map(|find| find(server))),
        };
        for credential in found {
            match credential {
                Ok(DockerCredential::UsernamePassword(user, password)) => {
                    return Ok(RegistryAuth::Basic(user, password));
                }
                // The name under which token services take a refresh token as a password.
                Ok(DockerCredential::IdentityToken(token)) => {
                    return Ok(RegistryAuth::Basic("00000000-0000-0000-0000-000000000000".into(), token));
                }
                Err(CredentialRetrievalError::HelperFailure { stdout, .. })
                    if stdout.contains("credentials not found") => {}
                Err(CredentialRetrievalError::HelperFailure { helper, stderr, .. }) => {
                    bail!("the credential helper `{helper}` failed: {}", stderr.trim())
                }
                Err(CredentialRetrievalError::HelperCommunicationError) => {
                    bail!("cannot run the credential helper that Docker's config.json names for {host}")
                }
                Err(_) => {}
            }
        }
        Ok(RegistryAuth::Anonymous)
    }

    fn authorities(&self, host: &str) -> Result<Vec<Certificate>> {
        let dockers = Some(Path::new("/etc/docker/certs.d").join(host).join("ca.crt")).filter(|file| file.exists());
        let mut certificates = Vec::new();
        for file in self.ca_file.iter().chain(&dockers) {
            let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
            let read = read.with_context(|| format!("cannot read the certificates in {}", file.display()))?;
            anyhow::ensure!(!read.is_empty(), "{} holds no PEM certificate", file.display());
            certificates
                .extend(read.iter().map(|der| Certificate { encoding: CertificateEncoding::Der, data: der.to_vec() }));
        }
        Ok(certificates)
    }
}

fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').map_or(host, |(name, _)| name);
    name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// A registry on loopback may speak either. One with TLS answers plain HTTP with a 400, or not in HTTP at all.
async fn speaks_tls(host: &str) -> bool {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let ask = async {
        let mut stream =
            tokio::net::TcpStream::connect(if host.contains(':') { host.into() } else { format!("{host}:80") }).await?;
        stream.write_all(format!("GET /v2/ HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes()).await?;
        let mut status = [0; 12];
        stream.read_exact(&mut status).await.map(|_| status)
    };
    !matches!(tokio::time::timeout(CONNECT_TIMEOUT, ask).await, Ok(Ok(status)) if status.starts_with(b"HTTP/") && !status.ends_with(b"400"))
}

/// oci-client gives most causes only as text, from the registry or from the TLS library.
pub fn explain(error: OciDistributionError) -> anyhow::Error {
    let text = format!("{:#}", anyhow::Error::new(error));
    let has = |words: &[&str]| words.iter().any(|word| text.to_lowercase().contains(word));
    let error = if has(&["not authorized", "unauthorized", "authentication", "denied"]) {
        Error::new(ErrorKind::Refused, text).with_remedy(Remedy::LogIn)
    } else if has(&["manifest unknown", "name unknown"]) {
        Error::new(ErrorKind::NotFound, "the registry does not have it")
            .advise("check the repository's name and the tag")
    } else if has(&["certificate"]) {
        Error::new(ErrorKind::Unavailable, text).with_remedy(Remedy::TrustAuthority)
    } else if has(&["corrupt message", "invalidcontenttype"]) {
        Error::new(ErrorKind::Unavailable, text).with_remedy(Remedy::UsePlainHttp)
    } else {
        Error::new(ErrorKind::Unavailable, text)
    };
    error.into()
}
