//! Fields that exclude each other, such as a probe's `httpGet` and `tcpSocket`.
//!
//! An apply only adds to what other managers have set. If one of them has set the other field, or if the apply empties
//! a map, the merged object is invalid although the manifest is not. The cure is to replace the small map around the
//! field with the manifest's, before the apply. The server's refusal says where that is, so no table of kinds is needed.

use serde_json::{Map, Value};

use crate::error::ApiError;
use crate::manifest::fields::Fields;
use crate::manifest::{FieldPath, Segment};

/// Replacing one of these would drop too much of what others have set, such as a sidecar or an autoscaler's replicas.
const TOO_BROAD: [&str; 5] = ["spec", "metadata", "template", "containers", "initContainers"];

/// The maps that could be the cause of a refusal: each holds a field that it names, or is that field.
pub fn suspects(refusal: &ApiError, live: &Value, body: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    for (field, _) in &refusal.causes {
        // An index counts in the merged list, which nobody has seen, so every item is looked at.
        let keys: Vec<&str> = field.split('.').map(|key| key.split('[').next().unwrap_or_default()).collect();
        let before = found.len();
        for keys in [&keys[..keys.len() - 1], &keys[..]] {
            if found.len() == before && keys.last().is_some_and(|last| !TOO_BROAD.contains(last)) {
                collect(keys, FieldPath::default(), live, body, &mut found);
            }
        }
    }
    found.iter().enumerate().filter(|(at, path)| !found[..*at].contains(path)).map(|(_, path)| path.clone()).collect()
}

fn collect(keys: &[&str], at: FieldPath, live: &Value, body: &Value, found: &mut Vec<FieldPath>) {
    match (keys, live, body) {
        (_, Value::Array(_), Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                let segment = Segment::item(index, item);
                if let Some(held) = segment.get(live) {
                    collect(keys, at.join(segment), held, item, found);
                }
            }
        }
        ([key, rest @ ..], Value::Object(_), Value::Object(_)) => {
            collect(rest, at.join(Segment::Key((*key).into())), &live[key], &body[key], found);
        }
        ([], Value::Object(held), Value::Object(wanted)) if may_clash(held, wanted) => found.push(at),
        _ => {}
    }
}

/// Whether the manifest brings a field in beside one that it does not have, or empties the map.
fn may_clash(held: &Map<String, Value>, wanted: &Map<String, Value>) -> bool {
    let has_other =
        |one: &Map<String, Value>, other: &Map<String, Value>| one.keys().any(|key| !other.contains_key(key));
    has_other(held, wanted) && (wanted.is_empty() || has_other(wanted, held))
}

/// Makes each of these places in `into` what it is in `from`. A place that either of them lacks is left alone.
pub fn copy(paths: &[FieldPath], from: &Value, into: &mut Value) {
    for FieldPath(segments) in paths {
        let source = segments.iter().try_fold(from, |parent, segment| segment.get(parent));
        let target = segments.iter().try_fold(&mut *into, |parent, segment| match segment {
            Segment::Key(key) => parent.get_mut(key),
            Segment::Item { .. } => {
                let item = segment.get(parent)?;
                let position = parent.items().iter().position(|other| std::ptr::eq(other, item))?;
                parent.get_mut(position)
            }
        });
        if let Some((source, target)) = source.zip(target) {
            target.clone_from(source);
        }
    }
}

/// The JSON merge patch that gives the live object the body's value in these places.
pub fn patch(paths: &[FieldPath], live: &Value, body: &Value) -> Value {
    let mut replaced = live.clone();
    copy(paths, body, &mut replaced);
    merge_patch(live, &replaced)
}

fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    changed
        .map(|(key, value)| (key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value)))
        .chain(removed)
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_smallest_map_with_a_clash_is_replaced() {
        let pod = |env: Value, probe: Value| json!({"spec": {"containers": [{"name": "main", "env": env, "livenessProbe": probe}]}});
        let (plain, http) = (json!({"name": "A", "value": "1"}), json!({"httpGet": {"port": 80}}));
        let (theirs, referring) = (json!({"name": "THEIRS", "value": "1"}), json!({"name": "A", "valueFrom": {}}));
        // The field that the server names; the live object; the body; the patch.
        let cases = [
            (
                "spec.containers[0].env[1].valueFrom",
                pod(json!([theirs, plain]), http.clone()),
                pod(json!([referring]), http.clone()),
                pod(json!([theirs, referring]), http.clone()),
            ),
            (
                "spec.containers[0].livenessProbe.tcpSocket",
                pod(json!([theirs]), json!({"tcpSocket": {}, "periodSeconds": 10})),
                pod(json!([]), http.clone()),
                pod(json!([theirs]), http),
            ),
            (
                "spec.sync",
                json!({"spec": {"sync": {"heal": true}, "theirs": 1}}),
                json!({"spec": {"sync": {}}}),
                json!({"spec": {"sync": {"heal": null}}}),
            ),
            ("spec.size", json!({"spec": {"theirs": 1}}), json!({"spec": {"size": 2}}), json!({})),
            (
                "spec.limits.cpu",
                json!({"spec": {"limits": {"cpu": 1, "theirs": 1}}}),
                json!({"spec": {"limits": {"cpu": -1}}}),
                json!({}),
            ),
            ("", json!({"a": 1}), json!({"b": 1}), json!({})),
        ];
        for (field, live, body, expected) in cases {
            let refusal =
                ApiError { causes: vec![(field.into(), String::new())], ..ApiError::unanswered(String::new()) };
            assert_eq!(patch(&suspects(&refusal, &live, &body), &live, &body), expected, "{field}");
        }
    }
}
