//! `weft stack`

mod offline;
mod rollout;
mod status;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Subcommand;
use futures::future::try_join_all;

use super::flags::Globals;
use super::{Answer, Console};
use crate::cluster::Cluster;
use crate::error::Error;
use crate::stack::{self, FILE_NAME, Target};

#[derive(Subcommand)]
pub enum Command {
    /// Print the objects of each release, with no cluster
    Render(offline::RenderArgs),
    /// Check the objects of each release against their schemas, with no cluster
    Check(offline::CheckArgs),
    /// Show what an apply would do, and write nothing to any cluster
    Plan(rollout::PlanArgs),
    /// Show the plan, ask once, and apply each release when those that it needs are ready
    Apply(rollout::ApplyArgs),
    /// Show whether each release is ready, and whether it has drifted
    Status(status::Args),
    /// Delete the releases, each before those that it needs
    Delete(rollout::DeleteArgs),
}

#[derive(clap::Args)]
pub struct Selection {
    /// The stack file, or its folder
    #[arg(short = 'f', long = "filename", value_name = "PATH", default_value = FILE_NAME)]
    file: PathBuf,
    /// Work only on this target; repeatable
    #[arg(long = "target", value_name = "NAME", value_delimiter = ',')]
    targets: Vec<String>,
    /// Work only on this release, and not on those that it needs; repeatable
    #[arg(long = "release", value_name = "NAME", value_delimiter = ',')]
    releases: Vec<String>,
    /// Let each package's plugins have the grants that it gives them, and its charts look anywhere
    #[arg(long)]
    allow_package_grants: bool,
}

impl Selection {
    fn read(&self, globals: &Globals, console: &Console) -> Result<Vec<Target>> {
        let mut targets = stack::read(&self.file, &self.targets, &self.releases, &console.reporter())?;
        for member in targets.iter_mut().flat_map(|target| &mut target.members) {
            member.namespace = member.namespace.take().or(globals.namespace.clone());
            member.input.registries = globals.loading();
            member.input.allow_package_grants |= self.allow_package_grants;
        }
        Ok(targets)
    }
}

/// Every target's cluster is checked before any is used.
async fn connect(targets: &[Target], timeout: Duration, globals: &Globals, console: &Console) -> Result<Vec<Cluster>> {
    let connect = async |target: &Target| {
        ensure!(
            target.context.is_none() || globals.context.is_none() || target.context == globals.context,
            Error::invalid(format!("target `{}` has its own context, so `--context` would be ignored", target.name))
                .advise("choose a target with `--target`")
        );
        let cluster = globals.connect_to(target.context.as_deref(), timeout).await;
        let cluster = cluster.map_err(|error| Error::of(&error).within(format!("target `{}`", target.name)))?;
        if target.is_ambiguous && globals.context.is_none() {
            let (name, context) = (&target.name, cluster.context());
            console
                .reporter()
                .warn(format!("target `{name}` has no `context`, so it goes to the current one, `{context}`"));
        }
        target.check_cluster(&cluster).await.map(|()| cluster)
    };
    try_join_all(targets.iter().map(connect)).await
}

pub async fn run(command: Command, globals: &Globals, console: &Console) -> Result<Answer> {
    match command {
        Command::Render(args) => offline::render(args, globals, console).await.map(|()| Answer::Yes),
        Command::Check(args) => offline::check(args, globals, console).await,
        Command::Plan(args) => rollout::plan(args, globals, console).await,
        Command::Apply(args) => rollout::apply(args, globals, console).await.map(|()| Answer::Yes),
        Command::Status(args) => status::run(args, globals, console).await,
        Command::Delete(args) => rollout::delete(args, globals, console).await.map(|()| Answer::Yes),
    }
}
