//! Checks come first, writes go in stages, and a second apply writes nothing.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::lab::{Lab, eventually};
use crate::objects::*;
use crate::proxy::Proxy;

#[test]
fn a_resource_its_crd_and_its_namespace_install_in_one_go() {
    let lab = Lab::without_namespace();
    let big = format!("size: {{type: integer, description: {}}}", "x".repeat(400 << 10));
    let input = gadget("g", "size: 1") + &gadget_crd(&big) + &namespace("$NS");
    assert_eq!(
        lab.actions(&input, ""),
        ["create CustomResourceDefinition/gadgets.$NS.test", "create Gadget/g", "create Namespace/$NS"]
    );
    assert!(!lab.exists("namespace/$NS"));
    lab.apply(&input, "").ok().prints(&["unchecked until"]);
    assert_eq!(lab.get("gadgets.$NS.test/g")["spec"]["size"], 1);
    assert!(lab.get("crd/gadgets.$NS.test")["metadata"]["annotations"].to_string().len() < 500);
}

#[test]
fn objects_are_written_in_stages_and_deleted_in_reverse() {
    let lab = Lab::new();
    let input = [
        gadget("g", ""),
        dead_webhook("none"),
        service("s", ""),
        binding("b", "ClusterRole/view", "name: a"),
        config_map("c", ""),
        gadget_crd(""),
    ];
    let kinds = |lines: Vec<String>| {
        lines.iter().map(|line| line.split([' ', '/']).nth(1).unwrap().to_string()).collect::<Vec<_>>()
    };
    let mut order =
        ["CustomResourceDefinition", "ConfigMap", "RoleBinding", "Service", "ValidatingWebhookConfiguration", "Gadget"];
    assert_eq!(kinds(lab.apply(&input.concat(), "").ok().done()), order);
    order.reverse();
    assert_eq!(kinds(lab.weft("delete r --yes --delete-data").ok().done()), order);
    lab.weft("status r").fails(&["there is no release `r`"]);
    assert_eq!(lab.kubectl("get secrets,leases -o name").out, "");
}

#[test]
fn a_second_apply_neither_writes_nor_dry_runs_yet_drift_is_repaired() {
    let lab = Lab::new();
    let normalised =
        deployment("web", "app:1", "").replace("name: main", "name: main, args: [], resources: {requests: {cpu: 0.5}}");
    let input = normalised + &service("s", "type: NodePort") + &secret("k", "a: b") + &config_maps(0..6, "v");
    let proxy = Proxy::start(&lab);
    lab.apply(&input, "").ok();
    lab.patch("configmap/c00", "data: {theirs: x}");
    let again = lab.run("weft apply r -f - --kubeconfig proxied", &input).ok();
    assert_eq!(again.done().iter().filter(|line| line.starts_with("unchanged")).count(), 9);
    let requests = proxy.take_requests();
    assert!(
        requests.iter().all(|request| request.starts_with("GET") && !request.contains("configmaps/")),
        "{requests:#?}"
    );

    lab.patch("configmap/c01", "data: {k: drifted}");
    lab.kubectl("delete configmap/c02");
    lab.kubectl("label configmap/c03 applyset.kubernetes.io/part-of-");
    assert_eq!(lab.actions(&input, ""), ["create ConfigMap/c02", "update ConfigMap/c01", "update ConfigMap/c03"]);
    lab.apply(&input, "").ok();
    assert_eq!(
        [&lab.get("configmap/c01")["data"], &lab.get("configmap/c00")["data"]],
        [&json!({"k": "v"}), &json!({"k": "v", "theirs": "x"})]
    );
    lab.plan(&input, "--exit-code").ok();
}

#[test]
fn one_refused_object_means_that_nothing_is_written() {
    let lab = Lab::new();
    let proxy = Proxy::start(&lab);
    let ports = "name: main, ports: [{name: web, containerPort: 8080}, {name: stats, containerPort: 8080}]";
    let cases: [(String, &[&str]); 6] = [
        (deployment("web", "app:1", "replicas: -1"), &["Deployment/", "in.yaml:4", "spec.replicas"]),
        (deployment("web", "app:1", "replicaz: 1"), &["Deployment/", "replicaz"]),
        (
            deployment("web", "app:1", "").replace("name: main", ports),
            &["in.yaml:4", "Deployment/", "containers/0/ports"],
        ),
        (object("nowhere.test/v1/Thing", "t", ""), &["in.yaml:4", "no kind `Thing.nowhere.test`"]),
        (object("apps/v1beta1/Deployment", "t", ""), &["apiVersion: apps/v1"]),
        (config_map("c, namespace: $NS-absent", ""), &["-absent\" not found"]),
    ];
    for (bad, phrases) in cases {
        lab.file("in.yaml", config_map("good", "") + &bad)
            .weft("apply r -f in.yaml --yes --kubeconfig proxied")
            .fails(phrases);
    }
    lab.apply("# nothing\n", "--kubeconfig proxied").fails(&["no objects"]);
    lab.pipeline("steps: [{plugin: probe, config: {do: [{error: not allowed}]}}]");
    lab.apply(&config_map("good", ""), "--plugins p --kubeconfig proxied").fails(&["not allowed"]);
    assert_eq!(proxy.take_writes(), [""; 0]);
}

#[test]
fn what_could_not_be_checked_up_front_is_checked_before_the_rest_is_written() {
    let lab = Lab::without_namespace();
    lab.apply(&config_map("c", ""), "").fails(&["does not exist", "--create-namespace"]);
    lab.apply(&(config_map("c", "") + &deployment("web", "app:1", "replicas: -1")), "--create-namespace")
        .fails(&["spec.replicas"]);
    assert_eq!(lab.config_maps(), [""; 0]);
    assert_eq!(lab.get("namespace/$NS")["metadata"]["labels"]["name"], lab.ns);
}

#[test]
fn an_apply_can_use_what_it_brings_along() {
    let lab = Lab::new();
    lab.apply(&(gadget_crd("a: {type: string}") + &gadget("g", "a: x")), "").ok();
    let input = gadget_crd("a: {type: string}, b: {type: string}")
        + &gadget("g", "a: x, b: z")
        + &pod("p", "app:1", "serviceAccountName: runner")
        + &object("ServiceAccount", "runner", "");
    lab.apply(&input, "")
        .ok()
        .prints(&["unchecked until ServiceAccount/", "unchecked until CustomResourceDefinition/"]);
    assert_eq!(lab.get("gadgets.$NS.test/g")["spec"]["b"], "z");
}

#[test]
fn what_kubernetes_puts_in_a_new_namespace_can_be_in_the_input() {
    let lab = Lab::without_namespace();
    lab.apply(
        &(object("ServiceAccount", "default", "automountServiceAccountToken: false") + &pod("p", "app:1", "")),
        "--create-namespace",
    )
    .ok();
    assert_eq!(lab.get("serviceaccount/default")["automountServiceAccountToken"], false);
}

#[test]
fn nulls_in_a_custom_resource_are_stored_as_kubectl_create_stores_them() {
    let lab = Lab::new();
    let crd = gadget_crd("tuning: {type: object}, free: {type: object, x-kubernetes-preserve-unknown-fields: true}");
    let with_nulls = |name| gadget(name, "tuning: null, free: {kept: null}");
    lab.apply(&(crd + &with_nulls("ours")), "").ok();
    lab.create(&with_nulls("theirs"));
    lab.run("weft apply other -f - --yes", &with_nulls("apart")).ok();
    for name in ["ours", "theirs", "apart"] {
        assert_eq!(lab.get(&format!("gadgets.$NS.test/{name}"))["spec"], json!({"free": {"kept": null}}));
    }
}

#[test]
fn what_kubectl_get_prints_can_be_applied() {
    let (source, lab) = (Lab::new(), Lab::new());
    source.create(&deployment("web", "app:1", ""));
    let exported = source.kubectl("get deployments -o yaml --show-managed-fields").out.replace(&source.ns, "$NS");
    lab.apply(&exported, "").ok();
    lab.plan(&exported, "--exit-code").ok();
}

#[test]
fn any_text_reaches_the_server_unchanged() {
    let (lab, text) = (Lab::new(), "a\u{7f}\u{85}\u{2028}\u{feff}😀\t\r\n\\/ ");
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"k": text}});
    let role =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "odd: name?x=1#y"}});
    lab.apply(&format!("{object}{role}"), "").ok();
    assert_eq!(
        [&lab.get("configmap/c")["data"]["k"], &lab.get("roles")["items"][0]["metadata"]["name"]],
        [text, "odd: name?x=1#y"]
    );
}

#[test]
fn a_field_that_cannot_change_needs_recreate() {
    let lab = Lab::new();
    lab.apply(&job("j", "tool:1", ""), "").ok();
    let uid = lab.uid("job/j");
    let refused = lab.apply(&job("j", "tool:2", ""), "").fails(&["spec.template", "immutable", "--recreate"]);
    assert!(refused.err.len() < 400, "{refused}");
    lab.plan(&job("j", "tool:2", ""), "").exits(2).prints(&["blocked Job/", "1 blocked"]);
    lab.apply(&job("j", "tool:2", "parallelism: -1"), "--recreate").fails(&["parallelism"]);
    assert_eq!(lab.uid("job/j"), uid);
    lab.apply(&job("j", "tool:2", ""), "--recreate").ok().prints(&["recreate Job/", "image: tool:2"]);
    assert_ne!(lab.uid("job/j"), uid);
}

#[test]
fn a_live_value_that_rules_out_the_manifests_is_replaced_in_place() {
    let lab = Lab::new();
    let input = |strategy| {
        deployment("web", "app:1", strategy) + &service("s", "ports: [{name: a, port: 53}, {name: b, port: 54}]")
    };
    lab.apply(&input(""), "").ok();
    lab.patch("service/s", "spec: {ports: [{name: a, port: 55}, {name: b, port: 54}]}");
    assert_eq!(lab.actions(&input("strategy: {type: Recreate}"), ""), ["update Deployment/web", "update Service/s"]);
    lab.apply(&input("strategy: {type: Recreate}"), "").ok();
    assert_eq!(
        [&lab.get("deployment/web")["spec"]["strategy"], &lab.get("service/s")["spec"]["ports"][0]["port"]],
        [&json!({"type": "Recreate"}), &json!(53)]
    );
    lab.plan(&input("strategy: {type: Recreate}"), "--exit-code").ok();
    lab.apply(&input(""), "").ok();
    assert_eq!(lab.get("deployment/web")["spec"]["strategy"]["type"], "RollingUpdate");
}

#[test]
fn a_release_larger_than_a_secret_applies_prunes_and_rolls_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise =
        || BASE64_STANDARD.encode(std::iter::repeat_with(|| random.u8(..)).take(375 << 10).collect::<Vec<_>>());
    let (lab, values): (Lab, Vec<String>) = (Lab::new(), (0..8).map(|_| noise()).collect());
    let input = |count| {
        values
            .iter()
            .take(count)
            .zip(0..)
            .map(|(value, n)| config_map(&format!("c{n}"), &format!("k: '{value}'")))
            .collect::<String>()
    };
    lab.apply(&input(8), "--summary").ok();
    lab.apply(&input(1), "").ok();
    assert_eq!(lab.config_maps(), ["c0"]);
    lab.weft("rollback r --yes --summary").ok();
    assert!(lab.config_maps().len() == 8 && lab.get("configmap/c7")["data"]["k"] == values[7]);
}

#[test]
fn a_dead_webhook_fails_at_once_with_the_command_that_clears_it() {
    let input = config_map("c", "") + &deployment("gate", "app:1", "") + &service("gate", "selector: {app: gate}");
    for (resources, probe) in [
        ("leases", object("coordination.k8s.io/v1/Lease", "x", "")),
        ("secrets", secret("x", "")),
        ("deployments", input.clone()),
    ] {
        let lab = Lab::new();
        lab.create(&dead_webhook(resources));
        eventually("the webhook is in force", || {
            lab.run("kubectl create --dry-run=server -f -", &probe).err.contains("webhook")
        });
        let command = lab.fill("kubectl delete validatingwebhookconfiguration $NS");
        lab.apply(&(input.clone() + &dead_webhook(resources)), "--adopt")
            .fails(&["`gate.lab", &command])
            .never_says(&["timed out"]);
        assert_eq!(lab.config_maps(), [""; 0]);
    }
}

#[test]
fn what_the_releases_own_webhook_refuses_is_retried_until_the_timeout() {
    let lab = Lab::new();
    let base = gadget_crd("") + &service("gate", "") + &dead_webhook("gadgets");
    lab.apply(&base, "").ok();
    eventually("the webhook is in force", || {
        lab.run("kubectl create --dry-run=server -f -", &gadget("x", "")).err.contains("webhook")
    });
    let input = base + &gadget("g", "");
    lab.apply(&input, "--timeout 8s")
        .fails(&["timed out", "Gadget/", "failed calling webhook"])
        .prints(&["own webhook is up"]);
    let apply = lab.start("weft apply r -f - --yes", &input);
    eventually("the apply has begun", || lab.outcomes().len() == 3);
    lab.run(
        "kubectl patch validatingwebhookconfiguration/$NS --patch-file /dev/stdin",
        "webhooks: [{name: gate.$NS.test, failurePolicy: Ignore}]",
    )
    .ok();
    crate::lab::Ran::of(apply).ok();
    assert_ne!(lab.uid("gadgets.$NS.test/g"), Value::Null);
}

#[test]
fn a_binding_to_the_inputs_account_in_another_namespace_is_pointed_out() {
    let lab = Lab::new();
    let input = |namespace| {
        object("ServiceAccount", "runner", "")
            + &binding("b", "ClusterRole/view", &format!("name: runner, namespace: {namespace}"))
    };
    lab.plan(&input("argocd"), "").ok().warns(&["ServiceAccount/argocd/runner", "-n argocd"]);
    assert_eq!(lab.plan(&input("$NS"), "").ok().err, "");
}

#[test]
fn dropping_the_plugin_directory_has_to_be_meant() {
    let (lab, input) = (Lab::new(), config_map("c", ""));
    lab.pipeline("steps: [{plugin: labels, config: {labels: {team: a}}}]").apply(&input, "--plugins p").ok();
    lab.apply(&input, "").fails(&["--no-plugins"]);
    lab.apply(&input, "--no-plugins").ok();
    assert_eq!(lab.get("configmap/c")["metadata"]["labels"]["team"], Value::Null);
    lab.apply(&input, "").ok();
}
