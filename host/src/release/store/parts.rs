//! Compressed JSON in Secrets: as the value of one key, or cut into immutable parts that are named after their content.

use std::collections::HashSet;
use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::record::Blob;
use crate::cluster::{Query, Resource, WriteMode, webhook};
use crate::error::{Error, ErrorKind};
use crate::manifest::fields::Fields;
use crate::manifest::from_json_slice;
use crate::release::client::Client;
use crate::release::id::ReleaseId;
use crate::release::marks;

/// A Secret holds at most 1 MiB.
pub const PART_BYTES: usize = 900 << 10;
const MAX_UNPACKED_BYTES: usize = 1 << 30;
pub const MAX_PARTS: usize = MAX_UNPACKED_BYTES / PART_BYTES + 1;
pub const SECRET_TYPE: &str = "weft.dev/release";
/// The label that says whether a Secret is a record's `head` or one of its `part`s.
pub const ROLE: &str = "weft.dev/record";

pub fn secrets() -> Resource {
    Resource::standard("Secret", "secrets")
}

/// One Secret of a release's record, with no data yet.
pub fn new_secret(release: &ReleaseId, name: &str, role: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": release.namespace, "labels": {ROLE: role, marks::RELEASE: release.name}},
        "type": SECRET_TYPE,
    })
}

/// Stores what [`pack`] made. Parts that exist already have the same content, and are left as they are.
pub async fn write(Client { cluster, release, .. }: &Client, packed: &[u8]) -> Result<Blob> {
    let blob = Blob { sha256: hex::encode(Sha256::digest(packed)), parts: packed.len().div_ceil(PART_BYTES) };
    for (name, bytes) in names(release, &blob).zip(packed.chunks(PART_BYTES)) {
        let mut part = new_secret(release, &name, "part");
        part["data"]["part"] = BASE64_STANDARD.encode(bytes).into();
        part["immutable"] = true.into();
        if let Err(error) = cluster.create(&secrets(), &part, WriteMode::Persist).await
            && !error.is_conflict()
        {
            bail!(webhook::explain(cluster, &error).await.within("cannot write the release's record"));
        }
    }
    Ok(blob)
}

pub async fn read<T: DeserializeOwned>(Client { cluster, release, .. }: &Client, blob: &Blob) -> Result<T> {
    let mut packed = Vec::new();
    for name in names(release, blob) {
        let part = cluster.get(&secrets(), Some(&release.namespace), &name).await?;
        packed.extend(data(&part.ok_or_else(|| unreadable(format!("the Secret {name} is missing")))?, "part")?);
    }
    ensure!(hex::encode(Sha256::digest(&packed)) == blob.sha256, unreadable("its Secrets have been changed"));
    unpack(&packed)
}

/// Deletes the release's parts, except those of the blobs that are `in_use`.
pub async fn delete_unused(Client { cluster, release, .. }: &Client, in_use: Vec<&Blob>) -> Result<()> {
    let in_use: HashSet<String> = in_use.into_iter().flat_map(|blob| names(release, blob)).collect();
    let (resource, labels) = (secrets(), format!("{ROLE}=part,{}={}", marks::RELEASE, release.name));
    let query = Query { namespace: Some(&release.namespace), labels: &labels, metadata_only: true, ..Query::default() };
    let parts = cluster.list(&resource, query).await?;
    let unused = parts.iter().filter(|part| !in_use.contains(part.name()));
    let deletions = unused.map(|part| cluster.delete(&resource, part, WriteMode::Persist));
    try_join_all(deletions).await.map(drop).context("cannot delete old revisions")
}

fn names(release: &ReleaseId, blob: &Blob) -> impl Iterator<Item = String> {
    let stem = format!("{}.{:.20}", release.record_name(), blob.sha256);
    (0..blob.parts).map(move |index| format!("{stem}.{index}"))
}

/// The decoded value of one key of a Secret.
pub fn data(secret: &Value, key: &str) -> Result<Vec<u8>> {
    let encoded = secret["data"][key].as_str();
    let encoded = encoded.ok_or_else(|| unreadable(format!("the Secret {} has no key `{key}`", secret.name())))?;
    Ok(BASE64_STANDARD.decode(encoded)?)
}

pub fn pack(content: &impl Serialize) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(&serde_json::to_vec(content)?)?;
    Ok(encoder.finish()?)
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    let mut json = Vec::new();
    let mut decoder = flate2::read::GzDecoder::new(packed).take(MAX_UNPACKED_BYTES as u64);
    decoder.read_to_end(&mut json).map_err(|error| unreadable(format!("it is damaged: {error}")))?;
    Ok(from_json_slice(&json).map_err(|error| unreadable(format!("it is damaged: {error}")))?)
}

pub fn unreadable(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unreadable, problem)
}
