//! Writes the record: once before anything else is written, and once at the end.

use std::collections::BTreeSet;
use std::time::SystemTime;

use anyhow::Result;

use super::inventory;
use super::run::Run;
use crate::error::{Error, ErrorKind};
use crate::release::plan::change_set::Write;
use crate::release::plan::hooks;
use crate::release::plan::options::Intent;
use crate::release::plan::rights::Writer;
use crate::release::salvage;
use crate::release::store::record::{Control, Operation, Outcome, Provenance, Recipe, Record, Revision};
use crate::release::store::{self, StoredRecord, parts, plugins};

/// Records the revision as in progress. `control` is set when a controller is the writer.
pub async fn begin(run: Run<'_>, control: Option<&Control>, writer: &Writer) -> Result<StoredRecord> {
    let (plan, intent) = (run.plan, run.plan.target.intent);
    let lost_record = match &plan.lost_record {
        None if intent == Intent::Apply && !plan.stored.exists() => {
            salvage::warn_of_lost_record(run.client, &plan.target.rendered.set, &run.client.reporter).await?
        }
        found => found.clone(),
    };
    let mut revision = None;
    if intent.makes_a_revision() {
        revision = Some(Revision { user: writer.user.clone(), ..new_revision(run, control).await? });
    }
    let mut stored = StoredRecord::clone(&plan.stored);
    stored.record = {
        let state = &mut *run.progress.lock();
        let record = &mut state.record;
        inventory::identify(record, &run.client.release, &plan.changes, &plan.idle_hooks);
        inventory::before_writes(record, &plan.changes, plan.target.recipe.package.as_ref(), &state.done);
        if let Some(revision) = revision {
            let own: BTreeSet<String> =
                revision.blobs().flat_map(|blob| parts::names(&run.client.release, blob)).collect();
            record.lost_parts.extend(lost_record.iter().flat_map(|lost| lost.parts.difference(&own)).cloned());
            record.begin(revision);
            record.control =
                control.map(|control| Control { approved: plan.changes.destructive_actions(), ..control.clone() });
        } else if intent.is_resume()
            && let Some(latest) = record.revisions.last_mut()
        {
            (latest.outcome, latest.message) = (Outcome::InProgress, None);
        }
        state.has_begun = true;
        record.clone()
    };
    store::commit(run.client, &mut stored).await?;
    Ok(stored)
}

/// Stores its objects on the way.
async fn new_revision(Run { client, plan, options, .. }: Run<'_>, control: Option<&Control>) -> Result<Revision> {
    let (changes, record) = (&plan.changes, &plan.stored.record);
    let commit = match changes.operation {
        Operation::Rollback(number) => {
            record.revisions.iter().find(|old| old.number == number).and_then(|old| old.commit.clone())
        }
        _ => options.commit.clone(),
    };
    let with = |objects, has_delete_hooks, recipe| Revision {
        number: changes.revision,
        operation: changes.operation,
        outcome: Outcome::InProgress,
        time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        message: None,
        adopts: changes.writes.iter().any(Write::adopts),
        content: changes.content_hash.clone(),
        objects,
        digest: Some(plan.digests.public.clone()),
        has_delete_hooks,
        skipped_review: plan.target.skips_review(),
        user: None,
        commit: commit.clone(),
        recipe,
    };
    // A delete that fails leaves a release, whose objects are still those of the revision before.
    if changes.operation == Operation::Delete
        && let Some(latest) = record.latest()
    {
        return Ok(with(latest.objects.clone(), latest.has_delete_hooks, latest.recipe.clone()));
    }
    let packed = parts::pack(&plan.target.values())?;
    let stored_plugins = plugins::write(client, record, &plan.target.recipe, &plan.target.plugins).await?;
    let recipe = Recipe { steps: changes.steps.clone(), stored_plugins, ..plan.target.recipe.clone() };
    let revision =
        with(parts::blob_of(&packed), Some(hooks::has_delete_hooks(plan.target.rendered.set.objects())), recipe);
    parts::write(client, &packed, Some(&Provenance::of(&revision, record, control))).await?;
    Ok(revision)
}

/// After a delete, that is the end of the record.
pub async fn success(run: Run<'_>, mut stored: StoredRecord) -> Result<()> {
    let Some(outcome) = run.plan.changes.operation.success() else {
        let deleted = store::delete(run.client, &mut stored).await;
        // A Namespace that is being deleted refuses new Secrets, and takes the record with it anyway.
        return if run.progress.lock().own_namespace.is_some() { Ok(()) } else { deleted };
    };
    stored.record = ended(run, outcome, None);
    if let Err(error) = store::commit_and_clear(run.client, &mut stored).await? {
        run.client.reporter.warn(format!("old revisions are left for the next apply to clear: {error:#}"));
    }
    Ok(())
}

/// Deletes the parts of a revision whose head was never written. With no head at all, they may be a lost record's, and stay.
pub async fn abandon(run: Run<'_>) -> Result<()> {
    let stored = store::load(run.client).await?;
    if stored.exists() { store::delete_unused_parts(run.client, &stored).await } else { Ok(()) }
}

/// The head is read again, since a commit that was cut short may or may not have reached the server.
pub async fn failure(run: Run<'_>, error: &Error) -> Result<()> {
    let mut stored = store::load(run.client).await?;
    let is_open =
        |latest: &Revision| latest.number == run.plan.changes.revision && latest.outcome == Outcome::InProgress;
    if !stored.record.latest().is_some_and(is_open) {
        // A head that the server has refused cannot still arrive, so nothing will refer to its parts.
        if matches!(error.kind(), ErrorKind::Forbidden | ErrorKind::Refused)
            && run.plan.target.intent.makes_a_revision()
        {
            _ = abandon(run).await;
        }
        return Ok(());
    }
    let is_interrupted = error.kind() == ErrorKind::Interrupted;
    stored.record = match run.plan.stored.record.latest() {
        // That a retry was cut short says less about the revision than why it last failed.
        Some(earlier) if is_interrupted && run.plan.target.intent.is_resume() && earlier.outcome == Outcome::Failed => {
            ended(run, Outcome::Failed, earlier.message.clone())
        }
        _ => {
            let outcome = if is_interrupted { Outcome::Interrupted } else { Outcome::Failed };
            ended(run, outcome, Some(run.client.reporter.redact(&error.message())))
        }
    };
    store::commit(run.client, &mut stored).await
}

fn ended(run: Run<'_>, outcome: Outcome, message: Option<String>) -> Record {
    let mut record = run.progress.lock().record.clone();
    for write in run.plan.changes.ordinary_writes().filter(|write| write.is_job_with_ttl()) {
        if let Some(member) = record.members.get_mut(write.id()).filter(|member| !member.pending) {
            member.completed |= run.tracker.has_completed(write.id(), &member.uid);
        }
    }
    if !run.plan.target.intent.is_repair() {
        record.end(outcome, message);
    }
    record
}
