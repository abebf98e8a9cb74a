//! One reconciliation of one Release: what frames it, what a failure means, and when the next is due.

mod converge;
mod dependencies;
mod uninstall;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use kube::runtime::controller::Action;
use parking_lot::Mutex;

use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::failure::{Failure, operation_name, running_reason};
use super::inputs::Supplies;
use super::platform::Enforcement;
use super::scheduler::Key;
use super::spec::{Approval, Spec};
use super::status::{Stage, Truth};
use super::status_writer::StatusWriter;
use super::wording::ReleaseSpec;
use super::{Controller, RETRY_AFTER};
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind};
use crate::manifest::fields::Fields;
use crate::pipeline::{LoadOptions, Platform};
use crate::registry::Tenant;
use crate::release::StepSources;
use crate::release::{ApplyOptions, Operation, Plan, Release};
use crate::show::text;

/// A reconciliation gives up its turn after this long, so that slow ones cannot keep the rest waiting.
const LONGEST_TURN: Duration = Duration::from_secs(2);
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// Caps the backoff, so that a missing source or service account is looked for again about twice a minute.
const MAX_PRECONDITION_FAILURES: u32 = 6;
/// A Release with no more objects than this never waits for room.
const LARGE: usize = 500;

struct Reconciler<'a> {
    controller: &'a Controller,
    writer: StatusWriter<'a>,
    spec: &'a Spec,
    stop: &'a CancellationToken,
    /// `spec.timeout` counts from here, for all the phases together.
    started: Instant,
    /// Lets another Release have its turn.
    give_way: &'a (dyn Fn() + Send + Sync),
    /// The same for the whole reconciliation.
    platform: Option<Platform>,
    /// What it has gathered, and from which commit.
    supplies: Option<Arc<Supplies>>,
    commit: Option<String>,
    /// A large Release's share of the controller's memory.
    room: Mutex<Option<OwnedSemaphorePermit>>,
}

/// How long until the next reconciliation, or with `None`, that only a change brings one.
type Next = Option<Duration>;

pub async fn reconcile(controller: Arc<Controller>, key: Key) -> Action {
    let stop = controller.shutdown.child_token();
    let Some(Ok(turn)) = stop.run_until_cancelled(controller.turns.clone().acquire_owned()).await else {
        return Action::await_change();
    };
    let (turn, started) = (Arc::new(Mutex::new(Some(turn))), Instant::now());
    let give_way = move || drop(turn.lock().take());
    let mut work = std::pin::pin!(reconcile_once(&controller, &key, &stop, give_way.clone()));
    let result = tokio::select! {
        result = &mut work => result,
        () = sleep(LONGEST_TURN) => {
            give_way();
            work.await
        }
    };
    give_way();
    controller.telemetry.note_reconciliation(started.elapsed());
    let next = result.unwrap_or_else(|error| {
        tracing::error!(release = %key, "{error:#}");
        Some(RETRY_AFTER)
    });
    next.map_or_else(Action::await_change, Action::requeue)
}

/// An error is one that the status could not be told of.
async fn reconcile_once(
    controller: &Controller,
    key: &Key,
    stop: &CancellationToken,
    give_way: impl Fn() + Clone + Send + Sync + 'static,
) -> Result<Next> {
    let found = controller.cluster.get(&Resource::releases(), Some(&key.namespace), &key.name).await;
    let Some(resource) = found.context("cannot read the Release")? else { return Ok(None) };
    controller.scheduler.begin(key, &resource, stop);
    let (spec, mut writer) = (Spec::of(&resource), StatusWriter::new(controller, key, resource, give_way.clone()));
    let spec = match spec {
        Ok(spec) => spec,
        Err(error) => {
            writer.status.set_from(
                Stage::Planned,
                Truth::False,
                "InvalidSpec",
                &writer.reporter.redact(&format!("{error:#}")),
            );
            return writer.publish().await.map(|()| None);
        }
    };
    let mut reconciler = Reconciler {
        controller,
        writer,
        spec: &spec,
        stop,
        started: Instant::now(),
        give_way: &give_way,
        platform: controller.enforcement.as_ref().map(Enforcement::platform),
        supplies: None,
        commit: None,
        room: Mutex::default(),
    };
    let outcome = if reconciler.writer.resource.is_terminating() {
        reconciler.uninstall().await
    } else {
        reconciler.converge().await
    };
    let next = match outcome {
        // Whatever stopped it has usually queued the Release again. The timer is for when it has not.
        _ if stop.is_cancelled() => return Ok(Some(RETRY_AFTER)),
        Ok(None) if reconciler.writer.resource.is_terminating() => return Ok(None),
        Ok(next) => {
            // A Release that is only waiting does not ask its registry or its repository at each look.
            let is_soon = next.is_some_and(|next| next < spec.interval);
            controller.scheduler.keep_supplies(key, reconciler.supplies.take().filter(|_| is_soon));
            next
        }
        Err(Failure { error, .. }) if error.kind().needs_new_plan() => return Ok(Some(FIRST_BACKOFF)),
        Err(failure) => Some(reconciler.note_failure(failure)),
    };
    reconciler.writer.publish().await.map(|()| next)
}

impl Reconciler<'_> {
    /// The release, as the Release's service account sees it.
    async fn open(&self) -> Result<Release, Failure> {
        let (cluster, Key { namespace, name }) = (&self.controller.cluster, self.writer.key);
        let account = &self.spec.service_account_name;
        let target = self.spec.target_namespace.as_ref().unwrap_or(namespace);
        // The server would let the controller impersonate one that is gone, with the rights that are still bound to its name.
        let accounts = Resource::standard("ServiceAccount", "serviceaccounts");
        let read =
            async { cluster.get(&accounts, Some(namespace), account).await.context("cannot read the service account") };
        if self.bounded(read).await.map_err(Failure::precondition("ServiceAccountMissing"))?.is_none() {
            let problem = anyhow!(
                Error::new(
                    ErrorKind::NotFound,
                    format!("there is no service account `{account}` in namespace `{namespace}`")
                )
                .advise("create it, or name another")
            );
            return Err(Failure::precondition("ServiceAccountMissing")(problem));
        }
        let release = cluster
            .as_service_account(namespace, account)
            .and_then(|cluster| Release::new(&cluster, name, target, &self.writer.reporter));
        // A stored step may name any address, so it too is held to the operator's list.
        let options = &self.controller.options;
        let tenant = Some(Tenant { allowed: options.allowed_registries.clone(), logins: Value::Null });
        let sources =
            StepSources { loading: LoadOptions { tenant, ..options.loading.clone() }, ..StepSources::default() };
        Ok(release
            .map_err(Failure::precondition("InvalidSpec"))?
            .with_step_sources(sources)
            .under(self.platform.clone()))
    }

    /// Gives work that writes nothing the time that the attempt has left, and drops it if the reconciliation is stopped.
    async fn bounded<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.within_timeout(work).await?
    }

    /// Like `bounded`, for work that names the step at which it failed.
    async fn bounded_step<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
        on_timeout: impl FnOnce(anyhow::Error) -> Failure,
    ) -> Result<T, Failure> {
        self.within_timeout(work).await.unwrap_or_else(|error| Err(on_timeout(error)))
    }

    async fn within_timeout<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let time_left = self.spec.timeout.saturating_sub(self.started.elapsed());
        match self.stop.run_until_cancelled(timeout(time_left, work)).await {
            Some(Ok(done)) => Ok(done),
            _ => bail!(Error::planning_timed_out()),
        }
    }

    /// Each object of a large Release takes a place in the controller's room, until the reconciliation ends.
    fn take_room(&self, objects: usize) -> Result<(), Failure> {
        if objects > LARGE {
            let permit = self.controller.room.clone().try_acquire_many_owned(objects as u32).map_err(|_| {
                let problem = format!("its {objects} objects wait until other large Releases have been applied");
                Failure::precondition("Queued")(Error::new(ErrorKind::Unavailable, problem).into())
            })?;
            *self.room.lock() = Some(permit);
        }
        Ok(())
    }

    fn apply_options(&self) -> ApplyOptions {
        let Spec { timeout, status_grace, .. } = *self.spec;
        ApplyOptions {
            timeout,
            status_grace,
            elapsed: self.started.elapsed(),
            commit: self.commit.clone(),
            ..ApplyOptions::default()
        }
    }

    /// Applies a plan that needs no more approval, and says so before and after. `approval` is how this plan got it.
    async fn apply(&mut self, plan: &Plan, approval: Approval) -> Result<(), Failure> {
        let (running, noun) = (running_reason(plan.operation()), operation_name(plan.operation()));
        let failed = || Failure::at(Stage::Applied, format!("{noun}Failed"));
        self.note_approved();
        plan.check_unblocked().map_err(failed())?;
        self.writer.add_finalizer().await.map_err(failed())?;
        let message = format!("revision {}: {}", plan.revision(), text::totals(plan.changes()));
        self.writer.status.set_from(Stage::Applied, Truth::Unknown, running, &message);
        self.writer.publish().await.map_err(failed())?;
        let rollback_on_failure = self.spec.rollback_on_failure && plan.operation() == Operation::Upgrade;
        let options =
            ApplyOptions { unattended: approval == Approval::Automatic, rollback_on_failure, ..self.apply_options() };
        let applied = plan.apply(&options, self.stop.cancelled()).await;
        self.writer.pass_on_remarks().await;
        let result = if self.stop.is_cancelled() {
            "interrupted"
        } else if applied.is_ok() {
            "succeeded"
        } else {
            "failed"
        };
        self.controller.telemetry.note_operation(&noun.to_lowercase(), result);
        if plan.operation() != Operation::Delete
            && let Ok(standing) = plan.release.standing(&plan.release.prefetch()).await
        {
            self.note_revision(&standing);
        }
        applied.map(drop).map_err(failed())
    }

    fn note_revision(&mut self, standing: &crate::release::Standing) {
        let (status, latest) = (&mut self.writer.status, standing.latest.as_ref());
        (status.revision, status.version) =
            (latest.map(|latest| latest.number), latest.and_then(|latest| latest.recipe.version.clone()));
        status.commit = latest.and_then(|latest| latest.commit.clone());
    }

    fn note_approved(&mut self) {
        let status = &mut self.writer.status;
        status.plan = None;
        status.set_from(Stage::Planned, Truth::True, "Planned", "the plan has passed its checks");
        match self.spec.approval {
            Approval::Automatic => status.set_from(Stage::Approved, Truth::True, "Automatic", "plans need no approval"),
            Approval::Manual => status.set_from(Stage::Approved, Truth::True, "Approved", "no plan waits for approval"),
        }
    }

    fn has_no_retries_left(&self) -> bool {
        self.spec.retries.is_some_and(|retries| self.writer.status.failures > retries)
    }

    /// Returns the time until the next try.
    fn note_failure(&mut self, Failure { stage, reason, error, is_precondition }: Failure) -> Duration {
        let status = &mut self.writer.status;
        status.failures = status.failures.saturating_add(1);
        if is_precondition {
            // The count begins anew once the inputs can be read.
            status.failures = if status.observed_inputs.take().is_some() {
                1
            } else {
                status.failures.min(MAX_PRECONDITION_FAILURES)
            };
            status.plan = None;
        }
        let backoff = FIRST_BACKOFF.saturating_mul(2_u32.saturating_pow(status.failures - 1)).min(self.spec.interval);
        let is_uninstall = self.writer.resource.is_terminating();
        let is_last = !is_precondition && !is_uninstall && stage != Stage::Ready && self.has_no_retries_left();
        let ending = match (is_uninstall, is_last) {
            (true, _) => self.how_to_skip_uninstall(&error),
            (_, true) => "\nno retries are left; a change to the Release or to its inputs brings new ones".into(),
            _ => String::new(),
        };
        let message = self.writer.reporter.masked(error).worded(&ReleaseSpec) + &ending;
        self.writer.status.set_from(stage, Truth::False, &reason, &message);
        self.controller.telemetry.note_failure(&reason);
        if is_last { self.spec.interval } else { backoff }
    }
}
