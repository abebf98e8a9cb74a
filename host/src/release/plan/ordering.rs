//! The annotations by which a manifest asks for a place in the order: Argo CD's sync wave, and `depends-on`.

use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, ObjectId};

pub const WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
/// How other tools' annotations for order begin.
const NOT_HONOURED: [&str; 5] = [
    "kapp.k14s.io/change-rule",
    "werf.io/weight",
    "werf.io/deploy-dependency",
    "helm.sh/depends-on",
    "config.kubernetes.io/apply-time-mutation",
];

/// The error is text that is no whole number. Argo CD puts such an object in wave 0.
pub fn wave(object: &Value) -> Result<i64, &str> {
    object.annotation(WAVE).map_or(Ok(0), |text| text.trim().parse().map_err(|_| text))
}

/// Each object that it names, or the text that names none.
pub fn dependencies(object: &Value) -> impl Iterator<Item = Result<ObjectId, &str>> {
    let references = object.annotation(DEPENDS_ON).into_iter().flat_map(|list| list.split(','));
    references.map(str::trim).filter(|reference| !reference.is_empty()).map(|reference| {
        let (group, namespace, kind, name) = match reference.split('/').collect::<Vec<_>>()[..] {
            [group, "namespaces", namespace, kind, name] => (group, Some(namespace.into()), kind, name),
            [group, kind, name] => (group, None, kind, name),
            _ => return Err(reference),
        };
        Ok(ObjectId { kind: GroupKind::new(group, kind), namespace, name: name.into() })
    })
}

/// The object's annotations by which another tool would order it.
pub fn not_honoured(object: &Value) -> impl Iterator<Item = &str> {
    let keys = object["metadata"]["annotations"].entries().map(|(key, _)| key.as_str());
    keys.filter(|key| NOT_HONOURED.iter().any(|start| key.starts_with(start)))
}
