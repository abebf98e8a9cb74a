//! Decides what a mended record holds. Nothing in here reads or writes the cluster.

mod revisions;
mod snapshot;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use crate::manifest::fields::Fields;
use crate::manifest::{Object, ObjectId, split_api_version};
use crate::pipeline::LiveStep;
use crate::plugin::Entry;
use crate::release::id::ReleaseId;
use crate::release::ownership::managed_fields;
use crate::release::plan::decide::namespace_labels;
use crate::release::plan::desired::DesiredObject;
use crate::release::salvage::blobs::{Blobs, StoredObjects};
use crate::release::salvage::labelled::LiveObjects;
use crate::release::store::record::{Control, Member, Record};

pub use snapshot::Snapshot;

/// All that a repair goes by, besides any record that can still be read.
pub struct Evidence<'a> {
    pub release: &'a ReleaseId,
    pub blobs: &'a Blobs,
    pub live: &'a LiveObjects,
    /// The live steps of a revision whose own are not known.
    pub standard_steps: Vec<LiveStep>,
    /// In RFC 3339.
    pub now: String,
}

/// The `earlier` record, mended; or with none, a new one. A snapshot has to be stored before the record is.
pub fn mend(evidence: &Evidence<'_>, earlier: Option<&Record>) -> Result<(Record, Option<Snapshot>)> {
    let mut record = earlier.cloned().unwrap_or_else(|| recovered(evidence));
    if is_searched(earlier) {
        take_in_objects(&mut record, evidence);
        record.lost_parts.clear();
    }
    let (latest, had_success) = (record.latest().cloned(), record.last_success().is_some());
    record.revisions.retain(|revision| evidence.blobs.has_objects_of(revision));
    let needs_snapshot = latest.as_ref().map_or(earlier.is_none(), |latest| !evidence.blobs.has_objects_of(latest));
    let snapshot = needs_snapshot.then(|| snapshot::take(evidence, &record, latest.as_ref())).transpose()?;
    if let Some(snapshot) = &snapshot {
        record.revisions.push(snapshot.provenance.revision.clone());
        // A controller has to render its source again, and must not hold the cluster to the snapshot.
        if let Some(control) = &mut record.control {
            control.inputs.clear();
        }
    }
    // With no success on record, the next apply is an install. Install hooks must not run on what may be installed.
    let may_be_installed =
        had_success || earlier.is_none() && record.members.keys().any(|id| !evidence.release.is_own_namespace(id));
    if may_be_installed
        && record.last_success().is_none()
        && let Some(latest) = record.revisions.last_mut()
    {
        latest.adopts = true;
    }
    Ok((record, snapshot))
}

/// Whether the objects that bear the label are taken in. A list of members that was never lost is trusted.
pub fn is_searched(earlier: Option<&Record>) -> bool {
    earlier.is_none_or(|record| !record.lost_parts.is_empty())
}

/// A record with no members yet.
fn recovered(evidence: &Evidence<'_>) -> Record {
    let newest = evidence.blobs.revisions.last().and_then(|stored| stored.provenance.as_ref());
    let control = newest
        .and_then(|newest| newest.controller.clone())
        .map(|namespace| Control { namespace, ..Control::default() });
    Record { revisions: revisions::recover(evidence), control, ..Record::default() }
}

/// Makes a member of each object that Weft has written with the release's label.
fn take_in_objects(record: &mut Record, evidence: &Evidence<'_>) {
    let latest = record.latest().map(|latest| latest.objects.clone());
    let mut stored: Vec<&StoredObjects> =
        evidence.blobs.revisions.iter().filter(|stored| !is_snapshot(stored)).collect();
    stored.sort_by_key(|stored| Some(&stored.blob) == latest.as_ref());
    // What the latest revision says of an object counts, or else what the newest one that had it says.
    let mut known: HashMap<&ObjectId, Member> = HashMap::new();
    for stored in stored {
        let package = stored.provenance.as_ref().and_then(|provenance| provenance.revision.recipe.package.as_ref());
        for member in known.values_mut() {
            let component = package.zip(member.component.as_deref());
            member.handed_over |= component.is_some_and(|(package, name)| package.handed_over(name).is_some());
        }
        let mut components = package.into_iter().flat_map(|package| package.placed());
        for object in &stored.objects {
            let component = components.next().flatten();
            let depth = package.zip(component.as_deref()).and_then(|(package, name)| package.component(name));
            let depth = depth.map_or(0, |component| component.depth);
            known.insert(&object.id, Member { component, depth, ..Member::default() });
        }
    }
    for (id, live) in evidence.live.managed(evidence.release) {
        let found = known.remove(id).unwrap_or(Member { retained: true, ..Member::default() });
        let version = split_api_version(live["apiVersion"].text()).1.into();
        record.members.entry(id.clone()).or_insert(Member { version, uid: live.uid().into(), ..found });
    }
    let manager = namespace_labels::field_manager(evidence.release);
    let labelled = evidence.live.objects.iter().filter(|(id, live)| {
        id.kind.is("Namespace") && !managed_fields::owned_keys(live, &manager, &["metadata", "labels"]).is_empty()
    });
    record.labelled_namespaces.extend(labelled.map(|(id, _)| id.name.clone()));
}

fn is_snapshot(stored: &StoredObjects) -> bool {
    stored.provenance.as_ref().is_some_and(|provenance| provenance.is_snapshot)
}

/// A stored object beside its live twin, without the live steps. `None` if it has no twin.
pub fn desired(Evidence { release, live, .. }: &Evidence<'_>, stored: &Object) -> Option<DesiredObject> {
    let (live, entry) = (live.objects.get(&stored.id)?, Arc::new(Entry::new(stored.clone())));
    let desired = DesiredObject::new(release, 0, entry.clone(), None, None).ok()?;
    desired.with_live(release, entry, Some(live.clone())).ok()
}

#[cfg(test)]
mod tests;
