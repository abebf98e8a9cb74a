//! A stack: many releases and clusters in one file, with one plan.

pub mod apply;
mod claims;
pub mod file;
pub mod plan;
mod resolve;
mod schedule;

use std::path::Path;

use anyhow::{Context, Result, ensure};

use self::file::StackFile;
use crate::cluster::{Cluster, Resource};
use crate::error::Error;
use crate::manifest::ConfigFile;
use crate::manifest::fields::Fields;
use crate::report::Reporter;

pub use claims::check_unique as check_claims;
pub use resolve::{Member, Target};

pub const FILE_NAME: &str = "stack.yaml";

/// The targets of a stack file, in order, narrowed to those and to the releases that are named, if any are.
pub fn read(path: &Path, targets: &[String], releases: &[String], reporter: &Reporter) -> Result<Vec<Target>> {
    let path = if path.is_dir() { path.join(FILE_NAME) } else { path.into() };
    let file = ConfigFile::read(&path, reporter)?.without_stray_tags()?;
    let stack: StackFile = file.deserialize()?;
    let all = resolve::targets(&stack, path.parent().unwrap_or(Path::new("")));
    Ok(resolve::select(all.map_err(|(at, problem)| file.origin.error_at(&at, problem))?, targets, releases)?)
}

impl Target {
    /// Refuses a cluster that is not the target's own.
    pub async fn check_cluster(&self, cluster: &Cluster) -> Result<()> {
        let Some(wanted) = &self.cluster_uid else { return Ok(()) };
        let read = cluster.get(&Resource::standard_cluster_wide("Namespace", "namespaces"), None, "kube-system").await;
        let system =
            read.with_context(|| format!("cannot tell whether target `{}` has the right cluster", self.name))?;
        let found = system.as_ref().map_or("none", Fields::uid);
        ensure!(
            found == wanted,
            Error::invalid(format!(
                "target `{}` is for the cluster {wanted}, but the context `{}` leads to {found}, at {}; nothing was written",
                self.name,
                cluster.context(),
                cluster.server()
            ))
            .advise("check the kubeconfig; if the cluster was built anew, change `clusterUid`")
        );
        Ok(())
    }
}
