//! The kinds that Kubernetes serves by default. tests/kubernetes-schemas.sh makes the table from real API servers.

use std::sync::LazyLock;

use serde_json::Value;

use super::Minor;
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, split_api_version};
use crate::suggest::nearest;

static TABLE: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("kubernetes.json")).unwrap_or_default());

/// The APIs that are older than the table, or that went in a version which it has no sample of. Each row has an API
/// version, its kinds, the version that removed them, and their successor.
const REMOVED: &[(&str, &[&str], u64, Option<&str>)] = &[
    ("extensions/v1beta1", &["DaemonSet", "Deployment", "ReplicaSet"], 16, Some("apps/v1")),
    ("extensions/v1beta1", &["NetworkPolicy"], 16, Some("networking.k8s.io/v1")),
    ("extensions/v1beta1", &["PodSecurityPolicy"], 16, None),
    ("extensions/v1beta1", &["Ingress"], 22, Some("networking.k8s.io/v1")),
    ("apps/v1beta1", &["Deployment", "StatefulSet"], 16, Some("apps/v1")),
    ("apps/v1beta2", &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"], 16, Some("apps/v1")),
    (
        "admissionregistration.k8s.io/v1beta1",
        &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
        22,
        Some("admissionregistration.k8s.io/v1"),
    ),
    ("apiextensions.k8s.io/v1beta1", &["CustomResourceDefinition"], 22, Some("apiextensions.k8s.io/v1")),
    ("apiregistration.k8s.io/v1beta1", &["APIService"], 22, Some("apiregistration.k8s.io/v1")),
    ("certificates.k8s.io/v1beta1", &["CertificateSigningRequest"], 22, Some("certificates.k8s.io/v1")),
    ("coordination.k8s.io/v1beta1", &["Lease"], 22, Some("coordination.k8s.io/v1")),
    ("networking.k8s.io/v1beta1", &["Ingress", "IngressClass"], 22, Some("networking.k8s.io/v1")),
    (
        "rbac.authorization.k8s.io/v1beta1",
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
        22,
        Some("rbac.authorization.k8s.io/v1"),
    ),
    ("scheduling.k8s.io/v1beta1", &["PriorityClass"], 22, Some("scheduling.k8s.io/v1")),
    (
        "storage.k8s.io/v1beta1",
        &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment"],
        22,
        Some("storage.k8s.io/v1"),
    ),
    ("autoscaling/v2beta1", &["HorizontalPodAutoscaler"], 25, Some("autoscaling/v2")),
    ("batch/v1beta1", &["CronJob"], 25, Some("batch/v1")),
    ("discovery.k8s.io/v1beta1", &["EndpointSlice"], 25, Some("discovery.k8s.io/v1")),
    ("events.k8s.io/v1beta1", &["Event"], 25, Some("events.k8s.io/v1")),
    ("node.k8s.io/v1beta1", &["RuntimeClass"], 25, Some("node.k8s.io/v1")),
    ("policy/v1beta1", &["PodDisruptionBudget"], 25, Some("policy/v1")),
    ("policy/v1beta1", &["PodSecurityPolicy"], 25, None),
    ("autoscaling/v2beta2", &["HorizontalPodAutoscaler"], 26, Some("autoscaling/v2")),
    ("flowcontrol.apiserver.k8s.io/v1beta1", FLOW_CONTROL, 26, Some("flowcontrol.apiserver.k8s.io/v1")),
    ("storage.k8s.io/v1beta1", &["CSIStorageCapacity"], 27, Some("storage.k8s.io/v1")),
    ("flowcontrol.apiserver.k8s.io/v1beta2", FLOW_CONTROL, 29, Some("flowcontrol.apiserver.k8s.io/v1")),
    ("flowcontrol.apiserver.k8s.io/v1beta3", FLOW_CONTROL, 32, Some("flowcontrol.apiserver.k8s.io/v1")),
];
const FLOW_CONTROL: &[&str] = &["FlowSchema", "PriorityLevelConfiguration"];

/// The end of an API version of a kind.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Removal {
    pub version: Minor,
    pub successor: Option<&'static str>,
}

pub fn oldest() -> Minor {
    Minor(TABLE["oldest"].as_u64().unwrap_or_default())
}

pub fn newest() -> Minor {
    Minor(TABLE["newest"].as_u64().unwrap_or_default())
}

/// A reference to the kind's type, with its `resource` name, and with `since` and `removed` where they apply.
pub(super) fn kind(api_version: &str, kind: &str) -> Option<&'static Value> {
    TABLE["kinds"].get(format!("{api_version}/{kind}"))
}

/// Each API version and kind of the table.
pub fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLE["kinds"].entries().filter_map(|(api, _)| api.rsplit_once('/'))
}

/// A type by a name such as `core.v1.Container`.
pub(super) fn named(name: &str) -> Option<(&'static str, &'static Value)> {
    TABLE["types"].as_object()?.get_key_value(name).map(|(name, schema)| (name.as_str(), schema))
}

pub fn resource_name(api_version: &str, kind: &str) -> Option<&'static str> {
    self::kind(api_version, kind)?["resource"].as_str()
}

/// The built-in kind that `kind` is a slip for. A kind in a group of someone else's is no slip.
pub fn meant_by(kind: &GroupKind) -> Option<GroupKind> {
    let known: Vec<GroupKind> =
        kinds().map(|(api_version, kind)| GroupKind::new(split_api_version(api_version).0, kind)).collect();
    let is_removed = |(api_version, kinds, ..): &(&str, &[&str], _, _)| {
        split_api_version(api_version).0 == kind.group() && kinds.contains(&kind.kind())
    };
    if known.contains(kind) || REMOVED.iter().any(is_removed) || kind.group().contains('.') && !kind.is_built_in() {
        return None;
    }
    let meant = nearest(kind.kind(), known.iter().map(GroupKind::kind))?;
    known.iter().filter(|known| known.kind() == meant).max_by_key(|known| known.group() == kind.group()).cloned()
}

pub fn removal(api_version: &str, kind: &str) -> Option<Removal> {
    let (_, _, minor, successor) =
        REMOVED.iter().find(|(api, kinds, ..)| *api == api_version && kinds.contains(&kind))?;
    Some(Removal { version: Minor(*minor), successor: *successor })
}

/// Whether a version of Kubernetes serves a kind by default. `None` if the kind is not known.
pub fn serves(api_version: &str, kind: &str, version: Minor) -> Option<bool> {
    let has_come = |entry: &Value| entry["since"].as_u64().is_none_or(|since| since <= version.0);
    match (self::kind(api_version, kind), removal(api_version, kind)) {
        (entry, Some(removal)) => Some(version < removal.version && entry.is_none_or(has_come)),
        (entry, None) => entry.map(has_come),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_that_a_server_stopped_serving_has_its_removal_listed() {
        assert!(kinds().count() > 60);
        for (api_version, name) in kinds() {
            let (entry, listed) = (kind(api_version, name).unwrap(), removal(api_version, name));
            assert!(named(entry["$ref"].text()).is_some(), "{api_version} {name}");
            assert_eq!(entry["removed"].is_number(), listed.is_some(), "{api_version} {name}");
            assert!(listed.map(|removal| removal.version.0) <= entry["removed"].as_u64(), "{api_version} {name}");
        }
        for (_, kinds, _, successor) in REMOVED {
            assert!(successor.is_none_or(|successor| kinds.iter().all(|name| kind(successor, name).is_some())));
        }
    }

    #[test]
    fn a_slip_in_a_kind_or_its_group_is_recognised() {
        let meant = |name: &str| meant_by(&GroupKind::named(name)).map(|kind| kind.to_string());
        for slip in ["Deployment", "Deploymnet.apps", "deployments.apps", "Deployment.app"] {
            assert_eq!(meant(slip).as_deref(), Some("Deployment.apps"), "{slip}");
        }
        for sound in
            ["Deployment.apps", "Service.serving.knative.dev", "Ingress.extensions", "DeviceTaintRule.resource.k8s.io"]
        {
            assert_eq!(meant(sound), None, "{sound}");
        }
    }

    #[test]
    fn a_kind_is_served_between_its_first_version_and_its_removal() {
        let flows = |minor| serves("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", Minor(minor));
        assert_eq!([25, 26, 31, 32].map(flows), [false, true, true, false].map(Some));
        assert_eq!(serves("batch/v1beta1", "CronJob", Minor(24)), Some(true));
        assert_eq!(serves("apps/v1", "Deployment", Minor(99)), Some(true));
        assert_eq!(serves("apps/v2", "Deployment", Minor(34)), None);
    }
}
