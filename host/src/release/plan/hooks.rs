//! Helm's hooks, as `helm template` prints them.

use anyhow::{Context, Result};

use crate::manifest::Object;
use crate::manifest::fields::{Fields, HOOK};
use crate::release::store::record::Operation;

const OPERATIONS: [Operation; 4] = [Operation::Install, Operation::Upgrade, Operation::Rollback(0), Operation::Delete];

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

/// Whether any of these objects is a hook that a delete runs.
pub fn has_delete_hooks<'a>(objects: impl IntoIterator<Item = &'a Object>) -> bool {
    objects.into_iter().filter_map(|object| Hook::of(object).ok()?).any(|hook| hook.runs_in(Operation::Delete))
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

    pub fn runs(&self, moment: Moment, operation: Operation) -> bool {
        self.events.iter().any(|event| is_event(event, moment, operation))
    }

    pub fn runs_in(&self, operation: Operation) -> bool {
        self.runs(Moment::Before, operation) || self.runs(Moment::After, operation)
    }

    /// False for a test, and for events that Helm itself does not know.
    pub fn ever_runs(&self) -> bool {
        OPERATIONS.into_iter().any(|operation| self.runs_in(operation))
    }

    pub fn runs_only_in_a_delete(&self) -> bool {
        OPERATIONS.into_iter().all(|operation| self.runs_in(operation) == (operation == Operation::Delete))
    }

    pub fn unknown_events(&self) -> impl Iterator<Item = &String> {
        let is_known = |event: &str| {
            let is_of = |operation| {
                [Moment::Before, Moment::After].into_iter().any(|moment| is_event(event, moment, operation))
            };
            OPERATIONS.into_iter().any(is_of) || matches!(event, "test" | "test-success" | "test-failure")
        };
        self.events.iter().filter(move |event| !is_known(event))
    }
}

/// Whether `event` is Helm's name for this moment of this operation, such as `pre-install`.
fn is_event(event: &str, moment: Moment, operation: Operation) -> bool {
    let name = match operation {
        Operation::Install => "install",
        Operation::Upgrade => "upgrade",
        Operation::Rollback(_) => "rollback",
        Operation::Delete => "delete",
    };
    event.strip_prefix(if moment == Moment::Before { "pre-" } else { "post-" }) == Some(name)
}
