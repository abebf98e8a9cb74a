//! What the steps of one apply share.

use std::sync::Arc;

use super::options::ApplyOptions;
use super::progress::Progress;
use crate::manifest::fields::Fields;
use crate::release::client::Client;
use crate::release::marks;
use crate::release::plan::planner::Planned;
use crate::release::wait::tracker::{Goal, Tracker};

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub client: &'a Client,
    pub plan: &'a Planned,
    pub options: &'a ApplyOptions,
    pub tracker: &'a Tracker,
    pub progress: &'a Progress,
}

impl Run<'_> {
    /// Whether the apply waits for an object that it has written to be ready.
    pub fn waits_for(self, goal: &Goal) -> bool {
        !self.options.no_wait && goal.object.annotation(marks::WAIT) != Some("false")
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
