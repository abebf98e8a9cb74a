//! `weft rollback`

use std::path::PathBuf;

use anyhow::Result;

use super::Console;
use super::act::ActFlags;
use super::console::Terminal;
use super::deadline::Deadline;
use super::flags::{Globals, Permissions, Pruning};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    /// The revision to return to [default: the last that succeeded before the latest]
    revision: Option<u32>,
    /// A plugin directory, whose steps run in place of those that the revision keeps; repeatable
    #[arg(long, value_name = "DIR")]
    plugins: Vec<PathBuf>,

    #[command(flatten)]
    permissions: Permissions,
    #[command(flatten)]
    pruning: Pruning,
    #[command(flatten)]
    act: ActFlags,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let deadline = Deadline::start(args.act.timeout.limit, console);
    let reporter = console.reporter().keeping_findings();
    let sources = deadline.loading(globals.step_sources(&args.plugins, &reporter)).await?;
    let release =
        deadline.planning(globals.release(&args.release, deadline.limit, &reporter)).await?.with_step_sources(sources);
    let options = args.pruning.added_to(args.permissions.options());
    let plan = async || release.plan_rollback(&release.prefetch(), args.revision, &options).await;
    args.act.act(console, &deadline, Terminal::Stdin, || None, plan).await
}
