//! Finds the configuration of an admission webhook that cannot be called.

use anyhow::anyhow;

use super::{ApiError, Cluster, Query};
use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

pub const WEBHOOK_KINDS: [&str; 2] = [
    "MutatingWebhookConfiguration.admissionregistration.k8s.io",
    "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
];

/// The error, and for a dead webhook also the command that clears it.
pub async fn explain(cluster: &Cluster, error: ApiError) -> anyhow::Error {
    let Some(name) = error.dead_webhook() else { return error.into() };
    let mut command = "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations".to_string();
    for kind in WEBHOOK_KINDS.map(GroupKind::named) {
        let Ok(Some(resource)) = cluster.resolve(&kind, None).await else { continue };
        let configurations = cluster.list(&resource, Query::default()).await.unwrap_or_default();
        if let Some(found) =
            configurations.iter().find(|found| found["webhooks"].items().iter().any(|webhook| webhook["name"] == name))
        {
            command = format!("kubectl delete {} {}", kind.kind().to_lowercase(), found.name());
        }
    }
    anyhow!(
        "{error}\n help: the webhook `{name}` is down and lets nothing through; bring it back, or remove it: {command}"
    )
}
