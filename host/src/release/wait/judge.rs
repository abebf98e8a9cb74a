//! Whether live objects are ready, by a pipeline's steps and then by Weft's own rules. It reads nothing itself.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::readiness::{self, Verdict};
use crate::manifest::fields::Fields;
use crate::manifest::{Object, ObjectId};
use crate::pipeline::standard::HEALTH;
use crate::pipeline::{Candidate, Pipeline, RunOptions};
use crate::plugin::Opinion;
use crate::release::marks;
use crate::report::Reporter;

const NO_STATUS: &str = "it has no status yet";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    /// The step that decided. `None` if Weft's own rules did.
    pub step: Option<Arc<str>>,
    /// Set if the verdict only stands in for a status that nobody has written.
    pub lack: Option<Lack>,
}

/// Whether an object that has no status is going to get one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lack {
    /// A rule names its kind, so it is waiting.
    Expected,
    /// Only its CRD can tell, so it is ready until that has been read.
    Possible,
}

impl Judgement {
    pub fn awaiting_status(step: Option<Arc<str>>) -> Self {
        Self { verdict: Verdict::Waiting(NO_STATUS.into()), step, lack: Some(Lack::Expected) }
    }
}

/// Whether such an object needs more than [`readiness::assess`].
pub fn is_needed_for(pipeline: &Pipeline, id: &ObjectId) -> bool {
    !id.kind.is_built_in() || pipeline.may_assess(id)
}

/// One judgement for each object, in their order.
pub async fn all(
    pipeline: &Pipeline,
    objects: &[Candidate],
    options: &RunOptions,
    reporter: &Reporter,
) -> Result<Vec<Judgement>> {
    let is_open = |candidate: &&Candidate| is_open_to_steps(&candidate.object);
    let open: Vec<&Candidate> = objects.iter().filter(is_open).collect();
    let mut opinions = pipeline.assess(&open, options, reporter).await?.into_iter();
    let judge = |candidate: &Candidate| {
        let opinion = if is_open(&candidate) { opinions.next().flatten() } else { None };
        decide(&candidate.id, &candidate.object, opinion.map(|(opinion, step)| (opinion, step.name.clone())))
    };
    Ok(objects.iter().map(judge).collect())
}

/// Judges objects from files. It has no cluster to say which kinds get a status.
pub async fn offline(
    pipeline: &Pipeline,
    objects: &[Object],
    options: &RunOptions,
    reporter: &Reporter,
) -> Result<Vec<Judgement>> {
    let candidate = |object: &Object| {
        reporter.learn_secrets(&object.value);
        Candidate { id: object.id.clone(), object: Arc::new(object.value.clone()), component: None }
    };
    let waited_for = objects.iter().filter(|object| !marks::is_never_waited_for(&object.value));
    let judged = all(pipeline, &waited_for.map(candidate).collect::<Vec<_>>(), options, reporter).await;
    let mut judged = judged.map_err(|error| reporter.redact_error(error))?.into_iter();
    let judge = |object: &Object| {
        let judgement = if marks::is_never_waited_for(&object.value) { None } else { judged.next() };
        let judgement = judgement.unwrap_or(Judgement { verdict: Verdict::Ready, step: None, lack: None });
        Judgement { verdict: judgement.verdict.map_reason(|reason| reporter.redact(&reason)), ..judgement }
    };
    Ok(objects.iter().map(judge).collect())
}

/// Whether a step that selects this live object would be asked about it.
pub fn is_put_to_steps(object: &Value) -> bool {
    !marks::is_never_waited_for(object) && is_open_to_steps(object)
}

/// Adds to a reason the step that gave it, unless that is `health`, whose reasons speak for themselves.
pub fn attributed(verdict: Verdict, judgement: &Judgement) -> Verdict {
    match judgement.step.as_deref().filter(|step| *step != HEALTH) {
        Some(step) => verdict.map_reason(|reason| format!("{reason} (step `{step}`)")),
        None => verdict,
    }
}

/// No step may call an object ready that is going away, or whose status is about an earlier spec. The exception is a
/// suspended one, since its controller may never catch up.
fn is_open_to_steps(object: &Value) -> bool {
    let is_suspended = object["spec"]["suspend"] == true || object["spec"]["paused"] == true;
    !object.is_terminating()
        && (is_suspended || !has_status(object) || !readiness::is_behind(object, &object["status"]))
}

fn decide(id: &ObjectId, object: &Value, opinion: Option<(Opinion, Arc<str>)>) -> Judgement {
    let (verdict, step) = match opinion {
        Some((Opinion::Ready, step)) => (Verdict::Ready, Some(step)),
        Some((Opinion::Waiting(reason), step)) => (Verdict::Waiting(reason), Some(step)),
        Some((Opinion::Failed(reason), step)) => (Verdict::Failed(reason), Some(step)),
        Some((Opinion::NoStatus, step)) => return Judgement::awaiting_status(Some(step)),
        None => (readiness::assess(&id.kind, object), None),
    };
    let lacks_status = step.is_none() && !id.kind.is_built_in() && !object.is_terminating() && !has_status(object);
    match verdict {
        Verdict::Waiting(_) if lacks_status => Judgement::awaiting_status(None),
        verdict => Judgement { verdict, step, lack: lacks_status.then_some(Lack::Possible) },
    }
}

/// A status that no manager has written is only the default of its CRD.
fn has_status(object: &Value) -> bool {
    let managers = object["metadata"]["managedFields"].items();
    let is_written = managers.is_empty() || managers.iter().any(|entry| entry["fieldsV1"]["f:status"].is_object());
    is_written && object["status"].entries().next().is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_counts_only_once_someone_has_written_it() {
        let (weft, operator) = (json!({"fieldsV1": {"f:spec": {}}}), json!({"fieldsV1": {"f:status": {}}}));
        let unknown = json!({"conditions": [{"type": "Ready", "status": "Unknown"}]});
        let cases = [
            ("Gadget.test", json!(null), json!([]), "ready", Some(Lack::Possible)),
            ("Gadget.test", json!({}), json!([weft, operator]), "ready", Some(Lack::Possible)),
            ("Gadget.test", unknown.clone(), json!([weft]), "waiting", Some(Lack::Expected)),
            ("Gadget.test", json!({"observedGeneration": -1}), json!([weft]), "waiting", Some(Lack::Expected)),
            ("Gadget.test", unknown.clone(), json!([weft, operator]), "waiting", None),
            ("Gadget.test", unknown, json!([]), "waiting", None),
            ("ConfigMap", json!(null), json!([weft]), "ready", None),
        ];
        for (kind, status, managers, state, lack) in cases {
            let object = json!({"metadata": {"generation": 1, "managedFields": managers}, "status": status});
            let judged = decide(&ObjectId::new(kind, None, "a"), &object, None);
            assert_eq!((judged.verdict.state(), judged.lack), (state, lack), "{kind} {object}");
        }
    }
}
