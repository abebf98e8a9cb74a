//! `select.annotations`, `exclude` and `allow.readNamespaces`.

use serde_json::{Value, json};

use super::directory;
use crate::lab::Lab;
use crate::objects::{config_map, deployment, object, package, service};

#[test]
fn a_step_selects_by_annotation_and_leaves_out_what_exclude_matches() {
    let input = config_map("a, annotations: {a.test/url: 'https://a.test/x'}", "")
        + &config_map("b, labels: {a.test/url: x}", "")
        + &service("a, annotations: {a.test/url: other}", "");
    let lab = Lab::offline();
    let step =
        |keys: &str| lab.pipeline(&format!("steps: [{{plugin: labels, config: {{labels: {{hit: x}}}}, {keys}}}]"));
    for (keys, expected) in [
        ("select: {annotations: a.test/url}", [true, false, true]),
        ("select: {annotations: 'a.test/url=https://a.test/x'}", [true, false, false]),
        ("exclude: {annotations: '!a.test/url'}", [true, false, true]),
        ("exclude: {kinds: [ConfigMap], names: [a]}", [false, true, true]),
        ("select: {names: [a]}, exclude: {kinds: [Service]}", [true, false, false]),
        ("select: {names: [a]}, exclude: {names: [a]}", [false, false, false]),
    ] {
        let ran = step(keys).run("weft render -f - --plugins p -o json", &input).ok();
        let objects = ran.json();
        assert_eq!(
            [0, 1, 2].map(|index| objects["items"][index]["metadata"]["labels"]["hit"] == "x"),
            expected,
            "{keys}"
        );
        assert_eq!(ran.err, "");
    }
    step("exclude: {kinds: [Deployment]}")
        .run("weft render -f - --plugins p", &deployment("d", "i:1", ""))
        .ok()
        .warns(&["its `exclude` matches no `Deployment`", "Deployment.apps"]);
    for (keys, phrase) in [
        ("exclude: {}", "leaves out every object"),
        ("exclude: {except: {}}", "unknown field `except`"),
        ("select: {annotations: 'a: b'}", "is not a selector"),
        ("allow: {readNamespaces: ['team-*']}", "neither the name of a namespace nor `*`"),
    ] {
        step(keys).weft("pipeline --plugins p").fails(&["pipeline.yaml:3", phrase]);
    }
}

#[test]
fn a_readiness_step_is_not_asked_about_what_it_excludes() {
    let lab = Lab::offline();
    let config = "{rules: [{kinds: [Thing.example.test], ready: 'false'}]}";
    lab.pipeline(&format!("steps: [{{plugin: health, config: {config}, exclude: {{annotations: skip}}}}]"));
    let input =
        ["t", "t, annotations: {skip: ''}"].map(|metadata| object("example.test/v1/Thing", metadata, "")).concat();
    let judged = lab.run("weft readiness -f - --plugins p -o json", &input).ok().json();
    assert_eq!([&judged[0]["state"], &judged[1]["state"]], ["waiting", "ready"]);
}

#[test]
fn read_namespaces_widens_a_read_and_a_partial_search_says_so() {
    let lab = Lab::offline();
    lab.file(
        "live.yaml",
        ["a", "b", "own"].map(|home| config_map(&format!("in-{home}, namespace: {home}"), "")).concat(),
    );
    lab.copy("tests/frozen/plugin-1.0.0.wasm", "shop/p/old.wasm")
        .file("shop/c.yaml", config_map("c", "") + &config_map("d", ""));
    package(&lab, "shop", "plugins: p");
    let run = |granted: Value, operation: &str, flags: &str| {
        let allow = json!({"read": ["ConfigMap"], "readNamespaces": granted});
        directory(&lab, "shop/p", &format!("steps: [{{plugin: old, allow: {allow}, config: {{do: [{operation}]}}}}]"));
        let mut ran = lab.weft(&format!("render --live live.yaml -n own {flags}"));
        ran.err = ran.err.replace('|', "");
        ran
    };
    let (own, search, lookup) =
        ("-f shop/c.yaml --plugins shop/p", "{search: [ConfigMap, null, '']}", "{lookup: [ConfigMap, a, in-a]}");
    let narrow = run(json!([]), search, own).ok().never_says(&["in-a", "in-b"]);
    assert_eq!(narrow.err.matches("warning: step `old`: its search for `ConfigMap` covered only `own`").count(), 1);
    run(json!(["a"]), search, own)
        .ok()
        .warns(&["in-a", "in-own", "covered only `a`, `own`"])
        .never_says(&["in-b", "warning"]);
    run(json!(["*"]), search, own).ok().warns(&["in-a", "in-b", "in-own"]).never_says(&["covered only"]);
    run(json!(["b"]), lookup, own).fails(&["readNamespaces: [a]"]);
    run(json!(["a"]), lookup, own).ok().warns(&["in-a"]);
    run(json!(["*"]), "{lookup: [Service, a, s]}", own).fails(&["read: [Service]"]);
    run(json!(["*"]), search, "-f shop --allow-package-grants").ok().warns(&["in-a"]);

    // A built-in plugin has `read` without a grant, so this one stands alone.
    directory(&lab, "shop/p", "steps: [{plugin: labels, allow: {readNamespaces: ['*']}}]");
    lab.weft("render -f shop").ok().warns(&["count only with `--allow-package-grants`"]);
}
