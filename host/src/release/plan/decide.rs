//! Decides what to do with one object of the target, asking the server where it has to.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::change::{self, Action, Change};
use super::crd;
use super::desired::Draft;
use super::hooks::Hook;
use super::planner::Planner;
use super::target::Intent;
use crate::error::ApiError;
use crate::manifest::fields::Fields;
use crate::manifest::{FieldChange, ObjectId};
use crate::release::ownership::marks;

/// How often an object may change under a dry run before the plan gives up on it.
const MAX_CONFLICTS: u32 = 50;
const SHOWN_LOSSES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Leave,
    Create,
    Update,
    Adopt,
    Recreate,
}

/// An object of the target, with what is to be done about it.
pub struct Write {
    pub draft: Draft,
    pub change: Change,
    pub mode: Mode,
    pub hook: Option<Hook>,
    /// The fields that differ from the live object, as far as that can be told without the server.
    pub pending: Vec<FieldChange>,
    /// Hashes of the fields that the server holds otherwise than they are sent.
    pub normalised: Vec<String>,
    pub check: Check,
}

impl Write {
    /// What has to be written, or deleted, before the server will take it.
    pub fn prerequisites(&self) -> &[ObjectId] {
        if let Check::After(needed) = &self.check { needed } else { &[] }
    }

    /// Whether it is a Job that is cleaned up once it has finished.
    pub fn is_fleeting(&self) -> bool {
        self.change.id.kind.is("Job.batch") && self.draft.base["spec"]["ttlSecondsAfterFinished"].is_number()
    }
}

/// What the server has said of a write.
pub enum Check {
    /// It accepted it, or there is nothing to ask.
    Passed,
    /// It cannot be asked yet.
    Skipped,
    Refused(ApiError),
    /// It is asked once these have been written.
    After(Vec<ObjectId>),
}

impl Planner<'_> {
    pub async fn decide(&self, mut draft: Draft, hook: Option<Hook>) -> Result<Write> {
        for conflicts in 0..MAX_CONFLICTS {
            let component = draft.object().component.clone();
            let change = Change { component, ..Change::new(draft.id(), draft.object().version(), Action::Unchanged) };
            let normalised =
                self.record.members.get(draft.id()).map(|member| member.normalised.clone()).unwrap_or_default();
            let mut write = Write {
                draft,
                change,
                mode: Mode::Leave,
                hook: hook.clone(),
                pending: Vec::new(),
                normalised,
                check: Check::Passed,
            };
            self.consider(&mut write).await.with_context(|| format!("cannot plan {}", write.change.id))?;
            if !matches!(&write.check, Check::Refused(error) if error.is_conflict()) {
                return Ok(write);
            }
            draft = write.draft;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(0..=u64::from(conflicts) * 5))).await;
            Box::pin(draft.refresh(self.release, self.target)).await?;
        }
        bail!("{} keeps changing while it is planned\n help: try again when it is quieter", draft.id())
    }

    /// Whatever needs the server is boxed, so that the many objects which are unchanged do not carry its state.
    async fn consider(&self, write: &mut Write) -> Result<()> {
        let Some(live) = write.draft.live.clone() else { return Box::pin(self.create(write)).await };
        let id = write.draft.id().clone();
        let adopting = !self.release.owns(self.record, &id, &live);
        if adopting && !self.target.options.adopt {
            write.change.block(format!(
                "it exists, and belongs to {}\n help: pass `--adopt` to take it over",
                self.former_owner(&live)
            ));
            return Ok(());
        }
        if adopting {
            write.change.notes.push(format!("adopted from {}", self.former_owner(&live)));
        }
        if id.kind.is_crd() && matches!(self.target.intent, Intent::Rollback(_)) && !adopting {
            write.change.notes.push("a rollback leaves CRDs as they are".into());
            return Ok(());
        }
        if write.hook.is_some() && Box::pin(self.holdings.why_it_stays(&id, &live)).await?.is_none() {
            return Box::pin(self.rerun(write)).await;
        }
        if live.is_terminating() {
            write.change.warnings.push("it is being deleted, and a later apply will create it again".into());
        }
        write.pending = write.draft.pending(adopting, &write.normalised);
        let member = self.record.members.get(&id).filter(|member| !adopting && !member.pending);
        let is_as_recorded = member.is_some_and(|member| member.applied == write.draft.fingerprint);
        if let Some((_, reason)) = write.draft.entry.recreate.clone() {
            return Box::pin(self.recreate(write, &live, &reason)).await;
        }
        if is_as_recorded && write.pending.is_empty() {
            return Ok(());
        }
        write.mode = if adopting { Mode::Adopt } else { Mode::Update };
        Box::pin(self.update(write, &live, is_as_recorded)).await
    }

    async fn update(&self, write: &mut Write, live: &Value, is_as_recorded: bool) -> Result<()> {
        let (id, result) = (write.draft.id().clone(), self.dry_run(write).await?);
        if let Check::Refused(error) = &write.check
            && error.is_invalid()
            && !id.kind.is("Namespace")
            && write.draft.check_as_new(self.release).await.is_ok()
        {
            let reason = error.to_string();
            write.check = Check::Passed;
            return self.recreate(write, live, &reason).await;
        }
        let fields = result.as_ref().map_or_else(|| write.pending.clone(), |result| change::between(live, result));
        if !fields.is_empty() {
            write.change.action = Action::Update;
        } else if is_as_recorded && result.is_some() {
            write.mode = Mode::Leave;
        }
        write.change.show(fields, &write.draft.entry, Some(live));
        let is_paused = id.kind.is("Deployment.apps") && result.as_ref().unwrap_or(live)["spec"]["paused"] == true;
        if is_paused && write.change.fields.iter().any(|field| field.change.path.is_within(&["spec", "template"])) {
            write.change.warnings.push("it is paused, so its pods stay as they are".into());
        }
        if id.kind.is_crd() {
            self.guard_stored_fields(write, live).await?;
        }
        Ok(())
    }

    async fn create(&self, write: &mut Write) -> Result<()> {
        let member = self.record.members.get(write.draft.id()).filter(|_| write.hook.is_none());
        if member.is_some_and(|member| member.completed && member.applied == write.draft.fingerprint) {
            write.change.notes.push("it completed, and has since been cleaned up".into());
            return Ok(());
        }
        (write.mode, write.change.action) = (Mode::Create, Action::Create);
        write.change.show(change::of_new(&write.draft.body), &write.draft.entry, None);
        self.dry_run(write).await.map(drop)
    }

    /// A hook's object from an earlier run makes way for a new one.
    async fn rerun(&self, write: &mut Write) -> Result<()> {
        write.mode = Mode::Recreate;
        write.change.settle_on(Action::Recreate, "the hook runs again");
        write.change.show(change::of_new(&write.draft.base), &write.draft.entry, None);
        self.check_replacement(write).await
    }

    async fn recreate(&self, write: &mut Write, live: &Value, reason: &str) -> Result<()> {
        let options = &self.target.options;
        let mut afresh = write.draft.anew(self.target);
        afresh.live.clone_from(&write.draft.live);
        let fields = afresh.pending(false, &write.normalised);
        write.change.show(fields, &afresh.entry, Some(live));
        let data = self.holdings.data_in(write.draft.id(), live).await?.filter(|_| !options.delete_data);
        let help = match (marks::keep_marker(live), data) {
            (Some(marker), _) => format!("it would have to be recreated, but `{marker}` says to keep it"),
            (None, Some(data)) => format!("pass `--recreate --delete-data` to delete it and create it again; {data}"),
            (None, None) if !options.recreate => "pass `--recreate` to delete it and create it again".into(),
            (None, None) => match self.holdings.tenant(write.draft.id(), live, &self.member_uids()).await {
                Some(tenant) => format!("it would have to be recreated, but {tenant}"),
                None => {
                    write.mode = Mode::Recreate;
                    write.change.settle_on(Action::Recreate, reason);
                    let (kept, anew) = (&write.draft.body["spec"]["replicas"], &write.draft.base["spec"]["replicas"]);
                    write.change.warnings.extend((kept != anew).then(|| {
                        format!("it starts again from its manifest's replicas, and not from its autoscaler's {kept}")
                    }));
                    return self.check_replacement(write).await;
                }
            },
        };
        write.change.block(format!("{reason}\n help: {help}"));
        Ok(())
    }

    async fn check_replacement(&self, write: &mut Write) -> Result<()> {
        let (Some(live), Some(resource), false) =
            (&write.draft.live, &write.draft.resource, self.target.options.no_dry_run)
        else {
            return Ok(());
        };
        let checks = async {
            self.release.cluster.delete(resource, live, true).await?;
            write.draft.check_as_new(self.release).await
        };
        if let Err(error) = checks.await {
            write.check = Check::Refused(lasting(error)?);
        }
        Ok(())
    }

    /// The object as the server would hold it; `None` if the server was not asked, or refused.
    async fn dry_run(&self, write: &mut Write) -> Result<Option<Value>> {
        if self.is_ahead_of_the_server(&write.draft) {
            write.check = Check::Skipped;
        } else if !self.target.options.no_dry_run {
            match write.draft.send(self.release, write.mode == Mode::Adopt, true).await {
                Ok(applied) => {
                    self.release.reporter.learn_secrets(&applied.object);
                    write.change.warnings.extend(applied.warnings);
                    write.normalised.extend(write.draft.normalised(&applied.object));
                    return Ok(Some(applied.object));
                }
                Err(error) => write.check = Check::Refused(lasting(error)?),
            }
        }
        Ok(None)
    }

    async fn guard_stored_fields(&self, write: &mut Write, live: &Value) -> Result<()> {
        let lost = crd::losses(live, &write.draft.body);
        if lost.is_empty() {
            return Ok(());
        }
        let count = crd::objects_of(&self.release.cluster, live).await?.len();
        let more =
            if lost.len() > SHOWN_LOSSES { format!(" and {} more", lost.len() - SHOWN_LOSSES) } else { String::new() };
        let loss = format!(
            "it drops {}{more}, which its {count} objects would lose",
            lost[..lost.len().min(SHOWN_LOSSES)].join(", ")
        );
        match count {
            0 => {}
            _ if self.target.options.delete_data => write.change.warnings.push(loss),
            _ => write.change.block(format!("{loss}\n help: pass `--delete-data` to allow that")),
        }
        Ok(())
    }

    fn former_owner(&self, live: &Value) -> String {
        match self.release.has_marked(live) {
            true => "no release, although it bears this one's label".into(),
            false => marks::owner(live),
        }
    }
}

/// Passes on a refusal. A failure that says nothing about the object ends the plan.
pub fn lasting(error: ApiError) -> Result<ApiError> {
    if error.is_transient() || error.code == 401 { Err(error.into()) } else { Ok(error) }
}
