//! Strimzi. It retries everything, and calls a missing Secret an invalid resource, so nothing here fails.

use super::{Rule, require_ready};
use crate::Check;
use crate::resource::Resource;

pub fn rule(resource: &Resource) -> Option<Rule> {
    let is_left_alone = resource.annotation("strimzi.io/pause-reconciliation") == Some("true")
        || resource.annotation("strimzi.io/managed") == Some("false");
    match resource.kind {
        _ if is_left_alone => Some(Rule::NothingToWaitFor),
        "Kafka" | "KafkaConnect" | "KafkaConnector" | "KafkaBridge" | "KafkaMirrorMaker" | "KafkaMirrorMaker2"
        | "KafkaTopic" | "KafkaUser" => Some(Rule::GetsStatus(reconciled)),
        "KafkaRebalance" if resource.annotation("strimzi.io/rebalance-template") == Some("true") => {
            Some(Rule::NothingToWaitFor)
        }
        "KafkaRebalance" => Some(Rule::GetsStatus(rebalance)),
        // Its Kafka reports for it.
        "KafkaNodePool" => Some(Rule::NothingToWaitFor),
        _ => None,
    }
}

fn reconciled(resource: &Resource) -> Check {
    resource.conditions.wait_while(&["NotReady"])?;
    require_ready(resource)
}

/// Each state is a condition type. A proposal waits for a person, unless it is approved automatically.
fn rebalance(resource: &Resource) -> Check {
    let holds = |state| resource.conditions.if_true(state).is_some();
    let is_automatic = resource.annotation("strimzi.io/rebalance-auto-approval") == Some("true");
    if holds("Stopped") || (holds("ProposalReady") && !is_automatic) {
        return Ok(());
    }
    resource.conditions.wait_while(&["New", "PendingProposal", "ProposalReady", "Rebalancing"])?;
    reconciled(resource)
}
