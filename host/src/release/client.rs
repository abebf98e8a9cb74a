//! What every part that reads or writes a release needs.

use std::sync::Arc;

use super::id::ReleaseId;
use super::marks;
use crate::cluster::lease::Lock;
use crate::cluster::{Cluster, View};
use crate::pipeline::{Live, RunOptions};
use crate::report::Reporter;

/// One release in one cluster, and where to report on it.
#[derive(Clone)]
pub struct Client {
    pub cluster: Cluster,
    pub release: ReleaseId,
    pub reporter: Reporter,
}

impl Client {
    /// The cluster as it is from now on. A view never reads an object twice.
    pub fn new_view(&self) -> Arc<View> {
        Arc::new(View::new(self.cluster.clone(), Some(self.release.label_selector())))
    }

    pub fn run_options(&self, version: Option<&str>, view: &Arc<View>) -> RunOptions {
        RunOptions {
            release: Some(self.release.name.clone()),
            namespace: Some(self.release.namespace.clone()),
            version: version.map(Into::into),
            live: Some(Live(view.clone())),
            unmanaged: false,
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
