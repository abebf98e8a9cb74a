//! A strategic merge patch, as kustomize takes it. The host does the merging.

use weft_sdk::serde_json::Map;
use weft_sdk::{Object, Result, Value, escape};

const DIRECTIVES: [&str; 4] = ["$patch", "$retainKeys", "$setElementOrder", "$deleteFromPrimitiveList"];

/// One patch, or the documents of a file.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Patches {
    One(Map<String, Value>),
    Many(Vec<Map<String, Value>>),
}

pub struct Strategic {
    /// The fields that say which objects it is for, by their pointers.
    target: Vec<(&'static str, Value)>,
    changes: Map<String, Value>,
}

impl Patches {
    pub fn parse(&self) -> Result<Vec<Strategic>> {
        let patches = match self {
            Self::One(patch) => std::slice::from_ref(patch),
            Self::Many(patches) => patches,
        };
        patches.iter().map(Strategic::new).collect()
    }
}

impl Strategic {
    fn new(patch: &Map<String, Value>) -> Result<Self> {
        if let Some((key, meant)) = directives_in(patch).into_iter().find(|(key, meant)| name_of(key) != *meant) {
            return Err(format!("`{key}` is no directive; did you mean `{meant}`?").into());
        }
        if patch.contains_key("op") && patch.contains_key("path") {
            return Err("this is a JSON Patch; give it as `json`, and not as `strategic`".into());
        }
        let mut changes = patch.clone();
        let mut target = vec![("/apiVersion", changes.remove("apiVersion")), ("/kind", changes.remove("kind"))];
        if let Some(Value::Object(metadata)) = changes.get_mut("metadata") {
            target.push(("/metadata/name", metadata.remove("name")));
            target.push(("/metadata/namespace", metadata.remove("namespace")));
            if metadata.is_empty() {
                changes.remove("metadata");
            }
        }
        if changes.contains_key("$retainKeys") || changes.get("$patch").is_some_and(|directive| directive == "replace")
        {
            return Err("a patch cannot replace a whole object; put the directive in the field to replace".into());
        }
        Ok(Self { target: target.into_iter().filter_map(|(at, value)| Some((at, value?))).collect(), changes })
    }

    pub fn discards(&self) -> bool {
        self.changes.get("$patch").is_some_and(|directive| directive == "delete")
    }

    pub fn writes(&self) -> Vec<String> {
        if self.discards() { Vec::new() } else { places("", &self.changes) }
    }

    /// What it says of its objects, for a message.
    pub fn describe_target(&self) -> String {
        let fields =
            self.target.iter().map(|(at, value)| format!("{} {value}", at.rsplit('/').next().unwrap_or_default()));
        fields.collect::<Vec<_>>().join(", ")
    }

    /// An object with no namespace is in whichever one it will be applied to, so it matches any.
    pub fn is_for(&self, object: &Object) -> Result<bool> {
        for (at, wanted) in &self.target {
            if object.get::<Value>(at)?.is_some_and(|value| value != *wanted) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn apply(&self, object: &Object) -> Result<()> {
        if self.discards() { object.discard() } else { object.merge("", &self.changes) }
    }
}

fn name_of(key: &str) -> &str {
    key.split('/').next().unwrap_or_default()
}

/// Each key that is a directive or a slip away from one, with that directive. Others that start with `$` can be data.
pub fn directives_in(patch: &Map<String, Value>) -> Vec<(&str, &'static str)> {
    let mut found = Vec::new();
    for (key, value) in patch {
        let name = name_of(key).to_lowercase();
        let is_near = |directive: &&str| strsim::osa_distance(&name, &directive.to_lowercase()) <= 2;
        if key.starts_with('$') {
            found.extend(DIRECTIVES.into_iter().find(is_near).map(|directive| (key.as_str(), directive)));
        }
        let children = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        found.extend(children.iter().filter_map(Value::as_object).flat_map(directives_in));
    }
    found
}

fn places(parent: &str, patch: &Map<String, Value>) -> Vec<String> {
    let under = |(key, value): (&String, &Value)| match (key.split_once('/'), value) {
        (Some((directive, list)), _) if DIRECTIVES.contains(&directive) => vec![format!("{parent}/{}", escape(list))],
        _ if DIRECTIVES.contains(&key.as_str()) => vec![parent.into()],
        // A disruption budget's selector is replaced whole.
        (_, Value::Object(map)) if !map.is_empty() && (parent, key.as_str()) != ("/spec", "selector") => {
            places(&format!("{parent}/{}", escape(key)), map)
        }
        _ => vec![format!("{parent}/{}", escape(key))],
    };
    patch.iter().flat_map(under).collect()
}
