//! Holds a write back until what it waits for is ready: the wave before it, and the objects that it depends on.

use anyhow::Result;
use futures::future::try_join_all;

use super::run::Run;
use crate::manifest::ObjectId;
use crate::release::plan::decide::sequence::{Gate, Wave};
use crate::release::wait::goal::Goal;

/// Says that an object is in place. Those that wait for it go on once the `goal` is met.
pub fn open(run: Run<'_>, id: &ObjectId, goal: Option<&Goal>) {
    if !run.plan.changes.sequence.gates.is_empty() {
        let goal = goal.filter(|goal| run.waits_for(goal)).cloned();
        run.progress.announce(|state| _ = state.placed.insert(id.clone(), goal));
    }
}

pub async fn pass(run: Run<'_>, gate: &Gate) -> Result<()> {
    if let Some(wave) = gate.wave {
        run.progress.until(|state| state.ready_waves.contains(&wave)).await?;
    }
    until_ready(run, &gate.objects).await
}

/// Announces each wave when it is ready. It has to run beside the writes.
pub async fn follow_waves(run: Run<'_>) -> Result<()> {
    let follow = async |(index, wave): (usize, &Wave)| {
        until_ready(run, &wave.members).await?;
        run.progress.announce(|state| _ = state.ready_waves.insert(index));
        anyhow::Ok(())
    };
    try_join_all(run.plan.changes.sequence.waves.iter().enumerate().map(follow)).await.map(drop)
}

async fn until_ready(run: Run<'_>, objects: &[ObjectId]) -> Result<()> {
    let mut goals = Vec::new();
    for id in objects {
        run.progress.until(|state| state.placed.contains_key(id)).await?;
        goals.extend(run.progress.lock().placed.get(id).cloned().flatten());
    }
    run.until_ready(goals).await
}
