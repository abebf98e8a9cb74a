//! What needs no server. tests/e2e/checking.rs holds the rules against a real one.

use serde_json::json;

use super::*;

fn problems(minor: u64, definitions: &[Value], object: Value) -> Vec<String> {
    let found = Checker::new(Minor(minor), definitions).check(&Object::new(object).unwrap());
    found.iter().map(|problem| format!("{:?} {}: {}", problem.severity, problem.at, problem.message)).collect()
}

fn bare(api_version: &str, kind: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}})
}

#[test]
fn a_kind_is_judged_by_the_version_of_kubernetes() {
    for (minor, api_version, kind, expected) in [
        (
            34,
            "batch/v1beta1",
            "CronJob",
            "Error /apiVersion: Kubernetes 1.25 removed CronJob from batch/v1beta1; use batch/v1",
        ),
        (34, "policy/v1beta1", "PodSecurityPolicy", "it has no successor"),
        (31, "flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "Warning /apiVersion: Kubernetes 1.32 removes"),
        (29, "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "Kubernetes 1.29 does not have"),
        (24, "policy/v1beta1", "PodDisruptionBudget", "Warning /kind: unchecked: Weft has no schemas from before"),
        (34, "v1", "Deployment", "Error /apiVersion: v1 has no Deployment; did you mean `apps/v1`?"),
        (34, "app/v1", "Deployment", "did you mean `apps/v1`?"),
        (34, "apps/v1", "Deploymnet", "Error /kind: apps/v1 has no kind `Deploymnet`; did you mean `Deployment`?"),
        (34, "resource.k8s.io/v1alpha3", "DeviceTaintRule", "Warning /kind: unchecked"),
        (40, "apps/v1", "Novelty", "Warning /kind: unchecked"),
        (34, "a.test/v1", "Deployment", "Warning /kind: unchecked: there is no schema for Deployment.a.test"),
    ] {
        let found = problems(minor, &[], bare(api_version, kind));
        assert!(found.iter().any(|problem| problem.contains(expected)), "{api_version} {kind}: {found:?}");
    }
}

#[test]
fn a_field_is_judged_by_the_version_of_kubernetes() {
    let with = |minor: u64, key: &str| {
        let mut pod = bare("v1", "Pod");
        pod["spec"] = json!({"containers": [{"name": "a", "image": "a"}], key: "a"});
        problems(minor, &[], pod)
    };
    assert_eq!(with(34, "hostnameOverride"), [""; 0]);
    assert_eq!(
        with(33, "hostnameOverride"),
        ["Error /spec/hostnameOverride: Kubernetes 1.33 does not have the field `hostnameOverride` yet"]
    );
    assert_eq!(with(34, "hostName"), ["Error /spec/hostName: unknown field `hostName`; did you mean `hostname`?"]);
    assert_eq!(with(34, "image"), ["Error /spec/image: unknown field `image`; does it belong under `containers`?"]);
    assert!(with(40, "novelty")[0].starts_with("Warning /spec/novelty: unchecked"));
}

#[test]
fn a_wrong_type_is_one_problem_and_many_problems_are_cut_off() {
    let mut pod = bare("v1", "Pod");
    pod["spec"] = json!({"containers": {"name": "a"}});
    assert_eq!(
        problems(34, &[], pod),
        ["Error /spec/containers: this is a map, and must be a list; start each item with `- `"]
    );
    let mut map = bare("v1", "ConfigMap");
    map["data"] = (0..500).map(|key| (key.to_string(), json!(key))).collect();
    let found = problems(34, &[], map);
    assert_eq!((found.len(), found[100].as_str()), (101, "Error : it has more problems than these 100"));
}

#[test]
fn a_custom_resource_is_judged_after_its_defaults() {
    let size = json!({"type": "integer", "default": 1, "minimum": 1});
    let spec = json!({"type": "object", "required": ["size"], "properties": {"size": size}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let versions = json!([{"name": "v1", "served": true, "schema": schema}, {"name": "v0", "served": false}]);
    let crds = [json!({"spec": {"group": "a.test", "names": {"kind": "A"}, "versions": versions}})];
    let with = |api_version: &str, spec: Value| {
        let mut object = bare(api_version, "A");
        object["spec"] = spec;
        problems(34, &crds, object)
    };
    assert_eq!(with("a.test/v1", json!({"size": null})), [""; 0]);
    assert_eq!(with("a.test/v1", json!({"size": 0})), ["Error /spec/size: 0 is not at or above 1"]);
    assert_eq!(with("a.test/v0", json!({})), ["Error /apiVersion: its CRD does not serve `v0`; did you mean `v1`?"]);
}
