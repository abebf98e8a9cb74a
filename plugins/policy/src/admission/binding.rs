//! A ValidatingAdmissionPolicyBinding.

use serde::Deserialize;
use weft_sdk::Value as Json;

use super::matching::{Match, MatchResources};
use super::policy::read_spec;
use super::selector::Selector;
use crate::documents::name_of;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Binding {
    #[serde(skip)]
    pub name: String,
    pub policy_name: String,
    pub param_ref: Option<ParamRef>,
    #[serde(default, rename = "matchResources")]
    pub resources: MatchResources,
    #[serde(rename = "validationActions")]
    pub actions: Vec<Action>,
}

#[derive(Deserialize)]
pub enum Action {
    Deny,
    Warn,
    Audit,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ParamRef {
    pub name: Option<String>,
    pub namespace: Option<String>,
    selector: Option<Selector>,
    #[serde(default)]
    pub parameter_not_found_action: NotFoundAction,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
pub enum NotFoundAction {
    Allow,
    #[default]
    Deny,
}

impl Binding {
    pub fn read(name: &str, spec: &Json) -> Result<Self, String> {
        let mut binding = Self { name: name.into(), ..read_spec(spec)? };
        if binding.actions.is_empty() {
            return Err("spec.validationActions is empty; name `Deny`, `Warn` or `Audit`".into());
        }
        if let Some(wanted) = &mut binding.param_ref {
            wanted.name.take_if(|name| name.is_empty());
            wanted.namespace.take_if(|namespace| namespace.is_empty());
            if wanted.name.is_some() == wanted.selector.is_some() {
                return Err("spec.paramRef needs either `name` or `selector`".into());
            }
        }
        binding.resources.check().map_err(|problem| format!("spec.matchResources.{problem}"))?;
        Ok(binding)
    }
}

impl ParamRef {
    /// By its name or its labels. Its namespace is the caller's concern.
    pub fn selects(&self, param: &Json) -> bool {
        match &self.selector {
            Some(selector) => selector.matches(|key| Ok(param["metadata"]["labels"][key].as_str())) == Match::Yes,
            None => self.name.as_deref() == Some(name_of(param)),
        }
    }
}
