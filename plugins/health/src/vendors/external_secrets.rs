//! external-secrets. It retries everything, so nothing here fails.

use super::{Rule, require_ready};
use crate::resource::{Resource, excerpt, is_empty, text};
use crate::{Check, wait};

pub fn rule(resource: &Resource) -> Option<Rule> {
    Some(Rule::GetsStatus(match resource.kind {
        "ExternalSecret" => external_secret,
        "SecretStore" | "ClusterSecretStore" | "PushSecret" => require_ready,
        "ClusterExternalSecret" | "ClusterPushSecret" => cluster_wide,
        _ => return None,
    }))
}

/// It has no `observedGeneration`, but `syncedResourceVersion` starts with the generation that it last synced.
fn external_secret(secret: &Resource) -> Check {
    require_ready(secret)?;
    let interval = text(&secret.spec["refreshInterval"]);
    let is_periodic = interval.bytes().any(|digit| matches!(digit, b'1'..=b'9'));
    let follows_edits = match text(&secret.spec["refreshPolicy"]) {
        "OnChange" => true,
        "CreatedOnce" => false,
        _ => is_periodic,
    };
    let synced = text(&secret.status["syncedResourceVersion"]).split_once('-');
    match (synced.and_then(|(generation, _)| generation.parse::<i64>().ok()), secret.generation) {
        (Some(synced), Some(latest))
            if synced < latest && follows_edits && secret.spec["target"]["immutable"] != true =>
        {
            wait(format!("it has not synced generation {latest} yet"))
        }
        _ => Ok(()),
    }
}

/// Older controllers append a true condition for each state, so the last one holds.
fn cluster_wide(resource: &Resource) -> Check {
    let failed = &resource.status["failedNamespaces"];
    if !is_empty(failed) {
        return wait(format!("failedNamespaces is {}", excerpt(failed)));
    }
    match resource.conditions.all().last() {
        Some(last) if last.name != "Ready" && last.is_true() => last.wait(),
        _ => require_ready(resource),
    }
}
