//! Results as JSON. Scripts rely on these keys, so they are only ever added to.

use serde_json::{Value, json};

use super::{diff, findings};
use crate::error::Error;
use crate::input::package::Installed;
use crate::release::{Change, Field, OtherManager, Plan, Release, Revision};

pub fn document(value: &Value) -> String {
    format!("{value:#}\n")
}

pub fn plan(plan: &Plan) -> Value {
    let (release, others) = (&plan.release, plan.other_managers());
    json!({
        "digest": (!plan.is_rejected()).then(|| plan.digest()),
        "context": release.cluster().context(),
        "server": release.cluster().server(),
        "release": release.name(),
        "namespace": release.namespace(),
        "approximate": plan.is_approximate(),
        "package": plan.package().map(package),
        "values": plan.value_changes(),
        "steps": plan.steps(),
        "changes": plan.changes().map(|planned| change(planned, others.get(&planned.id).map_or(&[], Vec::as_slice))).collect::<Value>(),
        "images": plan.images(),
        "findings": findings::all(plan),
    })
}

/// What stands for a plan that a step has refused. It has the same keys.
pub fn refused_plan(release: &Release, refusal: &Error, is_approximate: bool) -> Value {
    json!({
        "digest": null,
        "context": release.cluster().context(),
        "server": release.cluster().server(),
        "release": release.name(),
        "namespace": release.namespace(),
        "approximate": is_approximate,
        "package": null,
        "values": [],
        "steps": [],
        "changes": [],
        "images": [],
        "findings": findings::of_a_failure(release.reporter(), refusal),
    })
}

/// What names a changed object, followed by `more`.
pub fn object(change: &Change, more: Value) -> Value {
    let id = &change.id;
    let mut object = json!({"apiVersion": change.api_version, "kind": id.kind().kind(), "namespace": id.namespace(), "name": id.name(), "component": change.component});
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

pub fn diff_text(change: &Change) -> String {
    diff::lines(change).iter().map(|line| line.plain() + "\n").collect()
}

pub fn change(change: &Change, other_managers: &[OtherManager]) -> Value {
    let more = json!({
        "action": change.action,
        "diff": diff_text(change),
        "fields": change.fields.iter().map(field).collect::<Value>(),
        "reason": change.reason,
        "unchecked": change.unchecked,
        "notes": change.notes,
        "warnings": change.warnings,
        "restartsPods": change.restarts_pods,
        "otherManagers": other_managers,
    });
    object(change, more)
}

fn field(field: &Field) -> Value {
    let mut steps: Vec<&str> = field.set_by.iter().map(|(_, step)| &**step).collect();
    steps.dedup();
    let change = &field.change;
    json!({"path": change.path.pointer().to_string(), "old": change.old, "new": change.new, "setBy": steps, "takenFrom": field.taken_from})
}

pub fn revision(release: &Release, revision: &Revision) -> Value {
    json!({
        "release": release.name(),
        "namespace": release.namespace(),
        "revision": revision.number,
        "operation": revision.operation.to_string(),
        "outcome": revision.outcome,
        "time": revision.time,
        "version": revision.recipe.version,
        "message": revision.message,
        "package": revision.recipe.package.as_ref().map(package),
        "steps": revision.recipe.steps,
        "user": revision.user,
        "commit": revision.commit,
        "charts": revision.recipe.charts.iter().map(|chart| json!({"name": chart.name, "version": chart.version})).collect::<Value>(),
        "skippedReview": revision.skipped_review,
    })
}

fn package(package: &Installed) -> Value {
    let left_out: Value =
        package.left_out().map(|(component, reason)| json!({"component": component, "reason": reason})).collect();
    json!({"name": package.name, "version": package.version, "profile": package.profile, "leftOut": left_out})
}
