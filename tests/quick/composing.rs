//! Several plugin directories as one pipeline. The submodules cover what a step can read and select.

mod config_from;
mod packages;
mod selecting;

use serde_json::{Value, json};

use crate::lab::{Lab, repository};
use crate::objects::{config_map, names, object};

/// Writes `FOLDER/pipeline.yaml`, whose `keys` start on line 3.
fn directory<'a>(lab: &'a Lab, folder: &str, keys: &str) -> &'a Lab {
    lab.file(&format!("{folder}/pipeline.yaml"), format!("apiVersion: weft.dev/v1\nkind: Pipeline\n{keys}\n"))
}

fn labelling(labels: &str) -> String {
    format!("steps: [{{plugin: labels, config: {{labels: {{{labels}}}}}}}]")
}

/// The names of the steps of one phase.
#[track_caller]
fn steps(lab: &Lab, flags: &str, phase: &str) -> Vec<String> {
    let all = lab.weft(&format!("pipeline -o json {flags}")).ok().json();
    let in_phase = all.as_array().unwrap().iter().filter(|step| step["phase"] == phase);
    in_phase.map(|step| step["name"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn metadata(lab: &Lab, flags: &str) -> Value {
    lab.render(&config_map("c", ""), flags)[0]["metadata"].clone()
}

#[test]
fn the_example_combines_three_directories_and_says_where_each_step_is_from() {
    let lab = Lab::offline();
    let flags = "--plugins prod --plugins team";
    for folder in ["base", "prod", "team", "manifests"] {
        lab.copy(&format!("examples/composing/{folder}"), folder);
    }
    let rendered = lab.weft(&format!("render -f manifests {flags}")).ok();
    assert_eq!(rendered.err, "");
    rendered.prints(&["platform: acme", "env: prod", "paging: always", "shop.yaml: |", "weft.dev/config-hash"]);
    let table = lab.weft(&format!("pipeline {flags}")).ok().out;
    let page = std::fs::read_to_string(repository("docs/composing.md")).unwrap();
    for line in table.lines().take(8) {
        assert!(page.contains(line), "docs/composing.md lacks this line:\n{line}");
    }
    let all = lab.weft(&format!("pipeline {flags} -o json")).ok().json();
    let keys = ["order", "name", "plugin", "file", "line", "select", "exclude"];
    assert_eq!(
        keys.map(|key| all[2][key].clone()).as_slice(),
        json!([3, "paging", "annotations", "prod/pipeline.yaml", 8, {"kinds": ["Deployment.apps"]}, {"annotations": "no-paging"}]).as_array().unwrap()
    );
    assert_eq!([&all[3]["configFrom"]["data"], &all[3]["grants"]["add"]], [&json!("team/conf"), &json!(true)]);
}

#[test]
fn directories_run_in_turn_then_the_standard_steps_and_then_every_final_step() {
    let lab = Lab::offline();
    let check = "{plugin: check, final: true, config: {do: [{get: /metadata/labels/by}]}}";
    lab.copy("tests/frozen/plugin-1.0.0.wasm", "a/check.wasm");
    directory(&lab, "a", &format!("steps: [{check}, {{plugin: labels, config: {{labels: {{a: x, by: a}}}}}}]"));
    directory(&lab, "b", &labelling("by: b"));
    directory(&lab, "both", "include: [../a, ../b]");
    for flags in ["--plugins a --plugins b", "--plugins both", "--plugins a --plugins both --plugins ./b"] {
        assert_eq!(steps(&lab, flags, "ordinary"), ["a/labels", "b/labels", "namespace", "annotations"]);
        let ran = lab.run(&format!("weft render -f - --explain {flags}"), &config_map("c", "")).ok();
        ran.prints(&["[a/labels] /metadata/labels/a", r#"[b/labels] /metadata/labels/by: "a" -> "b""#])
            .warns(&[r#"[check] "|b|"|"#]);
    }
    assert_eq!(metadata(&lab, "--plugins b --plugins a")["labels"]["by"], "a");
    assert_eq!(steps(&lab, "--plugins b", "ordinary"), ["labels", "namespace", "annotations"]);

    lab.file("case/input.yaml", config_map("c", "")).file("case/expected.yaml", "");
    lab.weft("plugin test case --plugins a --plugins b --update").ok();
    lab.run("cat case/expected.yaml", "").prints(&["a: x", "by: b"]);
    lab.weft("plugin list --plugins a --plugins b").ok().prints(&["a/labels", "b/labels"]);
}

#[test]
fn a_wrong_include_is_shown_on_its_line() {
    let lab = Lab::offline();
    directory(&lab, "b", "include: [../c]");
    directory(&lab, "c", "include: [../b]").file("empty/README", "");
    for (include, phrases) in [
        ("../b", &["c/pipeline.yaml:3", "cycle: b -> c -> b"][..]),
        (".", &["a/pipeline.yaml:3", "cycle: a -> a"]),
        ("../gone", &["a/pipeline.yaml:3", "cannot read gone"]),
        ("../b/pipeline.yaml", &["a/pipeline.yaml:3", "takes the directory"]),
        ("'oci://r.test/base'", &["a/pipeline.yaml:3", "only files"]),
        ("../empty", &["empty holds no plugin"]),
    ] {
        directory(&lab, "a", &format!("include: [{include}]")).weft("pipeline --plugins a").fails(phrases);
    }
    for depth in 0..17 {
        directory(&lab, &format!("d{depth}"), &format!("include: [../d{}]", depth + 1));
    }
    directory(&lab, "d17", &labelling("deep: x"));
    assert_eq!(metadata(&lab, "--plugins d1")["labels"]["deep"], "x");
    lab.weft("pipeline --plugins d0").fails(&["d16/pipeline.yaml:3", "more than 16 deep"]);
}

#[test]
fn a_standard_step_is_left_out_only_if_every_directory_says_so() {
    let lab = Lab::offline();
    directory(&lab, "a", "without: [annotations, hpa, keep]");
    directory(&lab, "b", "without: [annotations]");
    directory(&lab, "c", "include: [../b]\nwithout: [annotations, hpa, keep]");
    for flags in ["--plugins a --plugins b", "--plugins c"] {
        assert_eq!(metadata(&lab, flags)["annotations"], Value::Null);
        assert_eq!(steps(&lab, flags, "live"), ["services", "pvc", "finalizers", "hpa", "keep"]);
    }
    lab.weft("pipeline --plugins c").ok().warns(&["`hpa` runs although c says `without`, because b does not"]);
    assert_eq!(steps(&lab, "--plugins a --plugins a", "live"), ["services", "pvc", "finalizers"]);
}

#[test]
fn what_a_later_directory_adds_is_marked_as_the_earlier_one_would_have() {
    let lab = Lab::offline();
    directory(&lab, "team", "steps: [{plugin: config-map, config: {name: added}}]");
    for (notice, expected) in [("false", Value::Null), ("Ask us", json!("Ask us"))] {
        directory(
            &lab,
            "base",
            &format!("steps: [{{plugin: labels}}, {{plugin: annotations, config: {{notice: {notice}}}}}]"),
        );
        let objects = lab.render(&config_map("c", ""), "--plugins base --plugins team");
        assert_eq!(names(&objects), ["c", "added"]);
        for object in objects {
            assert_eq!(object["metadata"]["labels"]["app.kubernetes.io/managed-by"], "weft");
            assert_eq!(object["metadata"]["annotations"]["weft.dev/notice"], expected);
        }
    }
    directory(&lab, "base", "steps: [{plugin: config-hash}]");
    lab.weft("pipeline --plugins base --plugins team").ok().warns(&["restarts no pod"]);
}

#[test]
fn a_file_replaces_a_built_in_only_for_its_own_directory() {
    let lab = Lab::offline();
    lab.copy("host/builtin/annotations.wasm", "odd/labels.wasm").copy("host/builtin/finalizers.wasm", "odd/pvc.wasm");
    directory(&lab, "odd", "");
    directory(&lab, "plain", "");
    directory(&lab, "team", &format!("include: [../odd]\n{}", labelling("by: team")));
    assert_eq!(metadata(&lab, "--plugins odd")["labels"], Value::Null);
    assert_eq!(metadata(&lab, "--plugins team")["labels"]["by"], "team");
    assert_eq!(metadata(&lab, "--plugins plain --plugins odd")["labels"]["app.kubernetes.io/managed-by"], "weft");
    assert_eq!(steps(&lab, "--plugins team", "live"), ["odd/pvc", "services", "pvc", "finalizers", "hpa", "keep"]);

    for name in ["rules", "policy", "config-map"] {
        lab.copy("host/builtin/labels.wasm", &format!("p/{name}.wasm"));
    }
    crate::objects::package(&lab, "pkg", "plugins: p");
    lab.run("mv p pkg/p", "").ok();
    lab.file("pkg/c.yaml", config_map("c", "")).weft("render -f pkg --explain").ok().prints(&["[pkg/config-map]"]);
}

#[test]
fn directories_have_to_agree_on_a_core_live_step() {
    let lab = Lab::offline();
    let configuring = |kind: &str| format!("steps: [{{plugin: finalizers, config: {{kinds: [{kind}]}}}}]");
    directory(&lab, "a", &configuring("Pod"));
    directory(&lab, "same", &configuring("Pod"));
    directory(&lab, "other", &configuring("Service"));
    assert_eq!(steps(&lab, "--plugins a --plugins same", "live"), ["services", "pvc", "finalizers", "hpa", "keep"]);
    lab.weft("pipeline --plugins a --plugins other")
        .fails(&["other/pipeline.yaml:3", "a and other configure it in different ways"]);
    lab.copy("host/builtin/finalizers.wasm", "x/pvc.wasm").copy("host/builtin/labels.wasm", "y/pvc.wasm");
    lab.weft("pipeline --plugins x --plugins y").fails(&["x and y replace it in different ways"]);
}

#[test]
fn the_lists_of_keep_and_health_add_up() {
    let lab = Lab::offline();
    for name in ["a", "b"] {
        directory(&lab, name, &format!("steps: [{{plugin: keep, config: {{fields: [{{paths: [/data/{name}]}}]}}}}]"));
    }
    lab.file("live.yaml", config_map("c", "a: live, b: live, c: live"));
    let kept = lab.render(&config_map("c", "a: new, b: new, c: new"), "--plugins a --plugins b --live live.yaml");
    assert_eq!(kept[0]["data"], json!({"a": "live", "b": "live", "c": "new"}));

    for name in ["a", "b"] {
        directory(&lab, name, "steps: [{plugin: health, configFrom: {rules: rules.yaml}}]");
        lab.file(
            &format!("{name}/rules.yaml"),
            format!("- {{kinds: [Thing.example.test], ready: self.status.{name}}}"),
        );
    }
    let thing = |status: &str| object("example.test/v1/Thing", "t", &format!("status: {{{status}}}"));
    let input = ["a: false, b: true", "a: true, b: false", "a: true, b: true"].map(thing).concat();
    let judged = lab.run("weft readiness -f - -o json --plugins a --plugins b", &input).ok().json();
    assert_eq!(
        [0, 1, 2].map(|index| json!([judged[index]["state"], judged[index]["step"]])),
        [json!(["waiting", "a/health"]), json!(["waiting", "b/health"]), json!(["ready", "b/health"])]
    );
}

#[test]
fn a_function_config_takes_the_place_of_the_last_directorys_file() {
    let lab = Lab::offline();
    directory(&lab, "a", &labelling("a: x"));
    directory(&lab, "b", &labelling("b: x")).file("b/labels.yaml", "own: x");
    directory(&lab, "c", &labelling("c: x"));
    let config = "{apiVersion: weft.dev/v1, kind: Pipeline, include: [../c], steps: [{plugin: labels, configFrom: {labels: labels.yaml}}]}";
    let item = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}";
    let list = format!(
        "{{apiVersion: config.kubernetes.io/v1, kind: ResourceList, functionConfig: {config}, items: [{item}]}}"
    );
    lab.run("weft fn --plugins a --plugins b", &list).ok().prints(&["a: x", "c: x", "own: x"]).never_says(&["b: x"]);
}

#[test]
fn argo_cd_passes_on_several_directories() {
    let lab = Lab::offline();
    directory(&lab, "a", &labelling("a: x"));
    directory(&lab, "b", &labelling("b: x")).file("c.yaml", config_map("c", ""));
    let plugin = weft::manifest::read(&[repository("examples/argocd/plugin.yaml")], &Default::default()).unwrap();
    let script = plugin[0].value()["spec"]["generate"]["args"][0].as_str().unwrap();
    lab.run_with(&[("WEFT_PLUGINS", "a:b"), ("ARGOCD_APP_NAME", "r")], "sh", script).ok().prints(&["a: x", "b: x"]);
}

#[test]
fn an_embedder_can_give_several_directories() {
    let lab = Lab::offline();
    directory(&lab, "a", "without: [namespace, annotations]\nsteps: [{plugin: labels, config: {labels: {a: x}}}]");
    directory(&lab, "b", "without: [namespace, annotations]\nsteps: [{plugin: labels, config: {labels: {b: x}}}]");
    lab.file("c.yaml", config_map("c", ""));
    let (mut input, reporter) = (weft::input::Input::default(), weft::Reporter::default());
    (input.paths, input.plugins) = (vec![lab.path("c.yaml")], vec![lab.path("a"), lab.path("b")]);
    let render = async {
        let loaded = input.load(&reporter).await?;
        loaded.pipeline.run(loaded.objects, &Default::default(), &reporter).await
    };
    let objects = tokio::runtime::Runtime::new().unwrap().block_on(render).unwrap().into_objects();
    assert_eq!(
        objects[0].value()["metadata"]["labels"],
        json!({"a": "x", "app.kubernetes.io/managed-by": "weft", "b": "x"})
    );
}
