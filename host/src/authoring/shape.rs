//! Validates an object without an API server: the types of well-known fields, label syntax, and container names.

use anyhow::{Result, anyhow, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, PodSpec, ServiceSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::{Object, pod_spec, secret};

pub fn check(object: &Object) -> Result<()> {
    let (kind, value) = (&object.id.kind, &object.value);
    typed::<ObjectMeta>(value, "/metadata")?;
    check_labels(value, "/metadata/labels")?;
    if let Some(at) = pod_spec::of_kind(kind) {
        typed::<PodSpec>(value, at)?;
        typed::<i32>(value, "/spec/replicas")?;
        check_labels(value, &format!("{}/metadata/labels", at.trim_end_matches("/spec")))?;
        check_containers(value, at)?;
    } else if kind.is("Service") {
        typed::<ServiceSpec>(value, "/spec")?;
    } else if kind.is("ConfigMap") {
        typed::<ConfigMap>(value, "")?;
    } else if kind.is("Secret") {
        secret::fold_string_data(&mut value.clone())?;
    }
    Ok(())
}

fn typed<T: DeserializeOwned>(object: &Value, at: &str) -> Result<()> {
    let Some(value) = object.pointer(at).filter(|value| !value.is_null()) else { return Ok(()) };
    serde_path_to_error::deserialize::<_, T>(normalise(value.clone())).map(drop).map_err(|error| {
        anyhow!("{at}/{} is not valid: {}", error.path().to_string().trim_matches('.').replace('.', "/"), error.inner())
    })
}

/// Turns numeric quantities into strings and drops null fields. The API server accepts both, but the typed structs may
/// not.
fn normalise(mut value: Value) -> Value {
    match &mut value {
        Value::Object(map) => map.retain(|key, child| {
            *child = normalise(child.take());
            if let ("requests" | "limits", Value::Object(quantities)) = (key.as_str(), &mut *child) {
                for quantity in quantities.values_mut().filter(|quantity| quantity.is_number()) {
                    *quantity = quantity.to_string().into();
                }
            }
            !child.is_null()
        }),
        Value::Array(items) => {
            for item in items {
                *item = normalise(item.take());
            }
        }
        _ => {}
    }
    value
}

fn check_labels(object: &Value, at: &str) -> Result<()> {
    let is_word = |text: &str| {
        let is_edge = |c: char| c.is_ascii_alphanumeric();
        text.len() <= 63
            && text.starts_with(is_edge)
            && text.ends_with(is_edge)
            && text.chars().all(|c| is_edge(c) || "-_.".contains(c))
    };
    for (key, value) in object.pointer(at).into_iter().flat_map(Fields::entries) {
        ensure!(is_word(key.split_once('/').map_or(key, |(_, name)| name)), "under {at}, `{key}` is not a valid key");
        ensure!(
            value.text().is_empty() || is_word(value.text()),
            "under {at}, {value} is not a valid value for `{key}`"
        );
    }
    Ok(())
}

fn check_containers(object: &Value, at: &str) -> Result<()> {
    let Some(spec) = object.pointer(at) else { return Ok(()) };
    let mut names = Vec::new();
    for container in pod_spec::CONTAINER_LISTS.iter().flat_map(|list| spec[list].items()) {
        let name = container["name"].text();
        ensure!(
            !name.is_empty() && !names.contains(&name),
            "under {at}, each container needs a name of its own, and one has {name:?}"
        );
        names.push(name);
    }
    Ok(())
}
