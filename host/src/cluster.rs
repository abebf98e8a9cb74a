//! The connection to a cluster: discovery, reads, writes and watches. With the controller, this is the only user of kube.

mod concurrency;
mod destination;
mod discovery;

pub(crate) mod lease;
mod objects;
mod request;
mod transport;
mod view;
mod watch;
pub(crate) mod webhook;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, anyhow};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use self::discovery::Discovery;
use crate::error::Error;
use crate::pipeline::Live;
use crate::tls;

pub(crate) use concurrency::{CONCURRENCY, concurrently};
pub(crate) use discovery::Resource;

pub(crate) use objects::{Applied, ApplyParams, Query, WriteMode};
pub(crate) use view::View;
pub(crate) use watch::Sighting;

/// Which cluster to talk to, and as whom. The defaults are kubectl's.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ConnectOptions {
    /// A kubeconfig file, in place of `KUBECONFIG`, `~/.kube/config` and a pod's service account.
    pub kubeconfig: Option<PathBuf>,
    /// A context of the kubeconfig, in place of its current one.
    pub context: Option<String>,
    /// A user to impersonate.
    pub impersonate: Option<String>,
    /// Groups to impersonate.
    pub impersonate_groups: Vec<String>,
    /// How long one try of one request may take; a minute by default.
    pub request_timeout: Option<Duration>,
}

/// A cluster. Clones share their connections and what they have discovered.
#[derive(Clone)]
pub struct Cluster(Arc<Connection>);

struct Connection {
    client: Client,
    /// The same credentials, impersonating nobody.
    bare_client: Client,
    server: String,
    context: String,
    namespace: String,
    request_timeout: Duration,
    has_answered: AtomicBool,
    discovery: Discovery,
}

impl Cluster {
    /// Reads the configuration. The first request comes with the first use.
    pub async fn connect(options: &ConnectOptions) -> Result<Self> {
        tls::choose_provider();
        let (mut config, context) = load_config(options).await?;
        if let Some(user) = &options.impersonate {
            config.auth_info.impersonate = Some(user.clone());
            config.auth_info.impersonate_groups = Some(options.impersonate_groups.clone());
        }
        config.default_retry = false;
        config.headers.push((
            http::header::USER_AGENT,
            http::HeaderValue::from_static(concat!("weft/", env!("CARGO_PKG_VERSION"))),
        ));
        let url = &config.cluster_url;
        // Without any password that the URL has, since the address is shown in plans.
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        let server = format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'));
        let build =
            |config| transport::client(config).map_err(|error| anyhow!("cannot use the context `{context}`: {error}"));
        let client = build(config.clone())?;
        let user = &mut config.auth_info;
        (user.impersonate_groups, user.impersonate_uid, user.impersonate_user_extra) = (None, None, None);
        let bare_client = if user.impersonate.take().is_some() { build(config)? } else { client.clone() };
        Ok(Self(Arc::new(Connection {
            namespace: client.default_namespace().into(),
            client,
            bare_client,
            server,
            context,
            request_timeout: options.request_timeout.unwrap_or(Duration::from_secs(60)),
            has_answered: AtomicBool::new(false),
            discovery: Discovery::default(),
        })))
    }

    /// The same connections, with every request made as a service account and the kinds discovered anew.
    pub(crate) fn as_service_account(&self, namespace: &str, name: &str) -> Result<Self> {
        let user = http::HeaderValue::try_from(format!("system:serviceaccount:{namespace}:{name}"))?;
        let bare_client = self.0.bare_client.clone();
        let impersonating = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
            request.headers_mut().insert("impersonate-user", user.clone());
            let client = bare_client.clone();
            async move { client.send(request).await }
        });
        Ok(Self(Arc::new(Connection {
            client: Client::new(impersonating, namespace),
            bare_client: self.0.bare_client.clone(),
            server: self.0.server.clone(),
            context: self.0.context.clone(),
            namespace: namespace.into(),
            request_timeout: self.0.request_timeout,
            has_answered: AtomicBool::new(true),
            discovery: Discovery::default(),
        })))
    }

    pub(crate) fn client(&self) -> &Client {
        &self.0.client
    }

    /// The namespace of the context.
    pub fn default_namespace(&self) -> &str {
        &self.0.namespace
    }

    /// The cluster as live state for a pipeline. It reads each object once, so take a new one for each run.
    pub fn live(&self) -> Live {
        Live(Arc::new(View::new(self.clone(), None)))
    }

    pub(crate) fn server(&self) -> &str {
        &self.0.server
    }

    pub(crate) fn context(&self) -> &str {
        &self.0.context
    }
}

async fn load_config(options: &ConnectOptions) -> Result<(Config, String)> {
    let paths: Vec<PathBuf> =
        match (&options.kubeconfig, std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(list)) => std::env::split_paths(&list).filter(|path| path.exists()).collect(),
            (None, None) => dirs::home_dir()
                .map(|home| home.join(".kube/config"))
                .filter(|path| path.exists())
                .into_iter()
                .collect(),
        };
    // A kubeconfig that is there but broken must never send an apply to the pod's own cluster.
    if paths.is_empty() {
        let in_cluster = if options.context.is_none() { Config::incluster().ok() } else { None };
        let config = in_cluster
            .ok_or_else(|| Error::invalid("found no kubeconfig").advise("pass `--kubeconfig`, or set KUBECONFIG"))?;
        return Ok((config, "in-cluster".into()));
    }
    let mut merged = Kubeconfig::default();
    for path in &paths {
        // The parser's own message quotes the file, which holds credentials.
        let file = Kubeconfig::read_from(path).and_then(|file| merged.merge(file));
        merged = file.map_err(|error| {
            anyhow!(
                "cannot read the kubeconfig {}: {}",
                path.display(),
                error.to_string().lines().next().unwrap_or_default()
            )
        })?;
    }
    let context = options.context.clone().or(merged.current_context.clone()).filter(|name| !name.is_empty());
    let context =
        context.ok_or_else(|| Error::invalid("the kubeconfig has no current context").advise("pass `--context`"))?;
    let choice = KubeConfigOptions { context: Some(context.clone()), ..KubeConfigOptions::default() };
    let config = Config::from_custom_kubeconfig(merged, &choice).await;
    Ok((config.map_err(|error| anyhow!("cannot use the context `{context}`: {error}"))?, context))
}
