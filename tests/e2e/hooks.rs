//! Helm's hooks, and Jobs that clean up after themselves.

use crate::lab::{Lab, eventually};
use crate::objects::{config_map, job, object, pod};
use crate::proxy::{Fault, Proxy};

fn hook(name: &str, events: &str, more: &str) -> String {
    format!("{name}, annotations: {{helm.sh/hook: '{events}', {more}}}")
}

#[test]
fn hooks_run_on_their_occasions_by_weight() {
    let lab = Lab::new();
    let input = |value: &str| {
        [
            job(
                &hook("after", "post-install,post-upgrade", "helm.sh/hook-delete-policy: hook-succeeded"),
                "tool:1",
                "",
            ),
            config_map("c", &format!("k: {value}")),
            job(&hook("a-second", "pre-install,pre-upgrade", "helm.sh/hook-weight: '10'"), "tool:1", ""),
            job(&hook("z-first", "pre-install", "helm.sh/hook-weight: '9'"), "tool:1", ""),
            job(&hook("farewell", "pre-delete", ""), "tool:1", ""),
            pod(&hook("smoke", "test", ""), "test:1", ""),
        ]
        .concat()
    };
    let install = lab.apply(&input("a"), "").ok().warns(&["/smoke: it is a test hook"]);
    assert_eq!(
        install.done(),
        [
            "created Job/z-first",
            "created Job/a-second",
            "created ConfigMap/c",
            "created Job/after",
            "deleted Job/after"
        ]
    );
    assert_eq!(lab.apply(&input("a"), "").ok().done(), ["unchanged ConfigMap/c"]);
    let uid = lab.uid("job/a-second");
    assert_eq!(
        lab.apply(&input("b"), "").ok().done(),
        ["created Job/a-second", "updated ConfigMap/c", "created Job/after", "deleted Job/after"]
    );
    assert_ne!(lab.uid("job/a-second"), uid);
    assert!(!lab.exists("pod/smoke") && !lab.exists("job/farewell"));
    assert_eq!(lab.weft("delete r --yes").ok().done()[0], "created Job/farewell");
    assert!(!lab.exists("jobs") && lab.config_maps().is_empty());
}

#[test]
fn a_failed_hook_stops_the_apply_and_runs_again_next_time() {
    let lab = Lab::new();
    let input = |image| job(&hook("migrate", "pre-install", ""), image, "") + &config_map("c", "");
    lab.apply(&input("crashing"), "").fails(&["hook Job/", "exited with code 3"]);
    assert!(lab.config_maps().is_empty() && lab.exists("job/migrate"));
    lab.apply(&(input("tool:1") + &job(&hook("typo", "pre-upgarde", ""), "tool:1", "")), "")
        .ok()
        .warns(&["`pre-upgarde` is not"]);
    assert_eq!(lab.outcomes(), ["failed", "installed"]);
}

#[test]
fn a_hook_may_run_twice_or_share_its_name_with_an_object() {
    let lab = Lab::new();
    let input = object("ServiceAccount", &hook("runner", "pre-install,post-install", ""), "")
        + &config_map(&hook("c", "pre-install,pre-upgrade", "helm.sh/hook-delete-policy: hook-succeeded"), "k: early")
        + &config_map("c", "k: final");
    lab.apply(&input, "").ok();
    let uid = lab.uid("configmap/c");
    lab.apply(&input, "--release-version 2").ok();
    assert_eq!([lab.get("configmap/c")["data"]["k"].clone(), lab.uid("configmap/c")], ["final".into(), uid]);
    lab.weft("delete r --yes").ok();
    assert!(!lab.exists("serviceaccount/runner"));
}

#[test]
fn a_job_that_cleans_up_after_itself_runs_once_for_each_manifest() {
    let lab = Lab::new();
    let input = |image| job("once", image, "ttlSecondsAfterFinished: 0");
    lab.apply(&input("tool:1"), "").ok();
    eventually("the Job is cleaned up", || !lab.exists("job/once"));
    assert_eq!(lab.apply(&input("tool:1"), "").ok().done(), ["unchanged Job/once"]);
    assert_eq!(lab.weft("status r -o json").ok().json()["drifted"], false);
    assert_eq!(lab.apply(&input("tool:2"), "").ok().done(), ["created Job/once"]);
}

#[test]
fn a_job_that_vanishes_unseen_is_reported() {
    let lab = Lab::new();
    let proxy = Proxy::start(&lab);
    let (mut is_created, witness) = (false, std::sync::Arc::new(lab));
    let lab = witness.clone();
    proxy.script(move |request| {
        is_created |= crate::proxy::is_write(request) && request.contains("/jobs/");
        if is_created && request.starts_with("GET") && request.contains("/jobs/") {
            eventually("the Job is cleaned up", || !witness.exists("job/once"));
        }
        if request.contains("/jobs?") { Fault::Status(403) } else { Fault::None }
    });
    lab.apply(&job("once", "tool:1", "ttlSecondsAfterFinished: 0"), "--kubeconfig proxied")
        .fails(&["/once", "vanished"]);
}
