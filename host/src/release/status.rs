//! What there is to say of a release without changing it: its revisions, readiness and drift.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::ownership::marks;
use super::plan::change::{Action, Change};
use super::plan::decide::Write;
use super::plan::target::PlanOptions;
use super::store::record::{Outcome, Record, Revision};
use super::wait::diagnose;
use super::wait::readiness::{self, Verdict};
use super::{Plan, Release, concurrently, store};
use crate::cluster::{Cluster, lease};
use crate::manifest::fields::Fields;
use crate::report::Reporter;

pub struct Status {
    pub revision: Revision,
    pub objects: Vec<ObjectStatus>,
}

pub struct ObjectStatus {
    /// What applying the revision again would do.
    pub change: Change,
    /// `ready`, `waiting`, `failed` or `missing`.
    pub state: &'static str,
    pub reason: Option<String>,
}

impl ObjectStatus {
    pub fn has_drifted(&self) -> bool {
        self.change.alters_the_cluster()
    }
}

/// Each release in a namespace, or in all, with its latest revision.
pub async fn list(cluster: &Cluster, namespace: Option<&str>, reporter: &Reporter) -> Result<Vec<(Release, Revision)>> {
    let mut names = store::release_names(cluster, namespace).await?;
    names.sort();
    let read = async |(namespace, name): (String, String)| {
        let release = Release::new(cluster, &name, &namespace, reporter)?;
        let latest = match release.load().await {
            Ok(stored) => release.revisions(stored.record).await?.pop(),
            Err(error) if error.chain().any(|cause| cause.is::<crate::error::ApiError>()) => return Err(error),
            // One damaged record does not hide the others.
            Err(error) => {
                reporter.warn(format!("{error:#}"));
                None
            }
        };
        Ok(latest.map(|latest| (release, latest)))
    };
    Ok(concurrently(names.into_iter().map(read)).await?.into_iter().flatten().collect())
}

impl Plan {
    /// The state of the target's objects, as they were when the plan was made.
    pub(crate) async fn readiness(&self) -> Result<Vec<ObjectStatus>> {
        let ordinary = self.writes.iter().filter(|write| write.hook.is_none());
        concurrently(ordinary.map(|write| self.release.object_status(write))).await
    }
}

impl Release {
    /// The revisions that are kept, oldest first.
    pub(crate) async fn history(&self) -> Result<Vec<Revision>> {
        self.revisions(self.load_existing().await?.record).await
    }

    /// Compares the cluster with the latest revision, by reads alone. `plugins` holds any live steps that were not built in.
    pub(crate) async fn status(&self, plugins: Option<&Path>) -> Result<Status> {
        let status = async {
            let stored = self.load_existing().await?;
            let options = PlanOptions { no_dry_run: true, delete_data: true, ..PlanOptions::default() };
            let target = self.latest_target(&stored.record, plugins, &options).await?;
            let revision = self.revisions(stored.record.clone()).await?.pop().context("it has no revision")?;
            let plan = self.make_plan(Arc::new(target), stored, self.view(), &self.reporter.muted()).await?;
            // Whoever applied may not have had the right to label it.
            let is_incidental = |change: &Change| revision.recipe.adds_namespace && self.is_own_namespace(&change.id);
            let labelled = plan.labellings.iter().filter(|labelling| !is_incidental(&labelling.change));
            let labelled = labelled.map(|labelling| ObjectStatus {
                change: labelling.change.clone(),
                state: "ready",
                reason: None,
            });
            Ok(Status { objects: labelled.chain(plan.readiness().await?).collect(), revision })
        };
        self.redacted(status.await)
    }

    async fn object_status(&self, write: &Write) -> Result<ObjectStatus> {
        let change = write.change.clone();
        let Some(live) = write.draft.live.as_deref() else {
            let state = if change.action == Action::Unchanged { "ready" } else { "missing" };
            return Ok(ObjectStatus { change, state, reason: None });
        };
        let is_exempt = live.annotation(marks::WAIT) == Some("false");
        let (state, reason) = match readiness::assess(&change.id.kind, live) {
            Verdict::Waiting(reason)
                if !is_exempt && !diagnose::awaits_consumer(&self.cluster, &change.id, live).await =>
            {
                ("waiting", reason)
            }
            Verdict::Failed(reason) if !is_exempt => ("failed", reason),
            _ => return Ok(ObjectStatus { change, state: "ready", reason: None }),
        };
        let clues = diagnose::clues(&self.cluster, &change.id, live).await;
        let reason = [reason].into_iter().chain(clues).collect::<Vec<_>>().join("; ");
        Ok(ObjectStatus { change, state, reason: Some(self.reporter.redact(&reason)) })
    }

    /// A revision that is in progress with nobody holding the Lease has lost its writer.
    async fn revisions(&self, mut record: Record) -> Result<Vec<Revision>> {
        if let Some(latest) = record.revisions.last_mut().filter(|latest| latest.outcome == Outcome::InProgress)
            && !lease::is_in_use(&self.lock()).await.unwrap_or(true)
        {
            latest.outcome = Outcome::Interrupted;
        }
        Ok(record.revisions)
    }
}
