//! What `apply`, `rollback` and `delete` share: show the plan, get it approved, and carry it out.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::Console;
use super::console::Terminal;
use super::deadline::Deadline;
use super::flags::{DetailFlags, Timeout, parse_duration};
use crate::error::{Error, ErrorKind};
use crate::release::{ApplyOptions, Operation, Plan};
use crate::show::{BOLD, paint, text};

pub const PASS_YES_OR_EXPECT: &str = "pass `--yes`, or `--expect` with the digest of a reviewed plan";

#[derive(clap::Args)]
pub struct ActFlags {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Do not ask, but refuse any plan that has another digest
    #[arg(long, value_name = "DIGEST", value_parser = parse_digest)]
    pub expect: Option<String>,
    /// Do not wait for objects to be ready, or to go
    #[arg(long)]
    no_wait: bool,
    /// How long a new custom resource may take to get its first status, once the workloads are ready
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = parse_duration)]
    status_grace: Duration,
    /// On a failure, return to the last revision that succeeded
    #[arg(long)]
    rollback_on_failure: bool,
    #[command(flatten)]
    pub detail: DetailFlags,
    /// kubectl's and Helm's flag, which is only there to be refused with advice.
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = refuse_dry_run)]
    dry_run: Option<String>,
    #[command(flatten)]
    pub timeout: Timeout,
}

impl ActFlags {
    pub fn asks(&self) -> bool {
        !self.yes && self.expect.is_none()
    }

    pub fn options(&self) -> ApplyOptions {
        ApplyOptions {
            no_wait: self.no_wait,
            timeout: self.timeout.limit,
            rollback_on_failure: self.rollback_on_failure,
            status_grace: self.status_grace,
            unattended: self.yes && self.expect.is_none(),
            ..ApplyOptions::default()
        }
    }

    /// With `--yes` alone nobody has seen the plan, so one that goes stale is simply made again. `commit` is called only
    /// for a plan that writes.
    pub async fn act(
        &self,
        console: &Console,
        deadline: &Deadline,
        terminal: Terminal,
        commit: impl Fn() -> Option<String>,
        make_plan: impl AsyncFn() -> Result<Plan>,
    ) -> Result<()> {
        loop {
            let plan = deadline.planning(make_plan()).await?;
            deadline.planning(plan.check_not_controlled()).await?;
            deadline.uncounted(|| console.print(&(text::plan(&plan, self.detail.detail()) + "\n")))?;
            if let Some(approved) = &self.expect {
                plan.check_digest(approved)?;
            }
            plan.check_unblocked()?;
            if plan.needs_write() && self.asks() {
                let question = format!("Apply this plan to {} in {}?", plan.release, plan.release.cluster().context());
                deadline.uncounted(|| ask(console, &question, terminal, PASS_YES_OR_EXPECT))?;
            }
            let commit = plan.needs_write().then(&commit).flatten();
            let options = ApplyOptions { elapsed: deadline.elapsed(), commit, ..self.options() };
            match plan.apply(&options, deadline.stopped()).await {
                Err(error) if options.unattended && Error::of(&error).kind().needs_new_plan() => {
                    console.reporter().note("the cluster has changed; planning again")
                }
                report => {
                    // The process is about to end, which frees a large plan much sooner than dropping it does.
                    let plan = std::mem::ManuallyDrop::new(plan);
                    let ending = format!("Release {} {}.", plan.release, outcome(&plan, report?.revision));
                    let notes = text::notes(&plan, plan.release.name());
                    let gap = if notes.is_empty() { "" } else { "\n" };
                    return console.print(&format!("{notes}{gap}{}\n", paint(BOLD, &ending)));
                }
            }
        }
    }
}

/// `without_terminal` is the advice for a user who cannot be asked.
pub fn ask(console: &Console, question: &str, terminal: Terminal, without_terminal: &str) -> Result<()> {
    match console.confirm(question, terminal)? {
        Some(true) => Ok(()),
        Some(false) => bail!(Error::new(ErrorKind::Interrupted, "the plan was not approved, and nothing was written")),
        None => bail!(
            Error::new(ErrorKind::Interrupted, "there is no terminal to ask on, and nothing was written")
                .advise(without_terminal)
        ),
    }
}

/// What has become of the release, to follow its name.
pub fn outcome(plan: &Plan, revision: Option<u32>) -> String {
    let what: String = match plan.operation() {
        _ if !plan.needs_write() => "is up to date".into(),
        Operation::Delete if plan.is_orphaning() => "is no longer recorded".into(),
        Operation::Delete => "is deleted".into(),
        Operation::Install if plan.is_a_helm_takeover() => "is taken over from Helm".into(),
        Operation::Install => "is installed".into(),
        Operation::Upgrade => "is upgraded".into(),
        Operation::Rollback(number) => format!("is rolled back to revision {number}"),
    };
    what + &revision.map(|number| format!(" (revision {number})")).unwrap_or_default()
}

/// Completes on Ctrl-C or a request to terminate. From now on, neither kills the process.
pub fn stop_signal() -> Shared<BoxFuture<'static, ()>> {
    #[cfg(unix)]
    let listeners = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate()].map(signal)
    };
    #[cfg(windows)]
    let listeners = [tokio::signal::windows::ctrl_c()];
    let waits = listeners.into_iter().flatten().map(|mut listener| async move { _ = listener.recv().await }.boxed());
    futures::future::select_all(waits.chain([std::future::pending().boxed()])).map(drop).boxed().shared()
}

fn refuse_dry_run(_: &str) -> Result<String> {
    bail!("there is no such flag; use `weft plan`, or leave out `--yes`, `--expect` and `--plan` to be asked first")
}

pub fn parse_digest(text: &str) -> Result<String> {
    let hex = text.trim().trim_start_matches("sha256:").to_lowercase();
    ensure!(
        hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "a digest is `sha256:` and 64 hexadecimal digits, as `weft plan` prints it"
    );
    Ok(format!("sha256:{hex}"))
}
