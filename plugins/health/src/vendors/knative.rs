//! Knative, which sums every condition that matters up in `Ready`.
//!
//! `Ready=False` is not terminal: it clears when a missing Secret, image or Broker appears.

use super::{Rule, require_ready};
use crate::resource::Resource;

pub fn rule(resource: &Resource) -> Option<Rule> {
    match (resource.group.strip_suffix(".knative.dev")?, resource.kind) {
        ("eventing", "EventType") | ("caching.internal", _) | (_, "ClusterDomainClaim") => Some(Rule::NothingToWaitFor),
        ("serving" | "eventing" | "messaging" | "sources" | "sinks" | "flows" | "operator", _) => {
            Some(Rule::GetsStatus(require_ready))
        }
        _ => None,
    }
}
