//! A cluster as the loader sees it, when there is no release.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::{Cluster, Query, Resource};
use crate::error::ApiError;
use crate::input::{Capabilities, Destination, Reads, ServedKind};
use crate::manifest::GroupKind;

#[async_trait]
impl Destination for Cluster {
    async fn capabilities(&self) -> Result<Capabilities> {
        let (kube_version, api_versions) = self.version_and_apis().await?;
        Ok(Capabilities { kube_version, api_versions })
    }

    fn reads(&self) -> Arc<dyn Reads> {
        Arc::new(self.clone())
    }

    async fn is_served_by_others(&self, kind: &GroupKind, version: &str) -> Result<bool> {
        Ok(self.resolve(kind, Some(version)).await?.is_some())
    }
}

#[async_trait]
impl Reads for Cluster {
    async fn kinds(&self) -> Result<Vec<ServedKind>> {
        let served =
            |Resource { kind, version, plural, namespaced, .. }| ServedKind { kind, version, plural, namespaced };
        Ok(self.all_resources().await?.into_iter().map(served).collect())
    }

    async fn get(&self, kind: &ServedKind, namespace: Option<&str>, name: &str) -> Result<Option<Value>, ApiError> {
        Cluster::get(self, &kind.into(), namespace, name).await
    }

    async fn list(&self, kind: &ServedKind, namespace: Option<&str>, labels: &str) -> Result<Vec<Value>, ApiError> {
        Cluster::list(self, &kind.into(), Query { namespace, labels, ..Query::default() }).await
    }
}

impl From<&ServedKind> for Resource {
    fn from(served: &ServedKind) -> Self {
        let ServedKind { kind, version, plural, namespaced } = served.clone();
        Self { kind, version, plural, namespaced, is_stored: true }
    }
}
