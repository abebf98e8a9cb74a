//! A plugin's reads of live state, within its grants.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use super::gate::Refusal;
use super::grants::NamespaceGrant;
use crate::error::Forbidden;
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, LabelSelector, ObjectId, is_name, limits};
use crate::plugin::LiveState;
use crate::plugin::bindings::Error;
use crate::plugin::runtime::limits::Stop;
use crate::plugin::sandbox::Sandbox;
use crate::report::{Finding, Severity};
use crate::suggest::abridged;

/// How many namespaces a message names.
const MAX_NAMED: usize = 5;

/// Why a live read gave nothing.
pub enum ReadError {
    ForPlugin(Error),
    Fatal(Stop),
}

impl From<Refusal> for ReadError {
    fn from(refusal: Refusal) -> Self {
        Self::ForPlugin(refusal.into())
    }
}

impl From<anyhow::Error> for ReadError {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast_ref::<Forbidden>() {
            Some(forbidden) => Self::ForPlugin(Error::Forbidden(forbidden.to_string())),
            None => Self::Fatal(Stop::Read(error.into())),
        }
    }
}

pub type Found = Result<Vec<Arc<Value>>, ReadError>;

fn invalid(error: anyhow::Error) -> Refusal {
    Refusal::Invalid(error.to_string())
}

impl Sandbox {
    fn live_state(&self) -> Result<Arc<dyn LiveState>, ReadError> {
        self.facts.live.clone().ok_or(ReadError::ForPlugin(Error::Offline))
    }

    pub async fn read_live_object(&mut self, index: usize) -> Found {
        let live = self.live_state()?;
        let (id, version) = self.gate.set.live_id_of(index, live.default_namespace());
        if !self.gate.may_read_live_object(index) {
            self.check_read(&id.kind, id.namespace(), &*live)?;
        }
        if self.facts.treats_objects_as_new {
            return Ok(Vec::new());
        }
        // The first read prefetches the live versions of the selected objects. The deadline is paused meanwhile, so
        // that this time does not count against the plugin.
        if !self.has_prefetched {
            self.has_prefetched = true;
            let visible = self.gate.selected.iter().filter(|index| self.gate.may_read_live_object(**index));
            let wanted = visible.map(|index| self.gate.set.live_id_of(*index, live.default_namespace())).collect();
            let (deadline, stopped) = (self.deadline.send_replace(None), Instant::now());
            let fetched = live.prefetch(wanted).await;
            self.deadline.send_replace(deadline.and_then(|deadline| deadline.checked_add(stopped.elapsed())));
            fetched?;
        }
        Ok(live.get(&id, Some(&version)).await?.into_iter().collect())
    }

    fn readable(&mut self, live: &dyn LiveState) -> &BTreeSet<String> {
        self.readable_namespaces.get_or_insert_with(|| {
            let mut namespaces = self.gate.readable_namespaces();
            namespaces.append(&mut self.hook_namespaces);
            namespaces.extend(self.gate.grants.read_namespaces.iter().cloned().map(String::from));
            if self.facts.namespace.is_none() {
                namespaces.insert(live.default_namespace().into());
            }
            namespaces
        })
    }

    fn reads_everywhere(&self) -> bool {
        self.gate.grants.read_namespaces.contains(&NamespaceGrant::All)
    }

    fn check_read(&mut self, kind: &GroupKind, namespace: Option<&str>, live: &dyn LiveState) -> Result<(), Refusal> {
        self.gate.check_read(kind)?;
        match namespace.filter(|namespace| !self.reads_everywhere() && !self.readable(live).contains(*namespace)) {
            Some(namespace) => Err(Refusal::Denied(format!(
                "this step may not read in `{namespace}`, a namespace that the manifests do not use; that needs \
                 `allow: {{readNamespaces: [{namespace}]}}`"
            ))),
            None => Ok(()),
        }
    }

    /// Checks a read, and returns the live state and whether the kind has namespaces.
    async fn start_read(
        &mut self,
        kind: &GroupKind,
        namespace: Option<&str>,
    ) -> Result<(Arc<dyn LiveState>, bool), ReadError> {
        self.gate.check_read(kind)?;
        let live = self.live_state()?;
        let is_namespaced = live.is_namespaced(kind).await?.unwrap_or(namespace.is_some());
        let namespace = if is_namespaced { namespace } else { None };
        self.check_read(kind, namespace, &*live)?;
        Ok((live, is_namespaced))
    }

    pub async fn read_one(&mut self, kind: &str, namespace: Option<String>, name: String) -> Found {
        let kind: GroupKind = kind.parse().map_err(invalid)?;
        if !is_name(&name) {
            return Err(Refusal::Invalid(format!("{name:?} is not an object's name")).into());
        }
        let (live, is_namespaced) = self.start_read(&kind, namespace.as_deref()).await?;
        let namespace = is_namespaced.then(|| namespace.unwrap_or_else(|| live.default_namespace().into()));
        self.gate.spent += name.len() + size_of::<ObjectId>();
        let found: Vec<_> = live.get(&ObjectId { kind, namespace, name }, None).await?.into_iter().collect();
        Ok(self.charge_for(found))
    }

    pub async fn read_many(&mut self, kind: &str, namespace: Option<String>, labels: &str) -> Found {
        let kind: GroupKind = kind.parse().map_err(invalid)?;
        let selector: LabelSelector = labels.parse().map_err(invalid)?;
        let (live, is_namespaced) = self.start_read(&kind, namespace.as_deref()).await?;
        let namespaces: Vec<Option<String>> = match namespace {
            _ if !is_namespaced => vec![None],
            Some(namespace) => vec![Some(namespace)],
            None if self.reads_everywhere() => vec![None],
            None => {
                self.report_partial_search(&kind, &*live);
                self.readable(&*live).iter().cloned().map(Some).collect()
            }
        };
        let mut found = Vec::new();
        for namespace in namespaces {
            self.gate.spent += labels.len() + size_of::<ObjectId>();
            found.extend(live.search(&kind, namespace.as_deref(), &selector).await?);
        }
        found.sort_by(|one, other| one["metadata"]["namespace"].text().cmp(other["metadata"]["namespace"].text()));
        Ok(self.charge_for(found))
    }

    /// A plugin that looks for a clash across the cluster would otherwise seem to have found none. It is only a note
    /// if the step's author has chosen the namespaces.
    fn report_partial_search(&mut self, kind: &GroupKind, live: &dyn LiveState) {
        if !self.partly_searched.insert(kind.to_string()) {
            return;
        }
        let named = abridged(self.readable(live).iter().map(|name| format!("`{name}`")), MAX_NAMED);
        let message = format!(
            "its search for `{kind}` covered only {named}, and not every namespace; `allow.readNamespaces` widens it"
        );
        let severity = if self.gate.grants.read_namespaces.is_empty() { Severity::Warning } else { Severity::Info };
        let (step, reporter, finding) =
            (&*self.gate.step, &self.gate.reporter, Finding { severity, message, about: None });
        // A readiness step runs again at each look.
        if !reporter.findings().iter().any(|(by, said)| by.as_deref() == Some(step) && *said == finding) {
            reporter.found(step, &finding);
        }
    }

    /// Counts looked-up objects against the step's memory limit, because the host caches them. Each object counts once.
    fn charge_for(&mut self, found: Vec<Arc<Value>>) -> Vec<Arc<Value>> {
        let new = found.iter().filter(|object| self.charged_reads.insert(Arc::as_ptr(object).addr()));
        self.gate.spent += new.map(|object| limits::weight(object)).sum::<usize>();
        found
    }
}
