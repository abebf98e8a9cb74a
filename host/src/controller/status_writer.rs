//! All that the controller writes as itself about one Release: its status, events, finalizer and log.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{self as core, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::Controller;
use super::scheduler::Key;
use super::spec::FINALIZER;
use super::status::{Condition, Stage, Status, Truth, clipped};
use super::wording::ReleaseSpec;
use crate::cluster::Resource;
use crate::cluster::WriteMode;
use crate::manifest::fields::Fields;
use crate::report::{Event, Reporter};

const MAX_EVENT_BYTES: usize = 1024;
const MAX_WARNING_EVENTS: usize = 5;
const MAX_HELD_REMARKS: usize = 200;

#[derive(Debug, Clone, Copy)]
pub enum EventType {
    Normal,
    Warning,
}

pub struct StatusWriter<'a> {
    controller: &'a Controller,
    pub key: &'a Key,
    pub resource: Value,
    pub status: Status,
    published: Status,
    pub reporter: Reporter,
    /// Notes, warnings and plugins' logs. They are held back, since a reconciliation that finds nothing new would only
    /// repeat them.
    remarks: Arc<Mutex<Vec<Event>>>,
}

impl<'a> StatusWriter<'a> {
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
        let (held, release) = (remarks.clone(), key.to_string());
        let reporter = Reporter::new(move |event| match event {
            Event::Done { outcome: "unchanged", .. } => {}
            Event::Done { object, outcome } => info!(release, %object, "{outcome}"),
            Event::Waiting(objects) if objects.is_empty() => {}
            Event::Waiting(_) => is_waiting(),
            remark => {
                let mut held = held.lock();
                if held.len() < MAX_HELD_REMARKS && !held.contains(&remark) {
                    held.push(remark);
                }
            }
        })
        .with_wording(&ReleaseSpec);
        let status = Status { observed_generation: generation, failures, ..published.clone() };
        Self { controller, key, resource, status, published, reporter: reporter.keeping_findings(), remarks }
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
            self.record(if is_trouble { EventType::Warning } else { EventType::Normal }, &ready.reason, &ready.message)
                .await;
        }
        Ok(())
    }

    /// Logs, and records an event. One that cannot be recorded is no reason to stop.
    ///
    /// kube's own recorder would count an event as a repeat of an earlier one with that reason, and drop its message.
    pub async fn record(&self, event_type: EventType, reason: &str, message: &str) {
        let (message, release, generation) = (self.reporter.redact(message), self.key, self.status.observed_generation);
        match event_type {
            EventType::Normal => info!(%release, reason, generation, "{message}"),
            EventType::Warning => warn!(%release, reason, generation, "{message}"),
        }
        let (Key { namespace, name }, now) = (self.key, Time(Timestamp::now()));
        let event = core::Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{name}-")),
                namespace: Some(namespace.clone()),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(Resource::releases().api_version()),
                kind: Some("Release".into()),
                namespace: Some(namespace.clone()),
                name: Some(name.clone()),
                uid: Some(self.resource.uid().into()),
                ..ObjectReference::default()
            },
            type_: Some(format!("{event_type:?}")),
            reason: Some(reason.into()),
            message: Some(clipped(&message, MAX_EVENT_BYTES)),
            source: Some(EventSource { component: Some("weft-controller".into()), host: None }),
            count: Some(1),
            first_timestamp: Some(now.clone()),
            last_timestamp: Some(now),
            ..core::Event::default()
        };
        let events = Resource::standard("Event", "events");
        if let Err(error) = self.controller.cluster.create(&events, &json!(event), WriteMode::Persist).await {
            self.warn(&format!("cannot record an event: {error}"));
        }
    }

    /// Only logs.
    pub fn warn(&self, message: &str) {
        warn!(release = %self.key, "{}", self.reporter.redact(message));
    }

    /// Passes on what the engine has remarked on so far.
    pub async fn pass_on_remarks(&self) {
        let (remarks, mut warnings) = (std::mem::take(&mut *self.remarks.lock()), 0);
        for remark in remarks {
            let (text, step) = match remark {
                Event::Warning(text) if warnings < MAX_WARNING_EVENTS => {
                    warnings += 1;
                    self.record(EventType::Warning, "Warning", &text).await;
                    continue;
                }
                Event::Note(text) | Event::Warning(text) => (text, None),
                Event::Log { step, line } => (line, Some(step)),
                Event::Done { .. } | Event::Waiting(_) => continue,
            };
            info!(release = %self.key, step, "{}", self.reporter.redact(&text));
        }
    }

    pub fn has_finalizer(&self) -> bool {
        self.resource["metadata"]["finalizers"].items().iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// The server refuses this for a resource that is being deleted.
    pub async fn add_finalizer(&mut self) -> Result<()> {
        if self.has_finalizer() { Ok(()) } else { self.replace_finalizer(Some(FINALIZER)).await }
    }

    pub async fn remove_finalizer(&mut self) -> Result<()> {
        if self.has_finalizer() { self.replace_finalizer(None).await } else { Ok(()) }
    }

    /// Other controllers' finalizers stay.
    async fn replace_finalizer(&mut self, own: Option<&str>) -> Result<()> {
        let (cluster, releases) = (&self.controller.cluster, Resource::releases());
        let mut current = self.resource.clone();
        loop {
            let others = current["metadata"]["finalizers"].items().iter().filter(|finalizer| *finalizer != FINALIZER);
            let finalizers: Value = others.cloned().chain(own.map(Value::from)).collect();
            match cluster.patch(&releases, &current, json!({"metadata": {"finalizers": finalizers}})).await {
                Ok(_) => {
                    self.resource["metadata"]["finalizers"] = finalizers;
                    return Ok(());
                }
                Err(error) if error.is_conflict() => {
                    current =
                        cluster.get(&releases, Some(&self.key.namespace), &self.key.name).await?.unwrap_or_default();
                    ensure!(current.uid() == self.resource.uid(), "the Release is gone");
                }
                Err(error) => return Err(error).context("cannot change the Release's finalizers"),
            }
        }
    }
}
