//! Deletes members, by UID, and only while they are still this release's to delete.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::Value;

use super::recheck::{self, AfterConflict};
use super::run::Run;
use crate::cluster::{Dependents, Resource, WriteMode, concurrently, webhook};
use crate::error::{Error, ErrorKind, ObjectContext};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::plan::change_set::{Removal, Write, deleted_uids};
use crate::release::plan::decide::deletion_guard;
use crate::release::plan::decide::deletion_order::{self, Rank};
use crate::release::plan::fact_finder::FactFinder;
use crate::release::plan::order::Stage;
use crate::release::wait::goal::{Aim, Goal};

pub enum Deletion {
    Gone,
    /// It waits for finalizers, or for a grace period.
    Going(Box<Goal>),
    /// It has changed since the plan, and has to stay for this reason.
    Spared(String),
}

/// Prunes all but CRDs and Namespaces, which may hold any component's objects. An object goes before those that it
/// waited for, and a component before those that it depends on.
pub async fn components(run: Run<'_>) -> Result<()> {
    let is_due = |removal: &&Removal| stage_of(removal) != Stage::Foundations && !removal.goes_first;
    let removals: Vec<&Removal> = run.plan.changes.deletions().filter(is_due).collect();
    let mut by_rank: BTreeMap<Rank, Vec<&Removal>> = BTreeMap::new();
    for (rank, removal) in deletion_order::ranks(&removals).into_iter().zip(removals) {
        by_rank.entry(rank).or_default().push(removal);
    }
    for due in by_rank.into_values().rev() {
        wait_unless_told_not_to(run, start_deleting_these(run, due).await?).await?;
    }
    Ok(())
}

/// Prunes CRDs and Namespaces, apart from the release's own.
pub async fn foundations(run: Run<'_>) -> Result<()> {
    let is_due = |removal: &Removal| stage_of(removal) == Stage::Foundations && !is_own_namespace(run, removal);
    wait_unless_told_not_to(run, start_deleting(run, is_due).await?).await
}

/// Begins to delete the release's own Namespace, if the plan says so. The Lease is in it, so it is waited for only
/// once that has been given up.
pub async fn own_namespace(run: Run<'_>) -> Result<()> {
    let going = start_deleting(run, |removal| is_own_namespace(run, removal)).await?;
    run.progress.lock().own_namespace = going.into_iter().next();
    Ok(())
}

pub async fn wait_for_own_namespace(run: Run<'_>) -> Result<()> {
    let going = run.progress.lock().own_namespace.take();
    wait_unless_told_not_to(run, going.into_iter().collect()).await
}

/// Deletes the Services whose ports or addresses these objects need.
pub async fn in_the_way_of(run: Run<'_>, writes: &[&Write]) -> Result<()> {
    let is_needed = |removal: &Removal| writes.iter().any(|write| write.prerequisites().contains(&removal.change.id));
    wait(run, start_deleting(run, |removal| removal.goes_first && is_needed(removal)).await?).await
}

/// Deletes an object that is about to be created again, and waits for it to go.
pub async fn before_recreating(
    run: Run<'_>,
    id: &ObjectId,
    resource: &Resource,
    live: &Value,
    dependents: Dependents,
) -> Result<()> {
    match delete(run, id, resource, live, dependents).await? {
        Deletion::Gone => Ok(()),
        Deletion::Going(goal) => run.tracker.until(vec![*goal]).await,
        Deletion::Spared(reason) => Err(Error::new(ErrorKind::Conflict, reason)).cannot("recreate", id),
    }
}

/// Deletes the object that was `planned`, and never another that has taken its name.
pub async fn delete(
    run: Run<'_>,
    id: &ObjectId,
    resource: &Resource,
    planned: &Value,
    dependents: Dependents,
) -> Result<Deletion> {
    let cluster = &run.client.cluster;
    let going = |object| Deletion::Going(Goal::new(id, resource, Arc::new(object), Aim::Gone).into());
    let mut live = planned.clone();
    loop {
        match cluster.delete_with(resource, &live, dependents, WriteMode::Persist).await {
            Ok(remains) => return Ok(remains.map_or(Deletion::Gone, going)),
            Err(error) if error.is_conflict() => {}
            Err(error) => {
                bail!(webhook::explain(cluster, &error).await.within(format!("cannot delete {id}")).about(id))
            }
        }
        let Some(current) = cluster.get(resource, id.namespace(), id.name()).await.cannot("read", id)? else {
            return Ok(Deletion::Gone);
        };
        match recheck::check_deletion(planned, &current) {
            AfterConflict::Gone => return Ok(Deletion::Gone),
            AfterConflict::Going => return Ok(going(current)),
            AfterConflict::Spare(reason) => return Ok(Deletion::Spared(reason)),
            AfterConflict::DeleteAgain => live = current,
        }
    }
}

pub fn report_retained(run: Run<'_>) {
    for removal in run.plan.changes.removals.iter().filter(|removal| !removal.deletes()) {
        run.client.reporter.done(&removal.change.id, "retained");
    }
}

/// Takes an object that has been deleted out of the record.
pub fn forget(run: Run<'_>, id: &ObjectId) {
    let mut state = run.progress.lock();
    state.record.members.remove(id);
    state.done.insert(id.clone());
    run.client.reporter.done(id, "deleted");
}

fn stage_of(removal: &Removal) -> Stage {
    Stage::of(&removal.change.id, &removal.live)
}

fn is_own_namespace(run: Run<'_>, removal: &Removal) -> bool {
    run.client.release.is_own_namespace(&removal.change.id)
}

/// Returns what is not gone at once.
async fn start_deleting(run: Run<'_>, is_due: impl Fn(&Removal) -> bool) -> Result<Vec<Goal>> {
    start_deleting_these(run, run.plan.changes.deletions().filter(|removal| is_due(removal)).collect()).await
}

async fn start_deleting_these(run: Run<'_>, due: Vec<&Removal>) -> Result<Vec<Goal>> {
    let facts = FactFinder::new(run.client);
    let mut deleted = HashSet::new();
    if due.iter().any(|removal| deletion_guard::holds_objects(&removal.change.id)) {
        deleted = deleted_uids(&run.plan.changes.removals);
        deleted.extend(run.progress.lock().deleted_hooks.iter().cloned());
    }
    let going = concurrently(due.into_iter().map(|removal| remove(run, removal, &deleted, &facts))).await?;
    Ok(going.into_iter().flatten().collect())
}

async fn remove(
    run: Run<'_>,
    removal: &Removal,
    deleted: &HashSet<String>,
    facts: &FactFinder<'_>,
) -> Result<Option<Goal>> {
    let id = &removal.change.id;
    let deletion = match late_objection(run, removal, deleted, facts).await? {
        Some(reason) => Deletion::Spared(reason),
        None => delete(run, id, &removal.resource, &removal.live, Dependents::Deleted).await?,
    };
    match deletion {
        Deletion::Going(goal) => return Ok(Some(*goal)),
        Deletion::Gone => forget(run, id),
        Deletion::Spared(reason) => {
            run.client.reporter.warn(format!("{id} is not deleted after all: {reason}"));
            run.client.reporter.done(id, "retained");
        }
    }
    Ok(None)
}

/// What the plan could not know, since waiting may have taken minutes.
async fn late_objection(
    run: Run<'_>,
    removal: &Removal,
    deleted: &HashSet<String>,
    facts: &FactFinder<'_>,
) -> Result<Option<String>> {
    let (id, live) = (&removal.change.id, &*removal.live);
    // Two API groups can serve one stored object, as the two groups of Events do.
    if run.progress.lock().in_place.get(live.uid()).is_some_and(|other| other != id) {
        return Ok(Some("it has just been applied under another API group".into()));
    }
    facts.decide(|facts| deletion_guard::occupant(&run.client.release, id, live, deleted, facts)).await
}

async fn wait_unless_told_not_to(run: Run<'_>, going: Vec<Goal>) -> Result<()> {
    if !run.options.no_wait {
        return wait(run, going).await;
    }
    for goal in going {
        forget(run, &goal.id);
    }
    Ok(())
}

async fn wait(run: Run<'_>, going: Vec<Goal>) -> Result<()> {
    run.tracker.until(going.clone()).await?;
    for goal in going {
        forget(run, &goal.id);
    }
    Ok(())
}
