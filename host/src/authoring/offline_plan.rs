//! A plan made without a cluster, for a review step to be tried on.

use std::sync::Arc;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::manifest::{FieldChange, Object, check_unique, secret};
use crate::plugin::{Entry, PlannedChange, ReviewedPlan, Set};
use crate::redact;
use crate::release::{Action, fields_between, fields_of_new, keep_marker};
use crate::report::Reporter;

/// What a plan does with the release.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Install,
    Upgrade,
    Rollback,
    Delete,
    Repair,
}

impl Operation {
    /// As the WIT names it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Upgrade => "upgrade",
            Self::Rollback => "rollback",
            Self::Delete => "delete",
            Self::Repair => "repair",
        }
    }
}

/// The plan that turns the `live` objects of a release into the `desired` ones. `namespace` is that of live objects
/// that name none. No server fills in defaults, so a field that only a live object has counts as removed.
pub fn plan(
    operation: Operation,
    desired: &Set,
    mut live: Vec<Object>,
    namespace: Option<&str>,
    reporter: &Reporter,
) -> Result<ReviewedPlan> {
    for object in &mut live {
        reporter.learn_secrets(&object.value);
        desired.scopes.place(object, namespace);
        object.value = as_stored(object)?;
    }
    check_unique(&live)?;
    let mut changes = Vec::new();
    for (_, entry) in desired.present() {
        let twin = live.iter().find(|object| object.id == entry.object.id);
        changes.push(of_write(entry, twin.map(Object::value), reporter)?);
    }
    for object in live.iter().filter(|object| !desired.objects().any(|wanted| wanted.id == object.id)) {
        let action = if keep_marker(&object.value).is_some() { Action::Retain } else { Action::Delete };
        changes.push(bare(object, action, Some(&object.value)));
    }
    Ok(ReviewedPlan { operation: operation.name(), changes: changes.into_iter().map(Arc::new).collect() })
}

fn of_write(entry: &Entry, live: Option<&Value>, reporter: &Reporter) -> Result<PlannedChange> {
    let (object, body) = (&entry.object, as_stored(&entry.object)?);
    let fields = live.map_or_else(|| fields_of_new(&body), |live| fields_between(live, &body));
    let action = match live {
        None => Action::Create,
        Some(_) if object.is_hook() || entry.recreate.is_some() => Action::Recreate,
        Some(_) if fields.is_empty() => Action::Unchanged,
        Some(_) => Action::Update,
    };
    let is_secret = redact::is_secret(&body);
    let masked = |mut field: FieldChange| {
        if is_secret {
            secret::mask(&mut field);
        }
        for value in field.old.iter_mut().chain(&mut field.new) {
            reporter.redact_value(value);
        }
        field
    };
    Ok(PlannedChange {
        is_hook: object.is_hook(),
        fields: fields.iter().cloned().map(masked).collect(),
        secret_fields: is_secret.then_some(fields),
        desired: Some(Arc::new(entry.clone())),
        ..bare(object, action, live)
    })
}

fn bare(object: &Object, action: Action, live: Option<&Value>) -> PlannedChange {
    PlannedChange {
        id: object.id.clone(),
        version: object.version().into(),
        action: action.to_string(),
        is_hook: false,
        component: None,
        fields: Vec::new(),
        secret_fields: None,
        desired: None,
        live: live.cloned().map(Arc::new),
    }
}

/// The object as a server would hold it.
fn as_stored(object: &Object) -> Result<Value> {
    let mut value = object.value.clone();
    if redact::is_secret(&value) {
        secret::fold_string_data(&mut value).with_context(|| format!("{}: {}", object.origin, object.id))?;
    }
    Ok(value)
}
