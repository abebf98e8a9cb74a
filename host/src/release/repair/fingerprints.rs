//! Recovers the hashes by which a plan knows, without a dry run, that a member is unchanged.

use anyhow::Result;

use super::mend::{self, Evidence};
use crate::cluster::{ApplyParams, WriteMode, concurrently};
use crate::error::ObjectContext;
use crate::release::client::Client;
use crate::release::plan::desired::{DesiredObject, WriteOptions};
use crate::release::store::record::Record;

/// For the members that the latest revision has. One that is left without them is only written again by the next apply.
pub async fn recover(client: &Client, record: &mut Record, evidence: &Evidence<'_>) -> Result<()> {
    let latest = record.latest().map(|latest| &latest.objects);
    let stored = evidence.blobs.revisions.iter().filter(|stored| Some(&stored.blob) == latest);
    let members = stored
        .flat_map(|stored| &stored.objects)
        .filter(|object| !object.is_hook() && record.members.contains_key(&object.id));
    let desired: Vec<DesiredObject> = members.filter_map(|object| mend::desired(evidence, object)).collect();
    let found = concurrently(desired.iter().map(|desired| normalised(client, desired)).collect::<Vec<_>>()).await?;
    for (desired, normalised) in desired.into_iter().zip(found) {
        if let (Some(member), Some(normalised)) = (record.members.get_mut(desired.id()), normalised) {
            (member.applied, member.normalised) = (desired.fingerprint, normalised);
        }
    }
    Ok(())
}

/// Only the server can tell drift from its own spelling of a value, such as `500m` for `0.5`. `None` if it will not.
async fn normalised(Client { cluster, .. }: &Client, desired: &DesiredObject) -> Result<Option<Vec<String>>> {
    if desired.differences(WriteOptions::default(), &[]).is_empty() {
        return Ok(Some(Vec::new()));
    }
    let Some(resource) = cluster.resolve(&desired.id().kind, Some(desired.object().version())).await? else {
        return Ok(None);
    };
    match cluster.apply(&resource, &desired.body, ApplyParams::forced(WriteMode::DryRun)).await {
        Err(error) if error.is_transient() => Err(error).cannot("check", desired.id()),
        answer => Ok(answer.ok().map(|applied| desired.normalised(&applied.object))),
    }
}
