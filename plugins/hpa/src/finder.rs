//! Finds the autoscalers of one kind that a workload will have after the apply.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use weft_sdk::{Error, Identity, Result, Snapshot, cluster, inputs};

use crate::autoscaler::{Autoscaler, Autoscalers, RELEASE_LABEL, SCALED_OBJECT};

/// It reads the set once and each namespace once, and neither before it is asked.
pub struct Finder {
    kind: &'static str,
    planned: Option<Autoscalers>,
    running: BTreeMap<Option<String>, Autoscalers>,
}

impl Finder {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, planned: None, running: BTreeMap::new() }
    }

    /// Those in the set, or else those in the cluster that outlast the apply.
    pub fn find(&mut self, workload: &Identity, live: &Snapshot) -> Result<Vec<&Autoscaler>> {
        let planned: &Autoscalers = match &mut self.planned {
            Some(planned) => planned,
            unread => unread.insert(Autoscalers::new(inputs(self.kind))?),
        };
        let mut found = planned.scaling(workload);
        if !found.is_empty() {
            return Ok(found);
        }
        // The manifest may leave the namespace blank, and the live object never does.
        let placed = live.identity();
        let running = match self.running.entry(placed.namespace.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(slot) => slot.insert(Autoscalers::new(search(self.kind, placed.namespace.as_deref())?)?),
        };
        let release = live.label(RELEASE_LABEL)?;
        for autoscaler in running.scaling(&placed) {
            let is_dropped = release.is_some() && autoscaler.release()? == release;
            let is_redefined = planned.contains(workload.namespace.as_deref(), &autoscaler.identity.name);
            if !is_dropped && !is_redefined {
                found.push(autoscaler);
            }
        }
        Ok(found)
    }
}

fn search(kind: &str, namespace: Option<&str>) -> Result<Vec<Snapshot>> {
    match cluster::search(kind, namespace, "") {
        Ok(found) => Ok(found),
        // Kubernetes' standard roles do not cover KEDA's kinds. Unless it is paused, a ScaledObject shows by its HPA.
        Err(Error::Forbidden(_) | Error::Denied(_)) if kind == SCALED_OBJECT => Ok(Vec::new()),
        Err(error) => Err(format!(
            "cannot tell whether it is autoscaled: {error}; allow that read, or put `hpa` in the pipeline's `without`"
        )
        .into()),
    }
}
