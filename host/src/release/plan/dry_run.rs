//! Asks the server what a write would do.

use std::net::IpAddr;

use serde_json::Value;

use super::desired::{DesiredObject, WriteOptions};
use super::{locate, pre_patch, recreation, replacement};
use crate::cluster::{Applied, ApplyParams, Cluster, Query, Resource, WriteMode};
use crate::error::{ApiError, ErrorKind};
use crate::manifest::fields::Fields;
use crate::manifest::{Segment, drop_server_fields};

/// The object as the server would hold it. It is a conflict if the live object has changed since it was read.
///
/// A real write may send patches before its apply, and a dry run cannot build on an earlier dry run. So their effect
/// is added to the result of the apply, and a second dry run has the server check that and fill in its defaults.
pub async fn write(cluster: &Cluster, desired: &DesiredObject, options: WriteOptions) -> Result<Applied, ApiError> {
    let (resource, params) = (locate::served(cluster, desired).await?, ApplyParams::forced(WriteMode::DryRun));
    let mut body = desired.body_expecting(desired.live.as_deref());
    let Some(live) = desired.live.as_deref() else { return cluster.apply(&resource, &body, params).await };
    let patched_field = pre_patch::field(&desired.id().kind, live, &body);
    if let Some(field) = patched_field {
        body["spec"][field] = live["spec"][field].clone();
    }
    replacement::copy(&desired.replaced, live, &mut body);
    let mut applied = cluster.apply(&resource, &body, params).await?;
    replacement::copy(&desired.replaced, &desired.body, &mut applied.object);
    let takes_fields = desired.adopted_fields(options).is_some();
    if takes_fields {
        for dropped in desired.differences(options, &[]).iter().rev().filter(|change| change.new.is_none()) {
            remove(&mut applied.object, &dropped.path.0, dropped.old.as_ref());
        }
    }
    if let Some(field) = patched_field {
        applied.object["spec"][field] = desired.body["spec"][field].clone();
    }
    if takes_fields || patched_field.is_some() || !desired.replaced.is_empty() {
        match cluster.replace(&resource, &applied.object, WriteMode::DryRun).await {
            // The real write needs only `patch`, so the lack of `update` is no reason to refuse it. A replaced map is
            // only a guess at a cure, though, and must not go unchecked.
            Err(error) if error.kind() == ErrorKind::Forbidden && desired.replaced.is_empty() => {}
            defaulted => applied.object = defaulted?,
        }
    }
    Ok(applied)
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
    let refusal = create(Value::clone(&desired.fresh_body)).await.filter(|refusal| !refusal.is_conflict());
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

/// Removes a field. A list item is found by its value, since its place may have shifted.
fn remove(parent: &mut Value, path: &[Segment], old: Option<&Value>) -> Option<()> {
    match path {
        [] => None,
        [Segment::Key(key)] => parent.take_key(key).map(drop),
        [Segment::Item { .. }] => parent.as_array_mut().map(|items| items.retain(|item| Some(item) != old)),
        [Segment::Key(key), rest @ ..] => remove(parent.get_mut(key)?, rest, old),
        [item, rest @ ..] => {
            let found = item.get(parent)?;
            let position = parent.items().iter().position(|other| std::ptr::eq(other, found))?;
            remove(&mut parent[position], rest, old)
        }
    }
}
