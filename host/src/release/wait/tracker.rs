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

use super::assessor::{Assessor, Criteria, Judged};
use super::diagnose;
use super::goal::{Aim, Goal, Seen};
use super::readiness::{self, Verdict};
use crate::cluster::{Query, Resource, Sighting};
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::client::Client;

const POLL_EVERY: Duration = Duration::from_secs(1);
/// How soon the end of a grace period is noticed.
const JUDGE_EVERY: Duration = Duration::from_millis(500);
const POLLED_AT_ONCE: usize = 8;
/// Changes that come in a burst are judged together.
const DEBOUNCE: Duration = Duration::from_millis(20);
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(3);
const TIME_TO_DIAGNOSE: Duration = Duration::from_secs(2);
const DIAGNOSED: usize = 8;
/// How often the pods and events of an object that is waited for are read.
const DIAGNOSE_EVERY: Duration = Duration::from_secs(3);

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
    assessor: Assessor,
    /// By UID, the release's workloads that are not known to be ready. One may be a custom resource's controller.
    workloads: Mutex<HashMap<String, Goal>>,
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
            assessor: Assessor::default(),
            workloads: Mutex::default(),
        }
    }

    /// Begins to watch a kind, so that an object which is created after this cannot come and go unseen.
    pub async fn follow(&self, resource: &Resource, namespace: Option<&str>) {
        let mut caught_up = self.watch(resource, namespace);
        _ = timeout(TIME_TO_CATCH_UP, caught_up.wait_for(|caught_up| *caught_up)).await;
    }

    /// Says that an object is in place, and is going to be waited for.
    pub fn expect(&self, goal: &Goal) {
        if goal.id.kind.is_any(&readiness::WORKLOADS)
            && readiness::assess(&goal.id.kind, &goal.object) != Verdict::Ready
        {
            note_present(&self.seen, goal.object.clone());
            self.workloads.lock().insert(goal.object.uid().into(), goal.clone());
        }
    }

    /// Ends when every goal is met by Weft's own rules, or as soon as one cannot be. The caller sets the time limit.
    pub async fn until(&self, goals: Vec<Goal>) -> Result<()> {
        self.wait(goals, None).await
    }

    /// Like `until`, but the steps of a pipeline have their say.
    pub async fn until_ready(&self, goals: Vec<Goal>, criteria: Criteria<'_>) -> Result<()> {
        self.wait(goals, Some(criteria)).await
    }

    async fn wait(&self, goals: Vec<Goal>, criteria: Option<Criteria<'_>>) -> Result<()> {
        let (goals, mut judged) = (Mutex::new(goals), Judged::default());
        if self.judge(&goals, criteria, &mut judged).await? {
            return Ok(());
        }
        for goal in goals.lock().iter() {
            self.watch(&goal.resource, goal.id.namespace());
            note_present(&self.seen, goal.object.clone());
        }
        let judge_all = async {
            let mut changes = self.seen.subscribe();
            while !self.judge(&goals, criteria, &mut judged).await? {
                _ = timeout(JUDGE_EVERY, changes.changed()).await;
                sleep(DEBOUNCE).await;
            }
            Ok(())
        };
        tokio::select! {
            result = judge_all => result,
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

    fn latest(&self, goal: &Goal) -> Seen {
        let known = self.seen.borrow().get(goal.object.uid()).cloned();
        known.filter(|seen| is_as_recent(&seen.object, &goal.object)).unwrap_or_else(|| Seen::of(goal.object.clone()))
    }

    /// Drops the goals that are met, and returns whether that is all of them.
    async fn judge(
        &self,
        goals: &Mutex<Vec<Goal>>,
        criteria: Option<Criteria<'_>>,
        judged: &mut Judged,
    ) -> Result<bool> {
        let is_for_steps = |goal: &Goal| criteria.is_some_and(|criteria| criteria.concern(goal));
        let seen: Vec<Seen> = goals.lock().iter().map(|goal| self.latest(goal)).collect();
        let for_steps: Vec<(Goal, Arc<Value>)> = {
            let goals = goals.lock();
            let chosen = goals.iter().zip(&seen).filter(|(goal, _)| is_for_steps(goal));
            chosen.map(|(goal, seen)| (goal.clone(), seen.object.clone())).collect()
        };
        let mut by_steps = match criteria.filter(|_| !for_steps.is_empty()) {
            Some(criteria) => {
                self.assessor.verdicts(&self.client, criteria, &for_steps, self.has_unready_workloads(), judged).await?
            }
            None => Vec::new(),
        }
        .into_iter();
        let (mut states, mut failure, mut seen) = (Vec::new(), None, seen.into_iter());
        goals.lock().retain(|goal| {
            let Some(seen) = seen.next() else { return true };
            let state = match goal.verdict(&seen, if is_for_steps(goal) { by_steps.next() } else { None }) {
                Verdict::Ready => {
                    self.workloads.lock().remove(goal.object.uid());
                    None
                }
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
        Ok(goals.lock().is_empty())
    }

    fn has_unready_workloads(&self) -> bool {
        let mut workloads = self.workloads.lock();
        workloads.retain(|_, goal| matches!(goal.verdict(&self.latest(goal), None), Verdict::Waiting(_)));
        !workloads.is_empty()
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
            let mut batch: Vec<Goal> = queue.drain(..queue.len().min(POLLED_AT_ONCE)).collect();
            // No wait may be watching these yet.
            if self.assessor.is_giving_time() {
                batch.extend(self.workloads.lock().values().take(POLLED_AT_ONCE).cloned());
            }
            join_all(batch.into_iter().map(|goal| self.poll_one(goal))).await;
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

/// Keeps a sighting, unless a later one is known: a watch can lag behind a write.
fn note_present(seen: &watch::Sender<HashMap<String, Seen>>, object: Arc<Value>) {
    seen.send_modify(|all| {
        let known = all.entry(object.uid().into()).or_insert_with(|| Seen::of(object.clone()));
        if is_as_recent(&object, &known.object) {
            known.object = object;
        }
    });
}

/// `object` is as it was when it went.
fn note_deleted(seen: &watch::Sender<HashMap<String, Seen>>, object: Arc<Value>) {
    note_present(seen, object.clone());
    seen.send_modify(|all| _ = all.entry(object.uid().into()).and_modify(|known| known.is_gone = true));
}

fn is_as_recent(one: &Value, other: &Value) -> bool {
    let version = |object: &Value| object["metadata"]["resourceVersion"].text().parse::<u64>().ok();
    version(one) >= version(other)
}
