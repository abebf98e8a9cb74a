//! Runs hooks as Helm does: one at a time, by weight, each to its end.

use anyhow::Result;

use super::progress::State;
use super::prune::{self, Deletion};
use super::run::{Part, Run};
use super::{gates, recheck, write};
use crate::cluster::Dependents;
use crate::error::Error;
use crate::manifest::ObjectId;
use crate::manifest::fields::{Fields, HOOK};
use crate::release::plan::change::Action;
use crate::release::plan::change_set::Write;
use crate::release::plan::decide::deletion_guard;
use crate::release::plan::fact_finder::FactFinder;
use crate::release::plan::hooks::{Hook, Moment};
use crate::release::plan::locate;
use crate::release::plan::order::Stage;
use crate::release::wait::goal::{Aim, Goal};

pub async fn run_all(run: Run<'_>, moment: Moment, part: Part<'_>) -> Result<()> {
    let own = run.plan.changes.writes.iter().filter(|write| part.has(write.change.component.as_ref()));
    let result = run_these(run, moment, own, part).await;
    // They are deleted only after the last has run, since an earlier hook is often a later one's ServiceAccount.
    let deleted = delete_finished(run, part).await;
    result.and(deleted)
}

/// Runs those of the `writes` that are hooks for this moment. It leaves them for [`delete_finished`].
pub async fn run_these<'a>(
    run: Run<'_>,
    moment: Moment,
    writes: impl Iterator<Item = &'a Write>,
    part: Part<'_>,
) -> Result<()> {
    let hooks = writes.filter_map(|write| Some((write, write.hook.as_ref()?)));
    let mut hooks: Vec<(&Write, &Hook)> =
        hooks.filter(|(_, hook)| hook.runs(moment, run.plan.changes.hook_operation)).collect();
    hooks.sort_by_key(|(write, hook)| {
        // Within a weight, Helm goes by name and then by kind, and Argo CD the other way round.
        let (name, is_helms) = (write.id().name(), write.desired.object().value.annotation(HOOK).is_some());
        (hook.weight, is_helms.then_some(name), Stage::of(write.id(), &write.desired.fresh_body), name)
    });
    for (write, hook) in hooks {
        write::until_others_have_written(run, &[write], part).await?;
        let id = write.id();
        let result = run_one(run, write)
            .await
            .map_err(|error| Error::of(&error).within(format!("the hook {id} did not succeed")).about(id));
        let is_deleted = if result.is_ok() { hook.delete_on_success } else { hook.delete_on_failure };
        if is_deleted {
            run.progress.lock().finished_hooks.push((write.change.component.clone(), id.clone()));
        }
        result?;
        if moment == Moment::During {
            gates::open(run, id, None);
        }
    }
    Ok(())
}

/// Deletes the hooks that have ended, and whose policy says so.
pub async fn delete_finished(run: Run<'_>, part: Part<'_>) -> Result<()> {
    let finished = {
        let State { finished_hooks, hooks, .. } = &mut *run.progress.lock();
        let own = finished_hooks.extract_if(.., |(component, _)| part.has(component.as_ref()));
        let own: Vec<ObjectId> = own.map(|(_, id)| id).collect();
        hooks.extract_if(.., |goal| own.contains(&goal.id)).collect()
    };
    delete(run, finished).await
}

/// The record lists a hook before it runs. This takes that back for those that only a failure would have run.
pub fn forget_unused(run: Run<'_>) {
    let is_unused = |write: &&Write| write.hook.as_ref().is_some_and(Hook::runs_only_on_failure);
    let members = &mut run.progress.lock().record.members;
    for write in run.plan.changes.writes.iter().filter(is_unused) {
        match run.plan.stored.record.members.get(write.id()).filter(|_| write.desired.live.is_some()) {
            Some(earlier) => members.insert(write.id().clone(), earlier.clone()),
            None => members.remove(write.id()),
        };
    }
}

/// Deletes what the delete hooks have left.
pub async fn delete_leftovers(run: Run<'_>) -> Result<()> {
    let left = std::mem::take(&mut run.progress.lock().hooks);
    delete(run, left).await
}

async fn run_one(run: Run<'_>, write: &Write) -> Result<()> {
    let (id, mut desired) = (write.id(), write.desired.clone());
    // A hook for both moments has run once in this apply already, so the plan's live object is out of date.
    if run.progress.lock().done.contains(id) {
        desired = locate::refresh(run.client, &run.plan.target, desired).await?;
    }
    if let (Some(live), Some(resource)) = (desired.live.clone(), &desired.resource)
        && recheck::is_earlier_hook_run(write, &live, &run.client.release)
        && FactFinder::new(run.client).decide(|facts| deletion_guard::data_in(id, &live, facts)).await?.is_none()
    {
        write::check_replacement(run, write).await?;
        prune::before_recreating(run, id, resource, &live, Dependents::Deleted).await?;
        desired = desired.without_live();
    }
    if desired.live.is_none() {
        let mut state = run.progress.lock();
        let member = state.record.members.entry(id.clone()).or_default();
        (member.pending, member.version) = (true, desired.object().version().into());
    }
    let outcome = match write.change.action {
        _ if desired.live.is_none() => "created",
        Action::Unchanged => "unchanged",
        _ => "updated",
    };
    // Helm waits only for Jobs and Pods. Argo CD also waits for a custom resource, such as a Workflow.
    let is_judged = !id.kind.is_built_in() && desired.object().value.annotation(HOOK).is_none();
    let goal =
        write::member(run, write, desired, if is_judged || id.kind.is_crd() { Aim::Ready } else { Aim::Complete })
            .await?;
    {
        let hooks = &mut run.progress.lock().hooks;
        hooks.retain(|earlier| earlier.id != *id);
        hooks.push(goal.clone());
    }
    run.client.reporter.done(id, outcome);
    if is_judged { run.until_ready(vec![goal]).await } else { run.tracker.until(vec![goal]).await }
}

async fn delete(run: Run<'_>, hooks: Vec<Goal>) -> Result<()> {
    let facts = FactFinder::new(run.client);
    for Goal { id, resource, object, .. } in hooks.into_iter().rev() {
        if facts.decide(|facts| deletion_guard::is_protected(&id, &object, facts)).await? {
            continue;
        }
        match prune::delete(run, &id, &resource, &object, Dependents::Deleted).await? {
            Deletion::Spared(_) => continue,
            Deletion::Going(goal) => run.tracker.until(vec![*goal]).await?,
            Deletion::Gone => {}
        }
        run.progress.lock().deleted_hooks.push(object.uid().into());
        prune::forget(run, &id);
    }
    Ok(())
}
