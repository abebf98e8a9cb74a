//! stack.yaml, as it is written.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// Many releases, for one or more clusters. Paths start at this file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "stack.yaml")]
pub struct StackFile {
    #[expect(dead_code, reason = "its type checks it")]
    api_version: ApiVersion,
    #[expect(dead_code, reason = "its type checks it")]
    kind: Kind,
    /// Plugin directories for every release.
    #[serde(default)]
    pub plugins: Vec<String>,
    /// The clusters, in the order in which they are applied. By default there is one, the current context.
    pub targets: Option<Vec<TargetSpec>>,
    pub releases: Vec<ReleaseSpec>,
}

#[derive(Deserialize, JsonSchema)]
enum ApiVersion {
    #[serde(rename = "weft.dev/v1")]
    V1,
}

#[derive(Deserialize, JsonSchema)]
enum Kind {
    Stack,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TargetSpec {
    pub name: String,
    /// A context of the kubeconfig. By default, the current one.
    pub context: Option<String>,
    /// The UID of the cluster's Namespace `kube-system`. Any other cluster is refused.
    pub cluster_uid: Option<String>,
    /// More plugin directories, which come after the stack's.
    #[serde(default)]
    pub plugins: Vec<String>,
    /// What is different here, by the release's name.
    #[serde(default)]
    pub releases: IndexMap<String, Overrides>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ReleaseSpec {
    pub name: String,
    /// By default, the context's.
    pub namespace: Option<String>,
    /// Creates the namespace if it does not exist.
    #[serde(default)]
    pub create_namespace: bool,
    /// What `-f` takes: a file, a folder, a package, a chart or a kustomization, or a list of them.
    pub from: Paths,
    /// The URL of the Helm repository that has the chart which `from` names.
    pub repo: Option<String>,
    /// The version of a chart in a repository or a registry.
    pub version: Option<String>,
    /// Files of values for a package or a chart.
    #[serde(default)]
    pub values: Vec<String>,
    /// Values that come after those files. A key is a path, as in `--set`.
    #[serde(default)]
    pub set: IndexMap<String, Value>,
    /// One of the package's named sets of values.
    pub profile: Option<String>,
    /// Components of the package that are left to someone else.
    #[serde(default)]
    pub skip: Vec<String>,
    /// The release's own plugin directories, which come before the stack's.
    #[serde(default)]
    pub plugins: Vec<String>,
    /// Lets the package's plugins have the grants that it gives them, and its charts look anywhere.
    #[serde(default)]
    pub allow_package_grants: bool,
    /// The releases that have to be ready first.
    #[serde(default)]
    pub needs: Vec<String>,
}

/// `values` and `set` add to the release's own. The other keys replace theirs.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Overrides {
    /// With `false`, this target does not have the release.
    pub enabled: Option<bool>,
    pub namespace: Option<String>,
    pub from: Option<Paths>,
    pub version: Option<String>,
    #[serde(default)]
    pub values: Vec<String>,
    #[serde(default)]
    pub set: IndexMap<String, Value>,
    pub profile: Option<String>,
    pub skip: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "it must be a path, or a list of paths")]
pub enum Paths {
    One(String),
    Several(Vec<String>),
}

impl Paths {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(path) => std::slice::from_ref(path),
            Self::Several(paths) => paths,
        }
    }
}
