//! The order of an apply and of a delete. A package's components go side by side, each once those that it depends on
//! are ready.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;

use super::run::{Part, Run};
use super::{gates, hook, prune, write};
use crate::cluster::concurrently;
use crate::release::plan::change_set::Write;
use crate::release::plan::decide::sequence::Gate;
use crate::release::plan::hooks::Moment;
use crate::release::plan::order::Stage;
use crate::release::wait::goal::Goal;

/// Writes the target, waits for it, and only then prunes.
pub async fn deploy(run: Run<'_>) -> Result<()> {
    write::namespace_labels(run).await?;
    write::deferred_dry_runs(run).await?;
    let mut components = vec![component(run, None, &[])];
    for listed in run.plan.target.recipe.package.iter().flat_map(|package| &package.components) {
        components.push(component(run, Some(&listed.name), &listed.depends_on));
    }
    // A repair leaves out what it cannot mend, and nothing may wait for that.
    for change in &run.plan.changes.beyond_repair {
        gates::open(run, &change.id, None);
    }
    tokio::try_join!(try_join_all(components), gates::follow_waves(run))?;
    prune::components(run).await?;
    prune::foundations(run).await?;
    prune::report_retained(run);
    hook::forget_unused(run);
    Ok(())
}

/// Deletes the release's objects, and its own Namespace last.
pub async fn take_down(run: Run<'_>) -> Result<()> {
    hook::run_all(run, Moment::Before, Part::All).await?;
    prune::components(run).await?;
    hook::run_all(run, Moment::After, Part::All).await?;
    hook::delete_leftovers(run).await?;
    prune::foundations(run).await?;
    write::namespace_labels(run).await?;
    prune::report_retained(run);
    prune::own_namespace(run).await
}

/// An apply with nothing to write still tells whether the release is ready.
pub async fn observe(run: Run<'_>) -> Result<()> {
    for labelling in &run.plan.changes.labellings {
        run.client.reporter.done(&labelling.change.id, "unchanged");
    }
    for write in &run.plan.changes.writes {
        write::unchanged(run, write);
    }
    prune::report_retained(run);
    wait_until_ready(run, Part::All).await
}

async fn component(run: Run<'_>, name: Option<&Arc<str>>, depends_on: &[Arc<str>]) -> Result<()> {
    let part = Part::Component(name.map(|name| &**name));
    run.progress.until(|state| depends_on.iter().all(|other| state.ready_components.contains(other))).await?;
    let (foundations, by_gate) = writes_of(run, part);
    write_stage(run, Stage::Foundations, &foundations, part).await?;
    hook::run_all(run, Moment::Before, part).await?;
    let written = try_join_all(by_gate.iter().map(|(gate, writes)| write_behind(run, *gate, writes, part))).await;
    let deleted = hook::delete_finished(run, part).await;
    written.and(deleted)?;
    wait_until_ready(run, part).await?;
    hook::run_all(run, Moment::After, part).await?;
    run.progress.announce(|state| state.ready_components.extend(name.cloned()));
    Ok(())
}

/// Writes that wait for the same. `None` is for those that wait for nothing.
type ByGate<'a> = BTreeMap<Option<&'a Gate>, Vec<&'a Write>>;

/// A component's CRDs and Namespaces, and its other writes.
fn writes_of<'a>(run: Run<'a>, part: Part<'_>) -> (Vec<&'a Write>, ByGate<'a>) {
    let (mut foundations, mut by_gate) = (Vec::new(), ByGate::new());
    for write in run.plan.changes.writes.iter().filter(|write| part.has(write.change.component.as_ref())) {
        let was_written_first = write.creates() && run.client.release.is_own_namespace(write.id());
        match &write.hook {
            Some(hook) if !hook.runs_in_a_wave() => {}
            None if was_written_first => {}
            None if stage_of(write) == Stage::Foundations => foundations.push(write),
            _ => by_gate.entry(run.plan.changes.sequence.gates.get(write.id())).or_default().push(write),
        }
    }
    (foundations, by_gate)
}

fn stage_of(write: &Write) -> Stage {
    Stage::of(write.id(), &write.desired.fresh_body)
}

async fn write_behind(run: Run<'_>, gate: Option<&Gate>, writes: &[&Write], part: Part<'_>) -> Result<()> {
    if let Some(gate) = gate {
        gates::pass(run, gate).await?;
    }
    for stage in &Stage::ALL[1..] {
        write_stage(run, *stage, writes, part).await?;
    }
    hook::run_these(run, Moment::During, writes.iter().copied(), part).await
}

async fn write_stage(run: Run<'_>, stage: Stage, writes: &[&Write], part: Part<'_>) -> Result<()> {
    let mut due: Vec<&Write> =
        writes.iter().copied().filter(|write| write.hook.is_none() && stage_of(write) == stage).collect();
    if due.is_empty() {
        return Ok(());
    }
    if stage == Stage::Workloads {
        // Services go first: pods then start with them in place, and the server is not yet busy with new pods.
        due.sort_by_key(|write| !write.id().kind.is("Service"));
        prune::in_the_way_of(run, &due).await?;
    }
    // A second batch takes those that depend on others of this stage, or of another component.
    let (first, second): (Vec<&Write>, Vec<&Write>) =
        due.into_iter().partition(|write| write::has_its_prerequisites(write, &run.progress.lock()));
    for batch in [first, second] {
        write::until_others_have_written(run, &batch, part).await?;
        write::deferred_dry_runs(run).await?;
        concurrently(batch.into_iter().map(|write| write::object(run, write))).await?;
        // The server answers 404 for a new kind until its CRD is established.
        run.tracker.until(take_goals(run, part, |goal| goal.id.kind.is_crd())).await?;
    }
    write::deferred_dry_runs(run).await
}

async fn wait_until_ready(run: Run<'_>, part: Part<'_>) -> Result<()> {
    let mut goals = take_goals(run, part, |_| true);
    goals.retain(|goal| run.waits_for(goal));
    run.until_ready(goals).await
}

fn take_goals(run: Run<'_>, part: Part<'_>, is_wanted: impl Fn(&Goal) -> bool) -> Vec<Goal> {
    let goals = &mut run.progress.lock().goals;
    let taken = goals.extract_if(.., |goal| part.has(goal.component.as_ref()) && is_wanted(goal));
    taken.collect()
}
