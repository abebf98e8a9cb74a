//! A cluster as the loader sees it, when there is no release.

use anyhow::Result;
use async_trait::async_trait;

use super::Cluster;
use crate::input::{Capabilities, Destination};
use crate::manifest::GroupKind;

#[async_trait]
impl Destination for Cluster {
    async fn capabilities(&self) -> Result<Capabilities> {
        let (kube_version, api_versions) = self.version_and_apis().await?;
        Ok(Capabilities { kube_version, api_versions })
    }

    async fn is_served_by_others(&self, kind: &GroupKind, version: &str) -> Result<bool> {
        Ok(self.resolve(kind, Some(version)).await?.is_some())
    }
}
