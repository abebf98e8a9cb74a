//! The public face of a plan.

use anyhow::Result;
use indexmap::IndexMap;

use super::apply::{ApplyOptions, Report, executor, repetition};
use super::ownership::others::{self, OtherManager};
use super::plan::change::Change;
use super::plan::change_set::Write;
use super::plan::options::{Foreseen, Intent};
use super::plan::planner::Planned;
use super::store::record::Operation;
use super::{Release, ownership};
use crate::error::Error;
use crate::input::chart::RenderedChart;
use crate::input::package::{Installed, ValueChange};
use crate::manifest::ObjectId;
use crate::pipeline::StepReport;

/// What an apply would do: an action for each object.
pub struct Plan {
    pub(crate) release: Release,
    pub(super) planned: Planned,
}

impl Foreseen {
    /// What will have been written once these plans are applied, with what they count on themselves.
    pub(crate) fn after<'a>(plans: impl Iterator<Item = &'a Plan>) -> Self {
        let mut foreseen = Self::default();
        for Plan { planned, .. } in plans {
            let earlier = &planned.target.options.foreseen;
            let written = planned.changes.ordinary_writes().filter(|write| write.change.alters_the_cluster());
            let is_new_namespace = |write: &&Write| write.creates() && write.id().kind.is("Namespace");
            let namespaces = planned.changes.ordinary_writes().filter(is_new_namespace).map(|write| &write.id().name);
            foreseen.new_namespaces.extend(namespaces.chain(&earlier.new_namespaces).cloned());
            for object in written.map(|write| write.desired.object()).chain(earlier.objects.values()) {
                foreseen.objects.entry(object.id.clone()).or_insert_with(|| object.clone());
            }
        }
        foreseen
    }
}

impl Plan {
    /// Stands for all that the plan writes and deletes. No Secret value goes into it, so it is safe to publish.
    pub fn digest(&self) -> &str {
        &self.planned.digests.public
    }

    /// Every object's part.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.planned.changes.changes()
    }

    /// The images that the release would use, sorted.
    pub fn images(&self) -> &[String] {
        &self.planned.changes.images
    }

    /// Whether an apply would write anything, if only a new revision.
    pub fn needs_write(&self) -> bool {
        self.planned.changes.needs_write
    }

    /// Does what the plan says, or fails with [`Stale`](super::Stale) if it no longer fits the cluster.
    ///
    /// When `stop` completes, the apply ends early and is recorded as interrupted.
    pub async fn apply(&self, options: &ApplyOptions, stop: impl Future<Output = ()> + Send) -> Result<Report> {
        let Release { client, control } = &self.release;
        self.release.masked(Box::pin(executor::apply(client, &self.planned, control.as_ref(), options, stop)).await)
    }

    pub(crate) fn operation(&self) -> Operation {
        self.planned.changes.operation
    }

    /// The number of the revision that it writes.
    pub(crate) fn revision(&self) -> u32 {
        self.planned.changes.revision
    }

    pub(crate) fn steps(&self) -> &[StepReport] {
        &self.planned.changes.steps
    }

    pub(crate) fn package(&self) -> Option<&Installed> {
        self.planned.target.recipe.package.as_ref()
    }

    /// The package's values that differ from the last revision's.
    pub(crate) fn value_changes(&self) -> &[ValueChange] {
        &self.planned.changes.value_changes
    }

    /// The drift that a repair has to leave.
    pub(crate) fn beyond_repair(&self) -> &[Change] {
        &self.planned.changes.beyond_repair
    }

    /// What has to be seen about the plan as a whole: that it deletes most of the release, or more than its limit.
    pub(crate) fn alert(&self) -> Option<String> {
        let changes = &self.planned.changes;
        let in_one_line = |refusal: &Error| refusal.message().lines().map(str::trim).collect::<Vec<_>>().join(" ");
        changes.refusal.as_ref().map(in_one_line).or_else(|| changes.deletion_warning.clone())
    }

    /// Why the plan as a whole is blocked.
    pub(crate) fn refusal(&self) -> Option<&Error> {
        self.planned.changes.refusal.as_ref()
    }

    /// Whether a review step has refused it.
    pub(crate) fn is_rejected(&self) -> bool {
        !self.planned.changes.rejections.is_empty()
    }

    /// What others hold on each of the target's objects, if they hold anything.
    pub(crate) fn other_managers(&self) -> IndexMap<&ObjectId, Vec<OtherManager>> {
        let held = |write: &Write| {
            let mut others = write.desired.live.as_deref().map(others::of).unwrap_or_default();
            for field in others.iter_mut().flat_map(|other| &mut other.fields) {
                *field = self.release.reporter().redact(field);
            }
            others
        };
        let all = self.planned.changes.ordinary_writes().map(|write| (write.id(), held(write)));
        all.filter(|(_, others)| !others.is_empty()).collect()
    }

    /// The objects that it writes, keeps or deletes as its own.
    pub(crate) fn claims(&self) -> impl Iterator<Item = &ObjectId> {
        let changes = &self.planned.changes;
        changes.writes.iter().map(Write::id).chain(changes.deletions().map(|removal| &removal.change.id))
    }

    /// Whether approving the `other` plan has approved this one.
    pub(crate) fn does_the_same_as(&self, other: &Self) -> bool {
        self.digest() == other.digest() && self.planned.digests.secrets == other.planned.digests.secrets
    }

    pub(crate) fn charts(&self) -> &[RenderedChart] {
        &self.planned.target.recipe.charts
    }

    pub(crate) fn is_a_helm_takeover(&self) -> bool {
        self.planned.target.options.helm_takeover.is_some()
    }

    pub(crate) fn is_approximate(&self) -> bool {
        self.planned.target.options.no_dry_run
    }

    pub(crate) fn is_orphaning(&self) -> bool {
        self.planned.target.intent == Intent::Orphan
    }

    pub(crate) fn check_unblocked(&self) -> Result<()> {
        Ok(self.planned.changes.check_unblocked()?)
    }

    /// Refuses a plan that is not the approved one.
    pub(crate) fn check_digest(&self, approved: &str) -> Result<()> {
        let Planned { stored, changes, digests, .. } = &self.planned;
        if digests.public != approved {
            repetition::check(&stored.record, approved, &changes.content_hash)?;
        }
        Ok(digests.check_public(approved)?)
    }

    /// Refuses while a controller owns the release. An apply does so too, but only after the user has been asked.
    pub(crate) async fn check_not_controlled(&self) -> Result<()> {
        ownership::controller::check_not_owned(&self.release.client, &self.planned.stored.record).await
    }
}
