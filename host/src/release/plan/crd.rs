//! What a CRD's schema allows, and what changing it would lose.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cluster::{Cluster, Query, Resource};
use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

pub const CRD: &str = "CustomResourceDefinition.apiextensions.k8s.io";

pub fn schema<'a>(crd: &'a Value, version: &str) -> Option<&'a Value> {
    let version = crd["spec"]["versions"].items().iter().find(|known| known["name"] == version)?;
    Some(&version["schema"]["openAPIV3Schema"])
}

/// The schema of a kind that the cluster has: from its CRD, or for a user who may not read that, from OpenAPI.
pub async fn live_schema(cluster: &Cluster, resource: &Resource) -> Result<Option<Value>> {
    match cluster.definition_of(resource).await {
        Err(error) if error.is_forbidden() => {}
        answer => return Ok(answer?.and_then(|crd| schema(&crd, &resource.version).cloned())),
    }
    let document = cluster.open_api(resource).await?;
    let describes_it = |schema: &&Value| {
        let kinds = schema["x-kubernetes-group-version-kind"].items();
        kinds.iter().any(|kind| kind["group"] == resource.kind.group() && kind["kind"] == resource.kind.kind())
    };
    Ok(document["components"]["schemas"].entries().map(|(_, schema)| schema).find(describes_it).cloned())
}

/// The metadata of every object of a live CRD.
pub async fn objects_of(cluster: &Cluster, crd: &Value) -> Result<Vec<Value>> {
    let mut versions: Vec<&Value> = crd["spec"]["versions"].items().iter().collect();
    // The stored version needs no conversion webhook.
    versions.sort_by_key(|version| version["storage"] != true);
    let resource = versions
        .iter()
        .find_map(|version| Resource::defined_by(crd, version["name"].text()))
        .context("it serves no version")?;
    let listed = cluster.list(&resource, Query { metadata_only: true, ..Query::default() }).await;
    listed.with_context(|| format!("cannot list {}", GroupKind::defined_by(crd)))
}

/// The versions and fields that `old` has and `new` lacks. The server erases such fields from objects at their next write.
pub fn losses(old: &Value, new: &Value) -> Vec<String> {
    let mut lost = Vec::new();
    for version in old["spec"]["versions"].items().iter().map(|version| version["name"].text()) {
        match (schema(old, version), schema(new, version)) {
            (Some(old), Some(new)) => lost_fields(old, new, &format!("{version} "), &mut lost),
            _ => lost.push(format!("version {version}")),
        }
    }
    lost
}

fn lost_fields(old: &Value, new: &Value, path: &str, lost: &mut Vec<String>) {
    let keeps_unknown = |schema: &Value| {
        schema["x-kubernetes-preserve-unknown-fields"] == true || schema["additionalProperties"] == true
    };
    let takes_any_key = |schema: &Value| keeps_unknown(schema) || schema["additionalProperties"].is_object();
    if takes_any_key(old) && !takes_any_key(new) {
        lost.push(format!("{path}.*"));
    }
    for (name, field) in old["properties"].entries() {
        match new["properties"].get(name) {
            Some(kept) => lost_fields(field, kept, &format!("{path}.{name}"), lost),
            None if takes_any_key(new)
                || path.ends_with(' ') && matches!(name.as_str(), "apiVersion" | "kind" | "metadata") => {}
            None => lost.push(format!("{path}.{name}")),
        }
    }
    for (key, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
        if old[key].is_object() && new[key].is_object() {
            lost_fields(&old[key], &new[key], &format!("{path}{suffix}"), lost);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(version: &str, spec: Value) -> Value {
        json!({"spec": {"versions": [{"name": version, "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}]}})
    }

    #[test]
    fn only_what_objects_would_lose_counts() {
        let full = crd("v1", json!({"properties": {"a": {}, "list": {"items": {"properties": {"b": {}}}}}}));
        let bare = crd("v1", json!({"properties": {"list": {"items": {}}}}));
        let open = crd("v1", json!({"x-kubernetes-preserve-unknown-fields": true}));
        assert_eq!(losses(&full, &bare), ["v1 .spec.a", "v1 .spec.list[].b"]);
        assert_eq!(losses(&open, &full), ["v1 .spec.*"]);
        assert_eq!(losses(&full, &crd("v2", json!({}))), ["version v1"]);
        assert!(losses(&bare, &full).is_empty() && losses(&full, &open).is_empty());
    }
}
