//! Helm's hooks, as `helm template` prints them.

use anyhow::{Context, Result};

use crate::manifest::Object;
use crate::manifest::fields::{Fields, HOOK};

const OCCASIONS: [&str; 4] = ["install", "upgrade", "rollback", "delete"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

#[derive(Debug, Clone)]
pub struct Hook {
    pub events: Vec<String>,
    pub weight: i64,
    pub delete_on_success: bool,
    pub delete_on_failure: bool,
}

impl Hook {
    /// `None` for an ordinary object.
    pub fn of(object: &Object) -> Result<Option<Self>> {
        let list = |key: &str| -> Vec<String> {
            object
                .value
                .annotation(key)
                .into_iter()
                .flat_map(|list| list.split(','))
                .map(|item| item.trim().to_lowercase())
                .collect()
        };
        let (events, policies) = (list(HOOK), list("helm.sh/hook-delete-policy"));
        if events.is_empty() {
            return Ok(None);
        }
        let weight = object.value.annotation("helm.sh/hook-weight").map_or(Ok(0), |weight| weight.trim().parse());
        Ok(Some(Self {
            events,
            weight: weight.with_context(|| {
                format!("{} ({}): `helm.sh/hook-weight` must be a whole number", object.id, object.origin)
            })?,
            delete_on_success: policies.iter().any(|policy| policy == "hook-succeeded"),
            delete_on_failure: policies.iter().any(|policy| policy == "hook-failed"),
        }))
    }

    /// `occasion` is `install`, `upgrade`, `rollback` or `delete`.
    pub fn runs(&self, moment: Moment, occasion: &str) -> bool {
        let prefix = if moment == Moment::Before { "pre-" } else { "post-" };
        self.events.iter().any(|event| event.strip_prefix(prefix) == Some(occasion))
    }

    pub fn runs_on(&self, occasion: &str) -> bool {
        self.runs(Moment::Before, occasion) || self.runs(Moment::After, occasion)
    }

    /// False for a test, and for events that Helm itself does not know.
    pub fn ever_runs(&self) -> bool {
        OCCASIONS.iter().any(|occasion| self.runs_on(occasion))
    }

    pub fn unknown_events(&self) -> impl Iterator<Item = &String> {
        let is_known = |event: &str| match event.split_once('-') {
            Some(("pre" | "post", occasion)) => OCCASIONS.contains(&occasion),
            _ => matches!(event, "test" | "test-success" | "test-failure"),
        };
        self.events.iter().filter(move |event| !is_known(event))
    }
}
