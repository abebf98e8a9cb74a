//! Servers that are slow, or old.

use std::sync::mpsc;

use serde_json::json;

use crate::fleet::Fleet;
use crate::lab::{Lab, eventually};
use crate::objects::{config_map, config_maps, namespace, object};
use crate::proxy::{Fault, Proxy, listen};

/// Makes every write in a namespace take this long, with a fail-open webhook that never answers.
fn hang_writes(lab: &Lab, namespace: &str, seconds: u32) {
    let ((tell, calls), mut open) = (mpsc::channel(), Vec::new());
    let address = listen(move |connection| {
        open.push(connection);
        _ = tell.send(());
    });
    let webhook = format!(
        "webhooks: [{{name: slow.$NS.test, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Ignore, \
         timeoutSeconds: {seconds}, clientConfig: {{url: 'https://{address}'}}, \
         namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {namespace}}}}}, \
         rules: [{{operations: ['*'], apiGroups: ['*'], apiVersions: ['*'], resources: ['*']}}]}}]"
    );
    lab.create(&object("admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration", "$NS", &webhook));
    eventually("the webhook is called", || {
        lab.run(&format!("kubectl create configmap probe -n {namespace} --dry-run=server --request-timeout 1s"), "");
        calls.try_recv().is_ok()
    });
}

#[test]
fn a_webhook_that_hangs_makes_a_slow_success() {
    let lab = Lab::new();
    hang_writes(&lab, "$NS", 3);
    lab.apply(&config_map("c", ""), "").ok().never_says(&["Lease of", "give up the Lease"]);
    assert!(lab.config_maps() == ["c"] && lab.outcomes() == ["installed"] && !lab.exists("leases"));
}

#[test]
fn a_leader_outlasts_a_webhook_that_begins_to_hang() {
    let mut fleet = Fleet::new();
    // Two renewals of this length take longer than the Lease is safe for.
    hang_writes(&fleet.lab, "$NS-system", 7);
    eventually("the Lease has been made longer", || {
        fleet.lab.get("leases -n $NS-system")["items"][0]["spec"]["leaseDurationSeconds"].as_u64() >= Some(50)
    });
    fleet.manifests(&config_map("c", "")).release("r", "").reaches("InstallSucceeded", &[]);
    assert!(fleet.replica(0).try_wait().unwrap().is_none(), "{}", fleet.log(0));
    fleet.lab.kubectl("delete validatingwebhookconfiguration $NS");
}

fn without_aggregated_discovery(request: &str) -> Fault {
    if ["GET /api", "GET /apis"].contains(&request) { Fault::PlainJson } else { Fault::None }
}

#[test]
fn a_chart_sees_the_same_apis_without_aggregated_discovery() {
    let lab = Lab::new();
    let template = |name, api| {
        format!("{{{{ if .Capabilities.APIVersions.Has {api:?} }}}}\n{}{{{{ end }}}}", config_map(name, ""))
    };
    lab.file("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    for (name, api) in [("core", "v1/Secret"), ("named", "apps/v1/Deployment"), ("absent", "apps/v1/Nope")] {
        lab.file(&format!("chart/templates/{name}.yaml"), template(name, api));
    }
    lab.weft("apply r -f chart --yes").ok();
    assert_eq!(lab.config_maps(), ["core", "named"]);
    let proxy = Proxy::start(&lab);
    proxy.script(without_aggregated_discovery);
    lab.weft("plan r -f chart --exit-code --kubeconfig proxied").ok();
    assert!(proxy.take_requests().contains(&"GET /apis/batch/v1".into()));

    proxy.script(|request| {
        if request == "GET /apis/apps/v1" { Fault::Status(403) } else { without_aggregated_discovery(request) }
    });
    lab.weft("plan r -f chart --kubeconfig proxied").fails(&["apps/v1 is unavailable"]).prints_nothing();
}

#[test]
fn what_a_namespace_holds_is_found_without_aggregated_discovery() {
    let lab = Lab::new();
    lab.apply(&(namespace("$NS-empty") + &namespace("$NS-used") + &config_map("c", "")), "").ok();
    lab.create(&config_map("theirs, namespace: $NS-used", ""));
    let proxy = Proxy::start(&lab);
    proxy.script(without_aggregated_discovery);
    let changes =
        |flags| lab.plan(&config_map("c", ""), &format!("-o json --delete-data {flags}")).ok().json()["changes"].take();
    let expected = changes("");
    assert!(expected.to_string().contains("theirs"), "{expected}");
    assert_eq!(changes("--kubeconfig proxied"), expected);
}

#[test]
fn a_list_whose_continue_token_has_expired_starts_again() {
    let (lab, input) = (Lab::new(), config_maps(0..40, "a"));
    lab.apply(&input, "").ok();
    let proxy = Proxy::start(&lab);
    let gone = lab.get("secret/weft.r").to_string().replace("weft.r", "weft.gone");
    let first_page = json!({"metadata": {"continue": "old"}, "items": [gone.parse::<serde_json::Value>().unwrap()]});
    proxy.script(move |request| match request {
        _ if request.contains("continue=old") => Fault::Answer(410, json!({"reason": "Expired", "message": "too old"})),
        _ if request.contains("limit=") => Fault::Answer(200, first_page.clone()),
        _ => Fault::None,
    });
    lab.plan(&input, "--exit-code --kubeconfig proxied").ok();
    assert_eq!(lab.weft("list -o json --kubeconfig proxied").ok().json(), lab.weft("list -o json").ok().json());
    assert!(proxy.take_requests().iter().any(|request| request.contains("continue=old")));
}
