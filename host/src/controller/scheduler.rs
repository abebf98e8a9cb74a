//! What the controller holds for each Release between reconciliations, and which changes make one due or cut it short.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use kube::ResourceExt;
use kube::api::DynamicObject;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::inputs::Supplies;
use super::spec::REPLAN;
use crate::manifest::fields::Fields;

/// Which Release resource.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

/// The Releases whose inputs have changed.
pub type Wakes = UnboundedReceiver<Key>;

pub struct Scheduler {
    slots: Mutex<HashMap<Key, Slot>>,
    wake: UnboundedSender<Key>,
}

#[derive(Default)]
struct Slot {
    /// As the watch last showed it.
    seen: Version,
    replan: Option<String>,
    /// What the latest reconciliation works from, and what stops it.
    running: (Version, CancellationToken),
    followers: JoinSet<()>,
    /// Kept between two looks that are less than an interval apart.
    supplies: Option<Arc<Supplies>>,
}

#[derive(Default, Clone, PartialEq, Eq)]
struct Version {
    uid: String,
    generation: i64,
}

impl Key {
    pub fn of(object: &DynamicObject) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Slot {
    /// A reconciliation reads its Release from the server, so it can be ahead of the watch.
    fn stop_if_outdated(&self) {
        let (version, stop) = &self.running;
        if version.uid != self.seen.uid || version.generation < self.seen.generation {
            stop.cancel();
        }
    }
}

impl Scheduler {
    pub fn new() -> (Self, Wakes) {
        let (wake, wakes) = unbounded();
        (Self { slots: Mutex::default(), wake }, wakes)
    }

    /// Takes in a sighting, and returns its Release if that is due. A change to its status alone does not make it so.
    pub fn notice(&self, object: &DynamicObject) -> Option<Key> {
        let (key, replan) = (Key::of(object), object.annotations().get(REPLAN).cloned());
        let seen = Version {
            uid: object.uid().unwrap_or_default(),
            generation: object.metadata.generation.unwrap_or_default(),
        };
        let mut slots = self.slots.lock();
        let slot = slots.entry(key.clone()).or_default();
        let is_due = slot.seen != seen || slot.replan != replan;
        (slot.seen, slot.replan) = (seen, replan);
        slot.stop_if_outdated();
        is_due.then_some(key)
    }

    /// Has `stop` cancelled once the resource is outdated, gone, or another shard's.
    pub fn begin(&self, key: &Key, resource: &Value, stop: &CancellationToken) {
        let version = Version { uid: resource.uid().into(), generation: resource["metadata"]["generation"].count() };
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(key) else { return stop.cancel() };
        slot.running = (version, stop.clone());
        slot.stop_if_outdated();
    }

    /// When one of `changes` completes, `stop` is cancelled and the Release is due. They replace the last reconciliation's.
    pub fn follow(&self, key: &Key, changes: Vec<impl Future<Output = ()> + Send + 'static>, stop: &CancellationToken) {
        let mut followers = JoinSet::new();
        for change in changes {
            let (key, stop, wake) = (key.clone(), stop.clone(), self.wake.clone());
            followers.spawn(async move {
                change.await;
                stop.cancel();
                _ = wake.unbounded_send(key);
            });
        }
        if let Some(slot) = self.slots.lock().get_mut(key) {
            slot.followers = followers;
        }
    }

    pub fn take_supplies(&self, key: &Key) -> Option<Arc<Supplies>> {
        self.slots.lock().get_mut(key)?.supplies.take()
    }

    pub fn keep_supplies(&self, key: &Key, supplies: Option<Arc<Supplies>>) {
        if let Some(slot) = self.slots.lock().get_mut(key) {
            slot.supplies = supplies;
        }
    }

    /// Makes a Release due, if it is this controller's.
    pub fn wake(&self, key: Key) {
        if self.slots.lock().contains_key(&key) {
            _ = self.wake.unbounded_send(key);
        }
    }

    /// Makes every Release due. One that is being worked on is finished first.
    pub fn wake_all(&self) {
        for key in self.slots.lock().keys() {
            _ = self.wake.unbounded_send(key.clone());
        }
    }

    pub fn all_but(&self, present: HashSet<Key>) -> Vec<Key> {
        self.slots.lock().keys().filter(|key| !present.contains(key)).cloned().collect()
    }

    pub fn forget(&self, key: &Key) {
        if let Some(Slot { running: (_, stop), .. }) = self.slots.lock().remove(key) {
            stop.cancel();
        }
    }
}
