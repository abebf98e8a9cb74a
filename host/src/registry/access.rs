//! How a registry is reached: its protocol and its authority.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use oci_spec::distribution::Reference;
use parking_lot::Mutex;
use reqwest::{Certificate, Client};
use serde_json::json;

use super::session::Session;
use super::{Registry, login};
use crate::error::{Error, ErrorKind, Remedy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(120);

impl Registry {
    /// `actions` are what a token is to allow: `pull`, or `pull,push`.
    pub(super) async fn open(&self, reference: &Reference, actions: &str) -> Result<Session> {
        crate::tls::choose_provider();
        let (host, repository) = (reference.registry(), reference.repository());
        let scheme = if self.plain_http || is_loopback(host) && !speaks_tls(host).await { "http" } else { "https" };
        let http = Client::builder()
            .tls_certs_merge(self.authorities(host)?)
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .user_agent(concat!("weft/", env!("CARGO_PKG_VERSION")));
        // The rest of a tenant's Docker config names programs to run.
        let configs = self.tenant.as_ref().map_or_else(login::configs, |tenant| vec![json!({"auths": tenant.logins})]);
        Ok(Session {
            http: http.build().map_err(explain)?,
            base: format!("{scheme}://{}/v2/{repository}/", reference.resolve_registry()).parse()?,
            scope: format!("repository:{repository}:{actions}"),
            login: login::find(&configs, reference)?,
            authorization: Mutex::default(),
        })
    }

    fn authorities(&self, host: &str) -> Result<Vec<Certificate>> {
        let dockers = Some(Path::new("/etc/docker/certs.d").join(host).join("ca.crt")).filter(|file| file.exists());
        let mut certificates = Vec::new();
        for file in self.ca_file.iter().chain(&dockers) {
            let read = || anyhow::Ok(Certificate::from_pem_bundle(&std::fs::read(file)?)?);
            let read = read().with_context(|| format!("cannot read the certificates in {}", file.display()))?;
            ensure!(!read.is_empty(), "{} holds no PEM certificate", file.display());
            certificates.extend(read);
        }
        Ok(certificates)
    }
}

pub fn is_loopback(host: &str) -> bool {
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

/// The TLS library's causes come only as text. The URL is left out, since a redirect may have put a token in it.
pub fn explain(error: reqwest::Error) -> anyhow::Error {
    let text = format!("{:#}", anyhow::Error::new(error.without_url()));
    let has = |words: &[&str]| words.iter().any(|word| text.to_lowercase().contains(word));
    let error = if has(&["certificate"]) {
        Error::new(ErrorKind::Unavailable, text).with_remedy(Remedy::TrustAuthority)
    } else if has(&["corrupt message", "invalidcontenttype"]) {
        Error::new(ErrorKind::Unavailable, text).with_remedy(Remedy::UsePlainHttp)
    } else {
        Error::new(ErrorKind::Unavailable, text)
    };
    error.into()
}
