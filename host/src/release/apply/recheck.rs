//! What to do when an object has changed since it was planned. These functions are pure.

use serde_json::Value;

use crate::cluster::Applied;
use crate::error::{ApiError, Error};
use crate::manifest::fields::Fields;
use crate::release::id::ReleaseId;
use crate::release::ownership::managed_fields;
use crate::release::plan::change_set::Write;
use crate::release::plan::decide::update::{Accepted, Update};
use crate::release::plan::desired::DesiredObject;
use crate::release::plan::pre_patch::PrePatch;
use crate::release::{marks, ownership};

/// What a write that met a conflict is judged by, besides the object.
#[derive(Clone, Copy)]
pub struct Approval<'a> {
    pub release: &'a ReleaseId,
    /// Nobody has reviewed the plan, so a field that has changed since is overwritten.
    pub unattended: bool,
    /// The plan creates the object's Namespace.
    pub creates_namespace: bool,
}

/// Whether the approval of a `planned` write still covers the object as it is `now`.
pub fn check_write(planned: &Write, now: &DesiredObject, approval: Approval<'_>) -> Result<(), Error> {
    let bears_label = |live: &Value| ownership::bears_label(approval.release, live);
    let expected = if planned.recreates() { None } else { planned.desired.live.as_deref() };
    let problem = match (expected, now.live.as_deref()) {
        (None, None) => return Ok(()),
        // An earlier try created it, and its answer was lost.
        (None, Some(live)) if bears_label(live) => return Ok(()),
        // Kubernetes puts objects of its own into a new Namespace, such as the `default` ServiceAccount.
        (None, Some(live)) if approval.creates_namespace && live.label(marks::PART_OF).is_none() => return Ok(()),
        (None, Some(_)) => "has been created by someone else".into(),
        (Some(_), None) => "has been deleted".into(),
        (Some(expected), Some(live)) if expected.uid() != live.uid() => "has been replaced".into(),
        (Some(expected), Some(live)) if has_changed_hands(expected, live) && !bears_label(live) => {
            "has changed hands".into()
        }
        _ if now.entry.recreate.is_some() => "now needs to be recreated".into(),
        _ if approval.unattended => return Ok(()),
        _ => {
            let differences = now.differences(planned.options.unwrap_or_default(), &planned.normalised);
            match differences.iter().find(|difference| !planned.differences.contains(difference)) {
                Some(unapproved) => format!("has been changed at {}", unapproved.path.pointer()),
                None => return Ok(()),
            }
        }
    };
    Err(Error::stale(format!("{} {problem} since it was planned", planned.id())).about(planned.id()))
}

/// Whether the patch before an apply has reached the object since it was `planned`.
pub fn has_been_patched(planned: &Write, now: &DesiredObject) -> bool {
    let is_patched =
        |desired: &DesiredObject| desired.live.as_deref().and_then(managed_fields::without_wefts_patches).is_some();
    is_patched(now) && !is_patched(&planned.desired)
}

/// What the server says during the apply of an update that the plan left unchecked.
pub enum Unplanned {
    Accepted(Applied, Option<PrePatch>),
    Refused(ApiError),
}

/// Another manager's field is not removed behind the back of someone who has reviewed the plan.
pub fn check_unplanned(update: Update<'_>, unattended: bool) -> Result<Unplanned, Error> {
    let Accepted { result, pre_patch, warnings, .. } = match update {
        Update::Accepted(accepted) => accepted,
        Update::Refused(refusal) => return Ok(Unplanned::Refused(refusal.clone())),
        Update::Obstructed(error) => return Err(error),
    };
    let mut removed = pre_patch.iter().flat_map(|patch| &patch.without);
    if !unattended && let Some(theirs) = removed.find(|extra| extra.is_managed()) {
        return Err(Error::stale(format!("it did not show that {} has to be removed", theirs.place)));
    }
    let warnings = [warnings, result.warnings.clone()].concat();
    Ok(Unplanned::Accepted(Applied { object: result.object.clone(), warnings }, pre_patch))
}

/// What becomes of a deletion that met a conflict.
#[derive(Debug, PartialEq, Eq)]
pub enum AfterConflict {
    /// Any object that has its name now is another one.
    Gone,
    /// Someone else has begun to delete it.
    Going,
    Spare(String),
    /// The change does not matter.
    DeleteAgain,
}

pub fn check_deletion(planned: &Value, current: &Value) -> AfterConflict {
    if current.uid() != planned.uid() {
        AfterConflict::Gone
    } else if has_changed_hands(planned, current) {
        AfterConflict::Spare("it has changed hands".into())
    } else if let Some(marker) = marks::keep_marker(current) {
        AfterConflict::Spare(format!("`{marker}` now says to keep it"))
    } else if current.is_terminating() {
        AfterConflict::Going
    } else {
        AfterConflict::DeleteAgain
    }
}

fn has_changed_hands(before: &Value, now: &Value) -> bool {
    before.label(marks::PART_OF) != now.label(marks::PART_OF)
}

/// Whether the `live` object of a hook is left from an earlier run, and so has to go before the hook can run.
pub fn is_earlier_hook_run(hook: &Write, live: &Value, release: &ReleaseId) -> bool {
    hook.recreates() || hook.creates() && ownership::bears_label(release, live)
}

#[cfg(test)]
mod tests;
