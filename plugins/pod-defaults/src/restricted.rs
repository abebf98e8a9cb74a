//! The `restricted` Pod Security Standard.

use weft_sdk::{Object, Result, Value, json};

const VOLUME_TYPES: [&str; 10] = [
    "name",
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

/// Fills in what the standard asks for. What a pod asks for against it is left, with a warning.
pub fn apply(object: &Object, at: &str) -> Result<()> {
    let spec: Value = object.get(at)?.unwrap_or_default();
    let object_to =
        |field: String| object.warn(&field, "the `restricted` standard forbids this, and it is left as it is");
    let is_linux = spec["os"]["name"] != "windows";
    object.set_default(&format!("{at}/securityContext/runAsNonRoot"), true)?;
    if is_linux {
        object.set_default(&format!("{at}/securityContext/seccompProfile"), json!({"type": "RuntimeDefault"}))?;
    }
    ["hostNetwork", "hostPID", "hostIPC"]
        .iter()
        .filter(|key| spec[key] == true)
        .for_each(|key| object_to(format!("{at}/{key}")));
    for (index, volume) in spec["volumes"].as_array().into_iter().flatten().enumerate() {
        let forbidden =
            volume.as_object().into_iter().flatten().filter(|(key, _)| !VOLUME_TYPES.contains(&key.as_str()));
        forbidden.for_each(|(key, _)| object_to(format!("{at}/volumes/{index}/{key}")));
    }
    violations(&spec["securityContext"]).for_each(|key| object_to(format!("{at}/securityContext/{key}")));
    for container in
        object.containers()?.iter().filter(|container| container.pointer("").starts_with(&format!("{at}/")))
    {
        let context: Value = container.get("/securityContext")?.unwrap_or_default();
        violations(&context).for_each(|key| object_to(container.pointer(&format!("/securityContext/{key}"))));
        let ports: Vec<Value> = container.get("/ports")?.unwrap_or_default();
        if ports.iter().any(|port| port["hostPort"].as_u64().is_some_and(|port| port != 0)) {
            object_to(container.pointer("/ports"));
        }
        // The server refuses these settings on a privileged container, and on Windows.
        if !is_linux || context["privileged"] == true {
            continue;
        }
        container.set_default("/securityContext/allowPrivilegeEscalation", false)?;
        if !context["capabilities"]["drop"].as_array().is_some_and(|dropped| dropped.contains(&json!("ALL"))) {
            container.set("/securityContext/capabilities/drop/-", "ALL")?;
        }
    }
    Ok(())
}

/// The keys of a security context that the standard forbids.
fn violations(context: &Value) -> impl Iterator<Item = &'static str> {
    let mut added = context["capabilities"]["add"].as_array().into_iter().flatten();
    let rules = [
        ("privileged", context["privileged"] == true),
        ("allowPrivilegeEscalation", context["allowPrivilegeEscalation"] == true),
        ("runAsNonRoot", context["runAsNonRoot"] == false),
        ("runAsUser", context["runAsUser"] == 0),
        ("seccompProfile", context["seccompProfile"]["type"] == "Unconfined"),
        ("capabilities/add", added.any(|capability| capability != "NET_BIND_SERVICE")),
    ];
    rules.into_iter().filter_map(|(key, is_broken)| is_broken.then_some(key))
}
