//! Lists all that a Namespace holds, which takes a request for every kind.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde_json::Value;

use super::decide::deletion_guard::Contents;
use crate::cluster::{Cluster, Query, Resource, concurrently};
use crate::error::ApiError;
use crate::manifest::fields::Fields;

/// After so many namespaces, each kind is listed once more, across the cluster, for all the rest.
const LISTED_SINGLY: usize = 4;

#[derive(Default)]
pub struct NamespaceContents {
    resources: Vec<Resource>,
    asked: usize,
    /// By namespace. `None` until it is listed, and for a user who may not list across the cluster.
    everywhere: Option<HashMap<String, Vec<Value>>>,
}

impl NamespaceContents {
    pub async fn of(&mut self, cluster: &Cluster, namespace: &str) -> Result<Contents> {
        if self.resources.is_empty() {
            // A kind that was installed since discovery could have objects in the namespace.
            cluster.forget_kinds().await;
            self.resources = cluster.namespaced_resources().await?;
            self.resources.retain(|resource| !resource.kind.is_any(&["Event", "Event.events.k8s.io"]));
        }
        self.asked += 1;
        if self.asked == LISTED_SINGLY + 1 {
            self.everywhere = match self.list(cluster, None).await {
                Err(error) if error.downcast_ref().is_some_and(ApiError::is_forbidden) => None,
                listed => Some(by_namespace(listed?)),
            };
        }
        let objects = match &self.everywhere {
            Some(all) => all.get(namespace).cloned().unwrap_or_default(),
            None => self.list(cluster, Some(namespace)).await?,
        };
        Ok(Contents { objects, kinds: self.resources.iter().map(|resource| resource.kind.clone()).collect() })
    }

    async fn list(&self, cluster: &Cluster, namespace: Option<&str>) -> Result<Vec<Value>> {
        let query = Query { namespace, metadata_only: true, ..Query::default() };
        let list = async |resource: &Resource| match cluster.list(resource, query).await {
            // Its CRD has just been deleted.
            Err(error) if error.code == 404 && !resource.kind.is_built_in() => Ok(Vec::new()),
            listed => listed.with_context(|| format!("cannot list {}", resource.kind)),
        };
        Ok(concurrently(self.resources.iter().map(list)).await?.concat())
    }
}

fn by_namespace(objects: Vec<Value>) -> HashMap<String, Vec<Value>> {
    let mut grouped: HashMap<String, Vec<Value>> = HashMap::new();
    for object in objects {
        grouped.entry(object["metadata"]["namespace"].text().into()).or_default().push(object);
    }
    grouped
}
