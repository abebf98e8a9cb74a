//! Damages sound objects at random, and asks both `weft check` and the server about each result.
//!
//! `WEFT_DAMAGE_SEED` and `WEFT_DAMAGE_TRIALS` make another run, or a longer one.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::api::{Api, version_path};
use crate::lab::Lab;

/// The share of the server's refusals that `check` has to find.
const TARGET: f64 = 0.9;
const CRD: &str = "CustomResourceDefinition";

#[derive(Default)]
pub struct Comparison {
    trials: usize,
    refused: usize,
    missed: Vec<String>,
    false_errors: Vec<String>,
}

struct Trial {
    object: Value,
    damage: String,
}

impl Comparison {
    /// The CRDs among the `objects` get installed.
    pub fn of(lab: &Lab, mut objects: Vec<Value>, trials: usize) -> Self {
        let setting = |name: &str| std::env::var(name).ok().map(|text| text.parse::<usize>().unwrap());
        let mut random = Rng::with_seed(setting("WEFT_DAMAGE_SEED").unwrap_or(1) as u64);
        for object in objects.iter_mut().filter(|object| object["metadata"]["namespace"].is_string()) {
            object["metadata"]["namespace"] = lab.ns.as_str().into();
        }
        let crds: Vec<&Value> = objects.iter().filter(|object| object["kind"] == CRD).collect();
        let documents = |objects: &mut dyn Iterator<Item = &Value>| {
            objects.map(|object| format!("---\n{object}\n")).collect::<String>()
        };
        lab.bytes("crds.yaml", documents(&mut crds.iter().copied()).as_bytes());
        lab.kubectl("create -f crds.yaml");
        lab.kubectl("wait -f crds.yaml --for condition=Established --timeout 90s");

        let trial = |number| damaged(renamed(&objects[random.usize(..objects.len())], number), &mut random);
        let trials: Vec<Trial> = (0..setting("WEFT_DAMAGE_TRIALS").unwrap_or(trials)).map(trial).collect();
        lab.bytes("damaged.yaml", documents(&mut trials.iter().map(|trial| &trial.object)).as_bytes());
        lab.pipeline("without: [namespace, labels, annotations]");
        let report = lab.weft("check -f damaged.yaml --crds crds.yaml --plugins p -o json").exits(1).json();
        assert_eq!(report["objects"], trials.len(), "{}", report["findings"][0]);
        let errors = report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] == "error");
        let by_line: HashMap<u64, &Value> =
            errors.map(|finding| (finding["line"].as_u64().unwrap(), finding)).collect();

        let (mut server, mut comparison) = (Server { api: Api::of(lab), resources: HashMap::new() }, Self::default());
        for (Trial { object, damage }, line) in trials.iter().zip((2..).step_by(2)) {
            let refusal = server.refusal(object);
            comparison.trials += 1;
            comparison.refused += usize::from(refusal.is_some());
            match (refusal, by_line.get(&line)) {
                (Some(refusal), None) => comparison.missed.push(format!("{damage}: {refusal:.400}")),
                (None, Some(error)) => {
                    comparison.false_errors.push(format!("{damage}: {} {}", error["path"], error["message"]))
                }
                _ => {}
            }
        }
        comparison
    }

    #[track_caller]
    pub fn assert_agrees(&self) {
        let Self { trials, refused, missed, false_errors } = self;
        let caught = (refused - missed.len()) as f64 / *refused as f64;
        missed.iter().for_each(|miss| eprintln!("missed: {miss}"));
        eprintln!(
            "{trials} damaged objects: the server refused {refused}, check found {:.1}% of those, and gave {} false errors",
            caught * 100.0,
            false_errors.len()
        );
        assert!(false_errors.is_empty(), "the server accepts these:\n{}", false_errors.join("\n"));
        assert!(caught >= TARGET && (trials / 4..trials * 9 / 10).contains(refused));
    }
}

struct Server {
    api: Api,
    resources: HashMap<String, Value>,
}

impl Server {
    /// A strict dry run of the request that `weft apply` would send.
    fn refusal(&mut self, object: &Value) -> Option<String> {
        let (root, metadata) = (version_path(object["apiVersion"].as_str().unwrap()), &object["metadata"]);
        let listed = self.resources.entry(root.clone()).or_insert_with(|| self.api.get(&root).unwrap());
        let resource =
            listed["resources"].as_array().unwrap().iter().find(|resource| resource["kind"] == object["kind"]).unwrap();
        let home =
            metadata["namespace"].as_str().map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        let path =
            format!("{root}{home}/{}/{}", resource["name"].as_str().unwrap(), metadata["name"].as_str().unwrap());
        let query = "dryRun=All&fieldValidation=Strict&fieldManager=test";
        self.api.send("PATCH", &format!("{path}?{query}"), "apply-patch+yaml", object).err()
    }
}

/// A copy with a name of its own, so that one run can check them all.
fn renamed(object: &Value, number: usize) -> Value {
    let mut object = object.clone();
    let name = object["metadata"]["name"].as_str().unwrap().to_string();
    object["metadata"]["name"] = match (object["kind"].as_str().unwrap(), name.split_once('.')) {
        (CRD | "APIService", Some((first, group))) => {
            object["spec"]["group"] = format!("t{number}.{group}").into();
            format!("{first}.t{number}.{group}")
        }
        _ => format!("{:.40}t{number}", name),
    }
    .into();
    object
}

fn places(value: &Value, at: String, found: &mut Vec<String>) {
    let escaped = |key: &str| key.replace('~', "~0").replace('/', "~1");
    value
        .as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, child)| places(child, format!("{at}/{}", escaped(key)), found));
    value
        .as_array()
        .into_iter()
        .flatten()
        .zip(0..)
        .for_each(|(item, index)| places(item, format!("{at}/{index}"), found));
    // Weft reads no object without these.
    if !["", "/apiVersion", "/kind", "/metadata", "/metadata/namespace"].contains(&at.as_str()) {
        found.push(at);
    }
}

fn damaged(mut object: Value, random: &mut Rng) -> Trial {
    let mut found = Vec::new();
    places(&object, String::new(), &mut found);
    let at = random.choice(found).unwrap();
    let (parent, key) = at.rsplit_once('/').unwrap();
    let (old, key) = (object.pointer(&at).unwrap().clone(), key.replace("~1", "/").replace("~0", "~"));
    let way = if at == "/metadata/name" { 6 } else { random.u8(..8) };
    let what = match (way, object.pointer_mut(parent).unwrap()) {
        (0, Value::Object(map)) => {
            let misspelt =
                random.choice([format!("{key}s"), key.to_uppercase(), key.chars().skip(1).collect()]).unwrap();
            map.shift_remove(&key);
            map.insert(misspelt.clone(), old);
            format!("renamed to {misspelt}")
        }
        (0, Value::Array(items)) => {
            items.push(old);
            "repeated".into()
        }
        (1 | 2, parent) => {
            parent.as_object_mut().map(|map| map.shift_remove(&key));
            parent.as_array_mut().map(|items| items.remove(key.parse().unwrap()));
            "removed".into()
        }
        _ => {
            let new = match old.as_str() {
                Some(name) if at == "/metadata/name" => {
                    format!("{name}{}", random.choice(["_", "X", "-", ".x"]).unwrap()).into()
                }
                _ if way == 3 => of_another_type(&old, random),
                _ => of_the_same_type(&old, random),
            };
            *object.pointer_mut(&at).unwrap() = new.clone();
            format!("set to {:.60}", new.to_string())
        }
    };
    Trial { damage: format!("{} {at} {what}", object["kind"].as_str().unwrap()), object }
}

fn of_another_type(old: &Value, random: &mut Rng) -> Value {
    let others =
        [json!(old.to_string()), json!([old]), json!({"key": old}), json!(7), json!(true), json!(1.5), Value::Null];
    random.choice(others).unwrap()
}

fn of_the_same_type(old: &Value, random: &mut Rng) -> Value {
    match old {
        Value::String(text) => {
            let others = [
                String::new(),
                text.to_uppercase(),
                text.to_lowercase() + "x",
                "Not valid!".into(),
                "x".repeat(300),
                format!("-{text}"),
                format!("{text}/.."),
                "8080".into(),
            ];
            random.choice(others).unwrap().into()
        }
        Value::Number(_) => random.choice([-1, 0, 2, 101, 70_000, 1i64 << 33]).unwrap().into(),
        Value::Bool(flag) => (!flag).into(),
        Value::Array(_) => json!([]),
        _ => json!({}),
    }
}
