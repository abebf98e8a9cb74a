//! The hashes by which a plan is approved. Saved plans hold them, so how they are computed never changes.

use serde_json::{Value, json};

use super::change_set::{ChangeSet, Write};
use super::target::Target;
use crate::error::Error;
use crate::manifest::fields::Fields;
use crate::manifest::{FieldChange, FieldPath, ObjectId, hash, secret};
use crate::release::id::ReleaseId;
use crate::release::ownership::managed_fields;
use crate::release::store::record::Record;

pub struct Digests {
    /// Stands for all that the plan writes and deletes. No Secret value goes into it, so it is safe to publish.
    pub public: String,
    /// A hash of the live Secret values that the plan replaces. It is never shown.
    pub secrets: String,
}

impl Digests {
    pub fn of(changes: &ChangeSet, target: &Target, record: &Record, server: &str, release: &ReleaseId) -> Self {
        let labellings =
            changes.labellings.iter().map(|labelling| json!([labelling.change.id, labelling.uid, labelling.labels]));
        let removals = changes
            .removals
            .iter()
            .map(|removal| json!([removal.change.id, removal.live.uid(), removal.change.action]));
        // A hook that does not run now is stored, and may run at a rollback or a delete.
        let hooks = target.rendered.set.objects().filter(|object| object.is_hook());
        let hooks = hooks.map(|hook| json!([hook.id, public_fingerprint(&hook.id, &hook.value)]));
        let package = target.recipe.package.as_ref();
        let package =
            package.map(|package| json!([package.name, package.version, package.components, changes.value_changes]));
        let parts = changes.writes.iter().map(inputs_of).chain(labellings).chain(removals).chain(hooks).chain(package);
        let mut parts: Vec<String> = parts.map(|part| hash::of(&part)).collect();
        parts.sort_unstable();
        let latest = record.latest().map(|latest| (latest.number, latest.outcome));
        let whole = json!([server, release.to_string(), changes.operation, latest, parts]);
        let secrets = changes.writes.iter().filter(|write| write.id().kind.is("Secret"));
        let replaced =
            secrets.flat_map(|write| &write.differences).map(|change| change.old.clone().unwrap_or_default());
        Self { public: format!("sha256:{}", hash::of(&whole)), secrets: hash::of(&replaced.collect()) }
    }

    /// Refuses a plan that is not the approved one.
    pub fn check_public(&self, approved: &str) -> Result<(), Error> {
        if self.public == approved {
            return Ok(());
        }
        Err(Error::stale(format!("the approved digest is {approved}, but the plan's is now {}", self.public)))
    }

    pub fn check_secrets(&self, approved: &str) -> Result<(), Error> {
        if self.secrets == approved {
            Ok(())
        } else {
            Err(Error::stale("a value of a Secret that it writes has changed"))
        }
    }
}

/// Leaves out the server's answers, so that a plan has the same digest with and without dry runs.
fn inputs_of(write: &Write) -> Value {
    let (desired, id) = (&write.desired, write.id());
    let is_secret = id.kind.is("Secret");
    let masked = |change: &FieldChange| {
        let mut change = change.clone();
        // A Secret's values are left out, so only a key's managers can show that someone else has written it.
        let mut owners = Vec::new();
        if is_secret && let Some(live) = &desired.live {
            secret::mask(&mut change);
            owners = managed_fields::owners(live, &change.path);
        }
        (change.path.pointer().to_string(), json!([change.old, change.new, owners]))
    };
    // What a user's live steps put into a new object is a part of what is approved.
    let fingerprint = if is_secret || desired.is_edited_when_new() {
        public_fingerprint(id, &desired.fresh_body)
    } else {
        desired.fingerprint.clone()
    };
    // An unchanged Job that Kubernetes cleans up may go at any time, and that does not make the plan stale.
    let may_vanish = !write.is_needed() && write.is_job_with_ttl();
    let uid = if may_vanish { None } else { desired.live.as_ref().map(|live| live.uid()) };
    let differences: Value = write.differences.iter().map(masked).collect();
    json!([id, fingerprint, uid, differences, write.creates(), write.recreates()])
}

/// A hash from which no Secret value can be guessed.
fn public_fingerprint(id: &ObjectId, object: &Value) -> String {
    let mut whole = FieldChange { path: FieldPath::default(), old: None, new: Some(object.clone()) };
    if id.kind.is("Secret") {
        secret::mask(&mut whole);
    }
    hash::short(&whole.new.unwrap_or_default())
}
