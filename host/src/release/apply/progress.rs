//! How far an apply has got. Its parts run side by side, and meet here.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::plan::earlier::EarlierManifests;
use crate::release::plan::planner::Planned;
use crate::release::store::record::Record;
use crate::release::wait::goal::Goal;

pub struct Progress {
    state: Mutex<State>,
    changed: watch::Sender<()>,
    /// The Namespaces that the plan creates.
    pub new_namespaces: HashSet<ObjectId>,
    pub earlier_manifests: EarlierManifests,
}

#[derive(Default)]
pub struct State {
    /// The record as it would be committed now.
    pub record: Record,
    /// Whether the stored record may have the revision in it.
    pub has_begun: bool,
    /// What has been written or deleted.
    pub done: HashSet<ObjectId>,
    /// By UID, the target's objects that are in place.
    pub in_place: HashMap<String, ObjectId>,
    /// The writes whose dry run was deferred, and has been started since.
    pub dry_run: HashSet<ObjectId>,
    /// What has been written and not yet waited for.
    pub goals: Vec<Goal>,
    /// What a gate may wait for and is in place, each with what is still to be waited for.
    pub placed: HashMap<ObjectId, Option<Goal>>,
    /// By their index in the plan's sequence.
    pub ready_waves: HashSet<usize>,
    pub ready_components: HashSet<Arc<str>>,
    /// The hooks that have run and have not been deleted.
    pub hooks: Vec<Goal>,
    /// Those of them whose policy says to delete them, each with its component.
    pub finished_hooks: Vec<(Option<Arc<str>>, ObjectId)>,
    /// The UIDs of the hooks that have been deleted.
    pub deleted_hooks: Vec<String>,
    /// The release's own Namespace, once it is being deleted.
    pub own_namespace: Option<Goal>,
}

impl Progress {
    pub fn new(plan: &Planned) -> Self {
        let mut state = State { record: plan.stored.record.clone(), ..State::default() };
        // Only pruning looks at these, and most plans prune nothing.
        if !plan.changes.removals.is_empty() {
            let unchanged = plan.changes.writes.iter().filter(|write| !write.is_needed());
            state.in_place.extend(
                unchanged.filter_map(|write| Some((write.desired.live.as_ref()?.uid().into(), write.id().clone()))),
            );
        }
        let created = plan.changes.writes.iter().filter(|write| write.creates() && write.id().kind.is("Namespace"));
        Self {
            state: Mutex::new(state),
            changed: watch::Sender::new(()),
            new_namespaces: created.map(|write| write.id().clone()).collect(),
            earlier_manifests: EarlierManifests::default(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Makes a change that another part may be waiting for.
    pub fn announce(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.send_replace(());
    }

    /// Ends once an announced change has made the condition true.
    pub async fn until(&self, is_so: impl Fn(&State) -> bool) -> Result<()> {
        self.changed.subscribe().wait_for(|()| is_so(&self.lock())).await?;
        Ok(())
    }
}
