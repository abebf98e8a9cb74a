//! Which kinds the server has, and at which URLs.

mod catalogue;

use futures::{StreamExt, stream};
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard};

use self::catalogue::{Api, Catalogue};
use super::request::Request;
use super::{CONCURRENCY, Cluster};
use crate::error::ApiError;
use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

/// Servers before 1.30 have only the second, which has the same form, and those before 1.27 only the third.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";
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

    pub fn claims() -> Self {
        Self::standard("PersistentVolumeClaim", "persistentvolumeclaims")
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

    fn version_path(&self) -> String {
        format!("{}/{}", group_path(&self.kind.group), utf8_percent_encode(&self.version, PATH_SEGMENT))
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

impl Cluster {
    /// `None` means that the server does not have it. A group that is down is an error, never a miss.
    pub(crate) async fn resolve(&self, kind: &GroupKind, version: Option<&str>) -> Result<Option<Resource>, ApiError> {
        let mut guard = self.catalogue().await?;
        let catalogue = guard.get_or_insert_default();
        if catalogue.find(kind, version).is_none() && !catalogue.is_confirmed(&kind.group) {
            catalogue.confirm(&kind.group, self.discover_group(&kind.group).await?);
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
        let mut guard = self.whole_catalogue().await?;
        let catalogue = guard.get_or_insert_default();
        if let Some(group) = catalogue.unavailable_group() {
            anyhow::bail!("the API group `{group}` is unavailable");
        }
        Ok(catalogue.namespaced_resources())
    }

    /// One version of every kind that has stored objects, and an API group whose kinds are left out because it is down.
    pub(crate) async fn stored_resources(&self) -> Result<(Vec<Resource>, Option<String>), ApiError> {
        let mut guard = self.whole_catalogue().await?;
        let catalogue = guard.get_or_insert_default();
        Ok((catalogue.stored_resources(), catalogue.unavailable_group().map(Into::into)))
    }

    /// Every version of every kind.
    pub(super) async fn all_resources(&self) -> Result<Vec<Resource>, ApiError> {
        Ok(self.whole_catalogue().await?.get_or_insert_default().all().cloned().collect())
    }

    /// The server's version, and its APIs as Helm names them: `group/version` and `group/version/Kind`.
    pub(crate) async fn version_and_apis(&self) -> Result<(String, Vec<String>), ApiError> {
        let version = self.send(Request::new(Method::GET, "/version".into())).await?.body["gitVersion"].text().into();
        Ok((version, self.whole_catalogue().await?.get_or_insert_default().api_names()))
    }

    /// The OpenAPI document of a group's version, which any user may read.
    pub(crate) async fn open_api(&self, resource: &Resource) -> Result<Value, ApiError> {
        let path = format!("/openapi/v3{}", resource.version_path());
        Ok(self.send(Request::new(Method::GET, path)).await?.body)
    }

    /// `None` for a kind that no CRD defines.
    pub(crate) async fn definition_of(&self, resource: &Resource) -> Result<Option<Value>, ApiError> {
        let crds = Resource::standard_cluster_wide(
            "CustomResourceDefinition.apiextensions.k8s.io",
            "customresourcedefinitions",
        );
        self.get(&crds, None, &format!("{}.{}", resource.plural, resource.kind.group())).await
    }

    /// The CRD of a kind. A user who may not read it gets what the server publishes, in the form of a CRD.
    pub(crate) async fn schemas_of(&self, kind: &GroupKind) -> Result<Option<Value>, ApiError> {
        let Some(preferred) = self.resolve(kind, None).await? else { return Ok(None) };
        match self.definition_of(&preferred).await {
            Err(error) if error.is_forbidden() => {}
            answer => return answer,
        }
        let mut versions = Vec::new();
        for resource in self.discover_group(&kind.group).await?.iter().filter(|resource| resource.kind == *kind) {
            let published = match self.open_api(resource).await {
                Err(error) if error.code == 404 || error.is_forbidden() => continue,
                answer => answer?,
            };
            let name = json!({"group": kind.group, "kind": kind.kind, "version": resource.version});
            let mut schemas = published["components"]["schemas"].entries().map(|(_, schema)| schema);
            let schema = schemas.find(|schema| schema["x-kubernetes-group-version-kind"].items().contains(&name));
            // An extension server's schema refers to its types by name, which a CRD's cannot.
            if let Some(schema) = schema.filter(|schema| schema["properties"]["spec"].get("allOf").is_none()) {
                versions.push(json!({"name": resource.version, "served": true, "schema": {"openAPIV3Schema": schema}}));
            }
        }
        let names = json!({"kind": kind.kind, "plural": preferred.plural});
        Ok((!versions.is_empty()).then(|| json!({"spec": {"group": kind.group, "names": names, "versions": versions}})))
    }

    pub(crate) async fn has_status_subresource(&self, resource: &Resource) -> Result<bool, ApiError> {
        let listed = self.send(Request::new(Method::GET, resource.version_path())).await?.body;
        Ok(listed["resources"].items().iter().any(|known| known["name"] == format!("{}/status", resource.plural)))
    }

    async fn catalogue(&self) -> Result<MutexGuard<'_, Option<Catalogue>>, ApiError> {
        let mut guard = self.0.discovery.0.lock().await;
        if guard.is_none() {
            let ask = |path: &str| self.send(Request::new(Method::GET, path.into()).accept(AGGREGATED));
            let (core, named) = tokio::try_join!(ask("/api"), ask("/apis"))?;
            *guard = Some(Catalogue::new(&core.body, &named.body).ok_or_else(|| {
                ApiError::unanswered(format!("{} does not list its APIs as Kubernetes does", self.server()))
            })?);
        }
        Ok(guard)
    }

    /// A server without aggregated discovery has to be asked about each version of each group.
    async fn whole_catalogue(&self) -> Result<MutexGuard<'_, Option<Catalogue>>, ApiError> {
        let mut guard = self.catalogue().await?;
        let catalogue = guard.get_or_insert_default();
        let ask = |api: Api| async move { (self.discover_version(&api).await, api) };
        let answers: Vec<_> = stream::iter(catalogue.unasked()).map(ask).buffered(CONCURRENCY).collect().await;
        for (answer, api) in answers {
            match answer {
                Ok(resources) => catalogue.learn(api, Some(resources)),
                // The server's answer for an extension server that is down. A newer one marks it as stale.
                Err(error) if error.code == 503 && !GroupKind::new(&api.group, "").is_built_in() => {
                    catalogue.learn(api, None)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(guard)
    }

    async fn discover_group(&self, group: &str) -> Result<Vec<Resource>, ApiError> {
        let mut resources = Vec::new();
        for api in catalogue::versions(group, &self.describe(group_path(group)).await?) {
            resources.extend(self.discover_version(&api).await?);
        }
        Ok(resources)
    }

    async fn discover_version(&self, api: &Api) -> Result<Vec<Resource>, ApiError> {
        let path = format!("{}/{}", group_path(&api.group), utf8_percent_encode(&api.version, PATH_SEGMENT));
        let listed = self.describe(path).await;
        let listed =
            listed.map_err(|error| ApiError { message: format!("the API {api} is unavailable: {error}"), ..error })?;
        Ok(catalogue::resources(api, &listed))
    }

    /// Null for a group or a version that the server does not have.
    async fn describe(&self, path: String) -> Result<Value, ApiError> {
        match self.send(Request::new(Method::GET, path)).await {
            Err(error) if error.code == 404 => Ok(Value::Null),
            answer => answer.map(|response| response.body),
        }
    }
}
