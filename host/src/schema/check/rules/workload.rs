//! Workloads, and the objects that scale and protect them.

use super::metadata::unmet_key;
use crate::manifest::fields::Fields;
use crate::schema::Minor;
use crate::schema::check::field::{Field, quoted};
use crate::schema::check::text::Text;

const DEFAULT_PROGRESS_DEADLINE: i64 = 600;
const MAX_USER_PRIORITY: i64 = 1_000_000_000;
/// Each type of metric, with the field that describes it.
const METRICS: [(&str, &str); 5] = [
    ("Resource", "resource"),
    ("ContainerResource", "containerResource"),
    ("Pods", "pods"),
    ("Object", "object"),
    ("External", "external"),
];

pub fn of_type(name: &str, field: &Field<'_>) {
    match name {
        "DeploymentSpec" => deployment(field),
        "DaemonSetSpec" => daemon_set(field),
        "ReplicaSetSpec" => long_running(field),
        "StatefulSetSpec" => {
            long_running(field);
            field.get("serviceName").is(Text::DnsLabel);
            field.at("/ordinals/start").at_least(0);
            field.at("/updateStrategy/rollingUpdate/partition").at_least(0);
            if field.value["updateStrategy"]["type"] == "OnDelete" {
                field.at("/updateStrategy/rollingUpdate").forbidden("with the type `OnDelete`");
            }
        }
        "StatefulSetPersistentVolumeClaimRetentionPolicy" => {
            field.get("whenDeleted").one_of(&["Retain", "Delete"]);
            field.get("whenScaled").one_of(&["Retain", "Delete"]);
        }
        "JobSpec" => {
            field.not_negative(&[
                "parallelism",
                "completions",
                "activeDeadlineSeconds",
                "backoffLimit",
                "ttlSecondsAfterFinished",
            ]);
            let policy = field.at("/template/spec/restartPolicy");
            if field.value["template"].get("spec").is_some() && !["OnFailure", "Never"].contains(&policy.text()) {
                policy.error("a Job's pods need the restart policy `OnFailure` or `Never`");
            }
        }
        "CronJobSpec" => {
            if field.value["schedule"].text().contains("TZ=") {
                field.get("schedule").error("a schedule cannot name its time zone; use `timeZone`");
            }
            field.get("schedule").is(Text::Schedule);
            field.not_negative(&["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"]);
            field.at("/jobTemplate/spec").required();
        }
        "PodDisruptionBudgetSpec" => {
            field.at_most_one(&["minAvailable", "maxUnavailable"]);
            share_of_pods(&field.get("minAvailable"));
            share_of_pods(&field.get("maxUnavailable"));
        }
        "PriorityClass" if !field.value.name().starts_with("system-") => {
            field.get("value").within(i32::MIN.into()..=MAX_USER_PRIORITY);
        }
        _ => autoscaler(name, field),
    }
}

/// What holds for every workload whose pods are kept running.
fn long_running(spec: &Field<'_>) {
    spec.not_negative(&["replicas", "minReadySeconds"]);
    spec.at("/template/spec/restartPolicy").one_of(&["Always"]);
    spec.at("/template/spec/activeDeadlineSeconds").forbidden("in a workload that keeps its pods running");
    let selector = spec.get("selector");
    if selector.value["matchLabels"].entries().next().is_none() && !selector.has("matchExpressions") {
        selector.error("this selector cannot be empty");
    } else if let Some(key) = unmet_key(selector.value, &spec.value["template"]["metadata"]["labels"]) {
        selector.error(format!("this selector does not match the labels of its pod template; compare {}", quoted(key)));
    }
}

fn deployment(spec: &Field<'_>) {
    long_running(spec);
    spec.not_negative(&["revisionHistoryLimit"]);
    let deadline = spec.get("progressDeadlineSeconds");
    if deadline.integer().unwrap_or(DEFAULT_PROGRESS_DEADLINE)
        <= i32::try_from(spec.value["minReadySeconds"].count()).unwrap_or(0).max(0).into()
    {
        deadline.error("this must be greater than `minReadySeconds`");
    }
    let update = spec.at("/strategy/rollingUpdate");
    if spec.value["strategy"]["type"] == "Recreate" {
        return update.forbidden("with the type `Recreate`");
    }
    if (count_or_percentage(&update.get("maxSurge")), share_of_pods(&update.get("maxUnavailable")))
        == (Some(0), Some(0))
    {
        update.error("`maxSurge` and `maxUnavailable` cannot both be 0");
    }
}

fn daemon_set(spec: &Field<'_>) {
    long_running(spec);
    spec.not_negative(&["revisionHistoryLimit"]);
    if spec.value["updateStrategy"]["type"] != "OnDelete" {
        let update = spec.at("/updateStrategy/rollingUpdate");
        let surge = share_of_pods(&update.get("maxSurge")).unwrap_or(0);
        if (surge == 0) == (share_of_pods(&update.get("maxUnavailable")) == Some(0)) {
            update.error("exactly one of `maxSurge` and `maxUnavailable` must be 0, and the second is 1 by default");
        }
    }
}

/// Returns the number, whichever of the two it is.
fn count_or_percentage(field: &Field<'_>) -> Option<i64> {
    if field.value.is_string() {
        field.names(field.text(), Text::Percentage);
    }
    field.at_least(0).integer().or_else(|| field.text().strip_suffix('%')?.parse().ok())
}

fn share_of_pods(field: &Field<'_>) -> Option<i64> {
    let number = count_or_percentage(field);
    if field.value.is_string() && number > Some(100) {
        field.error("this cannot be more than 100%");
    }
    number
}

fn autoscaler(name: &str, field: &Field<'_>) {
    match name {
        "HorizontalPodAutoscalerSpec" => {
            let least = field.get("minReplicas").at_least(0).integer();
            if least == Some(0)
                && !field.value["metrics"]
                    .items()
                    .iter()
                    .any(|metric| metric["type"] == "Object" || metric["type"] == "External")
            {
                field.get("minReplicas").at_least(1);
            }
            if field
                .get("maxReplicas")
                .at_least(1)
                .integer()
                .is_some_and(|most| Some(most) < least.filter(|least| *least <= i32::MAX.into()))
            {
                field.get("maxReplicas").error("this cannot be less than `minReplicas`");
            }
            field.get("targetCPUUtilizationPercentage").at_least(1);
            let target = field.get("scaleTargetRef");
            let has_a_group = target.value["apiVersion"].text().contains('/');
            if field.version >= Minor(34)
                && !has_a_group
                && target.has("kind")
                && target.value["kind"] != "ReplicationController"
            {
                target.get("apiVersion").error("this must have the API group, as in `apps/v1`");
            }
        }
        "MetricSpec" => {
            field.get("type").one_of(&METRICS.map(|(name, _)| name));
            if let Some((_, key)) = METRICS.iter().find(|(name, _)| field.value["type"] == *name) {
                field.get(key).needed("for this type of metric");
            }
            field.at_most_one(&METRICS.map(|(_, key)| key));
        }
        "ResourceMetricSource" | "ContainerResourceMetricSource" if field.has("target") => {
            field.get("target").exactly_one(&["averageUtilization", "averageValue"]);
        }
        "MetricTarget" => {
            field.get("type").one_of(&["Utilization", "Value", "AverageValue"]);
            field.get("averageUtilization").at_least(1);
        }
        "HPAScalingRules" => {
            field.get("stabilizationWindowSeconds").within(0..=3600);
            field.get("selectPolicy").one_of(&["Max", "Min", "Disabled"]);
            if field.value["policies"].is_array() {
                field.get("policies").required();
            }
        }
        "HPAScalingPolicy" => {
            field.get("type").one_of(&["Pods", "Percent"]);
            field.get("value").at_least(1);
            field.get("periodSeconds").within(1..=1800);
        }
        _ => {}
    }
}
