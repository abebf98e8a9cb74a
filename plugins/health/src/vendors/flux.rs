//! Flux, whose controllers all follow kstatus.

use super::{Rule, require_ready};
use crate::Check;
use crate::resource::Resource;

pub fn rule(resource: &Resource) -> Option<Rule> {
    match resource.kind {
        _ if resource.spec["suspend"] == true => Some(Rule::NothingToWaitFor),
        "Alert" | "Provider" => Some(Rule::NothingToWaitFor),
        "HelmRepository" if resource.spec["type"] == "oci" => Some(Rule::NothingToWaitFor),
        "GitRepository"
        | "OCIRepository"
        | "HelmRepository"
        | "HelmChart"
        | "Bucket"
        | "Kustomization"
        | "HelmRelease"
        | "Receiver"
        | "ImageRepository"
        | "ImagePolicy"
        | "ImageUpdateAutomation" => Some(Rule::GetsStatus(reconciled)),
        _ => None,
    }
}

fn reconciled(resource: &Resource) -> Check {
    resource.conditions.fail_on(&["Stalled"])?;
    require_ready(resource)?;
    resource.conditions.wait_while(&["Reconciling"])
}
