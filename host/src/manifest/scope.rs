//! Whether a kind's objects live in a namespace.

use std::collections::HashMap;

use serde_json::Value;

use super::{GroupKind, Object};

/// The API groups that Kubernetes itself serves, each with its cluster-wide kinds.
const BUILT_IN: &[(&str, &[&str])] = &[
    ("", &["ComponentStatus", "Namespace", "Node", "PersistentVolume"]),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("apps", &[]),
    ("authentication.k8s.io", &["SelfSubjectReview", "TokenReview"]),
    ("authorization.k8s.io", &["SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview"]),
    ("autoscaling", &[]),
    ("batch", &[]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("coordination.k8s.io", &[]),
    ("discovery.k8s.io", &[]),
    ("events.k8s.io", &[]),
    ("flowcontrol.apiserver.k8s.io", &["FlowSchema", "PriorityLevelConfiguration"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("policy", &["PodSecurityPolicy"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"]),
];

impl GroupKind {
    /// Whether Kubernetes itself serves this kind's group.
    pub(crate) fn is_built_in(&self) -> bool {
        BUILT_IN.iter().any(|(group, _)| *group == self.group)
    }
}

/// Which kinds are namespaced. What is learnt from the cluster and from CRDs takes precedence over `BUILT_IN`.
#[derive(Debug, Default, Clone)]
pub struct Scopes {
    namespaced: HashMap<GroupKind, bool>,
}

impl Scopes {
    pub fn insert(&mut self, kind: GroupKind, namespaced: bool) {
        self.namespaced.insert(kind, namespaced);
    }

    /// Learns the kind that an object defines, if it is a CRD.
    pub fn learn(&mut self, object: &Object) {
        if object.id.kind.is_crd() {
            self.learn_from(&object.value);
        }
    }

    pub fn learn_from(&mut self, crd: &Value) {
        self.insert(GroupKind::defined_by(crd), crd["spec"]["scope"] != "Cluster");
    }

    pub fn has_learnt(&self, kind: &GroupKind) -> bool {
        self.namespaced.contains_key(kind)
    }

    /// `None` if the kind is unknown.
    pub fn is_namespaced(&self, kind: &GroupKind) -> Option<bool> {
        self.namespaced.get(kind).copied().or_else(|| {
            let (_, cluster_wide) = BUILT_IN.iter().find(|(group, _)| *group == kind.group)?;
            Some(!cluster_wide.contains(&kind.kind.as_str()))
        })
    }

    /// Like `is_namespaced`, but an unknown kind counts as namespaced unless its name starts with `Cluster`.
    pub fn guess_namespaced(&self, kind: &GroupKind) -> bool {
        self.is_namespaced(kind).unwrap_or_else(|| !kind.kind.starts_with("Cluster"))
    }

    /// Gives `namespace` to a namespaced object that has none, and removes the namespace of a cluster-scoped object.
    /// Returns whether it had to guess the kind's scope.
    pub fn place(&self, object: &mut Object, namespace: Option<&str>) -> bool {
        let known = self.is_namespaced(&object.id.kind);
        if object.id.namespace.is_some() {
            if known == Some(false) {
                object.set_namespace(None);
            }
            return false;
        }
        if namespace.is_some() && self.guess_namespaced(&object.id.kind) {
            object.set_namespace(namespace);
        }
        namespace.is_some() && known.is_none()
    }
}
