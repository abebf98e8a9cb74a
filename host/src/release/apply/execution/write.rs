//! Writes one object, and keeps to what was approved when the live one moves.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::time::sleep;

use super::Run;
use crate::cluster::Applied;
use crate::error::Error;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::concurrently;
use crate::release::ownership::marks;
use crate::release::plan::change::Action;
use crate::release::plan::decide::{Check, Mode, Write};
use crate::release::plan::desired::Draft;
use crate::release::plan::webhook;
use crate::release::store::record::Member;
use crate::release::wait::readiness::{self, Verdict};
use crate::release::wait::tracker::{Aim, Goal};

/// How long the server's caches may take to learn of a prerequisite that has just been written.
const PROPAGATION: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_millis(250);

impl Run<'_> {
    pub(super) fn leave(&self, write: &Write) {
        let (id, draft) = (&write.change.id, &write.draft);
        let mut progress = self.progress.lock();
        let has_completed = progress.record.members.get(id).is_some_and(|member| member.completed);
        if let (Some(live), Some(resource), false) = (&draft.live, &draft.resource, has_completed) {
            let goal = Goal { id: id.clone(), resource: resource.clone(), object: live.clone(), aim: Aim::Ready };
            progress.goals.push((write.change.component.clone(), goal));
        }
        self.release.reporter.done(id, "unchanged");
    }

    pub(super) async fn write(&self, write: &Write) -> Result<()> {
        let draft = match (write.mode, &write.draft.live, &write.draft.resource) {
            (Mode::Leave, ..) => {
                self.leave(write);
                return Ok(());
            }
            (Mode::Recreate, Some(live), Some(resource)) => {
                self.replace(&write.change.id, resource, live).await?;
                write.draft.anew(&self.plan.target)
            }
            _ => write.draft.clone(),
        };
        let goal = self.put(write, draft, Aim::Ready).await?;
        self.progress.lock().goals.push((write.change.component.clone(), goal));
        let outcome = match write.change.action {
            Action::Create => "created",
            Action::Recreate => "recreated",
            Action::Unchanged => "unchanged",
            _ => "updated",
        };
        self.release.reporter.done(&write.change.id, outcome);
        Ok(())
    }

    /// Sends a draft, and makes the result a member.
    pub(super) async fn put(&self, write: &Write, mut draft: Draft, aim: Aim) -> Result<Goal> {
        let id = &write.change.id;
        if let Some(resource) = draft.resource.as_ref().filter(|_| write.is_fleeting()) {
            self.tracker.follow(resource, id.namespace()).await;
        }
        let Applied { object, warnings } =
            self.send(write, &mut draft, false).await?.context("the server gave no answer")?;
        for warning in warnings.iter().filter(|warning| !write.change.warnings.contains(warning)) {
            self.release.reporter.warn(format!("{id}: {warning}"));
        }
        let member = Member {
            version: draft.object().version().into(),
            uid: object.uid().into(),
            pending: false,
            handed_over: false,
            component: write.change.component.clone(),
            depth: self.depth_of(write),
            applied: draft.fingerprint.clone(),
            normalised: draft.normalised(&object),
            completed: write.is_fleeting() && readiness::completion(&id.kind, &object) == Verdict::Ready,
        };
        let resource = draft.served(self.release).await?;
        {
            let mut progress = self.progress.lock();
            progress.written.insert(member.uid.clone(), id.clone());
            progress.record.members.insert(id.clone(), member);
            progress.done.insert(id.clone());
        }
        self.moved.send_replace(());
        Ok(Goal { id: id.clone(), resource, object: Arc::new(object), aim })
    }

    pub(super) fn has_its_prerequisites(&self, write: &Write) -> bool {
        let progress = self.progress.lock();
        write.prerequisites().iter().all(|id| progress.done.contains(id))
    }

    /// Dry-runs each unchecked object whose prerequisites have now been written.
    pub(super) async fn check_what_can_be(&self) -> Result<()> {
        let is_due = |write: &&Write| {
            let is_unchecked = matches!(write.check, Check::After(_))
                && write.mode != Mode::Recreate
                && write.draft.resource.is_some();
            is_unchecked && self.has_its_prerequisites(write) && {
                let mut progress = self.progress.lock();
                !progress.done.contains(&write.change.id) && progress.checked.insert(write.change.id.clone())
            }
        };
        let check = async |write: &Write| self.send(write, &mut write.draft.clone(), true).await.map(drop);
        concurrently(self.plan.writes.iter().filter(is_due).map(check)).await.map(drop)
    }

    /// `None` is a dry run that has to wait for the release's own webhook.
    async fn send(&self, write: &Write, draft: &mut Draft, dry_run: bool) -> Result<Option<Applied>> {
        let (release, target, id) = (self.release, &self.plan.target, &write.change.id);
        let started = Instant::now();
        loop {
            let error = match draft.send(release, write.mode == Mode::Adopt, dry_run).await {
                Ok(applied) => {
                    self.tracker.hold(id, None);
                    return Ok(Some(applied));
                }
                Err(error) => error,
            };
            let is_coming = draft.resource.is_none() && error.is_transient()
                || webhook::is_worth_waiting_for(&error, draft.object(), &target.shaped.set);
            if error.is_conflict() {
                sleep(started.elapsed().min(RETRY_EVERY).mul_f64(fastrand::f64())).await;
                draft.refresh(release, target).await?;
                self.check_still_approved(write, draft)?;
                if started.elapsed() > PROPAGATION {
                    self.tracker.hold(id, Some(error.to_string()));
                }
            } else if is_coming && dry_run {
                return Ok(None);
            } else if is_coming {
                self.tracker.hold(id, Some(error.to_string()));
                sleep(2 * RETRY_EVERY).await;
            } else if matches!(write.check, Check::After(_))
                && error.dead_webhook().is_none()
                && started.elapsed() < PROPAGATION
            {
                sleep(RETRY_EVERY).await;
            } else {
                let error = crate::cluster::webhook::explain(&release.cluster, &error).await;
                return Err(error.within(format!("cannot apply {id} ({})", draft.object().origin)).about(id).into());
            }
        }
    }

    fn check_still_approved(&self, write: &Write, draft: &Draft) -> Result<(), Error> {
        let id = &write.change.id;
        let planned = write.draft.live.as_deref().filter(|_| write.mode != Mode::Recreate);
        let problem = match (planned, draft.live.as_deref()) {
            (None, None) => return Ok(()),
            (None, Some(live)) if self.may_take(id, live) => return Ok(()),
            (None, Some(_)) => "has been created by someone else".into(),
            (Some(_), None) => "has been deleted".into(),
            (Some(planned), Some(live)) if planned.uid() != live.uid() => "has been replaced".into(),
            (Some(planned), Some(live))
                if planned.label(marks::PART_OF) != live.label(marks::PART_OF) && !self.release.has_marked(live) =>
            {
                "has changed hands".into()
            }
            _ if draft.entry.recreate.is_some() => "now needs to be recreated".into(),
            _ if self.options.unattended => return Ok(()),
            _ => match draft
                .pending(write.mode == Mode::Adopt, &write.normalised)
                .iter()
                .find(|change| !write.pending.contains(change))
            {
                Some(change) => format!("has been changed at {}", change.path.pointer()),
                None => return Ok(()),
            },
        };
        Err(Error::stale(format!("{id} {problem} since it was planned")))
    }

    /// Whether an object that has appeared is this apply's own doing: a write whose answer was lost,
    /// or what Kubernetes puts in a namespace that it has just made.
    fn may_take(&self, id: &ObjectId, live: &Value) -> bool {
        let is_home = |write: &Write| {
            write.mode == Mode::Create
                && write.change.id.kind.is("Namespace")
                && Some(write.change.id.name()) == id.namespace()
        };
        self.release.has_marked(live) || live.label(marks::PART_OF).is_none() && self.plan.writes.iter().any(is_home)
    }
}
