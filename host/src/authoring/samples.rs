//! The objects that every plugin is tried on.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::behaviour::Inputs;
use super::variations::Variations;
use crate::manifest::fields::Fields;
use crate::manifest::{self, GroupKind, Object, Origin};
use crate::report::Reporter;

const SAMPLES: &str = include_str!("samples.yaml");

/// A minimal object is added for each of `kinds` that has no sample.
pub fn objects(kinds: &[GroupKind]) -> Result<Vec<Object>> {
    let mut objects = manifest::parse("sample", SAMPLES, &Reporter::default())?;
    for kind in kinds {
        if !objects.iter().any(|object| object.id.kind == *kind) {
            let bare = json!({"apiVersion": kind.api_version("v1"), "kind": kind.kind(), "metadata": {"name": "bare"}});
            objects.push(Object::from_origin(bare, Origin::described(&format!("sample {kind}")))?);
        }
    }
    Ok(objects)
}

/// The samples as a new release, as a render with no release, and with live twins. Then their variations.
///
/// What every one of a plugin's `cases` gives it, it may depend on. So the samples get that too: a release's name, or
/// live objects and the namespace that goes with them.
pub fn all(kinds: &[GroupKind], cases: &[Inputs], variations: Variations) -> Result<Vec<Inputs>> {
    let mut objects = objects(kinds)?;
    let common = |has: fn(&Inputs) -> bool| cases.first().filter(|_| cases.iter().all(has));
    let mut bare = Inputs::default();
    bare.options.release = common(|case| case.options.release.is_some()).and_then(|case| case.options.release.clone());
    bare.options.version = common(|case| case.options.version.is_some()).and_then(|case| case.options.version.clone());
    if let Some(case) = common(|case| !case.live.is_empty() || case.options.namespace.is_some()) {
        let used = case.objects.iter().find_map(|object| object.id.namespace.clone());
        (bare.options.namespace, bare.live) = (case.options.namespace.clone().or(used), case.live.clone());
        objects.retain(|object| bare.live.is_empty() || object.id.namespace.is_none());
    }
    let mut named = bare.with(objects.clone());
    named.options.release.get_or_insert("shop".into());
    named.options.namespace.get_or_insert("shop".into());
    named.options.version.get_or_insert("1.0.0".into());

    let own: Vec<Object> = cases.iter().flat_map(|case| case.objects.clone()).collect();
    let mut seen = HashSet::new();
    let is_selected =
        |object: &&Object| (kinds.is_empty() || kinds.contains(&object.id.kind)) && !object.id.kind.is_crd();
    let bases: Vec<Object> =
        objects.iter().chain(&own).filter(is_selected).filter(|object| seen.insert(&object.id.kind)).cloned().collect();
    let varied = named.with(variations.of(&bases, &own));
    Ok(vec![named.clone(), bare.with(objects), Inputs { has_twins: true, ..named }, varied])
}

/// Statuses that a CRD's schema would let through.
pub fn sparse_statuses() -> Vec<Value> {
    vec![
        json!({}),
        json!({"observedGeneration": 1, "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
        json!({"conditions": [{"type": "Ready", "status": "False"}, {"type": "Unheard", "status": "Unknown"}]}),
        json!({"conditions": []}),
    ]
}

/// Statuses with nulls, and with fields of the wrong type.
pub fn malformed_statuses() -> Vec<Value> {
    vec![
        json!(null),
        json!({"phase": null, "conditions": null}),
        json!({"conditions": [null, {}, {"type": "Ready", "status": null, "reason": null, "message": null}]}),
        json!({"conditions": ["Ready", {"type": 1, "status": true, "message": {}, "lastTransitionTime": "never"}]}),
        json!({"conditions": {"Ready": "True"}}),
        json!({"phase": 3, "conditions": "Ready"}),
        json!("Ready"),
        json!([{"phase": "Ready"}]),
    ]
}

/// Live objects for a readiness hook: each of `objects` with no status, and one of each kind with each of `statuses`.
pub fn live(objects: &[Object], statuses: &[Value]) -> Vec<Object> {
    let mut live = objects.to_vec();
    for (index, object) in objects.iter().enumerate() {
        if objects[..index].iter().any(|earlier| earlier.id.kind == object.id.kind) {
            continue;
        }
        for status in statuses {
            let mut object = object.clone();
            object.value["metadata"]["generation"] = 1.into();
            object.value["status"] = status.clone();
            live.push(object);
        }
    }
    live
}

/// `objects` as an earlier revision might have left them, so that a plan adds, removes and replaces fields of each.
pub fn earlier(objects: &[Object]) -> Vec<Object> {
    let mut objects = objects.to_vec();
    for Object { id, value, .. } in &mut objects {
        value["metadata"]["annotations"] = json!({"example.com/earlier": "true"});
        value.map_mut("metadata").take_key("labels");
        if id.kind.is("Secret") {
            value["data"] = json!({"token": "ZWFybGllci10b2tlbg==", "dropped": "ZHJvcHBlZC12YWx1ZQ=="});
        }
        if let Some(image) = value.pointer_mut("/spec/template/spec/containers/0/image") {
            *image = Value::from("earlier:1");
        }
    }
    objects
}
