//! Answers the questions that decisions ask, by reading the cluster and by dry runs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::Mutex;

use super::decide::claims::Growth;
use super::decide::deletion_guard::{ClaimOwners, Contents, kind_of, owner_references};
use super::decide::{Decision, Facts, Question, namespace_labels};
use super::earlier::EarlierManifests;
use super::namespace_contents::NamespaceContents;
use super::{crd, dry_run};
use crate::cluster::{Applied, ApplyParams, Query, Resource, WriteMode, concurrently};
use crate::error::{ApiError, Error};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::client::Client;

/// What it reads for one object it keeps for the others, so take a new one after anything has been written.
pub struct FactFinder<'a> {
    client: &'a Client,
    /// By namespace, with `None` for all of them.
    claim_owners: Mutex<HashMap<Option<String>, Arc<ClaimOwners>>>,
    /// The lock is held while listing, so that only one namespace's lists are under way at a time.
    namespace_contents: Mutex<NamespaceContents>,
    earlier_manifests: EarlierManifests,
}

impl<'a> FactFinder<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self::knowing(client, EarlierManifests::default())
    }

    /// No write changes the earlier manifests, so all the finders of one apply can share them.
    pub fn knowing(client: &'a Client, earlier_manifests: EarlierManifests) -> Self {
        Self { client, claim_owners: Mutex::default(), namespace_contents: Mutex::default(), earlier_manifests }
    }

    /// Asks for a decision until it has all the facts that it needs.
    pub async fn decide<'q, T>(&self, decide: impl Fn(&Facts) -> Decision<'q, T>) -> Result<T> {
        let mut facts = Facts::default();
        loop {
            let question = match decide(&facts) {
                Ok(decided) => return Ok(decided),
                Err(question) => question,
            };
            self.answer(question, &mut facts).await?;
        }
    }

    /// Boxed, so that the many objects which need no answer do not carry the state of these requests.
    fn answer<'f>(&'f self, question: Question<'f>, facts: &'f mut Facts) -> BoxFuture<'f, Result<()>> {
        let cluster = &self.client.cluster;
        let answer = async move {
            match question {
                Question::DryRunWrite(desired) => {
                    facts.dry_run_write = Some(self.masking(verdict(dry_run::apply(cluster, desired).await)?))
                }
                Question::DryRunPatch(desired, options, patch) => {
                    let answer = verdict(dry_run::patch(cluster, desired, options, &patch).await)?;
                    facts.dry_run_patches.push((patch, self.masking(answer)));
                }
                Question::DryRunCopy(desired, options, patch) => {
                    let answer = verdict(dry_run::copy(cluster, desired, options, &patch).await)?;
                    facts.dry_run_copies.push((patch, answer));
                }
                Question::DryRunCreate(desired) => {
                    facts.dry_run_create = Some(verdict(dry_run::create_anew(cluster, desired).await)?)
                }
                Question::DryRunDelete(resource, live) => {
                    facts.dry_run_delete =
                        Some(verdict(cluster.delete(resource, live, WriteMode::DryRun).await.map(drop))?);
                }
                Question::DryRunLabels(body) => {
                    facts.dry_run_labels = Some(verdict(apply_labels(self.client, &body, WriteMode::DryRun).await)?);
                }
                Question::DryRunGrowths(growths) => {
                    let claims = Resource::claims();
                    let ask = async |growth: &Growth| {
                        verdict(cluster.dry_run_patch(&claims, &growth.claim, growth.patch()).await.map(drop))
                    };
                    facts.dry_run_growths = Some(concurrently(growths.iter().map(ask)).await?);
                }
                Question::EarlierManifest(id) => {
                    facts.earlier_manifest = Some(self.earlier_manifests.of(self.client, id).await?)
                }
                Question::Claims(namespace) => {
                    let query = Query { namespace, ..Query::default() };
                    facts.claims = Some(verdict(cluster.list(&Resource::claims(), query).await)?);
                }
                Question::ClaimOwners(namespace) => facts.claim_owners = Some(self.claim_owners(namespace).await?),
                Question::Contents(id, live) => {
                    facts.contents = Some(self.contents(id, live).await.map_err(Error::from))
                }
                Question::CustomResourceCount(live) => {
                    facts.custom_resource_count = Some(crd::objects_of(cluster, live).await?.len())
                }
            }
            Ok(())
        };
        answer.boxed()
    }

    /// A webhook may have put values of its own into a Secret.
    fn masking(&self, answer: Result<Applied, ApiError>) -> Result<Applied, ApiError> {
        answer.inspect(|applied| self.client.reporter.learn_secrets(&applied.object))
    }

    async fn claim_owners(&self, namespace: Option<&str>) -> Result<Arc<ClaimOwners>> {
        let (mut known, key) = (self.claim_owners.lock().await, namespace.map(String::from));
        if let Some(owners) = known.get(&key) {
            return Ok(owners.clone());
        }
        let owners = match self.find_claim_owners(namespace).await {
            Err(error) if error.is_forbidden() => ClaimOwners::Forbidden,
            found => ClaimOwners::Known(found.context("cannot tell what owns claims")?),
        };
        Ok(known.entry(key).or_insert(Arc::new(owners)).clone())
    }

    async fn find_claim_owners(&self, namespace: Option<&str>) -> Result<HashMap<String, String>, ApiError> {
        let cluster = &self.client.cluster;
        let claims = Resource::claims();
        let mut owners = HashMap::new();
        for claim in cluster.list(&claims, Query { namespace, metadata_only: true, ..Query::default() }).await? {
            let home = claim["metadata"]["namespace"].text();
            let mut references = owner_references(&claim).to_vec();
            while let Some(reference) = references.pop() {
                let kind = kind_of(&reference);
                // A claim that a pod owns is an ephemeral volume, which holds no lasting data.
                if kind.is("Pod")
                    || owners.insert(reference["uid"].text().into(), format!("{home}/{}", claim.name())).is_some()
                {
                    continue;
                }
                let Some(resource) = cluster.resolve(&kind, None).await? else { continue };
                let owner = cluster.get(&resource, Some(home), reference["name"].text()).await?;
                references.extend(owner.iter().flat_map(owner_references).cloned());
            }
        }
        Ok(owners)
    }

    async fn contents(&self, id: &ObjectId, live: &Value) -> Result<Contents> {
        let cluster = &self.client.cluster;
        if id.kind.is_crd() {
            return Ok(Contents { objects: crd::objects_of(cluster, live).await?, kinds: HashSet::new() });
        }
        self.namespace_contents.lock().await.of(cluster, id.name()).await
    }
}

/// Applies the release's labels to someone else's Namespace. It never forces, so no field is taken from anyone.
pub async fn apply_labels(client: &Client, body: &Value, mode: WriteMode) -> Result<(), ApiError> {
    let namespaces = Resource::standard_cluster_wide("Namespace", "namespaces");
    let params = ApplyParams { manager: &namespace_labels::field_manager(&client.release), force: false, mode };
    client.cluster.apply(&namespaces, body, params).await.map(drop)
}

/// A refusal is a fact about the object. A failure that says nothing about it ends the plan.
fn verdict<T>(answer: Result<T, ApiError>) -> Result<Result<T, ApiError>> {
    match answer {
        Err(error) if error.is_transient() || error.code == 401 => Err(error.into()),
        answer => Ok(answer),
    }
}
