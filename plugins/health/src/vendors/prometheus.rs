//! The Prometheus operator.

use super::Rule;
use crate::resource::{Resource, number};
use crate::{Check, wait};

pub fn rule(resource: &Resource) -> Option<Rule> {
    match resource.kind {
        _ if resource.spec["paused"] == true => Some(Rule::NothingToWaitFor),
        "Prometheus" | "PrometheusAgent" | "Alertmanager" | "ThanosRuler" => Some(Rule::GetsStatus(workload)),
        "ServiceMonitor" | "PodMonitor" | "Probe" | "ScrapeConfig" | "PrometheusRule" | "AlertmanagerConfig" => {
            Some(Rule::NothingToWaitFor)
        }
        _ => None,
    }
}

/// `Available` has a fourth status, `Degraded`, while only some pods are ready.
fn workload(resource: &Resource) -> Check {
    resource.conditions.require_if_present(&["Reconciled"])?;
    if resource.spec["replicas"] == 0 {
        return Ok(());
    }
    resource.conditions.require(&["Available"])?;
    match (number(&resource.status["updatedReplicas"]), number(&resource.status["replicas"])) {
        (Some(updated), Some(all)) if updated < all && resource.spec["updateStrategy"]["type"] != "OnDelete" => {
            wait(format!("updatedReplicas is {updated} of {all}"))
        }
        _ => Ok(()),
    }
}
