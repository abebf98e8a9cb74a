//! Nothing is taken silently, and what is adopted is really taken over.

use serde_json::json;

use crate::lab::{Lab, eventually};
use crate::objects::{claim, config_map, deployment, storage};

#[test]
fn fields_of_a_client_side_apply_really_go_and_others_stay() {
    let lab = Lab::new();
    let input = |data| config_map("c", data) + &deployment("web", "app:1", "");
    lab.run(
        "kubectl apply -f -",
        &input("a: p, b: q, early: x").replace("name: c}", "name: c, finalizers: [x.test/x]}"),
    )
    .ok();
    lab.patch("configmap/c", "data: {theirs: r}");
    let template = lab.get("deployment/web")["spec"].clone();
    lab.apply(&input("a: p, b: q"), "").fails(&["kubectl apply", "--adopt"]);
    let adoption = lab.apply(&input("a: p, b: q"), "--adopt").ok();
    adoption
        .prints(&["adopted from kubectl apply", "early: x"])
        .never_says(&["terminationMessagePath", "revisionHistoryLimit"]);
    assert_eq!(lab.get("deployment/web")["spec"], template);
    lab.plan(&input("a: p, b: q"), "--exit-code").ok();
    lab.apply(&input("a: p"), "").ok();
    let result = lab.get("configmap/c");
    assert_eq!(
        [&result["data"], &result["metadata"]["finalizers"]],
        [&json!({"a": "p", "theirs": "r"}), &json!(["x.test/x"])]
    );
}

#[test]
fn adopting_a_bound_claim_leaves_the_binders_fields() {
    let (lab, input) = (Lab::new(), claim("c", "1Gi", "storageClassName: $NS"));
    lab.run("kubectl apply -f -", &(storage("") + &input)).ok();
    eventually("the claim is bound", || lab.get("pvc/c")["status"]["phase"] == "Bound");
    let before = lab.get("pvc/c");
    lab.apply(&input, "--adopt").ok();
    lab.apply(&input, "--release-version 2").ok();
    let after = lab.get("pvc/c");
    for at in
        ["/metadata/uid", "/spec", "/metadata/finalizers", "/metadata/annotations/pv.kubernetes.io~1bind-completed"]
    {
        assert_eq!(after.pointer(at).unwrap(), before.pointer(at).unwrap());
    }
}

#[test]
fn a_release_lets_go_of_what_another_has_adopted() {
    let (lab, both) = (Lab::new(), config_map("shared", "") + &config_map("own", ""));
    lab.apply(&both, "").ok();
    lab.run("weft apply b -f - --yes", &config_map("shared", "")).fails(&[&lab.fill("the Weft release $NS/r")]);
    lab.run("weft apply b -f - --yes --adopt", &config_map("shared", "")).ok();
    lab.apply(&both, "").fails(&[&lab.fill("the Weft release $NS/b")]);
    lab.apply(&config_map("own", ""), "").ok().prints(&["now belongs to"]);
    lab.weft("delete r --yes").ok().never_says(&["shared"]);
    assert_eq!(lab.config_maps(), ["shared"]);
}
