//! Review steps, and the steps that a revision keeps.

use serde_json::{Value, json};

use crate::fleet::Fleet;
use crate::lab::{Lab, eventually};
use crate::objects::{config_map, config_maps, deployment, job, secret};

const PROTECT_ALL: &str = "steps: [{plugin: guard, config: {protect: [{}]}}]";
const MAX_STORED_BYTES: usize = 4 << 20;
const NO_BAD_IMAGES: &str = "steps: [{plugin: hook-probe, config: {refuseImage: ':bad'}}]";

fn parts(lab: &Lab) -> Vec<Value> {
    lab.get("secrets -l weft.dev/record=part")["items"].as_array().unwrap().clone()
}

/// The part that holds a plugin is the largest.
fn plugin_part(lab: &Lab) -> String {
    let largest = parts(lab).into_iter().max_by_key(|part| part["data"]["part"].as_str().unwrap().len()).unwrap();
    largest["metadata"]["name"].as_str().unwrap().into()
}

/// The probe, filled up to this size by a custom section that has no name.
fn probe_of(bytes: usize) -> Vec<u8> {
    let probe = crate::tier::probe("hook-probe");
    let length = bytes - probe.len() - 5;
    let leb128 = [0, 7, 14, 21].map(|shift| (length >> shift) as u8 & 0x7f | if shift < 21 { 0x80 } else { 0 });
    [probe, vec![0], leb128.into(), vec![0; length]].concat()
}

pub fn oversized_probe() -> Vec<u8> {
    probe_of(MAX_STORED_BYTES + 1)
}

#[test]
fn a_refused_plan_is_shown_whole_and_has_no_digest() {
    let lab = Lab::new();
    lab.pipeline(NO_BAD_IMAGES).apply(&deployment("web", "app:1", ""), "--plugins p").ok();
    let (input, finding) = (deployment("web", "app:bad", ""), "`app:bad` is not allowed");
    let plan = lab
        .plan(&input, "--plugins p -o json --out plan.json")
        .fails(&["refused", "step `hook-probe`", finding])
        .json();
    assert_eq!([&plan["digest"], &plan["changes"][0]["action"]], [&Value::Null, &json!("update")]);
    let found = &plan["findings"][0];
    assert_eq!(
        [&found["severity"], &found["step"], &found["name"], &found["message"]],
        ["error", "hook-probe", "web", finding]
    );
    for format in ["text", "markdown"] {
        lab.plan(&input, &format!("--plugins p -o {format}"))
            .exits(2)
            .prints(&["refused", finding, "image: app:bad"])
            .never_says(&["sha256:"]);
    }
    lab.apply(&input, "--plugins p").fails(&[finding]).never_says(&["--skip-review"]);
    assert_eq!((lab.outcomes().len(), lab.path("plan.json").exists()), (1, false));

    lab.apply(&input, "--plugins p --skip-review").ok().warns(&["no say: `hook-probe`"]);
    lab.weft("history r").ok().prints(&["review skipped"]);
    // The image is no longer new.
    lab.apply(&deployment("web", "app:bad", "replicas: 2"), "--plugins p").ok();
    let history = lab.weft("history r -o json").ok().json();
    assert_eq!([0, 1, 2].map(|index| history[index]["skippedReview"].clone()), [false, true, false]);
}

#[test]
fn a_review_step_sees_secret_values_only_with_the_grant() {
    let lab = Lab::new();
    lab.apply(&secret("s", "k: old-value"), "").ok();
    let seen = |allow: &str| {
        lab.pipeline(&format!("steps: [{{plugin: hook-probe, config: {{show: true}}, allow: {{{allow}}}}}]"));
        lab.plan(&secret("s", "k: new-value"), "--plugins p").ok().err.replace('|', "")
    };
    assert!(seen("").contains(r#"Upgrade Update s [[["/data/k","***","***"]],"denied","denied"]"#), "{}", seen(""));
    assert!(seen("secrets: true").contains(r#"["/data/k","b2xkLXZhbHVl","bmV3LXZhbHVl"]"#));
    for (misdeed, words) in [("panic", "crashed"), ("loop", "time limit"), ("review", "the probe cannot review")] {
        lab.pipeline(&format!("steps: [{{plugin: hook-probe, timeout: 2s, config: {{misdeed: {misdeed}}}}}]"));
        lab.apply(&secret("s", "k: new-value"), "--plugins p").fails(&["step `hook-probe` cannot review", words]);
    }
    assert_eq!(lab.outcomes().len(), 1);
}

#[test]
fn guard_refuses_too_many_deletions_and_any_of_what_is_protected() {
    let lab = Lab::new();
    let guard = |config: &str| _ = lab.pipeline(&format!("steps: [{{plugin: guard, config: {{{config}}}}}]"));
    let hook = job("hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}", "app:1", "");
    let database = |image| job("db, labels: {tier: data}", image, "");
    lab.apply(&(config_maps(0..3, "a") + &database("app:1") + &hook), "").ok();
    let plan = |input: String| lab.plan(&(input + &hook), "--plugins p --recreate");
    for limit in ["1", "'25%'"] {
        guard(&format!("maxDeletions: {limit}"));
        plan(config_maps(0..2, "a") + &database("app:1")).ok();
        plan(config_maps(0..1, "a") + &database("app:1")).fails(&["the plan deletes 2 of 4 objects"]);
    }
    for select in ["labels: tier=data", "kinds: [Job.batch]", "names: [db], namespaces: [$NS]"] {
        guard(&format!("protect: [{{{select}}}]"));
        plan(config_maps(0..1, "a") + &database("app:1")).ok();
        plan(config_maps(0..3, "a")).fails(&["Job/", "it is protected, and the plan deletes it"]);
        plan(config_maps(0..3, "a") + &job("db", "app:2", "")).fails(&["the plan recreates it"]);
    }
    guard("protect: [{kinds: [Job]}]");
    plan(config_maps(0..3, "a")).fails(&["did you mean `Job.batch`"]);
    for (config, words) in [
        ("", "would refuse nothing"),
        ("maxDeletions: many", "must be a number"),
        ("protect: [{labels: 'a in'}]", "not a label selector"),
    ] {
        guard(config);
        plan(config_maps(0..3, "a")).fails(&["pipeline.yaml", words]);
    }
}

#[test]
fn a_guard_holds_for_a_rollback_to_before_it_and_for_a_delete() {
    let lab = Lab::new();
    lab.apply(&config_maps(0..1, "a"), "").ok();
    lab.pipeline("steps: []").apply(&config_maps(0..2, "a"), "--plugins p").ok();
    // Adding it changes no object, and still has to be recorded.
    lab.pipeline(PROTECT_ALL).apply(&config_maps(0..2, "a"), "--plugins p").ok().prints(&["revision 3"]);
    lab.apply(&config_maps(0..2, "a"), "--plugins p").ok().prints(&["up to date"]);
    for command in ["rollback r 1", "delete r"] {
        lab.weft(&format!("{command} --yes"))
            .fails(&["it is protected", "--skip-review"])
            .prints(&["delete ConfigMap/"]);
    }
    lab.weft("rollback r 1 --yes --skip-review").ok();
    lab.weft("delete r --yes").fails(&["it is protected"]);
    lab.apply(&config_map("other", ""), "").fails(&["--no-plugins"]);
    lab.pipeline("steps: []")
        .weft("delete r --yes --plugins p")
        .ok()
        .warns(&["has the review step `guard`, and this plan does not"]);
    assert_eq!(lab.config_maps(), [""; 0]);
}

#[test]
fn becoming_a_hook_is_no_way_around_a_guard() {
    let lab = Lab::new();
    let hook = ", annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}";
    let input = |data: &str, job_is: &str, other: &str| {
        config_map(&format!("data, labels: {{tier: data}}{data}"), "")
            + &job(&format!("j{job_is}"), "app:1", "")
            + &config_map(other, "")
    };
    lab.pipeline("steps: [{plugin: guard, config: {protect: [{kinds: [Job.batch]}, {labels: tier=data}]}}]");
    lab.apply(&input("", "", "a"), "--plugins p").ok();
    let uid = lab.uid("configmap/data");
    lab.apply(&input("", hook, "b"), "--plugins p").fails(&["Job/", "the plan recreates it"]);
    lab.apply(&input(hook, "", "b"), "--plugins p").ok().prints(&["it was a member before it became a hook"]);
    lab.apply(&input(hook, "", "c"), "--plugins p").fails(&["ConfigMap/", "the plan recreates it"]);
    assert_eq!(lab.uid("configmap/data"), uid);
}

#[test]
fn an_automatic_rollback_is_not_reviewed() {
    let lab = Lab::new();
    lab.pipeline(PROTECT_ALL).apply(&config_map("c", ""), "--plugins p").ok();
    let input = config_map("c", "") + &job("j", "crashing:1", "");
    lab.apply(&input, "--plugins p --rollback-on-failure").fails(&["rolled back to revision 1"]);
    assert!(!lab.exists("job/j"));
    lab.weft("delete r --yes").fails(&["it is protected"]);
}

#[test]
fn a_final_step_refuses_a_rollback_to_what_it_forbids() {
    let lab = Lab::new();
    lab.apply(&config_map("bad", ""), "").ok();
    let check = |allow: &str| {
        format!(
            "steps: [{{plugin: probe, final: true, select: {{names: [bad]}}, config: {{do: [{{error: forbidden}}]}}, allow: {{{allow}}}}}]"
        )
    };
    lab.pipeline(&check("")).apply(&config_map("good", ""), "--plugins p").ok();
    for flags in ["", "--plugins p"] {
        lab.weft(&format!("rollback r 1 --yes {flags}")).fails(&["forbidden", "--skip-review"]);
    }
    lab.weft("status r --exit-code").ok();
    // Such a rollback has never needed the directory, so it still goes on.
    lab.pipeline(&check("secrets: true")).apply(&config_map("good", ""), "--plugins p").ok();
    lab.weft("rollback r 1 --yes").ok().warns(&["a final step does not run", "`probe`", "--plugins"]);
}

#[test]
fn a_plugin_is_stored_once_and_travels_in_a_saved_plan() {
    let lab = Lab::new();
    lab.apply(&deployment("web", "app:bad", ""), "").ok();
    lab.pipeline(NO_BAD_IMAGES).plan(&deployment("web", "app:2", ""), "--plugins p --out plan.json").ok();
    lab.weft("apply --plan plan.json").ok();
    lab.apply(&deployment("web", "app:3", ""), "--plugins p").ok();
    assert_eq!(parts(&lab).len(), 4);
    lab.weft("rollback r 1 --yes").fails(&["`app:bad` is not allowed"]);
    lab.weft("repair r --yes").ok().prints(&["is healthy"]);

    lab.kubectl(&format!("delete secret/{}", plugin_part(&lab)));
    lab.weft("delete r --yes").fails(&["`hook-probe`", "not stored", "--plugins", "--skip-review"]);
    lab.apply(&deployment("web", "app:3", ""), "--plugins p").ok().warns(&["has lost"]);
    lab.kubectl("delete secret/weft.r");
    lab.weft("repair r --yes").ok();
    lab.weft("rollback r 1 --yes").fails(&["`app:bad` is not allowed"]);
    lab.weft("delete r --yes").ok();
    assert_eq!(parts(&lab).len(), 0);
}

#[test]
fn a_plugin_that_is_too_large_to_store_asks_for_its_directory() {
    let lab = Lab::new();
    lab.pipeline(NO_BAD_IMAGES);
    lab.bytes("p/hook-probe.wasm", &oversized_probe())
        .apply(&config_map("c", ""), "--plugins p")
        .ok()
        .warns(&["too large to store"]);
    assert_eq!(parts(&lab).len(), 1);
    lab.weft("status r").fails(&["over 4 MiB", "--plugins"]);
    lab.weft("delete r --yes --plugins p").ok();

    lab.bytes("p/hook-probe.wasm", &probe_of(MAX_STORED_BYTES));
    lab.apply(&config_map("c", ""), "--plugins p").ok().never_says(&["too large to store"]);
    lab.weft("status r").ok();
}

#[test]
fn a_controller_keeps_to_the_steps_of_its_release() {
    let fleet = Fleet::new();
    let steps = "[{plugin: guard, config: {protect: [{names: [c01]}]}}, {plugin: keep, config: {managers: [tuner]}}]";
    fleet.manifests(&config_maps(0..2, "a"));
    fleet.release("r", &format!("interval: 1s, pipeline: {{steps: {steps}}}"));
    fleet.reaches("InstallSucceeded", &[]);
    let lab = &fleet.lab;
    lab.patch("configmap/c00 --field-manager tuner", "data: {k: tuned}");
    lab.patch("configmap/c01", "data: {k: drifted}");
    eventually("the drift is repaired", || lab.get("configmap/c01")["data"]["k"] == "a");
    assert_eq!(lab.get("configmap/c00")["data"]["k"], "tuned");

    fleet.manifests(&config_maps(0..1, "a"));
    fleet.reaches("PlanBlocked", &["it is protected"]);
    let finding = lab.get("release/r")["status"]["findings"][0].clone();
    assert_eq!([&finding["severity"], &finding["step"], &finding["name"]], ["error", "guard", "c01"]);
    lab.kubectl("delete release/r --wait=false");
    fleet.reaches("UninstallFailed", &["it is protected", "kubectl patch release r", "--skip-review"]);
    assert!(lab.exists("configmap/c01"));
}
