//! `weft plugin new`, `test`, `validate`, `list` and `inspect`, and `weft schema`.

use std::fs;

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
        "plugin validate {} namespace labels annotations services pvc finalizers hpa",
        repository("examples/plugins").display()
    ))
    .ok();
    lab.pipeline(
        "steps:
- {plugin: move-namespace, config: {from: shop, to: moved}}
- {plugin: images, config: {mirrors: {docker.io: docker.io/mirror}, images: [{name: nginx, newTag: '2'}]}}
- {plugin: pod-defaults, config: {restricted: true, env: {A: b}, tolerations: [{key: a}], nodeSelector: {a: b}, imagePullSecrets: [a]}}
- {plugin: config-hash, allow: {secrets: true}}
- {plugin: patch, config: {merge: {metadata: {labels: {a: b}}}}}",
    );
    lab.weft("plugin validate p").ok();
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
    assert_eq!(names, ["labels", "team-defaults", "namespace", "annotations", "services", "pvc", "finalizers", "hpa"]);
    assert_eq!(steps[1]["grants"]["write"], json!(["pod-spec/*/*/resources"]));
    lab.weft("plugin list --plugins p").ok().prints(&["read HorizontalPodAutoscaler.autoscaling", "memory"]);
    let sha256 = steps[1]["sha256"].as_str().unwrap();
    lab.weft("plugin inspect p/team-defaults").ok().prints(&[
        sha256,
        "weft:plugin@1.0.0",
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
    for (language, remedy) in
        [("rust", "rustup target add"), ("python", "pip install"), ("js", "npm install"), ("go", "go.dev")]
    {
        lab.weft(&format!("plugin new {language} --lang {language}")).ok();
        lab.run_with(&[("PATH", "")], &format!("weft plugin build {language}"), "")
            .fails(&["is not installed", remedy]);
        lab.weft(&format!("plugin test {language}")).exits(1).prints(&["has not been built"]);
    }
    lab.weft("plugin new go").fails(&["exists already"]);
    lab.weft("plugin new My_Plugin").fails(&["not a valid plugin name"]);
}
