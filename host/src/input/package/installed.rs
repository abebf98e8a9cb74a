//! What a revision records about its package. These types are stored in release records and saved plans.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::Object;
use crate::redact;
use crate::report::Reporter;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    pub name: String,
    pub version: String,
    pub profile: Option<String>,
    /// The value of each parameter, by name. A dependency's parameters have the key `PACKAGE/PARAMETER`.
    pub settings: BTreeMap<String, Setting>,
    /// Strings that template filters such as `b64encode` derived from secret values. They are masked too.
    pub encoded_secrets: Vec<String>,
    /// Whatever else templates made from secret values. It is masked, and is no reason for a new revision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub derived_secrets: Vec<String>,
    /// In dependency order: a component comes after those that it depends on.
    pub components: Vec<Component>,
    /// The component of each of the revision's objects, run-length encoded as `(component, number of objects)`.
    pub placement: Vec<(Option<Arc<str>>, usize)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setting {
    pub value: Value,
    pub immutable: bool,
    pub secret: bool,
    /// The parameter's default at the time.
    pub default: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Component {
    /// A dependency's component is called `PARENT/NAME`, where `PARENT` is the component that includes the dependency.
    pub name: Arc<str>,
    pub depends_on: Vec<Arc<str>>,
    /// The length of the longest chain of components that it depends on.
    pub depth: u32,
    /// Why Weft leaves this component out: `--skip` or `unlessApi`. If set, its objects are retained and not pruned.
    pub handed_over: Option<String>,
}

/// A parameter whose value differs from the last revision's. A secret one's values are masked.
#[derive(Serialize)]
pub struct ValueChange {
    pub name: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl Setting {
    pub fn shown(&self) -> Value {
        if self.secret { redact::MASK.into() } else { self.value.clone() }
    }
}

impl Installed {
    /// The error message if `new` would change the value of an immutable parameter.
    pub fn objection(&self, key: &str, new: &Setting) -> Option<String> {
        let pinned = self.settings.get(key).filter(|last| new.immutable && last.value != new.value)?;
        let (old, new) = if new.secret { (redact::MASK.into(), new.shown()) } else { (pinned.shown(), new.shown()) };
        Some(format!("`{key}` is immutable: it is {old}, and cannot become {new}"))
    }

    pub fn component(&self, name: &str) -> Option<&Component> {
        self.components.iter().find(|component| *component.name == *name)
    }

    /// The components that `--skip` or `unlessApi` left out, each with the reason.
    pub fn left_out(&self) -> impl Iterator<Item = (&str, &str)> {
        self.components.iter().filter_map(|component| Some((&*component.name, component.handed_over.as_deref()?)))
    }

    /// Why `--skip` or `unlessApi` left out this component, or the dependency that it belongs to.
    pub fn handed_over(&self, name: &str) -> Option<&str> {
        let holds_it = |component: &&Component| {
            name.strip_prefix(&*component.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.components.iter().filter(holds_it).find_map(|component| component.handed_over.as_deref())
    }

    /// Whether the component `name` depends on `other`, directly or through other components.
    pub fn waits_for(&self, name: &str, other: &str) -> bool {
        let mut dependents = vec![other];
        for component in &self.components {
            if component.depends_on.iter().any(|needed| dependents.contains(&&**needed)) {
                dependents.push(&*component.name);
            }
        }
        dependents[1..].contains(&name)
    }

    pub fn note_placement<'a>(&mut self, objects: impl Iterator<Item = &'a Object>) {
        let components: Vec<&Option<Arc<str>>> = objects.map(|object| &object.component).collect();
        self.placement =
            components.chunk_by(|one, other| one == other).map(|run| (run[0].clone(), run.len())).collect();
    }

    pub fn placed_count(&self) -> usize {
        self.placement.iter().fold(0, |total, (_, count)| total.saturating_add(*count))
    }

    /// The component of each object in turn.
    pub fn placed(&self) -> impl Iterator<Item = Option<Arc<str>>> {
        self.placement.iter().flat_map(|(component, count)| std::iter::repeat_n(component.clone(), *count))
    }

    /// Makes sure that the secret values of `other` are masked too, when some objects come from it.
    pub fn remember_secrets_of(&mut self, other: &Self) {
        let is_new =
            |(name, setting): &(&String, &Setting)| setting.secret && self.settings.get(*name) != Some(setting);
        let mut values: Vec<&Value> = other.settings.iter().filter(is_new).map(|(_, setting)| &setting.value).collect();
        let mut texts = other.encoded_secrets.clone();
        while let Some(value) = values.pop() {
            match value {
                Value::Array(items) => values.extend(items),
                Value::Object(map) => values.extend(map.values()),
                scalar => texts.push(crate::manifest::as_text(scalar)),
            }
        }
        for text in texts {
            if !self.encoded_secrets.contains(&text) {
                self.encoded_secrets.push(text);
            }
        }
        self.derived_secrets.extend(other.derived_secrets.iter().cloned());
        self.derived_secrets.sort_unstable();
        self.derived_secrets.dedup();
    }

    /// Whether the placement covers exactly so many objects, and names only listed components. An apply goes component
    /// by component, so it would pass over an object of any other.
    pub fn places(&self, objects: usize) -> bool {
        let mut named = self.placement.iter().filter_map(|(component, _)| component.as_deref());
        self.placed_count() == objects && named.all(|name| self.component(name).is_some())
    }

    pub fn learn_secrets(&self, reporter: &Reporter) {
        reporter.learn_secret_value(&self.encoded_secrets.as_slice().into());
        reporter.learn_secret_value(&self.derived_secrets.as_slice().into());
        for setting in self.settings.values().filter(|setting| setting.secret) {
            reporter.learn_secret_value(&setting.value);
        }
    }

    pub fn changes_since(&self, last: Option<&Self>, reporter: &Reporter) -> Vec<ValueChange> {
        let old = |name: &str| last.and_then(|last| last.settings.get(name));
        let dropped =
            last.into_iter().flat_map(|last| last.settings.keys()).filter(|name| !self.settings.contains_key(*name));
        let change = |name: &String| {
            let sides = [old(name), self.settings.get(name)];
            let is_secret = sides.iter().flatten().any(|setting| setting.secret);
            let [old, new] = sides.map(|side| {
                let mut value =
                    side.map(|setting| if is_secret { redact::MASK.into() } else { setting.value.clone() })?;
                reporter.redact_value(&mut value);
                Some(value)
            });
            let [before, after] = sides.map(|side| side.map(|setting| &setting.value));
            (before != after).then(|| ValueChange { name: name.clone(), old, new })
        };
        self.settings.keys().chain(dropped).filter_map(change).collect()
    }
}
