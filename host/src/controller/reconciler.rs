//! One pass over one Release: what frames it, what a failure means, and when the next is due.

mod converge;
mod uninstall;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::runtime::controller::Action;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::scheduler::Key;
use super::spec::{Approval, Spec};
use super::status::{Failure, Stage, Truth, reasons};
use super::status_writer::Journal;
use super::{Controller, RETRY_AFTER};
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind, Remedy};
use crate::manifest::fields::Fields;
use crate::release::{ApplyOptions, Operation, Plan, Release, Stale};
use crate::show::text;

/// A pass gives up its turn after this long, so that slow ones cannot keep the rest waiting.
const LONGEST_TURN: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// What is being waited for is looked for again about twice a minute.
const MAX_AWAITING_FAILURES: u32 = 6;

struct Pass<'a> {
    controller: &'a Controller,
    journal: Journal<'a>,
    spec: &'a Spec,
    stop: &'a CancellationToken,
}

/// How long until the next pass, or with `None`, that only a change brings one.
type Next = Option<Duration>;

pub async fn reconcile(controller: Arc<Controller>, key: Key) -> Action {
    let stop = controller.shutdown.child_token();
    let Some(Ok(turn)) = stop.run_until_cancelled(controller.turns.clone().acquire_owned()).await else {
        return Action::await_change();
    };
    let (turn, started) = (Arc::new(Mutex::new(Some(turn))), Instant::now());
    let give_way = move || drop(turn.lock().take());
    let mut work = std::pin::pin!(pass(&controller, &key, &stop, give_way.clone()));
    let result = tokio::select! {
        result = &mut work => result,
        () = sleep(LONGEST_TURN) => {
            give_way();
            work.await
        }
    };
    give_way();
    controller.telemetry.note_pass(started.elapsed());
    let next = result.unwrap_or_else(|error| {
        controller.log.error(&format!("{error:#}"), json!({"release": key.to_string()}));
        Some(RETRY_AFTER)
    });
    next.map_or_else(Action::await_change, Action::requeue)
}

/// An error is one that the status could not be told of.
async fn pass(
    controller: &Controller,
    key: &Key,
    stop: &CancellationToken,
    give_way: impl Fn() + Send + Sync + 'static,
) -> Result<Next> {
    let found = controller.cluster.get(&Resource::releases(), Some(&key.namespace), &key.name).await;
    let Some(resource) = found.context("cannot read the Release")? else { return Ok(None) };
    controller.desk.begin(key, &resource, stop);
    let (spec, mut journal) = (Spec::of(&resource), Journal::new(controller, key, resource, give_way));
    let spec = match spec {
        Ok(spec) => spec,
        Err(error) => {
            journal.status.set_from(
                Stage::Planned,
                Truth::False,
                "InvalidSpec",
                &journal.reporter.redact(&format!("{error:#}")),
            );
            return journal.publish().await.map(|()| None);
        }
    };
    let mut pass = Pass { controller, journal, spec: &spec, stop };
    let outcome = if pass.journal.resource.is_terminating() { pass.uninstall().await } else { pass.converge().await };
    let next = match outcome {
        // Whatever stopped it has made the Release due again, unless the controller is done with it.
        _ if stop.is_cancelled() => return Ok(Some(RETRY_AFTER)),
        Ok(None) if pass.journal.resource.is_terminating() => return Ok(None),
        Ok(next) => next,
        Err(Failure { error, .. }) if error.is::<Stale>() => return Ok(Some(FIRST_BACKOFF)),
        Err(failure) => Some(pass.note_failure(failure)),
    };
    pass.journal.publish().await.map(|()| next)
}

impl Pass<'_> {
    /// The release, as the Release's service account sees it.
    async fn open(&self) -> Result<Release, Failure> {
        let (cluster, Key { namespace, name }) = (&self.controller.cluster, self.journal.key);
        let account = &self.spec.service_account_name;
        let target = self.spec.target_namespace.as_ref().unwrap_or(namespace);
        // The server would let the controller impersonate one that is gone, with the rights that are still bound to its name.
        let found =
            cluster.get(&Resource::standard("ServiceAccount", "serviceaccounts"), Some(namespace), account).await;
        if found
            .context("cannot read the service account")
            .map_err(Failure::awaiting("ServiceAccountMissing"))?
            .is_none()
        {
            let problem = anyhow!(
                Error::new(
                    ErrorKind::NotFound,
                    format!("there is no service account `{account}` in namespace `{namespace}`")
                )
                .advise("create it, or name another")
            );
            return Err(Failure::awaiting("ServiceAccountMissing")(problem));
        }
        let release = cluster
            .as_service_account(namespace, account)
            .and_then(|cluster| Release::new(&cluster, name, target, &self.journal.reporter));
        release.map_err(Failure::awaiting("InvalidSpec"))
    }

    /// Gives work that writes nothing a time limit, and drops it if the pass is stopped.
    async fn bounded<T, E: From<anyhow::Error>>(&self, work: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        match self.stop.run_until_cancelled(timeout(self.spec.timeout, work)).await {
            Some(Ok(result)) => result,
            _ => Err(anyhow!(
                Error::new(ErrorKind::TimedOut, "timed out while planning, and nothing was written")
                    .with_remedy(Remedy::RaisePlanTimeout)
            )
            .into()),
        }
    }

    /// Applies a plan that needs no more approval, and says so before and after.
    async fn carry_out(&mut self, plan: &Plan, unattended: bool) -> Result<(), Failure> {
        let (running, noun) = reasons(plan.operation);
        let failed = || Failure::at(Stage::Applied, format!("{noun}Failed"));
        self.note_approved();
        plan.check_unblocked().map_err(failed())?;
        self.journal.set_finalizer(true).await.map_err(failed())?;
        let message = format!("revision {}: {}", plan.revision(), text::totals(plan));
        self.journal.status.set_from(Stage::Applied, Truth::Unknown, running, &message);
        self.journal.publish().await.map_err(failed())?;
        let options = ApplyOptions { timeout: self.spec.timeout, unattended, ..ApplyOptions::default() };
        let applied = plan.apply(&options, self.stop.cancelled()).await;
        self.journal.pass_on_remarks().await;
        let result = if self.stop.is_cancelled() {
            "interrupted"
        } else if applied.is_ok() {
            "succeeded"
        } else {
            "failed"
        };
        self.controller.telemetry.note_operation(&noun.to_lowercase(), result);
        if plan.operation != Operation::Delete
            && let Ok(standing) = plan.release.standing().await
        {
            self.note_revision(&standing);
        }
        applied.map(drop).map_err(failed())
    }

    fn note_revision(&mut self, standing: &crate::release::Standing) {
        let (status, latest) = (&mut self.journal.status, standing.latest.as_ref());
        (status.revision, status.version) =
            (latest.map(|latest| latest.number), latest.and_then(|latest| latest.recipe.version.clone()));
    }

    fn note_approved(&mut self) {
        let status = &mut self.journal.status;
        status.plan = None;
        status.set_from(Stage::Planned, Truth::True, "Planned", "the plan has passed its checks");
        match self.spec.approval {
            Approval::Automatic => status.set_from(Stage::Approved, Truth::True, "Automatic", "plans need no approval"),
            Approval::Manual => status.set_from(Stage::Approved, Truth::True, "Approved", "no plan waits for approval"),
        }
    }

    fn has_no_retries_left(&self) -> bool {
        self.spec.retries.is_some_and(|retries| self.journal.status.failures > retries)
    }

    /// Returns the time until the next try.
    fn note_failure(&mut self, Failure { stage, reason, error, is_awaiting }: Failure) -> Duration {
        let status = &mut self.journal.status;
        status.failures = status.failures.saturating_add(1);
        if is_awaiting {
            // The count begins anew once the inputs can be read.
            status.failures =
                if status.observed_inputs.take().is_some() { 1 } else { status.failures.min(MAX_AWAITING_FAILURES) };
            status.plan = None;
        }
        let backoff = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(status.failures - 1)).min(self.spec.interval);
        let is_uninstall = self.journal.resource.is_terminating();
        let is_last = !is_awaiting && !is_uninstall && stage != Stage::Ready && self.has_no_retries_left();
        let ending = match (is_uninstall, is_last) {
            (true, _) => self.way_out(),
            (_, true) => "\nno retries are left; a change to the Release or to its inputs brings new ones".into(),
            _ => String::new(),
        };
        let message = self.journal.reporter.redact(&format!("{error:#}{ending}"));
        self.journal.status.set_from(stage, Truth::False, &reason, &message);
        self.controller.telemetry.note_failure(&reason);
        if is_last { self.spec.interval } else { backoff }
    }
}
