//! Live state as plugins see it: the cluster, or files that stand for it.

use std::collections::{BTreeMap, BTreeSet};

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::Value;

use crate::manifest::{GroupKind, LabelSelector, Object, ObjectId, Scopes, check_unique};

/// What a server says that it has.
pub struct ServedApis {
    pub version: String,
    /// Each as `group/version` and as `group/version/Kind`.
    pub names: Vec<String>,
}

/// Read access to live objects. A failed read returns an error, and is never reported as an absent object. If RBAC
/// refused the read, the error holds a [`crate::error::Forbidden`].
#[async_trait]
pub trait LiveState: Send + Sync {
    /// Where an object with a blank namespace would go.
    fn default_namespace(&self) -> &str;

    /// `None` if the kind is unknown here.
    async fn is_namespaced(&self, kind: &GroupKind) -> Result<Option<bool>>;

    /// Says that these objects, each at an API version, are about to be read.
    async fn prefetch(&self, wanted: Vec<(ObjectId, String)>) -> Result<()>;

    /// Reads one object at `version`, or at the server's preferred version if that is `None`.
    async fn get(&self, id: &ObjectId, version: Option<&str>) -> Result<Option<Arc<Value>>>;

    /// Sorted by name. `namespace` is `None` for a cluster-wide kind, and for all namespaces in any order.
    async fn search(
        &self,
        kind: &GroupKind,
        namespace: Option<&str>,
        labels: &LabelSelector,
    ) -> Result<Vec<Arc<Value>>>;

    /// The CRD of a kind, or at least its names and the schemas of its versions.
    async fn definition(&self, kind: &GroupKind) -> Result<Option<Arc<Value>>>;

    /// `None` if there is no server to ask.
    async fn apis(&self) -> Result<Option<Arc<ServedApis>>>;
}

/// Objects read from files, standing for the cluster.
pub struct LiveFiles {
    objects: BTreeMap<ObjectId, Arc<Value>>,
    scopes: Scopes,
    default_namespace: String,
}

impl LiveFiles {
    /// Objects with no namespace go in `namespace`. If that is `None`, they go in the files' namespace when the files
    /// use exactly one, and otherwise in `default`.
    pub fn new(mut objects: Vec<Object>, namespace: Option<&str>) -> Result<Self> {
        let named: BTreeSet<&str> = objects.iter().filter_map(|object| object.id.namespace()).collect();
        let only = if named.len() == 1 { named.first().copied() } else { None };
        let default_namespace = namespace.or(only).unwrap_or("default").to_string();
        let mut scopes = Scopes::default();
        for object in &objects {
            scopes.learn(object);
            if object.id.namespace.is_some() && scopes.is_namespaced(&object.id.kind).is_none() {
                let namespaced = true;
                scopes.insert(object.id.kind.clone(), namespaced);
            }
        }
        for object in &mut objects {
            scopes.place(object, Some(&default_namespace));
        }
        check_unique(&objects)?;
        let objects = objects.into_iter().map(|object| (object.id, Arc::new(object.value))).collect();
        Ok(Self { objects, scopes, default_namespace })
    }
}

#[async_trait]
impl LiveState for LiveFiles {
    fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    async fn is_namespaced(&self, kind: &GroupKind) -> Result<Option<bool>> {
        Ok(self.scopes.is_namespaced(kind))
    }

    async fn prefetch(&self, _: Vec<(ObjectId, String)>) -> Result<()> {
        Ok(())
    }

    async fn get(&self, id: &ObjectId, _: Option<&str>) -> Result<Option<Arc<Value>>> {
        Ok(self.objects.get(id).cloned())
    }

    async fn search(
        &self,
        kind: &GroupKind,
        namespace: Option<&str>,
        labels: &LabelSelector,
    ) -> Result<Vec<Arc<Value>>> {
        let first = ObjectId { kind: kind.clone(), namespace: namespace.map(Into::into), name: String::new() };
        let is_beside = |id: &ObjectId| id.kind == *kind && (namespace.is_none() || id.namespace() == namespace);
        let beside = self.objects.range(first..).take_while(|(id, _)| is_beside(id));
        Ok(beside.filter(|(_, object)| labels.matches(object)).map(|(_, object)| object.clone()).collect())
    }

    async fn definition(&self, kind: &GroupKind) -> Result<Option<Arc<Value>>> {
        let mut crds = self.objects.iter().filter(|(id, _)| id.kind.is_crd()).map(|(_, crd)| crd);
        Ok(crds.find(|crd| GroupKind::defined_by(crd) == *kind).cloned())
    }

    async fn apis(&self) -> Result<Option<Arc<ServedApis>>> {
        Ok(None)
    }
}
