//! What the loader may ask about the place that the objects are for.

use anyhow::Result;
use async_trait::async_trait;

use super::package::Installed;
use crate::manifest::GroupKind;

/// What a chart or a package may depend on.
pub struct Capabilities {
    pub kube_version: String,
    /// Each as `group/version`, or `group/version/Kind`.
    pub api_versions: Vec<String>,
}

/// A cluster, or a release in one.
#[async_trait]
pub trait Destination: Sync {
    async fn capabilities(&self) -> Result<Capabilities>;

    /// Whether the cluster has this kind, and not because of the release's own CRD or APIService.
    async fn is_served_by_others(&self, kind: &GroupKind, version: &str) -> Result<bool>;

    /// The package of the release's last revision that had one.
    async fn last_package(&self) -> Result<Option<Installed>> {
        Ok(None)
    }

    /// Called once the loader has nothing outside to wait for, so that what is read from then on is still fresh when
    /// the input is ready.
    fn start_reading(&self) {}
}
