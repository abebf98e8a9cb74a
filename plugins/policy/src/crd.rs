//! CustomResourceDefinitions: their defaults, and their CEL rules.

mod defaults;
mod rules;
mod typed;

pub use defaults::apply_schema;
pub use rules::Rules;
use weft_sdk::Value as Json;

use crate::documents::items;

pub const CRD: &str = "CustomResourceDefinition.apiextensions.k8s.io";

/// A CRD's `spec`. It is read in place, since it is large and most of it is never needed.
#[derive(Clone, Copy)]
pub struct Crd<'a>(pub &'a Json);

impl<'a> Crd<'a> {
    pub fn defines(self, group: &str, kind: &str) -> bool {
        self.0["group"] == group && self.0["names"]["kind"] == kind
    }

    pub fn plural(self) -> Option<String> {
        self.0["names"]["plural"].as_str().map(Into::into)
    }

    pub fn is_namespaced(self) -> bool {
        self.0["scope"] != "Cluster"
    }

    /// Whether its versions differ only in `apiVersion`.
    pub fn converts_by_renaming(self) -> bool {
        self.0["conversion"]["strategy"] != "Webhook"
    }

    pub fn serves(self, version: &str) -> bool {
        self.version(version).is_some_and(|version| version["served"] == true)
    }

    pub fn schema(self, version: &str) -> Option<&'a Json> {
        self.version(version)?["schema"].get("openAPIV3Schema")
    }

    /// Whether `status` is written apart from the rest.
    pub fn has_status_subresource(self, version: &str) -> bool {
        self.version(version).is_some_and(|version| version["subresources"]["status"].is_object())
    }

    fn version(self, name: &str) -> Option<&'a Json> {
        items(&self.0["versions"]).iter().find(|version| version["name"] == name)
    }
}

/// The schema of an object's field, or of a map's value.
fn field_schema<'a>(schema: &'a Json, key: &str) -> Option<&'a Json> {
    schema["properties"].get(key).or(schema.get("additionalProperties")).filter(|found| found.is_object())
}

/// The fields that identify the items of a list of the type `map`.
fn list_keys(schema: &Json) -> impl Iterator<Item = &str> {
    items(&schema["x-kubernetes-list-map-keys"]).iter().filter_map(Json::as_str)
}
