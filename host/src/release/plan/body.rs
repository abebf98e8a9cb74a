//! Turns a rendered object into what is sent to the server.

use std::collections::HashSet;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::error::Error;
use crate::manifest::fields::{FILLED, Fields, LAST_APPLIED};
use crate::manifest::managers::is_leaf;
use crate::manifest::{Object, Pointer, pod_spec, secret};
use crate::plugin::Kept;
use crate::redact;
use crate::release::id::ReleaseId;
use crate::release::marks;
use crate::release::ownership::managed_fields;

/// Annotations that come along in `kubectl get` output, and that others keep up to date.
const BOOKKEEPING: [&str; 4] =
    [FILLED, LAST_APPLIED, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];
/// Maps in which `kubectl create` stores a null as an empty string.
const STRING_MAPS: [&str; 5] = ["labels", "annotations", "data", "stringData", "binaryData"];

/// `schema` is a custom resource's, and is needed only if it has nulls.
pub fn prepare(object: &Object, schema: Option<&Value>, release: &ReleaseId) -> Result<Value> {
    let mut body = object.value.clone();
    if object.id.kind.is_built_in() && !object.id.kind.is_crd() {
        drop_nulls(&mut body);
    } else {
        drop_nulls(body.map_mut("metadata"));
        if let Some(schema) = schema {
            drop_refused_nulls(&mut body, schema);
        }
    }
    if redact::is_secret(&body) {
        secret::check_fields(&object.value)?;
        secret::fold_string_data(&mut body)?;
    }
    // Applying the empty placeholder would wipe what a controller has filled in.
    if body["aggregationRule"].is_object() && body["rules"].items().is_empty() {
        body.take_key("rules");
    }
    check_list_keys(object)?;
    let metadata = body.map_mut("metadata");
    metadata.map_mut("labels")[marks::PART_OF] = release.apply_set.as_str().into();
    let annotations = metadata.map_mut("annotations");
    for key in BOOKKEEPING {
        annotations.take_key(key);
    }
    annotations[marks::RELEASE] = release.to_string().into();
    if release.is_own_namespace(&object.id) {
        annotations[marks::CREATED_BY] = release.name.as_str().into();
    }
    Ok(body)
}

/// Leaves out of a body the finalizers that a live step copied into it.
///
/// The server keeps them anyway. Sending one that has no manager would make it Weft's, and the next apply would remove it.
pub fn drop_copied_finalizers(body: &mut Value, before_live_steps: &Value, live: &Value) {
    let [own, held] = [before_live_steps, live].map(|object| object["metadata"]["finalizers"].items());
    let metadata = body.map_mut("metadata");
    if let Some(Value::Array(finalizers)) = metadata.get_mut("finalizers") {
        finalizers.retain(|finalizer| own.contains(finalizer) || !held.contains(finalizer));
        if finalizers.is_empty() {
            metadata.take_key("finalizers");
        }
    }
}

/// Leaves out of a body the kept fields that another manager holds, and any map that this empties.
pub fn drop_others_fields(body: &mut Value, kept: &[Kept]) {
    for Kept { at, value, .. } in kept.iter().filter(|kept| kept.is_theirs) {
        // A later step may have changed the field, or moved its list item.
        if at.get(body) != value.as_ref() {
            continue;
        }
        for depth in (1..=at.segments().len()).rev() {
            let place = Pointer::from_segments(&at.segments()[..depth]);
            if place.ends_in_list(body)
                || depth < at.segments().len() && place.get(body).is_some_and(|map| !is_leaf(map))
            {
                break;
            }
            place.remove(body);
        }
    }
}

/// Lists the filled placeholders that a write makes Weft's, since nothing else would then show that they were filled.
/// That is no reason for a write by itself.
pub fn mark_filled_placeholders(body: &mut Value, kept: &[Kept], live: &Value) {
    let sent: Vec<String> =
        kept.iter().filter(|kept| kept.is_filled && !kept.is_theirs).map(|kept| kept.at.to_string()).collect();
    if !sent.is_empty() && (live.annotation(FILLED).is_some() || !managed_fields::differences(live, body).is_empty()) {
        body.map_mut("metadata").map_mut("annotations")[FILLED] = Value::from(sent).to_string().into();
    }
}

/// The entries of selectors and other maps of strings that are dropped for being null. `kubectl create` would store `""`.
pub fn dropped_entries(object: &Object) -> Vec<String> {
    let mut found = Vec::new();
    if object.id.kind.is_built_in() && !object.id.kind.is_crd() && has_nulls(&object.value) {
        find_dropped_entries(&object.value, &mut Vec::new(), &mut found);
    }
    found
}

fn find_dropped_entries<'a>(value: &'a Value, path: &mut Vec<&'a str>, found: &mut Vec<String>) {
    for item in value.items() {
        find_dropped_entries(item, path, found);
    }
    for (key, child) in value.entries() {
        path.push(key);
        match path.as_slice() {
            // Two of the maps share their name with a struct.
            [.., "matchLabels" | "matchExpressions" | "nodeSelectorTerms"] if child.is_null() => {}
            [.., "selector" | "matchLabels" | "nodeSelector" | "volumeAttributes", _]
            | [.., "flexVolume", "options", _]
            | ["parameters", _]
                if child.is_null() =>
            {
                found.push(path.join("."))
            }
            _ => find_dropped_entries(child, path, found),
        }
        path.pop();
    }
}

pub fn has_nulls(value: &Value) -> bool {
    value.is_null() || value.entries().any(|(_, child)| has_nulls(child)) || value.items().iter().any(has_nulls)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(map) => map.retain(|key, child| {
            match child {
                Value::Object(strings) if STRING_MAPS.contains(&key.as_str()) => {
                    for value in strings.values_mut().filter(|value| value.is_null()) {
                        *value = "".into();
                    }
                }
                _ => drop_nulls(child),
            }
            !child.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Drops the nulls that a create would drop and an apply refuses: those of declared fields that are not nullable.
fn drop_refused_nulls(value: &mut Value, schema: &Value) {
    match value {
        Value::Object(map) => map.retain(|key, child| {
            let declared = schema["properties"]
                .get(key)
                .or(schema.get("additionalProperties"))
                .filter(|declared| declared.is_object());
            let Some(declared) = declared else { return true };
            drop_refused_nulls(child, declared);
            !child.is_null() || declared["nullable"] == true
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| drop_refused_nulls(item, &schema["items"])),
        _ => {}
    }
}

/// Refuses lists in which two items have one key. An apply cannot merge them, and its own message
/// would come only once the object's namespace exists.
fn check_list_keys(object: &Object) -> Result<()> {
    let check = |at: &str, list: &Value, key: &str| {
        let mut seen = HashSet::new();
        let identity = |item: &Value| (item[key].to_string(), item["protocol"].as_str().unwrap_or("TCP").to_string());
        match list.items().iter().find(|item| !item[key].is_null() && !seen.insert(identity(item))) {
            Some(item) => bail!(
                Error::invalid(format!("the list {at} has two entries with {key} {}", item[key]))
                    .advise("keep one of them")
            ),
            None => Ok(()),
        }
    };
    if object.id.kind.is("Service") {
        check("/spec/ports", &object.value["spec"]["ports"], "port")?;
    }
    let Some(at) = pod_spec::of_kind(&object.id.kind) else { return Ok(()) };
    let spec = object.value.pointer(at).unwrap_or(&Value::Null);
    for list in pod_spec::CONTAINER_LISTS {
        for (index, container) in spec[list].items().iter().enumerate() {
            for (field, key) in [("ports", "containerPort"), ("env", "name"), ("volumeMounts", "mountPath")] {
                check(&format!("{at}/{list}/{index}/{field}"), &container[field], key)?;
            }
        }
    }
    Ok(())
}
