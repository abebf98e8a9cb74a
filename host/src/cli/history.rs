//! `weft history`

use anyhow::Result;

use super::Console;
use super::flags::{Format, Globals, READ_TIMEOUT};
use crate::release::Revision;
use crate::show::{self, json};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    /// `json` also has the sha256 of each plugin
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let release = globals.release(&args.release, READ_TIMEOUT, &console.reporter()).await?;
    let revisions = release.history().await?;
    match args.output {
        Format::Json => console
            .emit(&json::document(&revisions.iter().map(|revision| json::revision(&release, revision)).collect())),
        Format::Text => console.print(&show::table(
            ["REVISION", "TIME", "OPERATION", "OUTCOME", "VERSION", "USER", "COMMIT", "PLUGINS", "MESSAGE"],
            revisions.iter().map(row),
        )),
    }
}

fn row(revision: &Revision) -> [String; 9] {
    let chart = revision.recipe.charts.first().map(|chart| format!("{}-{}", chart.name, chart.version));
    let own = revision.recipe.steps.iter().filter(|step| !step.built_in);
    [
        revision.number.to_string(),
        revision.time.clone(),
        revision.operation.to_string(),
        revision.outcome.to_string(),
        revision.recipe.version.clone().or(chart).unwrap_or_default(),
        revision.user.clone().unwrap_or_default(),
        revision.commit.as_deref().map(shortened).unwrap_or_default(),
        own.map(|step| format!("{}@{:.12}", step.name, step.sha256)).collect::<Vec<_>>().join(","),
        revision
            .skipped_review
            .then_some("review skipped")
            .into_iter()
            .chain(revision.message.as_deref())
            .collect::<Vec<_>>()
            .join("; "),
    ]
}

fn shortened(commit: &str) -> String {
    let rest = commit.trim_start_matches(|c: char| c.is_ascii_hexdigit());
    if commit.len() - rest.len() >= 40 { format!("{commit:.12}{rest}") } else { commit.into() }
}
