//! What there is to tell of a repair before it is approved. These functions are pure.

use std::collections::BTreeSet;

use super::mend::{self, Evidence, Snapshot};
use crate::manifest::ObjectId;
use crate::release::id::ReleaseId;
use crate::release::salvage::blobs::Blobs;
use crate::release::store::StoredRecord;
use crate::release::store::record::{Record, Revision};
use crate::suggest::abridged;

const SHOWN_KINDS: usize = 5;

pub enum RecordChange {
    RecoverRevision(Box<Revision>),
    /// The revision with this number is read from the live objects.
    Snapshot(u32),
    DropRevision(u32),
    AddMember(ObjectId),
    /// It becomes a member that is never pruned.
    Retain(ObjectId),
    /// It bears the label, and does not become a member.
    LeaveOut(ObjectId),
    /// The Secret with this name.
    DeletePart(String),
}

/// None, for a healthy record. `earlier` is the record as far as it can be read.
pub fn problems(release: &ReleaseId, stored: &StoredRecord, earlier: Option<&Record>, blobs: &Blobs) -> Vec<String> {
    let (head, mut problems) = (release.record_name(), Vec::new());
    if !stored.exists() {
        problems.push(format!("the Secret {head} is missing"));
    }
    if let Some(damage) = &stored.damage {
        problems.push(format!("the Secret {head} cannot be used: {}", damage.problem));
    }
    if let Some(record) = earlier {
        let lost = record.revisions.iter().filter(|revision| !blobs.has_objects_of(revision));
        problems.extend(lost.map(|lost| format!("the objects of revision {} are missing or altered", lost.number)));
        if !record.lost_parts.is_empty() {
            problems.push("an earlier record was lost, and an apply has started this one".into());
        }
    }
    problems
}

pub fn between(
    evidence: &Evidence<'_>,
    earlier: Option<&Record>,
    mended: &StoredRecord,
    snapshot: Option<&Snapshot>,
) -> Vec<RecordChange> {
    let none = Record::default();
    let (old, new) = (earlier.unwrap_or(&none), &mended.record);
    let numbers = |record: &Record| record.revisions.iter().map(|revision| revision.number).collect::<BTreeSet<_>>();
    let (old_numbers, snapshot) = (numbers(old), snapshot.map(|snapshot| snapshot.provenance.revision.number));
    let mut changes: Vec<_> = old_numbers.difference(&numbers(new)).copied().map(RecordChange::DropRevision).collect();
    for revision in new.revisions.iter().filter(|revision| !old_numbers.contains(&revision.number)) {
        changes.push(if snapshot == Some(revision.number) {
            RecordChange::Snapshot(revision.number)
        } else {
            RecordChange::RecoverRevision(revision.clone().into())
        });
    }
    for (id, member) in new.members.iter().filter(|(id, _)| !old.members.contains_key(id)) {
        changes.push(if member.retained { RecordChange::Retain } else { RecordChange::AddMember }(id.clone()));
    }
    if mend::is_searched(earlier) {
        let copies = evidence.live.copies.iter().filter(|id| !new.members.contains_key(id));
        changes.extend(copies.cloned().map(RecordChange::LeaveOut));
    }
    let in_use = mended.parts_in_use(evidence.release);
    changes.extend(evidence.blobs.names.difference(&in_use).cloned().map(RecordChange::DeletePart));
    changes
}

pub fn warnings(evidence: &Evidence<'_>, earlier: Option<&Record>, snapshot: Option<&Snapshot>) -> Vec<String> {
    let (stored, unsearched, mut warnings) = (&evidence.blobs.revisions, &evidence.live.unsearched, Vec::new());
    if earlier.is_none() && (stored.is_empty() || stored.iter().any(|stored| stored.provenance.is_none())) {
        warnings.push(
            "the plugins and package values of some revisions are lost, so give them all to the next apply".into(),
        );
    }
    if let Some(snapshot) = snapshot {
        let number = snapshot.provenance.revision.number;
        warnings
            .push(format!("revision {number} has no hooks, so a delete runs none until the input is applied again"));
        warnings.push(format!(
            "revision {number} lacks any field that someone else has changed, so no rollback returns to it by itself"
        ));
    }
    if mend::is_searched(earlier) && !unsearched.is_empty() {
        warnings.push(format!(
            "cannot list {}; such objects are found only if a stored revision has them",
            abridged(unsearched, SHOWN_KINDS)
        ));
    }
    warnings
}
