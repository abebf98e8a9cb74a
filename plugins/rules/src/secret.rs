//! The host leaves a Secret's values out for a step with no `secrets` grant. No rule may take them for missing.

use weft_cel::{Map, Value};

use crate::path::{Path, Step};

const VALUES: [&str; 2] = ["data", "stringData"];
/// The annotations in which other tools keep a copy of the values.
const COPIES: [&str; 4] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "openshift.io/token-secret.value",
];
pub const REFUSAL: &str = "this step may not read a Secret's values; give it `allow: {secrets: true}`, or keep \
                           Secrets from the rule with `kinds`";

/// How a path relates to what would be hidden, if the object is a Secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exposure {
    Visible,
    HoldsHidden,
    Hidden,
}

pub fn exposure(at: &Path) -> Exposure {
    let key = |depth: usize| {
        at.0.get(depth).map(|step| match step {
            Step::Key(key) => key.as_str(),
            Step::Index(_) => "",
        })
    };
    match (key(0), key(1), key(2)) {
        (Some(field), ..) if VALUES.contains(&field) => Exposure::Hidden,
        (Some("metadata"), Some("annotations"), Some(key)) if COPIES.contains(&key) => Exposure::Hidden,
        (None, ..) | (Some("metadata"), None | Some("annotations"), None) => Exposure::HoldsHidden,
        _ => Exposure::Visible,
    }
}

/// Makes an expression fail if it asks the part of a Secret at `at` for something hidden.
///
/// The annotations can still be listed, without the copies. They are not what a rule about annotations is after.
pub fn conceal(at: &Path, value: Value) -> Value {
    let (Value::Map(map), Exposure::HoldsHidden) = (&value, exposure(at)) else { return value };
    let mut map = Map::clone(map);
    for key in ["metadata", "annotations"] {
        if let Some(inner) = map.get(key).cloned() {
            map.insert(key, conceal(&at.join(key), inner));
        }
    }
    let at = at.clone();
    map.doubt(move |key| {
        key.map_or(at.is_root(), |key| exposure(&at.join(key)) == Exposure::Hidden).then(|| REFUSAL.into())
    });
    map.into()
}
