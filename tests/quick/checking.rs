//! `weft check`: what it reports, where it points, and its formats.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::{config_map, deployment, object, secret, service};

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: wbe}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web:1
        imagePullPolicey: Always
        volumeMounts: [{name: cahce, mountPath: /cache}]
      volumes: [{name: cache}]
";

/// Each finding as `[severity, step, line, path]`.
fn findings(lab: &Lab, flags: &str, code: i32) -> Value {
    let report = lab.weft(&format!("check -o json {flags}")).exits(code).json();
    let row = |finding: &Value| json!(["severity", "step", "line", "path"].map(|key| &finding[key]));
    report["findings"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn every_mistake_is_reported_with_the_line_of_its_field() {
    let lab = Lab::offline();
    lab.file("web.yaml", format!("{WEB}{}", config_map("c, labels: {on: 1}", "port: 80")));
    lab.weft("check -f web.yaml").exits(1).prints(&[
        "error: web.yaml:12: Deployment/web at /spec/template/spec/containers/0/imagePullPolicey:\n  unknown field `imagePullPolicey`; did you mean `imagePullPolicy`?\n",
        "web.yaml:5: Deployment/web at /spec/selector:\n  this selector does not match",
        "web.yaml:13: Deployment/web at /spec/template/spec/containers/0/volumeMounts/0/name:\n  the pod has no volume `cahce`; did you mean `cache`?",
        "web.yaml:16: ConfigMap/c at /data/port:\n  this is a number, and must be a string; put it in quotes",
        "Checked 2 objects against Kubernetes 1.34: 5 errors, 0 warnings.\n",
    ]);
}

#[test]
fn a_problem_that_a_step_made_names_the_step_and_the_files_own_keeps_its_line() {
    let lab = Lab::offline();
    lab.file("web.yaml", WEB.replace("wbe", "web").replace("cahce", "cache"));
    lab.pipeline(
        "steps:
        - {plugin: patch, name: sidecar, config: {strategic: {spec: {template: {spec: {containers: [{name: proxy}]}}}}}}
        - {plugin: patch, name: harmless, config: {merge: {spec: {replicas: 2}}}}
        - {plugin: patch, name: volumes, config: {merge: {spec: {template: {spec: {volumes: null}}}}}}",
    );
    let containers = "/spec/template/spec/containers";
    assert_eq!(
        findings(&lab, "-f web.yaml --plugins p", 1),
        json!([
            ["error", "sidecar", 9, format!("{containers}/0/image")],
            ["error", null, 12, format!("{containers}/1/imagePullPolicey")],
            ["error", "volumes", 13, format!("{containers}/1/volumeMounts/0/name")],
        ])
    );
}

#[test]
fn a_step_that_refuses_hides_neither_the_later_steps_nor_the_schemas() {
    let lab = Lab::offline();
    lab.file("a.yaml", config_map("a", "port: 80"));
    let misfit = "config: {json: [{op: remove, path: /nothing}]}";
    lab.pipeline(&format!("steps: [{{plugin: patch, name: one, {misfit}}}, {{plugin: patch, name: two, {misfit}}}]"));
    let expected = json!([["error", "one", 2, null], ["error", "two", 2, null], ["error", null, 2, "/data/port"]]);
    assert_eq!(findings(&lab, "-f a.yaml --plugins p", 1), expected);
}

#[test]
fn a_wrong_manifest_exits_with_1_and_a_check_that_cannot_run_with_2() {
    let lab = Lab::offline();
    lab.file("good.yaml", config_map("a", "")).file("empty.yaml", "").file("broken.yaml", "kind: A\nmetadata: [\n}\n");
    lab.weft("check -f good.yaml").ok().prints(&["Checked 1 object against Kubernetes 1.34: 0 errors, 0 warnings."]);
    assert_eq!(findings(&lab, "-f broken.yaml", 1), json!([["error", null, 2, null]]));
    lab.file("twice.yaml", config_map("a", ""))
        .weft("check -f good.yaml -f twice.yaml")
        .exits(1)
        .prints(&["appears twice", "stopped early"]);
    lab.weft("check -f missing.yaml").fails(&["missing.yaml"]);
    lab.weft("check -f empty.yaml").fails(&["holds no objects"]);
    lab.weft("check -f good.yaml --kube-version latest").fails(&["`latest` is not a version"]);
    lab.weft("check -f good.yaml --crds good.yaml").fails(&["holds no CustomResourceDefinition"]);
    lab.pipeline("steps: [{plugin: pach}]").weft("check -f good.yaml --plugins p").fails(&["did you mean `patch`"]);
}

#[test]
fn a_custom_resource_is_unchecked_without_its_crd_and_meets_its_rules_with_it() {
    let lab = Lab::offline();
    let rules = "x-kubernetes-validations: [{rule: self.least <= self.most, message: the range is empty}]";
    let spec = format!(
        "{{type: object, {rules}, properties: {{least: {{type: integer}}, most: {{type: integer, default: 5}}}}}}"
    );
    let version = format!(
        "{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {spec}}}}}}}}}"
    );
    let crd = format!(
        "spec: {{group: a.test, scope: Cluster, names: {{kind: Range, plural: ranges}}, versions: [{version}]}}"
    );
    lab.file("crd.yaml", object("apiextensions.k8s.io/v1/CustomResourceDefinition", "ranges.a.test", &crd));
    lab.file(
        "a.yaml",
        ["least: 1", "least: 9", "lest: 9"]
            .iter()
            .zip(1..)
            .map(|(spec, name)| object("a.test/v1/Range", &format!("r{name}"), &format!("spec: {{{spec}}}")))
            .collect::<String>(),
    );
    lab.weft("check -f a.yaml")
        .ok()
        .prints(&["unchecked: there is no schema for Range.a.test", "0 errors, 3 warnings, 3 unchecked."]);
    lab.weft("check -f a.yaml --strict").exits(1);
    for crds in ["--crds crd.yaml", "-f crd.yaml"] {
        assert_eq!(
            findings(&lab, &format!("-f a.yaml {crds}"), 1),
            json!([["error", null, 6, "/spec/lest"], ["error", null, 4, "/spec"]])
        );
    }
    lab.weft("check -f a.yaml --crds crd.yaml -n any").prints(&["the range is empty", "0 warnings"]);
}

#[test]
fn a_reference_that_misses_within_the_input_is_a_warning() {
    let lab = Lab::offline();
    let env = "env: [{name: A, valueFrom: {secretKeyRef: {name: login, key: pasword}}}], ports: [{name: http, containerPort: 80}]";
    let backend = "spec: {defaultBackend: {service: {name: web, port: {number: 81}}}}";
    let input = deployment("web", "web:1", "").replace("name: main", &format!("name: main, {env}"))
        + &secret("login", "password: hunter2-hunter2")
        + &service("web", "selector: {app: web}, ports: [{port: 80, targetPort: htp}]")
        + &object("networking.k8s.io/v1/Ingress", "web", backend);
    let phrases = [
        "has no key `pasword`; did you mean `password`?",
        "has a port `htp`; did you mean `http`?",
        "`web` has no such port",
        "0 errors, 3 warnings",
    ];
    lab.run("weft check -f -", &input).ok().prints(&phrases);
}

#[test]
fn text_stays_text_in_every_format_and_no_secret_is_shown() {
    let lab = Lab::offline();
    let key = r#""<a>&\e[31m\n::stop-commands::x,%""#;
    lab.file("my app,1.yaml", object("Secret", "s", &format!("data: {{a: hunter2-hunter2!}}, {key}: 1")));
    let check = |format: &str| {
        let mut command = lab.command(&format!("weft check -o {format} -f"));
        command.arg("my app,1.yaml");
        crate::lab::Ran::of(crate::lab::start(command, String::new())).exits(1).never_says(&["hunter2", "\u{1b}"])
    };
    check("text").prints(&["this is not base64"]);
    let github = check("github")
        .prints(&["::error file=my app%2C1.yaml,line=2,title=Secret/s at /data/a::this is not base64\n"])
        .out;
    assert_eq!(github.lines().filter(|line| line.starts_with("::")).count(), 2, "{github}");
    check("junit").prints(&[r#"failures="2""#, "&lt;a&gt;&amp;"]).never_says(&["<a>"]);
    let result = check("sarif").json()["runs"][0]["results"][0].take();
    let place = json!({"artifactLocation": {"uri": "my%20app%2C1.yaml"}, "region": {"startLine": 2}});
    assert_eq!((&result["level"], &result["locations"][0]["physicalLocation"]), (&json!("error"), &place));
}
