//! The manifests that the release was last applied with.
//!
//! A field that someone else has overwritten is no longer in Weft's field set, so only the record knows that it was set.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::error::{Error, ErrorKind};
use crate::manifest::{ObjectId, secret};
use crate::release::client::Client;
use crate::release::store;

/// They are read when one is first asked for, and only once for all clones.
#[derive(Clone, Default)]
pub struct EarlierManifests(Arc<OnceCell<HashMap<ObjectId, Arc<Value>>>>);

impl EarlierManifests {
    /// Null if the object had none.
    pub async fn of(&self, client: &Client, id: &ObjectId) -> Result<Arc<Value>> {
        Ok(self.0.get_or_try_init(|| manifests(client)).await?.get(id).cloned().unwrap_or_default())
    }
}

/// Those of the last revision that succeeded; failing that, of the first attempts.
async fn manifests(client: &Client) -> Result<HashMap<ObjectId, Arc<Value>>> {
    let record = store::load(client).await?.record;
    let Some(revision) = record.last_success().or(record.latest()) else { return Ok(HashMap::new()) };
    let objects = match store::objects_of(client, revision).await {
        // An apply is one of the ways out of a damaged record.
        Err(error) if Error::of(&error).kind() == ErrorKind::Unreadable => Vec::new(),
        objects => objects?,
    };
    let mut manifests = HashMap::new();
    for mut manifest in objects {
        let Ok(id) = ObjectId::of(&manifest) else { continue };
        if id.kind.is("Secret") {
            secret::fold_string_data(&mut manifest)?;
        }
        manifests.insert(id, Arc::new(manifest));
    }
    Ok(manifests)
}
