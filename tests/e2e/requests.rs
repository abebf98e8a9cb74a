//! What a run asks of the server, and what it logs about that.

use std::io::Write;
use std::process::Stdio;

use crate::lab::{Lab, Ran};
use crate::objects::{config_map, config_maps, package, secret, service};
use crate::proxy::{Fault, Proxy};

#[track_caller]
fn assert_each_read_once(requests: Vec<String>) {
    let mut reads: Vec<&String> = requests.iter().filter(|request| request.starts_with("GET")).collect();
    reads.sort();
    let repeated: Vec<_> = reads.windows(2).filter(|pair| pair[0] == pair[1]).collect();
    assert!(repeated.is_empty(), "{repeated:?}");
    assert!(reads.iter().any(|read| read.ends_with("/secrets/weft.r")), "{reads:?}");
}

#[test]
fn a_plan_reads_the_record_and_each_member_once() {
    let lab = Lab::new();
    let (proxy, input) = (Proxy::start(&lab), config_maps(0..6, "a") + &service("s", ""));
    package(&lab, "p", "");
    lab.file("all.yaml", &input).file("p/all.yaml", &input).file("less.yaml", config_maps(0..5, "b"));
    lab.weft("apply r -f all.yaml --yes").ok();
    for command in ["plan r -f all.yaml", "plan r -f less.yaml", "plan r -f p", "apply r -f all.yaml --yes", "status r"]
    {
        lab.weft(&format!("{command} --kubeconfig proxied")).ok();
        assert_each_read_once(proxy.take_requests());
    }
}

#[test]
fn the_cluster_is_read_once_and_only_when_a_slow_input_has_arrived() {
    let lab = Lab::new();
    let (proxy, input) = (Proxy::start(&lab), config_maps(0..6, "a"));
    lab.apply(&input, "").ok();
    let mut plan = lab.command("weft plan r -f - --kubeconfig proxied");
    let mut plan = plan.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(1500));
    lab.patch("configmap/c03", "data: {k: drifted}");
    plan.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    Ran::of(plan).ok().prints(&["k: drifted", "1 to update"]);
    assert_each_read_once(proxy.take_requests());
}

#[test]
fn the_debug_log_has_each_request_and_step_and_no_secret_value() {
    let lab = Lab::new();
    // The ConfigMap's name is the Secret's value, so it is in the path of a request.
    let input = secret("s", "k: canary-value") + &config_map("canary-value", "");
    lab.apply(&input, "").ok().never_says(&["debug:"]);
    let expected = ["debug: weft::cluster::request: GET /api/v1/namespaces/", "ran a step step=labels"];
    let plan = lab.plan(&input.replace("k: canary-value", "k: canary-value, more: x"), "-v").ok().warns(&expected);
    assert!(plan.err.contains("/secrets/s?") && !plan.err.contains("hyper"), "{plan}");
    let first = lab.run("weft plan other -f - --adopt -vv", &input).ok().warns(&["/configmaps/***", "hyper"]);
    assert!(!first.err.contains("canary-value"), "{first}");
    let only_steps = lab.run_with(&[("RUST_LOG", "weft::pipeline=debug")], "weft plan r -f -", &input);
    only_steps.ok().warns(&expected[1..]).never_says(&["GET /api"]);
    lab.run_with(&[("RUST_LOG", "weft=loud")], "weft plan r -f -", &input).ok().warns(&["RUST_LOG is ignored"]);
}

#[test]
fn a_namespace_that_someone_else_creates_during_the_plan_is_shared() {
    let lab = Lab::without_namespace();
    let (proxy, mut other) = (Proxy::start(&lab), Some(lab.command("kubectl create namespace $NS")));
    proxy.script(move |request| {
        if let Some(mut create) = other.take_if(|_| request.starts_with("PATCH /api/v1/namespaces/")) {
            assert!(create.output().unwrap().status.success());
        }
        Fault::None
    });
    lab.apply(&config_map("c", ""), "--create-namespace --kubeconfig proxied")
        .ok()
        .prints(&["only its labels are set"]);
    assert_eq!(lab.config_maps(), ["c"]);
}
