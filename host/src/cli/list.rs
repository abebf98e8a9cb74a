//! `weft list`

use anyhow::Result;

use super::Console;
use super::flags::{Format, Globals, READ_TIMEOUT};
use crate::release::{self, Release, Revision};
use crate::show::{self, json};

#[derive(clap::Args)]
pub struct Args {
    /// List the releases of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// `json` also has the sha256 of each plugin
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let cluster = globals.connect(READ_TIMEOUT).await?;
    let namespace = if args.all_namespaces {
        None
    } else {
        Some(globals.namespace.as_deref().unwrap_or(cluster.default_namespace()))
    };
    let releases = release::list(&cluster, namespace, &console.reporter()).await?;
    match args.output {
        Format::Json => console
            .emit(&json::document(&releases.iter().map(|(release, latest)| json::revision(release, latest)).collect())),
        Format::Text => console.print(&show::table(
            ["NAME", "NAMESPACE", "REVISION", "OUTCOME", "TIME", "VERSION"],
            releases.iter().map(row),
        )),
    }
}

fn row((release, latest): &(Release, Revision)) -> [String; 6] {
    let version = latest.recipe.version.clone().unwrap_or_default();
    [
        release.name().into(),
        release.namespace().into(),
        latest.number.to_string(),
        latest.outcome.to_string(),
        latest.time.clone(),
        version,
    ]
}
