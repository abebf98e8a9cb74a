//! `weft plugin push` and `weft plugin pull`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::cli::Console;
use crate::cli::flags::Globals;
use crate::error::Error;
use crate::registry::{Address, Artifact, World};
use crate::show::printable;
use crate::{authoring, files};

/// Pushes a plugin, and prints a pipeline step that pins it. The plugin is loaded first, so an invalid file is never
/// pushed.
pub async fn push(path: &Path, address: &str, globals: &Globals, console: &Console) -> Result<()> {
    let address = Address::parse(address)?;
    let file = authoring::plugin_file(path)?.ok_or_else(|| {
        Error::invalid(format!("{} is a plugin directory", path.display())).advise("push one plugin at a time")
    })?;
    let step = authoring::unrestricted_step(&file)?;
    step.warn_if_stale(&console.reporter());
    let world = step.load(&console.reporter()).await?.world().map(|[imports, exports]| World { imports, exports });
    globals.loading().registry().push(&address, step.code.bytes().to_vec(), world).await?;
    console.print(&format!("- plugin: {address}\n  sha256: {}\n", step.sha256))
}

pub async fn pull(address: &str, out: Option<PathBuf>, globals: &Globals, console: &Console) -> Result<()> {
    let address = Address::parse(address)?;
    let wasm = globals.loading().registry().pull(&address, Artifact::Plugin, None).await?;
    let path = files::destination(out, &format!("{}.wasm", address.name()));
    files::replace(&path, &wasm, files::SHARED).with_context(|| format!("cannot write {}", path.display()))?;
    console.print(&format!("{}  {}\n", hex::encode(Sha256::digest(&wasm)), printable(&path.display().to_string())))
}
