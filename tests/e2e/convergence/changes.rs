//! Random changes to an object, drawn from the schemas that the server publishes.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::api::{Api, version_path};
use crate::lab::eventually;

/// Changing these would start pods, is not a manifest's to do, or would take a port that only one Service can have.
const LEFT_ALONE: [&str; 7] =
    ["replicas", "suspend", "status", "ttlSecondsAfterFinished", "stringData", "nodePort", "healthCheckNodePort"];

/// The schemas of each API version, by name.
pub struct Schemas(HashMap<String, Value>);

impl Schemas {
    pub fn read<'a>(api: &Api, versions: impl Iterator<Item = &'a str>) -> Self {
        let mut known = HashMap::new();
        for version in versions {
            eventually("the server publishes the schema", || {
                known.contains_key(version) || {
                    let document = api.get(&format!("/openapi/v3{}", version_path(version)));
                    document
                        .map(|mut all| known.insert(version.to_string(), all["components"]["schemas"].take()))
                        .is_ok()
                }
            });
        }
        Self(known)
    }

    /// Moves the object to another version of its kind, if it has one, and drops what that version lacks.
    pub fn change_version(&self, object: &mut Value) {
        let own = object["apiVersion"].as_str().unwrap();
        let is_sibling = |other: &&String| *other != own && other.split('/').next() == own.split('/').next();
        let Some(other) = self.0.keys().find(is_sibling) else { return };
        object["apiVersion"] = other.as_str().into();
        let schema = self.of(object).child("spec");
        if let Some(spec) = object["spec"].as_object_mut() {
            spec.retain(|key, _| !schema.child(key).node.is_null());
        }
    }

    /// Makes a few changes at once, since some fields are valid only together. The result may well be invalid.
    pub fn change(&self, object: &mut Value, rng: &mut Rng) {
        let mut focus = String::new();
        for _ in 0..rng.usize(1..=3) {
            let mut places = Vec::new();
            self.of(object).places(object, "", &mut places);
            if focus.is_empty() && object["spec"].is_object() && rng.usize(..8) > 0 {
                places.retain(|(at, _)| at.starts_with("/spec"));
            } else if rng.bool() && places.iter().any(|(at, _)| at.starts_with(&focus)) {
                places.retain(|(at, _)| at.starts_with(&focus));
            }
            let (at, schema) = rng.choice(places).unwrap();
            schema.change(object.pointer_mut(&at).unwrap(), rng);
            focus = at;
        }
    }

    fn of(&self, object: &Value) -> Schema<'_> {
        let all = &self.0[object["apiVersion"].as_str().unwrap()];
        let is_it = |schema: &&Value| schema["x-kubernetes-group-version-kind"][0]["kind"] == object["kind"];
        Schema { all, node: all.as_object().unwrap().values().find(is_it).unwrap(), type_name: "", field: "" }
    }
}

#[derive(Clone, Copy)]
struct Schema<'a> {
    all: &'a Value,
    node: &'a Value,
    type_name: &'a str,
    /// The name of the field that it describes.
    field: &'a str,
}

impl<'a> Schema<'a> {
    fn resolved(self, node: &'a Value, field: &'a str) -> Self {
        let reference = node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str());
        let type_name = reference.map_or("", |reference| reference.rsplit('/').next().unwrap());
        Self { node: if type_name.is_empty() { node } else { &self.all[type_name] }, type_name, field, ..self }
    }

    fn child(self, key: &str) -> Self {
        match self.node["properties"].as_object().and_then(|fields| fields.get_key_value(key)) {
            Some((name, node)) => self.resolved(node, name),
            None => self.resolved(&self.node["additionalProperties"], self.field),
        }
    }

    fn item(self) -> Self {
        self.resolved(&self.node["items"], self.field)
    }

    fn keys(self) -> Vec<&'a str> {
        let is_root = !self.node["x-kubernetes-group-version-kind"].is_null();
        let is_free = |key: &&str| !(LEFT_ALONE.contains(key) || is_root && matches!(*key, "apiVersion" | "kind"));
        match self.node["properties"].as_object() {
            _ if self.type_name.ends_with(".ObjectMeta") => vec!["labels", "annotations"],
            Some(fields) => fields.keys().map(String::as_str).filter(is_free).collect(),
            None if self.child("").type_name.ends_with(".Quantity") => vec!["cpu", "memory", "storage"],
            None => vec!["a", "b", "c"],
        }
    }

    /// Each map and list in a value, by its JSON pointer.
    fn places(self, value: &Value, at: &str, found: &mut Vec<(String, Self)>) {
        if let Some(map) = value.as_object() {
            found.push((at.into(), self));
            for key in self.keys().into_iter().filter(|key| map.contains_key(*key)) {
                self.child(key).places(&map[key], &format!("{at}/{key}"), found);
            }
        } else if let Some(items) = value.as_array() {
            found.push((at.into(), self));
            for (index, item) in items.iter().enumerate() {
                self.item().places(item, &format!("{at}/{index}"), found);
            }
        }
    }

    fn change(self, value: &mut Value, rng: &mut Rng) {
        if let Some(items) = value.as_array_mut() {
            match rng.usize(..4) {
                0 if !items.is_empty() => _ = items.remove(rng.usize(..items.len())),
                1 => items.reverse(),
                _ => items.insert(rng.usize(..=items.len()), self.item().draw(rng, 0)),
            }
            return;
        }
        let map = value.as_object_mut().unwrap();
        let (present, absent): (Vec<&str>, Vec<&str>) = self
            .keys()
            .into_iter()
            .filter(|key| !self.field.is_empty() || *key != "metadata")
            .partition(|key| map.contains_key(*key));
        let scalars: Vec<&str> =
            present.iter().copied().filter(|key| !map[*key].is_object() && !map[*key].is_array()).collect();
        let (removed, drawn) = match rng.usize(..10) {
            0..=2 => (None, rng.choice(scalars).or(rng.choice(absent))),
            3..=4 => (rng.choice(present), None),
            5..=6 => (None, rng.choice(absent)),
            7..=8 => (rng.choice(present), rng.choice(absent)),
            _ => return map.retain(|key, _| !present.contains(&key.as_str())),
        };
        map.retain(|key, _| Some(key.as_str()) != removed);
        map.extend(drawn.map(|key| (key.to_string(), self.child(key).draw(rng, 0))));
    }

    /// Values come from small pools, so that fields often refer to each other, and often go back to an earlier value.
    fn draw(self, rng: &mut Rng, depth: usize) -> Value {
        let pool = match (self.node["type"].as_str(), self.field) {
            _ if self.node["enum"].is_array() => self.node["enum"].clone(),
            _ if self.type_name.ends_with(".Quantity") => json!(["1", "0.5", "100m", "2"]),
            _ if self.node["format"] == "int-or-string" => json!([1, 80, "25%", "a"]),
            _ if self.node["format"] == "byte" => json!(["YWFh", "YmJi"]),
            (Some("array"), _) => return json!([self.item().draw(rng, depth)]),
            (Some("object"), _) => return self.draw_map(rng, depth).into(),
            (Some("boolean"), _) => json!([true, false]),
            (Some("integer"), _) => json!([0, 1, 2, 30, 80, 8080]),
            (_, "image") => json!(["app", "app:latest", "app:1", "app:2"]),
            (_, "clusterIP") => json!(["None"]),
            (_, "mountPath" | "devicePath") => json!(["/a", "/b", "/c"]),
            (_, "path") => json!(["/a", "a"]),
            _ => json!(["a", "b", "c"]),
        };
        rng.choice(pool.as_array().unwrap()).unwrap().clone()
    }

    fn draw_map(self, rng: &mut Rng, depth: usize) -> Map<String, Value> {
        let (known, optional) = (self.keys(), if depth < 3 { rng.usize(..=2) } else { 0 });
        let is_needed = |key: &&str| {
            matches!(*key, "name" | "image")
                || self.node["required"].as_array().is_some_and(|all| all.contains(&json!(key)))
        };
        let keys = known.iter().copied().filter(is_needed).chain(rng.choose_multiple(known.iter().copied(), optional));
        keys.collect::<Vec<_>>().into_iter().map(|key| (key.into(), self.child(key).draw(rng, depth + 1))).collect()
    }
}
