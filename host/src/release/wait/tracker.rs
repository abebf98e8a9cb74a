//! Waits for objects to be ready, to complete or to go. It watches, and polls for what a watch can miss.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::diagnose;
use super::readiness::{self, Verdict};
use crate::cluster::{Query, Resource, Sighting};
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::client::Client;

const POLL_EVERY: Duration = Duration::from_secs(1);
const POLLED_AT_ONCE: usize = 8;
/// Changes that come in a burst are judged together.
const DEBOUNCE: Duration = Duration::from_millis(20);
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(3);
const TIME_TO_DIAGNOSE: Duration = Duration::from_secs(2);
const DIAGNOSED: usize = 8;
/// How often the pods and events of an object that is waited for are read.
const DIAGNOSE_EVERY: Duration = Duration::from_secs(3);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Ready,
    /// As for a hook: a Job or a Pod has run to its end.
    Complete,
    Gone,
}

#[derive(Clone)]
pub struct Goal {
    pub id: ObjectId,
    pub resource: Resource,
    /// The object when the wait begins.
    pub object: Arc<Value>,
    pub aim: Aim,
}

/// The latest that is known of one object.
#[derive(Clone)]
struct Seen {
    object: Arc<Value>,
    is_gone: bool,
    /// How often a poll has not found it.
    misses: u8,
    awaits_consumer: bool,
}

type KindInNamespace = (Resource, Option<String>);
/// Why an object is being waited for, and how it was last seen.
type Holdup = (String, Option<Arc<Value>>);

pub struct Tracker {
    client: Client,
    /// By UID.
    seen: Arc<watch::Sender<HashMap<String, Seen>>>,
    /// For each kind and namespace, whether its watch has caught up.
    watches: Mutex<HashMap<KindInNamespace, watch::Receiver<bool>>>,
    tasks: Mutex<JoinSet<()>>,
    outstanding: Mutex<BTreeMap<ObjectId, Holdup>>,
    /// What the pods and events of the first few outstanding objects last said.
    clues: Mutex<HashMap<ObjectId, Vec<String>>>,
}

impl Tracker {
    pub fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            seen: Arc::default(),
            watches: Mutex::default(),
            tasks: Mutex::default(),
            outstanding: Mutex::default(),
            clues: Mutex::default(),
        }
    }

    /// Begins to watch a kind, so that an object which is created after this cannot come and go unseen.
    pub async fn follow(&self, resource: &Resource, namespace: Option<&str>) {
        let mut caught_up = self.watch(resource, namespace);
        _ = timeout(TIME_TO_CATCH_UP, caught_up.wait_for(|caught_up| *caught_up)).await;
    }

    /// Ends when every goal is met, or as soon as one cannot be. The caller sets the time limit.
    pub async fn until(&self, mut goals: Vec<Goal>) -> Result<()> {
        goals.retain(|goal| judge(goal, &Seen::of(goal.object.clone())) != Verdict::Ready);
        if goals.is_empty() {
            return Ok(());
        }
        for goal in &goals {
            self.watch(&goal.resource, goal.id.namespace());
            note_present(&self.seen, goal.object.clone());
        }
        let goals = Mutex::new(goals);
        tokio::select! {
            result = self.judge_all(&goals) => result,
            never = self.poll(&goals) => match never {},
            never = self.diagnose(&goals) => match never {},
        }
    }

    /// Whether a Job has been seen to complete.
    pub fn has_completed(&self, id: &ObjectId, uid: &str) -> bool {
        self.seen.borrow().get(uid).is_some_and(|seen| readiness::completion(&id.kind, &seen.object) == Verdict::Ready)
    }

    /// Says why an object cannot be written yet, or with `None` that it now can.
    pub fn hold(&self, id: &ObjectId, reason: Option<String>) {
        self.publish(vec![(id.clone(), reason.map(|reason| (reason, None)))]);
    }

    /// Ends the wait, and says what it was still for: a line for each object.
    pub async fn give_up(&self) -> Vec<String> {
        let outstanding = std::mem::take(&mut *self.outstanding.lock());
        self.client.reporter.waiting(Vec::new());
        let explain = outstanding
            .iter()
            .take(DIAGNOSED)
            .map(|(id, (reason, object))| self.explain(id, reason, object.as_deref()));
        let mut lines = join_all(explain.collect::<Vec<_>>()).await;
        if outstanding.len() > DIAGNOSED {
            lines.push(format!("and {} more", outstanding.len() - DIAGNOSED));
        }
        lines
    }

    async fn explain(&self, id: &ObjectId, reason: &str, object: Option<&Value>) -> String {
        let mut line = format!("{id}: {reason}");
        if let Some(object) = object {
            let clues = timeout(TIME_TO_DIAGNOSE, diagnose::clues(&self.client.cluster, id, object)).await;
            line.extend(clues.unwrap_or_default().iter().map(|clue| format!("\n  {clue}")));
        }
        line
    }

    fn watch(&self, resource: &Resource, namespace: Option<&str>) -> watch::Receiver<bool> {
        let start = || {
            let labels = self.client.release.label_selector();
            let mut sightings =
                self.client.cluster.watch(resource, Query { namespace, labels: &labels, ..Query::default() });
            let (seen, (caught_up, receiver)) = (self.seen.clone(), watch::channel(false));
            self.tasks.lock().spawn(async move {
                while let Some(sighting) = sightings.next().await {
                    match sighting {
                        Sighting::Present(object) => note_present(&seen, Arc::new(object)),
                        Sighting::Deleted(object) => note_deleted(&seen, Arc::new(object)),
                        Sighting::CaughtUp => _ = caught_up.send_replace(true),
                    }
                }
            });
            receiver
        };
        self.watches.lock().entry((resource.clone(), namespace.map(Into::into))).or_insert_with(start).clone()
    }

    async fn judge_all(&self, goals: &Mutex<Vec<Goal>>) -> Result<()> {
        let mut changes = self.seen.subscribe();
        loop {
            let (mut states, mut failure) = (Vec::new(), None);
            goals.lock().retain(|goal| {
                let seen =
                    self.seen.borrow().get(goal.object.uid()).cloned().unwrap_or_else(|| Seen::of(goal.object.clone()));
                let state = match judge(goal, &seen) {
                    Verdict::Ready => None,
                    Verdict::Waiting(reason) => Some((reason, Some(seen.object))),
                    Verdict::Failed(reason) => {
                        failure.get_or_insert((goal.id.clone(), reason, seen.object));
                        None
                    }
                };
                let is_outstanding = state.is_some();
                states.push((goal.id.clone(), state));
                is_outstanding
            });
            if let Some((id, reason, object)) = failure {
                self.publish(states.into_iter().map(|(id, _)| (id, None)).collect());
                let message = self.explain(&id, &format!("failed: {reason}"), Some(&object)).await;
                bail!(Error::new(ErrorKind::NotReady, message).about(&id));
            }
            self.publish(states);
            if goals.lock().is_empty() {
                return Ok(());
            }
            changes.changed().await?;
            sleep(DEBOUNCE).await;
        }
    }

    fn publish(&self, states: Vec<(ObjectId, Option<Holdup>)>) {
        let mut outstanding = self.outstanding.lock();
        let mut has_changed = false;
        for (id, state) in states {
            has_changed |= outstanding.get(&id).map(|(reason, _)| reason) != state.as_ref().map(|(reason, _)| reason);
            match state {
                Some(state) => outstanding.insert(id, state),
                None => {
                    self.clues.lock().remove(&id);
                    outstanding.remove(&id)
                }
            };
        }
        if has_changed {
            drop(outstanding);
            self.client.reporter.waiting(self.awaited());
        }
    }

    /// What is being waited for and why, as far as that is known already.
    pub fn awaited(&self) -> Vec<(ObjectId, String)> {
        let (outstanding, clues) = (self.outstanding.lock(), self.clues.lock());
        let why = |(id, (reason, _)): (&ObjectId, &Holdup)| {
            let all = std::iter::once(reason).chain(clues.get(id).into_iter().flatten());
            (id.clone(), all.map(String::as_str).collect::<Vec<_>>().join("; "))
        };
        outstanding.iter().map(why).collect()
    }

    async fn diagnose(&self, goals: &Mutex<Vec<Goal>>) -> Infallible {
        loop {
            sleep(DIAGNOSE_EVERY).await;
            let first: Vec<Goal> =
                goals.lock().iter().filter(|goal| goal.aim != Aim::Gone).take(DIAGNOSED).cloned().collect();
            for Goal { id, object, .. } in first {
                let clues = diagnose::clues(&self.client.cluster, &id, &object).await;
                if self.clues.lock().insert(id, clues.clone()).unwrap_or_default() != clues {
                    self.client.reporter.waiting(self.awaited());
                }
            }
        }
    }

    async fn poll(&self, goals: &Mutex<Vec<Goal>>) -> Infallible {
        let mut queue: Vec<Goal> =
            goals.lock().iter().filter(|goal| goal.id.kind.is("PersistentVolumeClaim")).cloned().collect();
        loop {
            let batch: Vec<_> =
                queue.drain(..queue.len().min(POLLED_AT_ONCE)).map(|goal| self.poll_one(goal)).collect();
            join_all(batch).await;
            sleep(POLL_EVERY).await;
            if queue.is_empty() {
                queue = goals.lock().clone();
            }
        }
    }

    /// A failed read tells nothing.
    async fn poll_one(&self, goal: Goal) {
        let (cluster, uid) = (&self.client.cluster, goal.object.uid());
        let Ok(live) = cluster.get(&goal.resource, goal.id.namespace(), goal.id.name()).await else { return };
        let live = live.filter(|live| live.uid() == uid);
        let awaits_consumer = match &live {
            Some(live) => goal.aim == Aim::Ready && diagnose::awaits_consumer(cluster, &goal.id, live).await,
            None => false,
        };
        let is_missing = live.map(|live| note_present(&self.seen, Arc::new(live))).is_none();
        self.seen.send_modify(|all| {
            if let Some(seen) = all.get_mut(uid) {
                seen.misses = seen.misses.saturating_add(is_missing.into());
                seen.awaits_consumer = awaits_consumer;
            }
        });
    }
}

impl Seen {
    fn of(object: Arc<Value>) -> Self {
        Self { object, is_gone: false, misses: 0, awaits_consumer: false }
    }
}

/// Keeps a sighting, unless a later one is known: a watch can lag behind a write.
fn note_present(seen: &watch::Sender<HashMap<String, Seen>>, object: Arc<Value>) {
    let version = |object: &Value| object["metadata"]["resourceVersion"].text().parse::<u64>().ok();
    seen.send_modify(|all| {
        let known = all.entry(object.uid().into()).or_insert_with(|| Seen::of(object.clone()));
        if version(&object) >= version(&known.object) {
            known.object = object;
        }
    });
}

/// `object` is as it was when it went.
fn note_deleted(seen: &watch::Sender<HashMap<String, Seen>>, object: Arc<Value>) {
    note_present(seen, object.clone());
    seen.send_modify(|all| _ = all.entry(object.uid().into()).and_modify(|known| known.is_gone = true));
}

fn judge(goal: &Goal, seen: &Seen) -> Verdict {
    let (kind, object) = (&goal.id.kind, &*seen.object);
    let verdict = match goal.aim {
        Aim::Gone if seen.is_gone || seen.misses > 0 => return Verdict::Ready,
        Aim::Gone => return Verdict::Waiting(what_holds(object)),
        Aim::Complete => readiness::completion(kind, object),
        Aim::Ready => readiness::assess(kind, object),
    };
    match verdict {
        Verdict::Waiting(_) if seen.awaits_consumer => Verdict::Ready,
        // One failed poll is not enough: the watch may still deliver the last state, in which it was ready.
        Verdict::Waiting(_) if seen.is_gone || seen.misses > 1 => {
            Verdict::Failed("it vanished before it was seen to be ready".into())
        }
        Verdict::Failed(reason) if is_old_verdict(&goal.object, object) => Verdict::Waiting(reason),
        verdict => verdict,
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
