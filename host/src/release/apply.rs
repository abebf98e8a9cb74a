//! Applies a plan: under the Lease, within the time limit, and leaving a true record however it ends.

pub mod execution;

use std::collections::HashSet;

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, timeout, timeout_at};

use self::execution::Run;
use super::plan::decide::Mode;
use super::plan::target::{Intent, PlanOptions};
use super::store::record::{Operation, Outcome};
use super::wait::tracker::Tracker;
use super::{Plan, Release};
use crate::cluster::lease::{self, Lease};
use crate::error::Error;
use crate::manifest::ObjectId;

/// A plan that is older than this is made again before it is applied.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// How long recording a failure may take, after the time limit or an interruption.
const TIME_TO_RECORD: Duration = Duration::from_secs(4);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// How a plan is applied.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ApplyOptions {
    /// Goes on without waiting for objects to be ready or gone. CRDs and hooks are still waited for.
    pub no_wait: bool,
    /// How long it may all take; five minutes by default. A rollback after a failure gets as long again.
    pub timeout: Duration,
    /// On a failure, returns to the last revision that succeeded.
    pub rollback_on_failure: bool,
    /// Nobody has reviewed the plan, so a field that moves during the apply is overwritten rather than refused.
    pub unattended: bool,
}

impl Default for ApplyOptions {
    fn default() -> Self {
        Self { no_wait: false, timeout: Duration::from_secs(300), rollback_on_failure: false, unattended: false }
    }
}

/// How an apply went.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Report {
    /// The revision that the release is now at; `None` if it has been deleted.
    pub revision: Option<u32>,
}

/// What can cut an apply short.
struct Limits<'a> {
    deadline: Instant,
    stop: Pin<&'a mut (dyn Future<Output = ()> + Send)>,
    is_interrupted: bool,
    tracker: &'a Tracker,
}

impl Limits<'_> {
    async fn bound<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let result = tokio::select! {
            result = timeout_at(self.deadline, work) => result,
            () = &mut self.stop => {
                self.is_interrupted = true;
                return Err(anyhow!("interrupted\n help: run the command again to finish"));
            }
        };
        match result {
            Ok(result) => result,
            Err(_) => {
                let lines = self.tracker.give_up().await;
                let cause = if lines.is_empty() { "the server".into() } else { format!("\n{}", lines.join("\n")) };
                let gap = if lines.is_empty() { " " } else { "" };
                Err(anyhow!(
                    "timed out waiting for{gap}{cause}\n help: run the command again, with a longer `--timeout` if it needs one"
                ))
            }
        }
    }
}

impl Plan {
    /// Does what the plan says, or fails with [`Stale`] if it no longer fits the cluster.
    ///
    /// When `stop` completes, the apply ends early and is recorded as interrupted.
    pub async fn apply(&self, options: &ApplyOptions, stop: impl Future<Output = ()> + Send) -> Result<Report> {
        let tracker = Tracker::new(&self.release);
        let mut limits =
            Limits { deadline: deadline(options), stop: pin!(stop), is_interrupted: false, tracker: &tracker };
        let result = self.apply_within(options, &mut limits).await;
        self.release.reporter.waiting(Vec::new());
        self.release.redacted(result)
    }

    async fn apply_within(&self, options: &ApplyOptions, limits: &mut Limits<'_>) -> Result<Report> {
        limits.bound(self.check_ours_to_write()).await?;
        self.check_unblocked()?;
        let (release, tracker) = (&self.release, limits.tracker);
        if !self.needs_write {
            let waited = limits.bound(Run::new(self, options, tracker).idle()).await;
            if waited.is_err() && options.rollback_on_failure {
                release.reporter.note("this apply wrote nothing, so it has nothing to undo; `weft rollback` returns to an earlier revision");
            }
            waited?;
            return Ok(Report { revision: self.stored.record.latest().map(|latest| latest.number) });
        }
        // The Lease needs the namespace, and creating that changes the plan, so then it is renewed beforehand.
        let founding =
            self.writes.iter().any(|write| write.mode == Mode::Create && release.is_own_namespace(&write.change.id));
        let is_old = || self.made_at.elapsed() > FRESH_FOR;
        let early = if founding && is_old() { Some(limits.bound(self.renewed()).await?) } else { None };
        let mut run = Run::new(early.as_ref().unwrap_or(self), options, tracker);
        limits.bound(release.check_record_rights()).await?;
        if founding {
            limits.bound(run.found_namespace()).await?;
        }
        let lease = limits.bound(take_lease(release, tracker)).await?;
        let late;
        let locked = async {
            let has_moved = limits.bound(release.load()).await?.resource_version() != self.stored.resource_version();
            if has_moved {
                return Err(
                    Error::stale(format!("someone else has written release {release} since it was made")).into()
                );
            }
            if !founding && (is_old() || lease.was_contended()) {
                return limits.bound(self.renewed()).await.map(Some);
            }
            Ok(None)
        };
        let result = match locked.await {
            Ok(renewed) => {
                late = renewed;
                if let Some(plan) = &late {
                    run = Run::new(plan, options, tracker);
                }
                match attempt(&run, &lease, limits).await {
                    Err(error)
                        if options.rollback_on_failure
                            && !limits.is_interrupted
                            && lease.is_held()
                            && run.has_begun() =>
                    {
                        Err(roll_back(run.plan, error, options, &lease, limits).await)
                    }
                    result => result,
                }
            }
            Err(error) => Err(error),
        };
        if let Err(error) = lease.release().await {
            release.reporter.warn(error.to_string());
        }
        result?;
        limits.bound(run.see_namespace_go()).await?;
        Ok(Report { revision: (self.operation != Operation::Delete).then(|| self.revision()) })
    }
}

async fn take_lease(release: &Release, tracker: &Tracker) -> Result<Lease> {
    let id = ObjectId {
        kind: lease::leases().kind,
        namespace: Some(release.namespace.clone()),
        name: release.record_name(),
    };
    let is_held_by =
        |holder: &str| tracker.hold(&id, Some(format!("it is held by {holder}, which is writing this release")));
    let lease = Lease::acquire(release.lock(), is_held_by).await?;
    tracker.hold(&id, None);
    Ok(lease)
}

fn deadline(options: &ApplyOptions) -> Instant {
    Instant::now() + options.timeout.min(LONGEST_TIMEOUT)
}

async fn attempt(run: &Run<'_>, lease: &Lease, limits: &mut Limits<'_>) -> Result<()> {
    let Err(error) = limits.bound(lease.guard(run.execute())).await else { return Ok(()) };
    let reporter = &run.plan.release.reporter;
    reporter.waiting(Vec::new());
    if lease.is_held() && run.has_begun() {
        let outcome = if limits.is_interrupted { Outcome::Interrupted } else { Outcome::Failed };
        let message = reporter.redact(&format!("{error:#}"));
        let recorded = timeout(TIME_TO_RECORD, lease.guard(run.record_failure(outcome, &message))).await;
        if !matches!(recorded, Ok(Ok(()))) {
            reporter.warn("could not record how this revision ended, so it will show as interrupted");
        }
    }
    Err(error)
}

/// Returns the failure, with what has been done about it.
async fn roll_back(
    failed: &Plan,
    failure: anyhow::Error,
    options: &ApplyOptions,
    lease: &Lease,
    limits: &mut Limits<'_>,
) -> anyhow::Error {
    let Some(number) = failed.stored.record.last_success().map(|revision| revision.number) else {
        return anyhow!("{failure:#}\nno earlier revision succeeded, so there is nothing to roll back to");
    };
    failed.release.reporter.note(format!("revision {} failed; rolling back to revision {number}", failed.revision()));
    limits.deadline = deadline(options);
    let rollback = async {
        let plan = limits.bound(plan_return(&failed.release, failed, number)).await?;
        plan.check_unblocked()?;
        let options = ApplyOptions { unattended: true, ..options.clone() };
        let tracker = limits.tracker;
        attempt(&Run::new(&plan, &options, tracker), lease, limits).await
    };
    match rollback.await {
        Ok(()) => anyhow!("{failure:#}\nrolled back to revision {number}"),
        Err(error) => anyhow!("{failure:#}\nthe rollback to revision {number} failed too: {error:#}"),
    }
}

/// Nobody reviews this plan, so it deletes no data, and nothing that was there before the failed revision.
async fn plan_return(release: &Release, failed: &Plan, number: u32) -> Result<Plan> {
    let stored = release.load_existing().await?;
    let revision = stored.record.revisions.iter().find(|revision| revision.number == number);
    let revision = revision.ok_or_else(|| anyhow!("it is no longer kept"))?;
    let options = PlanOptions { recreate: failed.target.options.recreate, ..PlanOptions::default() };
    let mut target =
        release.target_of(revision, Intent::Rollback(number), failed.target.pipeline.directory(), &options).await?;
    let adopted = failed.writes.iter().filter(|write| write.mode == Mode::Adopt);
    target.spared = adopted.map(|write| write.change.id.clone()).collect::<HashSet<_>>();
    release.make_plan(Arc::new(target), stored, release.view(), &release.reporter).await
}
