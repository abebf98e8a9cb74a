//! What an author has to look at when a plugin misbehaves: traces, captured cases, and strict tests.

use std::fs;

use crate::lab::Lab;
use crate::objects::{config_map, secret};
use crate::tier::probe;

#[test]
fn a_trace_shows_each_call_and_its_refusal_and_no_secret_value() {
    let lab = Lab::offline();
    let calls = "[{set: [/stringData/new, x]}, {copy: [/stringData/long, /metadata/annotations/copy]}, {remove: /type}, {live: /stringData}, {lookup: [Pod, null, p]}]";
    lab.pipeline(&format!("steps: [{{plugin: probe, allow: {{secrets: true}}, config: {{write: [/stringData, /metadata], ask: [secrets], ignore: true, do: {calls}}}}}]"));
    lab.file("live.yaml", secret("s", "short: y"));
    let ran = lab
        .run(
            "weft render -f - -n a --plugins p --live live.yaml --explain --trace",
            &secret("s", "long: canary-canary"),
        )
        .ok();
    let ran = ran.never_says(&["canary-canary"]);
    let traced: Vec<&str> = ran.err.lines().filter_map(|line| line.strip_prefix("trace: [probe] ")).collect();
    let expected = [
        r#"objects -> ["Secret/a/s"]"#,
        r#"Secret/a/s: set /stringData/new "***" -> ok"#,
        r#"Secret/a/s: get /stringData/long -> "***""#,
        r#"Secret/a/s: set /metadata/annotations/copy "***" -> ok"#,
        "Secret/a/s: remove /type -> denied: this step may not write `/type`",
        r#"Secret/a/s: live -> ["Secret/a/s"]"#,
        r#"Secret/a/s: get live /stringData -> {"short":"***"}"#,
        "lookup Pod p -> denied: this step may not read live `Pod` objects; that needs `allow: {read: [Pod]}`",
    ];
    assert!(
        traced.len() == expected.len() && traced.iter().zip(expected).all(|(line, start)| line.starts_with(start)),
        "{traced:#?}"
    );
    lab.run("weft render -f - --plugins p", &config_map("c", "")).ok().never_says(&["trace:"]);
}

#[test]
fn a_real_run_becomes_a_case_with_what_the_step_read_and_no_secret_value() {
    let lab = Lab::new();
    lab.create(&(secret("login", "password: canary-live") + &config_map("unread", "")));
    let config = "{kinds: [Secret], write: [/metadata], read: [Secret], do: [{lookup: [Secret, $NS, login]}, {copy: [/metadata/labels/early, /metadata/labels/late]}, {warn: seen}]}";
    lab.pipeline(&format!("steps: [{{plugin: labels, config: {{labels: {{early: yes-it-ran}}}}}}, {{plugin: probe, allow: {{read: [Secret]}}, config: {config}}}]"));
    let capture = |arguments: &str| {
        lab.run(
            &format!("weft plugin capture {arguments} -f - -n $NS --plugins p --cluster"),
            &secret("own", "key: canary-input"),
        )
    };
    capture("probe p/tests/real").ok();
    let read = |name: &str| fs::read_to_string(lab.path(&format!("p/tests/real/{name}"))).unwrap();
    assert!(read("expected.yaml").contains("late: yes-it-ran") && !read("input.yaml").contains("late:"));
    assert!(read("live.yaml").contains("name: login") && !read("live.yaml").contains("unread"));
    assert!(read("findings.yaml").contains("message: seen") && read("step.yaml").contains("plugin: ../../probe.wasm"));
    // The second is the start of `canary` in base64.
    lab.run("grep -r -e canary -e Y2FuYXJ5 p/tests", "").exits(1);
    lab.run_with(&[("KUBECONFIG", "absent")], "weft plugin test p", "").ok().prints(&["1 passed"]);
    capture("probe p/tests/real").fails(&["exists already"]);
    capture("porbe elsewhere").fails(&["did you mean `probe`?"]);
}

#[test]
fn a_case_cannot_pass_by_a_crash_a_misnamed_file_or_one_refusal_too_many() {
    let lab = Lab::offline();
    lab.bytes("mark/mark.wasm", &probe("probe"))
        .file("mark/tests/a/input.yaml", config_map("bad", "") + &config_map("good", ""));
    let test = |operation: &str| {
        lab.file("mark/tests/a/step.yaml", format!("config: {{do: [{operation}]}}")).weft("plugin test mark")
    };
    lab.file("mark/tests/a/error.txt", "ConfigMap/bad");
    test("{fail: refused}").ok();
    test("{misbehave: panic}").exits(1).prints(&["the probe gave up", "never for a crash"]);
    test("{error: refused}").exits(1).prints(&["it also refuses ConfigMap/good"]);
    lab.file("mark/tests/a/warning.txt", "anything");
    test("{fail: refused}").exits(1).prints(&["warning.txt would be ignored", "rename it to warnings.txt"]);
}

#[test]
fn a_case_can_expect_exactly_some_findings_or_none() {
    let lab = Lab::offline();
    lab.bytes("mark/mark.wasm", &probe("probe")).file("mark/tests/a/findings.yaml", "[]");
    lab.file("mark/tests/a/input.yaml", config_map("c", "")).file("mark/tests/a/expected.yaml", config_map("c", ""));
    lab.weft("plugin test mark --trace").ok().warns(&["trace: [mark] objects"]);
    lab.file("mark/tests/a/step.yaml", "config: {do: [{warn: careful}]}")
        .weft("plugin test mark")
        .exits(1)
        .prints(&["+  message: careful"]);
    lab.weft("plugin test mark --update").ok().prints(&["updated"]);
    let written = fs::read_to_string(lab.path("mark/tests/a/findings.yaml")).unwrap();
    assert_eq!(written, "- severity: warning\n  object: ConfigMap/c\n  path: /metadata/name\n  message: careful\n");
    lab.file("mark/tests/a/step.yaml", "config: {}").weft("plugin test mark").exits(1).prints(&["-  message: careful"]);
}
