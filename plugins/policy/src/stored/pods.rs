//! The defaults of a pod spec, and what the standard admission plugins add to a Pod.

use weft_sdk::{Value as Json, json};

use super::draft::{Default, Draft, Gap, each, fill, fill_all};
use crate::documents::items;

const CONTAINERS: &str = "/containers|initContainers|ephemeralContainers/*";
const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The API server ends it with five random characters.
const TOKEN_VOLUME: &str = "kube-api-access-xxxxx";

const SPEC: &[Default] = &[
    ("", "dnsPolicy", r#""ClusterFirst""#),
    ("", "restartPolicy", r#""Always""#),
    ("", "schedulerName", r#""default-scheduler""#),
    ("", "securityContext", "{}"),
    ("", "terminationGracePeriodSeconds", "30"),
    ("/volumes/*/configMap|secret|downwardAPI|projected", "defaultMode", "420"),
    ("/volumes/*/hostPath", "type", r#""""#),
    ("/volumes/*/downwardAPI/items/*/fieldRef", "apiVersion", r#""v1""#),
    ("/volumes/*/downwardAPI/items/*/resourceFieldRef", "divisor", r#""0""#),
    ("/volumes/*/projected", "sources", "null"),
    ("/volumes/*/projected/sources/*/downwardAPI/items/*/fieldRef", "apiVersion", r#""v1""#),
    ("/volumes/*/projected/sources/*/downwardAPI/items/*/resourceFieldRef", "divisor", r#""0""#),
    ("/volumes/*/projected/sources/*/serviceAccountToken", "expirationSeconds", "3600"),
    ("/volumes/*/ephemeral/volumeClaimTemplate", "metadata", "{}"),
    ("/volumes/*/ephemeral/volumeClaimTemplate/spec", "volumeMode", r#""Filesystem""#),
];

/// Of volumes in a pod and of PersistentVolumes alike.
pub const VOLUME_SOURCE: &[Default] = &[
    ("/iscsi", "iscsiInterface", r#""default""#),
    ("/iscsi", "lun", "0"),
    ("/rbd", "pool", r#""rbd""#),
    ("/rbd", "user", r#""admin""#),
    ("/rbd", "keyring", r#""/etc/ceph/keyring""#),
    ("/azureDisk", "cachingMode", r#""ReadWrite""#),
    ("/azureDisk", "fsType", r#""ext4""#),
    ("/azureDisk", "kind", r#""Shared""#),
    ("/azureDisk", "readOnly", "false"),
    ("/scaleIO", "storageMode", r#""ThinProvisioned""#),
    ("/scaleIO", "fsType", r#""xfs""#),
];

const CONTAINER: &[Default] = &[
    ("", "resources", "{}"),
    ("", "terminationMessagePath", r#""/dev/termination-log""#),
    ("", "terminationMessagePolicy", r#""File""#),
    ("/ports/*", "protocol", r#""TCP""#),
    ("/env/*/valueFrom/fieldRef", "apiVersion", r#""v1""#),
    ("/env/*/valueFrom/resourceFieldRef", "divisor", r#""0""#),
    ("/livenessProbe|readinessProbe|startupProbe", "timeoutSeconds", "1"),
    ("/livenessProbe|readinessProbe|startupProbe", "periodSeconds", "10"),
    ("/livenessProbe|readinessProbe|startupProbe", "successThreshold", "1"),
    ("/livenessProbe|readinessProbe|startupProbe", "failureThreshold", "3"),
    ("/livenessProbe|readinessProbe|startupProbe/httpGet", "path", r#""/""#),
    ("/livenessProbe|readinessProbe|startupProbe/httpGet", "scheme", r#""HTTP""#),
    ("/livenessProbe|readinessProbe|startupProbe/grpc", "service", r#""""#),
    ("/lifecycle/postStart|preStop/httpGet", "path", r#""/""#),
    ("/lifecycle/postStart|preStop/httpGet", "scheme", r#""HTTP""#),
    ("/lifecycle/postStart|preStop/sleep", "seconds", "0"),
];

pub fn default_template(template: &mut Json) {
    fill(template, "metadata", json!({}));
    each(template, "/spec", &mut default_spec);
}

fn default_spec(spec: &mut Json) {
    fill_all(spec, SPEC);
    if let Some(account) = spec.get("serviceAccountName").or(spec.get("serviceAccount")).cloned() {
        (spec["serviceAccountName"], spec["serviceAccount"]) = (account.clone(), account);
    }
    each(spec, "/volumes/*", &mut |volume| {
        fill_all(volume, VOLUME_SOURCE);
        if volume.as_object().is_some_and(|fields| fields.keys().all(|key| key == "name")) {
            volume["emptyDir"] = json!({});
        }
    });
    each(spec, CONTAINERS, &mut |container| {
        fill_all(container, CONTAINER);
        fill(container, "imagePullPolicy", pull_policy(container["image"].as_str().unwrap_or_default()));
    });
}

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let tag = name.rsplit_once(':').map(|(_, tag)| tag).filter(|tag| !tag.contains('/'));
    // The API server finds no tag in a name that it cannot parse.
    let repository = name.rsplit('/').next().unwrap_or_default().split(':').next().unwrap_or_default();
    let is_valid =
        !repository.is_empty() && !repository.contains(char::is_uppercase) && !image.contains([' ', '$', '{']);
    if is_valid && (tag == Some("latest") || tag.is_none() && digest.is_empty()) { "Always" } else { "IfNotPresent" }
}

/// A Pod has more defaults than a template.
pub fn default_pod(spec: &mut Json) {
    default_spec(spec);
    fill(spec, "enableServiceLinks", true);
    let is_on_host_network = spec["hostNetwork"] == true;
    each(spec, "/containers|initContainers/*", &mut |container| {
        each(container, "/resources", &mut |resources| {
            for (resource, limit) in resources["limits"].as_object().cloned().unwrap_or_default() {
                fill(resources, "requests", json!({}));
                fill(&mut resources["requests"], &resource, limit);
            }
        });
        if is_on_host_network {
            each(container, "/ports/*", &mut |port| fill(port, "hostPort", port["containerPort"].clone()));
        }
    });
}

/// Assumes that its ServiceAccount has no settings of its own.
pub fn admit_pod(pod: &mut Draft) {
    pod.each("/spec", |spec| {
        for key in ["serviceAccountName", "serviceAccount"] {
            fill(spec, key, "default");
        }
        if spec["automountServiceAccountToken"] != false {
            mount_token(spec);
        }
        for taint in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
            let fits = |toleration: &Json, key: &str, wanted: &str| toleration.get(key).is_none_or(|own| own == wanted);
            if !items(&spec["tolerations"])
                .iter()
                .any(|own| fits(own, "key", taint) && fits(own, "effect", "NoExecute"))
            {
                let toleration =
                    json!({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
                append(spec, "tolerations", toleration);
            }
        }
    });
    for at in ["/spec/priority", "/spec/preemptionPolicy"] {
        pod.gap(at, Gap::Value, "it comes from a PriorityClass");
    }
    pod.gap("/spec/priorityClassName", Gap::Presence, "the cluster may have a default PriorityClass");
    if pod.json()["spec"].get("resources").is_some() {
        pod.hide("/spec/resources", "the API server derives it from the containers");
    }
}

fn mount_token(spec: &mut Json) {
    let mut is_needed = false;
    each(spec, "/containers|initContainers/*", &mut |container| {
        if !items(&container["volumeMounts"]).iter().any(|mount| mount["mountPath"] == TOKEN_PATH) {
            append(container, "volumeMounts", json!({"name": TOKEN_VOLUME, "mountPath": TOKEN_PATH, "readOnly": true}));
            is_needed = true;
        }
    });
    if is_needed {
        let namespace =
            json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
        let sources = json!([
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
            {"downwardAPI": {"items": [namespace]}},
        ]);
        append(spec, "volumes", json!({"name": TOKEN_VOLUME, "projected": {"defaultMode": 420, "sources": sources}}));
    }
}

/// Adds an item to a list in a map, unless it is there.
pub fn append(map: &mut Json, key: &str, item: Json) {
    fill(map, key, json!([]));
    if let Some(Json::Array(list)) = map.get_mut(key).filter(|list| !items(list).contains(&item)) {
        list.push(item);
    }
}
