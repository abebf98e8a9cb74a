//! The bytes of the plugins that revisions keep. Each plugin is stored once for the release, in parts like any other.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::parts;
use super::record::{Blob, Recipe, Record};
use crate::pipeline::{MAX_STORED_BYTES, PluginBytes};
use crate::release::client::Client;

/// Stores those of a recipe's plugins that the record lacks. Returns where each is, if it is anywhere.
pub async fn write(
    client: &Client,
    record: &Record,
    recipe: &Recipe,
    bytes: &PluginBytes,
) -> Result<BTreeMap<String, Blob>> {
    let mut blobs = BTreeMap::new();
    for sha256 in recipe.plugins() {
        let known = record.revisions.iter().rev().find_map(|revision| revision.recipe.stored_plugins.get(sha256));
        let blob = match (known, bytes.get(sha256)) {
            (Some(blob), _) if !parts::is_damaged(client, blob).await? => blob.clone(),
            (_, Some(bytes)) => parts::write(client, &parts::compress(bytes)?, None).await?,
            (_, None) => continue,
        };
        blobs.insert(sha256.clone(), blob);
    }
    Ok(blobs)
}

/// `None` if its parts are lost or damaged. Whoever runs it checks its sha256.
pub async fn read(client: &Client, blob: &Blob) -> Result<Option<Arc<[u8]>>> {
    match parts::read_packed(client, blob).await.and_then(|packed| parts::decompress(&packed, MAX_STORED_BYTES)) {
        Err(error) if parts::is_unreadable(&error) => Ok(None),
        read => Ok(Some(read?.into())),
    }
}

/// Whether a blob holds a plugin, and not JSON.
pub fn is_plugin(packed: &[u8]) -> bool {
    parts::decompress(packed, 4).is_ok_and(|start| start == b"\0asm")
}
