//! What the steps of one apply share.

use std::sync::Arc;

use super::options::ApplyOptions;
use super::progress::Progress;
use crate::release::client::Client;
use crate::release::plan::planner::Planned;
use crate::release::wait::tracker::Tracker;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub client: &'a Client,
    pub plan: &'a Planned,
    pub options: &'a ApplyOptions,
    pub tracker: &'a Tracker,
    pub progress: &'a Progress,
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
