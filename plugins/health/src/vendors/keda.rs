//! KEDA.

use super::{Rule, require_ready};
use crate::Check;
use crate::resource::Resource;

pub fn rule(resource: &Resource) -> Option<Rule> {
    match resource.kind {
        "ScaledObject" | "ScaledJob" if is_paused(resource) => Some(Rule::NothingToWaitFor),
        "ScaledObject" | "ScaledJob" => Some(Rule::GetsStatus(scaled)),
        "TriggerAuthentication" | "ClusterTriggerAuthentication" => Some(Rule::NothingToWaitFor),
        _ => None,
    }
}

fn is_paused(resource: &Resource) -> bool {
    resource.annotation("autoscaling.keda.sh/paused") == Some("true")
        || resource.annotation("autoscaling.keda.sh/paused-replicas").is_some()
}

/// `Active=False` means only that there is no load. `Fallback=True` means that a trigger keeps failing.
fn scaled(resource: &Resource) -> Check {
    require_ready(resource)?;
    resource.conditions.wait_while(&["Fallback"])
}
