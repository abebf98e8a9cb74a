//! The objects that a pipeline produced, and the record of what each step did to them.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::StepReport;
use crate::manifest::{Object, ObjectId};
use crate::plugin::{Entry, Set};
use crate::report::Reporter;

/// The objects that came out of a pipeline.
#[derive(Clone)]
pub struct Rendered {
    pub(crate) set: Set,
    pub(crate) steps: Vec<StepReport>,
    /// Kept only for a check.
    pub(crate) checkpoints: Vec<Checkpoint>,
}

/// The entries as a step found them.
#[derive(Clone)]
pub struct Checkpoint {
    pub next_step: Arc<str>,
    pub entries: Vec<Arc<Entry>>,
}

/// One thing that a step did to an object.
#[derive(Serialize)]
pub struct Explanation {
    #[serde(skip)]
    pub object: ObjectId,
    pub step: Arc<str>,
    /// `add`, `edit`, `discard` or `recreate`.
    pub action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Rendered {
    /// Objects that no step has run on yet.
    pub(crate) fn of(set: Set) -> Self {
        Self { set, steps: Vec::new(), checkpoints: Vec::new() }
    }

    /// The objects, in input order, followed by those that plugins added.
    pub fn into_objects(self) -> Vec<Object> {
        let kept = self.set.entries.into_iter().filter(|entry| entry.discarded_by.is_none());
        kept.map(|entry| Arc::unwrap_or_clone(entry).object).collect()
    }

    /// The journal, object by object, with Secret values masked wherever a step put them.
    pub(crate) fn explain(&self, reporter: &Reporter) -> Vec<Explanation> {
        self.set.entries.iter().flat_map(|entry| explain(entry, reporter)).collect()
    }

    /// The objects that a step says cannot be updated in place, each with the reason.
    pub(crate) fn recreates(&self) -> impl Iterator<Item = (&ObjectId, &str)> {
        self.set.present().filter_map(|(_, entry)| Some((&entry.object.id, entry.recreate.as_ref()?.1.as_str())))
    }
}

fn explain(entry: &Entry, reporter: &Reporter) -> Vec<Explanation> {
    let bare = |step: &Arc<str>, action| Explanation {
        object: entry.object.id.clone(),
        step: step.clone(),
        action,
        field: None,
        old: None,
        new: None,
        reason: None,
    };
    let redacted = |value: &Option<Value>| {
        let mut value = value.clone()?;
        reporter.redact_value(&mut value);
        Some(value)
    };
    let added = entry.added_by.iter().map(|step| bare(step, "add"));
    let edits = entry.edits.iter().map(|edit| Explanation {
        field: Some(edit.change.path.pointer().to_string()),
        old: redacted(&edit.change.old),
        new: redacted(&edit.change.new),
        ..bare(&edit.step, "edit")
    });
    let recreated = entry
        .recreate
        .iter()
        .map(|(step, reason)| Explanation { reason: Some(reporter.redact(reason)), ..bare(step, "recreate") });
    added.chain(edits).chain(recreated).chain(entry.discarded_by.iter().map(|step| bare(step, "discard"))).collect()
}
