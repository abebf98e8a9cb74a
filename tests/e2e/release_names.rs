//! Release names with dots.

use crate::fleet::Fleet;
use crate::lab::Lab;
use crate::objects::config_map;

#[test]
fn a_release_may_be_named_like_a_part_of_another() {
    let lab = Lab::new();
    lab.run("weft apply my.app -f - --yes --create-namespace", &config_map("a", "")).ok();
    let part = lab.get("secrets -l weft.dev/record=part")["items"][0]["metadata"]["name"].take();
    let twin = part.as_str().unwrap().strip_prefix("weft.").unwrap();
    lab.run(&format!("weft apply {twin} -f - --yes"), &config_map("b", "")).ok();
    lab.weft("list").ok().prints(&["my.app ", twin]);
    lab.weft("status my.app --exit-code").ok();
    lab.weft("delete my.app --yes").ok();
    lab.weft(&format!("status {twin} --exit-code")).ok();
    assert_eq!(lab.config_maps(), ["b"]);
}

#[test]
fn a_release_resource_may_be_named_like_the_pending_plan_of_another() {
    let fleet = Fleet::new();
    fleet.manifests(&config_map("a", "")).release("r", "approval: Manual").reaches("AwaitingApproval", &[]);
    fleet.source("r.plan.0-source", &[("all.yaml", &config_map("b", ""))]).release("r.plan.0", "approval: Manual");
    fleet.named_reaches("r.plan.0", "AwaitingApproval", &[]);
    for name in ["r.plan.0", "r"] {
        fleet.lab.weft(&format!("approve {name} --yes")).ok();
        fleet.named_reaches(name, "InstallSucceeded", &[]);
    }
}
