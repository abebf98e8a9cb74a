//! The platform's pipeline under the controller, and each way in which a Release might get around it.

use std::time::Duration;

use serde_json::Value;

use crate::fleet::Fleet;
use crate::lab::{Lab, eventually};
use crate::objects::*;

/// Moves images to a mirror, adds a ConfigMap, and refuses the tag `latest`.
fn write_platform(lab: &Lab, mirror: &str, more: &str) {
    let edits = format!(
        "{{at: pod-spec/containers/*/image, set: '{mirror}/${{self.split(\"/\")[size(self.split(\"/\")) - 1]}}'}}"
    );
    let checks = "{at: pod-spec/containers/*, when: \"self.image.endsWith(':latest')\", deny: no fixed tag}";
    let steps = format!(
        "{{plugin: rules, name: mirror, config: {{rules: [{edits}]}}}}, {{plugin: rules, name: tags, final: true, config: {{rules: [{checks}]}}}},
        {{plugin: config-map, config: {{name: added, data: {{by: {mirror}}}}}}}, {more}"
    );
    lab.file("platform/pipeline.yaml", format!("{{apiVersion: weft.dev/v1, kind: Pipeline, steps: [{steps}]}}"));
}

fn image(lab: &Lab, target: &str) -> Value {
    lab.get(target)["spec"]["template"]["spec"]["containers"][0]["image"].clone()
}

#[test]
fn no_step_of_a_release_or_of_its_package_has_the_last_word() {
    let mut fleet = Fleet::installed();
    write_platform(
        &fleet.lab,
        "mirror.test",
        "{plugin: guard, config: {protect: [{kinds: [ConfigMap], names: [added]}]}}",
    );
    fleet.start("--plugins platform");
    let (lab, web) = (&fleet.lab, deployment("web", "app:1", ""));
    let set_image = "config: {write: [''], do: [{set: [/spec/template/spec/containers/0/image, 'own.test/app:2']}]}, select: {kinds: [Deployment.apps]}";
    fleet.manifests_with_probe(&web, "tests/frozen/plugin-1.0.0.wasm");
    let status = fleet
        .release(
            "r",
            &format!("pipeline: {{without: [labels], steps: [{{plugin: probe, name: mirror, {set_image}}}]}}"),
        )
        .reaches("InstallSucceeded", &[]);
    assert!(status["findings"].to_string().contains("`without` is ignored"), "{status}");
    assert_eq!(image(lab, "deployment/web"), "mirror.test/app:2");
    assert_eq!(lab.get("configmap/added")["metadata"]["labels"]["app.kubernetes.io/managed-by"], "weft");

    for step in [
        format!("{{plugin: probe, live: true, {set_image}}}"),
        "{plugin: keep, config: {fields: [{kinds: [Deployment.apps], paths: [/spec/template]}]}}".into(),
    ] {
        fleet
            .change(&format!("pipeline: {{without: null, steps: [{step}]}}"))
            .reaches("PlanFailed", &["is a live step"]);
    }
    // A file with the name of a standard step runs in its place, although no step lists it.
    lab.run("mv source/probe.wasm source/hpa.wasm", "").ok();
    lab.run("sh -e", "kubectl create configmap replaced --from-file source").ok();
    fleet
        .change("source: {configMap: {name: replaced}}, pipeline: {steps: []}")
        .reaches("PlanFailed", &["`hpa` is a live step"]);

    let hook = job(
        "j, annotations: {helm.sh/hook: pre-delete, weft.dev/notice: '', weft.dev/wait: 'false'}",
        "tool:latest",
        "",
    );
    let own = "{plugin: rules, name: tags, final: true, config: {rules: [{warn: fine}]}}";
    fleet
        .manifests(&(web.clone() + &hook))
        .change(&format!("source: {{configMap: {{name: r-source}}}}, pipeline: {{steps: [{own}]}}"));
    let status = fleet.reaches("PlanFailed", &["no fixed tag"]);
    assert!(status["findings"][0]["step"] == "tags" && status["findings"][0]["kind"] == "Job", "{status}");

    package(lab, "a", "plugins: plugins\ncomponents: [{name: web, path: web.yaml}]");
    let rule = "{at: pod-spec/containers/*/image, set: 'own.test/app:3'}";
    lab.file("a/web.yaml", &web).file(
        "a/plugins/pipeline.yaml",
        format!("{{apiVersion: weft.dev/v1, kind: Pipeline, steps: [{{plugin: rules, config: {{rules: [{rule}]}}}}]}}"),
    );
    lab.run("sh -e", "weft package pack a; kubectl create configmap packed --from-file a-1.0.0.tgz").ok();
    fleet.change("source: {configMap: {name: packed}}, pipeline: null").reaches("UpgradeSucceeded", &["revision 2"]);
    assert_eq!(image(lab, "deployment/web"), "mirror.test/app:3");
    assert!(!crate::fuzz::record_of(lab).0.to_string().contains("no fixed tag"));
    lab.kubectl("delete release r --wait=false");
    fleet.reaches("UninstallFailed", &["step `guard`", "ConfigMap/$NS/added"]);
}

#[test]
fn a_rollback_and_a_delete_hook_meet_the_pipeline_of_today() {
    let mut fleet = Fleet::new();
    let hook = job("last, annotations: {helm.sh/hook: pre-delete, helm.sh/resource-policy: keep}", "tool:1", "");
    fleet.manifests(&deployment("web", "app:latest", "")).release("r", "").reaches("InstallSucceeded", &[]);
    fleet.manifests(&deployment("web", "app:2", "")).reaches("UpgradeSucceeded", &["revision 2"]);
    fleet.source("gone-source", &[("all.yaml", &(config_map("c", "") + &hook))]).release("gone", "");
    fleet.named_reaches("gone", "InstallSucceeded", &[]);
    fleet.lab.patch("release/gone", "spec: {suspend: true}");
    crate::lab::signal(fleet.replica(0).id(), "TERM");
    fleet.replica(0).wait().unwrap();

    write_platform(&fleet.lab, "one.test", "");
    fleet.start("--plugins platform");
    let lab = &fleet.lab;
    fleet.reaches("UpgradeSucceeded", &["revision 3"]);
    lab.kubectl("delete release gone --timeout 90s");
    assert_eq!(image(lab, "job/last"), "one.test/tool:1");
    fleet.change("rollbackTo: 1").reaches("PlanFailed", &["no fixed tag"]);
    fleet.change("rollbackTo: 2").reaches("UpgradeSucceeded", &["revision 3"]);
    assert_eq!(image(lab, "deployment/web"), "one.test/app:2");
    write_platform(lab, "two.test", "");
    fleet.change("rollbackTo: 3").reaches("RollbackSucceeded", &["revision 4"]);
    assert!(image(lab, "deployment/web") == "two.test/app:2" && lab.get("configmap/added")["data"]["by"] == "two.test");
}

#[test]
fn a_change_replans_every_release_at_the_given_rate_and_a_broken_one_changes_nothing() {
    let mut fleet = Fleet::installed();
    let write = |lab: &Lab, step: &str| {
        _ = lab.file("platform/pipeline.yaml", format!("{{apiVersion: weft.dev/v1, kind: Pipeline, steps: [{step}]}}"))
    };
    let edition = |name: &str| format!("{{plugin: labels, config: {{labels: {{edition: {name}}}}}}}");
    write(&fleet.lab, &edition("one"));
    fleet.start("--plugins platform --replans-per-minute 20");
    let (lab, names) = (&fleet.lab, ["a", "b", "r"]);
    for name in names {
        fleet.source(&format!("{name}-source"), &[("all.yaml", &config_map(name, ""))]).release(name, "");
        fleet.named_reaches(name, "InstallSucceeded", &[]);
    }
    fleet.change("approval: Manual").reaches("InstallSucceeded", &[]);
    write(lab, "{plugin: lables}");
    eventually("the mistake is logged", || fleet.log(0).contains("the last good pipeline stays in force"));
    fleet.source("a-source", &[("all.yaml", &config_map("a", "k: new"))]).named_reaches(
        "a",
        "UpgradeSucceeded",
        &["revision 2"],
    );
    assert_eq!(lab.get("configmap/a")["metadata"]["labels"]["edition"], "one");

    write(lab, &edition("two"));
    fleet.named_reaches("a", "UpgradeSucceeded", &["revision 3"]);
    fleet.named_reaches("b", "UpgradeSucceeded", &["revision 2"]);
    fleet.reaches("AwaitingApproval", &[]);
    let log = fleet.log(0);
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let time_of_last = |is_it: &dyn Fn(&&Value) -> bool| {
        humantime::parse_rfc3339(lines.iter().rfind(is_it).unwrap()["time"].as_str().unwrap()).unwrap()
    };
    let changed = time_of_last(&|line| line["message"] == "the platform's pipeline has changed");
    let planned = time_of_last(&|line| line["reason"] == "Upgrading" || line["reason"] == "AwaitingApproval");
    assert!(planned.duration_since(changed).unwrap() >= Duration::from_secs(5), "{log}");
    assert_eq!(lab.get("configmap/r")["metadata"]["labels"]["edition"], "one");
    lab.weft("approve r --yes").ok();
    fleet.reaches("UpgradeSucceeded", &["revision 2"]);
    assert_eq!(lab.get("configmap/r")["metadata"]["labels"]["edition"], "two");
}

#[test]
fn the_manifests_bring_the_pipeline_to_the_pod_with_all_that_it_reads() {
    let lab = Lab::new();
    lab.copy("examples/plugins", "rules/base").file("rules/data/motd.txt", "hello");
    let steps = "[{plugin: config-map, config: {name: motd}, configFrom: {data: ../data}}]";
    let write = |steps: &str| {
        lab.file(
            "rules/own/pipeline.yaml",
            format!("{{apiVersion: weft.dev/v1, kind: Pipeline, include: [../base], steps: {steps}}}"),
        )
    };
    let manifests = "controller manifests -n $NS --selector lab=$NS --plugins rules/own --allow-git Git.test/team.git";
    let printed = write(steps).weft(manifests).ok().out;
    lab.run("kubectl apply --server-side -f -", &printed).ok();
    let pod = lab.get("deployments")["items"][0]["spec"]["template"]["spec"].clone();
    for source in pod["volumes"][1]["projected"]["sources"].as_array().unwrap() {
        let stored = lab.get(&format!("configmap/{}", source["configMap"]["name"].as_str().unwrap()));
        for item in source["configMap"]["items"].as_array().unwrap() {
            let key = item["key"].as_str().unwrap();
            let binary = || {
                base64::Engine::decode(&base64::prelude::BASE64_STANDARD, stored["binaryData"][key].as_str().unwrap())
                    .unwrap()
            };
            let bytes = stored["data"][key].as_str().map_or_else(binary, Into::into);
            let folder = pod["containers"][0]["volumeMounts"][1]["mountPath"].as_str().unwrap();
            lab.bytes(&format!("pod{folder}/{}", item["path"].as_str().unwrap()), &bytes);
        }
    }
    let arguments = pod["containers"][0]["args"].as_array().unwrap();
    let mounted = arguments.iter().find_map(|argument| argument.as_str()?.strip_prefix("--plugins=")).unwrap();
    let render = |plugins: &str| lab.render(&deployment("web", "app:1", ""), &format!("--plugins {plugins}"));
    assert!(
        render(&format!("pod{mounted}")) == render("rules/own")
            && arguments.contains(&"--allow-git=git.test/team".into())
    );

    lab.file("rules/data/motd.txt", "changed");
    let name = pod["volumes"][1]["projected"]["sources"][0]["configMap"]["name"].as_str().unwrap();
    lab.weft(manifests).ok().never_says(&[name]);
    write(&steps.replace("../data", lab.path("rules/data").to_str().unwrap()))
        .weft(manifests)
        .fails(&["only relative paths"]);
    write(steps).file("rules/data/large.txt", "x".repeat(1010 << 10)).weft(manifests).fails(&["large.txt is larger"]);
}
