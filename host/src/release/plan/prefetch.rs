//! The reads of one planning run: the release's record, and the live objects. Each is made once.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures::future::try_join_all;
use futures::{FutureExt, TryFutureExt};
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use super::crd::CRD;
use super::options::Intent;
use super::order::API_SERVICE;
use crate::cluster::View;
use crate::error::Error;
use crate::input::chart::History;
use crate::input::package::Installed;
use crate::input::{self, Capabilities, Destination};
use crate::manifest::{GroupKind, ObjectId};
use crate::plugin::LiveState;
use crate::release::client::Client;
use crate::release::store::{self, StoredRecord, parts};

/// It reads nothing until it is asked or started. After any write to the release, take a new one.
pub struct Prefetch {
    reads: Arc<Reads>,
    /// Dropping it ends what is still being read.
    background: Mutex<JoinSet<()>>,
}

/// What a release whose latest revision succeeded may need, although none of its objects changes.
#[derive(Clone, Copy, Default)]
pub struct Upkeep {
    /// That revision's objects, or one of its plugins, cannot be read from the record.
    pub has_damaged_part: bool,
    /// Its writer may have been killed before it had cleaned up.
    pub has_lease: bool,
}

struct Reads {
    client: Client,
    view: Arc<View>,
    record: OnceCell<Result<Arc<StoredRecord>, Error>>,
    members: OnceCell<()>,
    upkeep: OnceCell<Result<Upkeep, Error>>,
}

impl Prefetch {
    pub fn new(client: &Client) -> Self {
        let reads = Reads {
            client: client.clone(),
            view: client.new_view(),
            record: OnceCell::new(),
            members: OnceCell::new(),
            upkeep: OnceCell::new(),
        };
        Self { reads: Arc::new(reads), background: Mutex::default() }
    }

    pub fn client(&self) -> &Client {
        &self.reads.client
    }

    pub fn view(&self) -> &Arc<View> {
        &self.reads.view
    }

    pub async fn record(&self) -> Result<Arc<StoredRecord>> {
        self.reads.record().await
    }

    /// Like `record`, but a record that is only to be dropped may be damaged.
    pub async fn record_for(&self, intent: Intent) -> Result<Arc<StoredRecord>> {
        if intent == Intent::Orphan { self.reads.stored().await } else { self.record().await }
    }

    /// Like `record`, for commands that make no sense without one.
    pub async fn existing_record(&self) -> Result<Arc<StoredRecord>> {
        let stored = self.record().await?;
        if stored.exists() {
            return Ok(stored);
        }
        let (release, error) = (&self.client().release, store::no_such_release(&self.client().release));
        if !parts::any_exists(self.client()).await? {
            bail!(error);
        }
        let error = error.map_message(|message| format!("{message}, but there are parts of its record"));
        bail!(error.advise(format!("if the record was lost, run {}", release.repair_command())))
    }

    pub async fn upkeep(&self) -> Result<Upkeep> {
        self.reads.upkeep().await
    }

    /// Begins to read the record and its members in the background, so that the caller can parse and render meanwhile.
    pub fn start(&self) {
        let (reads, mut background) = (self.reads.clone(), self.background.lock());
        if background.is_empty() {
            background.spawn(async move { reads.members().await });
        }
    }

    /// Waits until the members are in the view. Listing them again before that would repeat the work.
    pub async fn members(&self) {
        self.reads.members().await;
    }
}

impl Reads {
    async fn record(&self) -> Result<Arc<StoredRecord>> {
        let stored = self.stored().await?;
        stored.check_undamaged(&self.client.release)?;
        Ok(stored)
    }

    async fn stored(&self) -> Result<Arc<StoredRecord>> {
        let load = async || store::load_even_if_damaged(&self.client).await.map(Arc::new).map_err(Error::from);
        Ok(self.record.get_or_init(load).await.clone()?)
    }

    async fn upkeep(&self) -> Result<Upkeep> {
        let read = async {
            let stored = self.record().await?;
            let Some(latest) = stored.record.latest().filter(|latest| latest.outcome.is_success()) else {
                return anyhow::Ok(Upkeep::default());
            };
            let lease = async { self.client.has_lease().await.context("cannot look for the release's Lease") };
            let damage: Vec<_> = latest.blobs().map(|blob| parts::is_damaged(&self.client, blob)).collect();
            let (damage, has_lease) = tokio::try_join!(try_join_all(damage), lease)?;
            Ok(Upkeep { has_damaged_part: damage.contains(&true), has_lease })
        };
        Ok(self.upkeep.get_or_init(|| read.map_err(Error::from).boxed()).await.clone()?)
    }

    /// A member that cannot be read is left out here, and gives its error when the planner asks for it.
    async fn members(&self) {
        let read = async || {
            let namespace = self.client.release.own_namespace();
            // Any question about a kind starts discovery, which then runs beside the read of the record.
            let (Ok(stored), _) = tokio::join!(self.record(), self.view.is_namespaced(&namespace.kind)) else { return };
            let members = stored.record.members.iter().map(|(id, member)| (id.clone(), member.version.clone()));
            _ = tokio::join!(self.view.prefetch(members.collect()), self.upkeep());
        };
        self.members.get_or_init(read).await;
    }
}

#[async_trait]
impl Destination for Prefetch {
    async fn capabilities(&self) -> Result<Capabilities> {
        self.client().cluster.capabilities().await
    }

    fn reads(&self) -> Arc<dyn input::Reads> {
        self.client().cluster.reads()
    }

    async fn chart_history(&self) -> Result<Option<History>> {
        Ok(Some(self.record().await?.record.chart_history()))
    }

    async fn is_served_by_others(&self, kind: &GroupKind, version: &str) -> Result<bool> {
        let stored = self.record().await?;
        let is_member =
            |kind: &str, name: String| stored.record.members.contains_key(&ObjectId::new(kind, None, &name));
        if is_member(API_SERVICE, format!("{version}.{}", kind.group())) {
            return Ok(false);
        }
        let resource = self.client().cluster.resolve(kind, Some(version)).await?;
        Ok(resource.is_some_and(|resource| !is_member(CRD, format!("{}.{}", resource.plural, kind.group()))))
    }

    async fn last_package(&self) -> Result<Option<Installed>> {
        Ok(self.record().await?.record.revisions.iter().rev().find_map(|revision| revision.recipe.package.clone()))
    }

    fn start_reading(&self) {
        self.start();
    }
}
