//! What an apply would do, as plain data.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::change::{Action, Change, is_version_label};
use super::decide::claims::Growth;
use super::decide::sequence::Sequence;
use super::desired::{DesiredObject, WriteOptions};
use super::hooks::Hook;
use crate::cluster::Resource;
use crate::error::{ApiError, Error, ErrorKind};
use crate::input::package::ValueChange;
use crate::manifest::fields::Fields;
use crate::manifest::{FieldChange, ObjectId, hash};
use crate::pipeline::StepReport;
use crate::release::store::record::{Operation, Record};

const SHOWN_BLOCKS: usize = 5;

pub struct ChangeSet {
    pub operation: Operation,
    /// The operation whose hooks run. An install that adopts objects runs those of an upgrade.
    pub hook_operation: Operation,
    /// The number of the revision that it writes.
    pub revision: u32,
    /// Whether an apply would write anything, if only a new revision.
    pub needs_write: bool,
    pub writes: Vec<Write>,
    pub labellings: Vec<Labelling>,
    pub removals: Vec<Removal>,
    /// Entries of the record whose objects are gone, or are someone else's.
    pub stale_entries: HashSet<ObjectId>,
    /// The drift that a repair has to leave.
    pub beyond_repair: Vec<Change>,
    /// Says that the plan deletes most of the release.
    pub deletion_warning: Option<String>,
    /// Why the plan as a whole is blocked, whatever becomes of each object.
    pub refusal: Option<Error>,
    /// Those of the review steps that refuse the plan.
    pub rejections: Vec<Error>,
    pub sequence: Sequence,
    pub steps: Vec<StepReport>,
    pub images: Vec<String>,
    /// The package's values that differ from the last revision's.
    pub value_changes: Vec<ValueChange>,
    pub content_hash: String,
}

/// An object of the target, with what is to be done about it.
pub struct Write {
    pub desired: DesiredObject,
    pub change: Change,
    /// `None` if the object is left as it is.
    pub options: Option<WriteOptions>,
    pub hook: Option<Hook>,
    /// The fields that differ from the live object, as far as that can be told without the server.
    pub differences: Vec<FieldChange>,
    /// Hashes of the fields that the server holds in another spelling than they are sent in.
    pub normalised: Vec<String>,
    /// It is a StatefulSet that is recreated without its pods being deleted.
    pub keeps_pods: bool,
    /// Its claims that grow before it is recreated.
    pub growths: Vec<Growth>,
    pub dry_run: DryRun,
}

/// What the server has said of a write.
#[derive(Debug, PartialEq)]
pub enum DryRun {
    /// It accepted it, or was not to be asked.
    Passed,
    /// It cannot be asked, since it lacks the object's namespace or kind.
    Impossible,
    Refused(ApiError),
    /// It is asked during the apply, once these have been written or deleted.
    Deferred(Vec<ObjectId>),
}

/// A member that exists and is no longer in the target.
pub struct Removal {
    pub change: Change,
    pub resource: Resource,
    pub live: Arc<Value>,
    /// False once it is someone else's, so that it leaves the record.
    pub is_member: bool,
    /// Its component has been left to someone else.
    pub is_handed_over: bool,
    /// That of its component. Deeper ones are deleted first.
    pub depth: u32,
    /// It holds a port or an address that a new Service needs.
    pub goes_first: bool,
}

/// Someone else's Namespace, which the release only labels.
pub struct Labelling {
    pub change: Change,
    /// All the labels that the release wants there; none, to withdraw them.
    pub labels: Map<String, Value>,
    pub uid: String,
    pub needs_write: bool,
}

impl ChangeSet {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        let labellings = self.labellings.iter().map(|labelling| &labelling.change);
        labellings
            .chain(self.writes.iter().map(|write| &write.change))
            .chain(self.removals.iter().map(|removal| &removal.change))
    }

    /// The writes that are not hooks.
    pub fn ordinary_writes(&self) -> impl Iterator<Item = &Write> {
        self.writes.iter().filter(|write| write.hook.is_none())
    }

    pub fn deletions(&self) -> impl Iterator<Item = &Removal> {
        self.removals.iter().filter(|removal| removal.deletes())
    }

    /// The error is `Forbidden` if RBAC blocks any object, since no change to the input or the options would help.
    pub fn check_unblocked(&self) -> Result<(), Error> {
        let blockers: Vec<Error> =
            self.refusal.iter().cloned().chain(self.changes().filter_map(Change::blocker)).collect();
        if !self.rejections.is_empty() {
            let error = Error::new(ErrorKind::Rejected, "the plan is refused, and nothing was written");
            return Err(self.rejections.iter().cloned().fold(error, Error::followed_by));
        }
        if blockers.is_empty() {
            return Ok(());
        }
        let is_forbidden = blockers.iter().any(|blocker| blocker.kind() == ErrorKind::Forbidden);
        let kind = if is_forbidden { ErrorKind::Forbidden } else { ErrorKind::Blocked };
        let mut error = Error::new(kind, "the plan is blocked, and nothing was written");
        if let [only] = blockers.as_slice()
            && let Some(object) = only.object()
        {
            error = error.about(object);
        }
        let unshown = blockers.len().saturating_sub(SHOWN_BLOCKS);
        error = blockers.into_iter().take(SHOWN_BLOCKS).fold(error, Error::followed_by);
        Err(if unshown > 0 { error.followed_by(format!("and {unshown} more")) } else { error })
    }

    /// A hash of each deletion, recreation and adoption, with the UID of the object that it falls on.
    pub fn destructive_actions(&self) -> BTreeSet<String> {
        let taken = self.writes.iter().filter(|write| write.adopts() || write.recreates() && write.hook.is_none());
        let taken = taken.map(|write| json!([write.desired.live.as_ref().map(|live| live.uid()), write.adopts()]));
        let deleted = self.deletions().map(|removal| json!(removal.live.uid()));
        taken.chain(deleted).map(|action| hash::short(&action)).collect()
    }
}

impl Write {
    pub fn id(&self) -> &ObjectId {
        &self.change.id
    }

    /// Whether anything is sent to the server.
    pub fn is_needed(&self) -> bool {
        self.options.is_some()
    }

    pub fn creates(&self) -> bool {
        self.is_needed() && self.desired.live.is_none()
    }

    pub fn adopts(&self) -> bool {
        self.options.is_some_and(|options| options.adopt)
    }

    pub fn recreates(&self) -> bool {
        self.options.is_some_and(|options| options.recreate)
    }

    /// Whether its manifest has changed since it was last written, by more than a version label.
    pub fn has_new_manifest(&self, record: &Record) -> bool {
        let is_as_recorded =
            record.members.get(self.id()).is_some_and(|member| member.applied == self.desired.fingerprint);
        let is_only_a_new_version = !self.differences.is_empty() && self.differences.iter().all(is_version_label);
        !is_as_recorded && !is_only_a_new_version
    }

    /// What has to be written, or deleted, before the server will take it.
    pub fn prerequisites(&self) -> &[ObjectId] {
        if let DryRun::Deferred(needed) = &self.dry_run { needed } else { &[] }
    }

    /// Whether it is a Job that Kubernetes deletes once it has finished.
    pub fn is_job_with_ttl(&self) -> bool {
        self.id().kind.is("Job.batch") && self.desired.fresh_body["spec"]["ttlSecondsAfterFinished"].is_number()
    }
}

impl Removal {
    pub fn deletes(&self) -> bool {
        self.change.action == Action::Delete
    }
}

/// The UIDs of the objects that are deleted.
pub fn deleted_uids(removals: &[Removal]) -> HashSet<String> {
    removals.iter().filter(|removal| removal.deletes()).map(|removal| removal.live.uid().into()).collect()
}
