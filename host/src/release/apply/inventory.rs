//! How an apply changes the record's list of members. These functions are pure.

use std::collections::HashSet;

use serde_json::Value;

use crate::input::package::Installed;
use crate::manifest::fields::Fields;
use crate::manifest::{ObjectId, split_api_version};
use crate::release::id::ReleaseId;
use crate::release::ownership;
use crate::release::plan::change_set::{ChangeSet, Write};
use crate::release::plan::desired::DesiredObject;
use crate::release::store::record::{Member, Record};
use crate::release::wait::readiness::{self, Verdict};

/// Gives their UIDs to the members that the plan does not write. A run that was cut short may have left them pending.
pub fn identify(record: &mut Record, release: &ReleaseId, changes: &ChangeSet, idle_hooks: &[DesiredObject]) {
    let hooks = idle_hooks.iter().filter_map(|hook| Some((hook.id(), hook.live.as_deref()?)));
    for (id, live) in hooks.chain(changes.removals.iter().map(|removal| (&removal.change.id, &*removal.live))) {
        if ownership::owns(release, record, id, live) {
            let version = split_api_version(live["apiVersion"].text()).1.into();
            let member = record.members.entry(id.clone()).or_insert(Member { version, ..Member::default() });
            (member.uid, member.pending) = (live.uid().into(), false);
        }
    }
}

/// Lists what is about to become a member, so that a kill cannot leave an object that no record knows.
/// `done` is what has been written already.
pub fn before_writes(record: &mut Record, changes: &ChangeSet, package: Option<&Installed>, done: &HashSet<ObjectId>) {
    record.members.retain(|id, _| !changes.stale_entries.contains(id));
    for write in &changes.writes {
        if write.creates() || write.adopts() || write.recreates() {
            let member = record.members.entry(write.id().clone()).or_default();
            member.version = write.desired.object().version().into();
            (member.pending, member.completed) = (!done.contains(write.id()), false);
        }
        if let Some(member) = record.members.get_mut(write.id()) {
            member.component.clone_from(&write.change.component);
            (member.depth, member.handed_over, member.retained) = (depth_of(write, package), false, false);
        }
    }
    for removal in changes.removals.iter().filter(|removal| removal.is_handed_over) {
        record.members.entry(removal.change.id.clone()).and_modify(|member| member.handed_over = true);
    }
    let labelled = changes.labellings.iter().filter(|labelling| labelling.needs_write);
    record.labelled_namespaces.extend(labelled.map(|labelling| labelling.change.id.name.clone()));
}

/// The entry of an object that was `sent`, and that the server answered with `result`.
pub fn written(write: &Write, sent: &DesiredObject, result: &Value, package: Option<&Installed>) -> Member {
    Member {
        version: sent.object().version().into(),
        uid: result.uid().into(),
        pending: false,
        handed_over: false,
        retained: false,
        component: write.change.component.clone(),
        depth: depth_of(write, package),
        applied: sent.fingerprint.clone(),
        normalised: sent.normalised(result),
        completed: write.is_job_with_ttl() && readiness::completion(&write.id().kind, result) == Verdict::Ready,
    }
}

fn depth_of(write: &Write, package: Option<&Installed>) -> u32 {
    let component = package.zip(write.change.component.as_ref()).and_then(|(package, name)| package.component(name));
    component.map_or(0, |component| component.depth)
}
