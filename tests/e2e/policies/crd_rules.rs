//! A CRD's `x-kubernetes-validations`.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::oracle::{Server, ask_plugin, assert_none, documents, name, rng, rounds, vary};
use crate::lab::{Lab, eventually};

fn other_value(key: &str, value: &Value, rng: &mut Rng) -> Value {
    let choices = match (key, value) {
        ("timeout", _) => json!(["30s", "2h", "1d", "1h30m"]),
        ("from" | "until", _) => json!(["2020-01-01T00:00:00Z", "2030-06-01T12:00:00.5+02:00"]),
        ("day", _) => json!(["2024-02-29", "2025-01-05"]),
        ("blob", _) => json!(["aGk=", "aGVsbG8="]),
        ("surge", _) => json!([1, 50, "10%", "many"]),
        ("ratio", _) => json!([1, 0.25, 2.5]),
        ("note", _) => json!([null, "x"]),
        (_, Value::Number(_)) => json!([0, 1, 7, 20]),
        (_, Value::String(_)) => json!(["", "a", "kube-system"]),
        (_, Value::Array(items)) => json!([items.iter().rev().collect::<Vec<_>>(), items[1..], []]),
        _ => json!([{}]),
    };
    rng.choice(choices.as_array().unwrap()).unwrap().clone()
}

/// From `spec.ports[0].limits[a]`.
fn pointer(field: &str) -> String {
    field.split(['.', '[', ']']).filter(|key| !["", "<nil>"].contains(key)).map(|key| format!("/{key}")).collect()
}

/// Returns every message that the server gave.
fn compare(lab: &Lab, server: &Server, crd: &Value, objects: &[Value], flags: &str) -> String {
    let said = ask_plugin(lab, std::slice::from_ref(crd), objects, flags);
    let (mut differences, mut seen) = (Vec::new(), String::new());
    for object in objects {
        let (answer, said) = (server.try_out(object), &said[name(object)]);
        let causes = answer.body.as_ref().err().map_or(Vec::new(), |status| {
            status["details"]["causes"].as_array().unwrap_or_else(|| panic!("{status}")).clone()
        });
        if causes.iter().any(|cause| cause["message"].as_str().unwrap().contains("rules were not checked")) {
            continue;
        }
        let errors: BTreeSet<(String, &str)> = causes
            .iter()
            .map(|cause| (pointer(cause["field"].as_str().unwrap()), cause["message"].as_str().unwrap()))
            .collect();
        let warnings = answer.warnings.iter().filter_map(|warning| warning.split_once(": "));
        let warnings: BTreeSet<(String, &str)> = warnings.map(|(field, message)| (pointer(field), message)).collect();
        // The server puts the reason and the value before the message.
        let agree = |expected: &BTreeSet<(String, &str)>, found: &[(String, String)]| {
            let is_found = |(at, message): &(String, &str)| {
                found.iter().any(|own| own.0 == *at && message.ends_with(&format!(": {}", own.1)))
            };
            expected.len() == found.len() && expected.iter().all(is_found)
        };
        if !agree(&errors, &said.errors) || !agree(&warnings, &said.warnings) || !said.unchecked.is_empty() {
            differences.push(format!("{object}\n  server: {errors:?} {warnings:?}\n  plugin: {said:?}"));
        }
        seen.extend(errors.iter().map(|(_, message)| *message).chain(warnings.first().map(|_| "ratcheted")));
    }
    println!("{} objects", objects.len());
    assert_none(&differences, objects.len());
    seen
}

#[test]
fn rules_fail_where_and_as_they_do_on_the_server() {
    let (lab, mut rng) = (Lab::new(), rng());
    let server = Server::of(&lab);
    let [crd, sample] = &documents(&lab, include_str!("crd_rules.yaml"))[..] else {
        panic!("expected a CRD and an object")
    };
    let mut generate = |index: usize| {
        let mut object = sample.clone();
        vary(&mut object["spec"], 6, &mut rng, &other_value);
        object["metadata"]["name"] = format!("w{index}").into();
        object
    };
    // Objects are stored before the CRD has its rules, so that some are invalid when they are updated.
    let lenient = crd.to_string().replace("x-kubernetes-validations", "ignored");
    lab.run("kubectl create --validate=false -f -", &lenient).ok();
    eventually("the kind is served", || server.try_out(sample).body.is_ok());
    for index in 0..rounds(60) {
        server.store(&generate(index), "weft");
    }
    server.store(crd, "test");
    let mut invalid = sample.clone();
    invalid["spec"]["min"] = 99.into();
    eventually("the rules are in force", || server.try_out(&invalid).body.is_err());

    let mut seen = compare(&lab, &server, crd, &(rounds(60)..rounds(160)).map(&mut generate).collect::<Vec<_>>(), "");
    seen += &compare(&lab, &server, crd, &(0..rounds(60)).map(&mut generate).collect::<Vec<_>>(), "--cluster");
    let text = crd.to_string();
    let messages = text.split(r#""message":""#).skip(1).map(|rest| rest.split('"').next().unwrap());
    for message in messages.chain(["ratcheted", "failed rule", "evaluating rule", "did not match a supported"]) {
        assert!(seen.contains(message), "no object gave {message:?}");
    }
}
