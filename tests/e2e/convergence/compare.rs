//! How an upgraded object is compared with a fresh one. None of this is shared with Weft's own merging.

use serde_json::{Value, json};

/// An object's labels and content, without what the server allocates or derives from its UID.
pub fn content(object: &Value) -> Value {
    let mut content = object.clone();
    content["metadata"] = json!({"name": object["metadata"]["name"], "labels": object["metadata"]["labels"]});
    remove(&mut content, "", &["status"]);
    remove(&mut content, "/metadata/labels", &["applyset.kubernetes.io/part-of"]);
    if object["kind"] == "Service" {
        // The server keeps the policy with the addresses that followed from it, and the plan warns of that.
        remove(&mut content, "/spec", &["healthCheckNodePort", "clusterIPs", "ipFamilies", "ipFamilyPolicy"]);
        if object["spec"]["clusterIP"] != "None" {
            remove(&mut content, "/spec", &["clusterIP"]);
        }
        for index in 0..object["spec"]["ports"].as_array().map_or(0, Vec::len) {
            remove(&mut content, &format!("/spec/ports/{index}"), &["nodePort"]);
        }
    }
    if object["kind"] == "Job" && object["spec"]["manualSelector"] != true {
        remove(&mut content, "/spec", &["selector"]);
        remove(
            &mut content,
            "/spec/template/metadata/labels",
            &["controller-uid", "batch.kubernetes.io/controller-uid"],
        );
    }
    content
}

fn remove(object: &mut Value, at: &str, keys: &[&str]) {
    if let Some(Value::Object(map)) = object.pointer_mut(at) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// The part of a live object that someone manages. It is what a manifest would hold that had all the managers' fields.
pub fn managed(live: &Value) -> Value {
    let entries = live["metadata"]["managedFields"].as_array().unwrap();
    let mut part = named_by(live, &entries.iter().map(|entry| &entry["fieldsV1"]).collect::<Vec<_>>());
    for key in ["apiVersion", "kind"] {
        part[key] = live[key].clone();
    }
    part["metadata"] = json!({"name": live["metadata"]["name"], "labels": live["metadata"]["labels"]});
    content(&part)
}

fn named_by(value: &Value, sets: &[&Value]) -> Value {
    let marks: Vec<(&String, &Value)> = sets.iter().flat_map(|set| set.as_object().unwrap()).collect();
    let part = |child: &Value, is_about_it: &dyn Fn(&str) -> bool| {
        let sets: Vec<&Value> = marks.iter().filter(|(mark, _)| is_about_it(mark)).map(|(_, set)| *set).collect();
        (!sets.is_empty()).then(|| named_by(child, &sets))
    };
    let identity = |mark: &str| serde_json::from_str::<Value>(mark.get(2..)?).ok();
    match value {
        _ if marks.is_empty() => value.clone(),
        Value::Object(map) => map
            .iter()
            .filter_map(|(key, child)| Some((key, part(child, &|mark| mark == format!("f:{key}"))?)))
            .collect(),
        Value::Array(items) => items
            .iter()
            .filter_map(|item| {
                let is_about_it = |mark: &str| identity(mark).is_some_and(|identity| holds(item, &identity));
                let mut kept = part(item, &is_about_it)?;
                // A key that was left to its default is in the mark, and not in the set.
                let key = marks.iter().find(|(mark, _)| is_about_it(mark)).and_then(|(mark, _)| identity(mark));
                if let (Value::Object(kept), Some(Value::Object(key))) = (&mut kept, key) {
                    kept.extend(key);
                }
                Some(kept)
            })
            .collect(),
        _ => value.clone(),
    }
}

/// The fields of a manifest, each with its value as the fresh install holds it.
pub fn as_held(manifest: &Value, fresh: &Value) -> Value {
    match (manifest, fresh) {
        (Value::Object(own), Value::Object(held)) => {
            own.iter().filter_map(|(key, child)| Some((key, as_held(child, held.get(key)?)))).collect()
        }
        (Value::Array(own), Value::Array(held)) => own.iter().zip(held).map(|(own, held)| as_held(own, held)).collect(),
        _ => fresh.clone(),
    }
}

/// Whether a value has all of a part, with its lists' items in their order.
pub fn holds(value: &Value, part: &Value) -> bool {
    match (value, part) {
        (Value::Object(_), Value::Object(part)) => part.iter().all(|(key, child)| holds(&value[key], child)),
        (Value::Array(items), Value::Array(part)) => {
            let mut items = items.iter();
            part.iter().all(|wanted| items.any(|item| holds(item, wanted)))
        }
        _ => value == part,
    }
}

/// The JSON pointer of each place where two values differ, with both values.
pub fn differences<'a>(one: &'a Value, other: &'a Value, at: &str) -> Vec<(String, &'a Value, &'a Value)> {
    match (one, other) {
        _ if one == other => Vec::new(),
        (Value::Object(left), Value::Object(right)) => {
            let keys = left.keys().chain(right.keys().filter(|key| !left.contains_key(*key)));
            keys.flat_map(|key| differences(&one[key], &other[key], &format!("{at}/{}", key.replace('/', "~1"))))
                .collect()
        }
        (Value::Array(left), Value::Array(right)) if left.len() == right.len() => (0..left.len())
            .flat_map(|index| differences(&left[index], &right[index], &format!("{at}/{index}")))
            .collect(),
        _ => vec![(at.into(), one, other)],
    }
}

pub fn describe(one: &Value, other: &Value) -> String {
    let lines = differences(one, other, "").into_iter().map(|(at, one, other)| format!("{at}: {one} -> {other}"));
    lines.collect::<Vec<_>>().join("; ")
}

/// What a controller would apply to turn one manifest into the other, apart from removals.
pub fn additions(old: &Value, new: &Value) -> Value {
    match (old, new) {
        (Value::Object(_), Value::Object(map)) => {
            let is_sent = |(key, child): &(&String, &Value)| {
                old[key] != **child || ["name", "kind", "apiVersion", "metadata"].contains(&key.as_str())
            };
            map.iter().filter(is_sent).map(|(key, child)| (key, additions(&old[key], child))).collect()
        }
        (Value::Array(before), Value::Array(items)) if items.iter().all(|item| item["name"].is_string()) => {
            let namesake =
                |item: &Value| before.iter().find(|other| other["name"] == item["name"]).unwrap_or(&Value::Null);
            items.iter().filter(|item| !before.contains(item)).map(|item| additions(namesake(item), item)).collect()
        }
        _ => new.clone(),
    }
}
