//! Argo Rollouts.

use weft_sdk::Value;

use super::Rule;
use crate::resource::{Resource, is_empty, items, number, text};
use crate::{Check, fail, wait};

pub fn rule(resource: &Resource) -> Option<Rule> {
    match resource.kind {
        "Rollout" => Some(Rule::GetsStatus(rollout)),
        "AnalysisRun" | "Experiment" => Some(Rule::GetsStatus(analysis)),
        "AnalysisTemplate" | "ClusterAnalysisTemplate" => Some(Rule::NothingToWaitFor),
        _ => None,
    }
}

fn analysis(run: &Resource) -> Check {
    match run.phase() {
        "Failed" | "Error" | "Inconclusive" => fail(run.describe("phase")),
        _ => run.require_phase(&["Successful"]),
    }
}

fn rollout(rollout: &Resource) -> Check {
    check_workload_generation(rollout)?;
    check_failure(rollout)?;
    if rollout.spec["paused"] == true {
        return Ok(());
    }
    if let Some(pause) = items(&rollout.status["pauseConditions"]).first() {
        return check_pause(rollout, text(&pause["reason"]));
    }
    match rollout.phase() {
        "" => check_without_phase(rollout),
        _ => rollout.require_phase(&["Healthy"]),
    }
}

/// With `workloadRef`, the pod template changes without the Rollout's own generation.
fn check_workload_generation(rollout: &Resource) -> Check {
    let latest = rollout.annotation("rollout.argoproj.io/workload-generation").and_then(|text| text.parse().ok());
    match (number(&rollout.status["workloadObservedGeneration"]), latest) {
        (Some(observed), Some(latest)) if observed < latest && rollout.spec["workloadRef"].is_object() => {
            wait(format!("its controller has not reported on generation {latest} of its workload"))
        }
        _ => Ok(()),
    }
}

fn check_failure(rollout: &Resource) -> Check {
    if let Some(invalid) = rollout.conditions.if_true("InvalidSpec") {
        // A Service or a template that is not there yet counts as invalid too, and the controller looks again.
        return if text(&invalid.entry["message"]).contains("not found") { invalid.wait() } else { invalid.fail() };
    }
    match rollout.conditions.get("Progressing") {
        Some(progress) if progress.reason == "RolloutAborted" && rollout.status["abort"] == true => progress.fail(),
        _ if rollout.status["abort"] == true => fail(format!("it was aborted; {}", rollout.describe("phase"))),
        Some(progress) if progress.holds == Some(false) && progress.reason == "ProgressDeadlineExceeded" => {
            progress.wait()
        }
        _ => Ok(()),
    }
}

/// A pause that ends by itself is waited for. One that only a person ends is as far as an apply can get.
fn check_pause(rollout: &Resource, reason: &str) -> Check {
    let strategy = &rollout.spec["strategy"];
    match reason {
        "CanaryPauseStep" => {
            let steps = items(&strategy["canary"]["steps"]);
            let index = number(&rollout.status["currentStepIndex"]).and_then(|index| usize::try_from(index).ok());
            match index.and_then(|index| Some((index, steps.get(index)?.get("pause")?))) {
                Some((_, pause)) if pause["duration"].is_null() => check_available(rollout),
                Some((index, _)) => wait(format!("it is in a timed pause, at step {} of {}", index + 1, steps.len())),
                None => wait("it is paused between steps"),
            }
        }
        "BlueGreenPause" if strategy["blueGreen"]["autoPromotionEnabled"] == false => check_available(rollout),
        _ => wait(format!("it is paused ({reason})")),
    }
}

fn check_available(rollout: &Resource) -> Check {
    require_count(rollout, "availableReplicas")
}

fn require_count(rollout: &Resource, key: &str) -> Check {
    let wanted = number(&rollout.spec["replicas"]).unwrap_or(1);
    match number(&rollout.status[key]).unwrap_or(0) {
        count if count < wanted => wait(format!("{key} is {count} of {wanted}")),
        _ => Ok(()),
    }
}

/// Controllers before 1.0 write no phase.
fn check_without_phase(rollout: &Resource) -> Check {
    require_count(rollout, "updatedReplicas")?;
    check_available(rollout)?;
    let (status, canary) = (rollout.status, &rollout.spec["strategy"]["canary"]);
    let is_other = |hash: &Value| !is_empty(hash) && *hash != status["currentPodHash"];
    if [&status["stableRS"], &status["canary"]["stableRS"], &status["blueGreen"]["activeSelector"]]
        .into_iter()
        .any(is_other)
    {
        return wait("its new pods have not been promoted yet");
    }
    // The other strategies keep the old pods for a while on purpose.
    let has_old_pods = number(&status["replicas"]) > number(&status["updatedReplicas"]);
    if canary.is_object() && canary["trafficRouting"].is_null() && has_old_pods {
        return wait("its old pods have not stopped yet");
    }
    Ok(())
}
