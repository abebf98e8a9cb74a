//! A Release can do no more than its service account, and shows no Secret value.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::controller::{PACKAGE, WEB};
use crate::fleet::Fleet;
use crate::objects::*;

#[test]
fn a_release_whose_account_lacks_a_right_says_which_and_writes_nothing() {
    let fleet = Fleet::new();
    let lab = &fleet.lab;
    for right in ["get secrets", "list configmaps", "create deployments", "update releases"] {
        lab.run(&format!("kubectl auth can-i {right} --kubeconfig controller"), "").exits(1).prints(&["no"]);
    }
    fleet.manifests(&(config_map("c", "") + &role("mine", ""))).release("r", "");
    fleet.reaches("Forbidden", &["system:serviceaccount:$NS:deployer", "roles"]);
    lab.create(&(object("ServiceAccount", "reader", "") + &binding("reader", "ClusterRole/view", "name: reader")));
    fleet.change("serviceAccountName: reader").reaches("Forbidden", &["$NS:reader", "secrets"]);

    let rules = "{apiGroups: [''], resources: [secrets], resourceNames: [weft.r], verbs: [get]}";
    lab.create(
        &(role("record", rules)
            + &binding("record", "Role/record", "name: reader")
            + &secret("theirs", "word: canary-word")),
    );
    fleet
        .change("valuesFrom: [{kind: Secret, name: theirs}]")
        .reaches("Forbidden", &["cannot read the Secret `theirs`"]);
    fleet
        .manifests(&config_map("c", ""))
        .change("valuesFrom: null")
        .reaches("Forbidden", &["cannot patch resource \"configmaps\""]);
    assert!(!lab.exists("configmap/c") && !lab.exists("secret/weft.r"));
    lab.kubectl("delete release r --timeout 90s");
}

#[test]
fn a_missing_account_holds_up_an_uninstall_and_the_way_out_works() {
    let fleet = Fleet::new();
    let lab = &fleet.lab;
    fleet
        .manifests(&config_map("c", ""))
        .release("r", "serviceAccountName: late")
        .reaches("ServiceAccountMissing", &["`late`"]);
    lab.create(&(object("ServiceAccount", "late", "") + &binding("late", "ClusterRole/edit", "name: late")));
    fleet.reaches("InstallSucceeded", &[]);
    lab.kubectl("delete serviceaccount late");
    lab.kubectl("delete release r --wait=false");
    let status = fleet.reaches("ServiceAccountMissing", &["kubectl patch", "weft delete r -n $NS"]);
    let message = crate::fleet::condition(&status, "Ready")["message"].as_str().unwrap().to_string();
    lab.run("sh", message.split('`').find(|part| part.starts_with("kubectl")).unwrap()).ok();
    assert!(!lab.exists("release/r") && lab.exists("configmap/c"));
    lab.weft("delete r --yes").ok();
    assert!(!lab.exists("configmap/c"));
}

#[test]
fn a_release_that_is_someone_elses_is_taken_over_only_when_asked_and_never_from_another_release() {
    let fleet = Fleet::new();
    let lab = &fleet.lab;
    lab.kubectl("create namespace $NS-app");
    lab.create(&binding("deployer, namespace: $NS-app", "ClusterRole/edit", "name: deployer, namespace: $NS"));
    lab.apply(&config_map("c", "k: v"), "-n $NS-app").ok();
    fleet
        .manifests(&config_map("c", "k: v"))
        .release("r", "targetNamespace: $NS-app")
        .reaches("NotOwned", &["command line", "`adopt`"]);
    lab.kubectl("delete release r --timeout 90s");
    let uid = lab.uid("configmap/c -n $NS-app");
    fleet.release("r", "targetNamespace: $NS-app, adopt: true").reaches("InstallSucceeded", &["revision 1"]);
    lab.weft("delete r -n $NS-app --yes").fails(&["a controller owns"]);

    lab.create(
        &(object("ServiceAccount", "own, namespace: $NS-app", "")
            + &binding("own, namespace: $NS-app", "ClusterRole/edit", "name: own")),
    );
    let spec = "spec: {source: {configMap: {name: none}}, serviceAccountName: own, adopt: true}";
    lab.create(&object("weft.dev/v1alpha1/Release", "r, namespace: $NS-app, labels: {lab: $NS}", spec));
    fleet.named_reaches("r -n $NS-app", "NotOwned", &["in namespace `$NS`"]);
    lab.kubectl("delete release r -n $NS-app --timeout 90s");
    assert_eq!(lab.uid("configmap/c -n $NS-app"), uid);
}

#[test]
fn no_secret_value_reaches_a_status_an_event_or_the_log() {
    let fleet = Fleet::new();
    let (lab, mut said) = (&fleet.lab, String::new());
    let search = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {type: '{{ word }}', ports: [{port: 1}]}}";
    let package = PACKAGE.replace("search.yaml", "search.yaml.j2");
    fleet.source("r-source", &[("package.yaml", &package), ("web.yaml.j2", WEB), ("search.yaml.j2", search)]);
    lab.create(&secret("s", "password: canary-1234, broken: 'a: [canary-5678', values.yaml: 'size: ca9'"));
    fleet.release("r", "approval: Manual, valuesFrom: [{kind: Secret, name: s, key: password, parameter: word}]");
    said += &fleet.reaches("AwaitingApproval", &[]).to_string();
    assert!(said.contains("word: \\\"***\\\""), "{said}");
    said += &lab.weft("approve r --yes").ok().out;
    fleet.reaches("InstallSucceeded", &[]);
    assert_eq!(lab.get("configmap/web")["data"]["word"], "canary-1234");
    for (spec, reason, phrase) in [
        ("values: {search: true}", "PlanBlocked", "Unsupported value"),
        ("values: null, valuesFrom: null", "AwaitingApproval", "waits"),
        ("valuesFrom: [{kind: Secret, name: s, key: broken}]", "ValuesFailed", "Secret/s/broken"),
        ("valuesFrom: [{kind: Secret, name: s}]", "RenderFailed", "must be an integer"),
    ] {
        said += &fleet.change(spec).reaches(reason, &[phrase]).to_string();
    }
    said += &(lab.kubectl("get events -o yaml").out + &fleet.log(0) + &lab.weft("status r").ok().out);
    said += &fleet.served(0, "/metrics");
    for value in ["canary", "ca9\\\"", "ca9\"", &BASE64_STANDARD.encode("canary-1234")] {
        assert!(!said.contains(value), "{value} in {said}");
    }
}

#[test]
fn a_release_reaches_none_of_the_controllers_files() {
    let fleet = Fleet::new();
    let own = fleet.lab.copy("host/builtin/labels.wasm", "own.wasm").path("own.wasm");
    fleet.manifests(&config_map("c", "")).release("r", &format!("pipeline: {{steps: [{{plugin: {own:?}}}]}}"));
    fleet.reaches("PipelineFailed", &["lies outside"]);
    fleet.change("pipeline: {steps: [{plugin: labels, memory: 2Gi}]}").reaches("PipelineFailed", &["at most 256 MiB"]);
    fleet.change("pipeline: {steps: [{plugin: labels, selct: {}}]}").reaches("PipelineFailed", &["selct"]);
    let dependency = format!("{{name: db, package: {:?}}}", crate::lab::repository("examples/postgres"));
    let package =
        format!("{{apiVersion: weft.dev/v1, kind: Package, name: a, version: 1.0.0, components: [{dependency}]}}");
    fleet
        .source("r-source", &[("package.yaml", &package)])
        .change("pipeline: null")
        .reaches("SourceFailed", &["not in the archive"]);
}
