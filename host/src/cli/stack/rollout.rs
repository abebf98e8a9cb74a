//! `weft stack plan`, `apply` and `delete`

use std::sync::Arc;

use anyhow::{Result, bail};
use futures::future::try_join_all;

use super::{Selection, connect};
use crate::cli::act::{self, ActFlags, PASS_YES_OR_EXPECT};
use crate::cli::commit::CommitFlag;
use crate::cli::console::Terminal;
use crate::cli::deadline::Deadline;
use crate::cli::flags::{DetailFlags, Globals, Permissions, Pruning, Timeout, hiding};
use crate::cli::plan::Output;
use crate::cli::{Answer, Console};
use crate::error::{Error, ErrorKind};
use crate::release::{ApplyOptions, Plan, PlanOptions};
use crate::show::outline::Detail;
use crate::show::{self, BOLD, count, json, paint, text};
use crate::stack::apply::{self, Done, Progress};
use crate::stack::plan::{self, Goal, Item, StackPlan};

#[derive(clap::Args)]
pub struct Shape {
    #[command(flatten)]
    selection: Selection,
    /// Go on without plugins, although a release's last revision had some
    #[arg(long)]
    no_plugins: bool,
    /// Create each release's namespace if it does not exist
    #[arg(long)]
    create_namespace: bool,
    #[command(flatten)]
    permissions: Permissions,
    #[command(flatten)]
    pruning: Pruning,
}

impl Shape {
    fn options(&self) -> PlanOptions {
        let Self { no_plugins, create_namespace, .. } = *self;
        PlanOptions { no_plugins, create_namespace, ..self.pruning.added_to(self.permissions.options()) }
    }
}

#[derive(clap::Args)]
pub struct PlanArgs {
    #[command(flatten)]
    shape: Shape,
    /// `markdown` fits a pull-request comment
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    #[command(flatten)]
    detail: DetailFlags,
    /// Exit with 1 if any object would change
    #[arg(long)]
    exit_code: bool,
    /// Do not ask the server to check; this needs only read rights, and is approximate
    #[arg(long)]
    no_dry_run: bool,
    #[command(flatten)]
    timeout: Timeout,
}

const TIMEOUT_HELP: &str = "How long the planning may take, and then each release";

#[derive(clap::Args)]
#[command(mut_arg("timeout", |arg| arg.help(TIMEOUT_HELP)))]
pub struct ApplyArgs {
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    commit: CommitFlag,
    #[command(flatten)]
    act: ActFlags,
}

#[derive(clap::Args)]
#[command(mut_arg("timeout", |arg| arg.help(TIMEOUT_HELP)))]
#[command(mut_args(hiding(&["adopt", "overwrite_secrets", "recreate", "rollback_on_failure", "status_grace"])))]
pub struct DeleteArgs {
    #[command(flatten)]
    selection: Selection,
    /// Drop the releases' records, and keep their objects
    #[arg(long, conflicts_with = "delete_data")]
    orphan: bool,
    #[command(flatten)]
    permissions: Permissions,
    #[command(flatten)]
    act: ActFlags,
}

async fn make(
    selection: &Selection,
    goal: Goal,
    options: &PlanOptions,
    deadline: &Deadline,
    globals: &Globals,
    console: &Console,
) -> Result<StackPlan> {
    let plan = async {
        let targets = selection.read(globals, console)?;
        let clusters = connect(&targets, deadline.limit, globals, console).await?;
        let reporter_for = |label: &str| console.reporter_for(label).keeping_findings();
        let plans = targets
            .iter()
            .zip(&clusters)
            .map(|(target, cluster)| plan::target(target, cluster, goal, options, &reporter_for));
        try_join_all(plans).await.map(StackPlan)
    };
    deadline.planning(plan).await
}

pub async fn plan(args: PlanArgs, globals: &Globals, console: &Console) -> Result<Answer> {
    let (deadline, detail) = (Deadline::start(args.timeout.limit, console), args.detail.detail());
    let options = PlanOptions { no_dry_run: args.no_dry_run, ..args.shape.options() };
    let stack = make(&args.shape.selection, Goal::Preview, &options, &deadline, globals, console).await?;
    deadline.uncounted(|| match args.output {
        Output::Text => console.print(&show::stack::text(&stack, detail)),
        Output::Json => console.emit(&json::document(&show::stack::json(&stack, args.no_dry_run))),
        Output::Markdown => console.emit(&show::stack::markdown(&stack, detail)),
    })?;
    stack.check()?;
    let alters = stack.items().filter_map(Item::plan).flat_map(Plan::changes).any(|change| change.alters_the_cluster());
    Ok(if args.exit_code && alters { Answer::No } else { Answer::Yes })
}

pub async fn apply(ApplyArgs { shape, commit, act }: ApplyArgs, globals: &Globals, console: &Console) -> Result<()> {
    let deadline = Deadline::start(act.timeout.limit, console);
    let stack = make(&shape.selection, Goal::Apply, &shape.options(), &deadline, globals, console).await?;
    let mut paths = vec![shape.selection.file.clone()];
    paths.extend(stack.items().flat_map(|item| item.job.input.local_paths()));
    let commit = stack.needs_write().then(|| commit.of(&paths)).flatten();
    carry_out(&stack, ApplyOptions { commit, ..act.options() }, "apply", &act, &deadline, console).await
}

pub async fn delete(args: DeleteArgs, globals: &Globals, console: &Console) -> Result<()> {
    let (deadline, goal) =
        (Deadline::start(args.act.timeout.limit, console), if args.orphan { Goal::Orphan } else { Goal::Delete });
    let stack = make(&args.selection, goal, &args.permissions.options(), &deadline, globals, console).await?;
    carry_out(&stack, args.act.options(), "delete", &args.act, &deadline, console).await
}

async fn carry_out(
    stack: &StackPlan,
    options: ApplyOptions,
    verb: &str,
    act: &ActFlags,
    deadline: &Deadline,
    console: &Console,
) -> Result<()> {
    let detail = act.detail.detail();
    deadline.uncounted(|| console.print(&(show::stack::text(stack, detail) + "\n")))?;
    stack.check()?;
    let plans = || stack.items().filter_map(Item::plan);
    deadline.planning(try_join_all(plans().map(Plan::check_not_controlled))).await?;
    if let Some((approved, digest)) =
        act.expect.as_ref().zip(stack.digest()).filter(|(approved, digest)| *approved != digest)
    {
        bail!(Error::stale(format!("the approved digest is {approved}, but the plan's is now {digest}")));
    }
    if stack.needs_write() && act.asks() {
        let mut contexts: Vec<&str> =
            plans().filter(|plan| plan.needs_write()).map(|plan| plan.release.cluster().context()).collect();
        let releases = count(contexts.len(), "release");
        contexts.dedup();
        let question = format!("Apply this plan to {releases} in {}?", contexts.join(", "));
        deadline.uncounted(|| act::ask(console, &question, Terminal::Stdin, PASS_YES_OR_EXPECT))?;
    }
    let outcomes = apply::run(stack, &options, deadline.stopped(), Arc::new(Shown(console.clone(), detail))).await?;
    let (mut failures, mut rows) = (Vec::new(), Vec::new());
    for (item, outcome) in stack.items().zip(&outcomes) {
        let result = match outcome {
            Some(Ok(Done { planned: Some(planned), revision })) => {
                console.print(&text::notes(&planned.plan, &item.job.label))?;
                act::outcome(&planned.plan, *revision)
            }
            Some(Ok(_)) => "is not installed".into(),
            Some(Err(error)) => {
                failures.push(error.clone().within(&item.job.label));
                "FAILED".into()
            }
            None => "was not started".into(),
        };
        rows.push([item.job.label.clone(), result]);
    }
    console.print(&format!("\n{}", show::table(["RELEASE", "RESULT"], rows)))?;
    let unstarted = outcomes.iter().filter(|outcome| outcome.is_none()).count();
    if failures.is_empty() && unstarted == 0 {
        return Ok(());
    }
    let done = outcomes.len() - failures.len() - unstarted;
    let message = format!(
        "of {}, {done} done, {} failed and {unstarted} not started",
        count(outcomes.len(), "release"),
        failures.len()
    );
    let new_digest = if act.expect.is_some() { ", with the digest of a new plan" } else { "" };
    let error = Error::new(failures.first().map_or(ErrorKind::Interrupted, Error::kind), message).advise(format!(
        "mend what failed, and run the same `weft stack {verb}` again{new_digest}; it leaves alone what is done"
    ));
    bail!(failures.into_iter().fold(error, Error::followed_by))
}

struct Shown(Console, Detail);

impl Progress for Shown {
    fn replanned(&self, label: &str, plan: &Plan) {
        let heading = paint(BOLD.underline(), &format!("== {label}, planned again =="));
        // An apply is not given up because nobody reads what it says.
        _ = self.0.print(&format!("\n{heading}\n{}\n", text::body(plan, self.1)));
    }
}
