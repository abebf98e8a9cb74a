//! One object, with where it came from.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::fields::{Fields, LOCAL_CONFIG};
use super::{ObjectId, Origin, split_api_version};
use crate::report::Subject;

/// A Kubernetes object of any kind, with a valid identity.
#[derive(Clone)]
pub struct Object {
    pub(crate) id: ObjectId,
    pub(crate) value: Value,
    pub(crate) origin: Origin,
    /// The part of a package that it belongs to.
    pub(crate) component: Option<Arc<str>>,
}

impl Object {
    /// Wraps JSON that has an `apiVersion`, a `kind` and a name. A `generateName` does for a name only in a run for
    /// another tool.
    pub fn new(value: Value) -> Result<Self> {
        Self::from_origin(value, Origin::described("the input"))
    }

    pub(crate) fn from_origin(value: Value, origin: Origin) -> Result<Self> {
        match ObjectId::of(&value) {
            Ok(id) => Ok(Self { id, value, origin, component: None }),
            Err((at, problem)) => Err(origin.error_at(&at, problem)),
        }
    }

    /// What names the object.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// The whole object.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The API version, without the group.
    pub(crate) fn version(&self) -> &str {
        split_api_version(self.value["apiVersion"].text()).1
    }

    /// The subject of a finding about this object. `field` is empty if the finding is about the whole object.
    pub(crate) fn subject(&self, field: String) -> Subject {
        Subject {
            id: self.id.clone(),
            version: self.version().into(),
            origin: self.origin.to_string(),
            position: self.origin.position(),
            field,
        }
    }

    pub(crate) fn is_hook(&self) -> bool {
        self.value.is_hook()
    }

    pub(crate) fn set_namespace(&mut self, namespace: Option<&str>) {
        let metadata = self.value.map_mut("metadata");
        match namespace {
            Some(namespace) => metadata["namespace"] = namespace.into(),
            None => _ = metadata.take_key("namespace"),
        }
        self.id.namespace = namespace.map(Into::into);
    }
}

/// Shows no field but the identity, since the object may be a Secret.
impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Object({})", self.id)
    }
}

/// Whether a document configures a tool, Weft included, and is not meant for the cluster.
pub(crate) fn is_local(document: &Value) -> bool {
    let is_wefts_own = split_api_version(document["apiVersion"].text()).0 == "weft.dev"
        && matches!(document["kind"].text(), "Pipeline" | "Package" | "Stack");
    is_wefts_own || document.annotation(LOCAL_CONFIG).is_some_and(|value| value != "false")
}
