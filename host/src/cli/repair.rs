//! `weft repair`

use anyhow::Result;

use super::Console;
use super::act::ask;
use super::console::Terminal;
use super::deadline::Deadline;
use super::flags::{Globals, Timeout};
use crate::error::Error;
use crate::release::ApplyOptions;
use crate::show::{self, BOLD, paint};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    timeout: Timeout,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let (reporter, deadline) = (console.reporter(), Deadline::start(args.timeout.limit, console));
    let release = deadline.planning(globals.release(&args.release, deadline.limit, &reporter)).await?;
    let ending = loop {
        let Some(repair) = deadline.planning(release.plan_record_repair()).await? else {
            break "is healthy, and nothing was written";
        };
        deadline.uncounted(|| console.print(&(show::repair::plan(&repair) + "\n")))?;
        if !args.yes {
            let question = format!("Repair the record of {release} in {}?", release.cluster().context());
            deadline.uncounted(|| ask(console, &question, Terminal::Stdin, "pass `--yes`"))?;
        }
        let options = ApplyOptions { timeout: deadline.limit, elapsed: deadline.elapsed(), ..ApplyOptions::default() };
        match repair.apply(&options, deadline.stopped()).await {
            Ok(()) => break "is repaired",
            Err(error) if args.yes && Error::of(&error).kind().needs_new_plan() => {
                reporter.note("the record has changed; planning again")
            }
            Err(error) => return Err(error),
        }
    };
    console.print(&format!("{}\n", paint(BOLD, &format!("The record of release {release} {ending}."))))
}
