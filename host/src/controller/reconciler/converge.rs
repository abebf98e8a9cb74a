//! Chooses what a Release needs: a new plan, the rest of a revision, or only its drift repaired.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep_until};

use super::dependencies::Unmet;
use super::{Next, Reconciler};
use crate::controller::failure::{Failure, operation_name};
use crate::controller::follow::{Reader, Reading};
use crate::controller::inputs::Inputs;
use crate::controller::scheduler::Key;
use crate::controller::spec::{Approval, REPLAN};
use crate::controller::status::{Stage, Summary, Truth};
use crate::controller::status_writer::EventType;
use crate::error::{Error, ErrorKind, Remedy, Switch};
use crate::release::{
    ApplyOptions, Change, Operation, PendingPlan, PendingPlanStore, Plan, PlanOptions, Prefetch, Release, Standing,
};
use crate::show::{findings, text};

/// How soon a release whose objects are not ready is looked at again.
const RECHECK_AFTER: Duration = Duration::from_secs(5);
const SHOWN_OBJECTS: usize = 5;

impl Reconciler<'_> {
    pub(super) async fn converge(&mut self) -> Result<Next, Failure> {
        if self.spec.suspend {
            self.follow(Vec::new());
            self.writer.status.set_from(
                Stage::Ready,
                Truth::Unknown,
                "Suspended",
                "`suspend` is set, so nothing is checked or written",
            );
            return Ok(None);
        }
        let release = self.open().await?;
        let mut prefetch = release.prefetch();
        let standing =
            self.bounded(release.standing(&prefetch)).await.map_err(Failure::precondition("RecordUnreadable"))?;
        let is_owned =
            self.bounded(self.check_owner(&release, &standing)).await.map_err(Failure::precondition("NotOwned"))?;
        if is_owned {
            self.note_revision(&standing);
            self.writer.add_finalizer().await.map_err(Failure::precondition("FinalizerFailed"))?;
        }
        let inputs = self.gather(&release).await;
        let hash = inputs.as_ref().map_or("", |inputs| &inputs.hash);
        let mut release = release.controlled(&self.writer.key.namespace, hash);
        if let Some(sources) = inputs.as_ref().ok().and_then(Inputs::step_sources) {
            release = release.with_step_sources(sources);
        }
        let deployed = if is_owned { standing.deployed() } else { None };
        if let Some(latest) = deployed
            && inputs.is_ok()
            && standing.inputs.as_deref() == Some(hash)
        {
            let (undone, is_finished) = (standing.undone.as_deref(), latest.outcome.is_success());
            if is_finished && undone.is_none() {
                return self.correct_drift(&release, prefetch, latest.operation).await;
            }
            if !is_finished && !self.has_no_retries_left() {
                let failed = Failure::at(Stage::Applied, format!("{}Failed", operation_name(latest.operation)));
                self.note_approved();
                let options = self.spec.plan_options();
                if let Some(plan) = self.bounded(release.plan_resumption(&prefetch, &options)).await.map_err(failed)? {
                    let Some(failure) = undone else { return self.finish(&plan, Approval::Automatic).await };
                    self.apply(&plan, Approval::Automatic).await?;
                    return Ok(self.note_undone(failure));
                }
            }
            let is_given_up =
                self.spec.rollback_on_failure && (self.spec.retries.is_none() || self.has_no_retries_left());
            if let Some(failure) = undone.filter(|_| is_finished && is_given_up) {
                self.try_to_repair(&release, &mut prefetch).await;
                return Ok(self.note_undone(failure));
            }
        }
        let unmet = match inputs.is_ok() && self.spec.rollback_to.is_none() {
            true => self.bounded(self.unmet_dependency()).await.map_err(Failure::precondition("DependencyNotReady"))?,
            false => None,
        };
        // A new revision that is applied at once corrects any drift by itself. One that may have to wait for its inputs,
        // an approval or a retry leaves the deployed revision in place, so that one is repaired first.
        let may_wait = inputs.is_err()
            || unmet.is_some()
            || self.spec.approval == Approval::Manual
            || self.writer.status.failures > 0;
        if deployed.is_some() && may_wait {
            self.try_to_repair(&release, &mut prefetch).await;
        }
        let inputs = inputs?;
        if self.has_no_retries_left() {
            return Ok(Some(self.spec.interval));
        }
        if let Some(Unmet { reason, is_behind }) = unmet {
            // It is this Release that is behind if the ref has moved again meanwhile.
            self.supplies.take_if(|_| is_behind);
            self.writer.status.plan = None;
            self.writer.status.set_from(Stage::Planned, Truth::False, "DependencyNotReady", &reason);
            return Ok(Some(self.spec.interval.min(RECHECK_AFTER)));
        }
        if standing.inputs.as_ref().is_some_and(|last| inputs.differ_only_in_platform(last)) {
            self.wait_to_replan().await;
            prefetch = release.prefetch();
        }
        // If the controller made the latest revision, then a spec that has no `pipeline` any more means that.
        let options = PlanOptions { no_plugins: is_owned, ..self.spec.plan_options() };
        self.advance(&release, &prefetch, &inputs, &options).await
    }

    /// A change to the platform's pipeline makes every Release due at once. The wait does not count towards `timeout`.
    async fn wait_to_replan(&mut self) {
        if let Some(enforcement) = &self.controller.enforcement {
            let (began, booked) = (Instant::now(), enforcement.book_replan());
            if booked > Instant::now() {
                (self.give_way)();
            }
            self.stop.run_until_cancelled(sleep_until(booked)).await;
            self.started += began.elapsed();
        }
    }

    /// Whether this Release has written the release. If someone else has, it has to be asked to take it over.
    async fn check_owner(&self, release: &Release, standing: &Standing) -> Result<bool> {
        let whose = match &standing.owner {
            Some(namespace) if *namespace == self.writer.key.namespace => return Ok(true),
            Some(namespace) if release.is_owned_from(&self.controller.cluster, namespace).await? => {
                let problem =
                    format!("release {release} belongs to the Release of that name in namespace `{namespace}`");
                bail!(Error::new(ErrorKind::Conflict, problem).advise("choose another name"));
            }
            _ if self.spec.adopt || standing.latest.is_none() => return Ok(false),
            Some(namespace) => format!("a Release in namespace `{namespace}`"),
            None => "the command line".into(),
        };
        let error = Error::new(ErrorKind::Conflict, format!("release {release} exists, and was installed by {whose}"));
        bail!(error.with_remedy(Remedy::turn_on(&[Switch::Adopt], "to take it over")))
    }

    async fn gather(&mut self, release: &Release) -> Result<Inputs, Failure> {
        let mut reader = Reader::new(release.cluster(), &self.writer.reporter);
        let recent = self.controller.scheduler.take_supplies(self.writer.key);
        let gathering = Inputs::gather(&self.writer.resource, self.spec, &mut reader, self.controller, recent);
        let inputs = self.bounded_step(Box::pin(gathering), Failure::precondition("SourceFailed")).await;
        self.follow(reader.readings);
        let (inputs, status) = (inputs?.under(self.platform.as_ref()), &mut self.writer.status);
        (self.supplies, self.commit) = (inputs.supplies(), inputs.commit());
        if status.observed_inputs.replace(inputs.versions.clone()).as_ref() != Some(&inputs.versions) {
            status.failures = 0;
        }
        Ok(inputs)
    }

    fn follow(&self, readings: Vec<Reading>) {
        self.controller.scheduler.follow(
            self.writer.key,
            readings.into_iter().map(Reading::changed).collect(),
            self.stop,
        );
    }

    /// Plans from inputs that no revision has yet, and applies the plan if it may.
    async fn advance(
        &mut self,
        release: &Release,
        prefetch: &Prefetch,
        inputs: &Inputs,
        options: &PlanOptions,
    ) -> Result<Next, Failure> {
        let failed = || Failure::at(Stage::Planned, "PlanFailed");
        let is_manual = self.spec.approval == Approval::Manual;
        let shown = self.writer.status.plan.take();
        let earlier =
            if is_manual { self.bounded(self.pending_plans(release).read()).await.map_err(failed())? } else { None };
        let reusable = earlier.as_ref().filter(|earlier| earlier.inputs == inputs.hash);
        let planning = async {
            match reusable.and_then(|pending| pending.plan(release, prefetch)) {
                Some(stored) => stored.await.map_err(failed()),
                None => match inputs.load(release, prefetch).await? {
                    Some(loaded) => {
                        self.take_room(loaded.objects.len())?;
                        release.plan_loaded(prefetch, loaded, options).await.map_err(failed())
                    }
                    None => {
                        let plan = release.plan_rollback(prefetch, self.spec.rollback_to, options).await;
                        plan.context("cannot follow `rollbackTo`").map_err(failed())
                    }
                },
            }
        };
        let plan = self.bounded_step(Box::pin(planning), failed()).await;
        if reusable.is_none() && self.writer.status.failures == 0 {
            self.writer.pass_on_remarks().await;
        }
        // A plan that is made from stored objects has not run the steps again.
        if reusable.is_none() {
            self.writer
                .status
                .set_findings(plan.as_ref().map_or_else(|_| findings::reported(release.reporter()), findings::all));
        }
        let plan = plan?;
        if let Err(error) = plan.check_unblocked() {
            self.writer.status.plan = Some(Summary::of(&plan, ""));
            return Err(Failure::at(Stage::Planned, "PlanBlocked")(error));
        }
        if !plan.needs_write() {
            self.writer.add_finalizer().await.map_err(failed())?;
            plan.record_inputs().await.map_err(failed())?;
            let prefetch = release.prefetch();
            let standing = release.standing(&prefetch).await.map_err(failed())?;
            self.note_revision(&standing);
            return self
                .correct_drift(release, prefetch, standing.latest.map_or(plan.operation(), |latest| latest.operation))
                .await;
        }
        if is_manual {
            let pending = PendingPlan::of(&plan, &inputs.hash, text::brief(&plan, usize::MAX).0, earlier.as_ref())
                .map_err(failed())?;
            if reusable.is_none_or(|stored| stored.digest != pending.digest) {
                self.pending_plans(release).write(&pending).await.map_err(failed())?;
            }
            if self.spec.approved_plan.as_ref() != Some(&pending.digest) {
                // A plan that is made from stored objects cannot say which step set a field, so the first summary is kept.
                let shown = shown.filter(|shown| shown.digest == pending.digest);
                self.note_pending(shown.unwrap_or_else(|| Summary::of(&plan, &pending.digest)));
                return Ok(Some(self.spec.interval));
            }
        }
        self.finish(&plan, self.spec.approval).await
    }

    async fn finish(&mut self, plan: &Plan, approval: Approval) -> Result<Next, Failure> {
        self.apply(plan, approval).await?;
        self.note_applied(plan.operation());
        if self.spec.approval == Approval::Manual || self.writer.had_plan() {
            self.clear_pending(&plan.release).await;
        }
        Ok(Some(self.spec.interval))
    }

    /// For a release that is at the revision which its inputs ask for.
    async fn correct_drift(
        &mut self,
        release: &Release,
        mut prefetch: Prefetch,
        operation: Operation,
    ) -> Result<Next, Failure> {
        if self.writer.had_plan() {
            self.clear_pending(release).await;
        }
        let failures = self.writer.status.failures;
        self.note_approved();
        self.note_applied(operation);
        let checked = async {
            let plan = self.repair(release, &mut prefetch).await?;
            anyhow::Ok((self.bounded(plan.readiness()).await?, plan.beyond_repair().to_vec()))
        };
        let (objects, beyond_repair) = checked.await.map_err(|error| {
            self.writer.status.failures = failures;
            Failure::at(Stage::Ready, "RepairFailed")(error)
        })?;
        // Their remedies are for a whole plan, and a repair takes none of those options.
        let stuck = beyond_repair.iter().filter_map(Change::blocker).map(|error| error.message());
        let unready = objects.iter().filter(|object| object.state != "ready");
        let unready =
            unready.map(|object| format!("{}: {}", object.change.id, object.reason.as_deref().unwrap_or(object.state)));
        let (reason, message, next) = match (listed(stuck), listed(unready)) {
            (Some(stuck), _) => {
                let help = format!(
                    "a repair never deletes, recreates or adopts; for a whole plan, give the annotation `{REPLAN}` a new value"
                );
                ("DriftBlocked", format!("{stuck}\n{help}"), self.spec.interval)
            }
            (None, Some(unready)) => ("NotReady", unready, self.spec.interval.min(RECHECK_AFTER)),
            (None, None) => return Ok(Some(self.spec.interval)),
        };
        self.writer.status.set_from(Stage::Ready, Truth::False, reason, &message);
        Ok(Some(next))
    }

    /// For a release that has something worse to report.
    async fn try_to_repair(&self, release: &Release, prefetch: &mut Prefetch) {
        if let Err(error) = self.repair(release, prefetch).await {
            self.writer.warn(&format!("cannot repair drift: {error:#}"));
        }
    }

    /// Returns a plan that shows the release as it is afterwards. If it writes, it renews `prefetch`.
    async fn repair(&self, release: &Release, prefetch: &mut Prefetch) -> Result<Plan> {
        let plan = self.bounded(release.plan_repair(prefetch)).await?;
        if !plan.needs_write() {
            return Ok(plan);
        }
        let options = ApplyOptions { no_wait: true, unattended: true, ..self.apply_options() };
        let applied = plan.apply(&options, self.stop.cancelled()).await;
        *prefetch = release.prefetch();
        self.controller.telemetry.note_operation("repair", if applied.is_ok() { "succeeded" } else { "failed" });
        applied?;
        let repaired = plan.changes().filter(|change| change.alters_the_cluster()).map(|change| change.id.to_string());
        if let Some(repaired) = listed(repaired) {
            self.writer
                .record(
                    EventType::Normal,
                    "DriftRepaired",
                    &format!("put back as revision {} has it:\n{repaired}", plan.revision()),
                )
                .await;
        }
        self.bounded(release.plan_repair(prefetch)).await
    }

    fn note_applied(&mut self, operation: Operation) {
        let status = &mut self.writer.status;
        let message = format!("revision {} is applied", status.revision.unwrap_or_default());
        (status.failures, status.commit) = (0, self.commit.clone().or(status.commit.take()));
        status.set_from(Stage::Applied, Truth::True, &format!("{}Succeeded", operation_name(operation)), &message);
    }

    /// The objects are ready, but they are not those that the Release asks for.
    fn note_undone(&mut self, failure: &str) -> Next {
        let revision = self.writer.status.revision.unwrap_or_default();
        let message = format!(
            "it was rolled back, as revision {revision}, after {failure}\n help: to try again, change an input, or give the annotation `{REPLAN}` a new value"
        );
        self.note_approved();
        self.writer.status.set_from(Stage::Applied, Truth::False, "UpgradeFailed", &message);
        Some(self.spec.interval)
    }

    fn note_pending(&mut self, plan: Summary) {
        let (Key { namespace, name }, status) = (self.writer.key, &mut self.writer.status);
        let stale = self.spec.approved_plan.as_ref().map_or("", |_| "; `approvedPlan` is the digest of another");
        let message = format!(
            "the plan {} waits for approval{stale}\n help: run `weft approve {name} -n {namespace}`",
            plan.digest
        );
        status.set_from(Stage::Planned, Truth::True, "Planned", &plan.summary);
        status.set_from(Stage::Approved, Truth::False, "AwaitingApproval", &message);
        (status.failures, status.plan) = (0, Some(plan));
    }

    fn pending_plans<'a>(&'a self, release: &'a Release) -> PendingPlanStore<'a> {
        PendingPlanStore { cluster: release.cluster(), resource: &self.writer.resource }
    }

    async fn clear_pending(&self, release: &Release) {
        if let Err(error) = self.pending_plans(release).clear().await {
            self.writer.warn(&format!("{error:#}"));
        }
    }
}

/// The first few lines; `None` if there is none.
fn listed(lines: impl Iterator<Item = String>) -> Option<String> {
    let lines: Vec<String> = lines.collect();
    let more = lines.len().checked_sub(SHOWN_OBJECTS).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    (!lines.is_empty()).then(|| lines.into_iter().take(SHOWN_OBJECTS).chain(more).collect::<Vec<_>>().join("\n"))
}
