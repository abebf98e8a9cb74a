//! Decides the labels of someone else's Namespace. A release sets them under a field manager of its own, and never
//! takes one from another manager.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{Decision, Facts, PlanContext, Question};
use crate::error::Error;
use crate::manifest::fields::Fields;
use crate::manifest::{FieldPath, ObjectId, Segment};
use crate::plugin::Entry;
use crate::release::id::ReleaseId;
use crate::release::marks;
use crate::release::ownership::managed_fields;
use crate::release::plan::change::{self, Action, Change, Field};
use crate::release::plan::change_set::Labelling;

/// These would claim the Namespace for the release.
const NEVER_SET: [&str; 3] = [marks::MANAGED_BY, marks::VERSION, marks::PART_OF];

pub fn field_manager(release: &ReleaseId) -> String {
    format!("weft:{release}")
}

/// What is applied to the Namespace.
pub fn body(labelling: &Labelling) -> Value {
    let mut body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": labelling.change.id.name, "uid": labelling.uid}});
    if !labelling.labels.is_empty() {
        body["metadata"]["labels"] = labelling.labels.clone().into();
    }
    body
}

/// With no `entry`, the target has dropped the Namespace, and the release's labels are withdrawn.
pub fn decide<'a>(
    plan: PlanContext<'_>,
    id: &ObjectId,
    entry: Option<&Entry>,
    live: &Value,
    facts: &Facts,
) -> Decision<'a, Labelling> {
    let mut labelling = compare(&field_manager(plan.release), id, entry, live);
    if !labelling.needs_write || plan.options.no_dry_run {
        return Ok(labelling);
    }
    let answer = facts.dry_run_labels.as_ref().ok_or_else(|| Question::DryRunLabels(body(&labelling)))?;
    let is_optional = labelling.labels.is_empty() || plan.recipe.adds_namespace && plan.release.is_own_namespace(id);
    match answer {
        Ok(()) => {}
        Err(refusal) if refusal.is_forbidden() && is_optional => {
            labelling.change = Change::new(id, "v1", Action::Unchanged);
            labelling.change.warnings.push("you may not label it, so it is left as it is".into());
            labelling.needs_write = false;
        }
        Err(refusal) => labelling.change.block(Error::from(refusal).within("it cannot be labelled")),
    }
    Ok(labelling)
}

fn compare(manager: &str, id: &ObjectId, entry: Option<&Entry>, live: &Value) -> Labelling {
    let has_other_owner = |key: &str| {
        let path = FieldPath(["metadata", "labels", key].map(|key| Segment::Key(key.into())).into());
        managed_fields::owners(live, &path) != [manager]
    };
    let component = entry.and_then(|entry| entry.object.component.clone());
    let mut change = Change { component, ..Change::new(id, "v1", Action::Unchanged) };
    let (mut labels, mut after) = (Map::new(), live.clone());
    let wanted = entry.iter().flat_map(|entry| entry.object.value["metadata"]["labels"].entries());
    for (key, value) in wanted.filter(|(key, _)| !NEVER_SET.contains(&key.as_str())) {
        match live.label(key) {
            Some(held) if held != value.text() && has_other_owner(key) => {
                change.warnings.push(format!("its label `{key}` stays `{held}`, since someone else set it"));
            }
            _ => {
                labels.insert(key.clone(), value.text().into());
                after.map_mut("metadata").map_mut("labels")[key] = value.text().into();
            }
        }
    }
    let owned: BTreeSet<&str> =
        managed_fields::owned_keys(live, manager, &["metadata", "labels"]).into_iter().collect();
    for dropped in owned.iter().filter(|key| !labels.contains_key(**key) && !has_other_owner(key)) {
        after.map_mut("metadata").map_mut("labels").take_key(dropped);
    }
    let fields = change::between(live, &after);
    let needs_write = !fields.is_empty() || owned != labels.keys().map(String::as_str).collect();
    if !fields.is_empty() {
        change.action = Action::Update;
        change.notes.push("it is not this release's, so only its labels are set".into());
    }
    match entry {
        Some(entry) => change.show(fields, entry, Some(live)),
        None => {
            change.fields =
                fields.into_iter().map(|change| Field { change, set_by: Vec::new(), taken_from: Vec::new() }).collect()
        }
    }
    // The only manager that loses a field here is the release's own.
    for field in &mut change.fields {
        field.taken_from.clear();
    }
    Labelling { change, labels, uid: live.uid().into(), needs_write }
}

#[cfg(test)]
mod tests;
