use super::*;

fn widget(status: Value) -> Value {
    object("Widget.example.com", json!({}), status)
}

#[test]
fn conditions_are_read_by_their_polarity() {
    assert_waits(&widget(with(&["Ready=False/DatabaseError"])), "Ready is False (DatabaseError)");
    assert_waits(&widget(with(&["Ready=True", "Degraded=True"])), "Degraded is True");
    assert_waits(&widget(with(&["Ready=True", "Synced=False"])), "Synced is False");
    assert_waits(&widget(with(&["Configured=True", "Deployed=False"])), "Deployed is False");
    assert_ready(&widget(with(&["Ready=True", "HasErrors=False", "LastBackupSucceeded=False/Failed"])));
    assert_ready(&widget(with(&["Available=True", "UpgradeAvailable=False", "TLSReady=False/Disabled"])));
}

#[test]
fn progressing_is_read_by_its_reason() {
    assert_ready(&widget(with(&["Available=True", "Progressing=True/NewReplicaSetAvailable"])));
    assert_waits(&widget(with(&["Available=True", "Progressing=True/ReplicaSetUpdated"])), "Progressing is True");
    assert_waits(&widget(with(&["Available=True", "Progressing=False/ProgressDeadlineExceeded"])), "Deadline");
}

#[test]
fn a_condition_about_an_earlier_spec_decides_nothing() {
    assert_waits(&widget(with(&["Ready=True@1"])), "has not reported on generation 2");
    assert_waits(&widget(with(&["Stalled=True@1"])), "has not reported on generation 2");
    assert_fails(&widget(with(&["Stalled=True/BadSpec@2"])), "Stalled is True (BadSpec)");
    assert_waits(&widget(with(&["Available=True@1", "Accepted=True@2"])), "has not reported on generation 2");
    assert_ready(&widget(with(&["Ready=True@2", "Installed=True@1"])));
    assert_waits(&widget(json!({"phase": "Ready", "lastReconciledGeneration": 1})), "lastReconciledGeneration is 1");
}

#[test]
fn a_log_of_conditions_is_read_from_its_end() {
    let entry = |name, time| json!({"type": name, "status": "True", "lastTransitionTime": time});
    let (first, second) = ("2026-01-01T00:00:00Z", "2026-01-01T00:01:00Z");
    assert_ready(&widget(json!({"conditions": [entry("Error", first), entry("Ready", second)]})));
    assert_waits(&widget(json!({"conditions": [entry("Ready", first), entry("Error", second)]})), "Error is True");
}

#[test]
fn a_bad_state_is_waited_for_since_it_may_be_retried() {
    assert_waits(&widget(json!({"phase": "Failed", "message": "no quota"})), "phase is Failed: no quota");
    assert_waits(&widget(json!({"updateStatus": "expanding"})), "updateStatus is expanding");
    assert_waits(&widget(json!("Pending")), "status is Pending");
    assert_ready(&widget(json!({"state": "Running", "lastState": "Failed", "lastError": "once"})));
    assert_eq!(judge(&widget(json!({"phase": "Primary"}))), Verdict::NoOpinion);
}

#[test]
fn flags_errors_and_parts_count() {
    assert_waits(&widget(json!({"readyToUse": false})), "readyToUse is false");
    assert_waits(&widget(json!({"errorMessage": "no such role"})), "no such role");
    assert_waits(&widget(json!({"shards": [{"name": "a", "state": "Down"}]})), "shards[a]: state is Down");
    assert_waits(&widget(json!({"proxy": with(&["Ready=False"])})), "proxy: Ready is False");
    assert_eq!(judge(&widget(json!({"history": [{"state": "Failed"}], "errors": []}))), Verdict::NoOpinion);
}

#[test]
fn replicas_have_to_be_ready_and_updated() {
    let pool = |spec, status| object("Pool.example.com", spec, status);
    assert_waits(&pool(json!({"replicas": 3}), json!({"readyReplicas": 2})), "readyReplicas is 2 of 3");
    assert_waits(&pool(json!({}), json!({"ready": "1/3"})), "ready is 1 of 3");
    let half_updated = json!({"phase": "Running", "readyReplicas": 2, "updatedReplicas": 1});
    assert_waits(&pool(json!({"replicas": 2}), half_updated.clone()), "updatedReplicas is 1 of 2");
    assert_ready(&pool(json!({"replicas": 2, "updateStrategy": {"partition": 1}}), half_updated));
}

#[test]
fn what_is_meant_to_rest_is_ready() {
    let resting = |spec| object("Widget.example.com", spec, with(&["Ready=False/NoPods"]));
    for spec in [json!({"suspend": true}), json!({"replicas": 0}), json!({"runStrategy": "Halted"})] {
        assert_ready(&resting(spec));
    }
    assert_waits(&resting(json!({"suspend": false, "upgradeStrategy": "Disabled"})), "NoPods");
}

#[test]
fn only_what_runs_once_and_has_ended_fails() {
    let backup = |spec, status| object("Backup.example.com", spec, status);
    let ended = json!({"phase": "Failed", "completionTimestamp": "2026-01-01T00:00:00Z"});
    assert_fails(&backup(json!({}), ended.clone()), "phase is Failed");
    assert_waits(&backup(json!({"schedule": "@daily"}), ended), "phase is Failed");
    assert_waits(&backup(json!({}), json!({"phase": "Failed"})), "phase is Failed");
    assert_waits(&backup(json!({}), json!({"phase": "Running"})), "phase is Running");
    assert_ready(&object("StreamJob.example.com", json!({}), json!({"phase": "Running"})));
}
