//! Known ways in which an apply alone does not end where a fresh install would. `convergence` looks for unknown ones.

use serde_json::{Value, json};

use crate::lab::{Lab, eventually};
use crate::objects::{config_map, deployment, gadget, gadget_crd, job, object, pod, service, storage, workload};

/// A Deployment with no pods, whose pod spec has these fields.
fn web(container: &str, pod: &str) -> String {
    let template = format!("{{metadata: {{labels: {{app: a}}}}, spec: {{containers: [{{{container}}}], {pod}}}}}");
    object(
        "apps/v1/Deployment",
        "web",
        &format!("spec: {{replicas: 0, selector: {{matchLabels: {{app: a}}}}, template: {template}}}"),
    )
}

fn pod_spec(lab: &Lab) -> Value {
    lab.get("deployment/web")["spec"]["template"]["spec"].take()
}

#[test]
fn what_the_server_derived_from_an_earlier_manifest_is_derived_again_in_one_rollout() {
    let lab = Lab::new();
    let (old, new) =
        (web("name: main, image: app", "serviceAccountName: runner"), web("name: main, image: 'app:1'", ""));
    lab.apply(&old, "").ok();
    lab.apply(&new, "").ok().prints(&["-       serviceAccountName: runner", "+         imagePullPolicy: IfNotPresent"]);
    let fresh = Lab::new();
    fresh.apply(&new, "").ok();
    assert_eq!(pod_spec(&lab), pod_spec(&fresh));
    assert_eq!(lab.kubectl("get replicasets -o name").out.lines().count(), 2);
    let managers = lab.get("deployment/web")["metadata"]["managedFields"].to_string();
    assert_eq!(managers.matches(r#""manager":"weft""#).count(), 1, "{managers}");
    lab.plan(&new, "--exit-code").ok();
    lab.weft("rollback r --yes").ok();
    assert_eq!(pod_spec(&lab)["containers"][0]["imagePullPolicy"], "Always");
}

#[test]
fn an_account_that_an_earlier_apply_left_is_warned_of_until_the_manifest_changes() {
    let lab = Lab::new();
    let input = |image: &str| web(&format!("name: main, image: '{image}'"), "");
    lab.apply(&input("app:1"), "").ok();
    for fields in ["spec: {template: {spec: {serviceAccountName: runner}}}", ""] {
        lab.run(
            "kubectl apply --server-side --field-manager earlier -f -",
            &object("apps/v1/Deployment", "web", fields),
        )
        .ok();
    }
    lab.kubectl("scale deployment/web --replicas 1");
    lab.apply(&input("app:1"), "").ok().prints(&["its pods use the ServiceAccount `runner`"]);
    assert_eq!(pod_spec(&lab)["serviceAccountName"], "runner");
    lab.apply(&input("app:2"), "").ok().never_says(&["warning"]);
    assert_eq!(pod_spec(&lab)["serviceAccountName"], Value::Null);
}

#[test]
fn what_admission_sets_only_at_creation_outlives_an_upgrade() {
    let lab = Lab::new();
    let input = |image: &str| pod("p", image, "");
    lab.create(&object("LimitRange", "l", "spec: {limits: [{type: Container, default: {cpu: 1}}]}"));
    eventually("pods can be created", || lab.exists("serviceaccount/default"));
    lab.apply(&input("app"), "").ok();
    let mut expected = lab.get("pod/p")["spec"].take();
    lab.apply(&input("app:1"), "").ok().never_says(&["warning"]);
    expected["containers"][0]["image"] = "app:1".into();
    assert_eq!(lab.get("pod/p")["spec"], expected);
}

#[test]
fn kubectl_does_not_keep_what_the_manifest_drops_and_any_other_manager_that_does_is_named() {
    let lab = Lab::new();
    let input = |name: &str, data: &str| web(&format!("name: {name}, image: 'app:1'"), "") + &config_map("c", data);
    let first = input("main", "a: p, shared: p, edited: p");
    lab.apply(&first, "").ok();
    lab.run("kubectl apply -f -", &first).ok();
    lab.run("kubectl apply --server-side -f -", &first).ok();
    lab.run("kubectl apply --server-side --field-manager operator -f -", &config_map("c", "shared: p, own: p")).ok();
    lab.patch("configmap/c", "data: {edited: q}");
    lab.apply(&input("server", ""), "").ok().prints(&[
        "`kubectl-patch` keeps what the manifest drops: data.edited\n",
        "`operator` keeps what the manifest drops: data.shared\n",
    ]);
    let containers = pod_spec(&lab)["containers"].take();
    assert_eq!([&containers[0]["name"], &containers[1]], [&json!("server"), &Value::Null]);
    assert_eq!(lab.get("configmap/c")["data"], json!({"edited": "q", "own": "p", "shared": "p"}));
}

#[test]
fn another_managers_container_is_never_removed_for_the_manifests_sake() {
    let lab = Lab::new();
    lab.apply(&web("name: main, image: 'app:1'", "volumes: [{name: v}]"), "").ok();
    let sidecar =
        "spec: {template: {spec: {containers: [{name: proxy, image: p, volumeMounts: [{name: v, mountPath: /v}]}]}}}";
    lab.run("kubectl apply --server-side --field-manager mesh -f -", &object("apps/v1/Deployment", "web", sidecar))
        .ok();
    lab.apply(&web("name: main, image: 'app:1'", ""), "--recreate")
        .fails(&["beside spec.template.spec.containers[name=proxy], which `mesh` set"])
        .never_says(&["--recreate"]);
}

#[test]
fn a_custom_resource_moves_to_a_version_that_its_other_managers_do_not_know() {
    let lab = Lab::new();
    let version = |name: &str, fields: Value| {
        let map = |fields: Value| json!({"type": "object", "properties": fields});
        let schema = map(json!({"spec": map(fields), "status": map(json!({"phase": {"type": "string"}}))}));
        json!({"name": name, "served": true, "storage": name == "v1beta3", "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}})
    };
    let number = json!({"type": "integer"});
    let versions = [version("v1beta1", json!({"a": number})), version("v1beta3", json!({"a": number, "b": number}))];
    let spec = json!({"group": "$NS.test", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions});
    let crd = object("apiextensions.k8s.io/v1/CustomResourceDefinition", "widgets.$NS.test", &format!("spec: {spec}"));
    let input = |version: &str, spec: &str| {
        crd.clone() + &object(&format!("$NS.test/{version}/Widget"), "w", &format!("spec: {{{spec}}}"))
    };
    lab.apply(&input("v1beta1", "a: 1"), "").ok();
    lab.patch("widgets.v1beta1.$NS.test/w --subresource status --cache-dir own-cache", "status: {phase: Up}");
    lab.apply(&input("v1beta3", "a: 1"), "").ok();
    for spec in ["a: 1, b: 2", "b: 3"] {
        lab.apply(&input("v1beta3", spec), "").ok().prints(&["~ update Widget/"]);
    }
    lab.apply(&input("v1beta3", "c: 3"), "").fails(&["blocked", "spec.c"]);
    let widget = lab.get("widgets.v1beta3.$NS.test/w --cache-dir own-cache");
    assert_eq!([&widget["spec"], &widget["status"]], [&json!({"b": 3}), &json!({"phase": "Up"})]);
}

#[test]
fn a_map_that_a_manifest_empties_or_fills_is_as_in_a_new_object() {
    let (lab, fresh) = (Lab::new(), Lab::new());
    let input = |context: &str, strategy: &str, selector: &str| {
        web(&format!("name: main, image: 'app:1', securityContext: {{{context}}}"), "")
            + &workload("DaemonSet", "agent", "app:1", &format!("updateStrategy: {{{strategy}}}"))
            + &job("j", "tool:1", &format!("suspend: true, {selector}"))
    };
    let last = input("", "type: OnDelete", "selector: {}");
    lab.apply(&input("runAsUser: 1", "", ""), "").ok();
    lab.apply(&last, "--recreate").ok().prints(&["recreate Job/"]);
    fresh.apply(&last, "").ok();
    for name in ["deployment/web", "daemonset/agent"] {
        assert_eq!(lab.get(name)["spec"], fresh.get(name)["spec"]);
    }
}

#[test]
fn a_recreate_names_what_others_lose_and_a_size_that_kubectl_applied_stays() {
    let lab = Lab::new();
    let input =
        |kind: &str, size: &str| object("Secret", "s", &format!("type: {kind}")) + &deployment("web", "app:1", size);
    lab.apply(&input("Opaque", "replicas: 1"), "").ok();
    lab.patch("secret/s --field-manager operator", "stringData: {generated: precious}");
    lab.run(
        "kubectl apply --server-side --force-conflicts -f -",
        &object("apps/v1/Deployment", "web", "spec: {replicas: 2}"),
    )
    .ok();
    lab.apply(&input("example.test/x", ""), "--recreate")
        .ok()
        .prints(&[
            "what others have set: data.generated (`operator`)",
            "`kubectl` keeps what the manifest drops: spec.replicas",
        ])
        .never_says(&["precious"]);
    assert_eq!(lab.get("deployment/web")["spec"]["replicas"], 2);
}

#[test]
fn a_dropped_field_that_the_server_keeps_is_warned_of() {
    let lab = Lab::new();
    lab.apply(&service("s", "ipFamilyPolicy: PreferDualStack, sessionAffinity: None"), "").ok();
    lab.apply(&service("s", ""), "")
        .ok()
        .prints(&["the server keeps spec.ipFamilyPolicy"])
        .never_says(&["sessionAffinity"]);
}

#[test]
fn drift_is_seen_in_a_list_whose_key_has_a_default() {
    let lab = Lab::new();
    let item = "{type: object, required: [name], properties: {name: {type: string}, zone: {type: string, default: a}}}";
    let list = format!(
        "parts: {{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name, zone], items: {item}}}"
    );
    let input = gadget_crd(&list) + &gadget("g", "parts: [{name: p}]");
    lab.apply(&input, "").ok();
    lab.plan(&input, "--exit-code").ok();
    lab.patch("gadgets.$NS.test/g", "spec: {parts: [{name: p, zone: b}]}");
    lab.apply(&input, "").ok();
    let parts = lab.get("gadgets.$NS.test/g")["spec"]["parts"].take();
    assert_eq!(parts, json!([{"name": "p", "zone": "b"}, {"name": "p", "zone": "a"}]));
}

#[test]
fn a_secret_can_be_emptied_and_made_immutable_at_once() {
    let lab = Lab::new();
    lab.apply(&object("Secret", "s", "data: {a: YWFh}"), "").ok();
    lab.apply(&object("Secret", "s", "data: {}, immutable: true"), "").ok();
    let secret = lab.get("secret/s");
    assert_eq!([&secret["data"], &secret["immutable"]], [&Value::Null, &json!(true)]);
}

#[test]
fn a_null_in_a_selector_is_warned_of() {
    let lab = Lab::new();
    let input = service("s", "selector: {app: web, tier: null}") + &deployment("web", "app:1", "strategy: null");
    let applied = lab.apply(&input, "").ok().warns(&[
        "spec.selector.tier is null",
        "widens the selector",
        r#"kubectl would store """#,
    ]);
    assert_eq!(applied.err.matches("is null").count(), 1, "{applied}");
    lab.create(&service("theirs", "selector: {app: web, tier: null}"));
    let selectors = ["service/s", "service/theirs"].map(|name| lab.get(name)["spec"]["selector"].take());
    assert_eq!(selectors, [json!({"app": "web"}), json!({"app": "web", "tier": ""})]);
}

#[test]
fn a_plan_shows_no_port_that_the_service_will_not_get() {
    let lab = Lab::new();
    let input = |more: &str| service("s", &format!("type: NodePort, ports: [{{name: a, port: 80}}, {more}]"));
    lab.apply(&input(""), "").ok();
    let plan = lab.plan(&input("{name: b, port: 81}"), "-o json").ok().json();
    let fields = plan["changes"][0]["fields"].as_array().unwrap();
    assert_eq!((fields.len(), &fields[0]["new"]["nodePort"]), (1, &json!("(to be allocated)")));
    lab.apply(&input("{name: b, port: 81}"), "").ok();
    assert!(lab.get("service/s")["spec"]["ports"][1]["nodePort"].is_number());
    lab.apply(&service("h", "clusterIP: None"), "").ok();
    lab.plan(&service("h", "type: NodePort, ports: [{port: 80, nodePort: 8080}]"), "--recreate")
        .ok()
        .prints(&["node port 8080 is outside the default range"]);
}

#[test]
fn a_stateful_set_keeps_its_pods_and_its_claims_grow_where_their_class_allows() {
    let lab = Lab::new();
    for (name, expands) in [("data", true), ("logs", false)] {
        let class = format!("provisioner: none.test/none, allowVolumeExpansion: {expands}");
        lab.create(&storage(&class).replace("$NS", &format!("$NS-{name}")));
    }
    let input = |size: &str| {
        let template = |name: &str| {
            let spec = format!(
                "storageClassName: $NS-{name}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}"
            );
            format!("{{metadata: {{name: {name}}}, spec: {{{spec}}}}}")
        };
        let policy = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}";
        workload(
            "StatefulSet",
            "db",
            "db:1",
            &format!("{policy}, volumeClaimTemplates: [{}, {}]", template("data"), template("logs")),
        )
    };
    let claims = ["pvc/data-db-0", "pvc/logs-db-0"];
    lab.apply(&input("1Gi"), "").ok();
    eventually("the claims are bound", || claims.iter().all(|claim| lab.get(claim)["status"]["phase"] == "Bound"));
    lab.kubectl("set env statefulset/db THEIRS=1");
    lab.kubectl("scale statefulset/db --replicas 2");
    eventually("the pods have that variable", || {
        let status = lab.get("statefulset/db")["status"].take();
        status["updatedReplicas"] == 2
            && status["readyReplicas"] == 2
            && status["currentRevision"] == status["updateRevision"]
    });
    let uids = || [lab.uid("pod/db-0"), lab.uid("pod/db-1"), lab.uid(claims[0]), lab.uid(claims[1])];
    let before = uids();
    lab.apply(&input("2Gi"), "").fails(&["pass `--recreate` to"]);
    lab.apply(&input("2Gi"), "--recreate").ok().prints(&[
        "its pods keep running",
        "the claim data-db-0 grows from 1Gi to 2Gi",
        "the claim logs-db-0 will not grow from 1Gi to 2Gi: ",
    ]);
    assert_eq!(claims.map(|claim| lab.get(claim)["spec"]["resources"]["requests"]["storage"].take()), ["2Gi", "1Gi"]);
    lab.apply(&input("2Gi"), "--release-version 2").ok();
    assert_eq!(uids(), before);
    let managers = lab.get("statefulset/db")["metadata"]["managedFields"].to_string();
    assert!(managers.contains("kubectl-set") && !managers.contains("weft-recreate"), "{managers}");
    assert_eq!(lab.get("pod/db-0")["metadata"]["ownerReferences"][0]["uid"], lab.uid("statefulset/db"));
    assert!(claims.iter().all(|claim| lab.get(claim)["metadata"]["deletionTimestamp"].is_null()));
}
