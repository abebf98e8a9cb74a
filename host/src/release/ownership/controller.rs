//! A release that a controller has written is that controller's, for as long as its Release resource exists.

use anyhow::{Context, Result, ensure};

use crate::cluster::{Cluster, Resource};
use crate::error::{Error, ErrorKind};
use crate::release::client::Client;
use crate::release::store::record::Record;

/// Whether a Release resource exists. One that the user may not read is taken to.
pub async fn resource_exists(cluster: &Cluster, namespace: &str, name: &str) -> Result<bool> {
    let releases = Resource::releases();
    match cluster.get(&releases, Some(namespace), name).await {
        Err(error) if error.is_forbidden() => Ok(true),
        // With the CRD gone, the server's answer is a bare 404.
        Err(error) if error.code == 404 && cluster.resolve(&releases.kind, None).await?.is_none() => Ok(false),
        found => Ok(found.context("cannot tell whether a controller owns the release")?.is_some()),
    }
}

/// For a writer that is no controller: refuses while one owns the release.
pub async fn check_not_owned(Client { cluster, release, .. }: &Client, record: &Record) -> Result<()> {
    let Some(control) = &record.control else { return Ok(()) };
    let (namespace, name) = (&control.namespace, &release.name);
    ensure!(
        !resource_exists(cluster, namespace, name).await?,
        Error::new(ErrorKind::Conflict, format!("a controller owns release {release}, and nothing was written"))
            .advise(format!("change the Release resource `{name}` in namespace `{namespace}` instead"))
    );
    Ok(())
}
