//! `weft fn`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Console;
use super::flags::Globals;
use crate::error::Error;
use crate::manifest::{self, ConfigFile};
use crate::pipeline::{RunOptions, function};

#[derive(clap::Args)]
pub struct Args {
    /// A plugin directory; repeatable. A functionConfig takes the place of the last one's pipeline.yaml
    #[arg(long, value_name = "DIR")]
    plugins: Vec<PathBuf>,
    /// The version of the release, for the `weft.dev/version` label
    #[arg(long, value_name = "V")]
    release_version: Option<String>,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<()> {
    let reporter = console.reporter();
    let mut list = ConfigFile::read(Path::new("-"), &reporter)?.value;
    ensure!(
        list["kind"] == "ResourceList",
        Error::invalid("the input is not a ResourceList").advise("for plain manifests, use `weft render -f -`")
    );
    let options = RunOptions {
        namespace: globals.namespace.clone(),
        version: args.release_version,
        unmanaged: true,
        ..RunOptions::default()
    };
    let outcome = function::run(&mut list, &args.plugins, &globals.loading(), &options, reporter).await;
    console.emit(&manifest::yaml_document(&list))?;
    outcome
}
