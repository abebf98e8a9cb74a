//! Mends a damaged or lost record. It writes the record's own Secrets, and never a member.

mod changes;
mod fingerprints;
mod mend;

use std::collections::BTreeSet;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};

use self::mend::{Evidence, Snapshot};
use super::apply::record_only;
use super::client::Client;
use super::salvage::blobs::Blobs;
use super::salvage::labelled::LiveObjects;
use super::store::{self, StoredRecord, parts};
use super::{ApplyOptions, Release};
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::pipeline::Pipeline;

pub use changes::RecordChange;

/// What a repair would do.
pub struct RecordRepair {
    pub release: Release,
    /// What is wrong with the record.
    pub problems: Vec<String>,
    pub changes: Vec<RecordChange>,
    /// What the repair cannot bring back, or could not look at.
    pub warnings: Vec<String>,
    /// The mended record, with the head that it replaces.
    stored: StoredRecord,
    snapshot: Option<Snapshot>,
    /// The names of the parts that there were.
    parts: BTreeSet<String>,
}

impl Release {
    /// `None` if the record is healthy. It writes nothing.
    pub(crate) async fn plan_record_repair(&self) -> Result<Option<RecordRepair>> {
        self.masked(Box::pin(plan(self)).await)
    }
}

async fn plan(release: &Release) -> Result<Option<RecordRepair>> {
    let client @ Client { release: id, reporter, .. } = &release.client;
    let mut stored = store::load_even_if_damaged(client).await?;
    let mut blobs = Blobs::read(client).await?;
    let is_readable = stored.exists() && stored.damage.as_ref().is_none_or(|damage| damage.is_readable);
    let earlier = if is_readable { Some(stored.record.clone()) } else { blobs.overflow.take() };
    if let Some(record) = &earlier {
        blobs.add_unlabelled(client, record).await?;
    }
    let problems = changes::problems(id, &stored, earlier.as_ref(), &blobs);
    if problems.is_empty() {
        return Ok(None);
    }
    let mut named = blobs.object_versions();
    if let Some(record) = &earlier {
        named.extend(record.members.iter().map(|(id, member)| (id.clone(), member.version.clone())));
        named.extend(
            record.labelled_namespaces.iter().map(|name| (ObjectId::new("Namespace", None, name), "v1".into())),
        );
    }
    let live = LiveObjects::find(client, named).await?;
    if let Some(hidden) = live.forbidden.iter().find(|hidden| !id.is_own_namespace(hidden)) {
        let error =
            Error::new(ErrorKind::Forbidden, format!("you may not read {hidden}, which the record has to list"));
        bail!(error.about(hidden).advise("run the repair as a user who may read all the release's objects"));
    }
    let has_objects = live.managed(id).any(|(object, _)| !id.is_own_namespace(object));
    ensure!(stored.exists() || !blobs.names.is_empty() || has_objects, store::no_such_release(id));
    let evidence = Evidence {
        release: id,
        blobs: &blobs,
        live: &live,
        standard_steps: Pipeline::load(None, reporter).await?.live_steps(),
        now: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
    };
    let snapshot;
    (stored.record, snapshot) = mend::mend(&evidence, earlier.as_ref())?;
    if earlier.is_none() {
        fingerprints::recover(client, &mut stored.record, &evidence).await?;
    }
    Ok(Some(RecordRepair {
        release: release.clone(),
        problems: problems.iter().map(|problem| reporter.redact(problem)).collect(),
        changes: changes::between(&evidence, earlier.as_ref(), &stored, snapshot.as_ref()),
        warnings: changes::warnings(&evidence, earlier.as_ref(), snapshot.as_ref()),
        stored,
        snapshot,
        parts: blobs.names,
    }))
}

impl RecordRepair {
    /// Fails as stale if anyone has written the record since it was planned. When `stop` completes, it ends early.
    pub async fn apply(&self, options: &ApplyOptions, stop: impl Future<Output = ()> + Send) -> Result<()> {
        self.release.masked(Box::pin(record_only::run(&self.release.client, options, stop, self.write())).await)
    }

    /// The head is the only commit, and nothing is deleted before it. So a repair that is killed can be run again.
    async fn write(&self) -> Result<()> {
        let client = &self.release.client;
        let head = store::load_even_if_damaged(client).await?;
        let parts: BTreeSet<String> = parts::list(client, true).await?.iter().map(|part| part.name().into()).collect();
        ensure!(
            head.resource_version() == self.stored.resource_version() && parts == self.parts,
            Error::stale(format!("someone else has written release {} since it was made", client.release))
        );
        if let Some(Snapshot { packed, provenance }) = &self.snapshot {
            parts::write(client, packed, Some(provenance)).await?;
        }
        let mut stored = self.stored.clone();
        store::commit(client, &mut stored).await?;
        store::delete_unused_parts(client, &stored).await
    }
}
