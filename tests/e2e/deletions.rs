//! The guards against deleting more than was meant, and partial applies.

use serde_json::json;

use crate::fleet::Fleet;
use crate::lab::Lab;
use crate::objects::{config_map, config_maps, deployment, job, namespace, package, secret};
use crate::proxy::{Fault, Proxy, is_write};

#[test]
fn deleting_most_of_a_release_is_pointed_out_and_can_be_refused_or_put_off() {
    let lab = Lab::new();
    let (all, few, share) = (config_maps(0..5, "a"), config_maps(0..1, "a"), "deletes 4 of the release's 5 objects");
    lab.apply(&all, "").ok();
    lab.plan(&config_maps(0..4, "a"), "--max-deletions 20%").ok().never_says(&["WARNING", "this plan deletes"]);
    lab.plan(&few, "--out saved.json").ok().warns(&[share]).prints(&["WARNING: ", share]);
    lab.plan(&few, "-o markdown").ok().prints(&["[!CAUTION]", share]);
    lab.apply(&few, "--max-deletions 3")
        .fails(&[share, "the limit is 3", "raise `--max-deletions`"])
        .prints(&["4 to delete"]);
    lab.weft("apply --plan saved.json --max-deletions 79%").fails(&["the limit is 79%"]);
    lab.apply("", "").fails(&["holds no objects"]).never_says(&["weft delete"]);

    lab.apply(&few, "--no-prune --max-deletions 0").ok().prints(&["4 to retain"]);
    lab.apply(&few, "--no-prune").ok().prints(&["up to date"]);
    assert_eq!(lab.config_maps().len(), 5);
    lab.apply(&few, "--max-deletions 4").ok().warns(&[share]);
    assert_eq!(lab.config_maps(), ["c00"]);
    lab.weft("rollback r 1 --yes").ok();
    lab.weft("rollback r 3 --yes --max-deletions 0").fails(&[share]);
}

#[test]
fn only_the_named_objects_are_written_and_the_revision_is_the_last_one_with_them() {
    let lab = Lab::new();
    let values = || ["c00", "c01", "c02"].map(|name| lab.get(&format!("configmap/{name}"))["data"]["k"].clone());
    lab.apply(&config_maps(0..3, "old"), "").ok();
    lab.patch("configmap/c01", "data: {k: drifted}");
    let input = config_maps(0..2, "new") + &config_maps(3..5, "new");
    lab.apply(&input, "--only ConfigMap/c09").fails(&["has no object `ConfigMap/c09`"]);
    lab.plan(&input, "--only configmap/c00 --only ConfigMap/$NS/c03 --out saved.json").ok();
    assert_eq!(lab.weft("apply --plan saved.json").ok().done().len(), 2);
    assert_eq!((values(), lab.config_maps().len()), (["new", "drifted", "old"].map(|value| json!(value)), 4));
    lab.apply(&input, "--only ConfigMap/c00").ok().prints(&["up to date"]);

    lab.apply(&config_maps(0..1, "newer"), "").ok();
    lab.weft("rollback r 2 --yes").ok();
    assert_eq!((values(), lab.config_maps().len()), (["new", "old", "old"].map(|value| json!(value)), 4));
}

#[test]
fn a_partial_apply_vouches_for_no_failed_revision_and_keeps_the_guard_on_plugins() {
    let lab = Lab::new();
    let input = |image: &str, value: &str| deployment("web", image, "") + &config_maps(0..1, value);
    lab.pipeline("steps: [{plugin: labels, config: {labels: {team: a}}}]")
        .apply(&input("app:1", "old"), "--plugins p")
        .ok();
    lab.apply(&(input("unpullable:1", "old") + &job("j", "crashing:1", "")), "--plugins p").exits(2);
    lab.apply(&input("unpullable:1", "new"), "--no-plugins --only ConfigMap/c00")
        .ok()
        .warns(&["revision 2 did not succeed"]);
    lab.plan(&input("app:1", "new"), "").fails(&["made with a plugin directory"]);
    lab.weft("rollback r 3 --yes").ok();
    assert_eq!(lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"], "app:1");
    assert_eq!(lab.get("configmap/c00")["data"]["k"], "new");
}

#[test]
fn a_partial_apply_of_a_package_keeps_its_recorded_values_and_masks_the_new_ones() {
    let lab = Lab::new();
    package(&lab, "p", "parameters: {word: {type: string, secret: true}}");
    let template = |name: &str| {
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  k: {{{{ word }}}}\n")
    };
    lab.file("p/a.yaml.j2", template("a")).file("p/b.yaml.j2", template("b"));
    lab.weft("apply r -f p --set word=first-canary --yes").ok();
    lab.weft("apply r -f p --set word=second-canary --only ConfigMap/a --yes --full").ok().never_says(&["canary"]);
    assert_eq!(
        [&lab.get("configmap/a")["data"]["k"], &lab.get("configmap/b")["data"]["k"]],
        ["second-canary", "first-canary"]
    );
    lab.weft("status r --exit-code").ok();
    lab.weft("plan r -f p --reuse-values").ok().prints(&["update ConfigMap/", "1 unchanged"]).never_says(&["canary"]);
}

#[test]
fn ownership_by_reference_neither_loses_a_wanted_object_nor_deletes_a_controllers() {
    let lab = Lab::new();
    let own = |target: &str, owner: &str, controller: bool| {
        let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": lab.uid(&format!("configmap/{owner}")), "controller": controller});
        lab.patch(target, &json!({"metadata": {"ownerReferences": [reference]}}).to_string());
    };
    let (kept, parent) = (config_map("kept", ""), config_map("parent", ""));
    lab.create(&config_map("operator", ""));
    lab.apply(&format!("{kept}{parent}{}", secret("s", "k: v")), "").ok();
    own("secret/s", "operator", true);
    own("configmap/kept", "parent", false);
    lab.apply(&kept, "").fails(&["/kept: Kubernetes would delete it with its owner ConfigMap/"]);
    lab.apply(&(kept + &parent), "").ok().prints(&["belongs to its controller, the ConfigMap `operator`"]);
    lab.weft("delete r --yes").ok().never_says(&["Secret/"]);
    assert!(lab.exists("secret/s"));
}

#[test]
fn a_release_resource_has_the_same_guards() {
    let fleet = Fleet::new();
    fleet.manifests(&config_maps(0..3, "a")).release("r", "maxDeletions: 1").reaches("InstallSucceeded", &[]);
    fleet.manifests(&config_maps(0..1, "a")).reaches("PlanBlocked", &["the limit is 1", "raise `maxDeletions`"]);
    fleet.change("noPrune: true").reaches("UpgradeSucceeded", &["revision 2"]);
    assert!(fleet.lab.exists("configmap/c02"));
    fleet.change("noPrune: false, maxDeletions: 70%").reaches("UpgradeSucceeded", &["revision 3"]);
    assert!(!fleet.lab.exists("configmap/c02"));
    fleet
        .lab
        .run("kubectl patch release/r --type merge --patch-file /dev/stdin", "spec: {maxDeletions: 101%}")
        .exits(1);
    fleet.change("noPrune: true, maxDeletions: 0").lab.kubectl("delete release r --timeout 90s");
    assert!(!fleet.lab.exists("configmap/c00"));
}

#[test]
fn a_webhook_that_denies_a_delete_as_a_conflict_is_heard_at_once() {
    let lab = Lab::new();
    lab.apply(&config_maps(0..2, "a"), "").ok();
    let proxy = Proxy::start(&lab);
    let is_the_delete = |request: &str| is_write(request) && request.starts_with("DELETE") && request.contains("/c01");
    let denial = json!({"kind": "Status", "message": r#"admission webhook "w" denied the request: it is in use"#});
    proxy.script(move |request| if is_the_delete(request) { Fault::Answer(409, denial.clone()) } else { Fault::None });
    lab.apply(&config_maps(0..1, "a"), "--kubeconfig proxied").fails(&["cannot delete ConfigMap/", "it is in use"]);
    assert_eq!(proxy.take_requests().iter().filter(|request| is_the_delete(request)).count(), 1);
}

#[test]
fn many_namespaces_are_checked_with_few_lists() {
    let lab = Lab::new();
    let namespaces: String = (0..12).map(|number| namespace(&format!("$NS-{number:02}"))).collect();
    lab.apply(&(namespaces + &config_map("c", "")), "").ok();
    for number in ["00", "11"] {
        lab.create(&config_map(&format!("theirs, namespace: $NS-{number}"), ""));
    }
    let proxy = Proxy::start(&lab);
    let actions = lab.actions(&config_map("c", ""), "--delete-data --kubeconfig proxied");
    assert_eq!(
        (actions.len(), &actions[10..]),
        (12, &["retain Namespace/$NS-00", "retain Namespace/$NS-11"].map(String::from)[..])
    );
    assert_eq!(proxy.take_requests().iter().filter(|request| request.contains("/limitranges")).count(), 5);
}
