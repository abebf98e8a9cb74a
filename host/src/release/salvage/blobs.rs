//! Puts a release's parts together by their names alone. A name holds a hash, so an altered part is still noticed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::{Object, ObjectId};
use crate::release::client::Client;
use crate::release::id::ReleaseId;
use crate::release::store::record::{Blob, Provenance, Record, Revision};
use crate::release::store::{self, parts, plugins};

#[derive(Default)]
pub struct Blobs {
    /// Those of all the parts, readable or not.
    pub names: BTreeSet<String>,
    /// Oldest first.
    pub revisions: Vec<StoredObjects>,
    /// A record that was too large for its head, if nothing has been stored since.
    pub overflow: Option<Record>,
    pub has_unreadable: bool,
}

/// The objects of one or more revisions.
pub struct StoredObjects {
    pub blob: Blob,
    pub objects: Vec<Object>,
    pub provenance: Option<Provenance>,
    /// When they were stored, in RFC 3339.
    pub time: String,
}

impl Blobs {
    pub async fn read(client: &Client) -> Result<Self> {
        let parts = parts::list(client, false).await.context("cannot read the parts of the release's record")?;
        let blobs = Self::of(&client.release, &parts);
        for stored in &blobs.revisions {
            for object in &stored.objects {
                client.reporter.learn_secrets(object.value());
            }
        }
        Ok(blobs)
    }

    fn of(release: &ReleaseId, parts: &[Value]) -> Self {
        let mut by_stem: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        for part in parts {
            by_stem.entry(part.name().rsplit_once('.').unwrap_or_default().0).or_default().push(part);
        }
        let mut groups: Vec<Vec<&Value>> = by_stem.into_values().collect();
        for group in &mut groups {
            group.sort_by_key(|part| (part.name().len(), part.name()));
        }
        groups.sort_by_key(|group| age_of(group[0]));
        let mut blobs = Self { names: parts.iter().map(|part| part.name().into()).collect(), ..Self::default() };
        for group in groups {
            blobs.overflow = None;
            let is_readable = blobs.take_in(release, &group).is_some();
            blobs.has_unreadable |= !is_readable;
        }
        // A part that was written again is younger than its revision.
        blobs.revisions.sort_by_key(|stored| stored.provenance.as_ref().map(|provenance| provenance.revision.number));
        blobs
    }

    /// `None` if these parts do not add up to what their names promise.
    fn take_in(&mut self, release: &ReleaseId, group: &[&Value]) -> Option<()> {
        let packed = group.iter().map(|part| parts::data(part, "part").ok()).collect::<Option<Vec<_>>>()?.concat();
        let blob = parts::blob_of(&packed);
        if !parts::names(release, &blob).eq(group.iter().map(|part| part.name())) {
            return None;
        }
        if plugins::is_plugin(&packed) {
            return Some(());
        }
        match parts::unpack(&packed).ok()? {
            Value::Array(values) => {
                let mut stored = StoredObjects::new(blob, values)?;
                let provenance =
                    parts::data(group[0], "provenance").and_then(|packed| parts::unpack::<Provenance>(&packed));
                stored.provenance = provenance.ok().filter(|provenance| stored.fit(&provenance.revision));
                stored.time = age_of(group[0]).0.into();
                self.revisions.push(stored);
            }
            record => {
                let record: Record = serde_json::from_value(record).ok()?;
                self.overflow = Some(record.revisions.iter().all(store::is_within_limits).then_some(record)?);
            }
        }
        Some(())
    }

    /// Adds what the record refers to by name, and what was not listed because it has lost its labels.
    pub async fn add_unlabelled(&mut self, client: &Client, record: &Record) -> Result<()> {
        for Revision { objects: blob, .. } in &record.revisions {
            if self.revisions.iter().all(|stored| stored.blob != *blob) {
                match parts::read(client, blob).await {
                    Err(error) if parts::is_unreadable(&error) => {}
                    values => self.revisions.extend(StoredObjects::new(blob.clone(), values?)),
                }
            }
        }
        Ok(())
    }

    pub fn has_objects_of(&self, revision: &Revision) -> bool {
        self.revisions.iter().any(|stored| stored.fit(revision))
    }

    /// Every stored object, with the API version that it had last.
    pub fn object_versions(&self) -> BTreeMap<ObjectId, String> {
        let objects = self.revisions.iter().flat_map(|stored| &stored.objects);
        objects.map(|object| (object.id.clone(), object.version().into())).collect()
    }
}

impl StoredObjects {
    fn new(blob: Blob, values: Vec<Value>) -> Option<Self> {
        let objects = values.into_iter().map(Object::new).collect::<Result<_>>().ok()?;
        Some(Self { blob, objects, provenance: None, time: String::new() })
    }

    fn fit(&self, revision: &Revision) -> bool {
        self.blob == revision.objects
            && revision.recipe.package.iter().all(|package| package.places(self.objects.len()))
    }
}

/// A creation time has whole seconds. Within one, the resource version of an immutable object tells the order.
fn age_of(part: &Value) -> (&str, usize, &str) {
    let version = part["metadata"]["resourceVersion"].text();
    (part["metadata"]["creationTimestamp"].text(), version.len(), version)
}
