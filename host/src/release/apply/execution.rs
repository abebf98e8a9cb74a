//! The steps of one apply, in order: record, write, wait, prune, record.

mod hook;
mod prune;
mod roll_out;
mod write;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::roll_out::Part;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::plan::change::Action;
use crate::release::plan::decide::{Mode, Write};
use crate::release::plan::order::Stage;
use crate::release::plan::target::{Course, Intent};
use crate::release::store::record::{Control, Operation, Outcome, Recipe, Record, Revision};
use crate::release::wait::tracker::{Goal, Tracker};
use crate::release::{ApplyOptions, Plan, Release, concurrently};

pub struct Run<'a> {
    pub plan: &'a Plan,
    release: &'a Release,
    options: &'a ApplyOptions,
    tracker: &'a Tracker,
    progress: Mutex<Progress>,
    /// Rung whenever an object has been written, or a component has become ready.
    moved: watch::Sender<()>,
}

#[derive(Default)]
struct Progress {
    /// The record as it would be committed now.
    record: Record,
    has_begun: bool,
    /// What has been written or deleted.
    done: HashSet<ObjectId>,
    /// The UIDs of the target's objects that are in place, each with the identity that it has in the target.
    written: HashMap<String, ObjectId>,
    /// The writes that were unchecked in the plan, and have had their dry run since.
    checked: HashSet<ObjectId>,
    /// Each with its component.
    goals: Vec<(Option<Arc<str>>, Goal)>,
    /// The components that are ready.
    ready: HashSet<Arc<str>>,
    /// The hooks that have run and have not been deleted.
    hooks: Vec<Goal>,
    /// The UIDs of those that have.
    deleted_hooks: Vec<String>,
    /// The release's own Namespace, once it is being deleted.
    last_to_go: Option<Goal>,
}

impl<'a> Run<'a> {
    pub fn new(plan: &'a Plan, options: &'a ApplyOptions, tracker: &'a Tracker) -> Self {
        let left = plan.writes.iter().filter(|write| !plan.removals.is_empty() && write.mode == Mode::Leave);
        let written =
            left.filter_map(|write| Some((write.draft.live.as_ref()?.uid().into(), write.change.id.clone()))).collect();
        let progress = Progress { record: plan.stored.record.clone(), written, ..Progress::default() };
        Self {
            plan,
            release: &plan.release,
            options,
            tracker,
            progress: Mutex::new(progress),
            moved: watch::Sender::new(()),
        }
    }

    /// Whether the record may have a new revision in it.
    pub fn has_begun(&self) -> bool {
        self.progress.lock().has_begun
    }

    /// An apply with nothing to write still tells whether the release is ready.
    pub async fn idle(&self) -> Result<()> {
        self.plan.labellings.iter().for_each(|labelling| self.release.reporter.done(&labelling.change.id, "unchanged"));
        self.plan.writes.iter().for_each(|write| self.leave(write));
        self.report_retained();
        self.wait_until_ready(Part::All).await
    }

    /// Creates the release's own Namespace: the one write that comes before the record.
    pub async fn found_namespace(&self) -> Result<()> {
        let own = self.ordinary().filter(|write| self.release.is_own_namespace(&write.change.id));
        concurrently(own.map(|write| self.write(write))).await.map(drop)
    }

    pub async fn execute(&self) -> Result<()> {
        let mut stored = self.plan.stored.clone();
        if self.plan.target.intent == Intent::Orphan {
            self.report_retained();
            return self.release.erase(&mut stored).await;
        }
        stored.record = self.begin().await?;
        self.release.commit(&mut stored).await?;
        let outcome = match self.plan.operation {
            Operation::Delete => return self.take_down(&mut stored).await,
            Operation::Install => Outcome::Installed,
            Operation::Upgrade => Outcome::Upgraded,
            Operation::Rollback(_) => Outcome::RolledBack,
        };
        self.label_namespaces().await?;
        self.roll_out().await?;
        self.prune_all_but_foundations().await?;
        self.prune(Stage::Foundations, None).await?;
        self.report_retained();
        stored.record = self.ended(outcome, None);
        self.release.commit(&mut stored).await?;
        if let Err(error) = self.release.sweep(&stored).await {
            self.release.reporter.warn(format!("old revisions are left for the next apply to clear: {error:#}"));
        }
        Ok(())
    }

    /// The head is read again, since the commit that was cut short may have reached the server or not.
    pub async fn record_failure(&self, outcome: Outcome, message: &str) -> Result<()> {
        let mut stored = self.release.load().await?;
        let is_open =
            |latest: &Revision| latest.number == self.plan.revision() && latest.outcome == Outcome::InProgress;
        if stored.record.latest().is_some_and(is_open) {
            // A retry that is cut short says less of the revision than its last failure does.
            let earlier = self.plan.stored.record.latest().filter(|earlier| {
                self.plan.target.course == Course::Resume
                    && outcome == Outcome::Interrupted
                    && earlier.outcome == Outcome::Failed
            });
            stored.record = match earlier {
                Some(earlier) => self.ended(earlier.outcome, earlier.message.as_deref()),
                None => self.ended(outcome, message.split("\n help:").next()),
            };
            self.release.commit(&mut stored).await?;
        }
        Ok(())
    }

    /// The record with this revision in it, and a pending entry for each object that is about to become a member.
    async fn begin(&self) -> Result<Record> {
        let plan = self.plan;
        let revision = if plan.target.course == Course::New { Some(self.new_revision().await?) } else { None };
        let progress = &mut *self.progress.lock();
        let record = &mut progress.record;
        record.members.retain(|id, _| !plan.void.contains(id));
        for write in
            plan.writes.iter().filter(|write| matches!(write.mode, Mode::Create | Mode::Adopt | Mode::Recreate))
        {
            let member = record.members.entry(write.change.id.clone()).or_default();
            member.version = write.draft.object().version().into();
            (member.pending, member.completed) = (!progress.done.contains(&write.change.id), false);
        }
        for write in &plan.writes {
            if let Some(member) = record.members.get_mut(&write.change.id) {
                (member.component, member.depth) = (write.change.component.clone(), self.depth_of(write));
                member.handed_over = false;
            }
        }
        for removal in plan.removals.iter().filter(|removal| removal.is_handed_over) {
            record.members.entry(removal.change.id.clone()).and_modify(|member| member.handed_over = true);
        }
        let labelled = plan.labellings.iter().filter(|labelling| labelling.needs_write);
        record.labelled_namespaces.extend(labelled.map(|labelling| labelling.change.id.name.clone()));
        if let Some(revision) = revision {
            record.begin(revision);
            record.control =
                self.release.control.clone().map(|control| Control { approved: plan.liberties(), ..control });
        } else if let Some(latest) = record.revisions.last_mut().filter(|_| plan.target.course == Course::Resume) {
            (latest.outcome, latest.message) = (Outcome::InProgress, None);
        }
        progress.has_begun = true;
        Ok(record.clone())
    }

    async fn new_revision(&self) -> Result<Revision> {
        let plan = self.plan;
        let (objects, recipe) = match plan.stored.record.latest().filter(|_| plan.operation == Operation::Delete) {
            Some(latest) => (latest.objects.clone(), latest.recipe.clone()),
            None => (
                self.release.write_blob(&plan.target.values()).await?,
                Recipe { steps: plan.steps.clone(), ..plan.target.recipe.clone() },
            ),
        };
        Ok(Revision {
            number: plan.revision(),
            operation: plan.operation,
            outcome: Outcome::InProgress,
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            message: None,
            adopts: plan.writes.iter().any(|write| write.mode == Mode::Adopt),
            content: plan.content.clone(),
            objects,
            recipe,
        })
    }

    fn ended(&self, outcome: Outcome, message: Option<&str>) -> Record {
        let mut record = self.progress.lock().record.clone();
        for write in self.ordinary().filter(|write| write.is_fleeting()) {
            if let Some(member) = record.members.get_mut(&write.change.id).filter(|member| !member.pending) {
                member.completed |= self.tracker.has_completed(&write.change.id, &member.uid);
            }
        }
        if let Some(revision) = record.revisions.last_mut().filter(|_| self.plan.target.course != Course::Repair) {
            (revision.outcome, revision.message) = (outcome, message.map(Into::into));
            record.control.iter_mut().filter(|_| outcome.is_success()).for_each(|control| control.approved.clear());
        }
        record
    }

    fn depth_of(&self, write: &Write) -> u32 {
        let component = self
            .plan
            .package()
            .zip(write.change.component.as_ref())
            .and_then(|(package, name)| package.component(name));
        component.map_or(0, |component| component.depth)
    }

    fn ordinary(&self) -> impl Iterator<Item = &'a Write> + use<'a> {
        self.plan.writes.iter().filter(|write| write.hook.is_none())
    }

    async fn label_namespaces(&self) -> Result<()> {
        for labelling in &self.plan.labellings {
            let id = &labelling.change.id;
            if labelling.needs_write {
                self.release.label(labelling, false).await.with_context(|| format!("cannot label {id}"))?;
            }
            if labelling.labels.is_empty() {
                self.progress.lock().record.labelled_namespaces.remove(id.name());
            }
            self.release
                .reporter
                .done(id, if labelling.change.action == Action::Update { "updated" } else { "unchanged" });
        }
        Ok(())
    }

    fn report_retained(&self) {
        for removal in self.plan.removals.iter().filter(|removal| !removal.deletes()) {
            self.release.reporter.done(&removal.change.id, "retained");
        }
    }
}
