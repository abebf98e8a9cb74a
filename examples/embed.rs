//! A platform's own program that runs a pipeline: `cargo run --example embed -- examples/shop examples/plugins`

use std::io::{Write, stderr, stdout};
use std::path::PathBuf;

use weft::input::Input;
use weft::pipeline::RunOptions;
use weft::{Reporter, manifest};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [manifests, plugins] = [1, 2].map(|position| std::env::args_os().nth(position).map(PathBuf::from));
    let reporter = Reporter::new(|event| _ = writeln!(stderr(), "{event:?}"));
    let mut input = Input::default();
    input.paths.extend(manifests);
    input.plugins.extend(plugins);
    let loaded = input.load(&reporter).await?;

    let mut options = RunOptions::default();
    options.namespace = Some("shop".into());
    let objects = loaded.pipeline.run(loaded.objects, &options, &reporter).await?.into_objects();
    Ok(stdout().write_all(manifest::to_yaml(&objects).as_bytes())?)
}
