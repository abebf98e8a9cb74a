//! One object of the target: what is sent to the server, and the live object that this was worked out against.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::body;
use super::pre_patch::PrePatch;
use crate::cluster::Resource;
use crate::error::{Error, ErrorKind};
use crate::manifest::{FieldChange, Object, ObjectId, hash};
use crate::plugin::{Edit, Entry};
use crate::release::id::ReleaseId;
use crate::release::ownership::managed_fields;

#[derive(Clone)]
pub struct DesiredObject {
    /// Its place in the target's set.
    pub index: usize,
    /// The object before the live steps.
    rendered: Arc<Entry>,
    /// What a user's live steps make of it when there is no live object. `None` if there are none, or they have not run.
    when_new: Option<Arc<Entry>>,
    /// The object after the live steps.
    pub entry: Arc<Entry>,
    /// `None` while the server does not serve its kind, and no CRD in the target says where it will.
    pub resource: Option<Resource>,
    /// A custom resource's, if it has nulls to drop.
    schema: Option<Arc<Value>>,
    /// What is sent when there is no live object.
    pub fresh_body: Arc<Value>,
    /// A hash of the body before the live steps, so values that were copied from the live object do not change it.
    pub fingerprint: String,
    /// What is sent.
    pub body: Arc<Value>,
    pub live: Option<Arc<Value>>,
    /// Set if an apply alone would not do.
    pub pre_patch: Option<PrePatch>,
}

/// How an object is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct WriteOptions {
    /// The live object is not yet the release's. The fields of the tool that deployed it become Weft's.
    pub adopt: bool,
    /// The live object is deleted first.
    pub recreate: bool,
}

impl DesiredObject {
    /// As it is when there is no live object.
    pub fn new(
        release: &ReleaseId,
        index: usize,
        rendered: Arc<Entry>,
        resource: Option<Resource>,
        schema: Option<Arc<Value>>,
    ) -> Result<Self> {
        let body = Arc::new(prepare(&rendered.object, schema.as_deref(), release)?);
        let (fingerprint, entry) = (hash::short(&body), rendered.clone());
        Ok(Self {
            index,
            rendered,
            when_new: None,
            entry,
            resource,
            schema,
            fingerprint,
            fresh_body: body.clone(),
            body,
            live: None,
            pre_patch: None,
        })
    }

    /// `entry` is what the live steps made of the object when they saw `live`.
    pub fn with_live(mut self, release: &ReleaseId, entry: Arc<Entry>, live: Option<Arc<Value>>) -> Result<Self> {
        if !Arc::ptr_eq(&entry, &self.entry) {
            let mut body = prepare(&entry.object, self.schema.as_deref(), release)?;
            if let Some(live) = &live {
                body::drop_copied_finalizers(&mut body, &self.fresh_body, live);
                body::drop_others_fields(&mut body, &entry.kept);
                body::mark_filled_placeholders(&mut body, &entry.kept, live);
            }
            self.body = Arc::new(body);
        }
        Ok(Self { entry, live, ..self })
    }

    /// `entry` is what the live steps made of the object when they saw no live one.
    pub fn when_new(self, release: &ReleaseId, entry: Arc<Entry>) -> Result<Self> {
        let fresh_body = Arc::new(prepare(&entry.object, self.schema.as_deref(), release)?);
        Ok(Self { fresh_body, when_new: Some(entry), ..self })
    }

    pub fn is_edited_when_new(&self) -> bool {
        self.when_new.is_some()
    }

    /// As it will be once the live object has been deleted.
    pub fn without_live(&self) -> Self {
        Self {
            entry: self.when_new.as_ref().unwrap_or(&self.rendered).clone(),
            body: self.fresh_body.clone(),
            live: None,
            ..self.clone()
        }
    }

    pub fn object(&self) -> &Object {
        &self.entry.object
    }

    pub fn id(&self) -> &ObjectId {
        &self.entry.object.id
    }

    /// What the live steps have copied into it.
    pub fn live_edits(&self) -> &[Edit] {
        self.entry.edits.get(self.rendered.edits.len()..).unwrap_or_default()
    }

    /// The fields in which the live object differs from the body, as far as that can be told without the server.
    /// Fields whose hash is in `normalised` are left out.
    pub fn differences(&self, options: WriteOptions, normalised: &[String]) -> Vec<FieldChange> {
        let Some(live) = self.live.as_deref() else { return Vec::new() };
        let mut live = Cow::Borrowed(live);
        if let Some(managed) = self.adopted_fields(options) {
            live.to_mut()["metadata"]["managedFields"] = managed;
        }
        let mut changes = managed_fields::differences(&live, &self.body);
        changes.retain(|change| !normalised.contains(&hash_of(change)));
        changes
    }

    /// Hashes of the fields that the server, given the body, holds in another spelling, such as `500m` for `0.5`.
    pub fn normalised(&self, result: &Value) -> Vec<String> {
        managed_fields::differences(result, &self.body).iter().map(hash_of).collect()
    }

    /// The live object's `managedFields` after an adoption. `None` if no field changes hands.
    pub fn adopted_fields(&self, options: WriteOptions) -> Option<Value> {
        if options.adopt { managed_fields::taken_over(self.live.as_deref()?, &self.body) } else { None }
    }

    /// The body, with preconditions that make its apply a conflict unless the server's object is still `live`.
    pub fn body_expecting(&self, live: Option<&Value>) -> Value {
        let mut body = Value::clone(&self.body);
        match live {
            Some(live) => {
                for key in ["uid", "resourceVersion"] {
                    body["metadata"][key] = live["metadata"][key].clone();
                }
            }
            // The server ignores this when it creates, and no object that exists has this version.
            None => body["metadata"]["resourceVersion"] = "1".into(),
        }
        body
    }
}

fn prepare(object: &Object, schema: Option<&Value>, release: &ReleaseId) -> Result<Value, Error> {
    body::prepare(object, schema, release).map_err(|error| {
        Error::of(&error)
            .or_kind(ErrorKind::Invalid)
            .within(format!("{}: {}", object.origin, object.id))
            .about(&object.id)
    })
}

fn hash_of(change: &FieldChange) -> String {
    hash::short(&json!([change.path.pointer().to_string(), change.old, change.new]))
}
