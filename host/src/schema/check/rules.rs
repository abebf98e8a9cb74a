//! What the API server demands of its own kinds, and their schemas do not say.

mod access;
mod container;
pub mod crd;
mod data;
mod metadata;
mod network;
mod pod;
mod workload;

use super::field::Field;
use super::text::{Text, quantity};
use crate::manifest::{GroupKind, pod_spec};

/// Quantities are compared as floats, which may be off by this share.
const ROUNDING: f64 = 1e-9;
/// The kinds that the server refuses without a `spec`, although their schemas allow that.
const NEED_A_SPEC: [&str; 14] = [
    "APIService.apiregistration.k8s.io",
    "CronJob.batch",
    "DaemonSet.apps",
    "Deployment.apps",
    "HorizontalPodAutoscaler.autoscaling",
    "Ingress.networking.k8s.io",
    "IngressClass.networking.k8s.io",
    "Job.batch",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Pod",
    "ReplicaSet.apps",
    "Service",
    "StatefulSet.apps",
];

/// The rules for a value of a type, wherever in an object it is.
pub fn of_type(name: &str, field: &Field<'_>) {
    let mut parts = name.split('.');
    let (group, name) = (parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default());
    match group {
        "core" => [pod::of_type, container::of_type, network::of_type, data::of_type]
            .iter()
            .for_each(|rules| rules(name, field)),
        "apps" | "batch" | "autoscaling" | "policy" | "scheduling" => workload::of_type(name, field),
        "networking" => network::of_type(name, field),
        "rbac" | "admissionregistration" | "apiregistration" => access::of_type(name, field),
        "apiextensions" => crd::of_type(name, field),
        "meta" => metadata::of_type(name, field),
        "storage" => data::of_type(name, field),
        _ => {}
    }
}

/// The rules that depend on the object's kind.
pub fn of_object(root: &Field<'_>, kind: &GroupKind, has_a_crd: bool) {
    metadata::of_object(root, kind, has_a_crd);
    if kind.is_any(&NEED_A_SPEC) {
        root.get("spec").required();
    }
    if let Some(at) = pod_spec::of_kind(kind) {
        pod::mounts(&root.at(at), &root.at("/spec/volumeClaimTemplates"));
    }
}

fn port_number(field: &Field<'_>) {
    field.within(1..=65535);
}

fn port_number_or_name(field: &Field<'_>) {
    port_number(field.is(Text::PortName));
}

/// The amount of a quantity, whether it is written as a number or as a string.
fn amount(field: &Field<'_>) -> Option<f64> {
    field.value.as_f64().or_else(|| quantity(field.text()))
}

fn no_negative_amount(field: &Field<'_>) {
    if amount(field).is_some_and(|amount| amount < 0.0) {
        field.error("this cannot be negative");
    }
}
