//! Stands in for the kubelet and for a cloud's load balancers. It runs nothing, and only reports.
//!
//! A pod becomes Ready, or Succeeded if it is meant to end. With `unpullable` in its first image it
//! stays pending, and with `crashing` it fails. A load balancer gets an address, unless it names a class.

use std::path::Path;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::api::{Api, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Client, Config, Resource, ResourceExt};
use serde_json::{Value, json};

/// Works in a thread of its own until the process ends.
pub fn start(kubeconfig: &Path) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let client = runtime.block_on(async {
        let config =
            Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &KubeConfigOptions::default()).await?;
        anyhow::Ok(Client::try_from(config)?)
    })?;
    std::thread::spawn(move || {
        runtime.block_on(async { tokio::join!(report(&client, pod), report(&client, balancer)) })
    });
    Ok(())
}

async fn report<K>(client: &Client, status_of: fn(&K) -> Option<Value>)
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + std::fmt::Debug + Send + 'static,
    K: serde::de::DeserializeOwned,
{
    let objects =
        watcher(Api::<K>::all(client.clone()), watcher::Config::default()).default_backoff().applied_objects();
    let patch = async |object: Result<K, watcher::Error>| {
        let Some((status, object)) = object.ok().and_then(|object| Some((status_of(&object)?, object))) else { return };
        let api: Api<K> = Api::namespaced(client.clone(), &object.namespace().unwrap_or_default());
        let patch = Patch::Merge(json!({"metadata": {"uid": object.uid()}, "status": status}));
        // It fails only for an object that has just gone.
        _ = api.patch_status(&object.name_any(), &PatchParams::default(), &patch).await;
    };
    objects.for_each_concurrent(8, patch).await;
}

fn pod(pod: &Pod) -> Option<Value> {
    let spec =
        pod.spec.as_ref().filter(|_| pod.status.as_ref().is_none_or(|status| status.container_statuses.is_none()))?;
    let container = spec.containers.first()?;
    let image = container.image.as_deref()?;
    let (phase, state) = match spec.restart_policy.as_deref() {
        _ if image.contains("unpullable") => {
            ("Pending", json!({"waiting": {"reason": "ImagePullBackOff", "message": format!("cannot pull {image}")}}))
        }
        _ if image.contains("crashing") => ("Failed", json!({"terminated": {"exitCode": 3, "reason": "Error"}})),
        Some("Always") => ("Running", json!({"running": {}})),
        _ => ("Succeeded", json!({"terminated": {"exitCode": 0, "reason": "Completed"}})),
    };
    let is_ready = phase == "Running";
    let since = humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string();
    Some(json!({
        "phase": phase,
        "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }, "lastTransitionTime": since}],
        "containerStatuses": [{"name": container.name, "image": image, "imageID": "", "ready": is_ready, "restartCount": 0, "state": state}],
    }))
}

fn balancer(service: &Service) -> Option<Value> {
    let spec = service.spec.as_ref()?;
    let has_address = service.status.as_ref()?.load_balancer.as_ref().is_some_and(|status| status.ingress.is_some());
    let wants_one = spec.type_.as_deref() == Some("LoadBalancer") && spec.load_balancer_class.is_none();
    (wants_one && !has_address).then(|| json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}))
}
