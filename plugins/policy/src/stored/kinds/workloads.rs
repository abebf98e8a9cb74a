//! The kinds that run pods, and those that scale and guard them.

use weft_sdk::{Value as Json, json};

use super::{Kind, kind, reconciled};
use crate::stored::SET_BY_SERVER;
use crate::stored::draft::{Draft, Gap, each, fill, fill_all};
use crate::stored::pods::{admit_pod, default_pod, default_template};

pub(super) const KINDS: &[Kind] = &[
    Kind { derive: |pod| each(pod, "/spec", &mut default_pod), create: admit_pod, ..reconciled("v1", "Pod") },
    Kind {
        has_generation: true,
        derive: |object| each(object, "/template", &mut default_template),
        ..kind("v1", "PodTemplate")
    },
    Kind { defaults: &[("/spec", "replicas", "1")], derive: template, ..reconciled("apps/v1", "ReplicaSet") },
    Kind {
        defaults: &[
            ("/spec", "replicas", "1"),
            ("/spec", "revisionHistoryLimit", "10"),
            ("/spec", "progressDeadlineSeconds", "600"),
            ("/spec", "strategy", "{}"),
        ],
        derive: |object| {
            rolling(object, "/spec/strategy", &[("maxSurge", json!("25%")), ("maxUnavailable", json!("25%"))])
        },
        ..reconciled("apps/v1", "Deployment")
    },
    Kind {
        defaults: &[("/spec", "revisionHistoryLimit", "10"), ("/spec", "updateStrategy", "{}")],
        derive: |object| {
            rolling(object, "/spec/updateStrategy", &[("maxSurge", json!(0)), ("maxUnavailable", json!(1))])
        },
        create: |daemon_set| {
            daemon_set.each("/metadata", |metadata| fill(metadata, "annotations", json!({})));
            daemon_set.each("/metadata/annotations", |all| fill(all, "deprecated.daemonset.template.generation", "1"));
        },
        ..reconciled("apps/v1", "DaemonSet")
    },
    Kind {
        defaults: &[
            ("/spec", "replicas", "1"),
            ("/spec", "revisionHistoryLimit", "10"),
            ("/spec", "serviceName", r#""""#),
            ("/spec", "podManagementPolicy", r#""OrderedReady""#),
            ("/spec", "updateStrategy", "{}"),
            ("/spec", "persistentVolumeClaimRetentionPolicy", "{}"),
            ("/spec/persistentVolumeClaimRetentionPolicy", "whenDeleted", r#""Retain""#),
            ("/spec/persistentVolumeClaimRetentionPolicy", "whenScaled", r#""Retain""#),
            ("/spec/ordinals", "start", "0"),
            ("/spec/volumeClaimTemplates/*", "apiVersion", r#""v1""#),
            ("/spec/volumeClaimTemplates/*", "kind", r#""PersistentVolumeClaim""#),
            ("/spec/volumeClaimTemplates/*", "status", "{}"),
            ("/spec/volumeClaimTemplates/*/status", "phase", r#""Pending""#),
            ("/spec/volumeClaimTemplates/*/spec", "volumeMode", r#""Filesystem""#),
        ],
        derive: stateful_set,
        ..reconciled("apps/v1", "StatefulSet")
    },
    Kind { derive: job, create: label_job, ..reconciled("batch/v1", "Job") },
    Kind {
        defaults: &[
            ("/spec", "concurrencyPolicy", r#""Allow""#),
            ("/spec", "suspend", "false"),
            ("/spec", "successfulJobsHistoryLimit", "3"),
            ("/spec", "failedJobsHistoryLimit", "1"),
            ("/spec/jobTemplate", "metadata", "{}"),
            ("/spec/jobTemplate/spec/podFailurePolicy/rules/*/onPodConditions/*", "status", r#""True""#),
        ],
        derive: |object| each(object, "/spec/jobTemplate", &mut template),
        ..reconciled("batch/v1", "CronJob")
    },
    Kind {
        has_generation: false,
        defaults: &[
            ("/spec", "minReplicas", "1"),
            (
                "/spec",
                "metrics",
                r#"[{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}}]"#,
            ),
            ("/spec/behavior", "scaleUp", "{}"),
            ("/spec/behavior", "scaleDown", "{}"),
            ("/spec/behavior/scaleUp|scaleDown", "selectPolicy", r#""Max""#),
            ("/spec/behavior/scaleUp", "stabilizationWindowSeconds", "0"),
            (
                "/spec/behavior/scaleUp",
                "policies",
                r#"[{"type": "Pods", "value": 4, "periodSeconds": 15}, {"type": "Percent", "value": 100, "periodSeconds": 15}]"#,
            ),
            ("/spec/behavior/scaleDown", "policies", r#"[{"type": "Percent", "value": 100, "periodSeconds": 15}]"#),
        ],
        ..reconciled("autoscaling/v2", "HorizontalPodAutoscaler")
    },
    Kind { defaults: &[("", "spec", "{}")], ..reconciled("policy/v1", "PodDisruptionBudget") },
];

fn template(workload: &mut Json) {
    each(workload, "/spec/template", &mut default_template);
}

fn rolling(workload: &mut Json, strategy: &str, limits: &[(&str, Json)]) {
    template(workload);
    each(workload, strategy, &mut |strategy| {
        fill(strategy, "type", "RollingUpdate");
        if strategy["type"] == "RollingUpdate" {
            fill(strategy, "rollingUpdate", json!({}));
            for (key, limit) in limits {
                fill(&mut strategy["rollingUpdate"], key, limit.clone());
            }
        }
    });
}

fn stateful_set(workload: &mut Json) {
    template(workload);
    each(workload, "/spec/updateStrategy", &mut |strategy| {
        if strategy.get("type").is_none() {
            strategy["type"] = "RollingUpdate".into();
            fill(strategy, "rollingUpdate", json!({}));
        }
        fill_all(strategy, &[("/rollingUpdate", "partition", "0")]);
    });
}

fn job(job: &mut Json) {
    template(job);
    if let Some(labels) = job.pointer("/spec/template/metadata/labels").cloned() {
        each(job, "/metadata", &mut |metadata| fill(metadata, "labels", labels.clone()));
    }
    each(job, "/spec", &mut |spec| {
        if spec.get("parallelism").is_none() {
            fill(spec, "completions", 1);
        }
        fill(spec, "backoffLimit", if spec.get("backoffLimitPerIndex").is_some() { i32::MAX } else { 6 });
        fill(
            spec,
            "podReplacementPolicy",
            if spec.get("podFailurePolicy").is_some() { "Failed" } else { "TerminatingOrFailed" },
        );
        fill_all(
            spec,
            &[
                ("", "parallelism", "1"),
                ("", "completionMode", r#""NonIndexed""#),
                ("", "suspend", "false"),
                ("", "manualSelector", "false"),
                ("/podFailurePolicy", "rules", "null"),
                ("/podFailurePolicy/rules/*/onPodConditions/*", "status", r#""True""#),
            ],
        );
    });
}

/// The API server ties a Job to its pods by labels. They reach the Job's own if those are the template's by default.
fn label_job(job: &mut Draft) {
    if job.json()["spec"]["manualSelector"] == true {
        return;
    }
    let name = job.json()["metadata"]["name"].clone();
    let shares_labels = job.json()["metadata"].get("labels") == job.json().pointer("/spec/template/metadata/labels");
    job.hide("/spec/selector", SET_BY_SERVER);
    for at in ["/metadata", "/spec/template/metadata"] {
        job.each(at, |metadata| fill(metadata, "labels", json!({})));
    }
    for prefix in ["", "batch.kubernetes.io/"] {
        job.each("/spec/template/metadata/labels", |labels| fill(labels, &format!("{prefix}job-name"), name.clone()));
        let prefix = weft_sdk::escape(prefix);
        job.gap(&format!("/spec/template/metadata/labels/{prefix}controller-uid"), Gap::Value, SET_BY_SERVER);
        for key in ["job-name", "controller-uid"].into_iter().filter(|_| shares_labels) {
            job.gap(&format!("/metadata/labels/{prefix}{key}"), Gap::Presence, SET_BY_SERVER);
        }
    }
}
