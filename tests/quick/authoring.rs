//! `weft plugin new`, `test`, `validate`, `list` and `inspect`, and `weft schema`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::lab::{Lab, repository};
use crate::objects::{config_map, deployment};

#[test]
fn the_built_in_plugins_and_the_example_pass_their_own_cases_and_validate() {
    let lab = Lab::offline();
    for folder in ["plugins", "examples/order", "examples/plugins"] {
        lab.weft(&format!("plugin test {}", repository(folder).display())).ok();
    }
    lab.weft(&format!("plugin validate {}", repository("examples/order").display())).ok();
    lab.weft(&format!(
        "plugin validate {} namespace labels annotations services pvc finalizers hpa keep health",
        repository("examples/plugins").display()
    ))
    .ok();
    lab.pipeline(
        "steps:
- {plugin: move-namespace, config: {from: shop, to: moved}}
- {plugin: images, config: {mirrors: {docker.io: docker.io/mirror}, images: [{name: nginx, newTag: '2'}]}}
- {plugin: pod-defaults, config: {restricted: true, env: {A: b}, tolerations: [{key: a}], nodeSelector: {a: b}, imagePullSecrets: [a]}}
- {plugin: config-hash, allow: {secrets: true}}
- {plugin: patch, config: {merge: {metadata: {labels: {a: b}}}}}
- {plugin: keep, config: {fields: [{paths: [/spec/replicas]}], managers: [operator]}}
- {plugin: health, config: {rules: [{kinds: [A.test], ready: \"self.status.conditions.exists(c, c.status == 'True')\"}]}}
- {plugin: guard, config: {maxDeletions: 10%, protect: [{labels: app=web}]}}",
    );
    lab.weft("plugin validate p").ok().prints(&["assess copes", "review copes"]);
    lab.pipeline("steps: [{plugin: images, config: {mirrors: {a.test: b.test, b.test: a.test}}}]");
    lab.run("weft plugin validate p -f -", &deployment("d", "a.test/x:1", ""))
        .exits(1)
        .prints(&["FAILED  idempotent", "/image"]);
}

#[test]
fn a_case_can_test_a_whole_pipeline_against_live_state() {
    let lab = Lab::offline();
    lab.pipeline("without: [annotations]\nsteps: [{plugin: labels, config: {labels: {team: a}}}]");
    lab.file("p/tests/all/input.yaml", config_map("c", "")).file("p/tests/all/step.yaml", "namespace: x");
    lab.file("p/tests/all/live.yaml", config_map("c, finalizers: [f]", ""));
    let metadata = "c, namespace: x, labels: {team: a, app.kubernetes.io/managed-by: weft}, finalizers: [f]";
    lab.file("p/tests/all/expected.yaml", config_map(metadata, "")).weft("plugin test p").ok();
    lab.file("p/tests/all/step.yaml", "config: {}").weft("plugin test p").exits(1).prints(&["whole pipeline"]);
    lab.file("app.yaml", config_map("app", ""));
    assert_eq!(lab.weft("render -f . --plugins p -o json").ok().json()["items"].as_array().unwrap().len(), 1);
}

#[test]
fn list_and_inspect_say_what_will_run() {
    let lab = Lab::offline();
    lab.copy("examples/plugins", "p");
    let steps = lab.weft("plugin list p -o json").ok().json();
    let names: Vec<&Value> = steps.as_array().unwrap().iter().map(|step| &step["name"]).collect();
    assert_eq!(
        names,
        [
            "labels",
            "team-defaults",
            "namespace",
            "annotations",
            "services",
            "pvc",
            "finalizers",
            "hpa",
            "keep",
            "health"
        ]
    );
    assert_eq!([&steps[0]["hooks"], &steps[9]["hooks"]], [&json!([]), &json!(["readiness"])]);
    lab.weft("plugin inspect guard").ok().prints(&["Hooks:     review"]);
    assert_eq!(steps[1]["grants"]["write"], json!(["pod-spec/*/*/resources"]));
    lab.weft("plugin list --plugins p").ok().prints(&["read HorizontalPodAutoscaler.autoscaling", "memory"]);
    let sha256 = steps[1]["sha256"].as_str().unwrap();
    lab.weft("plugin inspect p/team-defaults").ok().prints(&[
        sha256,
        "weft:plugin@1.1.0",
        "memory (required)",
        "depend on its config",
    ]);
    lab.weft("plugin inspect labels").ok().prints(&["overwrite (default true)"]);
    lab.weft("plugin inspect images").ok().prints(&["  newTag: Its new tag"]);
}

#[test]
fn the_committed_schemas_are_current_and_tell_right_from_wrong() {
    let lab = Lab::offline();
    for (name, good, bad) in [
        (
            "pipeline",
            json!({"apiVersion": "weft.dev/v1", "kind": "Pipeline", "steps": [{"plugin": "a", "timeout": "1s"}]}),
            json!({"steps": []}),
        ),
        (
            "package",
            json!({"apiVersion": "weft.dev/v1", "kind": "Package", "name": "a", "version": "1.0.0"}),
            json!({"name": "a"}),
        ),
        (
            "stack",
            json!({"apiVersion": "weft.dev/v1", "kind": "Stack", "releases": [{"name": "a", "from": "a"}]}),
            json!({"apiVersion": "weft.dev/v1", "kind": "Stack", "releases": [{"name": "a", "form": "a"}]}),
        ),
        ("step", json!({"config": {"a": 1}, "allow": {"write": ["/a"]}}), json!({"allow": {"wirte": []}})),
    ] {
        let printed = lab.weft(&format!("schema {name}")).ok();
        assert!(
            printed.out == fs::read_to_string(repository(&format!("schemas/{name}.json"))).unwrap(),
            "run: weft schema {name} >schemas/{name}.json"
        );
        assert!(jsonschema::is_valid(&printed.json(), &good) && !jsonschema::is_valid(&printed.json(), &bad));
    }
    let script = lab.weft("completions bash").ok().prints(&["--delete-data"]).out;
    lab.run("bash -n", &script).ok();
}

#[test]
fn a_missing_tool_gets_the_command_that_installs_it() {
    let lab = Lab::offline();
    let scripts = [("python", "pip install"), ("js", "npm install"), ("typescript", "npm install")];
    let compiled =
        [("rust", "--target wasm32"), ("go", "go.dev"), ("c", "conda-forge zig"), ("zig", "conda-forge zig")];
    for (language, remedy) in scripts.into_iter().chain(compiled) {
        lab.weft(&format!("plugin new {language} --lang {language}")).ok();
        lab.run_with(&[("PATH", "")], &format!("weft plugin build {language}"), "")
            .fails(&["is not installed", remedy]);
        lab.weft(&format!("plugin test {language}")).exits(1).prints(&["has not been built"]);
    }
    lab.weft("plugin new go").fails(&["exists already"]);
    lab.weft("plugin new My_Plugin").fails(&["not a valid plugin name"]);
}

#[test]
fn a_case_that_would_not_run_its_hook_fails_whatever_it_expects() {
    let guard = "plugin: guard\nconfig: {maxDeletions: 0}";
    let cases = [
        (guard.into(), "", "set `hook: review`"),
        ("plugin: health".into(), "", "set `hook: readiness`"),
        ("plugin: labels\nhook: review".into(), "error.txt", "`labels` has no review hook"),
        (format!("{guard}\nhook: readiness"), "error.txt", "`guard` has no readiness hook"),
        ("plugin: health\nhook: readiness".into(), "error.txt", "is asked about no object"),
        ("plugin: guard\nhook: review".into(), "error.txt", "it would refuse nothing"),
        (format!("{guard}\nhook: review"), "expected.yaml", "expected.yaml would be ignored"),
        ("plugin: labels".into(), "expected-plan.yaml", "set `hook: review`"),
        ("plugin: labels\noperation: install".into(), "", "only a review case"),
        (format!("{guard}\nhook: review\noperation: delete"), "error.txt", "leave input.yaml empty"),
    ];
    for (step, file, complaint) in cases {
        let lab = Lab::offline();
        lab.file("case/input.yaml", config_map("c", "")).file("case/step.yaml", step);
        if !file.is_empty() {
            lab.file(&format!("case/{file}"), complaint);
        }
        lab.weft("plugin test case --update").exits(1).prints(&[complaint]);
    }
}

#[test]
fn a_review_case_of_a_pipeline_plans_what_its_steps_make() {
    let lab = Lab::offline();
    lab.pipeline("without: [annotations]\nsteps: [{plugin: guard, config: {maxDeletions: 0}}]");
    lab.file("p/tests/a/step.yaml", "hook: review").file("p/tests/a/input.yaml", config_map("c", ""));
    let live = config_map("c, namespace: shop, uid: u", "");
    lab.file("p/tests/a/live.yaml", &live).file(
        "p/tests/a/expected-plan.yaml",
        "[{object: ConfigMap/shop/c, action: update, fields: [/metadata/labels/app.kubernetes.io~1managed-by]}]",
    );
    lab.weft("plugin test p").ok();
    lab.file("p/tests/a/live.yaml", live + &config_map("other", ""));
    lab.weft("plugin test p --update").exits(1).prints(&["step `guard`", "deletes 1 of 2"]);
}

#[test]
fn each_hook_has_a_scaffold_in_each_language() {
    let lab = Lab::offline();
    for (hook, function) in [("readiness", "assess("), ("review", "review(")] {
        let named = ["py", "js", "ts", "c", "zig"].map(|ending| (ending, format!("plugin.{ending}")));
        for (language, source) in named.into_iter().chain([("rust", "src/lib.rs".into()), ("go", "main.go".into())]) {
            let folder = format!("{language}-{hook}");
            lab.weft(&format!("plugin new {folder} --lang {language} --hook {hook}")).ok();
            assert!(fs::read_to_string(lab.path(&format!("{folder}/{source}"))).unwrap().contains(function));
            lab.run(&format!("grep -rE plugin-(name|source|summary|trial) {folder}"), "").exits(1);
        }
    }
}

#[test]
fn a_folder_is_built_for_the_world_that_its_helper_needs_and_keeps_its_files() {
    const OLD_HELPER: &str = "# From before hooks.\n";
    const OLD_WIT: &str = "package weft:plugin@1.0.0;\n";
    let fake = r#"#!/bin/sh
echo "$(grep ^package "$2/plugin.wit") $4 $6"
for output; do :; done
: >"$output""#;
    for (helper, wit, built) in [
        (Some(OLD_HELPER), Some(OLD_WIT), "@1.0.0; plugin plugin\n"),
        (Some(OLD_HELPER), None, "@1.1.0; plugin plugin\n"),
        (None, Some(OLD_WIT), "@1.1.0; plugin-with-hooks weft_entry\n"),
        (None, None, "@1.1.0; plugin-with-hooks weft_entry\n"),
    ] {
        let lab = Lab::offline();
        lab.file("bin/componentize-py", fake);
        fs::set_permissions(lab.path("bin/componentize-py"), fs::Permissions::from_mode(0o755)).unwrap();
        let files =
            [("a/plugin.py", Some("    def assess(self, obj):\n")), ("a/weft.py", helper), ("a/wit/plugin.wit", wit)];
        let files: Vec<_> = files.into_iter().filter_map(|(path, text)| Some((path, text?))).collect();
        for (path, text) in &files {
            lab.file(path, text);
        }
        let ran = lab.weft("plugin build a").ok().warns(&[built]);
        assert_eq!(ran.err.contains("will not call `assess`"), helper.is_some(), "{ran}");
        for (path, text) in files {
            assert_eq!(fs::read_to_string(lab.path(path)).unwrap(), text);
        }
    }
}
