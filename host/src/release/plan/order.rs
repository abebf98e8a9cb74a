//! In which order objects are written, and which of them depend on others.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::cluster::webhook::WEBHOOK_KINDS;
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, Object, ObjectId};

pub const API_SERVICE: &str = "APIService.apiregistration.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Stages run in this order, and in reverse to delete. The objects of one stage go concurrently.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// CRDs and Namespaces.
    Foundations,
    /// Other cluster-wide objects, roles and config.
    Config,
    Bindings,
    Workloads,
    /// Webhooks, admission policies and APIServices, which would otherwise get in the way of their own backends.
    Interceptors,
    CustomResources,
}

impl Stage {
    pub const ALL: [Self; 6] =
        [Self::Foundations, Self::Config, Self::Bindings, Self::Workloads, Self::Interceptors, Self::CustomResources];

    pub fn of(id: &ObjectId, object: &Value) -> Self {
        match (id.kind.group(), id.kind.kind()) {
            _ if !id.kind.is_built_in() => Self::CustomResources,
            ("", "Namespace") | ("apiextensions.k8s.io", _) => Self::Foundations,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Interceptors,
            (RBAC, "RoleBinding" | "ClusterRoleBinding") => Self::Bindings,
            // Kubernetes deletes a token whose ServiceAccount does not exist yet.
            ("", "Secret") if object["type"] == "kubernetes.io/service-account-token" => Self::Bindings,
            (
                "",
                "ConfigMap" | "Secret" | "ServiceAccount" | "PersistentVolumeClaim" | "LimitRange" | "ResourceQuota",
            ) => Self::Config,
            (RBAC, _) | ("networking.k8s.io", "NetworkPolicy") => Self::Config,
            _ if id.namespace.is_none() => Self::Config,
            _ => Self::Workloads,
        }
    }
}

/// The objects that an apply creates or changes, indexed by what may depend on them.
#[derive(Default)]
pub struct Prerequisites {
    changing: HashSet<ObjectId>,
    crds: HashMap<GroupKind, ObjectId>,
    /// APIServices and mutating webhooks, by the API group that they serve or fill in.
    by_group: HashMap<String, Vec<ObjectId>>,
    /// Quotas and limit ranges, by namespace.
    by_namespace: HashMap<String, Vec<ObjectId>>,
}

impl Prerequisites {
    pub fn add(&mut self, object: &Object) {
        let (id, value) = (&object.id, &object.value);
        self.changing.insert(id.clone());
        if id.kind.is_crd() {
            self.crds.insert(GroupKind::defined_by(value), id.clone());
        } else if id.kind.is(API_SERVICE) {
            self.by_group.entry(value["spec"]["group"].text().into()).or_default().push(id.clone());
        } else if id.kind.is(WEBHOOK_KINDS[0]) {
            let rules = value["webhooks"].items().iter().flat_map(|webhook| webhook["rules"].items());
            for group in rules.flat_map(|rule| rule["apiGroups"].items()) {
                self.by_group.entry(group.text().into()).or_default().push(id.clone());
            }
        } else if id.kind.is_any(&["ResourceQuota", "LimitRange"])
            && let Some(namespace) = id.namespace()
        {
            self.by_namespace.entry(namespace.into()).or_default().push(id.clone());
        }
    }

    /// Those that decide whether the server finds this object valid.
    pub fn of_schema(&self, object: &Object) -> Vec<ObjectId> {
        let kind = &object.id.kind;
        let by_group = if kind.is_built_in() { None } else { self.by_group.get(kind.group()) };
        self.crds.get(kind).into_iter().chain(by_group.into_iter().flatten()).cloned().collect()
    }

    /// Those that decide whether the server lets this object in.
    pub fn of_admission(&self, object: &Object) -> Vec<ObjectId> {
        let (id, spec) = (&object.id, &object.value["spec"]);
        let mut named: Vec<ObjectId> =
            id.namespace().map(|namespace| ObjectId::new("Namespace", None, namespace)).into_iter().collect();
        if id.kind.group() == RBAC {
            let role = &object.value["roleRef"];
            let kind = GroupKind::new(RBAC, role["kind"].text());
            named.push(ObjectId {
                namespace: if kind.kind() == "Role" { id.namespace.clone() } else { None },
                kind,
                name: role["name"].text().into(),
            });
        } else if id.kind.is("Pod") {
            let account = spec["serviceAccountName"].as_str().or(spec["serviceAccount"].as_str()).unwrap_or("default");
            named.push(ObjectId::new("ServiceAccount", id.namespace(), account));
            named.push(ObjectId::new("PriorityClass.scheduling.k8s.io", None, spec["priorityClassName"].text()));
            named.push(ObjectId::new("RuntimeClass.node.k8s.io", None, spec["runtimeClassName"].text()));
        } else if id.kind.is("PersistentVolumeClaim") {
            named.push(ObjectId::new("StorageClass.storage.k8s.io", None, spec["storageClassName"].text()));
        }
        named.retain(|other| self.changing.contains(other));
        if id.kind.is_any(&["Pod", "PersistentVolumeClaim", "Service"])
            && let Some(limits) = id.namespace().and_then(|namespace| self.by_namespace.get(namespace))
        {
            named.extend_from_slice(limits);
        }
        named
    }
}
