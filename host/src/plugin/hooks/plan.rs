//! The finished plan, as a review step reads it.

use std::sync::Arc;

use serde_json::{Value, json};
use wasmtime::Result;
use wasmtime::component::Resource;

use crate::manifest::{FieldChange, LabelSelector, Object, ObjectId, Origin, images, parse_value};
use crate::plugin::Entry;
use crate::plugin::bindings::weft::plugin::plan;
use crate::plugin::bindings::weft::plugin::types::Identity;
use crate::plugin::bindings::{Error, Severity, Snapshot};
use crate::plugin::sandbox::Sandbox;
use crate::plugin::trace::Call;
use crate::report::{Finding, Subject};

const LIVE: &str = "in the cluster";

#[derive(Clone, Default)]
pub struct ReviewedPlan {
    /// As the WIT names it.
    pub operation: &'static str,
    pub changes: Vec<Arc<PlannedChange>>,
}

pub struct PlannedChange {
    pub id: ObjectId,
    pub version: String,
    /// As the WIT names it.
    pub action: String,
    pub is_hook: bool,
    pub component: Option<Arc<str>>,
    /// With Secret values masked.
    pub fields: Vec<FieldChange>,
    /// For a Secret, the same with its values.
    pub secret_fields: Option<Vec<FieldChange>>,
    pub desired: Option<Arc<Entry>>,
    pub live: Option<Arc<Value>>,
}

pub struct ChangeHandle(Arc<PlannedChange>);

impl PlannedChange {
    /// The desired object and the live one, as far as there are any.
    pub fn states(&self) -> impl Iterator<Item = &Value> {
        self.desired.iter().map(|entry| &entry.object.value).chain(self.live.as_deref())
    }

    fn new_images(&self) -> Vec<String> {
        let live = self.live.iter().flat_map(|live| Object::from_origin(Value::clone(live), Origin::described(LIVE)));
        let old = images(&live.collect::<Vec<_>>());
        let mut new = images(self.desired.iter().map(|entry| &entry.object));
        new.retain(|image| !old.contains(image));
        new
    }

    fn subject(&self, field: String) -> Subject {
        match &self.desired {
            Some(entry) => entry.object.subject(field),
            None => Subject {
                id: self.id.clone(),
                version: self.version.clone(),
                origin: LIVE.into(),
                position: None,
                field,
            },
        }
    }
}

impl Sandbox {
    fn change(&self, handle: &Resource<ChangeHandle>) -> Result<Arc<PlannedChange>> {
        Ok(self.table.get(handle)?.0.clone())
    }
}

impl plan::Host for Sandbox {
    fn operation(&mut self) -> Result<String> {
        Ok(self.plan.operation.into())
    }

    fn changes(&mut self) -> Result<Vec<Resource<ChangeHandle>>> {
        self.traced(|this| {
            let shown = |change: &Arc<PlannedChange>| format!("{} {}", change.action, change.id);
            Call::new(None, "changes".into()).gave(this.plan.changes.iter().map(shown).collect::<Value>())
        });
        let handles = self.plan.changes.iter().map(|change| self.table.push(ChangeHandle(change.clone())));
        Ok(handles.collect::<Result<_, _>>()?)
    }

    fn matches_labels(&mut self, selector: String, labels: String) -> Result<Result<bool, Error>> {
        let matches = || {
            let selector: LabelSelector = selector.parse().map_err(|error: anyhow::Error| error.to_string())?;
            let labels = parse_value(&labels, 2).map_err(|error| format!("the labels cannot be used: {error}"))?;
            Ok(selector.matches(&json!({"metadata": {"labels": labels}})))
        };
        Ok(matches().map_err(Error::Invalid))
    }
}

impl plan::HostChange for Sandbox {
    fn identity(&mut self, change: Resource<ChangeHandle>) -> Result<Identity> {
        let change = self.change(&change)?;
        let PlannedChange { id, version, .. } = &*change;
        Ok(Identity {
            group: id.kind.group().into(),
            version: version.clone(),
            kind: id.kind.kind().into(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
        })
    }

    fn action(&mut self, change: Resource<ChangeHandle>) -> Result<String> {
        Ok(self.change(&change)?.action.clone())
    }

    fn is_hook(&mut self, change: Resource<ChangeHandle>) -> Result<bool> {
        Ok(self.change(&change)?.is_hook)
    }

    fn fields(&mut self, change: Resource<ChangeHandle>) -> Result<String> {
        let change = self.change(&change)?;
        self.traced(|_| {
            let paths: Value = change.fields.iter().map(|field| field.path.pointer().to_string()).collect();
            Call::new(None, format!("{}: fields", change.id)).gave(paths)
        });
        let fields = match &change.secret_fields {
            Some(unmasked) if self.gate.may_see_secrets() => unmasked,
            _ => &change.fields,
        };
        let as_json =
            |field: &FieldChange| json!({"path": field.path.pointer().to_string(), "old": field.old, "new": field.new});
        Ok(fields.iter().map(as_json).collect::<Value>().to_string())
    }

    fn desired(&mut self, change: Resource<ChangeHandle>) -> Result<Option<Resource<Snapshot>>> {
        let entry = self.change(&change)?.desired.clone();
        Ok(entry.map(|entry| self.table.push(Snapshot::Desired(entry))).transpose()?)
    }

    fn live(&mut self, change: Resource<ChangeHandle>) -> Result<Option<Resource<Snapshot>>> {
        let live = self.change(&change)?.live.clone();
        Ok(live.map(|live| self.table.push(Snapshot::Live(live))).transpose()?)
    }

    fn new_images(&mut self, change: Resource<ChangeHandle>) -> Result<Vec<String>> {
        Ok(self.change(&change)?.new_images())
    }

    fn report(
        &mut self,
        change: Resource<ChangeHandle>,
        severity: Severity,
        at: String,
        message: String,
    ) -> Result<()> {
        let about = Some(self.change(&change)?.subject(at));
        Ok(self.output.find(Finding { severity: severity.into(), message, about })?)
    }

    fn drop(&mut self, change: Resource<ChangeHandle>) -> Result<()> {
        Ok(self.table.delete(change).map(drop)?)
    }
}
