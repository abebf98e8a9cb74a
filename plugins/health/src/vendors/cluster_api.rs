//! Cluster API, v1beta1 and v1beta2, and the providers that follow its contract.

use super::Rule;
use crate::resource::{Resource, excerpt, is_empty, number};
use crate::{Check, conventions, fail, wait};

pub fn rule(resource: &Resource) -> Option<Rule> {
    let is_paused = resource.spec["paused"] == true || resource.annotation("cluster.x-k8s.io/paused").is_some();
    // The condition also shows a pause of the Cluster that the object belongs to.
    let reports_pause = resource.conditions.if_true("Paused").is_some_and(|paused| !paused.is_stale());
    if is_paused || reports_pause || resource.kind.ends_with("Template") {
        return Some(Rule::NothingToWaitFor);
    }
    Some(match (resource.group, resource.kind) {
        ("cluster.x-k8s.io", "Cluster") => Rule::GetsStatus(cluster),
        ("cluster.x-k8s.io", "Machine") => Rule::GetsStatus(machine),
        ("cluster.x-k8s.io", "MachineDeployment" | "MachineSet" | "MachinePool") | (_, "KubeadmControlPlane") => {
            Rule::GetsStatus(machines)
        }
        ("cluster.x-k8s.io", "MachineHealthCheck") => Rule::MayGetStatus(health_check),
        _ => Rule::MayGetStatus(provider),
    })
}

fn cluster(cluster: &Resource) -> Check {
    check_shared(cluster)?;
    cluster.conditions.require_if_present(&["TopologyReconciled"])?;
    cluster.require_phase(&["Provisioned"])
}

fn machine(machine: &Resource) -> Check {
    check_shared(machine)?;
    machine.require_phase(&["Running"])
}

fn machines(group: &Resource) -> Check {
    check_failure(group)?;
    let wanted = number(&group.spec["replicas"]).unwrap_or(0);
    if group.spec["replicas"] == 0 && number(&group.status["replicas"]).unwrap_or(0) == 0 {
        return Ok(());
    }
    check_shared(group)?;
    if !group.phase().is_empty() {
        group.require_phase(&["Running"])?;
    }
    let ready = number(&group.status["readyReplicas"]).unwrap_or(0);
    if ready < wanted {
        return wait(format!("readyReplicas is {ready} of {wanted}"));
    }
    for key in ["updatedReplicas", "upToDateReplicas"] {
        if let Some(count) = number(&group.status[key]).filter(|count| *count < wanted) {
            return wait(format!("{key} is {count} of {wanted}"));
        }
    }
    Ok(())
}

/// Unhealthy machines are what it is there to repair, so they do not count against it.
fn health_check(check: &Resource) -> Check {
    check.conditions.require_if_present(&["RemediationAllowed"])
}

fn provider(resource: &Resource) -> Check {
    check_failure(resource)?;
    conventions::check(resource)?;
    if resource.status["ready"] == false { wait(resource.describe("ready")) } else { Ok(()) }
}

fn check_shared(resource: &Resource) -> Check {
    check_failure(resource)?;
    resource.conditions.require_if_present(&["Ready", "Available"])?;
    resource.conditions.wait_while(&["RollingOut", "ScalingUp", "ScalingDown"])
}

/// v1beta1 keeps these fields for terminal errors. v1beta2 has no terminal errors.
fn check_failure(resource: &Resource) -> Check {
    match ["failureMessage", "failureReason"].into_iter().find(|key| !is_empty(&resource.status[*key])) {
        Some(key) => fail(format!("{key} is {}", excerpt(&resource.status[key]))),
        None => Ok(()),
    }
}
