use std::fmt;

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::glue::host::manifests;
use crate::glue::host::types::{self, Severity};
use crate::snapshot::decode;
use crate::{Error, Result, Snapshot, pointer};

/// What names an object. It displays as `Kind/namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The API group; empty for the core group.
    pub group: String,
    /// The API version, without the group.
    pub version: String,
    /// The kind, without the group.
    pub kind: String,
    /// `None` for a cluster-wide object, and when the run has no namespace to give it.
    pub namespace: Option<String>,
    /// `metadata.name`.
    pub name: String,
}

impl Identity {
    /// Whether this is an object of a kind, given as `Kind.group` or alone for the core group.
    pub fn is(&self, kind: &str) -> bool {
        kind.split_once('.').unwrap_or((kind, "")) == (&self.kind, &self.group)
    }
}

impl From<types::Identity> for Identity {
    fn from(types::Identity { group, version, kind, namespace, name }: types::Identity) -> Self {
        Self { group, version, kind, namespace, name }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind, self.name),
            None => write!(f, "{}/{}", self.kind, self.name),
        }
    }
}

/// Which fields [`Object::keep`] leaves as they are live.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep<'a> {
    /// All of them. A field that the live object lacks is removed, unless only a `*` names it.
    Always,
    /// Those for which the object has a placeholder (`""` or `Cg==`) that another manager has filled.
    Placeholder,
    /// Those that the field manager of this name holds.
    ManagedBy(&'a str),
}

/// An object on its way to the cluster. It stays in the host, and is read and edited by JSON pointer.
#[derive(Debug)]
pub struct Object(pub(crate) manifests::Object);

impl Object {
    /// What names the object now.
    pub fn identity(&self) -> Identity {
        self.0.identity().into()
    }

    /// Whether objects of this kind live in a namespace; `None` when that is not known.
    pub fn namespaced(&self) -> Option<bool> {
        self.0.namespaced()
    }

    /// The value at a pointer; `None` if it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, at: &str) -> Result<Option<T>> {
        decode(at, self.0.get(at)?)
    }

    /// Whether there is anything at a pointer, even a null.
    pub fn contains(&self, at: &str) -> Result<bool> {
        Ok(self.0.get(at)?.is_some())
    }

    /// Whether there is a value other than null at a pointer.
    pub fn has(&self, at: &str) -> Result<bool> {
        Ok(self.0.get(at)?.is_some_and(|json| json != "null"))
    }

    /// Sets a value, creating its parents. In a list, an index replaces and `-` appends.
    pub fn set(&self, at: &str, value: impl Serialize) -> Result<()> {
        Ok(self.0.set(at, &serde_json::to_string(&value)?)?)
    }

    /// Sets a value unless there is one already.
    pub fn set_default(&self, at: &str, value: impl Serialize) -> Result<()> {
        if self.has(at)? { Ok(()) } else { self.set(at, value) }
    }

    /// Inserts into a list, before the index that ends the pointer.
    pub fn insert(&self, at: &str, value: impl Serialize) -> Result<()> {
        Ok(self.0.insert(at, &serde_json::to_string(&value)?)?)
    }

    /// Removes a key or a list item, if it is there.
    pub fn remove(&self, at: &str) -> Result<()> {
        Ok(self.0.remove(at)?)
    }

    /// Merges a patch into the value at a pointer as `kubectl patch` does, matching list items by their keys.
    pub fn merge(&self, at: &str, patch: impl Serialize) -> Result<()> {
        Ok(self.0.merge(at, &serde_json::to_string(&patch)?)?)
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Result<Option<String>> {
        self.get(&pointer(["metadata", "labels", key]))
    }

    /// Sets a label.
    pub fn set_label(&self, key: &str, value: &str) -> Result<()> {
        self.set(&pointer(["metadata", "labels", key]), value)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Result<Option<String>> {
        self.get(&pointer(["metadata", "annotations", key]))
    }

    /// Sets an annotation.
    pub fn set_annotation(&self, key: &str, value: &str) -> Result<()> {
        self.set(&pointer(["metadata", "annotations", key]), value)
    }

    /// Pointers to the object's pod specs, whatever its kind.
    pub fn pod_specs(&self) -> Vec<String> {
        self.0.pod_specs()
    }

    /// Pointers to the metadata of the object's pod templates, and of a CronJob's job template.
    /// A Pod has none: its metadata is its own.
    pub fn template_metadata(&self) -> Vec<String> {
        let specs = self.pod_specs();
        let templates = specs.iter().filter_map(|spec| spec.strip_suffix("/spec"));
        let mut found: Vec<String> =
            templates.filter(|template| !template.is_empty()).map(|template| format!("{template}/metadata")).collect();
        if !found.is_empty() && self.identity().is("CronJob.batch") {
            found.push("/spec/jobTemplate/metadata".into());
        }
        found
    }

    /// Every container of every pod spec: init containers, then ordinary and ephemeral ones.
    pub fn containers(&self) -> Result<Vec<Container<'_>>> {
        let mut containers = Vec::new();
        for spec in self.pod_specs() {
            for list in ["initContainers", "containers", "ephemeralContainers"] {
                let count = self.get::<Vec<IgnoredAny>>(&format!("{spec}/{list}"))?.map_or(0, |items| items.len());
                containers.extend((0..count).map(|index| Container {
                    object: self,
                    at: format!("{spec}/{list}/{index}"),
                    init: list == "initContainers",
                }));
            }
        }
        Ok(containers)
    }

    /// The same object as it is live; `None` if it does not exist yet, or the run has no live state.
    /// [`cluster::is_online`](crate::cluster::is_online) tells these apart.
    pub fn live(&self) -> Result<Option<Snapshot>> {
        match self.0.live().map_err(Error::from) {
            Err(Error::Offline) => Ok(None),
            other => Ok(other?.map(Snapshot)),
        }
    }

    /// Leaves the fields at or under a pointer as they are live. `*` matches one segment.
    ///
    /// The step needs `live: true`. The host copies the values, so a Secret's need no `secrets` grant.
    pub fn keep(&self, at: &str, which: Keep<'_>) -> Result<()> {
        let rule = match which {
            Keep::Always => manifests::KeepRule::Always,
            Keep::Placeholder => manifests::KeepRule::Placeholder,
            Keep::ManagedBy(manager) => manifests::KeepRule::ManagedBy(manager.into()),
        };
        Ok(self.0.keep(at, &rule)?)
    }

    /// Reports something worth knowing about the field at a pointer.
    pub fn info(&self, at: &str, message: impl AsRef<str>) {
        self.0.report(Severity::Info, at, message.as_ref());
    }

    /// Reports a warning about the field at a pointer.
    pub fn warn(&self, at: &str, message: impl AsRef<str>) {
        self.0.report(Severity::Warning, at, message.as_ref());
    }

    /// Reports an error about the field at a pointer. The run stops once this step has returned.
    pub fn error(&self, at: &str, message: impl AsRef<str>) {
        self.0.report(Severity::Error, at, message.as_ref());
    }

    /// Says that the live object cannot be updated into this one.
    pub fn require_recreate(&self, reason: impl AsRef<str>) -> Result<()> {
        Ok(self.0.require_recreate(reason.as_ref())?)
    }

    /// Drops the object from the set.
    pub fn discard(&self) -> Result<()> {
        Ok(self.0.discard()?)
    }
}

/// One container of a pod spec. Its pointers start at the container: `/image`.
#[derive(Debug)]
pub struct Container<'a> {
    object: &'a Object,
    at: String,
    init: bool,
}

impl Container<'_> {
    /// The pointer, within the whole object, to a field of this container.
    pub fn pointer(&self, field: &str) -> String {
        format!("{}{field}", self.at)
    }

    /// Whether it is an init container, which includes native sidecars.
    pub fn is_init(&self) -> bool {
        self.init
    }

    /// The container's name; empty if it has none.
    pub fn name(&self) -> Result<String> {
        Ok(self.get("/name")?.unwrap_or_default())
    }

    /// The container's image.
    pub fn image(&self) -> Result<Option<String>> {
        self.get("/image")
    }

    /// The value of a field; `None` if it is absent or null.
    pub fn get<T: DeserializeOwned>(&self, field: &str) -> Result<Option<T>> {
        self.object.get(&self.pointer(field))
    }

    /// Sets a field.
    pub fn set(&self, field: &str, value: impl Serialize) -> Result<()> {
        self.object.set(&self.pointer(field), value)
    }

    /// Sets a field unless it has a value already.
    pub fn set_default(&self, field: &str, value: impl Serialize) -> Result<()> {
        self.object.set_default(&self.pointer(field), value)
    }
}

/// Every object of a kind in the set, selected or not. The kind is `Kind.group`, or alone for the core group.
pub fn inputs(kind: &str) -> Vec<Snapshot> {
    manifests::inputs(kind).into_iter().map(Snapshot).collect()
}

/// Adds an object at the end of the set.
pub fn add(object: impl Serialize) -> Result<Object> {
    Ok(Object(manifests::add(&serde_json::to_string(&object)?)?))
}
