//! What a rule can see beyond its object: the release, the other inputs, and the cluster.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use weft_cel::{Map, Value as Cel};
use weft_sdk::{Error, Result, Snapshot, cluster, context, inputs};

use crate::document::whole;
use crate::mentions::Fields;

pub const RELEASE_FIELDS: [&str; 5] = ["name", "namespace", "version", "kubeVersion", "online"];

/// A kind, a namespace and a name.
pub type Id = (String, Option<String>, String);
/// The inputs of one kind, by namespace and name.
type Index = BTreeMap<(Option<String>, String), Snapshot>;

/// Reads nothing until it is asked, and then remembers the answer. It must not outlive an edit.
#[derive(Default)]
pub struct Surroundings {
    lists: RefCell<BTreeMap<String, Cel>>,
    indexes: RefCell<BTreeMap<String, Rc<Index>>>,
    found: RefCell<BTreeMap<Id, Result<Cel>>>,
}

impl Surroundings {
    pub fn inputs(&self, kind: &str) -> Result<Cel> {
        if let Some(list) = self.lists.borrow().get(kind) {
            return Ok(list.clone());
        }
        let list: Cel = inputs(kind).iter().map(|input| whole(input)).collect::<Result<_>>()?;
        self.lists.borrow_mut().insert(kind.into(), list.clone());
        Ok(list)
    }

    pub fn has_input(&self, id: &Id) -> bool {
        find(&self.index(&id.0), id).is_some()
    }

    /// The object from the input, or else from the cluster, or else null. The input comes first so that the first
    /// install gives the same result as the next.
    pub fn look_up(&self, id: Id) -> Result<Cel> {
        let read = |id: &Id| {
            let (kind, namespace, name) = id;
            if let Some(input) = find(&self.index(kind), id) {
                return whole(input);
            }
            match cluster::lookup(kind, namespace.as_deref(), name) {
                Ok(found) => found.map_or(Ok(Cel::Null), |live| whole(&live)),
                Err(error @ Error::Offline) => Err(format!("the input has no {kind} `{name}`, and {error}").into()),
                Err(error) => Err(format!("cannot look up the {kind} `{name}`: {error}").into()),
            }
        };
        self.found.borrow_mut().entry(id).or_insert_with_key(read).clone()
    }

    fn index(&self, kind: &str) -> Rc<Index> {
        let entry = |input: Snapshot| {
            let identity = input.identity();
            ((identity.namespace, identity.name), input)
        };
        let read = || Rc::new(inputs(kind).into_iter().map(entry).collect());
        self.indexes.borrow_mut().entry(kind.into()).or_insert_with(read).clone()
    }
}

/// An input with no namespace is cluster-wide, or will get the namespace of whichever run applies it.
fn find<'a>(index: &'a Index, (_, namespace, name): &Id) -> Option<&'a Snapshot> {
    index.get(&(namespace.clone(), name.clone())).or_else(|| index.get(&(None, name.clone())))
}

/// What the run does not know is left out, so that reading it is an error.
pub fn release(fields: &Fields) -> Result<Cel> {
    let mut release = Map::default();
    for field in RELEASE_FIELDS.into_iter().filter(|field| fields.include(field)) {
        let value = match field {
            "name" => context::release().map(Cel::from),
            "namespace" => context::namespace().map(Cel::from),
            "version" => context::version().map(Cel::from),
            // A server's version starts with `v`, and one from `--kube-version` need not.
            "kubeVersion" => {
                context::kube_version()?.map(|version| format!("v{}", version.trim_start_matches('v')).into())
            }
            _ => Some(cluster::is_online().into()),
        };
        if let Some(value) = value {
            release.insert(field, value);
        }
    }
    Ok(release.into())
}
