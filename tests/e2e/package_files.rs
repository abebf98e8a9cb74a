//! A package's own plugins, archives, and the example packages, which need helm.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{Lab, repository};
use crate::objects::{config_map, names, needing, package, secret};

#[test]
fn a_packages_steps_run_first_on_its_own_objects_and_within_bounds() {
    let lab = Lab::offline();
    let steps = |folder: &str, keys: &str| {
        lab.file(&format!("{folder}/steps/pipeline.yaml"), format!("apiVersion: weft.dev/v1\nkind: Pipeline\n{keys}"))
    };
    let labelling =
        |name: &str| format!("steps: [{{plugin: labels, config: {{labels: {{{name}: 'yes', last: {name}}}}}}}]");
    needing(&lab, "a", "plugins: steps", &["../b"]);
    needing(&lab, "b", "plugins: steps", &[]);
    steps("a", &labelling("a"));
    steps("b", &labelling("b"));
    let labels = |object: &Value| ["a", "b", "last"].map(|key| object["metadata"]["labels"][key].clone());
    let objects = lab.render(&config_map("extra", ""), "-f a");
    assert_eq!(
        json!(objects.iter().map(labels).collect::<Vec<_>>()),
        json!([["yes", "yes", "a"], ["yes", null, "a"], [null, null, null]])
    );
    assert_eq!(labels(&lab.pipeline(&labelling("user")).render("", "-f a --plugins p")[0])[2], "user");

    let probe = fs::read(repository("target/guests/wasm32-unknown-unknown/plugin/probe.wasm")).unwrap();
    lab.bytes("b/steps/probe.wasm", &probe).file("b/own.yaml", secret("own", "k: v"));
    steps(
        "b",
        "steps: [{plugin: probe, allow: {secrets: true}, config: {ask: [secrets], do: [{inputs: [Secret, /metadata/name]}]}}]",
    );
    let render = |flags: &str| lab.run(&format!("weft render -f a -f - {flags}"), &secret("user", "k: v"));
    render("").fails(&["--allow-package-grants"]);
    render("--allow-package-grants").ok().warns(&["o|w|n"]).never_says(&["u|s|e|r"]);
    for (keys, message) in [
        ("without: [hpa]", "`without`"),
        ("steps: [{plugin: hpa}]", "`hpa`"),
        ("steps: [{plugin: ../../outside.wasm}]", "outside"),
    ] {
        steps("b", keys).bytes("outside.wasm", &probe);
        render("").fails(&["package `b`", message]);
    }
    steps("b", "steps: [{plugin: labels}]").bytes("b/steps/labels.wasm", &probe);
    render("").fails(&["cannot replace the built-in `labels`"]);
}

#[test]
fn nothing_in_a_package_reaches_outside_it() {
    let lab = Lab::offline();
    lab.file("outside/c.yaml", config_map("c", "")).file("outside/kustomization.yaml", "resources: [c.yaml]");
    lab.file("a/k/kustomization.yaml", "resources: [../base]")
        .file("a/base/kustomization.yaml", "resources: [../../outside]");
    for source in [
        "path: ../outside/c.yaml".into(),
        format!("path: {}", lab.path("outside/c.yaml").display()),
        "kustomization: k".into(),
    ] {
        package(&lab, "a", &format!("components: [{{name: c, {source}}}]"));
        lab.weft("render -f a").fails(&["outside the package"]);
    }
    lab.file("a/base/kustomization.yaml", "resources: [c.yaml]\nnamePrefix: my-")
        .file("a/base/c.yaml", config_map("c", ""));
    assert_eq!(names(&lab.render("", "-f a")), ["my-c"]);
    lab.file("a/base/kustomization.yaml", "configMapGenerator: [{name: c, envs: [.env]}]").file("a/base/.env", "K=v");
    lab.weft("package pack a").ok();
    lab.weft("render -f a-1.0.0.tgz").ok().prints(&["K: v"]);
    std::os::unix::fs::symlink("../outside/c.yaml", lab.path("a/link.yaml")).unwrap();
    lab.weft("package pack a").fails(&["link.yaml", "outside its package"]);

    for (arguments, message) in
        [("a", "is a link"), ("-P a/../outside/c.yaml", "lies outside it"), ("outside", "not a package")]
    {
        lab.run(&format!("tar -czf odd.tgz {arguments}"), "").ok();
        lab.weft("render -f odd.tgz").fails(&["odd.tgz", message]);
    }
    let mut header = tar::Header::new_gnu();
    header.set_path("huge.yaml").unwrap();
    header.set_size(600 << 20);
    header.set_cksum();
    lab.bytes("huge", header.as_bytes()).run("gzip -S .tgz huge", "").ok();
    lab.weft("render -f huge.tgz").fails(&["512 MiB"]);
}

#[test]
fn an_archive_is_whole_and_the_same_each_time() {
    let lab = Lab::offline();
    lab.copy("examples/platform", "one/platform").copy("examples/postgres", "one/postgres");
    let render = |source: &str| lab.weft(&format!("render -f {source} --profile all --set domain=a.test")).ok().out;
    let (expected, read) = (render("one/platform"), |name: &str| fs::read(lab.path(name)).unwrap());
    lab.weft("package pack one/platform -o one/platform").ok();
    lab.run("mv one two", "").ok();
    lab.run("touch -d 2001-01-01 two/platform/package.yaml", "").ok();
    lab.weft("package pack two/platform").ok().prints(&["platform-1.0.0.tgz"]);
    let packed = read("platform-1.0.0.tgz");
    assert!(packed == read("two/platform/platform-1.0.0.tgz"));
    lab.run("tar -czf plain.tgz -C two platform", "").ok();
    lab.weft("render -f plain.tgz").fails(&["`../postgres` is not in the archive"]);
    fs::remove_dir_all(lab.path("two")).unwrap();
    assert_eq!(render("platform-1.0.0.tgz"), expected);
    lab.weft("package pack platform-1.0.0.tgz -o again.tgz").ok();
    assert!(packed == read("again.tgz"));
    lab.bytes("cut.tgz", &packed[..packed.len() - 4]).weft("render -f cut.tgz").fails(&["cut short"]);
}

#[test]
fn the_example_packages_pass_lint_and_describe_themselves() {
    let lab = Lab::offline();
    lab.copy("examples/platform", "platform").copy("examples/postgres", "postgres").weft("package lint platform").ok();
    lab.weft("package show platform").ok().prints(&[
        "(required)",
        "debug|info|warn",
        "postgres 17.0.0",
        "when: search",
    ]);
    lab.weft("package show postgres -o json").ok().never_says(&["change-me"]);
}
