//! `weft readiness`, and how the built-in plugins that steer an apply stand in a pipeline.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::{config_map, object};

fn judged(lab: &Lab, input: &str, flags: &str) -> Vec<Value> {
    let all = lab.run(&format!("weft readiness -f - -o json {flags}"), input).ok().json();
    all.as_array().unwrap().iter().map(|object| json!([object["state"], object["step"]])).collect()
}

fn condition(name: &str, status: &str) -> String {
    format!("status: {{conditions: [{{type: {name}, status: '{status}'}}]}}")
}

#[test]
fn objects_are_judged_in_their_order_and_may_share_a_name() {
    let cases = [
        ("monitoring.coreos.com/v1/Prometheus", condition("Available", "False"), "waiting", Some("health")),
        ("monitoring.coreos.com/v1/Prometheus", condition("Available", "True"), "ready", Some("health")),
        ("monitoring.coreos.com/v1/Prometheus", String::new(), "waiting", Some("health")),
        ("monitoring.coreos.com/v1/ServiceMonitor", String::new(), "ready", Some("health")),
        ("example.test/v1/Thing", String::new(), "ready", None),
        ("example.test/v1/Thing", condition("Reconciling", "True"), "waiting", Some("health")),
        ("example.test/v1/Thing", condition("Stalled", "True"), "failed", Some("health")),
        ("example.test/v1/Thing", "status: {observedGeneration: '1', phase: Ready}".into(), "waiting", None),
        (
            "apps/v1/ReplicaSet",
            "spec: {replicas: 2}, status: {observedGeneration: 2, replicas: 2}".into(),
            "waiting",
            None,
        ),
    ];
    let input: String = cases.iter().map(|(kind, rest, ..)| object(kind, "same, generation: 2", rest)).collect();
    let lab = Lab::offline();
    assert_eq!(judged(&lab, &input, ""), cases.map(|(_, _, state, step)| json!([state, step])));
    assert_ne!(judged(&lab, &object("example.test/v1/Thing", "t", "status: {phase: Failed}"), "")[0][0], "ready");
    lab.run("weft readiness -f - --exit-code", &input)
        .exits(1)
        .prints(&["ReplicaSet/same", "0 of 2 pods are available"]);
    lab.run("weft readiness -f -", "").fails(&["holds no objects"]);
}

#[test]
fn the_rules_of_several_health_steps_add_up_and_come_before_the_built_in_ones() {
    let lab = Lab::offline();
    let step = |kind: &str| {
        format!(
            "{{plugin: health, name: {}, config: {{rules: [{{kinds: [{kind}], ready: self.status.done}}]}}}}",
            &kind[..1]
        )
    };
    lab.pipeline(&format!("steps: [{}, {}, {{plugin: health}}]", step("A.test"), step("B.test")));
    let status = "status: {done: true, conditions: [{type: Ready, status: 'False'}]}";
    let input = ["A", "B", "C"].map(|kind| object(&format!("test/v1/{kind}"), "x", status)).concat()
        + &object("test/v1/A", "x", "");
    let expected = [["ready", "A"], ["ready", "B"], ["waiting", "health"], ["waiting", "A"]];
    assert_eq!(judged(&lab, &input, "--plugins p"), expected.map(|row| json!(row)));

    lab.pipeline("steps: [{plugin: health, config: {rules: [{kinds: [A.test], ready: 'self.a =='}]}}]");
    lab.run("weft render -f - --plugins p", &config_map("c", "")).fails(&["pipeline.yaml", "step `health`"]);
    for kind in ["A", "As.test"] {
        lab.pipeline(&format!("steps: [{{plugin: health, config: {{rules: [{{kinds: [{kind}], ready: 'true'}}]}}}}]"));
        for command in ["render", "readiness"] {
            lab.run(&format!("weft {command} -f - --plugins p"), &object("test/v1/A", "x", ""))
                .ok()
                .warns(&["did you mean `A.test`"]);
        }
    }
    lab.pipeline("without: [health]");
    assert_eq!(
        judged(&lab, &object("test/v1/A", "x", &condition("Reconciling", "True")), "--plugins p"),
        [json!(["ready", null])]
    );
}

#[test]
fn a_users_plugin_with_the_name_of_a_later_built_in_runs_as_it_always_has() {
    for name in ["keep", "health", "guard"] {
        let lab = Lab::offline();
        lab.copy("host/builtin/labels.wasm", &format!("p/{name}.wasm"));
        let steps = lab.weft("plugin list p -o json").ok().json();
        let row = |step: &Value| {
            format!(
                "{} {} {}",
                step["name"].as_str().unwrap(),
                step["phase"].as_str().unwrap(),
                step["file"].is_string()
            )
        };
        let steps: Vec<String> = steps.as_array().unwrap().iter().map(row).collect();
        assert_eq!(steps[0], format!("{name} ordinary true"));
        assert_eq!(steps[steps.len() - 2..], ["keep live false", "health readiness false"]);
    }
}

#[test]
fn a_step_that_cannot_be_live_is_refused() {
    let lab = Lab::offline();
    let cases = [
        ("plugin: labels, live: true, final: true", "cannot be live"),
        ("plugin: guard, live: true", "edits no object"),
        ("plugin: hpa, live: false", "always a live step"),
        ("plugin: keep, final: true", "cannot be final"),
        ("plugin: move-namespace, live: true, config: {from: a, to: b}", "cannot add, discard or rename"),
        ("plugin: keep, config: {fields: [{paths: [spec.replicas]}]}", "not a JSON pointer"),
    ];
    for (step, words) in cases {
        lab.pipeline(&format!("steps: [{{{step}}}]"))
            .run("weft render -f - --plugins p", &config_map("c", ""))
            .fails(&["pipeline.yaml", words]);
    }
}
