use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::glue::host::plan;
use crate::glue::host::types::Severity;
use crate::{Identity, Plugin, Result, Snapshot};

/// A plugin that reads the finished plan, and may refuse it.
///
/// ```
/// use weft_sdk::{Plan, Plugin, Result, Review};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct OneRegistry {
///     prefix: String,
/// }
///
/// impl Plugin for OneRegistry {}
///
/// impl Review for OneRegistry {
///     fn review(&self, plan: &Plan) -> Result<()> {
///         for change in &plan.changes {
///             for image in change.new_images().iter().filter(|image| !image.starts_with(&self.prefix)) {
///                 change.error("", format!("`{image}` is not from {}", self.prefix));
///             }
///         }
///         Ok(())
///     }
/// }
///
/// weft_sdk::export!(OneRegistry);
/// ```
pub trait Review: Plugin {
    /// Reports findings. [`Change::error`] and [`context::error`](crate::context::error) refuse the plan.
    fn review(&self, plan: &Plan) -> Result<()>;
}

/// What Weft is about to do.
#[derive(Debug)]
#[non_exhaustive]
pub struct Plan {
    /// What it does with the release.
    pub operation: Operation,
    /// One for each object that the step selects, whether or not it changes.
    pub changes: Vec<Change>,
}

/// What a plan does with the release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// No revision has succeeded yet.
    Install,
    /// It applies a new input.
    Upgrade,
    /// It returns to an earlier revision.
    Rollback,
    /// It deletes the release.
    Delete,
    /// A controller repairs drift.
    Repair,
    /// One that only a later Weft has.
    Other,
}

/// What a plan does with one object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// It does not exist yet.
    Create,
    /// It is changed in place.
    Update,
    /// It is deleted, and created again.
    Recreate,
    /// It is no longer wanted.
    Delete,
    /// It is no longer wanted, but stays.
    Retain,
    /// It is as it should be.
    Unchanged,
    /// It cannot be applied, and so neither can the plan.
    Blocked,
    /// One that only a later Weft has.
    Other,
}

/// One changed field. A Secret's values are `***` without the `secrets` grant.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct FieldChange {
    /// The field, as a JSON pointer.
    pub path: String,
    /// `None` if the field is added.
    pub old: Option<Value>,
    /// `None` if the field is removed.
    pub new: Option<Value>,
}

/// One object's part in a plan.
#[derive(Debug)]
pub struct Change(plan::Change);

impl Plan {
    pub(crate) fn read() -> Self {
        let operation = match plan::operation().as_str() {
            "install" => Operation::Install,
            "upgrade" => Operation::Upgrade,
            "rollback" => Operation::Rollback,
            "delete" => Operation::Delete,
            "repair" => Operation::Repair,
            _ => Operation::Other,
        };
        Self { operation, changes: plan::changes().into_iter().map(Change).collect() }
    }
}

impl Change {
    /// What names the object.
    pub fn identity(&self) -> Identity {
        self.0.identity().into()
    }

    /// What is done with it.
    pub fn action(&self) -> Action {
        match self.0.action().as_str() {
            "create" => Action::Create,
            "update" => Action::Update,
            "recreate" => Action::Recreate,
            "delete" => Action::Delete,
            "retain" => Action::Retain,
            "unchanged" => Action::Unchanged,
            "blocked" => Action::Blocked,
            _ => Action::Other,
        }
    }

    /// Whether the plan runs the object as a hook, which is created or recreated each time.
    pub fn is_hook(&self) -> bool {
        self.0.is_hook()
    }

    /// The fields that change.
    pub fn fields(&self) -> Result<Vec<FieldChange>> {
        Ok(serde_json::from_str(&self.0.fields())?)
    }

    /// The object as the pipeline made it; `None` if it has left the release.
    pub fn desired(&self) -> Option<Snapshot> {
        self.0.desired().map(Snapshot)
    }

    /// The object as it is now; `None` if it does not exist yet.
    pub fn live(&self) -> Option<Snapshot> {
        self.0.live().map(Snapshot)
    }

    /// The images that the desired object uses and the live one does not, sorted.
    pub fn new_images(&self) -> Vec<String> {
        self.0.new_images()
    }

    /// Reports something worth knowing about the field at a pointer.
    pub fn info(&self, at: &str, message: impl AsRef<str>) {
        self.0.report(Severity::Info, at, message.as_ref());
    }

    /// Reports a warning about the field at a pointer.
    pub fn warn(&self, at: &str, message: impl AsRef<str>) {
        self.0.report(Severity::Warning, at, message.as_ref());
    }

    /// Refuses the plan, because of the field at a pointer. An empty pointer is the whole object.
    pub fn error(&self, at: &str, message: impl AsRef<str>) {
        self.0.report(Severity::Error, at, message.as_ref());
    }
}

/// Whether labels match a label selector, such as `tier=web,env in (a,b)`. A malformed selector is an error.
pub fn matches_labels(selector: &str, labels: &BTreeMap<String, String>) -> Result<bool> {
    Ok(plan::matches_labels(selector, &serde_json::to_string(labels)?)?)
}
