//! Replica counts, under the names that Kubernetes' own workloads gave them.

use weft_sdk::Value;

use crate::resource::{Resource, fields, number, text};
use crate::vocabulary::has_word;
use crate::{Check, wait};

const WANTED: [&str; 6] = ["desiredReplicas", "desiredNumberScheduled", "replicas", "instances", "size", "desired"];
const READY: [&str; 7] =
    ["readyReplicas", "availableReplicas", "numberReady", "numberAvailable", "readyInstances", "ready", "available"];
const UPDATED: [&str; 5] = [
    "updatedReplicas",
    "upToDateReplicas",
    "updatedReadyReplicas",
    "updatedAvailableReplicas",
    "updatedNumberScheduled",
];

pub fn check(resource: &Resource) -> Check {
    check_ratios(resource.status)?;
    let Some(wanted) = wanted(resource) else { return Ok(()) };
    // In a pool, a member that has been handed out is no longer counted as ready.
    let in_use = number(&resource.status["allocatedReplicas"]).unwrap_or(0);
    require(resource.status, &READY, wanted.saturating_sub(in_use))?;
    if holds_updates_back(&resource.spec["updateStrategy"]) {
        return Ok(());
    }
    require(resource.status, &UPDATED, wanted)
}

/// For a part of the status, which has no spec.
pub fn check_part(part: &Value) -> Check {
    check_ratios(part)?;
    stated(part).map_or(Ok(()), |wanted| require(part, &READY, wanted))
}

/// Counts that are written for `kubectl get`, such as `ready: 1/3`.
fn check_ratios(part: &Value) -> Check {
    for (key, value) in fields(part) {
        if let Some((count, wanted)) = text(value).split_once('/')
            && let (Ok(count), Ok(wanted)) = (count.parse::<u32>(), wanted.parse::<u32>())
            && count < wanted
            && has_word(key, "ready replicas available healthy")
        {
            return wait(format!("{key} is {count} of {wanted}"));
        }
    }
    Ok(())
}

fn wanted(resource: &Resource) -> Option<i64> {
    let is_autoscaled = fields(resource.spec).any(|(key, _)| has_word(key, "autoscaling autoscaler hpa"));
    let specified = number(&resource.spec["replicas"]).filter(|_| !is_autoscaled);
    number(&resource.status["desiredReplicas"]).or(specified).or_else(|| stated(resource.status))
}

fn stated(part: &Value) -> Option<i64> {
    WANTED.iter().find_map(|key| part[*key].as_i64())
}

/// A count that is absent says nothing, since the kind may not have it.
fn require(part: &Value, keys: &[&str], wanted: i64) -> Check {
    for key in keys {
        if let Some(count) = part[*key].as_i64().filter(|count| *count < wanted) {
            return wait(format!("{key} is {count} of {wanted}"));
        }
    }
    Ok(())
}

/// Whether some replicas are meant to stay as they are.
fn holds_updates_back(strategy: &Value) -> bool {
    let is_staged = |part: &Value| part["paused"] == true || !(part["partition"].is_null() || part["partition"] == 0);
    strategy["type"] == "OnDelete" || is_staged(strategy) || is_staged(&strategy["rollingUpdate"])
}
