//! What `helm` and `kustomize` can reach when they render a package. Each way out is first shown to work without confinement.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::charts::chart;
use crate::lab::Lab;
use crate::objects::*;
use crate::proxy::script_server;

#[test]
fn a_kustomization_or_a_chart_reaches_no_other_file_and_no_port() {
    let (lab, requests) = (Lab::new(), Arc::new(AtomicUsize::new(0)));
    let counter = requests.clone();
    let server = script_server(move |_, _| {
        counter.fetch_add(1, Ordering::SeqCst);
        (200, json!({"title": "outside"}))
    });
    lab.file("outside/kustomization.yaml", "resources: [c.yaml]").file("outside/c.yaml", config_map("outside", ""));
    lab.file("outside/schema.json", "{}");
    let is_stopped = |command: &str| {
        let before = requests.load(Ordering::SeqCst);
        lab.weft(&format!("{command} -f a")).fails(&["is confined"]).prints_nothing();
        assert_eq!(requests.load(Ordering::SeqCst), before);
        lab.weft(&format!("{command} -f a --confinement off")).ok();
    };
    package(&lab, "a", "components: [{name: k, kustomization: k}]");
    for text in [
        "Resources: [../../outside]".into(),
        format!("configMapGenerator: [{{name: c, files: ['k=http://{server}/x']}}]"),
    ] {
        lab.file("a/k/kustomization.yaml", text);
        is_stopped("render");
    }
    package(&lab, "a", "components: [{name: c, chart: c}]");
    chart(&lab, "a/c", "", &[&config_map("c", "")]);
    for place in [format!("file://{}", lab.path("outside/schema.json").display()), format!("http://{server}/x")] {
        lab.file("a/c/values.schema.json", json!({"$ref": place}).to_string());
        ["render", "plan r"].into_iter().for_each(is_stopped);
    }
    assert!(requests.load(Ordering::SeqCst) >= 3);
}

#[test]
fn a_tool_has_limits_on_its_memory_and_its_output() {
    let lab = Lab::offline();
    package(&lab, "a", "components: [{name: c, chart: c}]");
    chart(&lab, "a/c", "", &[r#"{{ repeat 2000000000 "x" | len }}"#]);
    let ran = lab.weft("render -f a").fails(&["out of memory", "1024 MiB"]);
    assert!(ran.err.lines().count() < 12, "{ran}");
    script(&lab, r#"[ "$1" = version ] || exec yes"#);
    lab.weft("render -f a").fails(&["printed more than its limit of 64 MiB"]);
}

#[test]
fn a_tool_gets_no_variables_and_a_wrapper_that_needs_them_runs_only_if_confinement_is_not_required() {
    let lab = Lab::offline();
    package(&lab, "a", "components: [{name: c, chart: c}]");
    chart(&lab, "a/c", "", &[&config_map("c", "")]);
    script(&lab, r#"[ -n "$KUBECONFIG" ] && PATH=${PATH#*:} exec helm "$@""#);
    lab.weft("render -f a").ok().prints(&["name: c"]).warns(&["does not start when confined"]);
    lab.weft("render -f a --confinement required").fails(&["is confined"]);
}

fn script(lab: &Lab, line: &str) {
    lab.file("bin/helm", format!("#!/bin/sh\n{line}\n"));
    std::fs::set_permissions(lab.path("bin/helm"), PermissionsExt::from_mode(0o755)).unwrap();
}
