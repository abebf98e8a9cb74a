//! Which kinds the server has, and at which URLs.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

use super::Cluster;
use super::request::Request;
use crate::error::ApiError;
use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const PATH_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One version of one kind.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    pub kind: GroupKind,
    pub version: String,
    pub plural: String,
    pub namespaced: bool,
    /// Whether it has stored objects, which can be listed and deleted.
    pub is_stored: bool,
}

impl Resource {
    /// A namespaced kind that every server has, so that it needs no discovery.
    pub fn standard(kind: &str, plural: &str) -> Self {
        Self {
            kind: GroupKind::named(kind),
            version: "v1".into(),
            plural: plural.into(),
            namespaced: true,
            is_stored: true,
        }
    }

    /// Like `standard`, for a cluster-wide kind.
    pub fn standard_cluster_wide(kind: &str, plural: &str) -> Self {
        Self { namespaced: false, ..Self::standard(kind, plural) }
    }

    /// Weft's own `Release`, which is served only where the controller's CRD is installed.
    pub fn releases() -> Self {
        Self { version: "v1alpha1".into(), ..Self::standard("Release.weft.dev", "releases") }
    }

    /// What a CRD will serve at a version, if it serves that version.
    pub fn defined_by(crd: &Value, version: &str) -> Option<Self> {
        let spec = &crd["spec"];
        spec["versions"].items().iter().any(|known| known["name"] == version && known["served"] == true).then(|| Self {
            kind: GroupKind::defined_by(crd),
            version: version.into(),
            plural: spec["names"]["plural"].text().into(),
            namespaced: spec["scope"] != "Cluster",
            is_stored: true,
        })
    }

    pub fn api_version(&self) -> String {
        self.kind.api_version(&self.version)
    }

    pub(super) fn path(&self, namespace: Option<&str>, name: Option<&str>) -> String {
        let home = if self.namespaced { namespace } else { None };
        let home = home.into_iter().flat_map(|namespace| ["namespaces", namespace]);
        let segments = [self.version.as_str()].into_iter().chain(home).chain([self.plural.as_str()]).chain(name);
        segments.fold(group_path(&self.kind.group), |path, segment| {
            format!("{path}/{}", utf8_percent_encode(segment, PATH_SEGMENT))
        })
    }
}

fn group_path(group: &str) -> String {
    if group.is_empty() { "/api".into() } else { format!("/apis/{}", utf8_percent_encode(group, PATH_SEGMENT)) }
}

#[derive(Default)]
pub struct Discovery(Mutex<Option<Catalogue>>);

#[derive(Default)]
struct Catalogue {
    /// By group, with the preferred version first.
    resources: BTreeMap<String, Vec<Resource>>,
    /// Groups that exist, but whose kinds the server could not tell.
    unlisted: BTreeSet<String>,
    /// Groups that have been asked about by name, so that a miss in them is final.
    confirmed: BTreeSet<String>,
}

impl Catalogue {
    fn find(&self, kind: &GroupKind, version: Option<&str>) -> Option<Resource> {
        let is_it =
            |resource: &&Resource| resource.kind == *kind && version.is_none_or(|version| version == resource.version);
        self.resources.get(&kind.group)?.iter().find(is_it).cloned()
    }
}

impl Cluster {
    /// `None` means that the server does not have it. A group that is down is an error, never a miss.
    pub(crate) async fn resolve(&self, kind: &GroupKind, version: Option<&str>) -> Result<Option<Resource>, ApiError> {
        let mut guard = self.catalogue().await?;
        let catalogue = guard.get_or_insert_default();
        if catalogue.find(kind, version).is_none() && !catalogue.confirmed.contains(&kind.group) {
            catalogue.resources.insert(kind.group.clone(), self.discover_group(&kind.group).await?);
            catalogue.unlisted.remove(&kind.group);
            catalogue.confirmed.insert(kind.group.clone());
        }
        Ok(catalogue.find(kind, version))
    }

    /// The wanted version if it is served, or else the preferred one: the objects are the same.
    pub(crate) async fn resolve_any(
        &self,
        kind: &GroupKind,
        version: Option<&str>,
    ) -> Result<Option<Resource>, ApiError> {
        match self.resolve(kind, version).await? {
            None if version.is_some() => self.resolve(kind, None).await,
            found => Ok(found),
        }
    }

    /// Makes the next use ask the server again.
    pub(crate) async fn forget_kinds(&self) {
        *self.0.discovery.0.lock().await = None;
    }

    /// One version of every kind that a namespace can hold.
    pub(crate) async fn namespaced_resources(&self) -> anyhow::Result<Vec<Resource>> {
        let mut guard = self.catalogue().await?;
        let catalogue = guard.get_or_insert_default();
        if let Some(group) = catalogue.unlisted.first() {
            anyhow::bail!("the API group `{group}` is unavailable");
        }
        let mut seen = BTreeSet::new();
        let all = catalogue.resources.values().flatten();
        Ok(all
            .filter(|resource| resource.namespaced && resource.is_stored && seen.insert(&resource.kind))
            .cloned()
            .collect())
    }

    /// The server's version, and its APIs as Helm names them: `group/version` and `group/version/Kind`.
    pub(crate) async fn version_and_apis(&self) -> Result<(String, Vec<String>), ApiError> {
        let version = self.send(Request::new(Method::GET, "/version".into())).await?.body["gitVersion"].text().into();
        let mut guard = self.catalogue().await?;
        let resources = guard.get_or_insert_default().resources.values().flatten();
        let names = resources.flat_map(|resource| {
            [resource.api_version(), format!("{}/{}", resource.api_version(), resource.kind.kind())]
        });
        Ok((version, names.collect::<BTreeSet<_>>().into_iter().collect()))
    }

    /// The OpenAPI document of a group's version, which any user may read.
    pub(crate) async fn open_api(&self, resource: &Resource) -> Result<Value, ApiError> {
        let path = format!(
            "/openapi/v3{}/{}",
            group_path(&resource.kind.group),
            utf8_percent_encode(&resource.version, PATH_SEGMENT)
        );
        Ok(self.send(Request::new(Method::GET, path)).await?.body)
    }

    async fn catalogue(&self) -> Result<MutexGuard<'_, Option<Catalogue>>, ApiError> {
        let mut guard = self.0.discovery.0.lock().await;
        if guard.is_none() {
            let ask = |path: &str| self.send(Request::new(Method::GET, path.into()).accept(AGGREGATED));
            let (core, named) = tokio::try_join!(ask("/api"), ask("/apis"))?;
            let mut catalogue = Catalogue::default();
            for group in core.body["items"].items().iter().chain(named.body["items"].items()) {
                for version in group["versions"].items() {
                    if version["freshness"] == "Stale" {
                        catalogue.unlisted.insert(group.name().into());
                        continue;
                    }
                    let resource = |entry: &Value| Resource {
                        kind: GroupKind::new(group.name(), entry["responseKind"]["kind"].text()),
                        version: version["version"].text().into(),
                        plural: entry["resource"].text().into(),
                        namespaced: entry["scope"] == "Namespaced",
                        is_stored: is_stored(entry),
                    };
                    catalogue
                        .resources
                        .entry(group.name().into())
                        .or_default()
                        .extend(version["resources"].items().iter().map(resource));
                }
            }
            // A server without aggregated discovery names its groups, and no more.
            catalogue.unlisted.extend(named.body["groups"].items().iter().map(|group| group["name"].text().into()));
            *guard = Some(catalogue);
        }
        Ok(guard)
    }

    async fn discover_group(&self, group: &str) -> Result<Vec<Resource>, ApiError> {
        let get = async |path: String| match self.send(Request::new(Method::GET, path)).await {
            Err(error) if error.code == 404 => Ok(Value::Null),
            answer => answer.map(|response| response.body),
        };
        let described = get(group_path(group)).await?;
        let mut resources = Vec::new();
        for version in described["versions"].items() {
            let version = version.as_str().unwrap_or(version["version"].text());
            let listed = get(format!("{}/{}", group_path(group), utf8_percent_encode(version, PATH_SEGMENT))).await;
            let listed = listed.map_err(|error| ApiError {
                message: format!("the API {group}/{version} is unavailable: {error}"),
                ..error
            })?;
            let entries = listed["resources"].items().iter().filter(|entry| !entry["name"].text().contains('/'));
            resources.extend(entries.map(|entry| Resource {
                kind: GroupKind::new(group, entry["kind"].text()),
                version: version.into(),
                plural: entry["name"].text().into(),
                namespaced: entry["namespaced"] == true,
                is_stored: is_stored(entry),
            }));
        }
        Ok(resources)
    }
}

fn is_stored(entry: &Value) -> bool {
    ["list", "delete"].iter().all(|verb| entry["verbs"].items().iter().any(|known| known == verb))
}
