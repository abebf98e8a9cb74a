//! Searches every kind for the objects that bear a release's label.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::cluster::{Query, Resource, concurrently};
use crate::error::{ApiError, Forbidden, ObjectContext};
use crate::manifest::fields::Fields;
use crate::manifest::{ObjectId, split_api_version};
use crate::plugin::{FIELD_MANAGER, LiveState};
use crate::release::client::Client;
use crate::release::id::ReleaseId;
use crate::release::marks;
use crate::release::ownership::{self, managed_fields};

#[derive(Default)]
pub struct LiveObjects {
    /// Those that were asked for by name, and those that Weft has written with the release's label.
    pub objects: BTreeMap<ObjectId, Arc<Value>>,
    /// Those onto which someone has copied the label.
    pub copies: BTreeSet<ObjectId>,
    /// Those that the user may not read.
    pub forbidden: Vec<ObjectId>,
    /// The kinds and API groups that could not be searched.
    pub unsearched: Vec<String>,
}

impl LiveObjects {
    /// `named` has the objects to read whatever the search finds, each with its API version.
    pub async fn find(client: &Client, mut named: BTreeMap<ObjectId, String>) -> Result<Self> {
        let Client { cluster, release, .. } = client;
        let (resources, unavailable) = cluster.stored_resources().await.context("cannot tell which kinds there are")?;
        let namespaces: BTreeSet<&str> =
            named.keys().filter_map(ObjectId::namespace).chain([&*release.namespace]).collect();
        let searches = resources.iter().map(async |resource| Ok(search(client, resource, &namespaces).await));
        let answers = concurrently(searches.collect::<Vec<_>>()).await?;
        let mut found = Self { unsearched: unavailable.into_iter().collect(), ..Self::default() };
        for (resource, answer) in resources.iter().zip(answers) {
            let Ok(listed) = answer else {
                found.unsearched.push(resource.kind.to_string());
                continue;
            };
            for (id, object) in listed.iter().filter_map(|object| Some((ObjectId::of(object).ok()?, object))) {
                match applied_version(release, object) {
                    // Two API groups can serve one stored object. Only the group that it was applied in counts.
                    Some((group, version)) if group == id.kind.group() => _ = named.insert(id, version.into()),
                    None if !is_made_by_a_controller(&id, object) => _ = found.copies.insert(id),
                    _ => {}
                }
            }
        }
        let view = client.new_view();
        view.prefetch(named.clone().into_iter().collect()).await?;
        let mut uids = HashSet::new();
        for (id, version) in named {
            match view.get(&id, Some(&version)).await {
                Err(error) if error.is::<Forbidden>() => found.forbidden.push(id),
                live => {
                    if let Some(live) = live.cannot("read", &id)?.filter(|live| uids.insert(live.uid().to_string())) {
                        client.reporter.learn_secrets(&live);
                        found.objects.insert(id, live);
                    }
                }
            }
        }
        Ok(found)
    }

    /// Those that bear the release's label because Weft wrote it.
    pub fn managed(&self, release: &ReleaseId) -> impl Iterator<Item = (&ObjectId, &Arc<Value>)> {
        self.objects.iter().filter(|(_, live)| is_managed(release, live))
    }
}

pub fn is_managed(release: &ReleaseId, live: &Value) -> bool {
    ownership::bears_label(release, live)
        && managed_fields::owned_keys(live, FIELD_MANAGER, &["metadata", "labels"]).contains(&marks::PART_OF)
}

/// The group and the version at which Weft applied an object of the release.
fn applied_version<'a>(release: &ReleaseId, live: &'a Value) -> Option<(&'a str, &'a str)> {
    let entry = live["metadata"]["managedFields"].items().iter().find(|entry| entry["manager"] == FIELD_MANAGER)?;
    is_managed(release, live).then(|| split_api_version(entry["apiVersion"].text()))
}

/// Kubernetes copies a Service's labels to its endpoints, and many operators do the same.
fn is_made_by_a_controller(id: &ObjectId, live: &Value) -> bool {
    id.kind.is("Endpoints") || !live["metadata"]["ownerReferences"].items().is_empty()
}

/// In the whole cluster, or in these `namespaces` for a user who may not see it all.
async fn search(client: &Client, resource: &Resource, namespaces: &BTreeSet<&str>) -> Result<Vec<Value>, ApiError> {
    let labels = client.release.label_selector();
    let query = Query { labels: &labels, metadata_only: true, ..Query::default() };
    match client.cluster.list(resource, query).await {
        Err(error) if error.is_forbidden() && resource.namespaced => {}
        listed => return listed,
    }
    let mut listed = Vec::new();
    for namespace in namespaces {
        listed.extend(client.cluster.list(resource, Query { namespace: Some(namespace), ..query }).await?);
    }
    Ok(listed)
}
