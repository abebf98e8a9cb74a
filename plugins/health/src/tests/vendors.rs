use super::*;

fn bare(kind: &str, status: Value) -> Value {
    object(kind, json!({}), status)
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

#[test]
fn cert_manager_retries_certificates_and_not_requests() {
    let certificate = |conditions| bare("Certificate.cert-manager.io", with(conditions));
    assert_ready(&certificate(&["Ready=True", "Issuing=True/Renewing"]));
    assert_waits(&certificate(&["Ready=False/DoesNotExist", "Issuing=False/Failed"]), "Issuing is False (Failed)");
    assert_fails(&bare("CertificateRequest.cert-manager.io", with(&["Denied=True"])), "Denied");
}

#[test]
fn an_application_is_synced_only_if_argo_cd_would_do_so_itself() {
    let app = |spec, sync, health| {
        let sync = json!({"status": sync, "comparedTo": {"source": {"targetRevision": "v1"}}});
        object("Application.argoproj.io", spec, json!({"sync": sync, "health": {"status": health}}))
    };
    let automated = json!({"syncPolicy": {"automated": {}}});
    assert_ready(&app(automated.clone(), "Synced", "Healthy"));
    assert_waits(&app(automated.clone(), "Synced", "Degraded"), "health: status is Degraded");
    assert_waits(&app(automated, "OutOfSync", "Healthy"), "sync: status is OutOfSync");
    assert_ready(&app(json!({}), "OutOfSync", "Missing"));
    assert_waits(&app(json!({"source": {"targetRevision": "v2"}}), "Synced", "Healthy"), "new source");
}

#[test]
fn a_rollout_is_waited_for_until_only_a_person_can_move_it() {
    let paused = |pause, reason| {
        let spec = json!({"strategy": {"canary": {"steps": [{"setWeight": 10}, {"pause": pause}]}}});
        let status = json!({"currentStepIndex": 1, "availableReplicas": 1, "pauseConditions": [{"reason": reason}]});
        object("Rollout.argoproj.io", spec, status)
    };
    assert_ready(&paused(json!({}), "CanaryPauseStep"));
    assert_waits(&paused(json!({"duration": "1m"}), "CanaryPauseStep"), "step 2 of 2");
    assert_waits(&paused(json!({}), "InconclusiveAnalysisRun"), "Inconclusive");
}

#[test]
fn a_rollout_fails_only_when_it_needs_a_new_spec() {
    let rollout = |status| bare("Rollout.argoproj.io", status);
    let invalid = |message| json!({"conditions": [{"type": "InvalidSpec", "status": "True", "message": message}]});
    assert_fails(&rollout(json!({"abort": true, "phase": "Degraded"})), "aborted");
    assert_fails(&rollout(invalid("missing field")), "missing field");
    assert_waits(&rollout(invalid("service \"web\" not found")), "not found");
    assert_waits(&rollout(with(&["Progressing=False/ProgressDeadlineExceeded"])), "Deadline");
}

#[test]
fn flux_fails_only_when_stalled_at_the_latest_generation() {
    const RELEASE: &str = "HelmRelease.helm.toolkit.fluxcd.io";
    assert_fails(&bare(RELEASE, with(&["Stalled=True/RetriesExceeded@2"])), "RetriesExceeded");
    assert_waits(&bare(RELEASE, with(&["Stalled=True/RetriesExceeded@1"])), "generation 2");
    assert_ready(&object(RELEASE, json!({"suspend": true}), with(&["Ready=False"])));
    assert_ready(&object("HelmRepository.source.toolkit.fluxcd.io", json!({"type": "oci"}), Value::Null));
}

#[test]
fn prometheus_needs_all_of_its_pods() {
    const KIND: &str = "Prometheus.monitoring.coreos.com";
    assert_waits(&bare(KIND, with(&["Reconciled=True", "Available=Degraded"])), "Available is Degraded");
    assert_ready(&object(KIND, json!({"replicas": 0}), with(&["Reconciled=True", "Available=False"])));
}

#[test]
fn an_external_secret_has_to_sync_its_latest_spec() {
    let mut status = with(&["Ready=True"]);
    status["syncedResourceVersion"] = "1-abc".into();
    let secret = |spec| object("ExternalSecret.external-secrets.io", spec, status.clone());
    assert_waits(&secret(json!({"refreshInterval": "1h"})), "generation 2");
    assert_ready(&secret(json!({"refreshInterval": "0s"})));
}

#[test]
fn keda_may_be_idle_but_not_in_fallback() {
    assert_ready(&bare("ScaledObject.keda.sh", with(&["Ready=True", "Active=False"])));
    assert_waits(&bare("ScaledObject.keda.sh", with(&["Ready=True", "Fallback=True"])), "Fallback");
}

#[test]
fn crossplane_resources_are_known_in_any_group() {
    let managed = |status| object("Bucket.example.com", json!({"forProvider": {}}), status);
    assert_eq!(judge(&managed(Value::Null)), Verdict::NoStatus);
    assert_waits(&managed(with(&["Synced=True"])), "no Ready condition");
    assert_waits(&managed(with(&["Ready=True", "Synced=False/ReconcileError"])), "ReconcileError");
    assert_ready(&annotated(managed(with(&["Synced=False"])), "crossplane.io/paused", "true"));
}

#[test]
fn cluster_api_fails_on_its_terminal_fields() {
    assert_fails(&bare("Machine.cluster.x-k8s.io", json!({"failureMessage": "no such image"})), "no such image");
    assert_waits(&bare("Cluster.cluster.x-k8s.io", with(&["Available=False"])), "Available is False");
    let machines = |status| object("MachineDeployment.cluster.x-k8s.io", json!({"replicas": 2}), status);
    assert_ready(&machines(json!({"phase": "Running", "readyReplicas": 2})));
    assert_waits(&machines(json!({"phase": "Running", "readyReplicas": 2, "upToDateReplicas": 1})), "1 of 2");
}

#[test]
fn a_route_needs_each_parent_that_it_names() {
    let entry = |name: &str, conditions| {
        let mut entry = with(conditions);
        entry["parentRef"] = json!({"name": name, "namespace": "shop"});
        entry
    };
    let route = |parents| {
        let spec = json!({"parentRefs": [{"name": "edge"}]});
        object("HTTPRoute.gateway.networking.k8s.io", spec, json!({"parents": parents}))
    };
    assert_ready(&route(json!([entry("edge", &["Accepted=True@2"]), entry("gone", &["Accepted=False@1"])])));
    assert_waits(&route(json!([entry("edge", &["Accepted=True@1"])])), "generation 2");
    assert_waits(&route(json!([entry("edge", &["ResolvedRefs=False"])])), "parent edge: ResolvedRefs is False");
    assert_waits(&route(json!([entry("gone", &["Accepted=True"])])), "parent edge has not reported");
}

#[test]
fn a_postgres_cluster_is_not_failed_by_the_phase_of_an_earlier_spec() {
    let mut cluster = bare("Cluster.postgresql.cnpg.io", json!({"phase": "Invalid cluster definition"}));
    assert_waits(&cluster, "Invalid cluster definition");
    cluster["metadata"]["generation"] = 1.into();
    assert_fails(&cluster, "Invalid cluster definition");
    assert_ready(&annotated(cluster, "cnpg.io/hibernation", "on"));
}

#[test]
fn strimzi_and_knative_retry() {
    assert_waits(&bare("Kafka.kafka.strimzi.io", with(&["NotReady=True/TimeoutException"])), "TimeoutException");
    assert_ready(&bare("KafkaRebalance.kafka.strimzi.io", with(&["ProposalReady=True"])));
    assert_waits(&bare("Service.serving.knative.dev", with(&["Ready=False/RevisionFailed"])), "RevisionFailed");
}
