//! What a package needs to know of its release and its cluster.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::Release;
use super::plan::crd;
use super::plan::order::API_SERVICE;
use super::store::record::Record;
use crate::cluster::Cluster;
use crate::input::package::{Choices, Tree, split_api};
use crate::manifest::ObjectId;

impl Release {
    /// The last revision's package, and which of the kinds that `unlessApi` names are someone else's.
    pub(crate) async fn complete(&self, choices: Choices, tree: &Tree) -> Result<Choices> {
        let record = self.load().await?.record;
        let previous = record.revisions.iter().rev().find_map(|revision| revision.recipe.package.clone());
        Ok(Choices { previous, served_by_others: served_by_others(&self.cluster, tree, &record).await?, ..choices })
    }
}

/// With no release, every kind that the cluster has is someone else's.
pub async fn served(cluster: &Cluster, tree: &Tree) -> Result<BTreeSet<String>> {
    served_by_others(cluster, tree, &Record::default()).await
}

async fn served_by_others(cluster: &Cluster, tree: &Tree, record: &Record) -> Result<BTreeSet<String>> {
    let mut served = BTreeSet::new();
    for api in tree.unless_apis() {
        let Some((kind, version)) = split_api(api) else { continue };
        let is_member = |kind: &str, name: String| record.members.contains_key(&ObjectId::new(kind, None, &name));
        if is_member(API_SERVICE, format!("{version}.{}", kind.group())) {
            continue;
        }
        let found = cluster
            .resolve(&kind, Some(version))
            .await
            .with_context(|| format!("cannot tell whether the cluster has {api}"))?;
        if found.is_some_and(|resource| !is_member(crd::CRD, format!("{}.{}", resource.plural, kind.group()))) {
            served.insert(api.into());
        }
    }
    Ok(served)
}
