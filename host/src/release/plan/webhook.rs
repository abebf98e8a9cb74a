//! What to do about an admission webhook that cannot be called.

use super::order::Stage;
use crate::cluster::webhook::WEBHOOK_KINDS;
use crate::error::ApiError;
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, Object};
use crate::plugin::Set;

/// Whether an error is the release's own webhook not being up yet, which waiting can cure.
///
/// It cannot when the refused object is the webhook's backend, or must be written before that.
pub fn is_worth_waiting_for(error: &ApiError, refused: &Object, set: &Set) -> bool {
    let configurations = set.objects().filter(|object| object.id.kind.is_any(&WEBHOOK_KINDS));
    let mut webhooks = configurations.flat_map(|configuration| configuration.value["webhooks"].items());
    let service = match error.dead_webhook() {
        Some(name) => {
            webhooks.find(|webhook| webhook["name"] == name).map(|webhook| &webhook["clientConfig"]["service"])
        }
        None if error.is_conversion_failure() => {
            let mut crds = set.objects().filter(|object| object.id.kind.is_crd());
            let crd = crds.find(|crd| GroupKind::defined_by(&crd.value) == refused.id.kind);
            crd.map(|crd| &crd.value["spec"]["conversion"]["webhook"]["clientConfig"]["service"])
        }
        None => None,
    };
    let Some(service) = service else { return false };
    let is_the_service = |object: &Object| {
        object.id.kind.is("Service")
            && object.id.name() == service["name"]
            && object.id.namespace() == service["namespace"].as_str()
    };
    let serves_it = |service: &Object| {
        let pods = if refused.id.kind.is("Pod") { &refused.value } else { &refused.value["spec"]["template"] };
        let selector = &service.value["spec"]["selector"];
        service.id.namespace == refused.id.namespace
            && selector.is_object()
            && selector.entries().all(|(key, value)| pods.label(key) == value.as_str())
    };
    let is_backend = is_the_service(refused) || set.objects().filter(|object| is_the_service(object)).any(serves_it);
    !is_backend && Stage::of(&refused.id, &refused.value) >= Stage::Workloads
}
