//! Readiness, as real controllers report it.

use std::io::{BufRead, BufReader};

use crate::lab::{Lab, Ran, eventually, signal};
use crate::objects::*;

#[test]
fn an_apply_ends_when_every_kind_is_ready() {
    let lab = Lab::new();
    lab.create(&storage("volumeBindingMode: WaitForFirstConsumer"));
    let input = [
        deployment("web", "app:1", "replicas: 2"),
        deployment("idle", "unpullable", "replicas: 0"),
        deployment("paused", "unpullable", "paused: true"),
        deployment("exempt, annotations: {weft.dev/wait: 'false'}", "unpullable", ""),
        workload("StatefulSet", "db", "db:1", "replicas: 2"),
        workload("DaemonSet", "agent", "agent:1", ""),
        job("done", "tool:1", ""),
        job("suspended", "tool:1", "suspend: true"),
        pod("p", "app:1", ""),
        claim("late", "1Gi", "storageClassName: $NS"),
        service("lb", "type: LoadBalancer"),
    ];
    lab.apply(&input.concat(), "").ok().warns(&["waiting for Deployment/"]);
    assert_eq!(
        [
            &lab.get("deployment/web")["status"]["availableReplicas"],
            &lab.get("statefulset/db")["status"]["readyReplicas"]
        ],
        [2, 2]
    );
    assert_eq!(lab.get("job/done")["status"]["succeeded"], 1);
    assert_eq!(lab.weft("status r -o json").ok().json()["ready"], true);
}

#[test]
fn a_failure_ends_the_wait_at_once_with_its_reason() {
    let cases: [(String, &[&str]); 3] = [
        (job("j", "crashing", ""), &["Job/", "BackoffLimitExceeded", "exited with code 3"]),
        (pod("p", "crashing", ""), &["Pod/", "exited with code 3"]),
        (
            deployment("web", "unpullable", "progressDeadlineSeconds: 1"),
            &["Deployment/", "ProgressDeadlineExceeded", "ImagePullBackOff"],
        ),
    ];
    for (input, phrases) in cases {
        let lab = Lab::new();
        lab.apply(&(input + &service("never", "type: LoadBalancer, loadBalancerClass: a.test/none")), "")
            .fails(phrases)
            .never_says(&["--timeout"]);
        assert_eq!(lab.outcomes(), ["failed"]);
    }
}

#[test]
fn a_fix_is_not_failed_by_the_verdict_on_what_it_replaces() {
    let lab = Lab::new();
    lab.apply(&deployment("web", "unpullable", "progressDeadlineSeconds: 1"), "").exits(2);
    lab.apply(&deployment("web", "app:1", "progressDeadlineSeconds: 600"), "").ok();
}

#[test]
fn a_timeout_says_which_objects_and_why() {
    let lab = Lab::new();
    lab.apply(&deployment("web", "app:1", ""), "").ok();
    let input = deployment("web", "unpullable", "")
        + &claim("c", "1Gi", "storageClassName: absent")
        + &service("lb", "type: LoadBalancer, loadBalancerClass: a.test/none");
    let phrases = [
        "timed out",
        "/web: ",
        "ImagePullBackOff",
        "/c: it is not bound",
        "last warning: ProvisioningFailed",
        "has no address",
    ];
    // The writes have to fit in this too, on a server that other tests keep busy.
    lab.apply(&input, "--timeout 25s").fails(&phrases);
    lab.apply(&input, "--no-wait").ok();
    lab.apply(&input, "--timeout 6s").fails(&phrases);
    lab.weft("status r").ok().prints(&["ImagePullBackOff", "0 of 3 ready"]);
}

#[test]
fn a_custom_resource_is_judged_by_its_conditions() {
    let lab = Lab::new();
    let input = |size: u8| gadget_crd("size: {type: integer}") + &gadget("g", &format!("size: {size}"));
    let report = |generation: u8, condition: &str| {
        lab.patch(
            "gadgets.$NS.test/g --subresource status",
            &format!("status: {{observedGeneration: {generation}, conditions: [{condition}]}}"),
        );
    };
    lab.apply(&input(1), "").ok();
    report(1, "{type: Ready, status: 'True'}");
    for (size, condition, code) in
        [(2, "{type: Ready, status: 'True'}", 0), (3, "{type: Stalled, status: 'True', message: out of cogs}", 2)]
    {
        let mut apply = lab.start("weft apply r -f - --yes", &input(size));
        eventually("it is updated", || lab.get("gadgets.$NS.test/g")["spec"]["size"] == size);
        assert!(lab.outcomes().last().unwrap() == "in progress" && apply.try_wait().unwrap().is_none());
        report(size, condition);
        assert_eq!(Ran::of(apply).exits(code).err.contains("out of cogs"), code == 2);
    }
}

#[test]
fn a_crd_whose_names_are_taken_fails() {
    let lab = Lab::new();
    lab.apply(&gadget_crd(""), "").ok();
    lab.apply(&(gadget_crd("") + &gadget_crd("").replace("gadgets", "gizmos")), "--no-wait")
        .fails(&["gizmos", "already in use"]);
}

#[test]
fn a_pods_reason_is_told_as_soon_as_it_is_known_and_at_an_interruption() {
    let lab = Lab::new();
    let mut apply = lab.start("weft apply r -f - --yes --timeout 90s", &deployment("web", "unpullable", ""));
    let mut progress = BufReader::new(apply.stderr.take().unwrap()).lines().map(Result::unwrap);
    let told = progress.find(|line| line.contains("ImagePullBackOff")).unwrap();
    assert!(told.starts_with("waiting for Deployment/"), "{told}");
    signal(apply.id(), "INT");
    let rest: Vec<String> = progress.skip_while(|line| *line != "error: interrupted while waiting for").collect();
    assert!(rest.get(1).is_some_and(|line| line.contains("ImagePullBackOff")), "{rest:?}");
    assert_eq!(apply.wait().unwrap().code(), Some(2));
}
