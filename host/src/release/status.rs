//! What there is to say of a release without changing it: its revisions, readiness and drift.

use std::collections::HashMap;
use std::time::SystemTime;

use anyhow::Result;
use indexmap::IndexMap;

use super::client::Client;
use super::ownership::others::OtherManager;
use super::plan::change::{Action, Change};
use super::plan::change_set::Write;
use super::plan::options::{Intent, PlanOptions};
use super::plan::{from_record, steps};
use super::store::record::{Operation, Outcome, Revision};
use super::wait::expectation::Expectations;
use super::wait::judge::{self, Judgement, Lack};
use super::wait::readiness::Verdict;
use super::wait::{diagnose, grace};
use super::{Plan, Release, marks, store};
use crate::cluster::{Cluster, concurrently, lease};
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;
use crate::pipeline::Candidate;
use crate::report::Reporter;

pub struct Status {
    pub revision: Revision,
    pub objects: Vec<ObjectStatus>,
    pub other_managers: IndexMap<ObjectId, Vec<OtherManager>>,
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
        let (client, target, expectations) = (&self.release.client, &self.planned.target, Expectations::default());
        let candidate = |write: &Write| {
            let object = write.desired.live.clone().filter(|live| !marks::is_never_waited_for(live))?;
            Some(Candidate { id: write.id().clone(), object, component: write.change.component.clone() })
        };
        let candidates: Vec<Candidate> = self.planned.changes.ordinary_writes().filter_map(candidate).collect();
        let options = client.run_options(target.recipe.version.as_deref(), &client.new_view());
        let judged =
            self.release.masked(judge::all(&target.pipeline, &candidates, &options, &client.reporter).await)?;
        let mut judged: HashMap<&ObjectId, Judgement> =
            candidates.iter().map(|candidate| &candidate.id).zip(judged).collect();
        let writes = self.planned.changes.ordinary_writes();
        let statuses: Vec<_> =
            writes.map(|write| object_status(client, write, judged.remove(write.id()), &expectations)).collect();
        concurrently(statuses).await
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

    /// Compares the cluster with the latest revision, by reads alone.
    pub(crate) async fn status(&self) -> Result<Status> {
        let (prefetch, release) = (self.prefetch(), &self.client.release);
        let stored = self.masked(prefetch.existing_record().await)?;
        let revision = as_shown(&self.client, from_record::latest(release, &stored.record)?.clone()).await;
        let intent = match revision.operation {
            Operation::Rollback(number) => Intent::Rollback(number),
            _ => Intent::Apply,
        };
        // With `delete_data`, the plan does not look for claims, which the user may have no right to read.
        let options = PlanOptions { no_dry_run: true, delete_data: true, ..PlanOptions::default() };
        let target = from_record::revision(&self.client, &stored.record, &revision, intent, steps::UNCHECKED, &options);
        let plan = self.plan_target(&prefetch, target, &self.reporter().muted()).await?;
        // Whoever applied may not have had the right to label the release's own Namespace, so that is no drift.
        let is_optional = |change: &&Change| revision.recipe.adds_namespace && release.is_own_namespace(&change.id);
        let labelled = plan.planned.changes.labellings.iter().map(|labelling| &labelling.change);
        let labelled = labelled.filter(|change| !is_optional(change));
        let mut objects: Vec<ObjectStatus> =
            labelled.map(|change| ObjectStatus { change: change.clone(), state: "ready", reason: None }).collect();
        objects.extend(plan.readiness().await?);
        let other_managers = plan.other_managers().into_iter().map(|(id, others)| (id.clone(), others)).collect();
        Ok(Status { revision, objects, other_managers })
    }
}

/// `judged` is `None` for an object that is missing, or that is never waited for.
async fn object_status(
    Client { cluster, reporter, .. }: &Client,
    write: &Write,
    judged: Option<Judgement>,
    expectations: &Expectations,
) -> Result<ObjectStatus> {
    let change = write.change.clone();
    let (Some(live), Some(resource), Some(mut judged)) =
        (write.desired.live.as_deref(), &write.desired.resource, judged)
    else {
        let state =
            if write.desired.live.is_some() || change.action == Action::Unchanged { "ready" } else { "missing" };
        return Ok(ObjectStatus { change, state, reason: None });
    };
    let is_young = grace::is_young(live, grace::DEFAULT_PERIOD, SystemTime::now());
    match judged.lack {
        Some(Lack::Expected) if !is_young => {
            return Ok(ObjectStatus { change, state: "ready", reason: Some(grace::NEVER_SEEN.into()) });
        }
        Some(Lack::Possible) if is_young && expectations.gets_status(cluster, resource, &change.id).await? => {
            judged = Judgement::awaiting_status(None);
        }
        _ => {}
    }
    let (state, reason) = match judge::attributed(judged.verdict.clone(), &judged) {
        Verdict::Waiting(reason) if !diagnose::awaits_consumer(cluster, &change.id, live).await => ("waiting", reason),
        Verdict::Failed(reason) => ("failed", reason),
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
