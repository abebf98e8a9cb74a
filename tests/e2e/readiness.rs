//! When custom resources count as ready, and how plugins decide that.

use serde_json::{Value, json};

use crate::lab::{Lab, Ran, eventually};
use crate::objects::{binding, config_map, deployment, gadget, gadget_crd, object, package};

const READY_COLUMN: &str = r#"additionalPrinterColumns: [{name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}], served:"#;
const NEVER_SEEN: &str = "counts as ready, but it has no status";

/// A lab whose cluster has Gadgets, with a column that reads their status or without.
fn lab_with_gadgets(has_column: bool) -> Lab {
    let (lab, crd) = (Lab::new(), gadget_crd("size: {type: integer}"));
    lab.create(&if has_column { crd.replace("served:", READY_COLUMN) } else { crd });
    lab.kubectl("wait --for condition=Established crd/gadgets.$NS.test");
    lab
}

/// Plays the operator of the Gadget `g`.
fn report(lab: &Lab, status: &str) {
    eventually("the Gadget exists", || lab.exists("gadgets.$NS.test/g"));
    lab.patch("gadgets.$NS.test/g --subresource status", &format!("status: {{{status}}}"));
}

fn ready(status: &str) -> String {
    format!("conditions: [{{type: Ready, status: '{status}', reason: Broken, message: no disk}}]")
}

fn states(lab: &Lab, flags: &str) -> Vec<Value> {
    let status = lab.weft(&format!("status r -o json {flags}")).ok().json();
    status["objects"].as_array().unwrap().iter().map(|object| object["state"].clone()).collect()
}

#[test]
fn nothing_is_pruned_for_a_new_resource_until_its_operator_calls_it_ready() {
    let lab = lab_with_gadgets(true);
    lab.apply(&config_map("old", ""), "").ok();
    let apply = lab.start("weft apply r -f - --yes --timeout 12s --status-grace 5m", &gadget("g", ""));
    report(&lab, &ready("False"));
    Ran::of(apply).fails(&["Gadget/", "Ready is False (Broken): no disk"]);
    assert_eq!((lab.config_maps(), states(&lab, "")), (vec!["old".into()], vec![json!("waiting")]));

    let apply = lab.start("weft apply r -f - --yes", &gadget("g", ""));
    report(&lab, &ready("True"));
    Ran::of(apply).ok().never_says(&[NEVER_SEEN]);
    assert_eq!(lab.config_maps(), [""; 0]);
}

#[test]
fn a_resource_with_no_operator_is_given_the_grace_period_once_the_workloads_are_ready() {
    let lab = lab_with_gadgets(true);
    let input = |image| gadget("g", "") + &deployment("operator", image, "");
    lab.apply(&input("unpullable:1"), "--status-grace 1s --timeout 8s")
        .fails(&["it has no status yet"])
        .never_says(&[NEVER_SEEN]);
    lab.apply(&input("app:1"), "--status-grace 1s").ok().warns(&["waiting for Gadget/", NEVER_SEEN]);
    eventually("it is no longer new", || states(&lab, "") == ["ready", "ready"]);
    lab.apply(&input("app:1"), "").ok().never_says(&["waiting for"]);
}

#[test]
fn a_tenant_who_may_not_read_crds_waits_for_the_same_kinds() {
    for has_column in [true, false] {
        let lab = lab_with_gadgets(has_column);
        let rules = "rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]";
        lab.create(
            &(object("rbac.authorization.k8s.io/v1/Role", "all", rules)
                + &binding("all", "Role/all", "name: t, namespace: $NS")),
        );
        for (release, flags) in [("admin", ""), ("tenant", "--as system:serviceaccount:$NS:t")] {
            let applied = lab
                .run(&format!("weft apply {release} -f - --yes --status-grace 3s {flags}"), &gadget(release, ""))
                .ok();
            assert_eq!(applied.err.contains("it has no status yet"), has_column, "{applied}");
        }
    }
}

#[test]
fn a_users_rule_is_waited_for_until_the_timeout_and_holds_with_no_plugins_at_hand() {
    let lab = lab_with_gadgets(false);
    let rule = "{kinds: [Gadget.$NS.test], ready: self.status.size == self.spec.size, failed: self.status.size < 0}";
    lab.pipeline(&format!("steps: [{{plugin: health, config: {{rules: [{rule}]}}}}]"));
    lab.apply(&gadget("g", "size: 1"), "--plugins p --no-wait").ok();
    lab.apply(&gadget("g", "size: 1"), "--plugins p --status-grace 0s --timeout 6s").fails(&["Gadget/", "status"]);
    report(&lab, "size: 1");
    lab.apply(&gadget("g", "size: 2"), "--plugins p --no-wait").ok();
    std::fs::remove_dir_all(lab.path("p")).unwrap();
    assert_eq!(states(&lab, ""), ["waiting"]);
    report(&lab, "size: -1");
    assert_eq!(states(&lab, ""), ["failed"]);

    // The failure is from before the rollback, so it does not end that at once.
    let rollback = lab.start("weft rollback r 1 --yes --status-grace 5m", "");
    eventually("it is rolled back", || lab.get("gadgets.$NS.test/g")["spec"]["size"] == 1);
    report(&lab, "size: 1");
    Ran::of(rollback).ok();
}

#[test]
fn a_plugin_overrules_the_built_in_rules_and_the_last_opinion_wins() {
    let lab = Lab::new();
    let step = |name: &str, verdict: &str| {
        format!(
            "{{plugin: hook-probe, name: {name}, config: {{verdict: {verdict}}}, select: {{kinds: [Deployment.apps]}}}}"
        )
    };
    let input = deployment("web", "unpullable:1", "");
    lab.pipeline(&format!("steps: [{}, {}]", step("first", "ready"), step("second", "failed")));
    lab.apply(&input, "--plugins p").fails(&["failed: the probe has given up (step `second`)"]);
    lab.pipeline(&format!("steps: [{}, {}, {{plugin: hook-probe}}]", step("first", "failed"), step("second", "ready")));
    lab.apply(&input, "--plugins p").ok();
    lab.weft("status r --exit-code").ok();
    lab.pipeline("steps: []");
    assert_eq!(states(&lab, "--plugins p"), ["waiting"]);
}

#[test]
fn a_readiness_plugin_that_traps_or_loops_fails_the_apply_and_nothing_is_pruned() {
    let lab = Lab::new();
    lab.pipeline("steps: [{plugin: hook-probe, timeout: 3s}]").apply(&config_map("old", ""), "--plugins p").ok();
    for (misdeed, words) in [("panic", "crashed"), ("loop", "time limit"), ("judge", "the probe cannot judge")] {
        let input = config_map(&format!("new, annotations: {{verdict: {misdeed}}}"), "");
        lab.apply(&input, "--plugins p").fails(&["step `hook-probe` cannot judge readiness", "ConfigMap/", words]);
        assert_eq!(lab.config_maps(), ["new", "old"]);
    }
    lab.weft("status r").fails(&["step `hook-probe`"]);
}

#[test]
fn a_readiness_plugin_can_wait_for_another_object_but_not_from_the_record() {
    let lab = Lab::new();
    lab.pipeline("steps: [{plugin: hook-probe, config: {readyWith: signal}, allow: {read: [ConfigMap]}}]");
    let apply = lab.start("weft apply r -f - --yes --plugins p", &config_map("c", ""));
    eventually("it is written", || lab.exists("configmap/c"));
    lab.create(&config_map("signal", ""));
    Ran::of(apply).ok();
    lab.weft("status r").fails(&["`hook-probe`", "`read` or `secrets` grant", "--plugins"]);
    lab.weft("status r --plugins p --exit-code").ok();
}

#[test]
fn what_depends_on_a_resource_waits_for_its_operator_even_in_the_same_wave() {
    let lab = lab_with_gadgets(true);
    let dependent =
        config_map("c, annotations: {config.kubernetes.io/depends-on: $NS.test/namespaces/$NS/Gadget/g}", "");
    let input = |image| gadget("g", "") + &deployment("operator", image, "") + &dependent;
    lab.apply(&input("unpullable:1"), "--status-grace 1s --timeout 8s").fails(&["it has no status yet"]);
    assert_eq!(lab.config_maps(), [""; 0]);
    lab.apply(&input("app:1"), "--status-grace 1s").ok().warns(&[NEVER_SEEN]);
}

#[test]
fn a_packages_hooks_see_only_its_own_objects() {
    let lab = Lab::new();
    package(&lab, "shop", "plugins: ./plugins\ncomponents: [{name: own, path: own.yaml}]");
    lab.file("shop/own.yaml", config_map("own", ""))
        .bytes("shop/plugins/hook-probe.wasm", &crate::tier::probe("hook-probe"));
    let steps = "steps: [{plugin: hook-probe, config: {verdict: waiting, show: true}}]";
    lab.file("shop/plugins/pipeline.yaml", format!("apiVersion: weft.dev/v1\nkind: Pipeline\n{steps}"));
    let reviewed = lab.apply(&config_map("other", ""), "-f shop --no-wait").ok().err.replace('|', "");
    assert!(reviewed.contains("Create own") && !reviewed.contains("other"), "{reviewed}");
    assert_eq!(states(&lab, ""), ["ready", "waiting"]);
}

#[test]
fn an_argo_hook_of_a_custom_kind_is_waited_for() {
    let lab = lab_with_gadgets(true);
    let input = gadget("g, annotations: {argocd.argoproj.io/hook: PreSync}", "") + &config_map("c", "");
    let apply = lab.start("weft apply r -f - --yes --status-grace 5m", &input);
    report(&lab, "conditions: [{type: Stalled, status: 'True', reason: Impossible}]");
    Ran::of(apply).fails(&["the hook Gadget/", "Impossible"]);
    assert_eq!(lab.config_maps(), [""; 0]);
}

#[test]
fn a_release_without_custom_resources_loads_no_new_plugin() {
    let (lab, input) = (Lab::new(), deployment("web", "app:1", "") + &config_map("c", "k: ''"));
    let compiled = |line: &str| {
        let cache = lab.path("cache");
        lab.run_with(&[("WEFT_CACHE_DIR", cache.to_str().unwrap())], line, &input).ok();
        let files = walkdir::WalkDir::new(cache).into_iter().map(Result::unwrap);
        files.map(|file| file.file_name().to_string_lossy().into_owned()).collect::<String>()
    };
    let steps = lab.weft("plugin list -o json").ok().json();
    let sha256 = |name: &str| {
        steps.as_array().unwrap().iter().find(|step| step["name"] == name).unwrap()["sha256"]
            .as_str()
            .unwrap()
            .to_string()
    };
    for line in ["weft render -f -", "weft apply r -f - --yes", "weft apply r -f - --yes", "weft status r"] {
        let cached = compiled(line);
        assert_eq!(
            ["labels", "keep", "health"].map(|name| cached.contains(&sha256(name))),
            [true, false, false],
            "{line}"
        );
    }
}
