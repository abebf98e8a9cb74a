//! What every object must satisfy, before the first step and again after the last.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde_json::Value;

use super::fields::{Fields, HOOK, type_name};
use super::identity::has_only_generate_name;
use super::{Object, pod_spec, pointer};
use crate::error::Error;

const SERVER_SET_METADATA: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

pub fn drop_server_fields(object: &mut Value) {
    object.take_key("status");
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, _| !SERVER_SET_METADATA.contains(&key.as_str()));
    }
}

/// Checks that labels and annotations are strings, in the object and in its pod template.
pub fn check_metadata(object: &Object) -> Result<()> {
    let template =
        pod_spec::of_kind(&object.id.kind).and_then(|spec| spec.strip_suffix("/spec")).filter(|at| !at.is_empty());
    for owner in std::iter::once("").chain(template) {
        let metadata = &owner.split('/').skip(1).fold(&object.value, |parent, key| &parent[key])["metadata"];
        for (field, noun) in [("labels", "label"), ("annotations", "annotation")] {
            let map = &metadata[field];
            let (at, problem) = match map.entries().find(|(_, value)| !value.is_string() && !value.is_null()) {
                Some((key, value)) => (
                    format!("{owner}/metadata/{field}/{}", pointer::escape(key)),
                    Error::invalid(format!("the {noun} `{key}` is {}, and must be a string", type_name(value))).advise(
                        match value.is_object() && key.contains('.') {
                            true => "quote its value; or, if a pointer has set it, write the `/` of its key as `~1`",
                            false => "quote its value",
                        },
                    ),
                ),
                None if map.is_object() || map.is_null() => continue,
                None => (
                    format!("{owner}/metadata/{field}"),
                    Error::invalid(format!("`{field}` is {}, and must be a map", type_name(map))),
                ),
            };
            return Err(object.origin.error_at(
                &at,
                problem.map_message(|problem| format!("{}: at {at}, {problem}", object.id)).about(&object.id),
            ));
        }
    }
    Ok(())
}

/// Refuses an object with only a `generateName`, which Weft could never find again.
///
/// An Argo CD hook is named after its content instead. It is created anew for each run anyway.
pub fn require_name(object: &mut Object) -> Result<()> {
    /// The server keeps so much of a `generateName`, and adds five characters.
    const STEM_LENGTH: usize = 58;
    if !has_only_generate_name(&object.value) {
        return Ok(());
    }
    if !object.is_hook() || object.value.annotation(HOOK).is_some() {
        let problem =
            Error::invalid("`generateName` would make a new object at every apply").advise("give it a `name`");
        return Err(object.origin.error_at("/metadata/generateName", problem));
    }
    let stem: String = object.value["metadata"]["generateName"].text().chars().take(STEM_LENGTH).collect();
    object.id.name = format!("{stem}{:.5}", super::hash::short(&object.value));
    object.value["metadata"]["name"] = object.id.name.as_str().into();
    Ok(())
}

/// Refuses an identity that appears twice. A Helm hook may share one with an ordinary object, or
/// with a hook for other events. Objects that the server is to name have none.
pub fn check_unique<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Result<()> {
    let mut seen = HashMap::new();
    for object in objects.into_iter().filter(|object| !has_only_generate_name(&object.value)) {
        if let Some(first) = seen.insert((&object.id, object.value.annotation(HOOK)), &object.origin) {
            bail!(
                Error::invalid(format!("{} appears twice: in {first} and in {}", object.id, object.origin))
                    .advise("remove one, or give it another name")
            );
        }
    }
    Ok(())
}
