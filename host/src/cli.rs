//! The command line: arguments and printing. It is not a part of the library's API.

mod act;
#[cfg(feature = "admission")]
mod admission;
mod apply;
#[cfg(feature = "controller")]
mod approve;
mod check;
mod commit;
mod console;
#[cfg(feature = "controller")]
mod controller;
mod deadline;
mod delete;
mod diff;
mod flags;
mod function;
mod get;
mod history;
mod images;
mod input;
mod list;
mod logging;
#[cfg(feature = "authoring")]
mod package;
mod pipeline;
mod plan;
#[cfg(feature = "authoring")]
mod plugin;
mod readiness;
#[cfg(all(test, feature = "controller", feature = "admission", feature = "authoring"))]
mod reference;
mod render;
mod repair;
mod role;
mod rollback;
#[cfg(feature = "authoring")]
mod schema;
#[cfg(any(feature = "controller", feature = "admission"))]
mod serving;
mod stack;
mod status;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::console::Console;
use crate::error::{Error, ErrorKind};
use crate::plugin::Workload;

const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(250);

/// Applies Kubernetes manifests through a pipeline of sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(name = "weft", version, max_term_width = 120)]
#[command(after_help = "Exit codes: 0 done; 1 a check said no; 2 anything else.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: flags::Globals,
}

// Making the flags of every command would take a tenth of a small render. So they are deferred, and a doc comment on a
// struct of flags would replace its command's text.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Print the objects that come out of the pipeline
    Render(render::Args),
    /// Print the images that those objects use
    Images(images::Args),
    /// Check those objects against their schemas, with no cluster
    Check(check::Args),
    /// Show the steps that plugin directories add up to, and where each comes from
    Pipeline(pipeline::Args),
    /// Show what an apply would do, and write nothing to the cluster
    Plan(plan::Args),
    /// Show the plan, ask, apply it, wait for readiness, and prune
    Apply(apply::Args),
    /// Show whether a release is ready, and whether it has drifted
    Status(status::Args),
    /// Judge whether objects from `kubectl get -o yaml` are ready, with no cluster
    Readiness(readiness::Args),
    /// List the revisions of a release
    History(history::Args),
    /// Print the objects or the values of a revision
    Get(get::Args),
    /// Show how two revisions of a release differ
    Diff(diff::Args),
    /// List releases
    List(list::Args),
    /// Return a release to an earlier revision
    Rollback(rollback::Args),
    /// Delete a release and its objects
    Delete(delete::Args),
    /// Mend a release's damaged or lost record
    Repair(repair::Args),
    /// Work on many releases and clusters at once, from one file
    #[command(subcommand)]
    Stack(stack::Command),
    /// Make, build, test and inspect plugins
    #[cfg(feature = "authoring")]
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Check, show, pack and publish packages
    #[cfg(feature = "authoring")]
    #[command(subcommand)]
    Package(package::Command),
    /// Run the controller for Release resources, or print what installs it
    #[cfg(feature = "controller")]
    #[command(subcommand)]
    Controller(controller::Command),
    /// Show the plan that a Release resource is waiting with, and approve it
    #[cfg(feature = "controller")]
    Approve(approve::Args),
    /// Run the pipeline as admission webhooks, or print what installs them
    #[cfg(feature = "admission")]
    #[command(subcommand)]
    Admission(admission::Command),
    /// Run as a KRM function, for kustomize and kpt
    Fn(function::Args),
    /// Print the JSON Schema of one of Weft's files, for an editor
    #[cfg(feature = "authoring")]
    Schema { file: schema::File },
    /// Print the built-in plugins as machine code. It is for host/release.sh alone, and may change.
    #[cfg(feature = "authoring")]
    #[command(hide = true)]
    Precompile,
    /// Print a shell's completion script
    #[command(alias = "completion")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn workload(&self) -> Workload {
        match self {
            #[cfg(feature = "controller")]
            Self::Controller(controller::Command::Run { .. }) => Workload::Lasting,
            #[cfg(feature = "admission")]
            Self::Admission(admission::Command::Run { .. }) => crate::admission::WORKLOAD,
            _ => Workload::Brief,
        }
    }
}

/// How a command that ran to its end answers.
enum Answer {
    Yes,
    /// A check said no.
    No,
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    start(&[])
}

/// Like `main`, with the built-in plugins as machine code.
///
/// # Safety
///
/// `precompiled` is run. It has to be empty, or what this very program's `weft precompile` printed.
#[allow(unsafe_code)]
pub unsafe fn main_with(precompiled: &'static [u8]) -> ExitCode {
    start(precompiled)
}

fn start(precompiled: &'static [u8]) -> ExitCode {
    let console = Console::new();
    let result = match Cli::try_parse() {
        Ok(cli) => tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
            cli.command.workload().choose(precompiled);
            let result = runtime.block_on(run(cli, &console));
            // A plugin that is still compiling is not worth waiting for. A load that was cut short has temporary files
            // to remove, which may hold secret values.
            let kind = result.as_ref().err().map(|error| Error::of(error).kind());
            let was_cut_short = matches!(kind, Some(ErrorKind::TimedOut | ErrorKind::Interrupted));
            runtime.shutdown_timeout(if was_cut_short { TIME_TO_CLEAN_UP } else { Duration::ZERO });
            result
        }),
        Err(mistake) if mistake.use_stderr() => mistake.exit(),
        Err(help) => console.print(&help.render().ansi().to_string()).map(|()| Answer::Yes),
    };
    match result {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => {
            console.error(&error);
            exit_code(Error::of(&error).kind()).into()
        }
    }
}

/// Exit code 1 means that a check ran and said no, and no error is that. A new kind has to be given its code here.
fn exit_code(kind: ErrorKind) -> u8 {
    use ErrorKind::*;
    match kind {
        Invalid | NotFound | Forbidden | Refused | Unavailable | Rejected | PluginFailed | Blocked | Stale
        | Conflict | NotReady | TimedOut | Interrupted | Unreadable | Other => 2,
    }
}

async fn run(Cli { command, mut globals }: Cli, console: &Console) -> Result<Answer> {
    if let Some(path) = &globals.log_file {
        console.log_to(path)?;
    }
    if globals.trace {
        console.start_tracing();
    }
    let format = if command.workload() == Workload::Brief { logging::Format::Text } else { logging::Format::Json };
    logging::start(globals.verbose, format, console)?;
    globals.read_keys()?;
    let done = match command {
        Command::Check(args) => return check::run(args, &globals, console).await,
        Command::Plan(args) => return plan::run(args, &globals, console).await,
        #[cfg(feature = "authoring")]
        Command::Plugin(command) => return plugin::run(command, &globals, console).await,
        #[cfg(feature = "authoring")]
        Command::Package(command) => return package::run(command, &globals, console).await,
        #[cfg(feature = "controller")]
        Command::Controller(command) => controller::run(command, &globals, console).await,
        #[cfg(feature = "controller")]
        Command::Approve(args) => approve::run(args, &globals, console).await,
        #[cfg(feature = "admission")]
        Command::Admission(command) => admission::run(command, &globals, console).await,
        Command::Fn(args) => function::run(args, &globals, console).await,
        #[cfg(feature = "authoring")]
        Command::Schema { file } => schema::run(file, console),
        #[cfg(feature = "authoring")]
        Command::Precompile => console.emit(&crate::plugin::precompiled::make()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "weft", &mut script);
            console.emit(&script)
        }
        Command::Render(args) => render::run(args, &globals, console).await,
        Command::Images(args) => images::run(args, &globals, console).await,
        Command::Pipeline(args) => pipeline::run(args, &globals, console).await,
        Command::Apply(args) => apply::run(args, &globals, console).await,
        Command::Status(args) => return status::run(args, &globals, console).await,
        Command::Readiness(args) => return readiness::run(args, &globals, console).await,
        Command::History(args) => history::run(args, &globals, console).await,
        Command::Get(args) => get::run(args, &globals, console).await,
        Command::Diff(args) => return diff::run(args, &globals, console).await,
        Command::Stack(command) => return Box::pin(stack::run(command, &globals, console)).await,
        Command::List(args) => list::run(args, &globals, console).await,
        Command::Rollback(args) => rollback::run(args, &globals, console).await,
        Command::Repair(args) => repair::run(args, &globals, console).await,
        Command::Delete(args) => delete::run(args, &globals, console).await,
    };
    done.map(|()| Answer::Yes)
}
