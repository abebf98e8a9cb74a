//! Weft reads a file as kubectl does, and kubectl reads Weft's output as the same values.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::HEAD;

pub const BARE: &str = "without: [namespace, labels, annotations, services, pvc, finalizers, hpa]";

/// The objects that kubectl finds in a file or a directory.
pub fn as_kubectl_reads(lab: &Lab, path: &str) -> Vec<Value> {
    let read = lab.kubectl(&format!("label --local -R -f {path} absent- -o json"));
    let documents = serde_json::Deserializer::from_str(&read.out).into_iter::<Value>().map(Result::unwrap);
    let mut objects: Vec<Value> = documents.collect();
    objects.iter_mut().for_each(drop_empty_labels);
    objects
}

/// `kubectl label` leaves an empty map behind.
pub fn drop_empty_labels(object: &mut Value) {
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, value| key != "labels" || value.as_object().is_some_and(|labels| !labels.is_empty()));
}

#[test]
fn values_are_those_that_kubectl_reads_before_and_after() {
    let long = format!("args:\n- >\n  {}\\\n    deeper\n", "x".repeat(150));
    let cases = [
        (r#"{a: "on", b: "no", c: "y", d: "Off"}"#, json!({"a": "on", "b": "no", "c": "y", "d": "Off"})),
        ("[yes, y, n, Off]", json!([true, true, false, false])),
        (r#"[0644, 0o644, "0644"]"#, json!([420, 420, "0644"])),
        (r#"rev: "4817e21""#, json!({"rev": "4817e21"})),
        ("mac: 52:54:00:12:34:56\nat: 12:30", json!({"mac": "52:54:00:12:34:56", "at": "12:30"})),
        ("since: 2031-03-09", json!({"since": "2031-03-09"})),
        ("enum:\n- =\n- =~", json!({"enum": ["=", "=~"]})),
        ("l: &d {a: p, b: q}\nm: {<<: *d, b: r}", json!({"l": {"a": "p", "b": "q"}, "m": {"a": "p", "b": "r"}})),
        ("v: |\n  one\n  ---\n  two\n", json!({"v": "one\n---\ntwo\n"})),
        (&long, json!({"args": [format!("{}\\\n  deeper\n", "x".repeat(150))]})),
        ("replicas: 2 # owner: payments\ntext: 'a # b'", json!({"replicas": 2, "text": "a # b"})),
        (
            "[08, 0x1F, 1_000, 1e3, oN, ~, 9007199254740993, 0.5]",
            json!([8, 31, 1000, 1000, "oN", null, 9007199254740993u64, 0.5]),
        ),
        ("{1: a, true: b, 1.5: c}", json!({"1": "a", "true": "b", "1.5": "c"})),
        (
            "[!!str 1, !!binary aGk=, '', \"\\e\\u2028\", ' x ', é]",
            json!(["1", "hi", "", "\u{1b}\u{2028}", " x ", "é"]),
        ),
    ];
    let lab = Lab::offline();
    let indented = |text: &str| text.lines().map(|line| format!("  {line}\n")).collect::<String>();
    let documents = cases.iter().enumerate().map(|(index, (text, _))| {
        format!("---\n{}spec:\n{}", HEAD.replace("t}", &format!("t{index}}}")), indented(text))
    });
    lab.pipeline(BARE).file("in.yaml", documents.collect::<String>());
    let output = lab
        .weft("render -f in.yaml --plugins p")
        .ok()
        .prints(&[r#"a: "on""#, r#"at: "12:30""#, r#"- "=""#])
        .never_says(&["<<", "owner"]);
    lab.file("out.yaml", &output.out);
    let expected: Vec<Value> = cases.into_iter().map(|(_, value)| value).collect();
    for objects in
        [lab.render(&output.out, "--plugins p"), as_kubectl_reads(&lab, "in.yaml"), as_kubectl_reads(&lab, "out.yaml")]
    {
        assert_eq!(objects.iter().map(|object| object["spec"].clone()).collect::<Vec<_>>(), expected);
    }
}
