//! Chooses what a Release needs: a new plan, the rest of a revision, or only its drift repaired.

use std::time::Duration;

use anyhow::{Result, anyhow};

use super::{Next, Pass};
use crate::controller::follow::{Reader, Reading};
use crate::controller::inputs::Inputs;
use crate::controller::scheduler::Key;
use crate::controller::spec::{Approval, REPLAN};
use crate::controller::status::{Failure, Stage, Summary, Truth, reasons};
use crate::controller::status_writer::Tone;
use crate::release::{ApplyOptions, Change, Operation, Pending, Plan, Release, Shelf, Standing};
use crate::show::text;

/// How soon a release whose objects are not ready is looked at again.
const RECHECK_AFTER: Duration = Duration::from_secs(5);
const SHOWN_OBJECTS: usize = 5;

impl Pass<'_> {
    pub(super) async fn converge(&mut self) -> Result<Next, Failure> {
        if self.spec.suspend {
            self.follow(Vec::new());
            self.journal.status.set_from(
                Stage::Ready,
                Truth::Unknown,
                "Suspended",
                "`suspend` is set, so nothing is checked or written",
            );
            return Ok(None);
        }
        let release = self.open().await?;
        let standing = self.bounded(release.standing()).await.map_err(Failure::awaiting("RecordUnreadable"))?;
        let is_owned = self.check_owner(&release, &standing).await.map_err(Failure::awaiting("NotOwned"))?;
        if is_owned {
            self.note_revision(&standing);
            self.journal.set_finalizer(true).await.map_err(Failure::awaiting("FinalizerFailed"))?;
        }
        let inputs = self.gather(&release).await;
        let hash = inputs.as_ref().map_or("", |inputs| &inputs.hash);
        let release = release.controlled(&self.journal.key.namespace, hash);
        let approved = standing.approved().filter(|_| is_owned);
        match approved.filter(|_| inputs.is_ok() && standing.inputs.as_deref() == Some(hash)) {
            Some(latest) if latest.outcome.is_success() => return self.keep_true(&release, latest.operation).await,
            Some(latest) if !self.has_no_retries_left() => {
                let failed = Failure::at(Stage::Applied, format!("{}Failed", reasons(latest.operation).1));
                self.note_approved();
                if let Some(plan) =
                    self.bounded(release.plan_resumption(&self.spec.plan_options())).await.map_err(failed)?
                {
                    return self.finish(&plan, true).await;
                }
            }
            _ => {}
        }
        // Unless a new revision is about to overwrite it all.
        let is_held_up = inputs.is_err() || self.spec.approval == Approval::Manual || self.journal.status.failures > 0;
        if approved.is_some()
            && is_held_up
            && let Err(error) = self.repair(&release).await
        {
            self.journal.warn(&format!("cannot repair drift: {error:#}"));
        }
        let inputs = inputs?;
        if self.has_no_retries_left() {
            return Ok(Some(self.spec.interval));
        }
        self.advance(&release, &inputs, is_owned).await
    }

    /// Whether this Release has written the release. If someone else has, it has to be asked to take it over.
    async fn check_owner(&self, release: &Release, standing: &Standing) -> Result<bool> {
        let whose = match &standing.owner {
            Some(namespace) if *namespace == self.journal.key.namespace => return Ok(true),
            Some(namespace) if release.is_owned_from(&self.controller.cluster, namespace).await? => {
                return Err(anyhow!(
                    "release {release} belongs to the Release of that name in namespace `{namespace}`\n help: choose another name"
                ));
            }
            _ if self.spec.adopt || standing.latest.is_none() => return Ok(false),
            Some(namespace) => format!("a Release in namespace `{namespace}`"),
            None => "the command line".into(),
        };
        Err(anyhow!("release {release} exists, and was installed by {whose}\n help: set `adopt` to take it over"))
    }

    async fn gather(&mut self, release: &Release) -> Result<Inputs, Failure> {
        let mut reader = Reader::new(&release.cluster, &self.journal.reporter);
        let gathering = Inputs::gather(&self.journal.resource, self.spec, &mut reader, &self.controller.options);
        let inputs = self.bounded(async { Ok(gathering.await) }).await.map_err(Failure::awaiting("SourceFailed"));
        self.follow(reader.readings);
        let (inputs, status) = (inputs??, &mut self.journal.status);
        if status.observed_inputs.replace(inputs.versions.clone()).as_ref() != Some(&inputs.versions) {
            status.failures = 0;
        }
        Ok(inputs)
    }

    fn follow(&self, readings: Vec<Reading>) {
        self.controller.desk.follow(self.journal.key, readings.into_iter().map(Reading::changed).collect(), self.stop);
    }

    /// Plans from inputs that no revision has yet, and applies the plan if it may.
    async fn advance(&mut self, release: &Release, inputs: &Inputs, is_owned: bool) -> Result<Next, Failure> {
        let failed = || Failure::at(Stage::Planned, "PlanFailed");
        let is_manual = self.spec.approval == Approval::Manual;
        let shown = self.journal.status.plan.take();
        let earlier = if is_manual { self.shelf(release).read().await.map_err(failed())? } else { None };
        let reusable = earlier.as_ref().filter(|earlier| earlier.inputs == inputs.hash);
        let planning = async {
            anyhow::Ok(match reusable.and_then(|pending| pending.plan(release)) {
                Some(stored) => stored.await.map_err(failed()),
                None => inputs.plan(self.spec, release, is_owned, &self.journal.reporter).await,
            })
        };
        let plan = self.bounded(planning).await;
        if reusable.is_none() && self.journal.status.failures == 0 {
            self.journal.pass_on_remarks().await;
        }
        let plan = plan.map_err(failed())??;
        if let Err(error) = plan.check_unblocked() {
            self.journal.status.plan = Some(Summary::of(&plan, ""));
            return Err(Failure::at(Stage::Planned, "PlanBlocked")(error));
        }
        if !plan.needs_write() {
            self.journal.set_finalizer(true).await.map_err(failed())?;
            plan.settle_control().await.map_err(failed())?;
            let standing = release.standing().await.map_err(failed())?;
            self.note_revision(&standing);
            return self.keep_true(release, standing.latest.map_or(plan.operation, |latest| latest.operation)).await;
        }
        if is_manual {
            let pending = Pending::of(&plan, &inputs.hash, text::brief(&plan, usize::MAX).0, earlier.as_ref())
                .map_err(failed())?;
            if reusable.is_none_or(|stored| stored.digest != pending.digest) {
                self.shelf(release).write(&pending).await.map_err(failed())?;
            }
            if self.spec.approved_plan.as_ref() != Some(&pending.digest) {
                // Only the first plan knows which step set which field.
                let shown = shown.filter(|shown| shown.digest == pending.digest);
                self.note_pending(shown.unwrap_or_else(|| Summary::of(&plan, &pending.digest)));
                return Ok(Some(self.spec.interval));
            }
        }
        self.finish(&plan, !is_manual).await
    }

    async fn finish(&mut self, plan: &Plan, unattended: bool) -> Result<Next, Failure> {
        self.carry_out(plan, unattended).await?;
        self.note_settled(plan.operation);
        if self.spec.approval == Approval::Manual || self.journal.had_plan() {
            self.clear_pending(&plan.release).await;
        }
        Ok(Some(self.spec.interval))
    }

    /// For a release that is at the revision which its inputs ask for.
    async fn keep_true(&mut self, release: &Release, operation: Operation) -> Result<Next, Failure> {
        if self.journal.had_plan() {
            self.clear_pending(release).await;
        }
        let failures = self.journal.status.failures;
        self.note_approved();
        self.note_settled(operation);
        let checked = async {
            let plan = self.repair(release).await?;
            anyhow::Ok((self.bounded(plan.readiness()).await?, plan.beyond_repair))
        };
        let (objects, beyond_repair) = checked.await.map_err(|error| {
            self.journal.status.failures = failures;
            Failure::at(Stage::Ready, "RepairFailed")(error)
        })?;
        // The engine's own advice is for a whole plan.
        let problem =
            |change: &Change| change.reason().unwrap_or_default().split("\n help:").take(1).collect::<String>();
        let stuck = beyond_repair.iter().map(|change| format!("{}: {}", change.id, problem(change)));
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
        self.journal.status.set_from(Stage::Ready, Truth::False, reason, &message);
        Ok(Some(next))
    }

    /// Returns a plan that shows the release as it is afterwards.
    async fn repair(&self, release: &Release) -> Result<Plan> {
        let plan = self.bounded(release.plan_repair()).await?;
        if !plan.needs_write() {
            return Ok(plan);
        }
        let options =
            ApplyOptions { no_wait: true, unattended: true, timeout: self.spec.timeout, ..ApplyOptions::default() };
        let applied = plan.apply(&options, self.stop.cancelled()).await;
        self.controller.telemetry.note_operation("repair", if applied.is_ok() { "succeeded" } else { "failed" });
        applied?;
        let repaired = plan.changes().filter(|change| change.alters_the_cluster()).map(|change| change.id.to_string());
        if let Some(repaired) = listed(repaired) {
            self.journal
                .record(
                    Tone::Normal,
                    "DriftRepaired",
                    &format!("put back as revision {} has it:\n{repaired}", plan.revision()),
                )
                .await;
        }
        self.bounded(release.plan_repair()).await
    }

    fn note_settled(&mut self, operation: Operation) {
        let status = &mut self.journal.status;
        let message = format!("revision {} is applied", status.revision.unwrap_or_default());
        status.failures = 0;
        status.set_from(Stage::Applied, Truth::True, &format!("{}Succeeded", reasons(operation).1), &message);
    }

    fn note_pending(&mut self, plan: Summary) {
        let (Key { namespace, name }, status) = (self.journal.key, &mut self.journal.status);
        let stale = self.spec.approved_plan.as_ref().map_or("", |_| "; `approvedPlan` is the digest of another");
        let message = format!(
            "the plan {} waits for approval{stale}\n help: run `weft approve {name} -n {namespace}`",
            plan.digest
        );
        status.set_from(Stage::Planned, Truth::True, "Planned", &plan.summary);
        status.set_from(Stage::Approved, Truth::False, "AwaitingApproval", &message);
        (status.failures, status.plan) = (0, Some(plan));
    }

    fn shelf<'a>(&'a self, release: &'a Release) -> Shelf<'a> {
        Shelf { cluster: &release.cluster, resource: &self.journal.resource }
    }

    async fn clear_pending(&self, release: &Release) {
        if let Err(error) = self.shelf(release).clear().await {
            self.journal.warn(&format!("{error:#}"));
        }
    }
}

/// The first few lines; `None` if there is none.
fn listed(lines: impl Iterator<Item = String>) -> Option<String> {
    let lines: Vec<String> = lines.collect();
    let more = lines.len().checked_sub(SHOWN_OBJECTS).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    (!lines.is_empty()).then(|| lines.into_iter().take(SHOWN_OBJECTS).chain(more).collect::<Vec<_>>().join("\n"))
}
