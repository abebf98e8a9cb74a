//! Users whose rights end at one namespace.

use crate::lab::{Lab, eventually};
use crate::objects::*;
use crate::proxy::Proxy;

const AS: &str = "--as system:serviceaccount:$NS:deployer";

fn lab_with(grants: &str, a_granted_verb: &str) -> Lab {
    let lab = Lab::new();
    lab.create(grants);
    eventually("the role is in force", || {
        lab.run(&format!("kubectl auth can-i {a_granted_verb} {AS}"), "").code == Some(0)
    });
    lab
}

#[test]
fn edit_in_one_namespace_is_enough_for_the_whole_life_cycle() {
    let lab = lab_with(
        &(binding("b", "ClusterRole/edit", "name: deployer") + &storage("volumeBindingMode: WaitForFirstConsumer")),
        "create leases",
    );
    let input = |image| {
        deployment("web", image, "")
            + &service("web", "")
            + &secret("s", "k: v")
            + &claim("data", "1Gi", "storageClassName: $NS")
    };
    lab.apply(&(input("app:1") + &config_maps(0..5, "v")), &format!("{AS} --create-namespace")).ok();
    lab.plan(&input("app:2"), &format!("{AS} --out plan.json")).ok();
    for command in ["apply --plan plan.json", "status r", "history r", "list", "rollback r --yes"] {
        lab.weft(&format!("{command} {AS}")).ok();
    }
    lab.kubectl("delete secret/weft.r");
    lab.weft(&format!("repair r --yes {AS}")).ok().prints(&["cannot list"]);
    assert_eq!(lab.config_maps().len(), 5);
    lab.apply(&(input("app:1") + &object("rbac.authorization.k8s.io/v1/ClusterRole", "$NS", "")), AS)
        .fails(&["ClusterRole/", "forbidden"]);
    lab.weft(&format!("delete r --yes --delete-data {AS}")).ok();
    assert!(!lab.exists("deployments,services,secrets,pvc,leases"));
}

#[test]
fn a_namespace_admin_can_bind_a_role_that_comes_with_the_binding() {
    let lab = lab_with(&binding("b", "ClusterRole/admin", "name: deployer"), "create roles");
    let input = binding("reader", "Role/reader", "name: app")
        + &role("reader", "{apiGroups: [''], resources: [pods], verbs: [get]}");
    lab.apply(&input, AS).ok().prints(&["unchecked until Role/"]);
}

#[test]
fn a_reader_can_plan_without_dry_runs_even_if_it_may_not_list() {
    let grants = role("reader", "{apiGroups: [''], resources: [configmaps, secrets], verbs: [get]}")
        + &binding("b", "Role/reader", "name: deployer");
    let lab = lab_with(&grants, "get secrets");
    lab.apply(&config_maps(0..6, "a"), "").ok();
    let input = config_maps(0..4, "a") + &config_maps(4..5, "b");
    lab.plan(&input, AS).fails(&["forbidden"]);
    let plan = lab
        .plan(&input, &format!("{AS} --no-dry-run"))
        .ok()
        .prints(&["approximate", "1 to update, 1 to delete, 4 unchanged"]);
    let digest = plan.out.lines().find_map(|line| line.strip_prefix("Digest: ")).unwrap();
    lab.run(&format!("weft apply r -f - --expect {digest}"), &input).ok();
}

#[test]
fn the_printed_role_is_enough_to_plan_another_count_of_replicas() {
    let (lab, web) = (Lab::new(), |count: u32| deployment("web", "app:1", &format!("replicas: {count}")));
    lab.apply(&web(1), "").ok();
    lab.create(&lab.plan(&web(1), "--print-role").ok().out);
    lab.create(&binding("b", "Role/weft-plan-r", "name: deployer"));
    eventually("the role is in force", || {
        lab.run(&format!("kubectl auth can-i get deployments {AS}"), "").code == Some(0)
    });
    lab.plan(&web(2), &format!("{AS} --no-dry-run")).ok().prints(&["replicas: 2"]);
}

#[test]
fn a_missing_right_is_found_before_the_first_write() {
    let rules = "{apiGroups: [''], resources: [configmaps, secrets, serviceaccounts], verbs: ['*']}, {apiGroups: [''], resources: [pods], verbs: [get]}";
    let lab = lab_with(&(role("partial", rules) + &binding("b", "Role/partial", "name: deployer")), "get secrets");
    let (proxy, flags) = (Proxy::start(&lab), format!("{AS} --kubeconfig proxied"));
    lab.apply(&config_map("c", ""), &flags).fails(&["you may not", "leases"]);
    lab.apply(&(object("ServiceAccount", "a", "") + &pod("p", "app:1", "serviceAccountName: a")), &flags)
        .fails(&["Pod/", "you may not"]);
    assert_eq!(proxy.take_writes(), [""; 0]);
}
