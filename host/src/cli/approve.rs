//! `weft approve`

use anyhow::{Result, ensure};

use super::Console;
use super::act::{PASS_YES_OR_EXPECT, ask, parse_digest};
use super::console::Terminal;
use super::flags::{Globals, READ_TIMEOUT};
use crate::controller::approval::Proposal;
use crate::error::{Error, ErrorKind};
use crate::show::{BOLD, GREEN, RED, YELLOW, paint, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the Release resource
    name: String,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Do not ask, but refuse any plan that has another digest
    #[arg(long, value_name = "DIGEST", value_parser = parse_digest)]
    expect: Option<String>,
}

pub async fn run(Args { name, yes, expect }: Args, globals: &Globals, console: &Console) -> Result<()> {
    let cluster = globals.connect(READ_TIMEOUT).await?;
    let namespace = globals.namespace.as_deref().unwrap_or(cluster.default_namespace());
    let proposal = Proposal::read(&cluster, namespace, &name, &console.reporter()).await?;
    let (plan, release) = (&proposal.plan, format!("{namespace}/{name}"));
    console.print(&as_text(&proposal, &release, cluster.context()))?;
    if let Some(expected) = &expect {
        ensure!(
            *expected == plan.digest,
            Error::new(ErrorKind::Conflict, format!("the pending plan's digest is {}, not {expected}", plan.digest))
                .advise("review it again")
        );
    } else if !yes {
        let question = format!("Approve this plan for {release} in {}?", cluster.context());
        ask(console, &question, Terminal::Stdin, PASS_YES_OR_EXPECT)?;
    }
    proposal.approve(&cluster).await?;
    console.print(&format!("{}\n", paint(BOLD, &format!("The plan of Release {release} is approved."))))
}

fn as_text(Proposal { plan, .. }: &Proposal, release: &str, context: &str) -> String {
    let fact = |name: &str, value: &str| format!("{} {}\n", paint(BOLD, name), printable(value));
    let line = |line: &str| {
        let style = match line.get(..3).unwrap_or_default().trim_start().chars().next() {
            Some('+') => GREEN,
            Some('-' | '±') => RED,
            Some('~') => YELLOW,
            _ => anstyle::Style::new(),
        };
        format!("{}\n", paint(style, line))
    };
    let mut out = fact("Context:", context) + &fact("Release:", &format!("{release} ({})", plan.operation)) + "\n";
    out.extend(plan.diff.lines().map(line));
    if !plan.images.is_empty() {
        out.push_str(&format!("\n{}\n", paint(BOLD, "Images:")));
        out.extend(plan.images.iter().map(|image| format!("  {}\n", printable(image))));
    }
    out + "\n" + &fact("Digest:", &plan.digest) + &fact("Plan:", &plan.summary) + "\n"
}
