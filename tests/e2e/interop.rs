//! The real helm and kustomize, calling Weft and called by it.

use serde_json::{Value, json};
use weft::Reporter;

use crate::lab::{Lab, Ran, repository, start};
use crate::objects::{config_map, job};

pub const LABELS: &str = "steps: [{plugin: labels, config: {labels: {team: blue}}}]";

/// A chart that tells what it was given, and has a CRD and a hook.
fn write_chart(lab: &Lab) {
    let facts = "release: {{ .Release.Name }}, home: {{ .Release.Namespace }}, version: '{{ .Capabilities.KubeVersion.Minor }}', \
        value: '{{ .Values.a }}{{ .Values.b }}', has: '{{ .Capabilities.APIVersions.Has \"apps/v1/Deployment\" }}'";
    lab.file("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}")
        .file("chart/crds/crd.yaml", crate::objects::gadget_crd(""));
    lab.file("chart/templates/facts.yaml", config_map("facts", &format!(" {facts} ")));
    lab.file("chart/templates/hook.yaml", job("migrate, annotations: {helm.sh/hook: pre-install}", "tool:1", ""));
}

#[test]
fn a_chart_is_rendered_for_the_release_and_the_cluster() {
    let lab = Lab::new();
    write_chart(&lab);
    let apply = lab
        .file("values.yaml", "a: from-file")
        .weft("apply web -f chart --values values.yaml --set b=--set --yes")
        .ok();
    assert_eq!(
        apply.done(),
        [
            &lab.fill("created CustomResourceDefinition/gadgets.$NS.test"),
            "created Job/migrate",
            "created ConfigMap/facts"
        ]
    );
    assert_eq!(
        lab.get("configmap/facts")["data"],
        json!({"release": "web", "home": lab.ns, "version": "34", "value": "from-file--set", "has": "true"})
    );
    let piped = lab.run("helm template web chart --include-crds --values values.yaml --set b=--set --kube-version 1.34.0 -a apps/v1/Deployment", "").ok().out;
    lab.run("weft apply web -f -", &piped).ok().prints(&["up to date"]);
}

#[test]
fn a_tools_absence_or_complaint_is_passed_on() {
    let lab = Lab::offline();
    write_chart(&lab);
    lab.file("k/kustomization.yaml", "resources: [c.yaml]\nnamePrefix: my-").file("k/c.yaml", config_map("c", ""));
    lab.weft("render -f k").ok().prints(&["name: my-c"]);
    for (folder, tool) in [("chart", "`helm`"), ("k", "`kustomize`")] {
        lab.run_with(&[("PATH", "")], &format!("weft render -f {folder}"), "").fails(&[tool, "not on PATH"]);
    }
    lab.weft("render -f .").fails(&["Chart.yaml is not a manifest"]);
    lab.weft("render -f k --set a=b").fails(&["has none"]);
    lab.file("chart/templates/bad.yaml", r#"{{ lookup "v1" "Secret" "" "" }}{{ fail "no way" }}"#);
    lab.weft("render -f chart").fails(&["uses `lookup`", "no way"]).prints_nothing();
}

#[test]
fn kustomize_builds_through_weft_fn() {
    let (lab, page) = (Lab::offline(), std::fs::read_to_string(repository("docs/other-tools.md")).unwrap());
    let documented = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    lab.file(
        "k/kustomization.yaml",
        "resources: [c.yaml]\ntransformers: [weft.yaml]\nconfigMapGenerator: [{name: made, literals: [a=b]}]",
    );
    lab.file("k/c.yaml", config_map("c", "k: 'on'")).copy("host/builtin/annotations.wasm", "k/mine.wasm");
    lab.file(
        "k/weft.yaml",
        format!("{documented}  - {{plugin: ./mine.wasm, config: {{annotations: {{by: mine}}}}}}\n"),
    );
    let build = || lab.run("kustomize build k --enable-alpha-plugins --enable-exec", "");
    build().ok().prints(&["team: payments", "by: mine", r#"k: "on""#, "name: made-"]).never_says(&[
        "managed-by",
        "notice",
        "config.kubernetes.io",
    ]);
    lab.file(
        "k/weft.yaml",
        format!("{documented}  - {{plugin: patch, select: {{names: [x]}}, config: {{merge: {{a: b}}}}}}\n"),
    );
    build().exits(1).warns(&["matches no object"]);
}

#[test]
fn weft_fn_passes_on_what_is_not_its_own_and_gives_findings_as_results() {
    let lab = Lab::offline();
    let item = |name: &str, annotations: Value| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}});
    let items = [
        item("local", json!({"config.kubernetes.io/local-config": "true"})),
        item("c", json!({"internal.config.kubernetes.io/path": "c.yaml"})),
    ];
    let run = |operations: Value| {
        let step = json!({"plugin": "probe", "config": {"write": ["/metadata/annotations"], "do": operations}});
        let config = json!({"apiVersion": "weft.dev/v1", "kind": "Pipeline", "steps": [step]});
        let list = json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "metadata": {"name": "l"}, "items": items, "functionConfig": config});
        let ran = lab.pipeline("# probe").run("weft fn --plugins p", &list.to_string());
        let output =
            weft::manifest::parse("output", &ran.out.replace("ResourceList", "Whole"), &Reporter::default()).unwrap();
        (ran.code, output[0].value().clone())
    };
    let (code, list) = run(json!([{"remove": "/metadata/annotations"}, {"warn": "careful"}]));
    assert_eq!((code, &list["items"]), (Some(0), &json!(items)));
    let about = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "c"});
    assert_eq!(
        list["results"],
        json!([{"message": "careful", "severity": "warning", "resourceRef": about, "field": {"path": "/metadata/name"}}])
    );
    for operation in [json!({"error": "no"}), json!({"misbehave": "trap"})] {
        let (code, list) = run(json!([{"set": ["/metadata/annotations/a", "b"]}, operation]));
        assert_eq!(
            (code, &list["items"], &list["results"][0]["severity"], &list["results"][1]),
            (Some(2), &json!(items), &json!("error"), &Value::Null)
        );
    }
    lab.run("weft fn", &config_map("c", "")).fails(&["not a ResourceList"]);
}

#[test]
fn the_argo_cd_command_renders_as_argo_cd_calls_it() {
    let lab = Lab::offline();
    write_chart(&lab);
    lab.pipeline(LABELS);
    let plugin = weft::manifest::read(&[repository("examples/argocd/plugin.yaml")], &Reporter::default()).unwrap();
    let generate = &plugin[0].value()["spec"]["generate"];
    let words: Vec<&str> = ["command", "args"]
        .iter()
        .flat_map(|key| generate[key].as_array().unwrap())
        .map(|word| word.as_str().unwrap())
        .collect();
    let mut command = lab.command(words[0]);
    command.args(&words[1..]).current_dir(lab.path("chart")).env("WEFT_PLUGINS", lab.path("p"));
    command.envs([
        ("ARGOCD_APP_NAME", "team_web"),
        ("ARGOCD_APP_NAMESPACE", "shop"),
        ("KUBE_VERSION", "1.31"),
        ("KUBE_API_VERSIONS", "v1,apps/v1/Deployment"),
    ]);
    let phrases = ["team: blue", "release: web", "home: shop", r#"version: "31""#, r#"has: "true""#];
    Ran::of(start(command, String::new())).ok().prints(&phrases).never_says(&["managed-by", "notice"]);
}
