//! One object on its way to the server: what is sent, and the live object that it was worked out against.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::target::Target;
use super::{body, pre_patch};
use crate::cluster::{Applied, ApplyParams, Resource};
use crate::error::ApiError;
use crate::manifest::fields::Fields;
use crate::manifest::{FieldChange, Object, ObjectId, Segment, hash};
use crate::plugin::{Entry, LiveState};
use crate::release::Release;
use crate::release::ownership::managed_fields;

#[derive(Clone)]
pub struct Draft {
    /// Its place in the target's set.
    index: usize,
    /// The object after the live steps.
    pub entry: Arc<Entry>,
    /// `None` while the server does not serve its kind, and nothing says where it will.
    pub resource: Option<Resource>,
    schema: Option<Arc<Value>>,
    /// What is sent when there is no live object.
    pub base: Arc<Value>,
    /// A hash of `base`, which values copied from live state therefore cannot move.
    pub fingerprint: String,
    pub body: Arc<Value>,
    pub live: Option<Arc<Value>>,
}

impl Draft {
    pub fn new(
        release: &Release,
        target: &Target,
        index: usize,
        resource: Option<Resource>,
        schema: Option<Arc<Value>>,
    ) -> Result<Self> {
        let entry = target.shaped.set.entries[index].clone();
        let base = Arc::new(prepare(&entry.object, schema.as_deref(), release)?);
        Ok(Self {
            index,
            entry,
            resource,
            schema,
            fingerprint: hash::short(&base),
            body: base.clone(),
            base,
            live: None,
        })
    }

    pub fn object(&self) -> &Object {
        &self.entry.object
    }

    pub fn id(&self) -> &ObjectId {
        &self.entry.object.id
    }

    /// Takes in the live object, and what the live steps made of the entry when they saw it.
    pub fn meet(&mut self, release: &Release, entry: Arc<Entry>, live: Option<Arc<Value>>) -> Result<()> {
        if !Arc::ptr_eq(&entry, &self.entry) {
            let mut body = prepare(&entry.object, self.schema.as_deref(), release)?;
            if let Some(live) = &live {
                body::drop_copied_finalizers(&mut body, &self.base, live);
            }
            self.body = Arc::new(body);
        }
        live.iter().for_each(|live| release.reporter.learn_secrets(live));
        (self.entry, self.live) = (entry, live);
        Ok(())
    }

    /// Reads the live object again, and reruns the live steps on it.
    pub async fn refresh(&mut self, release: &Release, target: &Target) -> Result<()> {
        // A kind that this apply has installed is still remembered as unknown, and its objects would look absent.
        if release.cluster.resolve(&self.id().kind, Some(self.object().version())).await?.is_none() {
            release.cluster.forget_kinds().await;
        }
        let view = release.view();
        let options = release.run_options(target.recipe.version.as_deref(), &view);
        let entry = target.pipeline.refresh(&target.shaped, self.index, &options, &release.reporter).await?;
        let live = view.get(self.id(), Some(self.object().version())).await?;
        self.meet(release, entry, live)
    }

    /// The draft for when the live object has been deleted.
    pub fn anew(&self, target: &Target) -> Self {
        Self {
            entry: target.shaped.set.entries[self.index].clone(),
            body: self.base.clone(),
            live: None,
            ..self.clone()
        }
    }

    /// The fields in which the live object differs from the body, apart from those that the server is known to normalise.
    pub fn pending(&self, adopting: bool, normalised: &[String]) -> Vec<FieldChange> {
        let Some(live) = self.live.as_deref() else { return Vec::new() };
        let mut live = Cow::Borrowed(live);
        if let Some(managed) = self.taken_over(adopting) {
            live.to_mut()["metadata"]["managedFields"] = managed;
        }
        let mut changes = managed_fields::pending(&live, &self.body);
        changes.retain(|change| !normalised.contains(&hash_of(change)));
        changes
    }

    /// Hashes of the fields that the server, given the body, holds otherwise.
    pub fn normalised(&self, result: &Value) -> Vec<String> {
        managed_fields::pending(result, &self.body).iter().map(hash_of).collect()
    }

    /// Applies the body. It is a conflict if the live object has changed, come or gone since it was read.
    pub async fn send(&self, release: &Release, adopting: bool, dry_run: bool) -> Result<Applied, ApiError> {
        let cluster = &release.cluster;
        let resource = self.served(release).await?;
        let mut body = Value::clone(&self.body);
        let Some(mut live) = self.live.as_deref().map(Cow::Borrowed) else {
            // The server ignores this when it creates, and no object that exists has it.
            body["metadata"]["resourceVersion"] = "1".into();
            return cluster.apply(&resource, &body, ApplyParams::forced(dry_run)).await;
        };
        let (managed, obstacle) = (self.taken_over(adopting), pre_patch::find(&self.id().kind, &live, &body));
        if dry_run {
            return self.rehearse(release, &resource, &live, managed.is_some(), obstacle).await;
        }
        if let Some(managed) = managed {
            live = Cow::Owned(cluster.patch(&resource, &live, json!({"metadata": {"managedFields": managed}})).await?);
        }
        if let Some(field) = obstacle {
            live = Cow::Owned(cluster.patch(&resource, &live, pre_patch::patch(field, &body)).await?);
        }
        if let Some(managed) = managed_fields::without_wefts_patches(&live) {
            live = Cow::Owned(cluster.patch(&resource, &live, json!({"metadata": {"managedFields": managed}})).await?);
        }
        expect(&mut body, &live);
        cluster.apply(&resource, &body, ApplyParams::forced(false)).await
    }

    /// A dry run cannot follow an earlier one. So what the writes before an apply would do is done to its result, and
    /// the server checks that and fills in its defaults.
    async fn rehearse(
        &self,
        release: &Release,
        resource: &Resource,
        live: &Value,
        takes_over: bool,
        obstacle: Option<&str>,
    ) -> Result<Applied, ApiError> {
        let mut body = Value::clone(&self.body);
        expect(&mut body, live);
        if let Some(field) = obstacle {
            body["spec"][field] = live["spec"][field].clone();
        }
        let mut applied = release.cluster.apply(resource, &body, ApplyParams::forced(true)).await?;
        if takes_over {
            let dropped = self.pending(true, &[]).into_iter().filter(|change| change.new.is_none());
            dropped.rev().for_each(|change| _ = remove(&mut applied.object, &change.path.0, change.old.as_ref()));
        }
        if let Some(field) = obstacle {
            applied.object["spec"][field] = self.body["spec"][field].clone();
        }
        if takes_over || obstacle.is_some() {
            match release.cluster.replace(resource, &applied.object, true).await {
                Err(error) if error.is_forbidden() => {}
                defaulted => applied.object = defaulted?,
            }
        }
        Ok(applied)
    }

    /// Asks the server whether it would take the object if there were none of its name.
    pub async fn check_as_new(&self, release: &Release) -> Result<(), ApiError> {
        match release.cluster.create(&self.served(release).await?, &self.base, true).await {
            // Both come after validation. The second is the old Service holding its own port or address.
            Err(error) if error.is_conflict() || error.message.contains("already allocated") => Ok(()),
            answer => answer.map(drop),
        }
    }

    pub async fn served(&self, release: &Release) -> Result<Resource, ApiError> {
        if let Some(resource) = &self.resource {
            return Ok(resource.clone());
        }
        release.cluster.forget_kinds().await;
        let found = release.cluster.resolve(&self.id().kind, Some(self.object().version())).await?;
        found.ok_or_else(|| ApiError::unanswered(format!("the server does not serve {}", self.id().kind)))
    }

    fn taken_over(&self, adopting: bool) -> Option<Value> {
        managed_fields::taken_over(self.live.as_deref().filter(|_| adopting)?, &self.body)
    }
}

fn prepare(object: &Object, schema: Option<&Value>, release: &Release) -> Result<Value> {
    body::prepare(object, schema, release).with_context(|| format!("{}: {}", object.origin, object.id))
}

fn expect(body: &mut Value, live: &Value) {
    for key in ["uid", "resourceVersion"] {
        body["metadata"][key] = live["metadata"][key].clone();
    }
}

fn hash_of(change: &FieldChange) -> String {
    hash::short(&json!([change.path.pointer().to_string(), change.old, change.new]))
}

/// Removes a field. A list item is found by its value, since its place may have shifted.
fn remove(parent: &mut Value, path: &[Segment], old: Option<&Value>) -> Option<()> {
    match path {
        [] => None,
        [Segment::Key(key)] => parent.take_key(key).map(drop),
        [Segment::Item { .. }] => parent.as_array_mut().map(|items| items.retain(|item| Some(item) != old)),
        [Segment::Key(key), rest @ ..] => remove(parent.get_mut(key)?, rest, old),
        [item, rest @ ..] => {
            let found = item.get(parent)?;
            let position = parent.items().iter().position(|other| std::ptr::eq(other, found))?;
            remove(&mut parent[position], rest, old)
        }
    }
}
