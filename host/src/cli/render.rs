//! `weft render`

use std::mem::ManuallyDrop;

use anyhow::Result;
use clap::ValueEnum;

use super::Console;
use super::flags::Globals;
use super::input::RenderFlags;
use crate::manifest;
use crate::show::{explain, json};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: RenderFlags,
    /// `json` is one v1 List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Output,
    /// Print each changed field, with its step and its old and new value, instead of the objects
    #[arg(long)]
    explain: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Output {
    Yaml,
    Json,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let reporter = console.reporter();
    // The process is about to end, which frees the objects much sooner than dropping them does.
    let rendered = ManuallyDrop::new(args.source.render(globals, &reporter).await?);
    for (id, reason) in rendered.recreates() {
        reporter.warn(format!("{id} needs a recreate: {reason}"));
    }
    match (args.explain, args.output) {
        (true, Output::Yaml) => console.print(&explain::text(&rendered.explain(&reporter))),
        (true, Output::Json) => console.emit(&json::document(&explain::json(&rendered.explain(&reporter)))),
        (false, Output::Yaml) => console.emit_all(manifest::yaml_pieces(&rendered.set.objects().collect::<Vec<_>>())),
        (false, Output::Json) => {
            console.emit(&manifest::to_json(ManuallyDrop::into_inner(rendered).into_objects().leak()))
        }
    }
}
