//! Finds where the server keeps each object of the target, and reads its live twin.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::decide::Missing;
use super::desired::DesiredObject;
use super::hooks::Hook;
use super::options::Foreseen;
use super::order::API_SERVICE;
use super::target::Target;
use super::{body, crd};
use crate::cluster::{Cluster, Resource, View};
use crate::error::{ApiError, Error, ObjectContext};
use crate::manifest::fields::{Fields, HOOK};
use crate::manifest::{GroupKind, Object};
use crate::pipeline::Twin;
use crate::plugin::{LiveState, Set};
use crate::release::client::Client;
use crate::report::Reporter;

/// The target's objects, without the hooks that never run. `finished` is the target after its live steps.
pub async fn all(
    client: &Client,
    target: &Target,
    finished: &Set,
    view: &View,
    reporter: &Reporter,
) -> Result<(Vec<DesiredObject>, Missing)> {
    let Client { cluster, release, .. } = client;
    let foreseen = &target.options.foreseen;
    let crds = foreseen.crds().chain(finished.objects().filter(|object| object.id.kind.is_crd()).map(Object::value));
    let crds: HashMap<GroupKind, &Value> = crds.map(|crd| (GroupKind::defined_by(crd), crd)).collect();
    let mut schemas: HashMap<Resource, Option<Arc<Value>>> = HashMap::new();
    let (mut objects, mut missing) =
        (Vec::new(), Missing { namespaces: foreseen.new_namespaces.iter().cloned().collect(), kinds: HashSet::new() });
    for (index, entry) in finished.present() {
        let (object, id) = (&entry.object, &entry.object.id);
        if !is_ever_written(object, reporter)? {
            continue;
        }
        for entry in body::dropped_entries(object) {
            let effect = if entry.contains("elector") { ", which widens the selector" } else { "" };
            reporter.warn(format!(
                r#"{id} ({}): {entry} is null, so the key is dropped{effect}; kubectl would store "" for it. Write "", or remove the key"#,
                object.origin
            ));
        }
        let own_crd = crds.get(&id.kind).copied();
        let at_origin = |error: anyhow::Error| Error::of(&error).within(format!("{}: {id}", object.origin)).about(id);
        let mut resource =
            cluster.resolve(&id.kind, Some(object.version())).await.map_err(|error| at_origin(error.into()))?;
        if resource.is_none() {
            missing.kinds.insert((id.kind.clone(), object.version().into()));
            resource = coming_resource(cluster, object, own_crd, finished, foreseen).await.map_err(at_origin)?;
        }
        let mut schema = None;
        if let Some(resource) = &resource
            && !id.kind.is_built_in()
            && body::has_nulls(&object.value)
        {
            if !schemas.contains_key(resource) {
                schemas.insert(resource.clone(), schema_of(cluster, resource, own_crd).await?.map(Arc::new));
            }
            schema = schemas.get(resource).cloned().flatten();
        }
        let live = view.get(id, Some(object.version())).await.cannot("read", id)?;
        match &live {
            Some(live) => reporter.learn_secrets(live),
            None if id.kind.is("Namespace") => _ = missing.namespaces.insert(id.name.clone()),
            None => {}
        }
        let desired = DesiredObject::new(release, index, target.rendered.set.entries[index].clone(), resource, schema)?;
        let mut desired = desired.with_live(release, finished.entries[index].clone(), live)?;
        if desired.live.is_none() && target.pipeline.edits_new_objects_live() {
            desired = desired.when_new(release, finished.entries[index].clone())?;
        }
        objects.push(desired);
    }
    Ok((objects, missing))
}

/// False for a hook that no operation runs, which is reported.
fn is_ever_written(object: &Object, reporter: &Reporter) -> Result<bool> {
    let Some(hook) = Hook::of(object)? else { return Ok(true) };
    let Object { id, origin, .. } = object;
    let tool = if object.value.annotation(HOOK).is_some() { "Helm" } else { "Argo CD" };
    for event in hook.unknown_events() {
        reporter.warn(format!("{id} ({origin}): `{event}` is not one of {tool}'s hooks, so nothing runs it then"));
    }
    if !hook.ever_runs() {
        let reason = match hook.unknown_events().next() {
            _ if hook.is_skipped() => ": it is marked `Skip`",
            None => ": it is a test hook",
            Some(_) => "",
        };
        reporter.note(format!("skipping {id}{reason}"));
    }
    Ok(hook.ever_runs())
}

/// For a kind that the server lacks: where it will be once the target's own CRD is installed. `None` if one of the
/// target's APIServices brings it, since only that server can tell.
async fn coming_resource(
    cluster: &Cluster,
    object: &Object,
    own_crd: Option<&Value>,
    set: &Set,
    foreseen: &Foreseen,
) -> Result<Option<Resource>> {
    let (kind, version) = (&object.id.kind, object.version());
    let coming = own_crd.and_then(|crd| Resource::defined_by(crd, version));
    let serves_it = |other: &Object| other.id.kind.is(API_SERVICE) && other.value["spec"]["group"] == kind.group();
    if coming.is_some() || set.objects().chain(foreseen.objects.values()).any(serves_it) {
        return Ok(coming);
    }
    bail!(match cluster.resolve(kind, None).await? {
        Some(other) => Error::invalid(format!("the server has no `{kind}` at version {version}"))
            .advise(format!("use `apiVersion: {}`", other.api_version())),
        None if kind.group() == "extensions" => {
            Error::invalid("the API group `extensions` has been removed")
                .advise("use `apps/v1`, or `networking.k8s.io/v1`")
        }
        None => Error::invalid(format!("the server has no kind `{kind}`"))
            .advise("check its spelling, or put its CRD in the input"),
    })
}

async fn schema_of(cluster: &Cluster, resource: &Resource, own_crd: Option<&Value>) -> Result<Option<Value>> {
    match own_crd {
        Some(crd) => Ok(crd::schema(crd, &resource.version).cloned()),
        None => crd::live_schema(cluster, resource)
            .await
            .with_context(|| format!("cannot read the schema of {}", resource.kind)),
    }
}

/// Where the object is, asking the server again if it did not have the kind when the plan was made.
pub async fn served(cluster: &Cluster, desired: &DesiredObject) -> Result<Resource, ApiError> {
    if let Some(resource) = &desired.resource {
        return Ok(resource.clone());
    }
    let kind = &desired.id().kind;
    cluster.forget_kinds().await;
    let found = cluster.resolve(kind, Some(desired.object().version())).await?;
    found.ok_or_else(|| ApiError::unanswered(format!("the server does not serve {kind}")))
}

/// Reads the live object again, and runs the live steps on it again.
pub async fn refresh(client: &Client, target: &Target, desired: DesiredObject) -> Result<DesiredObject> {
    let (id, version) = (desired.id(), desired.object().version());
    // A kind that this apply has installed is still remembered as unknown, and its objects would look absent.
    if client.cluster.resolve(&id.kind, Some(version)).await?.is_none() {
        client.cluster.forget_kinds().await;
    }
    let view = client.new_view();
    let options = client.run_options(target.recipe.version.as_deref(), &view);
    let entry = target
        .pipeline
        .rerun_live_steps(&target.rendered, desired.index, Twin::AsItIs, &options, &client.reporter)
        .await?;
    let live = view.get(id, Some(version)).await?;
    if let Some(live) = &live {
        client.reporter.learn_secrets(live);
    }
    desired.with_live(&client.release, entry, live)
}

/// Runs the live steps on an object as it will be once its live twin has been deleted.
pub async fn for_recreating(client: &Client, target: &Target, desired: DesiredObject) -> Result<DesiredObject> {
    let options = client.run_options(target.recipe.version.as_deref(), &client.new_view());
    let entry =
        target.pipeline.rerun_live_steps(&target.rendered, desired.index, Twin::Deleted, &options, &client.reporter);
    desired.clone().when_new(&client.release, entry.await?)
}
