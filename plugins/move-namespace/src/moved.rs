//! What moves, as far as a reference needs to know.

use std::collections::BTreeMap;

use weft_sdk::Value;

#[derive(Default)]
pub struct Moved {
    /// The labels of each object, by its name and then by its kind, as `Kind.group`.
    objects: BTreeMap<String, BTreeMap<String, Value>>,
    /// The labels of pods and pod templates.
    pub pods: Vec<Value>,
    /// How the names of the claims that StatefulSets make begin. An ordinal follows.
    pub claim_stems: Vec<String>,
    /// The Namespace itself is renamed, so nothing is meant to stay in it.
    pub has_namespace: bool,
    /// The kind of params that each admission policy of the input takes, by the policy's kind and name.
    pub param_kinds: BTreeMap<(String, String), String>,
}

pub fn kind_name(kind: &str, group: &str) -> String {
    if group.is_empty() { kind.into() } else { format!("{kind}.{group}") }
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

impl Moved {
    pub fn insert(&mut self, kind: String, name: String, labels: Value) {
        self.objects.entry(name).or_default().entry(kind).or_insert(labels);
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    pub fn has(&self, kind: &str, name: &str) -> bool {
        let is_made = || {
            let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
            stem != name && self.claim_stems.iter().any(|known| known == stem)
        };
        self.kinds_named(name).any(|known| known == kind) || kind == "PersistentVolumeClaim" && is_made()
    }

    pub fn kinds_named(&self, name: &str) -> impl Iterator<Item = &str> {
        self.objects.get(name).into_iter().flat_map(|kinds| kinds.keys().map(String::as_str))
    }

    pub fn kinds_matching(&self, selector: &Value) -> impl Iterator<Item = &str> {
        let all = self.objects.values().flatten();
        all.filter(|(_, labels)| matches(selector, labels)).map(|(kind, _)| kind.as_str())
    }

    /// Whether a selector singles out pods that move. One that takes any pod, or only rules some out, does not.
    pub fn has_pods(&self, selector: &Value) -> bool {
        !matches(selector, &Value::Null) && self.pods.iter().any(|labels| matches(selector, labels))
    }
}

fn matches(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let label = &labels[expression["key"].as_str().unwrap_or_default()];
        let is_listed = expression["values"].as_array().is_some_and(|values| values.contains(label));
        match expression["operator"].as_str() {
            Some("In") => is_listed,
            Some("NotIn") => !is_listed,
            Some("Exists") => !label.is_null(),
            _ => label.is_null(),
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && selector["matchExpressions"].as_array().into_iter().flatten().all(holds)
}
