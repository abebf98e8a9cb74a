//! Custom resources whose operators build the pods, and take single pod fields in place of a pod spec.

use std::collections::BTreeSet;

use weft_sdk::{Identity, Object, Result, Value, context, escape};

/// A field of a pod that a custom resource may have too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    NodeSelector,
    Tolerations,
    ImagePullSecrets,
    PriorityClassName,
    Env,
}

/// Those that only something with pods has. Containers have an `env` as well.
const TELLING: [Field; 4] =
    [Field::NodeSelector, Field::Tolerations, Field::ImagePullSecrets, Field::PriorityClassName];

impl Field {
    pub fn key(self) -> &'static str {
        match self {
            Self::NodeSelector => "nodeSelector",
            Self::Tolerations => "tolerations",
            Self::ImagePullSecrets => "imagePullSecrets",
            Self::PriorityClassName => "priorityClassName",
            Self::Env => "env",
        }
    }

    /// Whether the schema has it at `place`, in the shape that it has in a pod. `None` if the schema does not say.
    pub fn is_in_schema(self, kind: &Identity, place: &str) -> Result<Option<bool>> {
        let api_version = format!("{}/{}", kind.group, kind.version);
        let has =
            |within: &str| context::has_field(&api_version, &kind.kind, &format!("{place}/{}{within}", self.key()));
        // A `nodeSelector` is often a label selector, or a list of them, and `imagePullSecrets` a list of strings.
        let within = match self {
            Self::NodeSelector => "/any-label",
            Self::Tolerations => "/0/effect",
            Self::ImagePullSecrets => "/0/name",
            Self::PriorityClassName => "",
            Self::Env => "/0/value",
        };
        Ok(match has("")? {
            Some(true) => Some(has(within)? != Some(false) && has("/0/matchLabels")? != Some(true)),
            other => other,
        })
    }
}

/// Pointers to the maps from which an operator builds pods, apart from whole pod specs.
pub fn places(object: &Object) -> Result<BTreeSet<String>> {
    let (kind, pod_specs) = (object.identity(), object.pod_specs());
    let mut places = BTreeSet::new();
    // A custom resource's group has a dot. A CRD only describes such fields.
    if !kind.group.contains('.') || kind.group == "apiextensions.k8s.io" {
        return Ok(places);
    }
    let Some(spec) = object.get::<Value>("/spec")?.filter(Value::is_object) else { return Ok(places) };
    let count_fields = |place: &str| -> Result<usize> {
        let found = TELLING.iter().map(|field| Ok(usize::from(field.is_in_schema(&kind, place)? == Some(true))));
        found.sum()
    };
    let mut signs = Vec::new();
    find_signs(&spec, "/spec", &pod_specs, &mut signs);
    for sign in &signs {
        let mut place = sign.as_str();
        while place != "/spec" && count_fields(place)? == 0 {
            place = place.rsplit_once('/').map_or("/spec", |(parent, _)| parent);
        }
        // An image beside a pod template is for that template's pods.
        if count_fields(place)? > 0 || pod_specs.is_empty() {
            places.insert(place.into());
        }
    }
    // With no image named, one field is too little: a network policy has a `nodeSelector`.
    if pod_specs.is_empty() && count_fields("/spec")? > 1 {
        places.insert("/spec".into());
    }
    Ok(places)
}

/// Finds the maps outside pod specs that name an image, or have a field that only pods need.
fn find_signs(node: &Value, at: &str, pod_specs: &[String], found: &mut Vec<String>) {
    if pod_specs.iter().any(|spec| spec == at) {
        return;
    }
    let keys = ["image", "imageName", "imagePullSecrets", "priorityClassName", "tolerations"];
    if keys.iter().any(|key| !node[key].is_null()) {
        found.push(at.into());
    }
    let keyed = node.as_object().into_iter().flatten().map(|(key, child)| (escape(key), child));
    let listed = node.as_array().into_iter().flatten().enumerate().map(|(index, child)| (index.to_string(), child));
    for (segment, child) in keyed.chain(listed).filter(|(_, child)| child.is_object() || child.is_array()) {
        find_signs(child, &format!("{at}/{segment}"), pod_specs, found);
    }
}
