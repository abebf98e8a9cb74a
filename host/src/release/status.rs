//! What there is to say of a release without changing it: its revisions, readiness and drift.

use std::path::Path;

use anyhow::Result;

use super::client::Client;
use super::plan::change::{Action, Change};
use super::plan::change_set::Write;
use super::plan::from_record;
use super::plan::options::{Intent, PlanOptions};
use super::store::record::{Operation, Outcome, Revision};
use super::wait::diagnose;
use super::wait::readiness::{self, Verdict};
use super::{Plan, Release, marks, store};
use crate::cluster::{Cluster, concurrently, lease};
use crate::error::{Error, ErrorKind};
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
        let latest = match store::load(&release.client).await {
            Ok(mut stored) => stored.record.revisions.pop(),
            // One damaged record does not hide the others.
            Err(error) if Error::of(&error).kind() == ErrorKind::Unreadable => {
                reporter.warn(format!("{error:#}"));
                None
            }
            Err(error) => return Err(error),
        };
        let Some(latest) = latest else { return Ok(None) };
        let latest = as_shown(&release.client, latest).await;
        Ok(Some((release, latest)))
    };
    Ok(concurrently(names.into_iter().map(read)).await?.into_iter().flatten().collect())
}

impl Plan {
    /// The state of the target's objects, as they were when the plan was made.
    pub(crate) async fn readiness(&self) -> Result<Vec<ObjectStatus>> {
        let writes = self.planned.changes.ordinary_writes();
        concurrently(writes.map(|write| object_status(&self.release.client, write))).await
    }
}

impl Release {
    /// The revisions that are kept, oldest first.
    pub(crate) async fn history(&self) -> Result<Vec<Revision>> {
        let mut revisions = self.prefetch().existing_record().await?.record.revisions.clone();
        if let Some(latest) = revisions.pop() {
            revisions.push(as_shown(&self.client, latest).await);
        }
        Ok(revisions)
    }

    /// Compares the cluster with the latest revision, by reads alone. `plugins` holds any live steps that were not built in.
    pub(crate) async fn status(&self, plugins: Option<&Path>) -> Result<Status> {
        let (prefetch, release) = (self.prefetch(), &self.client.release);
        let stored = self.masked(prefetch.existing_record().await)?;
        let revision = as_shown(&self.client, from_record::latest(release, &stored.record)?.clone()).await;
        let intent = match revision.operation {
            Operation::Rollback(number) => Intent::Rollback(number),
            _ => Intent::Apply,
        };
        // With `delete_data`, the plan does not look for claims, which the user may have no right to read.
        let options = PlanOptions { no_dry_run: true, delete_data: true, ..PlanOptions::default() };
        let target = from_record::revision(&self.client, &revision, intent, plugins, &options);
        let plan = self.plan_target(&prefetch, target, &self.reporter().muted()).await?;
        // Whoever applied may not have had the right to label the release's own Namespace, so that is no drift.
        let is_optional = |change: &&Change| revision.recipe.adds_namespace && release.is_own_namespace(&change.id);
        let labelled = plan.planned.changes.labellings.iter().map(|labelling| &labelling.change);
        let labelled = labelled.filter(|change| !is_optional(change));
        let mut objects: Vec<ObjectStatus> =
            labelled.map(|change| ObjectStatus { change: change.clone(), state: "ready", reason: None }).collect();
        objects.extend(plan.readiness().await?);
        Ok(Status { revision, objects })
    }
}

async fn object_status(Client { cluster, reporter, .. }: &Client, write: &Write) -> Result<ObjectStatus> {
    let change = write.change.clone();
    let Some(live) = write.desired.live.as_deref() else {
        let state = if change.action == Action::Unchanged { "ready" } else { "missing" };
        return Ok(ObjectStatus { change, state, reason: None });
    };
    let is_exempt = live.annotation(marks::WAIT) == Some("false");
    let (state, reason) = match readiness::assess(&change.id.kind, live) {
        Verdict::Waiting(reason) if !is_exempt && !diagnose::awaits_consumer(cluster, &change.id, live).await => {
            ("waiting", reason)
        }
        Verdict::Failed(reason) if !is_exempt => ("failed", reason),
        _ => return Ok(ObjectStatus { change, state: "ready", reason: None }),
    };
    let clues = diagnose::clues(cluster, &change.id, live).await;
    let reason = [reason].into_iter().chain(clues).collect::<Vec<_>>().join("; ");
    Ok(ObjectStatus { change, state, reason: Some(reporter.redact(&reason)) })
}

/// A latest revision that is in progress while nobody holds the Lease has lost its writer.
async fn as_shown(client: &Client, mut latest: Revision) -> Revision {
    if latest.outcome == Outcome::InProgress && !lease::is_in_use(&client.lock()).await.unwrap_or(true) {
        latest.outcome = Outcome::Interrupted;
    }
    latest
}
