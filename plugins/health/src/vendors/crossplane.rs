//! Crossplane. It retries everything, so nothing here fails.

use weft_sdk::Value;

use super::Rule;
use crate::Check;
use crate::resource::Resource;

pub fn rule(resource: &Resource) -> Option<Rule> {
    match (resource.group, resource.kind) {
        ("pkg.crossplane.io", _) if is_paused(resource) || resource.spec["desiredState"] == "Inactive" => {
            Some(Rule::NothingToWaitFor)
        }
        ("pkg.crossplane.io", "Provider" | "Configuration" | "Function") => Some(Rule::GetsStatus(package)),
        ("apiextensions.crossplane.io", "CompositeResourceDefinition") => Some(Rule::GetsStatus(definition)),
        ("apiextensions.crossplane.io", "Composition" | "CompositionRevision" | "EnvironmentConfig")
        | ("pkg.crossplane.io", "DeploymentRuntimeConfig" | "ControllerConfig" | "ImageConfig")
        | (_, "ProviderConfig" | "ClusterProviderConfig" | "ProviderConfigUsage" | "StoreConfig") => {
            Some(Rule::NothingToWaitFor)
        }
        _ => rule_by_shape(resource),
    }
}

/// Managed resources, composites and claims can be in any API group. Crossplane's fields in the spec mark them.
pub fn rule_by_shape(resource: &Resource) -> Option<Rule> {
    let marks = ["forProvider", "compositionRef", "compositionSelector", "compositionUpdatePolicy"];
    let is_marked = |part: &Value| marks.iter().any(|key| part.get(key).is_some());
    if !is_marked(resource.spec) && !is_marked(&resource.spec["crossplane"]) {
        return None;
    }
    Some(if is_paused(resource) { Rule::NothingToWaitFor } else { Rule::GetsStatus(managed) })
}

fn is_paused(resource: &Resource) -> bool {
    resource.annotation("crossplane.io/paused") == Some("true")
        || resource.spec["managementPolicies"].as_array().is_some_and(Vec::is_empty)
}

/// `Ready` stays true when an update is refused, and only `Synced` shows that.
fn managed(resource: &Resource) -> Check {
    resource.conditions.require_if_present(&["Synced", "LastAsyncOperation"])?;
    resource.conditions.require(&["Ready"])
}

fn package(package: &Resource) -> Check {
    package.conditions.require(&["Installed", "Healthy"])
}

fn definition(definition: &Resource) -> Check {
    let offers_claim = definition.spec["claimNames"].is_object();
    definition.conditions.require(if offers_claim { &["Established", "Offered"] } else { &["Established"] })
}
