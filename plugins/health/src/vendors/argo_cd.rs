//! Argo CD.

use weft_sdk::Value;

use super::Rule;
use crate::condition::{Condition, within};
use crate::resource::{Resource, describe_field, items, text};
use crate::{Check, wait};

pub fn rule(resource: &Resource) -> Option<Rule> {
    match resource.kind {
        "Application" if resource.annotation("argocd.argoproj.io/skip-reconcile") == Some("true") => {
            Some(Rule::NothingToWaitFor)
        }
        "Application" => Some(Rule::GetsStatus(application)),
        "ApplicationSet" => Some(Rule::GetsStatus(application_set)),
        "AppProject" => Some(Rule::NothingToWaitFor),
        _ => None,
    }
}

/// Nothing is terminal: a commit mends a failed sync, and `InvalidSpecError` clears when a missing project appears.
fn application(app: &Resource) -> Check {
    app.conditions.all().iter().filter(|found| found.name.ends_with("Error")).try_for_each(Condition::wait)?;
    if has_new_source(app) {
        return wait("Argo CD has not compared it with its new source yet");
    }
    let (operation, sync) = (&app.status["operationState"], &app.status["sync"]);
    let is_synced = sync["status"] == "Synced";
    match text(&operation["phase"]) {
        "Running" | "Terminating" => return within("sync", wait(describe_field(operation, "phase"))),
        "Failed" | "Error" if !is_synced => return within("sync", wait(describe_field(operation, "phase"))),
        _ if app.object["operation"].is_object() => return wait("a sync has been requested and has not started"),
        _ => {}
    }
    let automated = &app.spec["syncPolicy"]["automated"];
    if sync["status"] == "OutOfSync" && (automated.is_null() || automated["enabled"] == false) {
        // Only a person will sync it.
        return Ok(());
    }
    if !is_synced && !has_only_leftovers(app) {
        return within("sync", wait(describe_field(sync, "status")));
    }
    match text(&app.status["health"]["status"]) {
        "Healthy" | "Suspended" => Ok(()),
        _ => within("health", wait(describe_field(&app.status["health"], "status"))),
    }
}

/// An Application has no `observedGeneration`, but it records the sources that it last compared.
fn has_new_source(app: &Resource) -> bool {
    let compared = &app.status["sync"]["comparedTo"];
    let differ = |(wanted, seen): (&Value, &Value)| {
        ["repoURL", "path", "chart", "targetRevision"].iter().any(|key| {
            let (wanted, seen) = (text(&wanted[*key]), text(&seen[*key]));
            !wanted.is_empty() && !seen.is_empty() && wanted != seen
        })
    };
    match items(&app.spec["sources"]) {
        [] => differ((&app.spec["source"], &compared["source"])),
        sources => sources.iter().zip(items(&compared["sources"])).any(differ),
    }
}

/// Without `prune`, what has left the source keeps the Application out of sync for ever.
fn has_only_leftovers(app: &Resource) -> bool {
    let mut unsynced = items(&app.status["resources"]).iter().filter(|found| found["status"] == "OutOfSync").peekable();
    app.spec["syncPolicy"]["automated"]["prune"] != true
        && unsynced.peek().is_some()
        && unsynced.all(|found| found["requiresPruning"] == true)
}

fn application_set(set: &Resource) -> Check {
    set.conditions.wait_while(&["ErrorOccurred", "RolloutProgressing"])?;
    set.conditions.require(&["ResourcesUpToDate"])
}
