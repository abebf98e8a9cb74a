//! What is recreated, what is repaired in place, and what is checked before anything is deleted.

use serde_json::{Value, json};

use crate::lab::{Lab, eventually};
use crate::objects::{config_map, gadget, gadget_crd, job, object, service};

fn container(name: &str, fields: &str) -> String {
    let template = format!(
        "{{metadata: {{labels: {{app: a}}}}, spec: {{containers: [{{name: main, image: 'app:1', {fields}}}]}}}}"
    );
    object(
        "apps/v1/Deployment",
        name,
        &format!("spec: {{replicas: 0, selector: {{matchLabels: {{app: a}}}}, template: {template}}}"),
    )
}

#[test]
fn a_field_that_excludes_the_manifests_is_removed_in_place_and_others_fields_stay() {
    let lab = Lab::new();
    let fields =
        "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], livenessProbe: {httpGet: {port: 80}}";
    let (input, main) =
        (container("web", fields), |name: &str| lab.get(name)["spec"]["template"]["spec"]["containers"][0].clone());
    lab.apply(&input, "").ok();
    lab.create(&container("fresh", fields));
    let uid = lab.uid("deployment/web");
    lab.kubectl("set env deployment/web A=by-hand THEIRS=kept");
    let probe = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/livenessProbe", "value": {"tcpSocket": {"port": 80}}}]);
    lab.run("kubectl patch deployment/web --type json --patch-file /dev/stdin", &probe.to_string()).ok();
    lab.apply(&input, "--recreate").ok().prints(&["~ update Deployment/", "value: by-hand", "tcpSocket"]);
    let mut expected = main("deployment/fresh");
    expected["env"].as_array_mut().unwrap().push(json!({"name": "THEIRS", "value": "kept"}));
    assert_eq!((main("deployment/web"), lab.uid("deployment/web")), (expected, uid));
    lab.plan(&input, "--exit-code").ok();
    lab.apply(&container("web", ""), "").ok();
    assert_eq!(
        [&main("deployment/web")["livenessProbe"], &main("deployment/web")["env"]],
        [&Value::Null, &json!([{"name": "THEIRS", "value": "kept"}])]
    );
}

#[test]
fn a_map_of_a_custom_resource_can_be_emptied() {
    let lab = Lab::new();
    let input =
        |spec: &str| gadget_crd("sync: {type: object, properties: {heal: {type: boolean}}}") + &gadget("g", spec);
    lab.apply(&input("sync: {heal: true}"), "").ok();
    lab.apply(&input("sync: {}"), "").ok().prints(&["~ update Gadget/"]);
    assert_eq!(lab.get("gadgets.$NS.test/g")["spec"], json!({"sync": {}}));
    lab.plan(&input("sync: {}"), "--exit-code").ok();
}

#[test]
fn a_replacement_is_checked_as_strictly_as_it_is_written() {
    let lab = Lab::new();
    let hook = |fields: &str| job("migrate, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}", "tool:1", fields);
    lab.apply(&(service("s", "") + &hook("")), "").ok();
    let uids = || [lab.uid("service/s"), lab.uid("job/migrate")];
    let before = uids();
    lab.apply(&(service("s", "clusterIP: None, selektor: {a: b}") + &hook("")), "--recreate")
        .fails(&["blocked", "selektor"]);
    lab.apply(&(service("s", "") + &hook("paralelism: 1")), "").fails(&["blocked", "paralelism"]);
    let taken = lab.get("service/kubernetes -n default")["spec"]["clusterIP"].clone();
    lab.apply(&(service("s", &format!("clusterIP: {taken}")) + &hook("")), "--recreate")
        .fails(&["blocked", "already allocated"]);
    assert_eq!(uids(), before);
}

#[test]
fn a_replacement_is_not_counted_against_a_quota_beside_what_it_replaces() {
    let lab = Lab::new();
    lab.apply(&service("s", ""), "").ok();
    lab.create(&object("ResourceQuota", "q", "spec: {hard: {services: 1}}"));
    eventually("the quota is full", || lab.get("resourcequota/q")["status"]["used"]["services"] == "1");
    lab.apply(&service("s", "clusterIP: None"), "--recreate").ok();
    assert_eq!(lab.get("service/s")["spec"]["clusterIP"], "None");
}

#[test]
fn a_policy_that_denies_updates_is_not_got_around_by_a_recreate() {
    let lab = Lab::new();
    lab.apply(&config_map("c", "k: a"), "").ok();
    let constraints = "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}, \
        resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]}";
    let policy = format!(
        "spec: {{matchConstraints: {constraints}, validations: [{{expression: 'false', message: frozen for now}}]}}"
    );
    lab.create(&object("admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy", "$NS", &policy));
    lab.create(&object(
        "admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding",
        "$NS",
        "spec: {policyName: $NS, validationActions: [Deny]}",
    ));
    eventually("the policy is in force", || lab.plan(&config_map("c", "k: b"), "").code == Some(2));
    lab.apply(&config_map("c", "k: b"), "--recreate").fails(&["frozen for now"]).never_says(&["--recreate"]);
    assert_eq!(lab.get("configmap/c")["data"]["k"], "a");
}

#[test]
fn a_crd_drops_a_stored_version_by_the_advised_migration_and_is_never_recreated_over_its_objects() {
    let lab = Lab::new();
    let input = |scope: &str, versions: &[&str]| {
        let stored = versions.last().unwrap();
        let schema = json!({"openAPIV3Schema": {"type": "object"}});
        let versions: Value = versions
            .iter()
            .map(|name| json!({"name": name, "served": true, "storage": name == stored, "schema": schema}))
            .collect();
        let spec = json!({"group": "$NS.test", "scope": scope, "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions});
        object("apiextensions.k8s.io/v1/CustomResourceDefinition", "widgets.$NS.test", &format!("spec: {spec}"))
            + &object(&format!("$NS.test/{stored}/Widget"), "w", "")
    };
    let (force, last) = ("--recreate --delete-data", input("Namespaced", &["v1"]));
    lab.apply(&input("Namespaced", &["v1beta1"]), "").ok();
    let uid = lab.uid("widgets.$NS.test/w");
    lab.apply(&last, force).fails(&["first apply a CRD that still has v1beta1"]);
    lab.apply(&input("Namespaced", &["v1beta1", "v1"]), "").ok();
    let refusal = lab.apply(&last, force).fails(&["may still be stored"]).err;
    let advice = refusal.split_once("as v1: ").unwrap().1.lines().next().unwrap();
    lab.capped(&advice.replace("kubectl ", "kubectl --cache-dir own-cache ")).ok();
    lab.apply(&last, "--delete-data").ok();
    let rescoped = input("Cluster", &["v1"]).replace(&object("$NS.test/v1/Widget", "w", ""), "");
    lab.apply(&rescoped, &format!("{force} --no-prune")).fails(&["it still holds Widget/"]);
    assert_eq!(lab.uid("widgets.v1.$NS.test/w --cache-dir own-cache"), uid);
}
