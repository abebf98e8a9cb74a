//! Calls a plugin's optional exports: `readiness` and `review`.

mod plan;

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::Value;

use super::bindings::Snapshot;
use super::bindings::exports::weft::plugin::readiness::Verdict;
use super::runtime::Linked;
use super::runtime::limits::{failure, within_deadline};
use super::sandbox::{Sandbox, check_findings, store};
use super::{Facts, Gate, Limits, Plugin};
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;

pub use plan::{ChangeHandle, PlannedChange, ReviewedPlan};

/// The longest reason that is shown, in characters.
const MAX_REASON: usize = 1000;

/// Which of the optional exports a plugin has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Hooks {
    pub readiness: bool,
    pub review: bool,
}

/// What a plugin makes of a live object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Opinion {
    Ready,
    Waiting(String),
    Failed(String),
    /// Its controller has yet to write a status.
    NoStatus,
}

impl Plugin {
    pub fn hooks(&self) -> Hooks {
        let Self::Component(linked) = self else { return Hooks::default() };
        Hooks { readiness: linked.readiness.is_some(), review: linked.review.is_some() }
    }

    /// One answer for each of the live objects, which is `None` where the plugin has no opinion.
    pub async fn assess(
        &self,
        config: &Value,
        objects: &[Arc<Value>],
        gate: Gate,
        facts: Facts,
        limits: Limits,
    ) -> Result<Vec<Option<Opinion>>> {
        let (Self::Component(linked), reporter) = (self, gate.reporter.clone()) else { bail!(lacks("readiness")) };
        let Some(export) = &linked.readiness else { bail!(lacks("readiness")) };
        let mut store = store(linked, gate, facts, limits, objects.len());
        let clock = store.data().deadline.subscribe();
        let call = async {
            let mut handles = Vec::new();
            for object in objects {
                store.data_mut().admit(object);
                handles.push(store.data_mut().table.push(Snapshot::Live(object.clone()))?);
            }
            let instance = linked.pre.instantiate_async(&mut store).await?;
            export.load(&mut store, &instance)?.call_assess(&mut store, &config.to_string(), &handles).await
        };
        let answer = within_deadline(call, clock, limits).await;
        let (verdicts, errors) = finish(linked, store.into_data(), answer)?;
        check_findings(&errors).map_err(|error| error.with_kind(ErrorKind::PluginFailed))?;
        if verdicts.len() != objects.len() {
            bail!(failure(format!("gave {} verdicts for {} objects", verdicts.len(), objects.len())));
        }
        let shown = |reason: String| match reporter.redact(&reason).trim() {
            "" => "no reason given".into(),
            reason => reason.chars().take(MAX_REASON).collect(),
        };
        let opinion = |verdict| match verdict {
            Verdict::NoOpinion => None,
            Verdict::Ready => Some(Opinion::Ready),
            Verdict::Waiting(reason) => Some(Opinion::Waiting(shown(reason))),
            Verdict::Failed(reason) => Some(Opinion::Failed(shown(reason))),
            Verdict::NoStatus => Some(Opinion::NoStatus),
        };
        Ok(verdicts.into_iter().map(opinion).collect())
    }

    /// Returns the plugin's refusal, if it has reported any errors.
    pub async fn review(
        &self,
        config: &Value,
        plan: ReviewedPlan,
        gate: Gate,
        facts: Facts,
        limits: Limits,
    ) -> Result<Option<Error>> {
        let Self::Component(linked) = self else { bail!(lacks("review")) };
        let Some(export) = &linked.review else { bail!(lacks("review")) };
        let mut store = store(linked, gate, facts, limits, plan.changes.len());
        for live in plan.changes.iter().flat_map(|change| &change.live) {
            store.data_mut().admit(live);
        }
        store.data_mut().plan = plan;
        let clock = store.data().deadline.subscribe();
        let call = async {
            let instance = linked.pre.instantiate_async(&mut store).await?;
            export.load(&mut store, &instance)?.call_review(&mut store, &config.to_string()).await
        };
        let answer = within_deadline(call, clock, limits).await;
        let ((), errors) = finish(linked, store.into_data(), answer)?;
        Ok(check_findings(&errors).err())
    }
}

impl Sandbox {
    /// Prepares for handing a live object of the release to a hook.
    fn admit(&mut self, object: &Value) {
        self.gate.reporter.learn_secrets(object);
        self.hook_namespaces.extend(object["metadata"]["namespace"].as_str().map(Into::into));
    }
}

fn lacks(hook: &str) -> Error {
    failure(format!("does not export `{hook}`"))
}

/// Reports what the plugin has said. Returns its answer, and the findings that are errors.
fn finish<T>(
    linked: &Linked,
    sandbox: Sandbox,
    answer: wasmtime::Result<Result<T, String>>,
) -> Result<(T, Vec<String>), Error> {
    let errors = sandbox.deliver();
    match (answer, sandbox.last_named.as_ref().and_then(|object| ObjectId::of(object).ok())) {
        (Ok(Ok(answer)), _) => Ok((answer, errors)),
        (Ok(Err(message)), _) => Err(sandbox.failure(errors, message)),
        (Err(error), Some(id)) => Err(linked.explain(&error).within(format!("at {id}")).about(&id)),
        (Err(error), None) => Err(linked.explain(&error)),
    }
}
