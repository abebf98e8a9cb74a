//! The decisions about a plan as a whole: which operation it is, which hooks run, and whether it writes at all.

use std::collections::HashSet;

use super::PlanContext;
use crate::manifest::ObjectId;
use crate::release::plan::change_set::{Labelling, Removal, Write};
use crate::release::plan::desired::DesiredObject;
use crate::release::plan::hooks::Hook;
use crate::release::plan::options::Intent;
use crate::release::store::record::Operation;

/// The target's objects, by how they are treated.
#[derive(Default)]
pub struct Roles {
    pub ordinary: Vec<DesiredObject>,
    pub hooks: Vec<DesiredObject>,
    /// Namespaces that exist and are not the release's. They are only labelled.
    pub foreign_namespaces: Vec<DesiredObject>,
}

pub fn roles(plan: PlanContext<'_>, objects: Vec<DesiredObject>) -> Roles {
    let mut roles = Roles::default();
    for desired in objects {
        let is_hook = desired.object().is_hook();
        let is_beyond_a_repair = plan.intent.is_repair() && (is_hook || !was_meant_to_be_live(plan, &desired));
        if is_beyond_a_repair || !plan.options.writes(desired.id()) {
            continue;
        }
        let is_foreign = desired.id().kind.is("Namespace")
            && desired.live.as_ref().is_some_and(|live| !plan.owns(desired.id(), live));
        match (is_hook, is_foreign) {
            (true, true) => {}
            (true, false) => roles.hooks.push(desired),
            (false, true) => roles.foreign_namespaces.push(desired),
            (false, false) => roles.ordinary.push(desired),
        }
    }
    roles
}

/// A revision that did not succeed may have held an object back, such as behind a failed hook. So only what it wrote is repaired.
fn was_meant_to_be_live(plan: PlanContext<'_>, desired: &DesiredObject) -> bool {
    plan.record.latest().is_some_and(|latest| latest.outcome.is_success())
        || plan.record.members.get(desired.id()).is_some_and(|member| member.applied == desired.fingerprint)
}

pub fn operation(plan: PlanContext<'_>) -> Operation {
    match plan.intent.rollback_to() {
        Some(number) => Operation::Rollback(number),
        None if plan.intent.ends_the_release() => Operation::Delete,
        None if plan.record.last_success().is_some() => Operation::Upgrade,
        None => Operation::Install,
    }
}

/// The operation whose hooks run. What is adopted has been installed already, so install hooks must not run on it.
pub fn hook_operation(plan: PlanContext<'_>, writes: &[Write]) -> Operation {
    let adopts = writes.iter().any(Write::adopts) || plan.record.revisions.iter().any(|revision| revision.adopts);
    match operation(plan) {
        Operation::Install if adopts => Operation::Upgrade,
        operation => operation,
    }
}

/// Whether the apply brings something new. One that only repairs drift does not, and neither does a takeover alone.
pub fn runs_hooks(plan: PlanContext<'_>, content_hash: &str) -> bool {
    let mut since_success = plan
        .record
        .revisions
        .iter()
        .skip_while(|revision| Some(revision.number) != plan.record.last_success().map(|success| success.number))
        .peekable();
    let is_deployed = since_success.peek().is_some()
        && since_success.all(|revision| revision.content == content_hash && revision.operation != Operation::Delete);
    let is_only_a_takeover = plan.options.helm_takeover.is_some_and(|takeover| takeover.is_unchanged);
    plan.intent != Intent::Apply || !is_deployed && !is_only_a_takeover
}

/// The hooks of an operation. One that has the name of an ordinary object only creates that object early.
pub fn hooks_of(
    operation: Operation,
    hooks: Vec<DesiredObject>,
    writes: &[Write],
) -> anyhow::Result<Vec<(DesiredObject, Hook)>> {
    let mut running = Vec::new();
    for desired in hooks {
        let Some(mut hook) = Hook::of(desired.object())? else { continue };
        if let Some(ordinary) = writes.iter().find(|write| write.id() == desired.id()) {
            hook.events.retain(|event| event.starts_with("pre-") && ordinary.creates());
            (hook.delete_on_success, hook.delete_on_failure) = (false, false);
        }
        if hook.runs_in(operation) {
            running.push((desired, hook));
        }
    }
    Ok(running)
}

/// The members that the target has only as hooks, of which none is `running`. A delete prunes those like any other.
pub fn idle_hooks(
    plan: PlanContext<'_>,
    mut hooks: Vec<DesiredObject>,
    running: &[&ObjectId],
    writes: &[Write],
) -> Vec<DesiredObject> {
    if hooks.is_empty() || plan.intent.ends_the_release() {
        return Vec::new();
    }
    let mut seen: HashSet<ObjectId> = writes.iter().map(Write::id).chain(running.iter().copied()).cloned().collect();
    hooks.retain(|hook| plan.record.members.contains_key(hook.id()) && seen.insert(hook.id().clone()));
    hooks
}

/// Whether an apply writes anything, if only a new revision. A repair never writes one.
pub fn needs_write(
    plan: PlanContext<'_>,
    content_hash: &str,
    writes: &[Write],
    removals: &[Removal],
    labellings: &[Labelling],
) -> bool {
    let is_recorded = plan.record.latest().is_some_and(|latest| {
        latest.outcome.is_success()
            && latest.content == content_hash
            && plan.recipe.has_the_steps_of(latest)
            && plan.recipe.has_the_chart_values_of(&latest.recipe)
    });
    !is_recorded && !plan.intent.is_repair()
        || plan.intent.ends_the_release()
        || writes.iter().any(Write::is_needed)
        || removals.iter().any(Removal::deletes)
        || labellings.iter().any(|labelling| labelling.needs_write)
}

/// The number of the revision that an apply writes.
pub fn revision(plan: PlanContext<'_>) -> u32 {
    match plan.record.latest() {
        Some(latest) if !plan.intent.makes_a_revision() => latest.number,
        _ => plan.record.next_number(),
    }
}

#[cfg(test)]
mod tests;
