//! What the object is meant to do: rest, or run once and end.

use super::states::main_states;
use crate::resource::{Resource, fields, is_empty, number, text, truth};
use crate::vocabulary::{Sense, has_word, is_among, last_word, sense};
use crate::{Check, fail, wait};

const PAUSE_SWITCHES: &str = "paused pause suspend suspended hibernate hibernated stopped shutdown disabled";
const RUN_SWITCHES: &str = "running enabled";
const STATE_SETTINGS: &str = "state desiredState targetState powerState runStrategy";
const PAUSED_CONDITIONS: [&str; 4] = ["Paused", "Suspended", "Hibernated", "ReconciliationPaused"];

const ONE_OFF_KINDS: &str = "run workflow backup restore build migration";
/// A streaming job has none of these, and runs for ever.
const BATCH_SETTINGS: &str = "completionPolicy completions backoffLimit runPolicy ttlSecondsAfterFinished";
const END_TIMES: &str = "completionTime completionTimestamp completedAt finishedAt finishTime endTime";

pub fn is_paused(resource: &Resource) -> bool {
    let is_asked = fields(resource.spec).any(|(key, value)| match value.as_bool() {
        Some(switch) => is_among(key, if switch { PAUSE_SWITCHES } else { RUN_SWITCHES }),
        None => is_among(key, STATE_SETTINGS) && sense(text(value)) == Sense::Resting,
    });
    let is_annotated = fields(&resource.object["metadata"]["annotations"])
        .any(|(key, value)| key.ends_with("/paused") && truth(value) == Some(true));
    let mut reports = PAUSED_CONDITIONS.iter().filter_map(|name| resource.conditions.if_true(name));
    is_asked || is_annotated || reports.any(|report| !report.is_stale() && sense(report.reason) != Sense::Bad)
}

pub fn is_scaled_to_zero(resource: &Resource) -> bool {
    number(&resource.spec["replicas"]) == Some(0)
        && number(&resource.status["replicas"]).unwrap_or(0) == 0
        && main_states(resource.status).all(|(_, state)| sense(state) != Sense::Bad)
}

/// An object that runs once is not ready while it runs, and has failed for good if it has ended badly.
pub fn check_completion(resource: &Resource) -> Check {
    // `Ready` marks a thing that lasts, such as the definition of a workflow.
    if !runs_once(resource) || resource.conditions.if_true("Ready").is_some() {
        return Ok(());
    }
    let conditions = &resource.conditions;
    let has_ended = fields(resource.status).any(|(key, time)| is_among(key, END_TIMES) && !is_empty(time));
    if has_ended {
        conditions.fail_on(&["Failed"])?;
        if let Some(outcome) = conditions.get("Succeeded").filter(|outcome| outcome.holds == Some(false)) {
            return outcome.fail();
        }
    }
    for (key, state) in main_states(resource.status) {
        if has_ended && has_word(state, "failed error") {
            return fail(resource.describe(key));
        }
        if has_word(state, "running started created scheduled") {
            return wait(resource.describe(key));
        }
    }
    if has_ended || super::conditions::has_true_summary(conditions) {
        return Ok(());
    }
    conditions.wait_while(&["Running"])
}

fn runs_once(resource: &Resource) -> bool {
    let noun = last_word(resource.kind);
    let recurs = has_word(resource.kind, "cron scheduled")
        || fields(resource.spec).any(|(key, _)| has_word(key, "schedule schedules cron"));
    let is_batch = noun == "job" && fields(resource.spec).any(|(key, _)| is_among(key, BATCH_SETTINGS));
    !recurs && (is_batch || is_among(&noun, ONE_OFF_KINDS))
}
