//! The built-in kinds whose defaults are known, as of Kubernetes 1.34.

mod others;
mod workloads;

use weft_sdk::{Value as Json, json};

use super::draft::{Default, Draft, Gap, fill_all};
use super::{SET_BY_SERVER, zeros};
use crate::documents::split_api_version;

#[derive(Clone, Copy)]
struct Kind {
    api_version: &'static str,
    name: &'static str,
    is_namespaced: bool,
    /// Whether a new object has a `status`, and `metadata.generation`.
    has_status: bool,
    has_generation: bool,
    defaults: &'static [Default],
    /// The defaults that depend on other fields.
    derive: fn(&mut Json),
    /// What the API server and its standard admission plugins add to a new object.
    create: fn(&mut Draft),
}

const fn kind(api_version: &'static str, name: &'static str) -> Kind {
    Kind {
        api_version,
        name,
        is_namespaced: true,
        has_status: false,
        has_generation: false,
        defaults: &[],
        derive: |_| {},
        create: |_| {},
    }
}

const fn cluster_wide(api_version: &'static str, name: &'static str) -> Kind {
    Kind { is_namespaced: false, ..kind(api_version, name) }
}

const fn reconciled(api_version: &'static str, name: &'static str) -> Kind {
    Kind { has_status: true, has_generation: true, ..kind(api_version, name) }
}

fn all() -> impl Iterator<Item = &'static Kind> {
    workloads::KINDS.iter().chain(others::KINDS)
}

fn of(object: &Json) -> Option<&'static Kind> {
    all().find(|kind| object["kind"] == kind.name && object["apiVersion"] == kind.api_version)
}

pub fn is_namespaced_built_in(group: &str, name: &str) -> Option<bool> {
    all()
        .find(|kind| kind.name == name && split_api_version(kind.api_version).0 == group)
        .map(|kind| kind.is_namespaced)
}

/// Returns whether the kind is known.
pub fn apply_defaults(draft: &mut Draft) -> bool {
    let Some(kind) = of(draft.json()) else { return false };
    draft.each("", |object| {
        zeros::drop_zeros(object);
        fill_all(object, kind.defaults);
        (kind.derive)(object);
    });
    true
}

pub fn create(draft: &mut Draft) {
    let Some(kind) = of(draft.json()) else {
        draft.remove("", "status");
        return draft.gap("/metadata/generation", Gap::Presence, SET_BY_SERVER);
    };
    if kind.has_status {
        draft.hide("/status", SET_BY_SERVER);
    }
    if kind.has_generation {
        draft.set("/metadata", "generation", json!(1));
    }
    (kind.create)(draft);
    allocate(draft);
}

/// Notes the addresses and ports that the API server will give a Service.
pub fn allocate(draft: &mut Draft) {
    if of(draft.json()).is_some_and(|kind| kind.name == "Service") {
        others::allocate(draft);
    }
}
