//! Makes a history from the parts alone.

use std::collections::HashSet;

use super::{Evidence, desired};
use crate::manifest::{Object, ObjectId};
use crate::release::marks;
use crate::release::plan::desired::WriteOptions;
use crate::release::plan::hooks;
use crate::release::salvage::blobs::StoredObjects;
use crate::release::store::record::{Operation, Outcome, Recipe, Revision};
use crate::release::wait::readiness::{self, Verdict};

const RECOVERED: &str = "recovered by a repair";
const OUTCOME_UNKNOWN: &str = "recovered by a repair, which could not tell that it succeeded";

/// One revision for each set of stored objects. The last is the one that the cluster is closest to.
pub fn recover(evidence: &Evidence<'_>) -> Vec<Revision> {
    let stored = &evidence.blobs.revisions;
    let provenances = stored.iter().filter_map(|stored| stored.provenance.as_ref());
    let succeeded: HashSet<&String> = provenances.flat_map(|provenance| &provenance.succeeded).collect();
    let mut revisions: Vec<Revision> = Vec::new();
    for stored in stored {
        let next = revisions.last().map_or(1, |last| last.number.saturating_add(1));
        let mut revision = as_begun(evidence, stored, next);
        end(&mut revision, succeeded.contains(&stored.blob.sha256));
        revisions.push(revision);
    }
    let closest = stored.iter().enumerate().rev().min_by_key(|(_, stored)| distance(evidence, stored));
    let Some((index, closest)) = closest else { return revisions };
    // A rollback stores no part of its own.
    if let Some(newest) = revisions[index + 1..].last() {
        revisions.push(Revision {
            number: newest.number.saturating_add(1),
            operation: Operation::Rollback(revisions[index].number),
            time: evidence.now.clone(),
            digest: None,
            ..revisions[index].clone()
        });
    }
    if let Some(latest) = revisions.last_mut() {
        // A rollback to an empty revision would delete everything.
        end(latest, !closest.objects.is_empty() && ordinary(closest).all(|object| is_ready(evidence, object)));
        // Nothing shows whether its hooks ran, so the same input has to count as new.
        if closest.objects.iter().any(Object::is_hook) {
            latest.content.clear();
        }
    }
    revisions
}

/// Its number is `next` at the least.
fn as_begun(evidence: &Evidence<'_>, stored: &StoredObjects, next: u32) -> Revision {
    if let Some(provenance) = &stored.provenance {
        return Revision { number: provenance.revision.number.max(next), ..provenance.revision.clone() };
    }
    Revision {
        number: next,
        operation: if next == 1 { Operation::Install } else { Operation::Upgrade },
        outcome: Outcome::InProgress,
        time: stored.time.clone(),
        message: None,
        adopts: false,
        content: String::new(),
        objects: stored.blob.clone(),
        digest: None,
        has_delete_hooks: Some(hooks::has_delete_hooks(&stored.objects)),
        skipped_review: false,
        user: None,
        commit: None,
        recipe: Recipe {
            live_steps: evidence.standard_steps.clone(),
            adds_namespace: stored.objects.iter().any(|object| evidence.release.is_own_namespace(&object.id)),
            ..Recipe::default()
        },
    }
}

/// One that is not known to have succeeded is never what a rollback chooses by itself.
fn end(revision: &mut Revision, has_succeeded: bool) {
    let outcome = if has_succeeded { revision.operation.success() } else { None };
    revision.message = Some(if outcome.is_some() { RECOVERED } else { OUTCOME_UNKNOWN }.into());
    revision.outcome = outcome.unwrap_or(Outcome::Interrupted);
}

/// The fields that differ, and the objects that only one side has.
fn distance(evidence: &Evidence<'_>, stored: &StoredObjects) -> usize {
    let differences = |object: &Object| {
        desired(evidence, object).map_or(1, |desired| desired.differences(WriteOptions::default(), &[]).len())
    };
    let ids: HashSet<&ObjectId> = stored.objects.iter().map(Object::id).collect();
    let surplus = evidence.live.managed(evidence.release).filter(|(id, _)| !ids.contains(id));
    ordinary(stored).map(differences).sum::<usize>() + surplus.count()
}

fn ordinary(stored: &StoredObjects) -> impl Iterator<Item = &Object> {
    stored.objects.iter().filter(|object| !object.is_hook())
}

fn is_ready(evidence: &Evidence<'_>, object: &Object) -> bool {
    evidence.live.objects.get(&object.id).is_some_and(|live| {
        marks::is_never_waited_for(live) || readiness::assess(&object.id.kind, live) == Verdict::Ready
    })
}
