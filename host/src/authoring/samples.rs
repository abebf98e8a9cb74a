//! The objects that every plugin is tried on.

use anyhow::Result;
use serde_json::{Value, json};

use super::behaviour::Inputs;
use crate::manifest::fields::Fields;
use crate::manifest::{self, GroupKind, Object, Origin};
use crate::pipeline::RunOptions;
use crate::report::Reporter;

const SAMPLES: &str = include_str!("samples.yaml");

/// The samples twice: once with a namespace and a release, and once with neither. A minimal object is added for each of
/// `kinds` that has no sample.
pub fn all(kinds: &[GroupKind]) -> Result<[Inputs; 2]> {
    let mut objects = manifest::parse("sample", SAMPLES, &Reporter::default())?;
    for kind in kinds {
        if !objects.iter().any(|object| object.id.kind == *kind) {
            let bare = json!({"apiVersion": kind.api_version("v1"), "kind": kind.kind(), "metadata": {"name": "bare"}});
            objects.push(Object::from_origin(bare, Origin::described(&format!("sample {kind}")))?);
        }
    }
    let named = RunOptions {
        release: Some("shop".into()),
        namespace: Some("shop".into()),
        version: Some("1.0.0".into()),
        ..RunOptions::default()
    };
    Ok([named, RunOptions::default()].map(|options| Inputs { objects: objects.clone(), options, is_selected: false }))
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
