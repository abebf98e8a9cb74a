//! Whole objects in, verdicts out.

mod conventions;
mod vendors;

use weft_sdk::{Plugin, Value, Verdict, json, serde_json};

use crate::vocabulary::{Sense, sense};
use crate::{Health, judge};

/// An object of a `Kind.group` at generation 2.
fn object(kind: &str, spec: Value, status: Value) -> Value {
    let (kind, group) = kind.split_once('.').unwrap();
    let metadata = json!({"name": "one", "namespace": "shop", "generation": 2});
    json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": metadata, "spec": spec, "status": status})
}

/// A status with conditions, each written as `Type=Status`, `Type=Status/Reason`, and then `@generation`.
fn with(conditions: &[&str]) -> Value {
    let parse = |text: &&str| {
        let (text, generation) = text.split_once('@').unwrap_or((text, ""));
        let (text, reason) = text.split_once('/').unwrap_or((text, ""));
        let (name, status) = text.split_once('=').unwrap();
        json!({"type": name, "status": status, "reason": reason, "observedGeneration": generation.parse::<i64>().ok()})
    };
    json!({"conditions": conditions.iter().map(parse).collect::<Vec<_>>()})
}

#[track_caller]
fn assert_ready(object: &Value) {
    assert_eq!(judge(object), Verdict::Ready, "{object}");
}

#[track_caller]
fn assert_waits(object: &Value, reason: &str) {
    let verdict = judge(object);
    assert!(matches!(&verdict, Verdict::Waiting(said) if said.contains(reason)), "{verdict:?} for {object}");
}

#[track_caller]
fn assert_fails(object: &Value, reason: &str) {
    let verdict = judge(object);
    assert!(matches!(&verdict, Verdict::Failed(said) if said.contains(reason)), "{verdict:?} for {object}");
}

#[test]
fn takes_only_an_empty_list_of_rules() {
    let needs = |config| serde_json::from_value::<Health>(config).unwrap().needs();
    assert!(needs(json!({})).is_ok());
    assert!(needs(json!({"rules": []})).is_ok());
    let refusal = needs(json!({"rules": [{"kinds": ["A.b"], "ready": "true"}]})).unwrap_err();
    assert!(refusal.to_string().contains("no CEL"));
}

#[test]
fn an_unwritten_status_is_awaited_only_for_kinds_that_get_one() {
    for status in [Value::Null, json!({}), json!({"conditions": []})] {
        assert_eq!(judge(&object("Certificate.cert-manager.io", json!({}), status.clone())), Verdict::NoStatus);
        assert_eq!(judge(&object("Widget.example.com", json!({}), status.clone())), Verdict::NoOpinion);
        assert_ready(&object("ServiceMonitor.monitoring.coreos.com", json!({}), status));
    }
}

#[test]
fn a_status_that_nobody_owns_is_the_default_of_the_crd() {
    let mut gateway = object("Gateway.gateway.networking.k8s.io", json!({}), with(&["Accepted=Unknown/Pending"]));
    gateway["metadata"]["managedFields"] = json!([{"fieldsV1": {"f:spec": {}}}]);
    assert_eq!(judge(&gateway), Verdict::NoStatus);
    gateway["metadata"]["managedFields"] = json!([{"fieldsV1": {"f:spec": {}}}, {"fieldsV1": {"f:status": {}}}]);
    assert_waits(&gateway, "Accepted is Unknown (Pending)");
}

#[test]
fn a_reason_is_one_short_line() {
    let status = json!({"conditions": [{"type": "Ready", "status": "False", "message": "é\n".repeat(1000)}]});
    let expected = format!("Ready is False: {}...", "é ".repeat(200));
    assert_eq!(judge(&object("Widget.example.com", json!({}), status)), Verdict::Waiting(expected));
}

#[test]
fn fields_of_the_wrong_type_say_nothing() {
    for status in [json!(3), json!([1]), json!({"conditions": [1, null, {"type": 2}], "phase": [3], "replicas": "x"})] {
        assert_eq!(judge(&object("Widget.example.com", json!("text"), status)), Verdict::NoOpinion);
    }
}

#[test]
fn words_have_one_sense_in_any_spelling() {
    for (expected, texts) in [
        (Sense::Good, &["RUNNING", "ProvisioningComplete", "NoErrors", "UpToDate", "TLSReady"][..]),
        (Sense::Busy, &["in-progress", "Rebalancing", "WaitingForReady", "NotStarted", "ScalingDown"]),
        (Sense::Bad, &["CREATE_FAILED", "not ready", "Unhealthy", "OutOfSync", "CrashLoopBackOff"]),
        (Sense::Resting, &["Paused", "ScaledDown"]),
        (Sense::Unrecognised, &["", "Failover", "Monitoring", "Primary"]),
    ] {
        for text in texts {
            assert_eq!(sense(text), expected, "{text}");
        }
    }
}
