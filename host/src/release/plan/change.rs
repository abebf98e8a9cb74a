//! What a plan says about one object.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use crate::error::Error;
use crate::manifest::fields::{Fields, LAST_APPLIED};
use crate::manifest::{FieldChange, FieldPath, ObjectId, Segment, diff, drop_server_fields, secret};
use crate::plugin::{Entry, FIELD_MANAGER};
use crate::redact::IMAGE;
use crate::release::marks;
use crate::release::ownership::managed_fields;
use crate::report::Reporter;

/// What an apply would do with an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// It cannot be applied, and so neither can the plan.
    Blocked,
    /// It is no longer wanted.
    Delete,
    /// It is deleted, and created again.
    Recreate,
    /// It is no longer wanted, but stays.
    Retain,
    /// It is changed in place.
    Update,
    /// It does not exist yet.
    Create,
    /// It is as it should be.
    Unchanged,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One object's part in a plan. It holds no Secret value.
#[derive(Debug, Clone)]
pub struct Change {
    pub(crate) id: ObjectId,
    pub(crate) api_version: String,
    pub(crate) action: Action,
    /// The part of a package that it belongs to.
    pub(crate) component: Option<Arc<str>>,
    /// Why it is blocked, retained or recreated.
    pub(crate) reason: Option<String>,
    /// If it is blocked, the same as a value.
    pub(crate) blocker: Option<Error>,
    pub(crate) fields: Vec<Field>,
    pub(crate) notes: Vec<String>,
    pub(crate) warnings: Vec<String>,
    /// Why the server has not checked it yet.
    pub(crate) unchecked: Option<String>,
    pub(crate) is_hook: bool,
    /// A step added the object, and no manifest has it.
    pub(crate) is_added: bool,
    pub(crate) restarts_pods: bool,
}

/// A changed field, with who is behind the change.
#[derive(Debug, Clone)]
pub struct Field {
    pub change: FieldChange,
    /// The steps that set this field or something under it, each with what it set, in the order that they ran.
    pub set_by: Vec<(FieldPath, Arc<str>)>,
    /// The field managers that lose it.
    pub taken_from: Vec<String>,
}

impl Change {
    /// The object.
    pub fn object(&self) -> &ObjectId {
        &self.id
    }

    /// What would be done with it.
    pub fn action(&self) -> Action {
        self.action
    }

    /// Why it is blocked, retained or recreated.
    pub fn reason(&self) -> Option<&str> {
        self.reason.as_deref()
    }

    pub(crate) fn new(id: &ObjectId, version: &str, action: Action) -> Self {
        let api_version = id.kind.api_version(version);
        Self {
            id: id.clone(),
            api_version,
            action,
            component: None,
            reason: None,
            blocker: None,
            fields: Vec::new(),
            notes: Vec::new(),
            warnings: Vec::new(),
            unchecked: None,
            is_hook: false,
            is_added: false,
            restarts_pods: false,
        }
    }

    pub(crate) fn set_action(&mut self, action: Action, reason: impl Into<String>) {
        (self.action, self.reason) = (action, Some(reason.into()));
    }

    pub(crate) fn block(&mut self, error: Error) {
        self.set_action(Action::Blocked, error.to_string());
        self.blocker = Some(error);
    }

    /// Why it is blocked, as an error that begins with the object.
    pub(crate) fn blocker(&self) -> Option<Error> {
        Some(self.blocker.clone()?.within(&self.id).about(&self.id))
    }

    pub(crate) fn alters_the_cluster(&self) -> bool {
        !matches!(self.action, Action::Unchanged | Action::Retain)
    }

    pub(crate) fn is_only_a_new_version(&self) -> bool {
        self.action == Action::Update && self.fields.iter().all(|field| is_version_label(&field.change))
    }

    /// Shows changes to the object that `entry` holds.
    pub(crate) fn show(&mut self, changes: Vec<FieldChange>, entry: &Entry, live: Option<&Value>) {
        // A step that added a new object gets a note. One that added an object which exists is behind all its changes.
        let mut adder = None;
        self.is_added = entry.added_by.is_some();
        match (&entry.added_by, live) {
            (Some(step), None) => self.notes.push(format!("added by step `{step}`")),
            (Some(step), Some(_)) => adder = Some((FieldPath::default(), step.clone())),
            (None, _) => {}
        }
        let field = |mut change: FieldChange| {
            let edits = entry
                .edits
                .iter()
                .filter(|edit| edit.change.path.contains(&change.path) || change.path.contains(&edit.change.path));
            let set_by = adder
                .clone()
                .into_iter()
                .chain(edits.map(|edit| (edit.change.path.clone(), edit.step.clone())))
                .collect();
            let owners = match live {
                Some(live) if change.old.is_some() => managed_fields::owners(live, &change.path),
                _ => Vec::new(),
            };
            let taken_from = owners.into_iter().filter(|owner| *owner != FIELD_MANAGER).map(Into::into).collect();
            if self.id.kind.is("Secret") {
                secret::mask(&mut change);
            } else if change.path.0.last().is_some_and(|last| last.is_key(LAST_APPLIED)) {
                change.old = change.old.map(|_| "(a copy of the object)".into());
            }
            Field { change, set_by, taken_from }
        };
        self.fields = changes.into_iter().map(field).collect();
    }

    /// Masks Secret values wherever else they have got to.
    pub(crate) fn redact(&mut self, reporter: &Reporter) {
        self.blocker = self.blocker.take().map(|error| reporter.masked(error));
        for text in self.reason.iter_mut().chain(&mut self.notes).chain(&mut self.warnings).chain(&mut self.unchecked) {
            *text = reporter.redact(text);
        }
        for Field { change, set_by, .. } in &mut self.fields {
            let is_an_image = change.path.0.last().is_some_and(|last| last.is_key(IMAGE));
            for value in change.old.iter_mut().chain(&mut change.new) {
                match value {
                    Value::String(image) if is_an_image => *image = reporter.redact_image(image),
                    _ => reporter.redact_value(value),
                }
            }
            for path in set_by.iter_mut().map(|(path, _)| path).chain([&mut change.path]) {
                for segment in &mut path.0 {
                    if let Segment::Key(name) | Segment::Item { name: Some(name), .. } = segment {
                        *name = reporter.redact_given(name);
                    }
                }
            }
        }
    }
}

pub fn is_version_label(change: &FieldChange) -> bool {
    [marks::VERSION, "helm.sh/chart"].iter().any(|key| change.path.is_within(&["metadata", "labels", key]))
}

/// Whether these changes to a workload replace its pods.
pub fn restarts_pods(id: &ObjectId, workload: &Value, changes: &[FieldChange]) -> bool {
    id.kind.is_any(&["Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "Rollout.argoproj.io"])
        && workload["spec"]["paused"] != true
        && workload["spec"]["updateStrategy"]["type"] != "OnDelete"
        && changes.iter().any(|change| change.path.is_within(&["spec", "template"]))
}

/// How two states of one object differ, apart from what the server keeps for itself.
pub fn between(live: &Value, result: &Value) -> Vec<FieldChange> {
    let [old, new] = [live, result].map(|object| {
        let mut object = object.clone();
        drop_server_fields(&mut object);
        // Otherwise the first label would show as a whole new map.
        for map in ["labels", "annotations"] {
            object.map_mut("metadata").map_mut(map);
        }
        object
    });
    let mut changes = Vec::new();
    diff(&FieldPath::default(), Some(&old), Some(&new), &mut changes);
    // The server counts a DaemonSet's changes in an annotation.
    changes.retain(|change| {
        !change.path.is_within(&["metadata", "annotations", "deprecated.daemonset.template.generation"])
    });
    changes
}

/// The fields of a new object, apart from its identity and the release's marks.
pub fn of_new(body: &Value) -> Vec<FieldChange> {
    let mut object = body.clone();
    let metadata = object.map_mut("metadata");
    for (map, mark) in [("labels", marks::PART_OF), ("annotations", marks::RELEASE), ("annotations", marks::CREATED_BY)]
    {
        metadata.map_mut(map).take_key(mark);
    }
    if let Value::Object(metadata) = metadata {
        metadata.retain(|key, value| {
            !matches!(key.as_str(), "name" | "namespace") && value.as_object().is_none_or(|map| !map.is_empty())
        });
    }
    let is_shown = |(key, value): &(&String, &Value)| match key.as_str() {
        "apiVersion" | "kind" => false,
        "metadata" => value.entries().next().is_some(),
        _ => true,
    };
    let added = |(key, value): (&String, &Value)| FieldChange {
        path: FieldPath(vec![Segment::Key(key.clone())]),
        old: None,
        new: Some(value.clone()),
    };
    object.entries().filter(is_shown).map(added).collect()
}
