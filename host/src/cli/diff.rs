//! `weft diff`

use anyhow::Result;
use serde_json::{Value, json};

use super::flags::{DetailFlags, Format, Globals, READ_TIMEOUT};
use super::{Answer, Console};
use crate::release::Change;
use crate::show::{BOLD, json, paint, text};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    /// The revision to start from
    #[arg(value_name = "A")]
    from: u32,
    /// The revision to end at [default: the latest]
    #[arg(value_name = "B")]
    to: Option<u32>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    detail: DetailFlags,
    /// Exit with 1 if they differ
    #[arg(long)]
    exit_code: bool,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<Answer> {
    let release = globals.release(&args.release, READ_TIMEOUT, &console.reporter()).await?;
    let (old, new) = tokio::try_join!(release.contents(Some(args.from)), release.contents(args.to))?;
    let (changes, from, to) = (old.changes_to(&new, release.reporter()), old.revision.number, new.revision.number);
    match args.output {
        Format::Text => console.print(&format!(
            "{}\n{}\n{} {}\n",
            paint(BOLD, &format!("Release {release}, from revision {from} to {to}")),
            text::changes(changes.iter(), None, args.detail.detail()),
            paint(BOLD, "Difference:"),
            text::totals(changes.iter())
        ))?,
        Format::Json => {
            let changes: Value = changes.iter().map(|change| json::change(change, &[])).collect();
            let (name, namespace) = (release.name(), release.namespace());
            console.emit(&json::document(
                &json!({"release": name, "namespace": namespace, "from": from, "to": to, "changes": changes}),
            ))?
        }
    }
    Ok(if args.exit_code && changes.iter().any(Change::alters_the_cluster) { Answer::No } else { Answer::Yes })
}
