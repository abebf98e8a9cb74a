//! A platform's own program that runs a pipeline: `cargo run --example embed -- examples/shop examples/plugins`

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;

use weft::pipeline::{Pipeline, RunOptions};
use weft::{Reporter, manifest};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [manifests, plugins] = [1, 2].map(|position| std::env::args_os().nth(position).map(PathBuf::from));
    let reporter = Reporter::new(|event| _ = writeln!(stderr(), "{event:?}"));
    let objects = manifest::read(manifests.as_slice(), &reporter)?;

    let mut options = RunOptions::default();
    options.namespace = Some("shop".into());
    let pipeline = Pipeline::load(plugins.as_deref(), &reporter).await?;
    let objects = pipeline.run(objects, &options, &reporter).await?.into_objects();
    Ok(stdout().write_all(manifest::to_yaml(&objects).as_bytes())?)
}
