//! `weft delete`

use std::path::PathBuf;

use anyhow::Result;

use super::Console;
use super::act::ActFlags;
use super::console::Terminal;
use super::deadline::Deadline;
use super::flags::{Globals, Permissions, hiding};

// These are accepted, so that a script can give `apply` and `delete` the same flags, and mean nothing here.
#[derive(clap::Args)]
#[command(mut_args(hiding(&["adopt", "overwrite_secrets", "recreate", "rollback_on_failure", "status_grace"])))]
pub struct Args {
    /// The name of the release
    release: String,
    /// Drop the release's record, and keep its objects
    #[arg(long, conflicts_with = "delete_data")]
    orphan: bool,
    /// A plugin directory, whose steps run in place of those that the revision keeps; repeatable
    #[arg(long, value_name = "DIR")]
    plugins: Vec<PathBuf>,
    #[command(flatten)]
    permissions: Permissions,
    #[command(flatten)]
    act: ActFlags,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let deadline = Deadline::start(args.act.timeout.limit, console);
    let reporter = console.reporter().keeping_findings();
    let sources = deadline.loading(globals.step_sources(&args.plugins, &reporter)).await?;
    let release =
        deadline.planning(globals.release(&args.release, deadline.limit, &reporter)).await?.with_step_sources(sources);
    let options = args.permissions.options();
    let plan = async || {
        let prefetch = release.prefetch();
        if args.orphan {
            release.plan_orphan(&prefetch, &options).await
        } else {
            release.plan_delete(&prefetch, &options).await
        }
    };
    args.act.act(console, &deadline, Terminal::Stdin, || None, plan).await
}
