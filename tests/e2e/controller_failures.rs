//! A Release that waits for another, that is rolled back, or that is too much for the controller.

use crate::fleet::Fleet;
use crate::lab::{eventually, signal};
use crate::objects::*;

#[test]
fn a_release_is_planned_only_once_those_that_it_depends_on_are_ready() {
    let fleet = Fleet::new();
    let lab = &fleet.lab;
    fleet.manifests(&config_map("c", "k: one")).release("r", "interval: 1s, dependsOn: [{name: db}]");
    fleet.reaches("DependencyNotReady", &["`db`, which does not exist"]);
    fleet
        .source("db-source", &[("all.yaml", &config_map("db", ""))])
        .release("db", "interval: 1s, dependsOn: [{name: r}]");
    fleet.reaches("DependencyNotReady", &["cycle: r -> db -> r"]);
    assert!(!lab.exists("configmap/c"));
    lab.patch("release/db", "spec: {dependsOn: null}");
    fleet.reaches("InstallSucceeded", &[]);

    lab.patch("release/db", "spec: {suspend: true}");
    fleet.manifests(&config_map("c", "k: two")).reaches("DependencyNotReady", &["is not Ready: Suspended"]);
    lab.kubectl("delete configmap c");
    eventually("drift is repaired meanwhile", || lab.exists("configmap/c"));
    assert_eq!(lab.get("configmap/c")["data"]["k"], "one");
}

#[test]
fn a_failed_upgrade_is_rolled_back_and_is_never_called_ready() {
    let fleet = Fleet::new();
    let lab = &fleet.lab;
    fleet
        .manifests(&config_map("c", "k: one"))
        .release("r", "interval: 1s, rollbackOnFailure: true")
        .reaches("InstallSucceeded", &[]);
    fleet.manifests(&(config_map("c", "k: two") + &job("j", "crashing", "")));
    let phrases = ["rolled back, as revision 3", "revision 2 failed", "Job/$NS/j"];
    fleet.reaches("UpgradeFailed", &phrases);
    lab.kubectl("delete configmap c");
    fleet.after_passes(3);
    fleet.reaches("UpgradeFailed", &phrases);
    assert!(lab.get("configmap/c")["data"]["k"] == "one" && !lab.exists("job/j"));
    assert_eq!(lab.outcomes(), ["installed", "failed", "rolled back"]);

    fleet.change("retries: 0").reaches("UpgradeFailed", &["rolled back, as revision 5"]);
    fleet.manifests(&config_map("c", "k: three")).reaches("UpgradeSucceeded", &["revision 6"]);
    assert!(!fleet.events().contains(&"RollbackSucceeded".into()));
}

#[test]
fn a_huge_or_slow_release_is_refused_queued_or_cancelled_while_others_go_on() {
    let mut fleet = Fleet::installed();
    fleet.start("--max-objects 1000");
    let package = |components: &str| {
        format!("{{apiVersion: weft.dev/v1, kind: Package, name: a, version: 1.0.0, components: [{components}]}}")
    };
    let looping = |fleet: &Fleet, name: &str, count: usize, more: &str| {
        let objects = config_map(&format!("'{name}-{{{{ n }}}}'"), "");
        let template = format!("{{% for n in range({count}) %}}\n{objects}{{% endfor %}}\n{more}");
        fleet.source(
            &format!("{name}-source"),
            &[("package.yaml", &package("{name: a, path: a.yaml.j2}")), ("a.yaml.j2", &template)],
        );
    };
    looping(&fleet, "r", 5000, "");
    fleet.release("r", "approval: Manual").reaches("RenderFailed", &["more than 1000 objects", "--max-objects"]);
    // Its first wave never becomes ready, so it keeps its room and writes no more.
    looping(
        &fleet,
        "first",
        501,
        &deployment("web, annotations: {argocd.argoproj.io/sync-wave: '-1'}", "unpullable", ""),
    );
    fleet.release("first", "").named_reaches("first", "Installing", &[]);
    looping(&fleet, "r", 501, "");
    fleet.reaches("Queued", &["501 objects wait"]);

    let components: String = (0..3000).map(|number| format!("{{name: c{number}, path: a.yaml.j2}},")).collect();
    let slow = "{% for a in range(300) %}{% for b in range(300) %}{% endfor %}{% endfor %}";
    fleet.source("slow-source", &[("package.yaml", &package(&components)), ("a.yaml.j2", slow)]).release("slow", "");
    fleet.source("small-source", &[("all.yaml", &config_map("c", ""))]).release("small", "").named_reaches(
        "small",
        "InstallSucceeded",
        &[],
    );
    assert!(fleet.lab.get("release/slow")["status"].is_null());
    fleet.lab.kubectl("delete release slow r");
    let id = fleet.replica(0).id();
    let is_busy = || {
        let threads = std::fs::read_dir(format!("/proc/{id}/task")).unwrap().flatten();
        threads
            .flat_map(|thread| std::fs::read_to_string(thread.path().join("status")))
            .any(|status| status.contains("R (running)"))
    };
    eventually("the render has ended", || !is_busy());
    signal(id, "TERM");
    assert!(fleet.replica(0).wait().unwrap().success() && !fleet.log(0).contains("their limit"));
}
