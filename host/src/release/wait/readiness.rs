//! Whether a live object is ready, judged from its status alone.

use serde_json::Value;

use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

/// The kinds that keep pods running.
pub const WORKLOADS: [&str; 5] =
    ["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Ready,
    Waiting(String),
    /// Waiting will not help.
    Failed(String),
}

use Verdict::{Failed, Ready, Waiting};

impl Verdict {
    /// Scripts rely on these words.
    pub fn state(&self) -> &'static str {
        match self {
            Ready => "ready",
            Waiting(_) => "waiting",
            Failed(_) => "failed",
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Ready => None,
            Waiting(reason) | Failed(reason) => Some(reason),
        }
    }

    pub fn map_reason(self, change: impl FnOnce(String) -> String) -> Self {
        match self {
            Ready => Ready,
            Waiting(reason) => Waiting(change(reason)),
            Failed(reason) => Failed(change(reason)),
        }
    }
}

pub fn assess(kind: &GroupKind, object: &Value) -> Verdict {
    let (spec, status) = (&object["spec"], &object["status"]);
    let is_finished_job = kind.is("Job.batch") && (is_true(object, "Complete") || is_true(object, "Failed"));
    if object.is_terminating() && !is_finished_job {
        return Waiting("it is being deleted".into());
    }
    let always_observes = kind.is_any(&WORKLOADS);
    if is_behind(object, status) || always_observes && status["observedGeneration"].is_null() {
        return Waiting("its controller has not seen this change yet".into());
    }
    match (kind.group(), kind.kind()) {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(spec, status),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => replica_set(object),
        ("apps", "DaemonSet") => {
            let wanted = status["desiredNumberScheduled"].count();
            let to_update = if spec["updateStrategy"]["type"] == "OnDelete" { 0 } else { wanted };
            counted([
                (status["updatedNumberScheduled"].count(), to_update, "updated"),
                (status["numberAvailable"].count(), wanted, "available"),
            ])
        }
        ("batch", "Job") if spec["suspend"] == true && !is_finished_job => Ready,
        ("batch", "Job") => completion(kind, object),
        ("", "Pod") if is_true(object, "Ready") && status["phase"] != "Failed" => Ready,
        ("", "Pod") => completion(kind, object),
        ("", "PersistentVolumeClaim") => match status["phase"].text() {
            "Bound" => Ready,
            "Lost" => Failed("its volume is lost".into()),
            _ => Waiting("it is not bound".into()),
        },
        ("", "Service") if spec["type"] == "LoadBalancer" && status["loadBalancer"]["ingress"].items().is_empty() => {
            Waiting("the load balancer has no address".into())
        }
        ("apiextensions.k8s.io", _) => {
            match condition(object, "NamesAccepted").filter(|names| names["status"] == "False") {
                Some(refusal) => Failed(describe(refusal)),
                None if is_true(object, "Established") => Ready,
                None => Waiting("it is not established".into()),
            }
        }
        _ => by_conditions(object),
    }
}

/// Whether a Job or a Pod has run to its end. Anything else counts as finished.
pub fn completion(kind: &GroupKind, object: &Value) -> Verdict {
    if kind.is("Job.batch") {
        return match condition(object, "Failed").filter(|failed| failed["status"] == "True") {
            Some(failure) => Failed(describe(failure)),
            None if is_true(object, "Complete") => Ready,
            None => Waiting("it has not completed".into()),
        };
    }
    match object["status"]["phase"].text() {
        _ if !kind.is("Pod") => Ready,
        "Succeeded" => Ready,
        "Failed" => Failed(pod_trouble(object).unwrap_or_else(|| "the pod failed".into())),
        _ => Waiting(pod_trouble(object).unwrap_or_else(|| "the pod is not ready".into())),
    }
}

/// What a pod's status says is wrong with it.
pub fn pod_trouble(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    let mut containers = status["initContainerStatuses"].items().iter().chain(status["containerStatuses"].items());
    let of_container = containers.find_map(|container| {
        let (name, state) = (container["name"].text(), &container["state"]);
        match state["terminated"]["exitCode"].count() {
            0 => state
                .get("waiting")
                .filter(|waiting| waiting["reason"] != "PodInitializing")
                .map(|waiting| format!("container {name}: {}", describe(waiting))),
            code => Some(format!("container {name} exited with code {code}: {}", describe(&state["terminated"]))),
        }
    });
    let unscheduled = condition(pod, "PodScheduled").filter(|scheduled| scheduled["status"] == "False");
    of_container.or_else(|| unscheduled.or(status["reason"].is_string().then_some(status)).map(describe))
}

pub fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    object["status"]["conditions"].items().iter().find(|condition| condition["type"] == name)
}

/// The reason and message of a condition, a container state or an event.
pub fn describe(explained: &Value) -> String {
    let parts: Vec<&str> = [explained["reason"].text(), explained["message"].text().trim()]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect();
    if parts.is_empty() { "no reason given".into() } else { parts.join(": ") }
}

fn deployment(object: &Value) -> Verdict {
    let (spec, status) = (&object["spec"], &object["status"]);
    let wanted = spec["replicas"].as_i64().unwrap_or(1);
    if wanted == 0 || spec["paused"] == true {
        return Ready;
    }
    let (updated, old) =
        (status["updatedReplicas"].count(), status["replicas"].count() - status["updatedReplicas"].count());
    let progress =
        match counted([(updated, wanted, "updated"), (status["availableReplicas"].count(), wanted, "available")]) {
            Ready if old > 0 => Waiting(format!("{old} old pods are still running")),
            Ready => return Ready,
            waiting => waiting,
        };
    match condition(object, "Progressing").filter(|progressing| progressing["reason"] == "ProgressDeadlineExceeded") {
        Some(overdue) => Failed(describe(overdue)),
        None => condition(object, "ReplicaFailure").map_or(progress, |failure| Waiting(describe(failure))),
    }
}

fn replica_set(object: &Value) -> Verdict {
    let (wanted, status) = (object["spec"]["replicas"].as_i64().unwrap_or(1), &object["status"]);
    match counted([
        (status["replicas"].count(), wanted, "created"),
        (status["availableReplicas"].count(), wanted, "available"),
    ]) {
        Ready => Ready,
        waiting => condition(object, "ReplicaFailure").map_or(waiting, |failure| Waiting(describe(failure))),
    }
}

fn stateful_set(spec: &Value, status: &Value) -> Verdict {
    let wanted = spec["replicas"].as_i64().unwrap_or(1);
    let strategy = &spec["updateStrategy"];
    let to_update =
        if strategy["type"] == "OnDelete" { 0 } else { wanted - strategy["rollingUpdate"]["partition"].count() };
    counted([
        (status["updatedReplicas"].count(), to_update, "updated"),
        (status["readyReplicas"].count(), wanted, "ready"),
    ])
}

fn counted(counts: [(i64, i64, &str); 2]) -> Verdict {
    let short = counts.iter().find(|(have, want, _)| have < want);
    short.map_or(Ready, |(have, want, state)| Waiting(format!("{have} of {want} pods are {state}")))
}

fn by_conditions(object: &Value) -> Verdict {
    let stalled =
        condition(object, "Stalled").filter(|stalled| stalled["status"] == "True" && !is_behind(object, stalled));
    match (stalled, condition(object, "Ready")) {
        (Some(stalled), _) => Failed(describe(stalled)),
        (None, Some(ready)) if is_behind(object, ready) => {
            Waiting("its controller has not seen this change yet".into())
        }
        (None, Some(ready)) if ready["status"] != "True" => Waiting(describe(ready)),
        _ => Ready,
    }
}

fn is_true(object: &Value, name: &str) -> bool {
    condition(object, name).is_some_and(|condition| condition["status"] == "True")
}

/// Whether a status, or one condition of it, speaks of an earlier generation. Some controllers write that as a string.
pub fn is_behind(object: &Value, observer: &Value) -> bool {
    let observed = &observer["observedGeneration"];
    let observed = observed.as_i64().or_else(|| observed.as_str()?.parse().ok());
    observed.is_some_and(|observed| observed < object["metadata"]["generation"].count())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_has_its_rule() {
        let has = |name: &str, status: &str| json!({"conditions": [{"type": name, "status": status}]});
        let rolled = |updated: u8, available: u8, all: u8| json!({"observedGeneration": 2, "updatedReplicas": updated, "availableReplicas": available, "readyReplicas": available, "replicas": all});
        let daemons = |wanted: u8, updated: u8, available: u8| json!({"observedGeneration": 2, "desiredNumberScheduled": wanted, "updatedNumberScheduled": updated, "numberAvailable": available});
        let overdue = |observed: u8| json!({"observedGeneration": observed, "conditions": [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]});
        let three = json!({"replicas": 3});
        let (crd, none) = ("CustomResourceDefinition.apiextensions.k8s.io", json!({}));
        let cases = [
            ("Deployment.apps", three.clone(), rolled(3, 3, 3), "ready"),
            ("Deployment.apps", three.clone(), rolled(3, 3, 4), "waiting"),
            ("Deployment.apps", three.clone(), rolled(1, 3, 4), "waiting"),
            ("Deployment.apps", three.clone(), rolled(3, 2, 3), "waiting"),
            ("Deployment.apps", three.clone(), none.clone(), "waiting"),
            ("Deployment.apps", json!({"replicas": 0}), rolled(0, 0, 1), "ready"),
            ("Deployment.apps", json!({"paused": true}), rolled(0, 0, 0), "ready"),
            ("Deployment.apps", three.clone(), overdue(2), "failed"),
            ("Deployment.apps", three.clone(), overdue(1), "waiting"),
            ("StatefulSet.apps", three.clone(), rolled(3, 3, 3), "ready"),
            ("StatefulSet.apps", three.clone(), rolled(2, 3, 3), "waiting"),
            ("StatefulSet.apps", three.clone(), rolled(3, 2, 3), "waiting"),
            (
                "StatefulSet.apps",
                json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}}),
                rolled(1, 3, 3),
                "ready",
            ),
            (
                "StatefulSet.apps",
                json!({"replicas": 3, "updateStrategy": {"type": "OnDelete"}}),
                rolled(0, 3, 3),
                "ready",
            ),
            ("DaemonSet.apps", none.clone(), daemons(0, 0, 0), "ready"),
            ("DaemonSet.apps", none.clone(), daemons(2, 2, 2), "ready"),
            ("DaemonSet.apps", none.clone(), daemons(2, 1, 2), "waiting"),
            ("DaemonSet.apps", none.clone(), daemons(2, 2, 1), "waiting"),
            ("Job.batch", none.clone(), json!({"active": 1}), "waiting"),
            ("Job.batch", json!({"suspend": true}), none.clone(), "ready"),
            ("Job.batch", none.clone(), has("Complete", "True"), "ready"),
            ("Job.batch", none.clone(), has("Failed", "True"), "failed"),
            ("Pod", none.clone(), has("Ready", "True"), "ready"),
            ("Pod", none.clone(), has("Ready", "False"), "waiting"),
            ("Pod", none.clone(), json!({"phase": "Succeeded"}), "ready"),
            ("Pod", none.clone(), json!({"phase": "Failed"}), "failed"),
            ("PersistentVolumeClaim", none.clone(), json!({"phase": "Bound"}), "ready"),
            ("PersistentVolumeClaim", none.clone(), json!({"phase": "Pending"}), "waiting"),
            ("PersistentVolumeClaim", none.clone(), json!({"phase": "Lost"}), "failed"),
            (crd, none.clone(), has("Established", "True"), "ready"),
            (crd, none.clone(), none.clone(), "waiting"),
            (crd, none.clone(), has("NamesAccepted", "False"), "failed"),
            ("Service", none.clone(), none.clone(), "ready"),
            ("Service", json!({"type": "LoadBalancer"}), none.clone(), "waiting"),
            (
                "Service",
                json!({"type": "LoadBalancer"}),
                json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}),
                "ready",
            ),
            ("Gadget.test", none.clone(), none.clone(), "ready"),
            ("Gadget.test", none.clone(), has("Ready", "True"), "ready"),
            ("Gadget.test", none.clone(), has("Ready", "Unknown"), "waiting"),
            ("Gadget.test", none.clone(), has("Stalled", "True"), "failed"),
            (
                "Gadget.test",
                none.clone(),
                json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}),
                "waiting",
            ),
            ("Gadget.test", none.clone(), json!({"observedGeneration": "1"}), "waiting"),
            ("Gadget.test", none.clone(), json!({"observedGeneration": "7df8bcf895"}), "ready"),
            ("ReplicaSet.apps", three.clone(), rolled(0, 3, 3), "ready"),
            ("ReplicaSet.apps", three.clone(), rolled(0, 0, 3), "waiting"),
            ("ReplicationController", three.clone(), none.clone(), "waiting"),
            ("Job.example.test", none.clone(), none.clone(), "ready"),
        ];
        for (kind, spec, status, expected) in cases {
            let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
            let verdict = assess(&GroupKind::named(kind), &object).state();
            assert_eq!(verdict, expected, "{kind} {object}");
        }
    }
}
