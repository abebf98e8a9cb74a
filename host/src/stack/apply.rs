//! Carries out a stack's plan: the targets in turn, and within one the releases side by side.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::time::{Instant, timeout};

use super::plan::{Item, Job, Planned, StackPlan};
use super::schedule::{self, Outcome};
use crate::error::{Error, ErrorKind};
use crate::release::{ApplyOptions, Plan};

/// Completes when the user interrupts.
pub type Stop = Shared<BoxFuture<'static, ()>>;

/// What is told of each release as it goes. It gets the release's label.
pub trait Progress: Send + Sync {
    /// An unattended apply has made a plan that differs from the one that was shown.
    fn replanned(&self, label: &str, plan: &Plan);
}

/// A release that has been dealt with.
pub struct Done {
    /// The plan that was carried out; `None` if there was no release to delete.
    pub planned: Option<Arc<Planned>>,
    pub revision: Option<u32>,
}

/// An outcome for each item, in order. After a failure, the later targets are not started.
pub async fn run(
    plan: &StackPlan,
    options: &ApplyOptions,
    stop: Stop,
    progress: Arc<dyn Progress>,
) -> Result<Vec<Outcome<Done>>> {
    let mut all: Vec<Outcome<Done>> = Vec::new();
    for items in &plan.0 {
        let may_start = all.iter().all(|outcome| matches!(outcome, Some(Ok(_))));
        let start = |index: usize, outcomes: &[Outcome<Done>]| {
            let Item { job, waits_for, planned } = &items[index];
            let has_written = |other: &usize| matches!(&outcomes[*other], Some(Ok(Done { planned: Some(planned), .. })) if planned.plan.needs_write());
            let planned = planned.clone()?.ok().filter(|_| may_start && stop.clone().now_or_never().is_none())?;
            let turn =
                Turn { job: job.clone(), options: options.clone(), stop: stop.clone(), progress: progress.clone() };
            Some(turn.take(planned, waits_for.iter().any(has_written)))
        };
        let waits: Vec<Vec<usize>> = items.iter().map(|item| item.waits_for.clone()).collect();
        all.extend(schedule::run(&waits, start).await?);
    }
    Ok(all)
}

struct Turn {
    job: Job,
    options: ApplyOptions,
    stop: Stop,
    progress: Arc<dyn Progress>,
}

impl Turn {
    /// `is_outdated` says that a release which it waits for has changed the cluster. One timeout covers all tries.
    async fn take(self, planned: Option<Arc<Planned>>, mut is_outdated: bool) -> Result<Done> {
        let Some(mut planned) = planned else { return Ok(Done { planned: None, revision: None }) };
        let started = Instant::now();
        loop {
            if is_outdated {
                let time_left = self.options.timeout.saturating_sub(started.elapsed());
                planned = Arc::new(self.plan_again(&planned, time_left).await?);
            }
            let options = ApplyOptions { elapsed: started.elapsed(), ..self.options.clone() };
            match planned.plan.apply(&options, self.stop.clone()).await {
                Err(error) if self.options.unattended && Error::of(&error).kind().needs_new_plan() => {
                    is_outdated = true
                }
                report => return Ok(Done { revision: report?.revision, planned: Some(planned) }),
            }
        }
    }

    async fn plan_again(&self, approved: &Planned, time_left: Duration) -> Result<Planned> {
        let now = tokio::select! {
            () = self.stop.clone() => bail!(Error::new(ErrorKind::Interrupted, "interrupted")),
            now = timeout(time_left, self.job.plan_again(approved)) => now.map_err(|_| Error::planning_timed_out())??,
        };
        if !now.plan.does_the_same_as(&approved.plan) {
            if !self.options.unattended {
                bail!(Error::stale("now that the releases before it are done, it would do something else"));
            }
            self.progress.replanned(&self.job.label, &now.plan);
        }
        Ok(now)
    }
}
