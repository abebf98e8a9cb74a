//! What an apply would do, and the digest by which it is approved.

pub mod body;
pub mod change;
pub mod crd;
pub mod decide;
pub mod deletion_guard;
pub mod desired;
pub mod hooks;
pub mod namespace_labels;
pub mod order;
pub mod planner;
pub mod pre_patch;
pub mod prefetch;
pub mod removal;
pub mod rights;
pub mod target;
pub mod webhook;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use self::change::{Action, Change};
use self::decide::{Mode, Write};
use self::namespace_labels::Labelling;
use self::removal::Removal;
use self::target::{Course, Intent, Target};
use super::Release;
use super::ownership::managed_fields;
use super::store::Stored;
use super::store::record::Operation;
use crate::error::Error;
use crate::input::package::{Installed, ValueChange};
use crate::manifest::fields::Fields;
use crate::manifest::{FieldChange, FieldPath, ObjectId, hash, secret};
use crate::pipeline::StepReport;

const SHOWN_BLOCKS: usize = 5;

/// What an apply would do: an action for each object.
pub struct Plan {
    pub(crate) release: Release,
    pub(in crate::release) target: Arc<Target>,
    pub(in crate::release) stored: Stored,
    pub(crate) operation: Operation,
    /// The operation, by the name that hooks know it by.
    pub(in crate::release) occasion: &'static str,
    pub(crate) steps: Vec<StepReport>,
    pub(in crate::release) writes: Vec<Write>,
    pub(in crate::release) labellings: Vec<Labelling>,
    pub(in crate::release) removals: Vec<Removal>,
    /// Inventory entries whose objects are gone, or are someone else's.
    pub(in crate::release) void: HashSet<ObjectId>,
    /// The drift that a repair has to leave.
    pub(crate) beyond_repair: Vec<Change>,
    pub(in crate::release) images: Vec<String>,
    pub(in crate::release) content: String,
    pub(in crate::release) needs_write: bool,
    pub(in crate::release) digest: String,
    /// A hash of the live Secret values that it replaces. It is never shown.
    pub(in crate::release) secrets_digest: String,
    pub(in crate::release) made_at: Instant,
}

impl Plan {
    /// Stands for all that the plan writes and deletes. No Secret value goes into it, so it is safe to publish.
    pub fn digest(&self) -> &str {
        &self.digest
    }

    /// Every object's part.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        let labellings = self.labellings.iter().map(|labelling| &labelling.change);
        labellings
            .chain(self.writes.iter().map(|write| &write.change))
            .chain(self.removals.iter().map(|removal| &removal.change))
    }

    /// The images that the release would use, sorted.
    pub fn images(&self) -> &[String] {
        &self.images
    }

    /// Whether an apply would write anything, if only a new revision.
    pub fn needs_write(&self) -> bool {
        self.needs_write
    }

    pub(crate) fn is_approximate(&self) -> bool {
        self.target.options.no_dry_run
    }

    pub(crate) fn package(&self) -> Option<&Installed> {
        self.target.recipe.package.as_ref()
    }

    /// The package's values that differ from the last revision's.
    pub(crate) fn value_changes(&self) -> Vec<ValueChange> {
        let last = self.stored.record.latest().and_then(|latest| latest.recipe.package.as_ref());
        self.package().map(|package| package.changes_since(last, &self.release.reporter)).unwrap_or_default()
    }

    pub(crate) fn is_orphaning(&self) -> bool {
        self.target.intent == Intent::Orphan
    }

    /// The number of the revision that it writes.
    pub(crate) fn revision(&self) -> u32 {
        let record = &self.stored.record;
        record
            .latest()
            .filter(|_| self.target.course != Course::New)
            .map_or(record.next_number(), |latest| latest.number)
    }

    pub(crate) fn check_unblocked(&self) -> Result<()> {
        let blocked: Vec<&Change> = self.changes().filter(|change| change.action == Action::Blocked).collect();
        let describe = |change: &&Change| format!("{}: {}", change.id, change.reason().unwrap_or_default());
        let mut lines: Vec<String> = blocked.iter().take(SHOWN_BLOCKS).map(describe).collect();
        lines.extend((blocked.len() > SHOWN_BLOCKS).then(|| format!("and {} more", blocked.len() - SHOWN_BLOCKS)));
        if lines.is_empty() {
            Ok(())
        } else {
            bail!("the plan is blocked, and nothing was written\n{}", lines.join("\n"))
        }
    }

    /// Refuses a plan that is not the approved one.
    pub(crate) fn check_digest(&self, approved: &str) -> Result<()> {
        match self.digest == approved {
            true => Ok(()),
            false => {
                Err(Error::stale(format!("the approved digest is {approved}, but the plan's is now {}", self.digest))
                    .into())
            }
        }
    }

    pub(in crate::release) fn check_secrets(&self, approved: &str) -> Result<()> {
        if self.secrets_digest == approved {
            Ok(())
        } else {
            Err(Error::stale("a value of a Secret that it writes has changed").into())
        }
    }

    /// Makes the plan again from the cluster as it is now, and refuses it if it has come out differently.
    pub(in crate::release) async fn renewed(&self) -> Result<Self> {
        let release = &self.release;
        let plan = release
            .make_plan(self.target.clone(), release.load().await?, release.view(), &release.reporter.muted())
            .await?;
        plan.check_digest(&self.digest)?;
        plan.check_secrets(&self.secrets_digest)?;
        plan.check_unblocked()?;
        Ok(plan)
    }

    /// Masks what is shown, and computes the digest.
    pub(in crate::release) fn seal(&mut self) {
        let writes = self.writes.iter_mut().map(|write| &mut write.change).chain(&mut self.beyond_repair);
        let changes = writes.chain(self.labellings.iter_mut().map(|labelling| &mut labelling.change));
        changes
            .chain(self.removals.iter_mut().map(|removal| &mut removal.change))
            .for_each(|change| change.redact(&self.release.reporter));

        let labelling = |labelling: &Labelling| json!([labelling.change.id, labelling.uid, labelling.labels]);
        let removal = |removal: &Removal| json!([removal.change.id, removal.live.uid(), removal.change.action]);
        let hook = |object: &crate::manifest::Object| json!([object.id, public_fingerprint(&object.id, &object.value)]);
        let parts = self
            .writes
            .iter()
            .map(digested)
            .chain(self.labellings.iter().map(labelling))
            .chain(self.removals.iter().map(removal));
        let stored_hooks = self.target.shaped.set.objects().filter(|object| object.is_hook()).map(hook);
        let package = self
            .package()
            .map(|package| json!([package.name, package.version, package.components, self.value_changes()]));
        let mut parts: Vec<String> = parts.chain(stored_hooks).chain(package).map(|part| hash::of(&part)).collect();
        parts.sort_unstable();
        let latest = self.stored.record.latest().map(|latest| (latest.number, latest.outcome));
        let whole = json!([self.release.cluster.server(), self.release.to_string(), self.operation, latest, parts]);
        self.digest = format!("sha256:{}", hash::of(&whole));
        let secrets = self.writes.iter().filter(|write| write.change.id.kind.is("Secret"));
        let replaced = secrets.flat_map(|write| &write.pending).map(|change| change.old.clone().unwrap_or_default());
        self.secrets_digest = hash::of(&replaced.collect());
    }
}

/// A write by its inputs alone, so that a plan has the same digest with and without dry runs.
fn digested(write: &Write) -> Value {
    let Write { draft, change: Change { id, .. }, .. } = write;
    let masked = |change: &FieldChange| {
        let mut change = change.clone();
        // For a Secret, that someone else has written a key shows in who manages it.
        let mut owners = Vec::new();
        if let Some(live) = draft.live.as_deref().filter(|_| id.kind.is("Secret")) {
            secret::mask(&mut change);
            owners = managed_fields::owners(live, &change.path);
        }
        (change.path.pointer().to_string(), json!([change.old, change.new, owners]))
    };
    let fingerprint =
        if id.kind.is("Secret") { public_fingerprint(id, &draft.base) } else { draft.fingerprint.clone() };
    // A Job that cleans up after itself may go at any time, and that changes nothing.
    let uid = draft.live.as_ref().filter(|_| write.mode != Mode::Leave || !write.is_fleeting()).map(|live| live.uid());
    let pending: Value = write.pending.iter().map(masked).collect();
    json!([id, fingerprint, uid, pending, write.mode == Mode::Create, write.mode == Mode::Recreate])
}

/// A hash from which no Secret value can be guessed.
fn public_fingerprint(id: &ObjectId, object: &Value) -> String {
    let mut whole = FieldChange { path: FieldPath::default(), old: None, new: Some(object.clone()) };
    if id.kind.is("Secret") {
        secret::mask(&mut whole);
    }
    hash::short(&whole.new.unwrap_or_default())
}
