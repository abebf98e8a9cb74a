//! The annotations by which KRM tools track their items. They are not meant for a cluster.

use anyhow::Result;
use serde_json::{Map, Value};

use crate::error::Forbidden;
use crate::manifest::fields::Fields;
use crate::manifest::pointer::escape;
use crate::plugin::access::gate::Operation;
use crate::plugin::runtime::output::Output;
use crate::plugin::{Facts, Gate};
use crate::report::{Finding, Severity};

/// Any annotation under `internal.config.kubernetes.io/` counts too.
const OLDER_KEYS: [&str; 4] =
    ["config.kubernetes.io/path", "config.kubernetes.io/index", "config.k8s.io/id", "kustomize.config.k8s.io/id"];

/// For each entry, the annotations that a command wrote and that were removed.
pub type Removed = Vec<(usize, Map<String, Value>)>;

/// Removes and returns an item's tracking annotations.
pub fn take_tracking(item: &mut Value) -> Map<String, Value> {
    let Some(Value::Object(annotations)) = item.pointer_mut("/metadata/annotations") else { return Map::new() };
    let is_tracking = |key: &str| key.starts_with("internal.config.kubernetes.io/") || OLDER_KEYS.contains(&key);
    let (tracking, own) = std::mem::take(annotations).into_iter().partition(|(key, _)| is_tracking(key));
    *annotations = own;
    tracking
}

/// Removes and returns the tracking annotations that an item has and its `input` had not.
pub fn take_written(item: &mut Value, input: &Value) -> Map<String, Value> {
    let mut written = Map::new();
    for (key, value) in take_tracking(item) {
        match input.annotation(&key) {
            Some(own) => item["metadata"]["annotations"][key] = own.into(),
            None => _ = written.insert(key, value),
        }
    }
    if !written.is_empty() && item["metadata"]["annotations"].entries().next().is_none() {
        item["metadata"].take_key("annotations");
    }
    written
}

/// Puts back those that an earlier Weft let into this release, since upgrading Weft must change no object.
pub async fn keep_released(removed: Removed, gate: &mut Gate, facts: &Facts, output: &Output) -> Result<()> {
    let (Some(live), Some(namespace), Some(name)) = (&facts.live, &facts.namespace, &facts.release) else {
        return Ok(());
    };
    let release = format!("{namespace}/{name}");
    let twins: Vec<_> = removed.iter().map(|(index, _)| gate.set.live_id_of(*index, namespace)).collect();
    unless_forbidden(live.prefetch(twins.clone()).await)?;
    for ((index, written), (id, version)) in removed.into_iter().zip(twins) {
        let twin = unless_forbidden(live.get(&id, Some(&version)).await)?;
        let Some(twin) = twin.filter(|twin| twin.annotation("weft.dev/release") == Some(&release)) else { continue };
        for (key, value) in written.iter().filter(|(key, value)| twin.annotation(key) == Some(value.text())) {
            let at = format!("/metadata/annotations/{}", escape(key));
            gate.edit(index, &at, Operation::Set(&value.to_string()))?;
            let message = format!(
                "this is the command's own bookkeeping, and stays only because it is live; to drop it, use `kubectl annotate` with `{key}-`"
            );
            let finding = Finding { severity: Severity::Warning, message, about: Some(gate.object(index).subject(at)) };
            output.find(finding).map_err(|stop| stop.error())?;
        }
    }
    Ok(())
}

/// What may not be read is not in the release. A later step may yet move the object to where it is.
fn unless_forbidden<T: Default>(read: Result<T>) -> Result<T> {
    read.or_else(|error| if error.is::<Forbidden>() { Ok(T::default()) } else { Err(error) })
}
