//! `weft plan`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::commit::CommitFlag;
use super::deadline::Deadline;
use super::flags::{DetailFlags, Globals, ShapeFlags, Timeout};
use super::{Answer, Console, role};
use crate::error::{Error, ErrorKind};
use crate::release::{PlanOptions, SavedPlan};
use crate::show::{json, markdown, text};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    #[command(flatten)]
    shape: ShapeFlags,
    /// `markdown` fits a pull-request comment
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    detail: DetailFlags,
    /// Also list the fields that other managers hold
    #[arg(long)]
    show_managers: bool,
    /// Also save the plan for `weft apply --plan`; the file holds Secret values
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit with 1 if any object would change
    #[arg(long)]
    exit_code: bool,
    /// Do not ask the server to check; this needs only read rights, and is approximate
    #[arg(long)]
    no_dry_run: bool,
    /// Print the Role that a job needs to make this plan with `--no-dry-run`, instead of the plan
    #[arg(long, conflicts_with_all = ["out", "output", "exit_code"])]
    print_role: bool,
    #[command(flatten)]
    commit: CommitFlag,
    #[command(flatten)]
    timeout: Timeout,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Output {
    Text,
    Json,
    Markdown,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<Answer> {
    let (reporter, deadline) = (console.reporter().keeping_findings(), Deadline::start(args.timeout.limit, console));
    if let Some(out) = args.out.as_ref().and_then(|out| out.canonicalize().ok()) {
        let is_input = args.shape.input.files.iter().any(|input| input.canonicalize().is_ok_and(|input| input == out));
        ensure!(
            !is_input,
            Error::invalid(format!("{} is an input", out.display())).advise("give `--out` another file")
        );
    }
    let release = deadline.planning(globals.release(&args.release, deadline.limit, &reporter)).await?;
    let (prefetch, input) = (release.prefetch(), args.shape.input.input(globals));
    if args.print_role {
        return console.emit(&deadline.planning(role::whole(&release, &input)).await?).map(|()| Answer::Yes);
    }
    let explained = async |error, loaded| {
        deadline.planning(async { Err(role::explain(error, &release, &input, loaded).await) }).await
    };
    let loaded = match deadline.loading(release.load(&prefetch, &input)).await {
        Err(error) if Error::of(&error).kind() == ErrorKind::Forbidden => return explained(error, None).await,
        loaded => loaded?,
    };
    let options = PlanOptions { no_dry_run: args.no_dry_run, ..args.shape.options() };
    // An input that came through a pipe cannot be loaded again.
    let kept = args.shape.input.uses_stdin().then(|| loaded.clone());
    let plan = match deadline.planning(release.plan_loaded(&prefetch, loaded, &options)).await {
        Err(error) if Error::of(&error).kind() == ErrorKind::Forbidden => return explained(error, kept).await,
        plan => plan,
    };
    if let Some(refusal) = plan.as_ref().err().map(Error::of).filter(|error| error.kind() == ErrorKind::Rejected) {
        match args.output {
            // The error says it all.
            Output::Text => {}
            Output::Json => console.emit(&json::document(&json::refused_plan(&release, &refusal, args.no_dry_run)))?,
            Output::Markdown => console.emit(&markdown::refused_plan(&release, &refusal))?,
        }
    }
    let plan = plan?;
    let managers =
        args.show_managers.then(|| text::manager_lines(plan.other_managers().iter().map(|(id, others)| (*id, others))));
    deadline.uncounted(|| match args.output {
        Output::Text => console.print(
            &(text::plan(&plan, args.detail.detail())
                + &managers.as_deref().map(text::managers_section).unwrap_or_default()),
        ),
        Output::Json => console.emit(&json::document(&json::plan(&plan))),
        Output::Markdown => console.emit(&markdown::plan(&plan, managers, args.detail.detail())),
    })?;
    plan.check_unblocked()?;
    if let Some(path) = &args.out {
        deadline.planning(SavedPlan::write(&plan, &prefetch, args.commit.of(&input.local_paths()), path)).await?;
    }
    Ok(if args.exit_code && plan.changes().any(|change| change.alters_the_cluster()) {
        Answer::No
    } else {
        Answer::Yes
    })
}
