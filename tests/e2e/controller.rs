//! A Release's life under the controller.

use serde_json::json;

use crate::fleet::{Fleet, condition};
use crate::lab::eventually;
use crate::objects::*;
use crate::proxy::Proxy;

pub const PACKAGE: &str = "{apiVersion: weft.dev/v1, kind: Package, name: shop, version: 1.0.0,
  parameters: {size: {type: integer, default: 1}, word: {type: string, default: plain}, search: {type: boolean, default: false}},
  profiles: {full: {size: 4, search: true}},
  components: [{name: web, path: web.yaml.j2}, {name: search, path: search.yaml, when: search}]}";
pub const WEB: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\ndata:\n  size: '{{ size }}'\n  word: '{{ word }}'\n";

#[test]
fn a_release_is_installed_upgraded_rolled_back_and_uninstalled() {
    let fleet = Fleet::new();
    let (lab, kept) = (&fleet.lab, config_map("kept, annotations: {helm.sh/resource-policy: keep}", ""));
    fleet.manifests(&(deployment("web", "web:1", "") + &config_map("old", "") + &kept));
    fleet.release("r", "pipeline: {steps: [{plugin: labels, config: {labels: {team: a}}}]}");
    lab.kubectl("wait --for condition=Ready release/r --timeout 90s");
    let spec = lab.get("release/r")["spec"].clone();
    assert_eq!(lab.get("deployment/web")["metadata"]["labels"]["team"], "a");
    for name in ["Planned", "Approved", "Applied", "Ready"] {
        let condition = condition(&fleet.status(), name);
        assert_eq!(json!([condition["status"], condition["observedGeneration"]]), json!(["True", 1]), "{name}");
    }
    lab.kubectl("get releases").prints(&["READY", "True", "InstallSucceeded"]);
    lab.weft("status r --exit-code").ok().prints(&["revision 1, installed"]);
    for command in ["rollback r 1 --yes", "delete r --yes", "delete r --orphan --yes"] {
        lab.weft(command).fails(&["a controller owns", "Release resource `r`"]);
    }
    lab.apply(&config_map("other", ""), "--no-plugins").fails(&["a controller owns"]);

    // The interval is five minutes, so it is the watch that brings this.
    fleet.manifests(&(deployment("web", "web:2", "") + &kept)).reaches("UpgradeSucceeded", &["revision 2"]);
    assert!(!lab.exists("configmap/old"));
    assert_eq!(lab.get("release/r")["spec"], spec);

    fleet.change("rollbackTo: 1").reaches("RollbackSucceeded", &["revision 3"]);
    assert_eq!(lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"], "web:1");
    fleet.change("rollbackTo: 9").reaches("PlanFailed", &["no revision 9"]);
    fleet.change("rollbackTo: null").reaches("UpgradeSucceeded", &["revision 4"]);
    assert_eq!(lab.outcomes(), ["installed", "upgraded", "rolled back", "upgraded"]);

    lab.kubectl("delete release r --timeout 90s");
    assert_eq!(lab.config_maps(), ["kept", "r-source"]);
    assert!(!lab.exists("deployment/web") && !lab.exists("secret/weft.r"));
    let mut events = fleet.events();
    events.retain(|reason| reason != "PlanFailed");
    assert_eq!(
        events.join(" "),
        "Installing InstallSucceeded Upgrading UpgradeSucceeded RollingBack RollbackSucceeded Upgrading UpgradeSucceeded Uninstalling UninstallSucceeded"
    );
}

#[test]
fn values_are_layered_and_a_change_to_any_layer_is_acted_on() {
    let fleet = Fleet::new();
    let (lab, data) = (&fleet.lab, || fleet.lab.get("configmap/web")["data"].clone());
    fleet.source(
        "r-source",
        &[("package.yaml", PACKAGE), ("web.yaml.j2", WEB), ("search.yaml", &config_map("search", ""))],
    );
    let status = fleet
        .release("r", "valuesFrom: [{kind: ConfigMap, name: tuning, optional: true}]")
        .reaches("InstallSucceeded", &[]);
    assert_eq!((&status["version"], data()), (&json!("1.0.0"), json!({"size": "1", "word": "plain"})));

    fleet.change("profile: full").reaches("UpgradeSucceeded", &["revision 2"]);
    assert!(lab.exists("configmap/search") && data()["size"] == "4");
    fleet.source("tuning", &[("values.yaml", "{size: 5, word: tuned}")]).reaches("UpgradeSucceeded", &["revision 3"]);
    fleet.source("tuning", &[("size", "6"), ("word", "007")]).reaches("UpgradeSucceeded", &["revision 4"]);
    assert_eq!(data(), json!({"size": "6", "word": "007"}));
    fleet.change("profile: null, values: {size: 7}").reaches("UpgradeSucceeded", &["revision 5"]);
    assert!(!lab.exists("configmap/search") && data() == json!({"size": "7", "word": "007"}));

    fleet.change("values: {sise: 8}").reaches("RenderFailed", &["`values`", "no parameter `sise`"]);
    fleet
        .change("values: null, valuesFrom: [{kind: Secret, name: absent}]")
        .reaches("ValuesFailed", &["no Secret `absent`"]);
    assert_eq!(data()["size"], "7");
}

#[test]
fn drift_is_repaired_with_no_new_revision_unless_that_would_take_an_object_over() {
    let fleet = Fleet::new();
    let lab = &fleet.lab;
    fleet.manifests(&config_maps(0..3, "v")).release("r", "interval: 1s, adopt: true").reaches("InstallSucceeded", &[]);
    lab.patch("configmap/c00", "data: {k: edited}");
    lab.kubectl("delete configmap c01");
    eventually("both are back", || lab.exists("configmap/c01") && lab.get("configmap/c00")["data"]["k"] == "v");

    fleet.change("suspend: true").reaches("Suspended", &[]);
    lab.patch("configmap/c00", "data: {k: edited}");
    lab.kubectl("delete configmap c02");
    lab.create(&config_map("c02", "k: theirs"));
    fleet.change("timeout: 4m").reaches("Suspended", &[]);
    assert_eq!(lab.get("configmap/c00")["data"]["k"], "edited");

    fleet.change("suspend: false").reaches("DriftBlocked", &["ConfigMap/$NS/c02", "weft.dev/replan"]);
    assert_eq!([&lab.get("configmap/c00")["data"]["k"], &lab.get("configmap/c02")["data"]["k"]], ["v", "theirs"]);
    assert_eq!(lab.outcomes(), ["installed"]);
    assert!(fleet.events().contains(&"DriftRepaired".into()));
    lab.kubectl("annotate release r weft.dev/replan=now");
    fleet.reaches("UpgradeSucceeded", &[]);
    assert_eq!(lab.get("configmap/c02")["data"]["k"], "v");
}

#[test]
fn at_rest_it_writes_nothing_but_its_lease() {
    let mut fleet = Fleet::installed();
    let proxy = Proxy::start(&fleet.lab);
    fleet.start("--kubeconfig proxied");
    fleet.source("r-source", &[("all.yaml", &(deployment("web", "web:1", "") + &service("web", ""))), ("README", "")]);
    fleet.source("waiting-source", &[("all.yaml", &config_map("c", ""))]);
    fleet.release("r", "interval: 1s").release("waiting", "interval: 1s, approval: Manual");
    fleet.reaches("InstallSucceeded", &[]);
    fleet.named_reaches("waiting", "AwaitingApproval", &[]);
    fleet.after_passes(2);
    proxy.take_requests();
    fleet.after_passes(6);
    let writes = proxy.take_writes();
    assert!(!writes.is_empty() && writes.iter().all(|write| write.contains("/leases/weft-controller-")), "{writes:#?}");
    assert_eq!(fleet.events().iter().filter(|reason| *reason == "Warning").count(), 1);
}

#[test]
fn a_failure_is_retried_as_often_as_asked_for_each_generation_and_holds_up_nothing_else() {
    let fleet = Fleet::new();
    let attempts = || fleet.events().iter().filter(|reason| *reason == "Installing").count();
    fleet.source("slow-source", &[("all.yaml", &deployment("slow", "unpullable", ""))]).release("slow", "timeout: 1h");
    fleet.named_reaches("slow", "Installing", &[]);
    fleet.manifests(&job("j", "crashing", "")).release("r", "retries: 2, interval: 1s, recreate: true");
    assert_eq!(fleet.reaches("InstallFailed", &["Job/$NS/j", "no retries are left"])["failures"], 3);
    fleet.after_passes(2);
    assert_eq!(attempts(), 1 + 3);
    assert_eq!(fleet.change("retries: 1").reaches("InstallFailed", &["no retries are left"])["failures"], 2);
    assert_eq!(fleet.lab.outcomes(), ["failed"]);
    fleet.manifests(&job("j", "mended", "")).reaches("InstallSucceeded", &["revision 2"]);

    fleet
        .source("late-source", &[("all.yaml", &deployment("late", "unpullable", ""))])
        .release("late", "timeout: 6s, retries: 0");
    fleet.named_reaches("late", "InstallFailed", &["timed out"]);
    fleet.lab.patch("release/late", "spec: {timeout: 1h}");
    fleet.named_reaches("late", "Installing", &[]);
    fleet.source("late-source", &[("all.yaml", &deployment("late", "web", ""))]);
    fleet.named_reaches("late", "InstallSucceeded", &["revision 2"]);
    fleet.lab.weft("history late").ok().prints(&["failed", "timed out"]);

    // Its wait would last an hour.
    fleet.lab.patch(
        "release/slow",
        "spec: {pipeline: {steps: [{plugin: images, config: {images: [{name: unpullable, newName: web}]}}]}}",
    );
    fleet.named_reaches("slow", "InstallSucceeded", &["revision 2"]);
    fleet.lab.weft("history slow").ok().prints(&["interrupted"]);
}

#[test]
fn a_release_whose_objects_stop_being_ready_says_so() {
    let fleet = Fleet::new();
    fleet.manifests(&pod("p", "web", "")).release("r", "interval: 1s").reaches("InstallSucceeded", &[]);
    let readiness = |status: &str| {
        fleet.lab.patch(
            "pod/p --subresource status",
            &format!("status: {{conditions: [{{type: Ready, status: '{status}'}}]}}"),
        )
    };
    readiness("False");
    assert_eq!(condition(&fleet.reaches("NotReady", &["Pod/$NS/p"]), "Applied")["status"], "True");
    assert!(
        fleet.served(0, "/metrics").contains(&fleet.lab.fill("weft_release_ready{namespace=\"$NS\",name=\"r\"} 0"))
    );
    readiness("True");
    fleet.reaches("InstallSucceeded", &[]);
}

#[test]
fn a_manifest_under_a_mistyped_key_is_refused_and_not_pruned() {
    let fleet = Fleet::new();
    let (kept, other) = (config_map("kept", ""), config_map("other", ""));
    fleet.source("r-source", &[("a.yaml", &kept), ("b.yaml", &other), ("README.md", &kept), ("LICENSE", "")]);
    fleet.release("r", "").reaches("InstallSucceeded", &[]);
    fleet.source("r-source", &[("a.yam", &kept), ("b.yaml", &other)]).reaches("SourceFailed", &["r-source/a.yam"]);
    let package = "{apiVersion: weft.dev/v1, kind: Package, name: a, version: 1.0.0}";
    fleet.source("r-source", &[("package.yaml", package), ("a.j2", &kept), ("b.yaml", &other)]);
    fleet.reaches("SourceFailed", &["r-source/a.j2"]);
    fleet.manifests("kind: [oops").reaches("RenderFailed", &["r-source/all.yaml"]);
    assert!(fleet.lab.exists("configmap/kept"));

    fleet.lab.kubectl("delete secret weft.r");
    fleet.lab.kubectl("delete release r --timeout 90s");
    assert_eq!(fleet.events().last().unwrap(), "NothingUninstalled");
}

#[test]
fn the_server_refuses_a_release_that_makes_no_sense() {
    let fleet = Fleet::installed();
    let (source, account) = ("source: {configMap: {name: a}}", "serviceAccountName: a");
    for (name, spec, problem) in [
        ("r", source.to_string(), "serviceAccountName: Required"),
        ("r", format!("{account}, source: {{}}"), "exactly one of oci, configMap and git"),
        ("r", format!("{account}, source: {{configMap: {{name: a}}, oci: {{url: 'oci://a.test/b'}}}}"), "exactly one"),
        ("r", format!("{account}, {source}, interval: 0s"), "between 1s"),
        ("r", format!("{account}, {source}, approval: Maybe"), "Unsupported value"),
        (&"a".repeat(54), format!("{account}, {source}"), "at most 53 characters"),
    ] {
        let release = object("weft.dev/v1alpha1/Release", name, &format!("spec: {{{spec}}}"));
        fleet.lab.run("kubectl create -f -", &release).exits(1).warns(&[problem]);
    }
    fleet.release("r", "");
    let patch = "kubectl patch release/r --type merge --patch-file /dev/stdin";
    fleet.lab.run(patch, "spec: {targetNamespace: other}").exits(1).warns(&["cannot change"]);
}
