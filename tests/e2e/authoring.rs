//! `weft plugin test` and `validate`, on the probe plugins.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{Lab, Ran};
use crate::objects::{config_map, secret};
use crate::tier::probe;

const PROBE: &str = "target/guests/wasm32-unknown-unknown/plugin/probe.wasm";

/// The name and the text of each check that failed.
fn failures(ran: &Ran) -> Vec<(String, String)> {
    let failure = |check: &Value| Some((check["name"].as_str()?.into(), check["failure"].as_str()?.into()));
    ran.json()["checks"].as_array().unwrap().iter().filter_map(failure).collect()
}

/// A plugin's folder, `mark`, whose one case sets `/data/k` to `v`.
fn lab_with_a_case() -> Lab {
    let lab = Lab::offline();
    lab.copy(PROBE, "mark/mark.wasm").file("mark/tests/sets/input.yaml", config_map("c", ""));
    lab.file(
        "mark/tests/sets/step.yaml",
        "select: {kinds: [ConfigMap]}\nconfig: {write: [/data], do: [{set: [/data/k, v]}]}",
    );
    lab
}

#[test]
fn a_case_is_written_by_update_and_then_holds_the_plugin_to_it() {
    let lab = lab_with_a_case();
    lab.weft("plugin test mark").exits(1).prints(&["neither expected.yaml nor error.txt"]);
    lab.weft("plugin test mark --update").ok().prints(&["updated tests/sets"]);
    assert!(
        fs::read_to_string(lab.path("mark/tests/sets/expected.yaml")).unwrap().ends_with("name: c\ndata:\n  k: v\n")
    );
    lab.file("mark/tests/sets/expected.yaml", config_map("c", "k: v")).weft("plugin test mark/tests/sets").ok();
    lab.file("mark/tests/sets/expected.yaml", config_map("c", "k: other"))
        .weft("plugin test")
        .exits(1)
        .prints(&["-  k: other\n      +  k: v"]);

    lab.file("mark/tests/refuses/input.yaml", config_map("c", ""))
        .file("mark/tests/refuses/step.yaml", "config: {do: [{error: no thanks}]}");
    lab.file("mark/tests/refuses/error.txt", "\u{feff}no thanks\r\n")
        .weft("plugin test mark refus")
        .ok()
        .prints(&["1 passed"]);
    for (expected, complaint) in [("yes please", "expects `yes please`"), ("\n", "is empty")] {
        lab.file("mark/tests/refuses/error.txt", expected).weft("plugin test mark refus").exits(1).prints(&[complaint]);
    }
    lab.file("mark/tests/refuses/step.yaml", "confg: {}")
        .weft("plugin test mark refus --update")
        .exits(1)
        .prints(&["step.yaml:1", "confg"]);
    lab.weft("plugin test mark absent").exits(1);
    lab.file("empty/README", "").weft("plugin test empty").exits(1).prints(&["found no test case"]);
}

#[test]
fn failures_are_reported_for_ci_systems_with_text_as_text() {
    let lab = lab_with_a_case();
    lab.file("mark/tests/a<b>,c/input.yaml", secret("s", "k: canary-one"))
        .file("mark/tests/a<b>,c/expected.yaml", secret("s", "k: canary-two"));
    lab.file("mark/tests/sets/expected.yaml", config_map("c", r#"k: "100%\n::warning::x\n""#));
    let run = |format: &str| lab.weft(&format!("plugin test mark -o {format}")).exits(1).never_says(&["canary"]);
    assert_eq!(run("json").json()["failed"], 2);
    run("junit").prints(&[r#"failures="2""#, r#"name="tests/a&lt;b&gt;,c""#]);
    let annotations = run("github").prints(&["::error file=mark/tests/a<b>%2Cc/expected.yaml,title=", "100%25%0A"]).out;
    assert_eq!(annotations.lines().count(), 3);
}

#[test]
fn validate_names_what_is_wrong_with_a_plugin() {
    let cases: [(&str, &str, &[&str]); 8] = [
        ("{set: [/metadata/finalizers/-, again]}", "idempotent", &["/metadata/finalizers/1", "kind: Deployment"]),
        ("{today: /metadata/annotations/day}", "deterministic", &["/metadata/annotations/day", "clock"]),
        ("{random: /metadata/annotations/dice}", "deterministic", &["generates"]),
        ("{unwrap: /metadata/labels}", "copes", &["/metadata/labels is null", "labels: null"]),
        ("{misbehave: eat-memory}", "copes", &["memory limit"]),
        ("{set: [/metadata/labels/a, 1]}", "valid", &["must be a string"]),
        ("{set: [/metadata/labels/a, two words]}", "valid", &["two words"]),
        ("{set: [/spec/replicas, '2']}", "valid", &["/spec/replicas"]),
    ];
    let lab = Lab::offline();
    for (operation, check, phrases) in cases {
        lab.pipeline(&format!("steps: [{{plugin: probe, memory: 32Mi, config: {{write: [''], do: [{operation}]}}}}]"));
        let failed = failures(&lab.weft("plugin validate p -o json").exits(1));
        assert!(
            failed.len() == 1 && failed[0].0 == check && phrases.iter().all(|phrase| failed[0].1.contains(phrase)),
            "{failed:#?}"
        );
    }
    lab.pipeline(
        "steps: [{plugin: probe, config: {write: [''], ask: [generates], do: [{random: /metadata/annotations/dice}]}}]",
    );
    lab.weft("plugin validate p").exits(1).prints(&["keep the values that it finds"]);
    lab.pipeline("steps: [{plugin: probe, config: {ask: [secrets]}}]")
        .weft("plugin validate p")
        .exits(1)
        .prints(&["FAILED  pipeline", "secrets: true"]);
    lab.pipeline("steps: [{plugin: probe, config: {do: [{error: a policy may say no}]}}]")
        .weft("plugin validate p")
        .ok();
}

#[test]
fn validate_names_unknown_imports_and_borrows_the_cases_configs() {
    let lab = lab_with_a_case();
    let component = r#"(component (import "acme:db/query@1.0.0" (instance (export "f" (func)))) (import "wasi:http/types@0.2.0" (instance (export "f" (func)))))"#;
    lab.bytes("odd.wasm", &wat::parse_str(component).unwrap());
    lab.weft("plugin validate odd.wasm")
        .exits(1)
        .prints(&["FAILED  interface", "`acme:db/query@1.0.0`, `wasi:http/types@0.2.0`"]);
    lab.weft("plugin validate absent.wasm").exits(1).prints(&["absent.wasm"]);
    lab.copy("examples/plugins/team-defaults/team-defaults.wasm", "alone.wasm")
        .weft("plugin validate alone.wasm")
        .exits(1)
        .prints(&["FAILED  config", "memory"]);
    lab.weft("plugin validate mark").ok().prints(&["as in sets"]);
    lab.file("mark/tests/sets/step.yaml", "config: {write: [''], do: [{today: /metadata/annotations/day}]}");
    lab.weft("plugin validate mark/mark.wasm").exits(1).prints(&["FAILED  deterministic"]);
}

/// A plugin's folder, `judge`, that has both hooks.
fn lab_with_hooks() -> Lab {
    let lab = Lab::offline();
    lab.bytes("judge/judge.wasm", &probe("hook-probe"));
    lab
}

#[test]
fn a_readiness_case_holds_what_a_plugin_or_a_pipeline_makes_of_each_object() {
    let lab = lab_with_hooks();
    let input = config_map("c, annotations: {verdict: waiting}", "")
        + &config_map("c", "")
        + &config_map("c, deletionTimestamp: '2020-01-01T00:00:00Z', annotations: {verdict: ready}", "");
    let read = |path: &str| fs::read_to_string(lab.path(path)).unwrap().replace("- object: ConfigMap/c\n  ", "");
    lab.file("judge/tests/a/input.yaml", &input).file("judge/tests/a/step.yaml", "hook: readiness");
    lab.weft("plugin test judge").exits(1).prints(&["neither expected-readiness.yaml nor error.txt"]);
    lab.weft("plugin test judge --update").ok();
    assert_eq!(
        read("judge/tests/a/expected-readiness.yaml"),
        "state: waiting\n  reason: the probe waits\nstate: no-opinion\nstate: not-asked\n"
    );
    lab.file("judge/tests/a/step.yaml", "hook: readiness\nconfig: {verdict: ready}");
    lab.weft("plugin test judge").exits(1).prints(&["-  state: no-opinion", "+  state: ready"]);

    lab.pipeline("steps: [{plugin: hook-probe}]");
    lab.file("p/tests/a/input.yaml", &input).file("p/tests/a/step.yaml", "hook: readiness");
    lab.weft("plugin test p --update").ok();
    assert_eq!(
        read("p/tests/a/expected-readiness.yaml"),
        "state: waiting\n  reason: the probe waits\n  step: hook-probe\nstate: ready\nstate: waiting\n  reason: it is being deleted\n"
    );
}

#[test]
fn a_review_case_shows_secret_values_only_to_a_step_with_the_grant() {
    let lab = lab_with_hooks();
    lab.file("judge/tests/a/input.yaml", secret("s", "k: new-value"))
        .file("judge/tests/a/live.yaml", secret("s", "k: old-value"));
    let with_bars = |text: &str| text.chars().flat_map(|c| [c, '|']).collect::<String>();
    lab.file("judge/tests/a/step.yaml", "hook: review\nconfig: {show: true}");
    lab.file(
        "judge/tests/a/warnings.txt",
        with_bars(r#"Upgrade Update s [[["/data/k","***","***"]],"denied","denied"]"#),
    );
    lab.weft("plugin test judge --update").ok();
    lab.file("judge/tests/a/step.yaml", "hook: review\nconfig: {show: true}\nallow: {secrets: true}");
    lab.file("judge/tests/a/warnings.txt", with_bars(r#"["/data/k","b2xkLXZhbHVl","bmV3LXZhbHVl"]"#));
    lab.weft("plugin test judge").ok();
}

#[test]
fn validate_tries_the_hooks_and_lets_a_lone_plugin_keep_fields() {
    let lab = lab_with_hooks();
    lab.weft("plugin validate judge").ok().prints(&["assess copes", "assess is deterministic", "review copes"]);
    assert_eq!(lab.weft("plugin inspect judge -o json").ok().json()["hooks"], json!(["readiness", "review"]));
    for (config, check, phrase) in [
        ("verdict: panic", "assess copes", "the input (sample"),
        ("verdict: loop", "assess copes", "step `hook-probe`"),
        ("misdeed: panic", "review copes", "the plan has no objects"),
    ] {
        lab.pipeline(&format!("steps: [{{plugin: hook-probe, timeout: 3s, config: {{{config}}}}}]"));
        let ran = lab.weft("plugin validate p -o json").exits(1).prints(&[phrase]);
        assert_eq!(failures(&ran).into_iter().map(|(name, _)| name).collect::<Vec<_>>(), [check]);
    }

    let lab = lab_with_a_case();
    lab.file("mark/tests/sets/step.yaml", "config: {write: [/data], do: [{keep: /data}]}");
    lab.file("mark/tests/sets/live.yaml", config_map("c", "k: v"));
    lab.file("mark/tests/sets/expected.yaml", config_map("c", "k: v"));
    lab.weft("plugin validate mark/mark.wasm").ok();
    lab.weft("plugin test mark").exits(1).prints(&["live: true"]);
    lab.file("mark/tests/sets/step.yaml", "live: true\nconfig: {write: [/data], do: [{keep: /data}]}");
    lab.weft("plugin test mark").ok();
}
