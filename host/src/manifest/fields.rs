//! Reading the fields that Kubernetes objects have in common, from JSON of any shape.

use serde_json::{Map, Value};

/// Marks an object as a Helm hook, with a list of events.
pub const HOOK: &str = "helm.sh/hook";
/// Marks an object as an Argo CD hook, with a list of phases.
pub const ARGO_HOOK: &str = "argocd.argoproj.io/hook";
/// Marks an object as configuration for a tool, and not for the cluster.
pub const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
/// Where client-side `kubectl apply` keeps a copy of the whole object.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Lists, as JSON, the placeholders that someone else filled and that Weft has since become the manager of.
pub const FILLED: &str = "weft.dev/filled";
/// The `kind` of a file that `weft plan --out` writes.
pub const SAVED_PLAN_KIND: &str = "weft.dev/plan";

/// Accessors that treat a missing field, a null and a value of another type alike.
pub trait Fields {
    /// The string, or an empty one.
    fn text(&self) -> &str;
    /// The list's items, or none.
    fn items(&self) -> &[Value];
    /// The map's entries, or none.
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// The integer, or zero.
    fn count(&self) -> i64;
    fn name(&self) -> &str;
    fn uid(&self) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    fn is_terminating(&self) -> bool;
    /// Whether it is marked as a hook of Helm or of Argo CD.
    fn is_hook(&self) -> bool;
    /// The map under `key`. If that value or `self` is not a map, it is first replaced with an empty one.
    fn map_mut(&mut self, key: &str) -> &mut Value;
    /// Removes a key from a map, keeping the order of the rest.
    fn take_key(&mut self, key: &str) -> Option<Value>;
}

impl Fields for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn count(&self) -> i64 {
        self.as_i64().unwrap_or_default()
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    fn is_terminating(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    fn is_hook(&self) -> bool {
        self.annotation(HOOK).is_some() || self.annotation(ARGO_HOOK).is_some_and(|phases| !phases.trim().is_empty())
    }

    fn map_mut(&mut self, key: &str) -> &mut Value {
        if !self.is_object() {
            *self = Map::new().into();
        }
        let child = &mut self[key];
        if !child.is_object() {
            *child = Map::new().into();
        }
        child
    }

    fn take_key(&mut self, key: &str) -> Option<Value> {
        self.as_object_mut()?.shift_remove(key)
    }
}

/// What a value is, for a message that must not quote it.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
