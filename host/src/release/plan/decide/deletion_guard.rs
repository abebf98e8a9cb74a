//! What would be lost with an object: data, or other people's objects.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Decision, Facts, Question};
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, ObjectId, split_api_version};
use crate::release::id::ReleaseId;
use crate::release::plan::crd::CRD;
use crate::release::{marks, store};

/// What the PersistentVolumeClaims of a namespace would be deleted with.
pub enum ClaimOwners {
    /// By the UID of each direct or indirect owner, a claim that goes with it, as `namespace/name`.
    Known(HashMap<String, String>),
    /// The user may not read the claims, or one of their owners.
    Forbidden,
}

/// What a Namespace or a CRD holds.
pub struct Contents {
    /// Their metadata is enough.
    pub objects: Vec<Value>,
    /// For a Namespace, the kinds that were listed.
    pub kinds: HashSet<GroupKind>,
}

/// Whether a live object is deleted only when the user asks for that by name.
pub fn is_protected<'a>(id: &'a ObjectId, live: &Value, facts: &Facts) -> Decision<'a, bool> {
    Ok(marks::keep_marker(live).is_some() || data_in(id, live, facts)?.is_some())
}

/// What data would be deleted with a live object.
pub fn data_in<'a>(id: &'a ObjectId, live: &Value, facts: &Facts) -> Decision<'a, Option<String>> {
    if id.kind.is_any(&["Namespace", "PersistentVolumeClaim", "PersistentVolume", CRD]) {
        return Ok(Some("it may hold data".into()));
    }
    if has_claims(id, live) && live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete" {
        return Ok(Some("its claims are deleted with it".into()));
    }
    Ok(match facts.claim_owners.as_deref().ok_or(Question::ClaimOwners(id.namespace()))? {
        ClaimOwners::Known(owners) => {
            owners.get(live.uid()).map(|claim| format!("the claim {claim} is deleted with it"))
        }
        ClaimOwners::Forbidden if id.kind.is_built_in() => None,
        ClaimOwners::Forbidden => Some("it may own claims, which you may not read".into()),
    })
}

/// Whether it is a StatefulSet whose claims stay when it is deleted.
pub fn leaves_its_claims(id: &ObjectId, live: &Value) -> bool {
    has_claims(id, live) && live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] != "Delete"
}

fn has_claims(id: &ObjectId, live: &Value) -> bool {
    id.kind.is("StatefulSet.apps") && !live["spec"]["volumeClaimTemplates"].items().is_empty()
}

/// Whether deleting it deletes other objects, whoever owns them.
pub fn holds_objects(id: &ObjectId) -> bool {
    id.kind.is("Namespace") || id.kind.is_crd()
}

/// What keeps a Namespace or a CRD from being deleted, once the objects with the `deleted` UIDs are gone.
pub fn occupant<'a>(
    release: &ReleaseId,
    id: &'a ObjectId,
    live: &'a Value,
    deleted: &HashSet<String>,
    facts: &Facts,
) -> Decision<'a, Option<String>> {
    if !holds_objects(id) {
        return Ok(None);
    }
    let Contents { objects, kinds } = match facts.contents.as_ref().ok_or(Question::Contents(id, live))? {
        Ok(contents) => contents,
        Err(error) => return Ok(Some(format!("what it holds cannot be checked: {error}"))),
    };
    let is_namespace = id.kind.is("Namespace");
    let is_this_release = |name: &str| release.is_own_namespace(id) && name == release.name;
    if is_namespace
        && let Some(other) = objects.iter().filter_map(store::recorded_release).find(|name| !is_this_release(name))
    {
        return Ok(Some(format!("the release `{other}` is recorded in it")));
    }
    // An owner that is in the namespace too is judged by itself, and what it owns shares its fate.
    let goes_with = |owner: &Value| deleted.contains(owner["uid"].text()) || kinds.contains(&kind_of(owner));
    let goes_anyway = |object: &Value| {
        let owners = owner_references(object);
        deleted.contains(object.uid())
            || object.label(marks::RELEASE).is_some_and(is_this_release)
            || is_system_object(object)
            || !owners.is_empty() && owners.iter().all(goes_with)
    };
    let describe = |object: &Value| ObjectId::of(object).map_or_else(|_| object.name().into(), |id| id.to_string());
    Ok(objects.iter().find(|object| !goes_anyway(object)).map(|object| format!("it still holds {}", describe(object))))
}

/// Whether Kubernetes itself put an object in a namespace.
fn is_system_object(object: &Value) -> bool {
    let mut managers = object["metadata"]["managedFields"].items().iter().map(|entry| &entry["manager"]);
    object["apiVersion"] == "v1"
        && match object["kind"].text() {
            "ServiceAccount" => object.name() == "default",
            "ConfigMap" => object.name() == "kube-root-ca.crt",
            "Endpoints" => managers.all(|manager| manager == "kube-controller-manager"),
            _ => false,
        }
}

pub fn owner_references(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].items()
}

/// The kind that an owner reference names.
pub fn kind_of(reference: &Value) -> GroupKind {
    GroupKind::new(split_api_version(reference["apiVersion"].text()).0, reference["kind"].text())
}

#[cfg(test)]
mod tests;
