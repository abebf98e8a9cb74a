//! Keeps a release's record in Secrets.
//!
//! One head Secret holds the record, and replacing it is the only commit. What does not fit there,
//! and each revision's objects, go first into immutable parts that are named after their content.

pub mod record;

use std::collections::{BTreeSet, HashSet};
use std::io::{Read, Write};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use futures::future::try_join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::record::{Blob, Record, Revision};
use super::Release;
use super::ownership::marks;
use crate::cluster::webhook;
use crate::cluster::{Cluster, Query, Resource};
use crate::error::{Error, ErrorKind};
use crate::manifest::fields::Fields;
use crate::manifest::from_json_slice;
use crate::manifest::limits::MAX_OBJECTS;

const FORMAT: &str = "1";
/// A Secret holds at most 1 MiB.
pub const PART_BYTES: usize = 900 << 10;
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const SECRET_TYPE: &str = "weft.dev/release";
const ROLE: &str = "weft.dev/record";
const APPLY_SET_ID: &str = "applyset.kubernetes.io/id";

/// A record, and the head Secret that it was read from or last written to.
#[derive(Clone, Default)]
pub struct Stored {
    pub record: Record,
    /// `None` for a release that has not been recorded yet.
    head: Option<Value>,
    /// Where the record is, if it is too large for the head.
    overflow: Option<Blob>,
}

impl Stored {
    pub fn exists(&self) -> bool {
        self.head.is_some()
    }

    /// Changes with every commit.
    pub fn resource_version(&self) -> Option<&str> {
        self.head.as_ref().map(|head| head["metadata"]["resourceVersion"].text())
    }
}

pub fn secrets() -> Resource {
    Resource::standard("Secret", "secrets")
}

/// Whether a Secret is a part of any release's record, and if so whose.
pub fn recorded_release(secret: &Value) -> Option<&str> {
    secret.label(ROLE).and(secret.label(marks::RELEASE))
}

/// The namespace and name of each release in a namespace, or in all.
pub async fn release_names(cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<(String, String)>> {
    let query = Query { namespace, labels: &format!("{ROLE}=head"), metadata_only: true, ..Query::default() };
    let heads = cluster.list(&secrets(), query).await.context("cannot list the releases' records")?;
    let name = |head: &Value| Some((head["metadata"]["namespace"].text().into(), recorded_release(head)?.into()));
    Ok(heads.iter().filter_map(name).collect())
}

impl Release {
    pub(in crate::release) async fn load(&self) -> Result<Stored> {
        let name = self.record_name();
        let read = async {
            let Some(head) = self.cluster.get(&secrets(), Some(&self.namespace), &name).await? else {
                return Ok(Stored::default());
            };
            let is_ours = head["type"] == SECRET_TYPE && head.label(APPLY_SET_ID) == Some(&self.apply_set);
            ensure!(
                is_ours,
                Error::new(ErrorKind::Unreadable, "that Secret is not Weft's record of it")
                    .advise("choose another name for the release")
            );
            let format = String::from_utf8_lossy(&data(&head, "format")?).into_owned();
            ensure!(
                format == FORMAT,
                Error::new(
                    ErrorKind::Unreadable,
                    format!("it has format {format}, and this Weft reads format {FORMAT}")
                )
                .advise("upgrade Weft")
            );
            let overflow: Option<Blob> = match head["data"]["overflow"].is_string() {
                true => Some(serde_json::from_slice(&data(&head, "overflow")?)?),
                false => None,
            };
            let record: Record = match &overflow {
                Some(blob) => self.read_blob(blob).await?,
                None => unpack(&data(&head, "record")?)?,
            };
            ensure!(record.revisions.iter().all(is_within_limits), "it is damaged");
            record
                .revisions
                .iter()
                .flat_map(|revision| &revision.recipe.package)
                .for_each(|package| package.learn_secrets(&self.reporter));
            Ok(Stored { record, head: Some(head), overflow })
        };
        read.await
            .with_context(|| format!("cannot read the record of release {self} (Secret/{}/{name})", self.namespace))
    }

    /// Like `load`, for commands that make no sense without a record.
    pub(in crate::release) async fn load_existing(&self) -> Result<Stored> {
        let stored = self.load().await?;
        ensure!(
            stored.exists(),
            Error::new(
                ErrorKind::NotFound,
                format!("there is no release `{}` in namespace `{}`", self.name, self.namespace)
            )
            .advise("`weft list -A` shows all releases")
        );
        Ok(stored)
    }

    /// Writes `stored.record`, unless someone else has written the head since it was read.
    pub(in crate::release) async fn commit(&self, stored: &mut Stored) -> Result<()> {
        let packed = pack(&stored.record)?;
        let overflow = if packed.len() > PART_BYTES { Some(self.write_parts(&packed).await?) } else { None };
        let mut head = self.secret(&self.record_name(), "head", "format", FORMAT.as_bytes());
        match &overflow {
            Some(blob) => head["data"]["overflow"] = BASE64_STANDARD.encode(serde_json::to_vec(blob)?).into(),
            None => head["data"]["record"] = BASE64_STANDARD.encode(packed).into(),
        }
        head["metadata"]["labels"][APPLY_SET_ID] = self.apply_set.as_str().into();
        head["metadata"]["annotations"] = self.apply_set_annotations(&stored.record);
        let written = match stored.resource_version() {
            Some(version) => {
                head["metadata"]["resourceVersion"] = version.into();
                self.cluster.replace(&secrets(), &head, false).await
            }
            None => self.cluster.create(&secrets(), &head, false).await,
        };
        stored.head = Some(match written {
            Ok(written) => written,
            // A retry may have met its own first try.
            Err(error) if error.is_conflict() => {
                match self.cluster.get(&secrets(), Some(&self.namespace), head.name()).await? {
                    Some(current) if current["data"] == head["data"] => current,
                    _ => bail!("someone else has changed the record of release {self}"),
                }
            }
            Err(error) => {
                return Err(webhook::explain(&self.cluster, &error)
                    .await
                    .within("cannot write the release's record")
                    .into());
            }
        });
        stored.overflow = overflow;
        Ok(())
    }

    pub(in crate::release) async fn write_blob(&self, content: &impl Serialize) -> Result<Blob> {
        self.write_parts(&pack(content)?).await
    }

    pub(in crate::release) async fn read_blob<T: DeserializeOwned>(&self, blob: &Blob) -> Result<T> {
        let mut packed = Vec::new();
        for name in self.part_names(blob) {
            let part = self.cluster.get(&secrets(), Some(&self.namespace), &name).await?;
            packed.extend(data(&part.with_context(|| format!("the Secret {name} is missing"))?, "part")?);
        }
        ensure!(hex::encode(Sha256::digest(&packed)) == blob.sha256, "its Secrets have been changed");
        unpack(&packed)
    }

    /// Deletes the parts that the record no longer refers to.
    pub(in crate::release) async fn sweep(&self, stored: &Stored) -> Result<()> {
        let blobs = stored.record.revisions.iter().map(|revision| &revision.objects).chain(&stored.overflow);
        let in_use: HashSet<String> = blobs.flat_map(|blob| self.part_names(blob)).collect();
        let labels = format!("{ROLE}=part,{}={}", marks::RELEASE, self.name);
        let resource = secrets();
        let query =
            Query { namespace: Some(&self.namespace), labels: &labels, metadata_only: true, ..Query::default() };
        let parts = self.cluster.list(&resource, query).await?;
        let unused = parts.iter().filter(|part| !in_use.contains(part.name()));
        try_join_all(unused.map(|part| self.cluster.delete(&resource, part, false)))
            .await
            .context("cannot delete old revisions")?;
        Ok(())
    }

    /// Deletes the whole record. The head goes last and stays readable, so that a kill leaves a release to delete again.
    pub(in crate::release) async fn erase(&self, stored: &mut Stored) -> Result<()> {
        stored.record = Record::default();
        self.commit(stored).await?;
        self.sweep(stored).await?;
        if let Some(head) = stored.head.take() {
            self.cluster.delete(&secrets(), &head, false).await.context("cannot delete the release's record")?;
        }
        Ok(())
    }

    async fn write_parts(&self, packed: &[u8]) -> Result<Blob> {
        let blob = Blob { sha256: hex::encode(Sha256::digest(packed)), parts: packed.len().div_ceil(PART_BYTES) };
        for (name, bytes) in self.part_names(&blob).zip(packed.chunks(PART_BYTES)) {
            let mut part = self.secret(&name, "part", "part", bytes);
            part["immutable"] = true.into();
            match self.cluster.create(&secrets(), &part, false).await {
                Err(error) if !error.is_conflict() => {
                    return Err(webhook::explain(&self.cluster, &error)
                        .await
                        .within("cannot write the release's record")
                        .into());
                }
                _ => {}
            }
        }
        Ok(blob)
    }

    fn part_names(&self, blob: &Blob) -> impl Iterator<Item = String> {
        let stem = format!("{}.{}", self.record_name(), blob.sha256.chars().take(20).collect::<String>());
        (0..blob.parts).map(move |index| format!("{stem}.{index}"))
    }

    fn secret(&self, name: &str, role: &str, key: &str, bytes: &[u8]) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": self.namespace, "labels": {ROLE: role, marks::RELEASE: self.name}},
            "type": SECRET_TYPE,
            "data": {key: BASE64_STANDARD.encode(bytes)},
        })
    }

    fn apply_set_annotations(&self, record: &Record) -> Value {
        let joined = |items: BTreeSet<String>| items.into_iter().collect::<Vec<_>>().join(",");
        let kinds = record.members.keys().map(|id| id.kind.to_string()).collect();
        let namespaces = record
            .members
            .keys()
            .filter_map(|id| id.namespace.clone())
            .filter(|other| *other != self.namespace)
            .collect();
        json!({
            "applyset.kubernetes.io/tooling": concat!("weft/v", env!("CARGO_PKG_VERSION")),
            "applyset.kubernetes.io/contains-group-kinds": joined(kinds),
            "applyset.kubernetes.io/additional-namespaces": joined(namespaces),
        })
    }
}

/// No Weft writes a revision that is not, and its counts size what is allocated.
fn is_within_limits(revision: &Revision) -> bool {
    revision.objects.parts <= MAX_UNPACKED_BYTES as usize / PART_BYTES + 1
        && revision.recipe.package.iter().all(|package| package.placed_count() <= MAX_OBJECTS)
}

pub fn data(secret: &Value, key: &str) -> Result<Vec<u8>> {
    let encoded =
        secret["data"][key].as_str().with_context(|| format!("the Secret {} has no key `{key}`", secret.name()))?;
    Ok(BASE64_STANDARD.decode(encoded)?)
}

pub fn pack(content: &impl Serialize) -> Result<Vec<u8>> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(&serde_json::to_vec(content)?)?;
    Ok(encoder.finish()?)
}

pub fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(packed).take(MAX_UNPACKED_BYTES).read_to_end(&mut json).context("it is damaged")?;
    from_json_slice(&json).context("it is damaged")
}
