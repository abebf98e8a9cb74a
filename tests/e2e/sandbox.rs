//! What a plugin cannot do, tried by the probe plugin.

use crate::lab::{Lab, Ran};
use crate::objects::{config_map, deployment, object};

/// `canary`, plain and in base64, as the probe logs it and as anything else would show it.
const LEAKS: [&str; 4] = ["c|a|n|a|r|y", "Y|2|F|u|Y|X|J|5", "canary", "Y2FuYXJ5"];

fn probe(lab: &Lab, step: &str, input: &str, flags: &str) -> Ran {
    lab.pipeline(&format!("steps: [{{plugin: probe, name: sly, {step}}}]"))
        .run(&format!("weft render -f - --plugins p {flags}"), input)
}

fn secret() -> String {
    let copy = r#"annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"data":{"a":"Y2FuYXJ5"}}'}"#;
    object("Secret", &format!("s, namespace: x, {copy}"), "data: {a: Y2FuYXJ5}, stringData: {b: canary}")
}

#[test]
fn a_misbehaving_plugin_is_stopped_and_named() {
    let lab = Lab::offline();
    for (misdeed, message) in [
        ("loop", "ran past its time limit"),
        ("sleep", "ran past its time limit"),
        ("panic", "the probe gave up"),
        ("trap", "crashed"),
        ("recurse", "crashed"),
        ("eat-memory", "went past its memory limit"),
        ("flood-set", "made the host hold more than"),
        ("flood-add", "made the host hold more than"),
        ("flood-handles", "holds more handles"),
        ("flood-pollables", "holds more handles"),
        ("flood-log", "logged and reported more than"),
        ("flood-print", "logged and reported more than"),
        ("flood-findings", "logged and reported more than"),
        ("huge-value", "4 MiB"),
        ("deep-value", "128"),
    ] {
        let timeout = if message.contains("time") { "500ms" } else { "60s" };
        let step = format!(
            "timeout: {timeout}, memory: 32Mi, config: {{write: [''], ask: [add], do: [{{misbehave: {misdeed}}}]}}"
        );
        probe(&lab, &step, &config_map("victim", ""), "")
            .fails(&["step `sly`", "ConfigMap/victim", message])
            .prints_nothing();
    }
    probe(&lab, "timeout: 500ms, config: {early: loop}", "", "").fails(&["step `sly`", "ran past its time limit"]);
}

#[test]
fn what_a_plugin_prints_goes_to_the_log_as_plain_text() {
    let ran =
        probe(&Lab::offline(), r#"config: {do: [{print: "hello \e[2J\nerror: fake\n"}]}"#, &config_map("c", ""), "")
            .ok();
    assert!(!ran.out.contains("hello"));
    ran.warns(&["[sly] hello \\u{1b}[2J\n[sly] error: fake"]);
}

#[test]
fn secret_values_are_out_of_reach_by_every_route() {
    let lab = Lab::offline();
    lab.file("live.yaml", secret());
    let reads = "{get: ''}, {get: /data}, {get: /data/a}, {get: /stringData/b}, {get: /metadata}, {live: ''}, {live: /data/a}, \
        {live: /metadata/annotations}, {inputs: [Secret, '']}, {lookup: [Secret, x, s]}, {search: [Secret, x, '']}";
    for operations in [
        reads.to_string(),
        format!("{{set: [/kind, ConfigMap]}}, {reads}"),
        format!("{{set: [/apiVersion, a.test/v1]}}, {reads}"),
    ] {
        let step = format!(
            "allow: {{rename: true, read: [Secret]}}, config: {{ignore: true, write: [''], read: [Secret], ask: [rename], do: [{operations}]}}"
        );
        probe(&lab, &step, &secret(), "--live live.yaml --explain").warns(&["S|e|c|r|e|t"]).never_says(&LEAKS);
    }
    let step = "allow: {secrets: true}, config: {ask: [secrets], do: [{get: ''}, {live: /data/a}]}";
    probe(&lab, step, &secret(), "--live live.yaml --explain").ok().warns(&LEAKS[..2]).never_says(&LEAKS[2..]);
    probe(&lab, "config: {ask: [secrets]}", &secret(), "").fails(&["needs more than its step allows", "secrets: true"]);
}

#[test]
fn a_write_grant_cannot_be_passed_through_a_parent() {
    let (lab, input) = (Lab::offline(), deployment("web", "app:1", "replicas: 1"));
    let attempt =
        |operation: &str| probe(&lab, &format!("config: {{write: [/spec/replicas], do: [{operation}]}}"), &input, "");
    attempt("{set: [/spec/replicas, 2]}").ok().prints(&["replicas: 2"]);
    for operation in [
        "{set: [/spec, {replicas: 2}]}",
        "{remove: /spec}",
        "{set: [/spec/paused, true]}",
        "{copy: [/metadata, /spec]}",
    ] {
        attempt(operation).fails(&["step `sly`", "Deployment/web", "may not write"]).prints_nothing();
    }
    let step = "config: {ignore: true, write: [/spec/replicas], do: [{set: [/spec/paused, true]}]}";
    probe(&lab, step, &input, "").ok().warns(&["went on after a refusal"]).never_says(&["paused: true"]);
    lab.file("p/tests/a/input.yaml", &input);
    for command in ["plugin test p --update", "plugin validate p"] {
        lab.weft(command).ok().warns(&["went on after a refusal", "/spec/paused"]);
    }
    let unescaped = "config: {write: [/metadata/labels], do: [{set: [/metadata/labels/example.com/team, a]}]}";
    probe(&lab, unescaped, &input, "").fails(&["the label `example.com` is a map", "`~1`"]);
}

#[test]
fn write_implies_neither_rename_nor_discard() {
    let lab = Lab::offline();
    for (operation, grant) in [
        ("{set: [/metadata/name, other]}", "rename"),
        ("{set: [/metadata/namespace, kube-system]}", "rename"),
        ("{set: [/metadata/annotations/helm.sh~1hook, test]}", "discard"),
        ("{set: [/metadata/annotations, {config.kubernetes.io/local-config: 'true'}]}", "discard"),
        ("discard", "discard"),
        ("{recreate: because}", "recreate"),
        ("{add: [{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}, []]}", "add"),
    ] {
        probe(&lab, &format!("config: {{write: [''], do: [{operation}]}}"), &config_map("c", ""), "")
            .fails(&["step `sly`", grant]);
    }
}

#[test]
fn a_read_grant_cannot_be_passed_by_naming_an_object() {
    let lab = Lab::offline();
    lab.file(
        "live.yaml",
        config_map("private, namespace: x", "k: canary") + &config_map("far, namespace: z", "k: canary"),
    );
    let input = config_map("c, namespace: x", "");
    let attempt = |allow: &str, config: &str| {
        probe(&lab, &format!("allow: {{{allow}}}, config: {{ignore: true, {config}}}"), &input, "--live live.yaml")
    };
    attempt("", "do: [{lookup: [ConfigMap, x, private]}, {search: [ConfigMap, x, '']}]")
        .warns(&["may not read live"])
        .never_says(&LEAKS);
    attempt("", "ask: [add], do: [{add: [{apiVersion: v1, kind: ConfigMap, metadata: {name: private, namespace: x}}, [{live: ''}]]}]").never_says(&LEAKS);
    attempt("rename: true", "write: [''], ask: [rename], do: [{set: [/metadata/name, private]}, {live: ''}]")
        .never_says(&LEAKS);
    attempt("read: [ConfigMap]", "read: [ConfigMap], do: [{lookup: [ConfigMap, z, far]}]")
        .warns(&["refused"])
        .never_says(&LEAKS);
    attempt("read: [ConfigMap]", "read: [ConfigMap], do: [{lookup: [ConfigMap, x, private]}]").ok().warns(&LEAKS[..1]);
}
