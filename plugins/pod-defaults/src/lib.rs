mod restricted;

use std::collections::BTreeMap;

use weft_sdk::serde_json::Map;
use weft_sdk::{Needs, Object, Plugin, Result, Value, escape, json, metadata};

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct PodDefaults {
    /// Node labels, each where the pod does not select by that key.
    node_selector: BTreeMap<String, String>,
    /// Tolerations, each where the pod has none for that key and effect.
    tolerations: Vec<Map<String, Value>>,
    /// For pods that name no class.
    priority_class_name: Option<String>,
    /// The names of pull Secrets.
    image_pull_secrets: Vec<PullSecret>,
    /// Variables for every container that does not set them: a map, or a list as in a container.
    env: Option<Env>,
    /// Whether to fill in what the `restricted` Pod Security Standard asks for.
    restricted: bool,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum PullSecret {
    Name(String),
    Reference { name: String },
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Env {
    Map(BTreeMap<String, String>),
    List(Vec<Variable>),
}

#[derive(Clone, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(inline)]
struct Variable {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_from: Option<Map<String, Value>>,
}

impl Plugin for PodDefaults {
    fn needs(&self) -> Result<Needs> {
        metadata::check_labels(&self.node_selector)?;
        Ok(Needs::default().write(["pod-spec"]))
    }

    fn visit(&self, object: &Object) -> Result<()> {
        for spec in object.pod_specs() {
            for (key, value) in &self.node_selector {
                object.set_default(&format!("{spec}/nodeSelector/{}", escape(key)), value)?;
            }
            let tolerations = self.tolerations.iter().map(|toleration| json!(toleration));
            append_missing(object, &format!("{spec}/tolerations"), tolerations, &["key", "effect"])?;
            let secrets = self
                .image_pull_secrets
                .iter()
                .map(|(PullSecret::Name(name) | PullSecret::Reference { name })| json!({"name": name}));
            append_missing(object, &format!("{spec}/imagePullSecrets"), secrets, &["name"])?;
            if let Some(class) = &self.priority_class_name {
                object.set_default(&format!("{spec}/priorityClassName"), class)?;
            }
            if self.restricted {
                restricted::apply(object, &spec)?;
            }
        }
        self.add_variables(object)
    }
}

impl PodDefaults {
    /// They go first, since `$(VAR)` in a container's own entries sees only those before it.
    fn add_variables(&self, object: &Object) -> Result<()> {
        let variable = |(name, value): (&String, &String)| Variable {
            name: name.clone(),
            value: Some(value.clone()),
            value_from: None,
        };
        let variables: Vec<Variable> = match &self.env {
            None => return Ok(()),
            Some(Env::Map(map)) => map.iter().map(variable).collect(),
            Some(Env::List(list)) => list.clone(),
        };
        for container in object.containers()? {
            let own: Vec<Value> = container.get("/env")?.unwrap_or_default();
            let missing = variables.iter().filter(|variable| !own.iter().any(|own| own["name"] == *variable.name));
            for (index, variable) in missing.enumerate() {
                object.insert(&container.pointer(&format!("/env/{index}")), variable)?;
            }
        }
        Ok(())
    }
}

/// Appends each item unless the list has one that agrees with it in these keys.
fn append_missing(object: &Object, at: &str, items: impl Iterator<Item = Value>, keys: &[&str]) -> Result<()> {
    let own: Vec<Value> = object.get(at)?.unwrap_or_default();
    let mut missing = items.filter(|item| !own.iter().any(|own| keys.iter().all(|key| own[key] == item[key])));
    missing.try_for_each(|item| object.set(&format!("{at}/-"), item))
}

weft_sdk::export!(PodDefaults);
