//! Recreates a StatefulSet around its running pods, and grows their claims.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::prune;
use super::run::Run;
use crate::cluster::{Dependents, Resource, concurrently};
use crate::error::ObjectContext;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::plan::change_set::Write;
use crate::release::plan::decide::claims::Growth;
use crate::release::plan::desired::DesiredObject;
use crate::release::plan::{locate, recreation};

/// It has every field for a moment. If Weft is killed just then, no apply takes others' values for its own, and drops them.
const CARRIER: &str = "weft-recreate";

/// It comes before the recreate, so that after a failure or a kill the next plan still has the growth to do.
pub async fn grow_claims(run: Run<'_>, write: &Write) -> Result<()> {
    concurrently(write.growths.iter().map(|growth| grow_one(run, growth))).await.map(drop)
}

/// Deletes it alone, and creates it again with what other managers had set. The result is still to be applied.
pub async fn replace(run: Run<'_>, write: &Write, resource: &Resource, planned: &Value) -> Result<DesiredObject> {
    let (cluster, id) = (&run.client.cluster, write.id());
    // An autoscaler may have moved it since the plan.
    let mut desired = locate::refresh(run.client, &run.plan.target, write.desired.clone()).await?;
    let live = desired.live.clone().filter(|live| live.uid() == planned.uid());
    prune::before_recreating(run, id, resource, planned, Dependents::Orphaned).await?;
    let (body, managers) = recreation::carried_over(&desired, live.as_deref().unwrap_or(planned));
    let mut created = match cluster.create_as(CARRIER, resource, &body).await {
        // The answer to a first try may have been lost. If the object is someone else's, the apply finds that out.
        Err(error) if error.is_conflict() => {
            let is_carriers = |entry: &Value| entry["manager"] == CARRIER;
            match cluster.get(resource, id.namespace(), id.name()).await.cannot("read", id)? {
                Some(found) if found["metadata"]["managedFields"].items().iter().any(is_carriers) => found,
                _ => return Ok(desired.without_live()),
            }
        }
        created => created.cannot("create", id)?,
    };
    // Its controller is writing its status by now, which must not make this a conflict.
    created["metadata"]["resourceVersion"] = Value::Null;
    let patch = json!({"metadata": {"uid": created.uid(), "managedFields": managers}});
    desired.live = Some(Arc::new(cluster.patch(resource, &created, patch).await.cannot("apply", id)?));
    Ok(desired)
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
