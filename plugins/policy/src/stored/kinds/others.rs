//! The kinds of configuration, networking, storage and access.

use weft_cel::Value;
use weft_sdk::{Value as Json, json};

use super::{Kind, cluster_wide, kind, reconciled};
use crate::documents::items;
use crate::stored::SET_BY_SERVER;
use crate::stored::draft::{Default, Draft, Gap, each, fill, fill_all};
use crate::stored::pods::{VOLUME_SOURCE, append};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const RBAC_GROUP: &str = r#""rbac.authorization.k8s.io""#;

pub(super) const KINDS: &[Kind] = &[
    kind("v1", "ConfigMap"),
    kind("v1", "ServiceAccount"),
    Kind { defaults: &[("", "type", r#""Opaque""#)], derive: secret, ..kind("v1", "Secret") },
    Kind {
        has_status: true,
        defaults: &[("", "spec", "{}"), ("/metadata", "labels", "{}")],
        derive: |namespace| {
            let name = namespace["metadata"]["name"].clone();
            each(namespace, "/metadata/labels", &mut |labels| labels["kubernetes.io/metadata.name"] = name.clone());
        },
        create: |namespace| namespace.each("/spec", |spec| append(spec, "finalizers", "kubernetes".into())),
        ..cluster_wide("v1", "Namespace")
    },
    Kind { has_status: true, defaults: &[("", "spec", "{}")], ..kind("v1", "ResourceQuota") },
    Kind {
        defaults: &[("", "spec", "{}"), ("/spec", "limits", "null")],
        derive: |range| each(range, "/spec/limits/*", &mut limit),
        ..kind("v1", "LimitRange")
    },
    Kind {
        has_status: true,
        defaults: &[
            ("/spec", "type", r#""ClusterIP""#),
            ("/spec", "sessionAffinity", r#""None""#),
            ("/spec/ports/*", "protocol", r#""TCP""#),
        ],
        derive: |object| each(object, "/spec", &mut service),
        ..kind("v1", "Service")
    },
    Kind {
        create: |ingress| {
            ingress.gap("/spec/ingressClassName", Gap::Presence, "the cluster may have a default IngressClass")
        },
        ..reconciled("networking.k8s.io/v1", "Ingress")
    },
    Kind {
        has_generation: true,
        defaults: &[("", "spec", "{}"), ("/spec/parameters", "scope", r#""Cluster""#)],
        ..cluster_wide("networking.k8s.io/v1", "IngressClass")
    },
    Kind {
        has_generation: true,
        defaults: &[
            ("", "spec", "{}"),
            ("/spec", "podSelector", "{}"),
            ("/spec/ingress|egress/*/ports/*", "protocol", r#""TCP""#),
        ],
        derive: |policy| {
            let types =
                if policy["spec"].get("egress").is_some() { json!(["Ingress", "Egress"]) } else { json!(["Ingress"]) };
            fill(&mut policy["spec"], "policyTypes", types);
        },
        ..kind("networking.k8s.io/v1", "NetworkPolicy")
    },
    Kind {
        has_status: true,
        defaults: &[("/spec", "volumeMode", r#""Filesystem""#)],
        create: claim,
        ..kind("v1", "PersistentVolumeClaim")
    },
    Kind {
        has_status: true,
        defaults: &[
            ("/spec", "volumeMode", r#""Filesystem""#),
            ("/spec", "persistentVolumeReclaimPolicy", r#""Retain""#),
            ("/spec/hostPath", "type", r#""""#),
        ],
        derive: |volume| {
            each(volume, "/spec", &mut |spec| {
                fill_all(spec, VOLUME_SOURCE);
                drop_if(spec, "storageClassName", json!(""));
                each(spec, "/csi", &mut |csi| {
                    drop_if(csi, "readOnly", json!(false));
                    drop_if(csi, "fsType", json!(""));
                });
            });
        },
        create: |volume| {
            volume.each("/metadata", |metadata| append(metadata, "finalizers", "kubernetes.io/pv-protection".into()))
        },
        ..cluster_wide("v1", "PersistentVolume")
    },
    Kind {
        defaults: &[("", "reclaimPolicy", r#""Delete""#), ("", "volumeBindingMode", r#""Immediate""#)],
        ..cluster_wide("storage.k8s.io/v1", "StorageClass")
    },
    Kind {
        has_generation: true,
        defaults: &[("", "preemptionPolicy", r#""PreemptLowerPriority""#), ("", "value", "0")],
        ..cluster_wide("scheduling.k8s.io/v1", "PriorityClass")
    },
    Kind { defaults: &[("", "rules", "null")], ..kind(RBAC, "Role") },
    Kind { defaults: &[("", "rules", "null")], ..cluster_wide(RBAC, "ClusterRole") },
    Kind { derive: role_binding, ..kind(RBAC, "RoleBinding") },
    Kind { derive: role_binding, ..cluster_wide(RBAC, "ClusterRoleBinding") },
    Kind {
        has_generation: true,
        defaults: WEBHOOKS,
        ..cluster_wide("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    },
    Kind {
        has_generation: true,
        defaults: WEBHOOKS,
        derive: |object| fill_all(object, &[("/webhooks/*", "reinvocationPolicy", r#""Never""#)]),
        ..cluster_wide("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")
    },
];

const WEBHOOKS: &[Default] = &[
    ("/webhooks/*", "failurePolicy", r#""Fail""#),
    ("/webhooks/*", "matchPolicy", r#""Equivalent""#),
    ("/webhooks/*", "namespaceSelector", "{}"),
    ("/webhooks/*", "objectSelector", "{}"),
    ("/webhooks/*", "timeoutSeconds", "10"),
    ("/webhooks/*/rules/*", "scope", r#""*""#),
    ("/webhooks/*/clientConfig/service", "port", "443"),
];

fn drop_if(map: &mut Json, key: &str, zero: Json) {
    if let Json::Object(fields) = map {
        fields.retain(|own, value| own != key || *value != zero);
    }
}

fn secret(secret: &mut Json) {
    let Some(Json::Object(texts)) = secret.as_object_mut().and_then(|fields| fields.remove("stringData")) else {
        return;
    };
    fill(secret, "data", json!({}));
    for (key, text) in texts {
        let bytes = Value::Bytes(text.as_str().unwrap_or_default().as_bytes().into());
        each(secret, "/data", &mut |data| data[&key] = bytes.to_json().unwrap_or_default());
    }
}

fn limit(limit: &mut Json) {
    if limit["type"] != "Container" {
        return;
    }
    for (to, from) in [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")] {
        for (resource, amount) in limit[from].as_object().cloned().unwrap_or_default() {
            fill(limit, to, json!({}));
            fill(&mut limit[to], &resource, amount);
        }
    }
}

fn service(spec: &mut Json) {
    drop_if(spec, "selector", json!({}));
    each(spec, "/ports/*", &mut |port| fill(port, "targetPort", port["port"].clone()));
    if spec["sessionAffinity"] == "ClientIP" {
        let config = "/sessionAffinityConfig";
        let timeout = ("/sessionAffinityConfig/clientIP", "timeoutSeconds", "10800");
        fill_all(spec, &[("", "sessionAffinityConfig", "{}"), (config, "clientIP", "{}"), timeout]);
    } else if let Json::Object(fields) = spec {
        fields.remove("sessionAffinityConfig");
    }
    if spec["type"] != "ExternalName" {
        fill(spec, "internalTrafficPolicy", "Cluster");
    }
    if has_node_ports(spec) || spec["type"] == "ClusterIP" && spec.get("externalIPs").is_some() {
        fill(spec, "externalTrafficPolicy", "Cluster");
    }
    if spec["type"] == "LoadBalancer" {
        fill(spec, "allocateLoadBalancerNodePorts", true);
    }
}

fn has_node_ports(spec: &Json) -> bool {
    spec["type"] == "NodePort" || spec["type"] == "LoadBalancer"
}

pub fn allocate(service: &mut Draft) {
    let spec = service.json()["spec"].clone();
    if spec["type"] == "ExternalName" {
        return;
    }
    let is_bare = spec["clusterIP"] == "None" && spec.get("selector").is_none();
    service.each("/spec", |spec| {
        fill(spec, "ipFamilyPolicy", if is_bare { "RequireDualStack" } else { "SingleStack" });
        if spec["clusterIP"] == "None" {
            fill(spec, "clusterIPs", json!(["None"]));
        }
    });
    let mut places = vec!["clusterIP".to_string(), "clusterIPs".into(), "ipFamilies".into()];
    if has_node_ports(&spec) && spec["allocateLoadBalancerNodePorts"] != false {
        places.extend((0..items(&spec["ports"]).len()).map(|index| format!("ports/{index}/nodePort")));
    }
    if spec["type"] == "LoadBalancer" && spec["externalTrafficPolicy"] == "Local" {
        places.push("healthCheckNodePort".into());
    }
    for place in places {
        service.gap(&format!("/spec/{place}"), Gap::Value, SET_BY_SERVER);
    }
}

fn claim(claim: &mut Draft) {
    claim.each("/metadata", |metadata| append(metadata, "finalizers", "kubernetes.io/pvc-protection".into()));
    claim.gap("/spec/storageClassName", Gap::Presence, "the cluster may have a default StorageClass");
    if ["dataSource", "dataSourceRef"].iter().any(|key| claim.json()["spec"].get(key).is_some()) {
        for at in ["/spec/dataSource", "/spec/dataSourceRef"] {
            claim.remove("/spec", &at["/spec/".len()..]);
            claim.gap(at, Gap::Presence, "the API server copies one data source to the other, or drops it");
        }
    }
}

fn role_binding(binding: &mut Json) {
    fill_all(binding, &[("/roleRef", "apiGroup", RBAC_GROUP)]);
    each(binding, "/subjects/*", &mut |subject| {
        if subject["kind"] != "ServiceAccount" {
            fill_all(subject, &[("", "apiGroup", RBAC_GROUP)]);
        }
    });
}
