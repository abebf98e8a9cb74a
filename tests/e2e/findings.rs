//! What steps and Weft say about a plan reaches whoever reviews it.

use serde_json::json;

use crate::fleet::Fleet;
use crate::lab::{Lab, eventually};
use crate::objects::{config_map, secret, service};

fn policy(action: &str) -> String {
    format!(
        "steps: [{{plugin: probe, name: policy, final: true, select: {{names: [c]}}, config: {{do: [{{{action}: '</b> `x` hunter2'}}]}}}}]"
    )
}

fn input() -> String {
    service("s", "selector: {tier: null}") + &config_map("c", "") + &secret("p", "password: hunter2")
}

#[test]
fn a_warning_is_in_every_form_of_the_plan() {
    let lab = Lab::new();
    lab.pipeline(&policy("warn"));
    let plan = lab.plan(&input(), "--plugins p -o json").ok().json();
    let expected = json!({
        "severity": "warning", "message": "</b> `x` ***", "step": "policy", "apiVersion": "v1", "kind": "ConfigMap",
        "namespace": lab.ns, "name": "c", "path": "/metadata/name", "file": "<stdin>", "line": 4,
    });
    let [of_step, of_weft] = plan["findings"].as_array().unwrap().as_slice() else { panic!("{plan}") };
    assert_eq!(*of_step, expected);
    assert!(
        of_weft["step"].is_null() && of_weft["message"].as_str().unwrap().contains("widens the selector"),
        "{plan}"
    );
    let line = lab.fill("warning: step `policy`: ConfigMap/$NS/c (<stdin>:4) at /metadata/name: </b> `x` ***");
    lab.plan(&input(), "--plugins p").ok().prints(&["Findings:", &line]);
    let markdown = lab.plan(&input(), "--plugins p -o markdown").ok().out;
    assert!(markdown.find(&format!("```text\n{line}\n")).unwrap() < markdown.find("- Server:").unwrap(), "{markdown}");
    lab.apply(&input(), "--plugins p").ok().prints(&[&line]);
}

#[test]
fn a_plan_that_a_step_refuses_is_still_shown() {
    let lab = Lab::new();
    lab.pipeline(&policy("error"));
    let plan = lab.plan(&input(), "--plugins p -o json --out saved").fails(&["step `policy`"]).json();
    assert_eq!(
        [&plan["digest"], &plan["findings"][0]["severity"], &plan["changes"]],
        [&json!(null), &json!("error"), &json!([])]
    );
    assert!(!lab.path("saved").exists());
    let keys = |plan: &serde_json::Value| plan.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(keys(&plan), keys(&lab.plan(&input(), "-o json").ok().json()));
    lab.plan(&input(), "--plugins p -o markdown")
        .exits(2)
        .prints(&["refused", "error: step `policy`"])
        .never_says(&["hunter2"]);
}

#[test]
fn a_release_has_the_findings_of_its_last_plan() {
    let fleet = Fleet::new();
    fleet.manifests(&input()).release("r", "");
    let findings = fleet.reaches("InstallSucceeded", &[])["findings"].take();
    assert!(findings[0]["message"].as_str().unwrap().contains("widens the selector"), "{findings}");
    fleet.manifests(&config_map("c", ""));
    eventually("the finding is gone", || fleet.status()["findings"].is_null());
}
