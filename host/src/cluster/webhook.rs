//! Finds the configuration of an admission webhook that cannot be called.

use serde_json::Value;

use super::{Cluster, Query};
use crate::error::{ApiError, Error};
use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

pub const WEBHOOK_KINDS: [&str; 2] = [
    "MutatingWebhookConfiguration.admissionregistration.k8s.io",
    "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
];

/// The error, and for a webhook that is down also the command that clears it.
pub async fn explain(cluster: &Cluster, error: &ApiError) -> Error {
    match error.dead_webhook() {
        Some(name) => Error::from(error).advise(advice(cluster, name).await),
        None => error.into(),
    }
}

/// What to do about the webhook of this name, which is down.
pub async fn advice(cluster: &Cluster, name: &str) -> String {
    let has_it =
        |configuration: &&Value| configuration["webhooks"].items().iter().any(|webhook| webhook["name"] == name);
    let mut command = "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations".to_string();
    for kind in WEBHOOK_KINDS.map(GroupKind::named) {
        let Ok(Some(resource)) = cluster.resolve(&kind, None).await else { continue };
        let configurations = cluster.list(&resource, Query::default()).await.unwrap_or_default();
        if let Some(found) = configurations.iter().find(has_it) {
            command = format!("kubectl delete {} {}", kind.kind().to_lowercase(), found.name());
        }
    }
    format!("the webhook `{name}` is down and lets nothing through; bring it back, or remove it: {command}")
}
