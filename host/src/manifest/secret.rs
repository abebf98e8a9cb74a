//! Which fields of a Secret are masked, and the checks that keep its values out of any other field.

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::fields::{Fields, LAST_APPLIED, type_name};
use super::{FieldChange, Pointer};
use crate::error::Error;
use crate::redact::MASK;

/// A Secret's values, and the annotations in which kubectl, kapp, Rancher and OpenShift copy them.
pub const HIDDEN_FIELDS: [&[&str]; 6] = [
    &["data"],
    &["stringData"],
    &["metadata", "annotations", LAST_APPLIED],
    &["metadata", "annotations", "kapp.k14s.io/original"],
    &["metadata", "annotations", "objectset.rio.cattle.io/applied"],
    &["metadata", "annotations", "openshift.io/token-secret.value"],
];

/// The hidden fields strictly under a pointer, each relative to it.
pub fn hidden_under(at: &Pointer) -> impl Iterator<Item = Pointer> {
    let depth = at.segments().len();
    let under = HIDDEN_FIELDS.into_iter().filter(move |field| depth < field.len() && at.contains(field));
    under.map(move |field| Pointer::from_segments(field[depth..].iter().copied()))
}

pub fn is_hidden(at: &Pointer) -> bool {
    HIDDEN_FIELDS.iter().any(|field| at.is_within(field))
}

/// Replaces the values in a change to a Secret with a mask. Keys stay.
pub fn mask(change: &mut FieldChange) {
    fn mask_keeping_keys(value: &mut Value) {
        match value {
            Value::Object(map) => {
                for value in map.values_mut() {
                    *value = MASK.into();
                }
            }
            _ => *value = MASK.into(),
        }
    }
    let at = change.path.pointer();
    for value in [&mut change.old, &mut change.new].into_iter().flatten() {
        if is_hidden(&at) {
            let is_data_map = at.segments().len() == 1;
            if is_data_map {
                mask_keeping_keys(value);
            } else {
                *value = MASK.into();
            }
        }
        for field in hidden_under(&at) {
            if let Some(inner) = value.pointer_mut(&field.to_string()) {
                mask_keeping_keys(inner);
            }
        }
    }
}

/// Refuses a Secret with a value where it does not belong, since only `data` and `stringData` are masked.
pub fn check_fields(secret: &Value) -> Result<()> {
    const FIELDS: [&str; 7] = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];
    const METADATA: [&str; 7] =
        ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];
    let is_key =
        |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    for (parent, map, known) in [("", secret, FIELDS), ("metadata.", &secret["metadata"], METADATA)] {
        if let Some((key, _)) = map.entries().find(|(key, _)| !known.contains(&key.as_str())) {
            bail!(
                Error::invalid(format!("a Secret has no field `{parent}{}`", if is_key(key) { key } else { MASK }))
                    .advise("check its spelling and its indentation")
            );
        }
    }
    for field in ["data", "stringData"] {
        if secret[field].entries().any(|(key, _)| !is_key(key)) {
            bail!(
                Error::invalid(format!("a key under `{field}` has more than letters, digits, `-`, `_` and `.`"))
                    .advise("is the space after a colon missing?")
            );
        }
    }
    Ok(())
}

/// Validates a Secret's values, and moves `stringData` into `data`.
///
/// The API server does not track who owns the keys that `stringData` writes. Without this, a key removed from
/// `stringData` would stay in the live Secret.
pub fn fold_string_data(secret: &mut Value) -> Result<()> {
    for field in ["data", "stringData"] {
        if !secret[field].is_object() && !secret[field].is_null() {
            bail!("`{field}` is {}, and must be a map", type_name(&secret[field]));
        }
        if let Some((key, value)) = secret[field].entries().find(|(_, value)| !value.is_string()) {
            bail!(
                Error::invalid(format!("the value of `{field}.{key}` is {}, and must be a string", type_name(value)))
                    .advise("put it in quotes")
            );
        }
    }
    for (key, value) in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let encoded = value.text().replace(['\n', '\r'], "");
        if !encoded.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
            || !encoded.len().is_multiple_of(4)
        {
            bail!(
                Error::invalid(format!("the value of `data.{key}` is not base64"))
                    .advise("put plain text under `stringData`")
            );
        }
        *value = encoded.into();
    }
    for (key, value) in secret.take_key("stringData").unwrap_or_default().entries() {
        secret.map_mut("data")[key] = BASE64_STANDARD.encode(value.text()).into();
    }
    Ok(())
}
