//! Grows the claims of a StatefulSet that is about to be recreated.

use anyhow::Result;

use super::run::Run;
use crate::cluster::{Resource, concurrently};
use crate::error::ObjectContext;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::plan::change_set::Write;
use crate::release::plan::decide::claims::Growth;

/// It comes before the recreate, so that after a failure or a kill the next plan still has the growth to do.
pub async fn grow(run: Run<'_>, write: &Write) -> Result<()> {
    concurrently(write.growths.iter().map(|growth| grow_one(run, growth))).await.map(drop)
}

async fn grow_one(run: Run<'_>, growth: &Growth) -> Result<()> {
    let (cluster, claims) = (&run.client.cluster, Resource::claims());
    let id =
        ObjectId::new("PersistentVolumeClaim", growth.claim["metadata"]["namespace"].as_str(), growth.claim.name());
    while let Some(now) = cluster.get(&claims, id.namespace(), id.name()).await.cannot("read", &id)?
        && growth.is_due(&now)
    {
        match cluster.patch(&claims, &now, growth.patch()).await {
            Err(error) if error.is_conflict() => {}
            patched => {
                patched.cannot("grow", &id)?;
                run.client.reporter.done(&id, "updated");
                break;
            }
        }
    }
    Ok(())
}
