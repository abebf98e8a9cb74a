//! What the steps of one apply share.

use std::sync::Arc;

use anyhow::Result;

use super::options::ApplyOptions;
use super::progress::Progress;
use crate::release::client::Client;
use crate::release::marks;
use crate::release::plan::planner::Planned;
use crate::release::wait::assessor::Criteria;
use crate::release::wait::goal::Goal;
use crate::release::wait::tracker::Tracker;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub client: &'a Client,
    pub plan: &'a Planned,
    pub options: &'a ApplyOptions,
    pub tracker: &'a Tracker,
    pub progress: &'a Progress,
}

impl Run<'_> {
    /// Waits for objects that have been written to be ready, by the target's steps.
    pub async fn until_ready(self, goals: Vec<Goal>) -> Result<()> {
        let Planned { target, stored, .. } = self.plan;
        let criteria = Criteria {
            pipeline: &target.pipeline,
            version: target.recipe.version.as_deref(),
            status_grace: self.options.status_grace,
            is_retry: stored.record.latest().is_some_and(|latest| !latest.outcome.is_success()),
        };
        self.tracker.until_ready(goals, criteria).await
    }

    /// Whether the apply waits for an object that it has written to be ready.
    pub fn waits_for(self, goal: &Goal) -> bool {
        !self.options.no_wait && !marks::is_never_waited_for(&goal.object)
    }
}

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
