//! Fuzzes the stored formats, through the commands that read them. tests/fuzz has the other parsers.

#[path = "../../host/src/manifest/hash.rs"]
#[allow(dead_code, reason = "only a plan's checksum is needed")]
mod hash;
#[path = "../fuzz/mutate.rs"]
mod mutate;

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};

use self::mutate::Input;
use crate::lab::{Lab, Ran};
use crate::objects::{config_map, package, secret};

/// A release of a package with two revisions, and a plan of a third.
fn stored() -> Lab {
    let lab = Lab::new();
    package(
        &lab,
        "p",
        "parameters: {size: {type: integer, default: 1}}\ncomponents: [{name: a, path: a.yaml.j2}, {name: b, path: b.yaml, dependsOn: [a]}]",
    );
    lab.file("p/a.yaml.j2", config_map("a", "k: '{{ size }}'")).file("p/b.yaml", secret("b", "k: word"));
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

/// Each ConfigMap and Secret, which includes the record, with the version that any write would change.
fn versions(lab: &Lab) -> Vec<String> {
    let listed = lab.kubectl(
        "get configmaps,secrets --no-headers -o custom-columns=:kind,:metadata.name,:metadata.resourceVersion",
    );
    let lines = listed.out.lines().filter(|line| !line.contains("kube-root-ca.crt"));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// A command may succeed, or exit with 2 and an error.
#[track_caller]
fn outcome(ran: &Ran, damage: &str) -> Input {
    if ran.code == Some(0) {
        return Input::Accepted;
    }
    assert!(ran.code == Some(2) && ran.err.contains("error: "), "{damage} gave {ran}");
    Input::Refused
}

fn packed_record(lab: &Lab) -> Vec<u8> {
    BASE64_STANDARD.decode(lab.get("secret/weft.r")["data"]["record"].as_str().unwrap()).unwrap()
}

fn store_packed(lab: &Lab, packed: &[u8]) {
    lab.patch("secret/weft.r", &format!("data: {{record: '{}'}}", BASE64_STANDARD.encode(packed)));
}

/// Returns the record, and a function that stores another in its place.
pub fn record_of(lab: &Lab) -> (Value, impl Fn(&Value)) {
    let store = |record: &Value| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(record.to_string().as_bytes()).unwrap();
        store_packed(lab, &encoder.finish().unwrap());
    };
    (serde_json::from_reader(flate2::read::GzDecoder::new(packed_record(lab).as_slice())).unwrap(), store)
}

/// A record that does not open stops every command that would write.
#[track_caller]
fn a_writing_command_is_refused(lab: &Lab, rng: &mut Rng, damage: &str) {
    let command = rng.choice(["apply r -f p --yes", "apply --plan plan.json", "rollback r --yes", "delete r --yes"]);
    let ran = lab.capped(&format!("weft {}", command.unwrap()));
    assert!(outcome(&ran, damage) == Input::Refused && ran.err.contains("record"), "{damage} gave {ran}");
}

#[test]
fn a_record_with_damaged_bytes_means_the_same_or_is_refused_without_a_write() {
    let lab = stored();
    let (packed, history) = (packed_record(&lab), lab.weft("history r -o json").ok().out);
    mutate::run(8, |rng| {
        // Gzip's checksum covers everything but the header, so aim at each end as often as at the middle.
        let places = [4..10, 4..10, 10..packed.len() - 8, packed.len() - 8..packed.len()];
        let (place, mut damaged) = (rng.choice(places).unwrap(), packed.clone());
        let at = rng.usize(place);
        let damage = if rng.u8(0..4) == 0 {
            damaged.truncate(at);
            format!("a cut at byte {at} of {}", packed.len())
        } else {
            damaged[at] ^= 1 << rng.u8(0..8);
            format!("a flipped bit in byte {at} of {}", packed.len())
        };
        store_packed(&lab, &damaged);
        let (before, ran) = (versions(&lab), lab.capped("weft history r -o json"));
        let opened = outcome(&ran, &damage);
        match opened {
            Input::Accepted => assert_eq!(ran.out, history, "{damage}"),
            Input::Refused => a_writing_command_is_refused(&lab, rng, &damage),
        }
        assert_eq!(versions(&lab), before, "{damage}");
        opened
    });
}

#[test]
fn a_record_with_a_changed_value_is_read_as_written_or_refused_without_a_write() {
    let lab = stored();
    let (record, store) = record_of(&lab);
    let facts = |revisions: &Value, number: &str| -> Vec<Value> {
        let facts = |of: &Value| {
            json!([of[number], of["outcome"], of["time"], of["version"], of["message"], of["package"]["name"]])
        };
        revisions.as_array().unwrap().iter().map(facts).collect()
    };
    mutate::run(12, |rng| {
        let mut damaged = record.clone();
        let damage = damage(rng, &mut damaged);
        store(&damaged);
        let (before, history) = (versions(&lab), lab.capped("weft history r -o json"));
        let opened = outcome(&history, &damage);
        match opened {
            Input::Accepted => {
                assert_eq!(facts(&history.json(), "revision"), facts(&damaged["revisions"], "number"), "{damage}")
            }
            Input::Refused => a_writing_command_is_refused(&lab, rng, &damage),
        }
        // Without `--yes`, none of these may write.
        let command = rng.choice(["status r", "list", "rollback r", "delete r", "plan r -f p --reuse-values"]).unwrap();
        outcome(&lab.capped(&format!("weft {command}")), &damage);
        assert_eq!(versions(&lab), before, "{damage}");
        opened
    });
}

#[test]
fn a_changed_plan_with_a_right_checksum_does_what_was_planned_or_is_refused_without_a_write() {
    let lab = stored();
    let contents = || {
        let items = lab.get("configmaps,secrets -l !weft.dev/record")["items"].take();
        let own = items.as_array().unwrap().iter().filter(|item| item["metadata"]["name"] != "kube-root-ca.crt");
        let content = |item: &Value| {
            let metadata = ["name", "labels", "annotations"].map(|key| &item["metadata"][key]);
            json!([item["kind"], metadata, item["data"]])
        };
        own.map(content).collect::<Vec<_>>()
    };
    let plan_again = || {
        lab.weft("apply r -f p --yes --set size=2").ok();
        lab.weft("plan r -f p --out plan.json --set size=3").ok();
    };
    lab.weft("apply --plan plan.json").ok();
    let planned = contents();
    assert_eq!(lab.get("configmap/a")["data"]["k"], "3");
    plan_again();
    mutate::run(12, |rng| {
        let mut damaged: Value = serde_json::from_slice(&std::fs::read(lab.path("plan.json")).unwrap()).unwrap();
        damaged.as_object_mut().unwrap().shift_remove("checksum");
        let damage = damage(rng, &mut damaged);
        damaged["checksum"] = hash::of(&damaged).into();
        let before = versions(&lab);
        let ran = lab
            .bytes("damaged.json", damaged.to_string().as_bytes())
            .capped("weft apply --plan damaged.json --timeout 20s");
        let applied = outcome(&ran, &damage);
        match applied {
            Input::Accepted => {
                assert_eq!(contents(), planned, "{damage}");
                plan_again();
            }
            Input::Refused => assert_eq!(versions(&lab), before, "{damage} gave {ran}"),
        }
        applied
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
