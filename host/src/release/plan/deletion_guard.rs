//! What would be lost with an object: data, or other people's objects.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::sync::Mutex;

use super::crd;
use crate::cluster::{Query, Resource};
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, ObjectId, split_api_version};
use crate::release::ownership::marks;
use crate::release::{Release, concurrently, store};

/// By the UID of each direct or indirect owner, a claim that would go with it. `None` if that may not be looked up.
type ClaimOwners = Option<HashMap<String, String>>;

pub struct Holdings<'a> {
    release: &'a Release,
    /// By namespace, with `None` for all of them.
    claim_owners: Mutex<HashMap<Option<String>, ClaimOwners>>,
}

impl<'a> Holdings<'a> {
    pub fn new(release: &'a Release) -> Self {
        Self { release, claim_owners: Mutex::default() }
    }

    /// Why a live object is not deleted without being asked for.
    pub async fn why_it_stays(&self, id: &ObjectId, live: &Value) -> Result<Option<String>> {
        match marks::keep_marker(live) {
            Some(marker) => Ok(Some(format!("`{marker}` says to keep it"))),
            None => self.data_in(id, live).await,
        }
    }

    /// What data deleting a live object would delete.
    pub async fn data_in(&self, id: &ObjectId, live: &Value) -> Result<Option<String>> {
        if id.kind.is_any(&["Namespace", "PersistentVolumeClaim", "PersistentVolume", crd::CRD]) {
            return Ok(Some("it may hold data".into()));
        }
        if deletes_its_claims(id, live) == Some(true) {
            return Ok(Some("its claims are deleted with it".into()));
        }
        let mut known = self.claim_owners.lock().await;
        if !known.contains_key(&id.namespace) {
            known.insert(
                id.namespace.clone(),
                self.find_claim_owners(id.namespace()).await.context("cannot tell what owns claims")?,
            );
        }
        Ok(match known.get(&id.namespace).and_then(Option::as_ref) {
            Some(owners) => owners.get(live.uid()).map(|claim| format!("the claim {claim} is deleted with it")),
            None => (!id.kind.is_built_in()).then(|| "it may own claims, which you may not read".into()),
        })
    }

    async fn find_claim_owners(&self, namespace: Option<&str>) -> Result<ClaimOwners> {
        let cluster = &self.release.cluster;
        let claims = Resource::standard("PersistentVolumeClaim", "persistentvolumeclaims");
        let claims = match cluster.list(&claims, Query { namespace, metadata_only: true, ..Query::default() }).await {
            Err(error) if error.is_forbidden() => return Ok(None),
            listed => listed?,
        };
        let mut owners = HashMap::new();
        for claim in claims {
            let home = claim["metadata"]["namespace"].text();
            let mut references = owner_references(&claim).to_vec();
            while let Some(reference) = references.pop() {
                let kind = kind_of(&reference);
                // A pod's own claim is scratch space.
                if kind.is("Pod")
                    || owners.insert(reference["uid"].text().into(), format!("{home}/{}", claim.name())).is_some()
                {
                    continue;
                }
                let Some(resource) = cluster.resolve(&kind, None).await? else { continue };
                match cluster.get(&resource, Some(home), reference["name"].text()).await {
                    Err(error) if error.is_forbidden() => return Ok(None),
                    owner => references.extend(owner?.iter().flat_map(owner_references).cloned()),
                }
            }
        }
        Ok(Some(owners))
    }

    /// What keeps a Namespace or a CRD from being deleted, once the objects with the `going` UIDs are gone.
    pub async fn tenant(&self, id: &ObjectId, live: &Value, going: &HashSet<String>) -> Option<String> {
        let found = match id {
            _ if id.kind.is_crd() => self.other_resource(live, going).await,
            _ if id.kind.is("Namespace") => self.other_resident(id.name(), going).await,
            _ => Ok(None),
        };
        found.unwrap_or_else(|error| Some(format!("what it holds cannot be checked: {error:#}")))
    }

    async fn other_resource(&self, crd: &Value, going: &HashSet<String>) -> Result<Option<String>> {
        let objects = crd::objects_of(&self.release.cluster, crd).await?;
        let goes = |object: &Value| {
            let owners = owner_references(object);
            going.contains(object.uid())
                || !owners.is_empty() && owners.iter().all(|owner| going.contains(owner["uid"].text()))
        };
        Ok(objects.iter().find(|object| !goes(object)).map(holds))
    }

    async fn other_resident(&self, namespace: &str, going: &HashSet<String>) -> Result<Option<String>> {
        let cluster = &self.release.cluster;
        cluster.forget_kinds().await;
        let mut resources = cluster.namespaced_resources().await?;
        resources.retain(|resource| !resource.kind.is_any(&["Event", "Event.events.k8s.io"]));
        let query = Query { namespace: Some(namespace), metadata_only: true, ..Query::default() };
        let list = async |resource: &Resource| match cluster.list(resource, query).await {
            // Its CRD has just been deleted.
            Err(error) if error.code == 404 && !resource.kind.is_built_in() => Ok(Vec::new()),
            listed => listed.with_context(|| format!("cannot list {}", resource.kind)),
        };
        let residents: Vec<Value> = concurrently(resources.iter().map(list)).await?.concat();
        let is_own_namespace = namespace == self.release.namespace;
        let is_own = |release: &str| is_own_namespace && release == self.release.name;
        if let Some(other) = residents.iter().filter_map(store::recorded_release).find(|release| !is_own(release)) {
            return Ok(Some(format!("the release `{other}` is recorded in it")));
        }
        // An owner in the namespace is judged by itself, and its dependents with it.
        let follows = |owner: &Value| {
            going.contains(owner["uid"].text()) || resources.iter().any(|resource| resource.kind == kind_of(owner))
        };
        let goes = |object: &Value| {
            let owners = owner_references(object);
            going.contains(object.uid())
                || object.label(marks::RELEASE).is_some_and(is_own)
                || is_furniture(object)
                || !owners.is_empty() && owners.iter().all(follows)
        };
        Ok(residents.iter().find(|object| !goes(object)).map(holds))
    }
}

/// `None` unless it is a StatefulSet that has claims.
pub fn deletes_its_claims(id: &ObjectId, live: &Value) -> Option<bool> {
    let has_claims = id.kind.is("StatefulSet.apps") && !live["spec"]["volumeClaimTemplates"].items().is_empty();
    has_claims.then(|| live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete")
}

/// Whether Kubernetes itself put an object in a namespace.
fn is_furniture(object: &Value) -> bool {
    object["apiVersion"] == "v1"
        && match object["kind"].text() {
            "ServiceAccount" => object.name() == "default",
            "ConfigMap" => object.name() == "kube-root-ca.crt",
            "Endpoints" => object["metadata"]["managedFields"]
                .items()
                .iter()
                .all(|entry| entry["manager"] == "kube-controller-manager"),
            _ => false,
        }
}

fn holds(object: &Value) -> String {
    format!("it still holds {}", ObjectId::of(object).map_or_else(|_| object.name().into(), |id| id.to_string()))
}

fn owner_references(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].items()
}

fn kind_of(reference: &Value) -> GroupKind {
    GroupKind::new(split_api_version(reference["apiVersion"].text()).0, reference["kind"].text())
}
