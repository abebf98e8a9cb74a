//! Finds the other objects that a verdict hangs on: in the step's documents, then in the input, then live.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use weft_sdk::{Error, Result, Snapshot, Value as Json, cluster, context, inputs, json};

use crate::admission::{ParamKind, ParamRef};
use crate::crd::{CRD, Crd};
use crate::documents::{Documents, name_of, split_api_version};
use crate::stored::{Draft, is_built_in};

/// The params that were found.
#[derive(Default)]
pub struct Params {
    pub found: Vec<Draft>,
    /// Why the cluster may have others.
    pub gap: Option<Error>,
}

type Memo<T> = RefCell<BTreeMap<String, Rc<T>>>;

pub struct Surroundings<'a> {
    documents: &'a Documents<'a>,
    /// The `spec` of each CRD that was looked for outside the documents; null if there is none.
    crds: Memo<Json>,
    namespaces: Memo<Draft>,
    params: Memo<Params>,
}

fn remember<T>(memo: &Memo<T>, key: String, find: impl FnOnce() -> Result<T>) -> Result<Rc<T>> {
    if let Some(known) = memo.borrow().get(&key) {
        return Ok(known.clone());
    }
    let found = Rc::new(find()?);
    memo.borrow_mut().insert(key, found.clone());
    Ok(found)
}

impl<'a> Surroundings<'a> {
    pub fn new(documents: &'a Documents<'a>) -> Self {
        Self { documents, crds: Memo::default(), namespaces: Memo::default(), params: Memo::default() }
    }

    /// Does some work with the kind's CRD, if there is one at hand.
    pub fn with_crd<T>(&self, api_version: &str, kind: &str, work: impl FnOnce(Option<Crd>) -> T) -> Result<T> {
        let (group, _) = split_api_version(api_version);
        let given = self.documents.crd(group, kind);
        if given.is_some() || is_built_in(group) {
            return Ok(work(given));
        }
        let spec = remember(&self.crds, format!("{kind}.{group}"), || find_crd(api_version, kind))?;
        Ok(work(spec.is_object().then_some(Crd(&spec))))
    }

    /// What the API server would store for a manifest.
    fn stored(&self, manifest: Json) -> Result<Draft> {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|key| manifest[key].as_str().unwrap_or_default().to_string());
        self.with_crd(&api_version, &kind, |crd| Draft::created(manifest, crd).persisted())
    }

    /// A Namespace that is nowhere to be found has its name, and the rest of it is unknown.
    pub fn namespace(&self, name: Option<&str>) -> Result<Rc<Draft>> {
        remember(&self.namespaces, name.unwrap_or_default().into(), || {
            let Some(name) = name else {
                return Ok(Draft::unknown(json!({}), "the object has no namespace; pass `--namespace`"));
            };
            if let Some(given) =
                self.documents.of_kind("", "Namespace").into_iter().rfind(|given| name_of(given) == name)
            {
                return self.stored(given.clone());
            }
            let live = cluster::lookup("Namespace", None, name).ok().flatten().map(|live| whole(&live)).transpose()?;
            let input = inputs("Namespace").into_iter().find(|input| input.identity().name == name);
            Ok(match (input, live) {
                (Some(input), Some(live)) => Draft::updated(whole(&input)?, &live, &context::field_manager(), None),
                (Some(input), None) => self.stored(whole(&input)?)?,
                (None, Some(live)) => Draft::live(live, None),
                (None, None) => {
                    let metadata = json!({"name": name, "labels": {"kubernetes.io/metadata.name": name}});
                    let reason = format!("the Namespace `{name}` is not at hand; add it to `policies`");
                    Draft::unknown(json!({"metadata": metadata}), &reason)
                }
            })
        })
    }

    /// `namespace` is `None` for a cluster-wide kind, and where it is not known.
    pub fn params(&self, kind: &ParamKind, wanted: &ParamRef, namespace: Option<&str>) -> Result<Rc<Params>> {
        let group_kind = kind.group_kind();
        remember(&self.params, format!("{group_kind} {namespace:?} {wanted:?}"), || {
            // A document with no namespace stands for one in each.
            let is_wanted = |param: &Json| {
                param["metadata"]["namespace"].as_str().is_none_or(|own| namespace == Some(own))
                    && wanted.selects(param)
            };
            let mut params = Params::default();
            for given in self.documents.of_kind(kind.group(), &kind.kind).into_iter().filter(|given| is_wanted(given)) {
                params.found.push(self.stored(given.clone())?);
            }
            if !params.found.is_empty() {
                return Ok(params);
            }
            let mut superseded = Vec::new();
            for input in inputs(&group_kind) {
                let identity = input.identity();
                if identity.namespace.is_none() || identity.namespace.as_deref() == namespace {
                    superseded.push(identity.name);
                }
                if is_wanted(&json!({"metadata": input.get::<Json>("/metadata")?})) {
                    params.found.push(self.stored(whole(&input)?)?.hiding_secrets(input.get::<Json>("/data").err()));
                }
            }
            let live = match &wanted.name {
                Some(_) if !params.found.is_empty() => Ok(Vec::new()),
                Some(name) => cluster::lookup(&group_kind, namespace, name).map(Vec::from_iter),
                None => cluster::search(&group_kind, namespace, ""),
            };
            for live in live.map_err(|error| params.gap = Some(error)).unwrap_or_default() {
                if !superseded.contains(&live.identity().name)
                    && is_wanted(&json!({"metadata": live.get::<Json>("/metadata")?}))
                {
                    params.found.push(Draft::live(whole(&live)?, None).hiding_secrets(live.get::<Json>("/data").err()));
                }
            }
            Ok(params)
        })
    }
}

pub fn whole(snapshot: &Snapshot) -> Result<Json> {
    Ok(snapshot.get("")?.unwrap_or_default())
}

fn find_crd(api_version: &str, kind: &str) -> Result<Json> {
    let (group, _) = split_api_version(api_version);
    let spec = |crd: &Snapshot| Ok(crd.get("/spec")?.unwrap_or_default());
    for crd in inputs(CRD).iter().filter(|crd| crd.identity().name.split_once('.').is_some_and(|(_, own)| own == group))
    {
        if crd.get::<Json>("/spec/names/kind")?.is_some_and(|own| own == kind) {
            return spec(crd);
        }
    }
    // Without the live one, the kind's defaults count as unknown.
    let plural = context::resource_name(api_version, kind).ok().flatten();
    let live = plural.and_then(|plural| cluster::lookup(CRD, None, &format!("{plural}.{group}")).ok().flatten());
    live.as_ref().map_or(Ok(Json::Null), spec)
}
