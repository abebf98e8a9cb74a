//! `weft get`

use anyhow::Result;
use clap::ValueEnum;

use super::Console;
use super::flags::{Globals, READ_TIMEOUT};
use crate::error::{Error, ErrorKind};
use crate::manifest;
use crate::manifest::values_file::MASKED;
use crate::show::json;

#[derive(clap::Args)]
pub struct Args {
    /// The name of the release
    release: String,
    /// The revision [default: the latest]
    revision: Option<u32>,
    /// `json` is one v1 List
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Output,
    /// Print the values of its package or its chart, instead of the objects
    #[arg(long)]
    values: bool,
    /// Do not mask Secret values
    #[arg(long)]
    show_secrets: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Output {
    Yaml,
    Json,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let release = globals.release(&args.release, READ_TIMEOUT, &console.reporter()).await?;
    let contents = release.contents(args.revision).await?;
    if args.values {
        let mut values = contents.values(args.show_secrets).ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("revision {} of {release} has recorded no values", contents.revision.number),
            )
            .advise("only a package has them, or a chart that was given to `-f` itself")
        })?;
        if contents.values(true).as_ref() != Some(&values) {
            values[MASKED] = "pass --show-secrets to get values that can be applied".into();
        }
        return console.emit(&match args.output {
            Output::Yaml => manifest::yaml_document(&values),
            Output::Json => json::document(&values),
        });
    }
    let objects = if args.show_secrets { contents.objects } else { contents.masked_objects(release.reporter()) };
    console.emit(&match args.output {
        Output::Yaml => manifest::to_yaml(&objects),
        Output::Json => manifest::to_json(&objects),
    })
}
