//! Asks the server what a write would do.

use std::net::IpAddr;

use serde_json::Value;

use super::decide::claims;
use super::desired::{DesiredObject, WriteOptions};
use super::pre_patch::PrePatch;
use super::{locate, recreation};
use crate::cluster::{Applied, ApplyParams, Cluster, Query, Resource, WriteMode};
use crate::error::ApiError;
use crate::manifest::drop_server_fields;
use crate::manifest::fields::Fields;
use crate::release::ownership::merge::merge;

/// With its suffix, the name of a copy is within the strictest limit of any kind, which is a CronJob's 52.
const COPIED_NAME_LENGTH: usize = 40;

/// The object after an apply. It is a conflict if the live object has changed since it was read.
pub async fn apply(cluster: &Cluster, desired: &DesiredObject) -> Result<Applied, ApiError> {
    let (resource, body) = (locate::served(cluster, desired).await?, desired.body_expecting(desired.live.as_deref()));
    cluster.apply(&resource, &body, ApplyParams::forced(WriteMode::DryRun)).await
}

/// The live object after a patch.
pub async fn patch(
    cluster: &Cluster,
    desired: &DesiredObject,
    options: WriteOptions,
    patch: &PrePatch,
) -> Result<Applied, ApiError> {
    let Some(live) = desired.live.as_deref() else { return apply(cluster, desired).await };
    cluster.dry_run_patch(&locate::served(cluster, desired).await?, live, patch.body(desired, live, options)).await
}

/// A new object with the content of a patch. It has another name, or the server would only say that it exists.
pub async fn copy(
    cluster: &Cluster,
    desired: &DesiredObject,
    options: WriteOptions,
    patch: &PrePatch,
) -> Result<Value, ApiError> {
    let live = desired.live.as_deref().unwrap_or(&Value::Null);
    let mut copy = merge(&patch.base(desired, live, options), &desired.body, &patch.without).object;
    drop_server_fields(&mut copy);
    if desired.id().kind.is("Service") {
        recreation::drop_held_allocations(&mut copy, live);
    }
    let stem: String = desired.id().name().chars().take(COPIED_NAME_LENGTH).collect();
    copy["metadata"]["name"] = format!("{}-{:08x}", stem.trim_end_matches('.'), fastrand::u32(..)).into();
    cluster.create(&locate::served(cluster, desired).await?, &copy, WriteMode::DryRun).await
}

/// Whether the server would take the object once the live one is gone.
pub async fn create_anew(cluster: &Cluster, desired: &DesiredObject) -> Result<(), ApiError> {
    let resource = locate::served(cluster, desired).await?;
    let Some(live) = desired.live.as_deref() else { return Ok(()) };
    let create = async |mut body: Value| {
        if desired.id().kind.is("Service") {
            recreation::drop_held_allocations(&mut body, live);
        }
        cluster.create(&resource, &body, WriteMode::DryRun).await.err()
    };
    // The server finds that the name is taken only after every other check has passed.
    let keeps_pods = claims::can_keep_pods(desired, live);
    let body = if keeps_pods { recreation::carried_over(desired, live).0 } else { Value::clone(&desired.fresh_body) };
    let refusal = create(body).await.filter(|refusal| !refusal.is_conflict());
    let Some(refusal) = refusal else { return check_address_is_free(cluster, desired, live).await };
    if let Some(quota) = refusal.exceeded_quota() {
        let mut copy = live.clone();
        drop_server_fields(&mut copy);
        let of_copy = create(copy).await;
        if recreation::fits_once_replaced(&quota, of_copy.as_ref().and_then(ApiError::exceeded_quota).as_ref()) {
            return Ok(());
        }
    }
    Err(refusal)
}

/// A recent server's dry run gives a Service any address, even one that is in use.
async fn check_address_is_free(cluster: &Cluster, desired: &DesiredObject, live: &Value) -> Result<(), ApiError> {
    let spec = &desired.fresh_body["spec"];
    let address =
        spec["clusterIP"].as_str().or(spec["clusterIPs"][0].as_str()).and_then(|text| text.parse::<IpAddr>().ok());
    let (Some(address), true) = (address, desired.id().kind.is("Service")) else { return Ok(()) };
    let (services, fields) = (Resource::standard("Service", "services"), format!("spec.clusterIP={address}"));
    // A user who may not list every Service may still list those beside this one.
    for namespace in [None, desired.id().namespace()] {
        let holders = match cluster
            .list(&services, Query { namespace, fields: &fields, metadata_only: true, ..Query::default() })
            .await
        {
            // A server that lacks this field selector is old enough to have found the clash itself.
            Err(error) if error.is_forbidden() || error.code == 400 => continue,
            listed => listed?,
        };
        let Some(holder) = holders.iter().find(|holder| holder.uid() != live.uid()) else { break };
        let holder = format!("Service/{}/{}", holder["metadata"]["namespace"].text(), holder.name());
        return Err(ApiError {
            code: 422,
            ..ApiError::unanswered(format!("spec.clusterIP: {address} is already allocated to {holder}"))
        });
    }
    Ok(())
}
