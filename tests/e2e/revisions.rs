//! Status, history, list and rollback.

use serde_json::json;

use crate::lab::Lab;
use crate::objects::{config_map, gadget, gadget_crd, job};

#[test]
fn a_rollback_restores_what_plugins_made_without_them() {
    let lab = Lab::new();
    lab.pipeline("steps: [{plugin: probe, config: {write: [/data], do: [{set: [/data/by, plugin]}]}}]");
    lab.apply(&(config_map("c", "k: a") + &config_map("old", "")), "--plugins p --release-version 1").ok();
    lab.weft("rollback r --yes").fails(&["no earlier revision"]);
    lab.apply(&(config_map("c", "k: b") + &config_map("new", "")), "--no-plugins").ok();
    lab.weft("rollback r 9 --yes").fails(&["no revision 9"]);
    lab.weft("rollback r --yes").ok();
    assert!(lab.config_maps() == ["c", "old"] && lab.get("configmap/c")["data"] == json!({"k": "a", "by": "plugin"}));
    assert_eq!(lab.outcomes(), ["installed", "upgraded", "rolled back"]);

    let sha256 = hex::encode(<sha2::Sha256 as sha2::Digest>::digest(std::fs::read(lab.path("p/probe.wasm")).unwrap()));
    let listed = lab.weft("list -o json").ok().json();
    assert_eq!([&listed[0]["release"], &listed[0]["version"], &listed[0]["steps"][0]["sha256"]], ["r", "1", &sha256]);
    lab.weft("history r").ok().prints(&["rollback to 1", &format!("probe@{sha256:.12}")]);
    lab.weft("list -A -n default").ok().prints(&[&format!(" {} ", lab.ns)]);
}

#[test]
fn status_shows_drift_and_what_is_missing() {
    let lab = Lab::new();
    lab.apply(&(config_map("a", "k: v") + &config_map("b", "")), "").ok();
    assert_eq!(lab.weft("status r -o json").ok().json()["drifted"], false);
    lab.patch("configmap/a", "data: {k: edited}");
    lab.kubectl("delete configmap/b");
    let status = lab.weft("status r -o json").ok().json();
    assert_eq!(
        json!([status["ready"], status["objects"][0]["drifted"], status["objects"][1]["state"]]),
        json!([false, true, "missing"])
    );
    lab.weft("status r --exit-code").exits(1).prints(&["k: edited", "2 drifted"]);
}

#[test]
fn ten_revisions_are_kept_and_the_last_success_among_them() {
    let lab = Lab::new();
    lab.apply(&config_map("c", "k: good"), "").ok();
    for number in 0..11 {
        lab.apply(&(config_map("c", &format!("k: v{number}")) + &job("j", "crashing", "")), "").exits(2);
    }
    lab.weft("rollback r --yes").ok();
    assert_eq!(lab.get("configmap/c")["data"]["k"], "good");
    assert_eq!(lab.outcomes().len(), 10);
    assert!(lab.kubectl("get secrets -o name").out.lines().count() <= 11);
}

#[test]
fn a_rollback_leaves_crds_as_they_are() {
    let lab = Lab::new();
    lab.apply(&(gadget_crd("a: {type: string}") + &config_map("c", "k: a")), "").ok();
    lab.apply(&(gadget_crd("a: {type: string}, b: {type: string}") + &config_map("c", "k: b")), "").ok();
    lab.create(&gadget("theirs", "b: precious"));
    lab.weft("rollback r --yes --delete-data").ok().prints(&["leaves CRDs as they are"]);
    lab.kubectl("label gadgets.$NS.test/theirs written=again");
    assert_eq!(
        [&lab.get("gadgets.$NS.test/theirs")["spec"]["b"], &lab.get("configmap/c")["data"]["k"]],
        ["precious", "a"]
    );
    assert_eq!(lab.weft("status r -o json").ok().json()["drifted"], false);
}

#[test]
fn a_failure_can_roll_itself_back_and_spares_what_it_adopted() {
    let lab = Lab::new();
    lab.run("weft apply first -f - --yes --rollback-on-failure", &job("first", "crashing", ""))
        .fails(&["nothing to roll back to"]);
    lab.apply(&config_map("c", "k: a"), "").ok();
    lab.create(&config_map("theirs", ""));
    let bad = config_map("c", "k: b") + &config_map("theirs", "") + &job("j", "crashing", "");
    lab.apply(&bad, "--adopt --rollback-on-failure").fails(&["Job/", "rolled back to revision 1"]);
    assert!(lab.get("configmap/c")["data"]["k"] == "a" && !lab.exists("job/j") && lab.exists("configmap/theirs"));
    assert_eq!(lab.outcomes(), ["installed", "failed", "rolled back"]);
}
