//! The standard steps, against files that stand for the cluster.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::{autoscaler, claim, config_map, deployment, namespace, object, service, workload};

fn against(lab: &Lab, live: &str, input: &str) -> Value {
    lab.file("live.yaml", live).render(input, "--live live.yaml -n x").remove(0)
}

#[test]
fn labels_are_added_beside_others_and_the_version_is_made_valid() {
    let lab = Lab::offline();
    let labels = |keys: &str| {
        lab.pipeline(&format!("steps: [{{plugin: labels, config: {{labels: {{team: blue}}, {keys}}}}}]"));
        lab.render(&config_map("c, labels: {own: x, team: red}", ""), "--plugins p --release-version 1.2+b5")[0]["metadata"]["labels"].clone()
    };
    assert_eq!(
        labels(""),
        json!({"own": "x", "team": "blue", "app.kubernetes.io/managed-by": "weft", "weft.dev/version": "1.2_b5"})
    );
    assert_eq!(labels("overwrite: false")["team"], "red");
}

#[test]
fn labels_leave_selectors_and_claim_templates_alone() {
    let policy = "spec: {podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {app: edge}}}]}]}";
    let input = workload("StatefulSet", "db", "i:1", "volumeClaimTemplates: [{metadata: {name: v}}]")
        + &object("networking.k8s.io/v1/NetworkPolicy", "np", policy);
    let lab = Lab::offline();
    let mut expected = lab.render(&input, "");
    expected[0]["spec"]["template"]["metadata"]["labels"]["team"] = "blue".into();
    lab.pipeline("steps: [{plugin: labels, config: {podTemplates: true, labels: {team: blue, app: other}}}]");
    let specs = |objects: Vec<Value>| objects.iter().map(|object| object["spec"].clone()).collect::<Vec<_>>();
    assert_eq!(specs(lab.render(&input, "--plugins p")), specs(expected));
}

#[test]
fn a_namespace_keeps_its_own_labels_unless_told_otherwise() {
    let lab = Lab::offline();
    let labels = |keys: &str| {
        lab.pipeline(&format!(
            "steps: [{{plugin: namespace, config: {{labels: {{istio-injection: enabled}}, {keys}}}}}]"
        ));
        lab.render(&namespace("shop, labels: {istio-injection: disabled}"), "--plugins p")[0]["metadata"]["labels"]
            .clone()
    };
    assert_eq!([&labels("")["istio-injection"], &labels("")["name"]], ["disabled", "shop"]);
    assert_eq!(labels("overwrite: true")["istio-injection"], "enabled");
    assert_eq!(labels("labelsFor: {shop: {tier: a}}")["tier"], "a");
}

#[test]
fn annotations_come_with_a_notice_unless_it_is_turned_off() {
    let (lab, input) = (Lab::offline(), deployment("d", "i:1", ""));
    assert!(lab.render(&input, "")[0]["metadata"]["annotations"]["weft.dev/notice"].is_string());
    lab.pipeline("steps: [{plugin: annotations, config: {annotations: {a: b}, podTemplates: true, notice: false}}]");
    let object = lab.render(&input, "--plugins p").remove(0);
    assert_eq!(
        [&object["metadata"]["annotations"], &object["spec"]["template"]["metadata"]["annotations"]],
        [&json!({"a": "b"}); 2]
    );
}

#[test]
fn services_keep_what_was_allocated() {
    let dual = "clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1, 'fd00::1'], ipFamilies: [IPv4, IPv6]";
    let exposed = "type: LoadBalancer, clusterIP: 10.0.0.1, healthCheckNodePort: 32000, ports: [{name: web, port: 80, nodePort: 31000}]";
    let cases = [
        ("", dual, "/clusterIPs", json!(["10.0.0.1", "fd00::1"])),
        ("", dual, "/ipFamilies", json!(["IPv4", "IPv6"])),
        ("clusterIP: ''", dual, "/clusterIP", json!("10.0.0.1")),
        ("ipFamilyPolicy: SingleStack", dual, "/clusterIPs", json!(["10.0.0.1"])),
        ("type: NodePort, ports: [{name: web, port: 81}]", exposed, "/ports/0/nodePort", json!(31000)),
        ("type: NodePort, ports: [{name: other, port: 80}]", exposed, "/ports/0/nodePort", json!(31000)),
        ("type: NodePort, ports: [{port: 80, protocol: UDP}]", exposed, "/ports/0/nodePort", Value::Null),
        ("type: LoadBalancer, externalTrafficPolicy: Local", exposed, "/healthCheckNodePort", json!(32000)),
        ("type: LoadBalancer", exposed, "/healthCheckNodePort", Value::Null),
        ("type: ClusterIP", exposed, "/ports/0/nodePort", Value::Null),
        ("type: ExternalName", exposed, "/ports/0/nodePort", Value::Null),
        ("type: ExternalName", exposed, "/clusterIP", Value::Null),
    ];
    let lab = Lab::offline();
    for (wanted, live, at, expected) in cases {
        let result = against(&lab, &service("s", live), &service("s", wanted));
        assert_eq!(result["spec"].pointer(at).cloned().unwrap_or_default(), expected, "{wanted} over {live}");
    }
    assert_eq!(
        against(&lab, &service("s", dual), &object("serving.knative.dev/v1/Service", "s", "spec: {}"))["spec"],
        json!({})
    );
    for (wanted, live) in [("clusterIP: None", dual), ("clusterIP: 10.0.0.2", dual), ("", "clusterIP: None")] {
        lab.file("live.yaml", service("s", live))
            .run("weft render -f - --live live.yaml", &service("s", wanted))
            .ok()
            .warns(&["needs a recreate"]);
    }
}

#[test]
fn claims_never_shrink_and_keep_their_binding() {
    let lab = Lab::offline();
    for (wanted, live, expected) in
        [("1Mi", "2Mi", "2Mi"), ("1024Mi", "1Gi", "1Gi"), ("900Mi", "2Gi", "2Gi"), ("5Gi", "2Gi", "5Gi")]
    {
        let spec =
            &against(&lab, &claim("c", live, "volumeName: v, storageClassName: s"), &claim("c", wanted, ""))["spec"];
        assert_eq!(
            [&spec["resources"]["requests"]["storage"], &spec["volumeName"], &spec["storageClassName"]],
            [expected, "v", "s"]
        );
    }
    lab.run("weft render -f - --live live.yaml", &claim("c", "1Mi", "")).ok().warns(&["keeping 2Gi"]);
}

#[test]
fn live_finalizers_stay_beside_the_manifests() {
    let wefts = r#"managedFields: [{manager: weft, operation: Apply, fieldsV1: {"f:metadata": {"f:finalizers": {'v:"a"': {}}}}}]"#;
    let lab = Lab::offline();
    for (wanted, live, expected) in [
        ("[a]", "[x]".to_string(), json!(["a", "x"])),
        ("null", format!("[a], {wefts}"), Value::Null),
        ("[a]", "[x], deletionTimestamp: '2030-01-01T00:00:00Z'".into(), json!(["x"])),
    ] {
        let result = against(
            &lab,
            &config_map(&format!("c, finalizers: {live}"), ""),
            &config_map(&format!("c, finalizers: {wanted}"), ""),
        );
        assert_eq!(result["metadata"]["finalizers"], expected);
    }
}

#[test]
fn autoscaled_replicas_are_left_to_the_autoscaler() {
    let (wanted, live, scaler) =
        (deployment("web", "i:1", "replicas: 3"), deployment("web", "i:1", "replicas: 7"), autoscaler("v2", "web"));
    let lab = Lab::offline();
    let replicas = |live: &str, input: &str| against(&lab, live, input)["spec"]["replicas"].clone();
    assert_eq!(replicas(&live, &(wanted.clone() + &scaler)), 7);
    assert_eq!(replicas(&(live.clone() + &scaler), &wanted), 7);
    assert_eq!(replicas(&scaler, &(wanted.clone() + &scaler)), 3);
    assert_eq!(replicas(&(live + &autoscaler("v2", "other")), &wanted), 3);
}
