//! Reads the ConfigMaps and Secrets that a Release names, and tells when one changes.
//!
//! Each is watched by itself and as the Release's service account, so the controller needs no right to any of them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use serde_json::{Value, json};

use super::spec::Holder;
use crate::cluster::{Cluster, Query, Sighting};
use crate::manifest::fields::Fields;
use crate::manifest::hash;
use crate::report::Reporter;

pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Reader<'a> {
    /// Its default namespace is the Release's.
    cluster: &'a Cluster,
    pub reporter: &'a Reporter,
    pub readings: Vec<Reading>,
}

/// An object as it was when it was read.
pub struct Reading {
    cluster: Cluster,
    holder: Holder,
    name: String,
    /// A hash of its data; `None` if it did not exist.
    content: Option<String>,
    /// Tells that it has changed, and nothing of its data.
    pub version: String,
}

impl<'a> Reader<'a> {
    pub fn new(cluster: &'a Cluster, reporter: &'a Reporter) -> Self {
        Self { cluster, reporter, readings: Vec::new() }
    }

    pub async fn require(&mut self, holder: Holder, name: &str) -> Result<Files> {
        let files = self.read(holder, name).await?;
        files.with_context(|| {
            format!("there is no {holder:?} `{name}` in namespace `{}`", self.cluster.default_namespace())
        })
    }

    pub async fn read(&mut self, holder: Holder, name: &str) -> Result<Option<Files>> {
        let found = self.cluster.get(&holder.resource(), Some(self.cluster.default_namespace()), name).await;
        let found = found.with_context(|| format!("cannot read the {holder:?} `{name}`"))?;
        let version = found.as_ref().map_or("", |object| object["metadata"]["resourceVersion"].text()).into();
        let (cluster, content) = (self.cluster.clone(), found.as_ref().map(content_of));
        self.readings.push(Reading { cluster, holder, name: name.into(), content, version });
        let Some(object) = found else { return Ok(None) };
        self.reporter.learn_secrets(&object);
        let (text, encoded) = match holder {
            Holder::ConfigMap => (&object["data"], &object["binaryData"]),
            Holder::Secret => (&Value::Null, &object["data"]),
        };
        let text = text.entries().map(|(key, text)| Ok((key.clone(), text.text().into())));
        let decoded = encoded.entries().map(|(key, bytes)| Ok((key.clone(), BASE64_STANDARD.decode(bytes.text())?)));
        text.chain(decoded).collect::<Result<_>>().map(Some)
    }
}

impl Reading {
    /// Completes once its data is other than what was read. Where watching is forbidden, each new try comes with a read.
    pub async fn changed(self) {
        let (resource, namespace) = (self.holder.resource(), Some(self.cluster.default_namespace()));
        let fields = format!("metadata.name={}", self.name);
        let mut sightings = self.cluster.watch(&resource, Query { namespace, fields: &fields, ..Query::default() });
        while let Some(sighting) = sightings.next().await {
            let object = match sighting {
                Sighting::Present(object) => Ok(Some(object)),
                Sighting::Deleted(_) | Sighting::CaughtUp => self.cluster.get(&resource, namespace, &self.name).await,
            };
            if object.is_ok_and(|object| object.as_ref().map(content_of) != self.content) {
                return;
            }
        }
    }
}

fn content_of(object: &Value) -> String {
    hash::of(&json!([object["data"], object["binaryData"]]))
}
