//! What the loader may ask about the place that the objects are for.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use super::chart::History;
use super::package::Installed;
use crate::error::ApiError;
use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

/// What a chart or a package may depend on.
pub struct Capabilities {
    pub kube_version: String,
    /// Each as `group/version`, or `group/version/Kind`.
    pub api_versions: Vec<String>,
}

/// One version of one kind.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ServedKind {
    pub kind: GroupKind,
    pub version: String,
    pub plural: String,
    pub namespaced: bool,
}

impl ServedKind {
    /// One for each version that a CRD serves.
    pub fn defined_by(crd: &Value) -> impl Iterator<Item = Self> {
        let spec = &crd["spec"];
        spec["versions"].items().iter().filter(|version| version["served"] == true).map(|version| Self {
            kind: GroupKind::defined_by(crd),
            version: version["name"].text().into(),
            plural: spec["names"]["plural"].text().into(),
            namespaced: spec["scope"] != "Cluster",
        })
    }

    pub fn api_version(&self) -> String {
        self.kind.api_version(&self.version)
    }
}

/// The reads that a chart's `lookup` makes.
#[async_trait]
pub trait Reads: Send + Sync {
    /// Within a group, the preferred version comes first.
    async fn kinds(&self) -> Result<Vec<ServedKind>>;

    async fn get(&self, kind: &ServedKind, namespace: Option<&str>, name: &str) -> Result<Option<Value>, ApiError>;

    async fn list(&self, kind: &ServedKind, namespace: Option<&str>, labels: &str) -> Result<Vec<Value>, ApiError>;
}

/// A cluster, or a release in one.
#[async_trait]
pub trait Destination: Sync {
    async fn capabilities(&self) -> Result<Capabilities>;

    fn reads(&self) -> Arc<dyn Reads>;

    /// `None` if it is no release.
    async fn chart_history(&self) -> Result<Option<History>> {
        Ok(None)
    }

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
