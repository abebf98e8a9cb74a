//! The plugin shows a policy the object that the server would: with its defaults, and without its zero values.

use fastrand::Rng;
use serde_json::{Value, json};

use super::oracle::{Server, ask_plugin, assert_none, documents, name, policy_for, rng, rounds, vary};
use crate::lab::{Lab, eventually};

/// No controller changes these once they are stored.
const LEFT_ALONE: [&str; 7] =
    ["ConfigMap", "Secret", "Service", "PodTemplate", "NetworkPolicy", "CronJob", "RoleBinding"];

fn zero_or_respelled(key: &str, value: &Value, rng: &mut Rng) -> Value {
    let amounts = [
        json!(1),
        json!(0.5),
        json!("1000m"),
        json!("1024Mi"),
        json!("1.5Gi"),
        json!("0.0001"),
        json!("12e6"),
        json!("1500k"),
    ];
    let images = [
        "a",
        "a:latest",
        "h:5000/a",
        "h:5000/a:1",
        "A",
        "a@sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    ];
    match value {
        _ if matches!(key, "cpu" | "memory" | "storage" | "sizeLimit" | "averageValue") => rng.choice(amounts).unwrap(),
        _ if key == "image" => rng.choice(images).unwrap().into(),
        Value::Bool(flag) => json!(!flag),
        Value::Number(_) => json!(0),
        Value::String(_) => json!(""),
        Value::Array(_) => json!([]),
        _ => json!({}),
    }
}

fn variant(sample: &Value, name: &str, rng: &mut Rng) -> Value {
    let mut object = sample.clone();
    // About four changes to an object, since most variants with more would be invalid.
    vary(&mut object, 2 + sample.to_string().matches("\":").count() / 5, rng, &zero_or_respelled);
    object["metadata"]["name"] = name.into();
    object
}

/// One for each value in the object, to say where it differs.
fn comparisons(path: &str, value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, field)| (format!("{path}['{key}']"), field)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (format!("{path}[{index}]"), item)).collect()
        }
        _ => return vec![format!("{path} == {value}")],
    };
    let size = format!("size({path}) == {}", children.len());
    children.iter().flat_map(|(path, child)| comparisons(path, child)).chain([size]).collect()
}

/// Each pair is a manifest and what the server made of it. An unknown value is equal to any, so the plugin may only
/// leave unchecked what the server picks itself.
fn assert_sees_the_same(lab: &Lab, pairs: &[(Value, Value)], flags: &str) {
    let ask = |pairs: &[&(Value, Value)], expressions: fn(&Value) -> Vec<String>| {
        let policies = pairs.iter().flat_map(|(manifest, stored)| {
            let validations = expressions(stored).iter().map(|source| json!({"expression": source})).collect();
            let [mut policy, binding] = policy_for(lab, name(manifest), validations);
            let mut rule = policy["spec"]["matchConstraints"]["resourceRules"][0].take();
            rule["resourceNames"] = json!([name(manifest)]);
            policy["spec"]["matchConstraints"] = json!({"resourceRules": [rule]});
            [policy, binding]
        });
        let manifests: Vec<Value> = pairs.iter().map(|(manifest, _)| manifest.clone()).collect();
        ask_plugin(lab, &policies.collect::<Vec<_>>(), &manifests, flags)
    };
    let said = ask(&pairs.iter().collect::<Vec<_>>(), |stored| vec![format!("object == {stored}"), "false".into()]);
    for (name, said) in &said {
        assert!(!said.errors.is_empty(), "the policy was not run on {name}");
        assert!(!said.unchecked.iter().any(|reason| reason.contains("are not known")), "{name}: {said:?}");
    }
    let different: Vec<_> = pairs.iter().filter(|(manifest, _)| said[name(manifest)].errors.len() > 1).collect();
    println!("{} objects", pairs.len());
    if !different.is_empty() {
        let details = ask(&different[..different.len().min(40)], |stored| comparisons("object", stored));
        assert_none(
            &details.iter().map(|(name, said)| format!("{name}: {:?}", said.errors)).collect::<Vec<_>>(),
            pairs.len(),
        );
    }
}

/// Without what is random, or long and never known.
fn comparable(mut stored: Value) -> Value {
    stored["metadata"]["managedFields"] = json!([]);
    let text = stored.to_string();
    let mut parts = text.split("kube-api-access-");
    let first = parts.next().unwrap().to_string();
    serde_json::from_str(&parts.fold(first, |text, part| format!("{text}kube-api-access-xxxxx{}", &part[5..]))).unwrap()
}

fn samples(lab: &Lab) -> Vec<Value> {
    eventually("the namespace has its account", || lab.exists("serviceaccount/default"));
    let mut samples = documents(lab, include_str!("samples.yaml"));
    for sample in &mut samples {
        sample["metadata"]["namespace"] = lab.ns.as_str().into();
    }
    samples
}

#[test]
fn a_new_object_is_seen_as_the_server_stores_it() {
    let (lab, mut rng) = (Lab::new(), rng());
    let server = Server::of(&lab);
    let mut pairs = Vec::new();
    for (index, sample) in samples(&lab).into_iter().enumerate() {
        let stored = server.try_out(&sample).body.unwrap();
        for round in 0..rounds(10) {
            let manifest = variant(
                &sample,
                &format!("{}-{}-{index}-{round}", lab.ns, sample["kind"].as_str().unwrap().to_lowercase()),
                &mut rng,
            );
            pairs.extend(server.try_out(&manifest).body.map(|stored| (manifest, comparable(stored))));
        }
        pairs.push((sample, comparable(stored)));
    }
    assert!(pairs.len() > rounds(100), "only {} objects were valid", pairs.len());
    assert_sees_the_same(&lab, &pairs, "");
}

#[test]
fn an_update_keeps_what_others_have_set() {
    let (lab, mut rng) = (Lab::new(), rng());
    let server = Server::of(&lab);
    let mut pairs = Vec::new();
    let samples = samples(&lab).into_iter().filter(|sample| LEFT_ALONE.contains(&sample["kind"].as_str().unwrap()));
    for (index, sample) in samples.filter(|sample| sample["spec"]["type"].is_null()).enumerate() {
        for round in 0..rounds(5) {
            let name = format!("{}-{index}-{round}", sample["kind"].as_str().unwrap().to_lowercase());
            let [first, mut foreign, second] = [(); 3].map(|()| variant(&sample, &name, &mut rng));
            // An object with no fields has no `managedFields`, and then the plugin takes it for one from a file.
            if !server
                .apply(&first, "fieldManager=weft")
                .body
                .is_ok_and(|stored| stored["metadata"]["managedFields"].is_array())
            {
                continue;
            }
            foreign["metadata"]["labels"] = json!({"theirs": "kept"});
            if rng.bool() {
                server.apply(&foreign, "fieldManager=other");
            }
            pairs.extend(server.try_out(&second).body.map(|stored| (second, comparable(stored))));
        }
    }
    assert!(pairs.len() > rounds(8), "only {} updates were valid", pairs.len());
    assert_sees_the_same(&lab, &pairs, "--cluster");
}
