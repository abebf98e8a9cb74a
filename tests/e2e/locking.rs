//! One writer at a time.

use std::sync::mpsc;
use std::time::Duration;

use crate::lab::{Lab, Ran, eventually, signal};
use crate::objects::{config_map, config_maps, deployment, service};
use crate::proxy::{Fault, Proxy, is_write};

/// Starts an upgrade that waits for ever, and would then prune `old`.
fn start_waiting(lab: &Lab) -> std::process::Child {
    lab.apply(&config_map("old", ""), "").ok();
    let apply = lab.start("weft apply r -f - --yes", &deployment("web", "unpullable", ""));
    eventually("the apply is waiting", || lab.exists("deployment/web"));
    apply
}

#[test]
fn applies_at_once_never_interleave() {
    let lab = Lab::new();
    let applies: Vec<_> = ["a", "b", "c"]
        .iter()
        .map(|value| lab.start("weft apply r -f - --yes", &(config_maps(0..20, value) + &config_map(value, ""))))
        .collect();
    applies.into_iter().for_each(|apply| _ = Ran::of(apply).ok());
    assert_eq!(lab.outcomes(), ["installed", "upgraded", "upgraded"]);
    let winner = lab.get("configmap/c00")["data"]["k"].as_str().unwrap().to_string();
    assert_eq!(lab.config_maps().len(), 21);
    lab.plan(&(config_maps(0..20, &winner) + &config_map(&winner, "")), "--exit-code").ok();
}

#[test]
fn a_plan_is_not_blocked_by_what_another_writer_makes_meanwhile() {
    let lab = std::sync::Arc::new(Lab::new());
    let (proxy, mut other) = (Proxy::start(&lab), Some(lab.clone()));
    proxy.script(move |request| {
        other
            .take_if(|_| request.contains("/configmaps"))
            .iter()
            .for_each(|lab| _ = lab.apply(&config_map("c", "k: a"), "").ok());
        Fault::None
    });
    lab.apply(&config_map("c", "k: b"), "--kubeconfig proxied").ok();
    assert_eq!(lab.outcomes(), ["installed", "upgraded"]);
}

#[test]
fn a_second_writer_waits_and_ctrl_c_lets_it_in() {
    let lab = Lab::new();
    let first = start_waiting(&lab);
    lab.apply(&config_map("new", ""), "--timeout 6s").fails(&["timed out", "Lease/", "held by"]);
    assert_eq!(lab.config_maps(), ["old"]);
    signal(first.id(), "INT");
    Ran::of(first).fails(&["interrupted"]);
    assert!(!lab.exists("leases") && lab.outcomes() == ["installed", "interrupted"]);
    lab.apply(&config_map("new", ""), "").ok();
}

#[test]
fn a_writer_whose_lease_is_taken_stops() {
    let lab = Lab::new();
    let apply = start_waiting(&lab);
    lab.patch("lease/weft.r", "spec: {holderIdentity: another}");
    Ran::of(apply).fails(&["lost the Lease"]);
    assert_eq!(lab.get("lease/weft.r")["spec"]["holderIdentity"], "another");
}

#[test]
fn a_writer_that_wakes_after_its_lease_has_passed_on_writes_nothing() {
    let lab = Lab::new();
    lab.apply(&config_map("old", ""), "").ok();
    let proxy = Proxy::start(&lab);
    let sleeper = lab.start("weft apply r -f - --yes --kubeconfig proxied", &deployment("web", "unpullable", ""));
    eventually("the apply is waiting", || lab.exists("deployment/web"));
    signal(sleeper.id(), "STOP");
    lab.apply(&(config_map("old", "") + &deployment("web", "app:1", "")), "").ok();
    proxy.take_requests();
    signal(sleeper.id(), "CONT");
    Ran::of(sleeper).fails(&["lost the Lease"]);
    assert!(!proxy.take_requests().iter().any(|request| is_write(request) && !request.contains("/leases/")));
    assert!(lab.config_maps() == ["old"] && lab.outcomes() == ["installed", "interrupted", "upgraded"]);
}

#[test]
fn a_holder_whose_clock_is_behind_is_waited_for() {
    let lab = Lab::new();
    let first = start_waiting(&lab);
    signal(first.id(), "KILL");
    Ran::of(first);
    lab.patch("lease/weft.r", "spec: {renewTime: '2020-01-01T00:00:00.000000Z', leaseDurationSeconds: 3600}");
    assert_eq!(lab.outcomes(), ["installed", "in progress"]);
    lab.apply(&config_map("new", ""), "--timeout 6s").fails(&["timed out", "held by"]);
    assert_eq!(lab.config_maps(), ["old"]);

    lab.patch("lease/weft.r", "spec: {renewTime: '2120-01-01T00:00:00.000000Z', leaseDurationSeconds: 1}");
    eventually("the holder counts as dead", || lab.outcomes() == ["installed", "interrupted"]);
    lab.apply(&config_map("new", ""), "").ok();
}

#[test]
fn a_writer_whose_renewal_is_late_writes_nothing_until_it_gets_through() {
    let lab = Lab::new();
    lab.apply(&config_map("old", ""), "").ok();
    let proxy = Proxy::start(&lab);
    let balancer = service("s", "type: LoadBalancer, loadBalancerClass: by.test/hand");
    let apply = lab.start("weft apply r -f - --yes --kubeconfig proxied", &balancer);
    eventually("the apply is waiting", || lab.exists("service/s"));
    let (tell, refusals) = mpsc::channel();
    proxy.script(move |request| match request.starts_with("PUT") && request.contains("/leases/") {
        true if tell.send(()).is_ok() => Fault::Status(409),
        _ => Fault::None,
    });
    let refuse = |count| (0..count).for_each(|_| refusals.recv_timeout(Duration::from_secs(90)).unwrap());
    // A refusal is followed by a pause of a quarter of a second, so these outlast the time that it is safe to write.
    refuse(4 * lab.get("lease/weft.r")["spec"]["leaseDurationSeconds"].as_u64().unwrap() * 4 / 5 + 1);
    lab.patch("service/s --subresource status", "status: {loadBalancer: {ingress: [{ip: 127.0.0.1}]}}");
    refuse(8);
    assert_eq!(lab.config_maps(), ["old"]);
    drop(refusals);
    Ran::of(apply).ok();
    assert!(lab.config_maps().is_empty() && lab.outcomes() == ["installed", "upgraded"]);
}
