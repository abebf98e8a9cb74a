//! What a Release resource asks for. The CRD is derived from these types, and their doc comments are its descriptions.

#![allow(
    clippy::duplicated_attributes,
    reason = "it takes the keys of two printer columns for one attribute given twice"
)]

use std::time::Duration;

use anyhow::{Context, Result};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::schema;
use super::status::Status;
use crate::cluster::Resource;
use crate::pipeline::Verify;
use crate::release::{ApplyOptions, DeletionLimit, PlanOptions};

/// A new value makes the controller run the pipeline again, although its inputs are the same.
pub const REPLAN: &str = "weft.dev/replan";
pub const FINALIZER: &str = "weft.dev/uninstall";
pub const ONE_SOURCE: &str = "[has(self.oci), has(self.configMap), has(self.git)].exists_one(given, given)";
const OBJECT_NAME: &str = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";

/// What the release is to be.
// A field that this Weft does not know is refused: it may come from a newer CRD, and ask the controller to do less.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[kube(group = "weft.dev", version = "v1alpha1", kind = "Release", root = "ReleaseResource", namespaced)]
#[kube(status = "Status", category = "weft", doc = "A release that Weft's controller installs and keeps true.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#))]
#[kube(printcolumn(name = "Revision", type_ = "integer", json_path = ".status.revision"))]
#[kube(printcolumn(name = "Version", type_ = "string", json_path = ".status.version"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Pending", type_ = "string", priority = 1, json_path = ".status.plan.digest"))]
#[kube(printcolumn(
    name = "Message",
    type_ = "string",
    priority = 1,
    json_path = r#".status.conditions[?(@.type=="Ready")].message"#
))]
#[schemars(transform = schema::rule(
    "has(self.targetNamespace) == has(oldSelf.targetNamespace) && (!has(self.targetNamespace) || self.targetNamespace == oldSelf.targetNamespace)",
    "targetNamespace cannot change, since the release is recorded there; make a new Release",
))]
pub struct Spec {
    /// Where the objects come from.
    pub source: Source,
    /// The service account, in the Release's own namespace, as which everything is read and written.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub service_account_name: String,
    /// The namespace of the release's record, and of objects that name none. By default, the Release's own.
    #[schemars(length(max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub target_namespace: Option<String>,
    /// Creates the target namespace if it does not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_namespace: bool,
    /// One of the package's named sets of values.
    #[schemars(length(min = 1))]
    pub profile: Option<String>,
    /// Values for the package. They win over valuesFrom, which wins over the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::any_map")]
    pub values: Option<Map<String, Value>>,
    /// Objects that hold values, weakest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub values_from: Vec<ValuesFrom>,
    /// The steps that run after the package's own, as in a pipeline.yaml.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::pipeline")]
    pub pipeline: Option<Map<String, Value>>,
    /// Refuses whatever this Release pulls from a registry, unless one of these keys has signed it.
    pub verify: Option<Verify>,
    /// Releases of this namespace that have to be Ready before a new revision is planned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub depends_on: Vec<Named>,
    /// After a failed upgrade, returns to the last revision that succeeded. The upgrade is tried again only if retries is set.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rollback_on_failure: bool,
    /// How often drift is repaired, and a tag is looked up again.
    #[serde(
        default = "five_minutes",
        serialize_with = "duration::serialize",
        deserialize_with = "duration::deserialize"
    )]
    #[schemars(schema_with = "schema::duration")]
    pub interval: Duration,
    /// How long one attempt may take, waiting included.
    #[serde(
        default = "five_minutes",
        serialize_with = "duration::serialize",
        deserialize_with = "duration::deserialize"
    )]
    #[schemars(schema_with = "schema::duration")]
    pub timeout: Duration,
    /// How long a new custom resource may take to get its first status, once the release's workloads are ready.
    #[serde(
        default = "default_status_grace",
        serialize_with = "duration::serialize",
        deserialize_with = "duration::deserialize"
    )]
    #[schemars(schema_with = "schema::duration")]
    pub status_grace: Duration,
    /// How often a failed attempt is repeated, for each generation and each change to its inputs. By default there is
    /// no limit.
    #[schemars(with = "Option<i32>", range(min = 0))]
    pub retries: Option<u32>,
    /// Stops all work on the release, apart from uninstalling it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// Holds the release at the objects of this revision, whatever the source has.
    #[schemars(with = "Option<i32>", range(min = 1))]
    pub rollback_to: Option<u32>,
    /// With Manual, a plan is applied only once approvedPlan has its digest.
    #[serde(default)]
    pub approval: Approval,
    /// The digest in status.plan. `weft approve` sets it.
    #[schemars(length(max = 128))]
    pub approved_plan: Option<String>,
    /// Takes over objects that exist, and a release of this name that the command line installed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// Lets an adoption change the values that a Secret has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overwrite_secrets: bool,
    /// Deletes and creates again what cannot be updated in place.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recreate: bool,
    /// Also deletes Namespaces, claims, volumes, CRDs and whatever owns a claim.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delete_data: bool,
    /// Blocks a plan that deletes more objects than this number, or this percentage of the release's. An uninstall
    /// ignores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::deletion_limit")]
    pub max_deletions: Option<DeletionLimit>,
    /// Keeps the objects that have left the source. They stay in the release, and an uninstall deletes them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_prune: bool,
    /// Lets the package's own plugins have the read and secrets grants that it gives them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_package_grants: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(transform = schema::rule(ONE_SOURCE, "give exactly one of oci, configMap and git"))]
pub struct Source {
    /// A package or a Helm chart in a registry that the controller's operator has allowed.
    pub oci: Option<OciSource>,
    /// A ConfigMap whose keys are the files of a package, one packed package, or plain manifests.
    pub config_map: Option<Named>,
    /// A Git repository that the controller's operator has allowed.
    pub git: Option<GitSource>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitSource {
    /// As in https://git.example.com/team/shop.git, or git@git.example.com:team/shop.git.
    #[schemars(length(min = 1, max = 1024))]
    pub url: String,
    /// A branch, a tag or the whole id of a commit. By default, the default branch. It is looked up again at each interval.
    #[schemars(length(min = 1, max = 255))]
    pub r#ref: Option<String>,
    /// Plain manifests, a package, a chart or a kustomization. By default, the top of the repository.
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
    /// For HTTPS, a Secret with username and password, or bearerToken, and perhaps ca.crt. For SSH, with identity and known_hosts.
    pub secret: Option<Named>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OciSource {
    /// As in oci://registry.example.com/shop:1.4.0. A tag is looked up again at each interval.
    #[schemars(pattern("^oci://[^/ ]+/[^ ]+$"))]
    pub url: String,
    /// A Secret with a .dockerconfigjson key. It serves the package's dependencies and the pipeline's plugins too.
    pub pull_secret: Option<Named>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// Its name, in the Release's own namespace.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = schema::rule("!has(self.parameter) || has(self.key)", "parameter needs a key"))]
pub struct ValuesFrom {
    /// What a Secret sets is masked wherever it is shown.
    pub kind: Holder,
    /// Its name, in the Release's own namespace.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
    /// The key that holds a YAML map of values. By default that is values.yaml, and if there is none, each key sets
    /// the parameter of its name.
    #[schemars(length(min = 1))]
    pub key: Option<String>,
    /// Gives the text under key to this one parameter.
    #[schemars(length(min = 1))]
    pub parameter: Option<String>,
    /// Goes on without it if the object does not exist.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// A kind of object that holds inputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Holder {
    ConfigMap,
    Secret,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Approval {
    #[default]
    Automatic,
    Manual,
}

impl Spec {
    pub fn of(resource: &Value) -> Result<Self> {
        serde_path_to_error::deserialize(&resource["spec"]).context("this controller cannot read the spec")
    }

    pub fn plan_options(&self) -> PlanOptions {
        let Self { create_namespace, adopt, recreate, delete_data, max_deletions, no_prune, .. } = *self;
        PlanOptions {
            create_namespace,
            adopt,
            overwrite_secrets: self.overwrite_secrets,
            recreate,
            delete_data,
            max_deletions,
            no_prune,
            ..PlanOptions::default()
        }
    }
}

impl Holder {
    pub fn resource(self) -> Resource {
        match self {
            Self::ConfigMap => Resource::standard("ConfigMap", "configmaps"),
            Self::Secret => Resource::standard("Secret", "secrets"),
        }
    }
}

fn default_status_grace() -> Duration {
    ApplyOptions::default().status_grace
}

fn five_minutes() -> Duration {
    Duration::from_secs(300)
}

/// A length of time as text, such as `90s`.
mod duration {
    use std::time::Duration;

    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*duration))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        crate::pipeline::duration(deserializer)?.ok_or_else(|| D::Error::custom("it is empty"))
    }
}
