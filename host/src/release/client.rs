//! What every part that reads or writes a release needs.

use std::sync::Arc;

use serde_json::Value;

use super::id::ReleaseId;
use super::marks;
use crate::cluster::lease::{self, Lock};
use crate::cluster::{Cluster, Query, Resource, SharedLists, View};
use crate::error::ApiError;
use crate::input::Input;
use crate::pipeline::{self, Live, LoadOptions, Platform, RunOptions, Step};
use crate::report::Reporter;

/// One release in one cluster, and where to report on it.
#[derive(Clone)]
pub struct Client {
    pub cluster: Cluster,
    pub release: ReleaseId,
    pub reporter: Reporter,
    pub step_sources: StepSources,
    pub platform: Option<Platform>,
    pub shared_lists: Option<Arc<SharedLists>>,
    /// Its plans are about to be applied, so one that has changes may already ask what the apply needs to know.
    pub is_applying: bool,
}

/// What helps to get back the steps that a revision was made with.
#[derive(Clone, Default)]
pub struct StepSources {
    /// Steps that the user has given for this command.
    pub at_hand: Arc<[Step]>,
    /// They take the place of the stored ones. If not, each only stands in for a stored one that is the same.
    pub replace_stored: bool,
    /// For a stored step whose plugin has to be pulled again.
    pub loading: LoadOptions,
}

impl StepSources {
    /// The steps of an input's plugin directories, to stand in for those that a record could not store.
    pub async fn of(input: &Input, reporter: &Reporter) -> anyhow::Result<Self> {
        let (directories, loading) = (&input.plugins, input.registries.clone());
        let at_hand = match directories.as_slice() {
            [] => Vec::new(),
            _ => pipeline::steps(directories, None, &loading, reporter).await?,
        };
        Ok(Self { at_hand: at_hand.into(), replace_stored: false, loading })
    }
}

impl Client {
    pub fn with_steps(&self, at_hand: &[Step], replace_stored: bool) -> Self {
        let at_hand = at_hand.iter().filter(|step| !step.is_platforms).cloned().collect();
        let step_sources = StepSources { at_hand, replace_stored, loading: self.step_sources.loading.clone() };
        Self { step_sources, ..self.clone() }
    }

    /// The cluster as it is from now on. A view never reads an object twice.
    pub fn new_view(&self) -> Arc<View> {
        Arc::new(
            View::new(self.cluster.clone(), Some(self.release.label_selector())).sharing(self.shared_lists.clone()),
        )
    }

    pub fn run_options(&self, version: Option<&str>, view: &Arc<View>) -> RunOptions {
        RunOptions {
            release: Some(self.release.name.clone()),
            namespace: Some(self.release.namespace.clone()),
            version: version.map(Into::into),
            live: Some(Live(view.clone())),
            ..RunOptions::default()
        }
    }

    /// The metadata of an object in the release's namespace. It takes the right to list.
    pub async fn metadata_of(&self, resource: &Resource, name: &str) -> Result<Option<Value>, ApiError> {
        let (namespace, fields) = (Some(self.release.namespace.as_str()), format!("metadata.name={name}"));
        let query = Query { namespace, fields: &fields, metadata_only: true, ..Query::default() };
        Ok(self.cluster.list(resource, query).await?.pop())
    }

    /// Whether a writer holds the Lease, or was killed while it did. False for a user who may not know.
    pub async fn has_lease(&self) -> Result<bool, ApiError> {
        match self.metadata_of(&lease::leases(), &self.release.record_name()).await {
            Err(error) if error.is_forbidden() => Ok(false),
            found => Ok(found?.is_some()),
        }
    }

    /// The Lease that a writer of the release holds.
    pub fn lock(&self) -> Lock {
        Lock {
            cluster: self.cluster.clone(),
            namespace: self.release.namespace.clone(),
            name: self.release.record_name(),
            labels: [(marks::RELEASE.into(), self.release.name.clone())].into(),
            subject: format!("release {}", self.release),
        }
    }
}
