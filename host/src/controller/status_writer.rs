//! All that the controller writes as itself about one Release: its status, events, finalizer and log.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Controller;
use super::scheduler::Key;
use super::spec::FINALIZER;
use super::status::{Condition, Stage, Status, Truth};
use super::wording::{clipped, for_a_release};
use crate::cluster::Resource;
use crate::manifest::fields::Fields;
use crate::report::{Event, Reporter};

const MAX_EVENT_BYTES: usize = 1024;
const MAX_WARNING_EVENTS: usize = 5;
const MAX_HELD_REMARKS: usize = 200;

#[derive(Clone, Copy, serde::Serialize)]
pub enum Tone {
    Normal,
    Warning,
}

pub struct Journal<'a> {
    controller: &'a Controller,
    pub key: &'a Key,
    pub resource: Value,
    pub status: Status,
    published: Status,
    pub reporter: Reporter,
    /// What the engine has remarked on. A pass that finds nothing new would only repeat it, and so keeps it back.
    remarks: Arc<Mutex<Vec<Event>>>,
}

impl<'a> Journal<'a> {
    /// `is_waiting` is called whenever an apply waits for an object.
    pub fn new(
        controller: &'a Controller,
        key: &'a Key,
        resource: Value,
        is_waiting: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let published: Status = serde_json::from_value(resource["status"].clone()).unwrap_or_default();
        let generation = resource["metadata"]["generation"].count();
        let failures = if published.observed_generation == generation { published.failures } else { 0 };
        let remarks: Arc<Mutex<Vec<Event>>> = Arc::default();
        let (held, log, release) = (remarks.clone(), controller.log.clone(), key.to_string());
        let reporter = Reporter::new(move |event| match event {
            Event::Done { outcome: "unchanged", .. } => {}
            Event::Done { object, outcome } => {
                log.info(outcome, json!({"release": release, "object": object.to_string()}))
            }
            Event::Waiting(objects) => objects.first().iter().for_each(|_| is_waiting()),
            remark => {
                let mut held = held.lock();
                if held.len() < MAX_HELD_REMARKS && !held.contains(&remark) {
                    held.push(remark);
                }
            }
        });
        let status = Status { observed_generation: generation, failures, ..published.clone() };
        Self { controller, key, resource, status, published, reporter, remarks }
    }

    pub fn had_plan(&self) -> bool {
        self.resource["status"]["plan"].is_object()
    }

    /// Writes the status if it has changed, with an event if `Ready` has.
    pub async fn publish(&mut self) -> Result<()> {
        self.status.keep_times_of(&self.published);
        let ready = self.status.condition(Stage::Ready).cloned();
        self.controller
            .telemetry
            .note_readiness(self.key, ready.as_ref().is_some_and(|ready| ready.status == Truth::True));
        if self.status == self.published {
            return Ok(());
        }
        let status = serde_json::to_value(&self.status)?;
        self.controller
            .cluster
            .set_status(&Resource::releases(), &self.resource, status)
            .await
            .context("cannot write the Release's status")?;
        let earlier = std::mem::replace(&mut self.published, self.status.clone());
        let is_news = |ready: &Condition| {
            earlier
                .condition(Stage::Ready)
                .is_none_or(|earlier| (&earlier.reason, &earlier.message) != (&ready.reason, &ready.message))
        };
        if let Some(ready) = ready.filter(is_news) {
            let is_trouble = ready.status == Truth::False && ready.reason != "AwaitingApproval";
            self.record(if is_trouble { Tone::Warning } else { Tone::Normal }, &ready.reason, &ready.message).await;
        }
        Ok(())
    }

    /// Logs, and records an event. One that cannot be recorded is no reason to stop.
    ///
    /// kube's own recorder would count an event as a repeat of an earlier one with that reason, and drop its message.
    pub async fn record(&self, tone: Tone, reason: &str, message: &str) {
        let (log, message) = (&self.controller.log, self.reporter.redact(message));
        let fields =
            json!({"release": self.key.to_string(), "reason": reason, "generation": self.status.observed_generation});
        match tone {
            Tone::Normal => log.info(&message, fields),
            Tone::Warning => log.warn(&message, fields),
        }
        let (Key { namespace, name }, now) =
            (self.key, humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": format!("{name}-"), "namespace": namespace},
            "involvedObject": {"apiVersion": self.resource["apiVersion"], "kind": "Release", "namespace": namespace, "name": name, "uid": self.resource.uid()},
            "type": tone,
            "reason": reason,
            "message": clipped(&message, MAX_EVENT_BYTES),
            "source": {"component": "weft-controller"},
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        if let Err(error) = self.controller.cluster.create(&Resource::standard("Event", "events"), &event, false).await
        {
            self.warn(&format!("cannot record an event: {error}"));
        }
    }

    /// Only logs.
    pub fn warn(&self, message: &str) {
        self.controller.log.warn(&self.reporter.redact(message), json!({"release": self.key.to_string()}));
    }

    /// Passes on what the engine has remarked on so far.
    pub async fn pass_on_remarks(&self) {
        let (remarks, mut warnings) = (std::mem::take(&mut *self.remarks.lock()), 0);
        for remark in remarks {
            let (text, step) = match remark {
                Event::Warning(text) if warnings < MAX_WARNING_EVENTS => {
                    warnings += 1;
                    self.record(Tone::Warning, "Warning", &for_a_release(&text)).await;
                    continue;
                }
                Event::Note(text) | Event::Warning(text) => (text, None),
                Event::Log { step, line } => (line, Some(step)),
                Event::Done { .. } | Event::Waiting(_) => continue,
            };
            self.controller
                .log
                .info(&self.reporter.redact(&text), json!({"release": self.key.to_string(), "step": step}));
        }
    }

    pub fn has_finalizer(&self) -> bool {
        self.resource["metadata"]["finalizers"].items().iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// The server adds none to a resource that is being deleted.
    pub async fn set_finalizer(&mut self, is_wanted: bool) -> Result<()> {
        let (cluster, releases) = (&self.controller.cluster, Resource::releases());
        let mut current = self.resource.clone();
        while self.has_finalizer() != is_wanted {
            let others = current["metadata"]["finalizers"].items().iter().filter(|finalizer| *finalizer != FINALIZER);
            let finalizers: Value = others.cloned().chain(is_wanted.then(|| FINALIZER.into())).collect();
            match cluster.patch(&releases, &current, json!({"metadata": {"finalizers": finalizers}})).await {
                Ok(_) => self.resource["metadata"]["finalizers"] = finalizers,
                Err(error) if error.is_conflict() => {
                    current =
                        cluster.get(&releases, Some(&self.key.namespace), &self.key.name).await?.unwrap_or_default();
                    ensure!(current.uid() == self.resource.uid(), "the Release is gone");
                }
                Err(error) => return Err(error).context("cannot change the Release's finalizers"),
            }
        }
        Ok(())
    }
}
