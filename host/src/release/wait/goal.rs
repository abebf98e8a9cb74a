//! What an apply waits for, and whether what has been seen of an object meets that.

use std::sync::Arc;

use serde_json::Value;

use super::readiness::{self, Verdict};
use crate::cluster::Resource;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Ready,
    /// As for a hook: a Job or a Pod has run to its end.
    Complete,
    Gone,
}

/// What this apply has done with an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recency {
    Created,
    Updated,
    Unchanged,
}

#[derive(Clone)]
pub struct Goal {
    pub id: ObjectId,
    pub resource: Resource,
    /// The object when the wait begins.
    pub object: Arc<Value>,
    pub aim: Aim,
    pub recency: Recency,
    /// The part of a package that it belongs to.
    pub component: Option<Arc<str>>,
}

/// The latest that is known of one object.
#[derive(Clone)]
pub struct Seen {
    pub object: Arc<Value>,
    pub is_gone: bool,
    /// How often a poll has not found it.
    pub misses: u8,
    pub awaits_consumer: bool,
}

impl Seen {
    pub fn of(object: Arc<Value>) -> Self {
        Self { object, is_gone: false, misses: 0, awaits_consumer: false }
    }
}

impl Goal {
    pub fn new(id: &ObjectId, resource: &Resource, object: Arc<Value>, aim: Aim) -> Self {
        Self { id: id.clone(), resource: resource.clone(), object, aim, recency: Recency::Unchanged, component: None }
    }

    /// `by_steps` is the verdict on an object that Weft's own rules do not judge alone.
    pub fn verdict(&self, seen: &Seen, by_steps: Option<Verdict>) -> Verdict {
        let (kind, object) = (&self.id.kind, &*seen.object);
        let verdict = match self.aim {
            Aim::Gone if seen.is_gone || seen.misses > 0 => return Verdict::Ready,
            Aim::Gone => return Verdict::Waiting(what_holds(object)),
            Aim::Complete => readiness::completion(kind, object),
            Aim::Ready => by_steps.unwrap_or_else(|| readiness::assess(kind, object)),
        };
        match verdict {
            Verdict::Waiting(_) if seen.awaits_consumer => Verdict::Ready,
            // One failed poll is not enough: the watch may still deliver the last state, in which it was ready.
            Verdict::Waiting(_) if seen.is_gone || seen.misses > 1 => {
                Verdict::Failed("it vanished before it was seen to be ready".into())
            }
            Verdict::Failed(reason) if is_old_verdict(&self.object, object) => Verdict::Waiting(reason),
            verdict => verdict,
        }
    }
}

/// A Deployment's controller sets `observedGeneration` before it resets `Progressing`, so for a moment the last
/// rollout's failure looks like this one's.
fn is_old_verdict(written: &Value, seen: &Value) -> bool {
    let [before, now] = [written, seen].map(|object| readiness::condition(object, "Progressing"));
    let was_changed = written["status"]["observedGeneration"].count() < written["metadata"]["generation"].count();
    written["kind"] == "Deployment" && was_changed && before.is_some() && before == now
}

fn what_holds(object: &Value) -> String {
    let finalizers = object["metadata"]["finalizers"].items().iter().chain(object["spec"]["finalizers"].items());
    match finalizers.map(Fields::text).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "it is being deleted".into(),
        finalizers => format!("it is being deleted, and is held by the finalizer {finalizers}"),
    }
}
