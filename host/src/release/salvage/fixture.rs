//! Builds what is left of a release, with no cluster.

use std::sync::Arc;

use serde_json::{Value, json};

use super::blobs::{Blobs, StoredObjects};
use super::labelled::LiveObjects;
use crate::manifest::Object;
use crate::release::id::ReleaseId;
use crate::release::marks;
use crate::release::store::record::Blob;

pub struct Remains {
    pub release: ReleaseId,
    pub blobs: Blobs,
    pub live: LiveObjects,
}

impl Remains {
    /// Each text lists ConfigMaps, as `NAME` or `NAME=VALUE`. A stored text is also the `sha256` of its blob.
    pub fn new(stored: &[&str], existing: &str) -> Self {
        let release = ReleaseId::new("shop", "prod").unwrap();
        let revision = |text: &&str| StoredObjects {
            blob: Blob { sha256: text.to_string(), parts: 1 },
            objects: config_maps(text).collect(),
            provenance: None,
            time: String::new(),
        };
        let blobs = Blobs { revisions: stored.iter().map(revision).collect(), ..Blobs::default() };
        let objects = config_maps(existing).map(|object| (object.id, Arc::new(applied(&release, object.value))));
        Self { live: LiveObjects { objects: objects.collect(), ..LiveObjects::default() }, release, blobs }
    }

    pub fn live_mut(&mut self, name: &str) -> &mut Value {
        Arc::make_mut(self.live.objects.iter_mut().find(|(id, _)| id.name() == name).unwrap().1)
    }
}

fn config_maps(text: &str) -> impl Iterator<Item = Object> {
    text.split_whitespace().map(|word| {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        let metadata = json!({"name": name, "namespace": "prod"});
        Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": value}}))
            .unwrap()
    })
}

/// The object as the server holds it once Weft has applied it.
fn applied(release: &ReleaseId, mut object: Value) -> Value {
    let field = |key: &str| json!({format!("f:{key}"): {}});
    let fields = json!({
        "f:data": field("k"),
        "f:metadata": {"f:labels": field(marks::PART_OF), "f:annotations": field(marks::RELEASE)},
    });
    let metadata = &mut object["metadata"];
    metadata["uid"] = format!("uid-{}", metadata["name"]).into();
    metadata["labels"] = json!({marks::PART_OF: release.apply_set});
    metadata["annotations"] = json!({marks::RELEASE: release.to_string()});
    metadata["managedFields"] =
        json!([{"manager": "weft", "operation": "Apply", "apiVersion": "v1", "fieldsV1": fields}]);
    object
}
