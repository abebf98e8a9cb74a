//! Writes the target. A package's components go side by side, each once those that it depends on are ready.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;

use super::Run;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::concurrently;
use crate::release::ownership::marks;
use crate::release::plan::decide::{Mode, Write};
use crate::release::plan::hooks::Moment;
use crate::release::plan::order::Stage;
use crate::release::wait::tracker::Goal;

/// Which of the release's objects.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    All,
    /// `None` is those that no component has: without a package, all of them.
    Component(Option<&'a str>),
}

impl Part<'_> {
    pub fn has(self, component: Option<&Arc<str>>) -> bool {
        match self {
            Self::All => true,
            Self::Component(own) => own == component.map(|name| &**name),
        }
    }
}

impl Run<'_> {
    pub(super) async fn roll_out(&self) -> Result<()> {
        self.check_what_can_be().await?;
        let mut parts = vec![self.roll_out_part(None, &[])];
        for component in self.plan.package().into_iter().flat_map(|package| &package.components) {
            parts.push(self.roll_out_part(Some(&component.name), &component.depends_on));
        }
        try_join_all(parts).await.map(drop)
    }

    async fn roll_out_part(&self, name: Option<&Arc<str>>, depends_on: &[Arc<str>]) -> Result<()> {
        let part = Part::Component(name.map(|name| &**name));
        self.until(|| depends_on.iter().all(|other| self.progress.lock().ready.contains(other))).await?;
        for stage in Stage::ALL {
            self.write_stage(stage, part).await?;
            if stage == Stage::Foundations {
                self.run_hooks(Moment::Before, part).await?;
            }
        }
        self.wait_until_ready(part).await?;
        self.run_hooks(Moment::After, part).await?;
        self.progress.lock().ready.extend(name.cloned());
        self.moved.send_replace(());
        Ok(())
    }

    async fn write_stage(&self, stage: Stage, part: Part<'_>) -> Result<()> {
        let is_due = |write: &&Write| {
            let is_founded = self.release.is_own_namespace(&write.change.id) && write.mode == Mode::Create;
            part.has(write.change.component.as_ref())
                && Stage::of(&write.change.id, &write.draft.base) == stage
                && !is_founded
        };
        let mut due: Vec<&Write> = self.ordinary().filter(is_due).collect();
        if stage == Stage::Workloads {
            // Pods then start with their Services in place, and what workloads set off does not slow the rest.
            due.sort_by_key(|write| !write.change.id.kind.is("Service"));
            self.make_way(&due).await?;
        }
        // A second wave takes those that depend on others of this stage, or of another component.
        let (first, second): (Vec<&Write>, Vec<&Write>) =
            due.into_iter().partition(|write| self.has_its_prerequisites(write));
        for wave in [first, second] {
            self.until_others_have_written(&wave, part).await?;
            self.check_what_can_be().await?;
            concurrently(wave.into_iter().map(|write| self.write(write))).await?;
            // The server answers 404 for a new kind until its CRD is established.
            self.tracker.until(self.take_goals(part, |goal| goal.id.kind.is_crd())).await?;
        }
        self.check_what_can_be().await
    }

    /// Waits for what these objects need from other components, whether or not `dependsOn` says so.
    pub(super) async fn until_others_have_written(&self, writes: &[&Write], part: Part<'_>) -> Result<()> {
        let prerequisites: HashSet<&ObjectId> = writes.iter().flat_map(|write| write.prerequisites()).collect();
        let is_needed = |other: &&Write| prerequisites.contains(&other.change.id);
        let others = self.plan.writes.iter().filter(|other| !part.has(other.change.component.as_ref()));
        let needed: Vec<&Write> = others.filter(is_needed).collect();
        self.until(|| needed.iter().all(|other| self.progress.lock().done.contains(&other.change.id))).await
    }

    async fn until(&self, is_so: impl Fn() -> bool) -> Result<()> {
        self.moved.subscribe().wait_for(|()| is_so()).await?;
        Ok(())
    }

    pub(super) async fn wait_until_ready(&self, part: Part<'_>) -> Result<()> {
        let mut goals = self.take_goals(part, |_| true);
        goals.retain(|goal| !self.options.no_wait && goal.object.annotation(marks::WAIT) != Some("false"));
        self.tracker.until(goals).await
    }

    fn take_goals(&self, part: Part<'_>, is_wanted: impl Fn(&Goal) -> bool) -> Vec<Goal> {
        let goals = &mut self.progress.lock().goals;
        goals
            .extract_if(.., |(component, goal)| part.has(component.as_ref()) && is_wanted(goal))
            .map(|(_, goal)| goal)
            .collect()
    }
}
