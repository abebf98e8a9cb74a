//! Says who keeps a field that a manifest has dropped.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde_json::Value;

use super::change_set::Write;
use crate::error::{Error, ErrorKind};
use crate::manifest::{ObjectId, secret};
use crate::release::client::Client;
use crate::release::ownership::merge::Extra;
use crate::release::store::{self, record::Record};

/// A field that someone else has overwritten is no longer in Weft's field set, so only the record knows that it was set.
pub async fn warn(client: &Client, record: &Record, writes: &mut [Write]) -> Result<()> {
    let mut concerned: HashMap<ObjectId, &mut Write> =
        writes.iter_mut().filter(|write| !write.kept.is_empty()).map(|write| (write.id().clone(), write)).collect();
    let (Some(revision), false) = (record.last_success().or(record.latest()), concerned.is_empty()) else {
        return Ok(());
    };
    let earlier = match store::objects_of(client, revision).await {
        // An apply is one of the ways out of a damaged record.
        Err(error) if Error::of(&error).kind() == ErrorKind::Unreadable => return Ok(()),
        objects => objects?,
    };
    for mut manifest in earlier {
        let Some(write) = ObjectId::of(&manifest).ok().and_then(|id| concerned.remove(&id)) else { continue };
        if write.id().kind.is("Secret") {
            secret::fold_string_data(&mut manifest)?;
        }
        write.change.warnings.extend(warnings(&write.kept, &manifest, &write.desired.fresh_body));
    }
    Ok(())
}

fn warnings(kept: &[Extra], earlier: &Value, manifest: &Value) -> Vec<String> {
    let mut places: BTreeMap<&[String], Vec<String>> = BTreeMap::new();
    for extra in kept.iter().filter(|extra| extra.place.get(earlier).is_some() && extra.place.get(manifest).is_none()) {
        places.entry(&extra.managers).or_default().push(extra.place.to_string());
    }
    let warning = |(managers, places): (&[String], Vec<String>)| {
        format!("`{}` keeps what the manifest drops: {}", managers.join("`, `"), places.join(", "))
    };
    places.into_iter().map(warning).collect()
}
