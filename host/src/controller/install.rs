//! The objects that install the controller.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::shard_name;
use crate::error::Error;
use crate::manifest::{self, LabelSelector, Object};
use crate::pipeline::LoadOptions;
use crate::report::Reporter;

const NAME: &str = "weft-controller";
const RBAC: &str = "rbac.authorization.k8s.io";
const AUTHORITIES: &str = "/etc/weft";
const PORT: u16 = 8080;
const NOBODY: u32 = 65532;

/// The shards of one namespace differ only in their Deployments, and in the authorities that those trust.
pub fn objects(
    namespace: &str,
    image: &str,
    selector: &LabelSelector,
    registries: &[String],
    loading: &LoadOptions,
) -> Result<Vec<Object>> {
    let mut arguments = ["controller", "run"].map(String::from).to_vec();
    arguments.extend([format!("--namespace={namespace}"), format!("--listen=0.0.0.0:{PORT}")]);
    arguments.extend((*selector != LabelSelector::default()).then(|| format!("--selector={selector}")));
    arguments.extend(registries.iter().map(|registry| format!("--allow-registry={registry}")));
    arguments.extend(loading.plain_http.then(|| "--plain-http".into()));
    arguments.extend(loading.ca_file.iter().map(|_| format!("--ca-file={AUTHORITIES}/ca.pem")));
    let mut values = vec![
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": NAME, "namespace": namespace}}),
    ];
    values.extend(rights(namespace));
    let name = shard_name(selector);
    let mut deployment = deployment(namespace, &name, image, arguments);
    if let Some(file) = &loading.ca_file {
        let pem = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(
            !pem.contains("PRIVATE KEY"),
            Error::invalid(format!("{} holds a private key", file.display())).advise("give only the certificates")
        );
        let metadata = json!({"name": name, "namespace": namespace});
        values.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"ca.pem": pem}}));
        mount_authorities(&mut deployment["spec"]["template"]["spec"], &name);
    }
    values.push(deployment);
    let mut objects = manifest::parse("the CRD", include_str!("crd.yaml"), &Reporter::default())?;
    for value in values {
        objects.push(Object::new(value)?);
    }
    Ok(objects)
}

fn mount_authorities(pod: &mut Value, config_map: &str) {
    let add = |list: &mut Value, item: Value| list.as_array_mut().into_iter().for_each(|list| list.push(item.clone()));
    add(&mut pod["volumes"], json!({"name": "authorities", "configMap": {"name": config_map}}));
    add(&mut pod["containers"][0]["volumeMounts"], json!({"name": "authorities", "mountPath": AUTHORITIES}));
}

/// The controller itself may touch nothing of any release, and no Secret or ConfigMap.
fn rights(namespace: &str) -> Vec<Value> {
    let rule = |group: &str, resource: &str, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    let role = |kind: &str, metadata: &Value, rules: &[Value]| json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rules});
    let binding = |kind: &str, metadata: &Value| {
        json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}],
        })
    };
    let everywhere = [
        rule("weft.dev", "releases", &["get", "list", "watch", "patch"]),
        rule("weft.dev", "releases/status", &["patch"]),
        rule("", "serviceaccounts", &["get", "impersonate"]),
        rule("", "events", &["create"]),
    ];
    let at_home = [rule("coordination.k8s.io", "leases", &["get", "create", "update", "delete"])];
    let (wide, local) = (json!({"name": format!("{NAME}:{namespace}")}), json!({"name": NAME, "namespace": namespace}));
    vec![
        role("ClusterRole", &wide, &everywhere),
        binding("ClusterRole", &wide),
        role("Role", &local, &at_home),
        binding("Role", &local),
    ]
}

fn deployment(namespace: &str, name: &str, image: &str, arguments: Vec<String>) -> Value {
    let labels = json!({"app.kubernetes.io/name": "weft", "app.kubernetes.io/instance": name});
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": "http"}, "timeoutSeconds": 5});
    let container = json!({
        "name": "weft",
        "image": image,
        "args": arguments,
        "env": [{"name": "WEFT_CACHE_DIR", "value": "/tmp/cache"}],
        "ports": [{"name": "http", "containerPort": PORT}],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
    });
    let spread = json!({"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": labels}});
    let pod = json!({
        "serviceAccountName": NAME,
        "securityContext": {"runAsNonRoot": true, "runAsUser": NOBODY, "runAsGroup": NOBODY, "seccompProfile": {"type": "RuntimeDefault"}},
        "topologySpreadConstraints": [spread],
        "containers": [container],
        "volumes": [{"name": "tmp", "emptyDir": {"sizeLimit": "4Gi"}}],
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}
