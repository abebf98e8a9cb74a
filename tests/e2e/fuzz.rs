//! Fuzzes the stored formats, through the commands that read them. tests/fuzz has the other parsers.

#[path = "../../host/src/manifest/hash.rs"]
#[allow(dead_code, reason = "only a plan's checksum is needed")]
mod hash;
#[path = "../fuzz/mutate.rs"]
#[allow(clippy::print_stderr)]
mod mutate;

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::lab::{Lab, Ran};
use crate::objects::{config_map, package, secret};

/// A release of a package with two revisions, and a plan of a third.
fn stored() -> Lab {
    let lab = Lab::new();
    package(
        &lab,
        "p",
        "parameters: {size: {type: integer, default: 1}}\ncomponents: [{name: a, path: a.yaml}, {name: b, path: b.yaml, dependsOn: [a]}]",
    );
    lab.file("p/a.yaml", config_map("a", "k: v")).file("p/b.yaml", secret("b", "k: word"));
    for arguments in ["apply r --yes", "apply r --yes --set size=2", "plan r --out plan.json --set size=3"] {
        lab.weft(&format!("{arguments} -f p")).ok();
    }
    lab
}

/// Changes one value, mostly to another of its type so that the whole still parses. Returns what it did.
fn damage(rng: &mut Rng, whole: &mut Value) -> String {
    fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
        value.as_object().into_iter().flatten().for_each(|(key, child)| {
            pointers(child, format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")), found)
        });
        value
            .as_array()
            .into_iter()
            .flatten()
            .zip(0..)
            .for_each(|(item, index)| pointers(item, format!("{at}/{index}"), found));
        found.extend((!at.is_empty()).then_some(at));
    }
    let mut found = Vec::new();
    pointers(whole, String::new(), &mut found);
    let at = rng.choice(found).unwrap();
    let value = whole.pointer_mut(&at).unwrap();
    *value = match value.take() {
        _ if rng.u8(0..8) == 0 => rng.choice([Value::Null, json!([]), json!({}), json!(-1)]).unwrap(),
        Value::Number(_) => rng.choice([0, 2, u64::from(u32::MAX), u64::MAX / 4, u64::MAX]).unwrap().into(),
        Value::String(text) => mutate::text(rng, &[&text, "", "a", "b"]).into(),
        Value::Bool(is_so) => (!is_so).into(),
        Value::Array(items) if rng.bool() => [items.clone(), items].concat().into(),
        Value::Array(items) => items.into_iter().skip(1).collect(),
        other => json!([other]),
    };
    format!("{at} = {:.200}", value.to_string())
}

#[track_caller]
fn ends_cleanly(ran: &Ran, damage: &str) {
    assert!(ran.code == Some(0) || ran.code == Some(2) && ran.err.contains("error: "), "{damage} gave {ran}");
}

/// Returns the record, and a function that stores another in its place.
fn record_of(lab: &Lab) -> (Value, impl Fn(&Value)) {
    let packed = BASE64_STANDARD.decode(lab.get("secret/weft.r")["data"]["record"].as_str().unwrap()).unwrap();
    let store = |record: &Value| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(record.to_string().as_bytes()).unwrap();
        lab.patch("secret/weft.r", &format!("data: {{record: {}}}", BASE64_STANDARD.encode(encoder.finish().unwrap())));
    };
    (serde_json::from_reader(flate2::read::GzDecoder::new(packed.as_slice())).unwrap(), store)
}

#[test]
fn a_damaged_record_is_used_or_refused() {
    let lab = stored();
    let (record, store) = record_of(&lab);
    mutate::run(12, |rng| {
        let mut damaged = record.clone();
        let damage = damage(rng, &mut damaged);
        store(&damaged);
        let command = rng.choice(["status r", "list", "rollback r", "delete r", "plan r -f p --reuse-values"]).unwrap();
        ends_cleanly(&lab.capped(&format!("weft {command}")), &damage);
    });
}

#[test]
fn a_damaged_plan_with_a_right_checksum_is_applied_or_refused() {
    let lab = stored();
    let (mut plan, (record, store)): (Value, _) =
        (serde_json::from_slice(&std::fs::read(lab.path("plan.json")).unwrap()).unwrap(), record_of(&lab));
    plan.as_object_mut().unwrap().remove("checksum");
    mutate::run(12, |rng| {
        let mut damaged = plan.clone();
        let damage = damage(rng, &mut damaged);
        damaged["checksum"] = hash::of(&damaged).into();
        let ran = lab
            .bytes("damaged.json", damaged.to_string().as_bytes())
            .capped("weft apply --plan damaged.json --timeout 20s");
        ends_cleanly(&ran, &damage);
        if ran.code == Some(0) {
            store(&record);
        }
    });
}

#[test]
fn a_record_whose_counts_are_absurd_is_called_damaged() {
    let lab = stored();
    let (record, store) = record_of(&lab);
    for at in ["/revisions/1/package/placement/0/1", "/revisions/0/objects/parts"] {
        let mut damaged = record.clone();
        *damaged.pointer_mut(at).unwrap() = (u64::MAX / 4).into();
        store(&damaged);
        for command in ["weft status r", "weft apply r -f p --yes"] {
            lab.capped(command).fails(&["record", "damaged"]);
        }
    }
}
