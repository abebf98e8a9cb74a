//! Asks the server what a write would do.

use serde_json::Value;

use super::desired::{DesiredObject, WriteOptions};
use super::{locate, pre_patch};
use crate::cluster::{Applied, ApplyParams, Cluster, WriteMode};
use crate::error::ApiError;
use crate::manifest::Segment;
use crate::manifest::fields::Fields;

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
    let mut applied = cluster.apply(&resource, &body, params).await?;
    let takes_fields = desired.adopted_fields(options).is_some();
    if takes_fields {
        for dropped in desired.differences(options, &[]).iter().rev().filter(|change| change.new.is_none()) {
            remove(&mut applied.object, &dropped.path.0, dropped.old.as_ref());
        }
    }
    if let Some(field) = patched_field {
        applied.object["spec"][field] = desired.body["spec"][field].clone();
    }
    if takes_fields || patched_field.is_some() {
        match cluster.replace(&resource, &applied.object, WriteMode::DryRun).await {
            // The real write needs only `patch`, so the lack of `update` is no reason to refuse it.
            Err(error) if error.is_forbidden() => {}
            defaulted => applied.object = defaulted?,
        }
    }
    Ok(applied)
}

/// Whether the server would take the object if there were none of its name.
pub async fn create_anew(cluster: &Cluster, desired: &DesiredObject) -> Result<(), ApiError> {
    match cluster.create(&locate::served(cluster, desired).await?, &desired.fresh_body, WriteMode::DryRun).await {
        // The server finds both only after validation, and both are caused by the object that is being replaced.
        Err(error) if error.is_conflict() || desired.id().kind.is("Service") && error.is_already_allocated() => Ok(()),
        answer => answer.map(drop),
    }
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
