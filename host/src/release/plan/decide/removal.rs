//! Decides whether a member that the target no longer has is deleted or retained.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Decision, Facts, PlanContext, Question, deletion_guard};
use crate::cluster::Resource;
use crate::error::ApiError;
use crate::manifest::fields::Fields;
use crate::manifest::{FieldPath, GroupKind, Object, ObjectId, Segment};
use crate::plugin::FIELD_MANAGER;
use crate::plugin::Set;
use crate::release::ownership::managed_fields;
use crate::release::plan::change::{Action, Change};
use crate::release::plan::change_set::Removal;
use crate::release::plan::hooks::Hook;
use crate::release::plan::options::Intent;
use crate::release::wait::readiness::{self, Verdict};
use crate::release::{marks, ownership};

/// The members to decide about, each with its API version. `hooks` are those that run in this plan.
pub fn unwanted(plan: PlanContext<'_>, hooks: &[&ObjectId]) -> Vec<(ObjectId, String)> {
    if plan.intent.is_repair() || plan.options.selected.is_some() {
        return Vec::new();
    }
    let mut wanted: HashSet<&ObjectId> = hooks.iter().copied().collect();
    // A delete's target has only hooks. One that does not run now is pruned like any other member.
    if plan.intent != Intent::Delete {
        wanted.extend(plan.set.objects().filter(|object| !is_skipped(object)).map(|object| &object.id));
    }
    let unwanted = plan.record.members.iter().filter(|(id, _)| !wanted.contains(id));
    unwanted.map(|(id, member)| (id.clone(), member.version.clone())).collect()
}

fn is_skipped(object: &Object) -> bool {
    object.is_hook() && Hook::of(object).is_ok_and(|hook| hook.is_some_and(|hook| hook.is_skipped()))
}

/// The target's objects that are marked to be skipped. One that is a member is retained.
pub fn skipped(set: &Set) -> impl Iterator<Item = ObjectId> {
    set.objects().filter(|object| is_skipped(object)).map(|object| object.id.clone())
}

/// Whether a member is unwanted although the target has it, as a hook that does not run in this plan.
///
/// After a revision that did not succeed, that is so if the run which was cut short would have deleted the object. It is
/// judged by the `live` object's own annotations, so that a member which only now becomes a hook stays.
pub fn is_left_over_hook<'a>(
    plan: PlanContext<'_>,
    id: &'a ObjectId,
    live: Option<&Value>,
    facts: &Facts,
) -> Decision<'a, bool> {
    let Some(live) = live else { return Ok(true) };
    let hook = Object::new(live.clone()).ok().and_then(|object| Hook::of(&object).ok()?);
    let would_be_gone = hook.is_some_and(|hook| {
        hook.runs_only_in_a_delete()
            || hook.delete_on_success && readiness::completion(&id.kind, live) == Verdict::Ready
    });
    let was_cut_short = plan.record.latest().is_some_and(|latest| !latest.outcome.is_success());
    // No delete policy applies to a hook that holds data, so not even `delete_data` may take it.
    Ok(would_be_gone && was_cut_short && !deletion_guard::is_protected(id, live, facts)?)
}

/// Judges the object by itself. A deletion still has to pass [`confirm`].
pub fn decide<'a>(
    plan: PlanContext<'_>,
    id: &'a ObjectId,
    resource: &Resource,
    live: &Arc<Value>,
    facts: &Facts,
) -> Decision<'a, Removal> {
    let member = plan.record.members.get(id);
    let component = member.and_then(|member| member.component.clone());
    let left_out_now = plan.recipe.package.as_ref().zip(component.as_deref());
    let handed_over = match left_out_now.and_then(|(package, component)| package.handed_over(component)) {
        None if member.is_some_and(|member| member.handed_over) => Some("an earlier revision left it out"),
        reason => reason,
    };
    let is_member =
        plan.owns(id, live) && ownership::bears_label(plan.release, live) && new_controller(plan, live).is_none();
    let reason_to_keep = if is_member {
        why_a_member_stays(plan, id, live, handed_over, facts)?
    } else {
        Some(why_it_is_no_member(plan, live))
    };
    let mut change = Change { component, ..Change::new(id, &resource.version, Action::Delete) };
    if let Some(reason) = reason_to_keep {
        change.set_action(Action::Retain, reason);
    } else if deletion_guard::leaves_its_claims(id, live) {
        change.notes.push("the claims that Kubernetes made for it stay, since they are not the release's".into());
    }
    Ok(Removal {
        change,
        resource: resource.clone(),
        live: live.clone(),
        is_member,
        is_handed_over: handed_over.is_some(),
        depth: member.map_or(0, |member| member.depth),
        goes_first: false,
    })
}

fn why_it_is_no_member(plan: PlanContext<'_>, live: &Value) -> String {
    if live.label(marks::PART_OF).is_none() {
        "it does not bear this release's label".into()
    } else if let Some(owner) = new_controller(plan, live) {
        format!("it now belongs to its controller, the {} `{}`", owner["kind"].text(), owner["name"].text())
    } else if ownership::bears_label(plan.release, live) {
        "it is not the object that this release made".into()
    } else {
        format!("it now belongs to {}", marks::owner(live))
    }
}

/// The owner reference by which something outside the release has taken control of the object.
fn new_controller<'a>(plan: PlanContext<'_>, live: &'a Value) -> Option<&'a Value> {
    let (index, owner) =
        deletion_guard::owner_references(live).iter().enumerate().find(|(_, owner)| owner["controller"] == true)?;
    let path = FieldPath(vec![
        Segment::Key("metadata".into()),
        Segment::Key("ownerReferences".into()),
        Segment::Item { index, name: None },
    ]);
    let is_from_the_manifest = managed_fields::owners(live, &path).contains(&FIELD_MANAGER);
    // In a delete, an owner that is a member goes too, and would take the object with it whatever the plan said.
    let goes_too =
        plan.intent == Intent::Delete && plan.record.members.values().any(|member| owner["uid"] == member.uid);
    (!is_from_the_manifest && !goes_too).then_some(owner)
}

fn why_a_member_stays<'a>(
    plan: PlanContext<'_>,
    id: &'a ObjectId,
    live: &Value,
    handed_over: Option<&str>,
    facts: &Facts,
) -> Decision<'a, Option<String>> {
    Ok(if plan.intent == Intent::Orphan {
        Some("it is orphaned".into())
    } else if id.kind.is_crd() && plan.intent.rollback_to().is_some() {
        Some("a rollback leaves CRDs as they are".into())
    } else if plan.release.is_own_namespace(id) && plan.intent != Intent::Delete {
        Some("it holds the release's record".into())
    } else if let Some(reason) = handed_over {
        Some(format!("its component is left to someone else: {reason}"))
    } else if plan.record.members.get(id).is_some_and(|member| member.retained) {
        Some("a repair found it by its label alone, so it is never pruned".into())
    } else if plan.skipped.contains(id) {
        Some("it is marked `Skip`, so it is neither written nor deleted".into())
    } else if plan.spared.contains(id) {
        Some("it existed before the failed revision adopted it".into())
    } else if let Some(marker) = marks::keep_marker(live) {
        Some(format!("`{marker}` says to keep it"))
    } else if !plan.options.prunes() && !plan.intent.ends_the_release() {
        Some("pruning is off; a later apply can delete it".into())
    } else if plan.options.delete_data {
        None
    } else {
        deletion_guard::data_in(id, live, facts)?.map(|data| match plan.intent {
            Intent::Delete => format!("{data}; without `--delete-data` now, it stays and is no longer recorded"),
            _ => format!("{data}; `--delete-data` deletes it"),
        })
    })
}

/// What a second look at a deletion finds.
#[derive(Debug, PartialEq)]
pub enum Confirmation {
    Delete,
    Retain(String),
    Refused(ApiError),
}

/// Judges a deletion beside the rest of the plan, which deletes the objects with the `deleted` UIDs.
pub fn confirm<'a>(
    plan: PlanContext<'_>,
    removal: &'a Removal,
    deleted: &HashSet<String>,
    facts: &Facts,
) -> Decision<'a, Confirmation> {
    let (id, live) = (&removal.change.id, &*removal.live);
    if let Some(other) = wanted_object_in(plan, id, live) {
        return Ok(Confirmation::Retain(format!("it still holds {other}")));
    }
    if let Some(reason) = deletion_guard::occupant(plan.release, id, live, deleted, facts)? {
        return Ok(Confirmation::Retain(reason));
    }
    if plan.options.no_dry_run {
        return Ok(Confirmation::Delete);
    }
    Ok(match facts.dry_run_delete.as_ref().ok_or(Question::DryRunDelete(&removal.resource, live))? {
        // A conflict only says that the object has changed, and the apply looks at it again then.
        Err(refusal) if !refusal.is_conflict() => Confirmation::Refused(refusal.clone()),
        _ => Confirmation::Delete,
    })
}

/// An object of the target that needs this Namespace or CRD, whether or not that object exists yet.
fn wanted_object_in<'a>(plan: PlanContext<'a>, id: &ObjectId, live: &Value) -> Option<&'a ObjectId> {
    if plan.intent == Intent::Delete || !deletion_guard::holds_objects(id) {
        return None;
    }
    let occupants = plan.occupants.get_or_init(|| Occupants::of(plan.set));
    if id.kind.is_crd() {
        occupants.by_kind.get(&GroupKind::defined_by(live))
    } else {
        occupants.by_namespace.get(id.name())
    }
}

/// The first of the target's objects of each kind, and in each namespace.
#[derive(Default)]
pub struct Occupants {
    by_kind: HashMap<GroupKind, ObjectId>,
    by_namespace: HashMap<String, ObjectId>,
}

impl Occupants {
    fn of(set: &Set) -> Self {
        let mut found = Self::default();
        for id in set.objects().map(|object| &object.id) {
            found.by_kind.entry(id.kind.clone()).or_insert_with(|| id.clone());
            if let Some(namespace) = &id.namespace {
                found.by_namespace.entry(namespace.clone()).or_insert_with(|| id.clone());
            }
        }
        found
    }
}

#[cfg(test)]
mod tests;
