//! Runs Helm's hooks as Helm does: one at a time, by weight, each to its end.

use anyhow::Result;

use super::prune::{self, Deletion};
use super::run::{Part, Run};
use super::{recheck, write};
use crate::error::Error;
use crate::manifest::fields::Fields;
use crate::release::plan::change_set::Write;
use crate::release::plan::decide::deletion_guard;
use crate::release::plan::fact_finder::FactFinder;
use crate::release::plan::hooks::{Hook, Moment};
use crate::release::plan::locate;
use crate::release::plan::order::Stage;
use crate::release::wait::tracker::{Aim, Goal};

pub async fn run_all(run: Run<'_>, moment: Moment, part: Part<'_>) -> Result<()> {
    let changes = &run.plan.changes;
    let own = changes.writes.iter().filter(|write| part.has(write.change.component.as_ref()));
    let hooks = own.filter_map(|write| Some((write, write.hook.as_ref()?)));
    let mut hooks: Vec<(&Write, &Hook)> = hooks.filter(|(_, hook)| hook.runs(moment, changes.hook_operation)).collect();
    hooks.sort_by_key(|(write, hook)| {
        (hook.weight, Stage::of(write.id(), &write.desired.fresh_body), write.id().name())
    });
    let (mut to_delete, mut result) = (Vec::new(), Ok(()));
    for (write, hook) in hooks {
        write::until_others_have_written(run, &[write], part).await?;
        let id = write.id();
        result = run_one(run, write)
            .await
            .map_err(|error| Error::of(&error).within(format!("the hook {id} did not succeed")).about(id));
        let is_deleted = if result.is_ok() { hook.delete_on_success } else { hook.delete_on_failure };
        if is_deleted {
            to_delete.push(id);
        }
        if result.is_err() {
            break;
        }
    }
    // They are deleted only after the last has run, since an earlier hook is often a later one's ServiceAccount.
    let finished = run.progress.lock().hooks.extract_if(.., |goal| to_delete.contains(&&goal.id)).collect();
    let deleted = delete(run, finished).await;
    result?;
    deleted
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
        && !FactFinder::new(run.client).decide(|facts| deletion_guard::is_protected(id, &live, facts)).await?
    {
        write::check_replacement(run, write).await?;
        prune::before_recreating(run, id, resource, &live).await?;
        desired = desired.without_live();
    }
    if desired.live.is_none() {
        let mut state = run.progress.lock();
        let member = state.record.members.entry(id.clone()).or_default();
        (member.pending, member.version) = (true, desired.object().version().into());
    }
    let goal = write::member(run, write, desired, if id.kind.is_crd() { Aim::Ready } else { Aim::Complete }).await?;
    {
        let hooks = &mut run.progress.lock().hooks;
        hooks.retain(|earlier| earlier.id != *id);
        hooks.push(goal.clone());
    }
    run.client.reporter.done(id, "created");
    run.tracker.until(vec![goal]).await
}

async fn delete(run: Run<'_>, hooks: Vec<Goal>) -> Result<()> {
    let facts = FactFinder::new(run.client);
    for Goal { id, resource, object, .. } in hooks.into_iter().rev() {
        if facts.decide(|facts| deletion_guard::is_protected(&id, &object, facts)).await? {
            continue;
        }
        match prune::delete(run, &id, &resource, &object).await? {
            Deletion::Spared(_) => continue,
            Deletion::Going(goal) => run.tracker.until(vec![goal]).await?,
            Deletion::Gone => {}
        }
        run.progress.lock().deleted_hooks.push(object.uid().into());
        prune::forget(run, &id);
    }
    Ok(())
}
