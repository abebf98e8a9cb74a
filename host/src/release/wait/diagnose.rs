//! Looks around an object that is not ready, for the reason that its own status does not give.

use serde_json::Value;

use super::readiness::{self, describe, pod_trouble};
use crate::cluster::{Cluster, Query, Resource};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;

/// What the object's pods and the last warning event say. What cannot be read is left out.
pub async fn clues(cluster: &Cluster, id: &ObjectId, object: &Value) -> Vec<String> {
    let pods = pods_of(cluster, id, object).await;
    let is_ready = |pod: &&Value| readiness::condition(pod, "Ready").is_some_and(|ready| ready["status"] == "True");
    let pod = pods.iter().find(|pod| pod_trouble(pod).is_some()).or(pods.iter().find(|pod| !is_ready(pod)));
    let mut clues: Vec<String> =
        pod.and_then(|pod| Some(format!("pod {}: {}", pod.name(), pod_trouble(pod)?))).into_iter().collect();
    let mut warnings = events(cluster, id, object, "type=Warning").await;
    if let Some(pod) = pod {
        warnings.extend(events(cluster, id, pod, "type=Warning").await);
    }
    let time = |event: &&Value| {
        [&event["lastTimestamp"], &event["eventTime"], &event["metadata"]["creationTimestamp"]]
            .map(Fields::text)
            .into_iter()
            .max()
            .map(String::from)
    };
    clues.extend(warnings.iter().max_by_key(time).map(|event| format!("last warning: {}", describe(event))));
    clues
}

/// Whether an unbound claim is only waiting for a pod to use it.
pub async fn awaits_consumer(cluster: &Cluster, id: &ObjectId, claim: &Value) -> bool {
    let has_consumer = claim.annotation("volume.kubernetes.io/selected-node").is_some();
    let class = claim["spec"]["storageClassName"].text();
    if !id.kind.is("PersistentVolumeClaim") || has_consumer || class.is_empty() || claim.is_terminating() {
        return false;
    }
    let classes = Resource::standard_cluster_wide("StorageClass.storage.k8s.io", "storageclasses");
    match cluster.get(&classes, None, class).await {
        Ok(class) => class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer"),
        Err(_) => !events(cluster, id, claim, "reason=WaitForFirstConsumer").await.is_empty(),
    }
}

async fn pods_of(cluster: &Cluster, id: &ObjectId, object: &Value) -> Vec<Value> {
    let terms: Vec<String> = object["spec"]["selector"]["matchLabels"]
        .entries()
        .map(|(key, value)| format!("{key}={}", value.text()))
        .collect();
    if terms.is_empty() || !matches!(id.kind.group(), "apps" | "batch") {
        return Vec::new();
    }
    let query = Query { namespace: id.namespace(), labels: &terms.join(","), ..Query::default() };
    let mut pods = cluster.list(&Resource::standard("Pod", "pods"), query).await.unwrap_or_default();
    pods.sort_by(|one, other| {
        other["metadata"]["creationTimestamp"].text().cmp(one["metadata"]["creationTimestamp"].text())
    });
    pods
}

async fn events(cluster: &Cluster, id: &ObjectId, about: &Value, filter: &str) -> Vec<Value> {
    let fields = format!("involvedObject.uid={},{filter}", about.uid());
    let query = Query { namespace: id.namespace().or(Some("default")), fields: &fields, ..Query::default() };
    cluster.list(&Resource::standard("Event", "events"), query).await.unwrap_or_default()
}
