//! `weft plugin push` and `weft plugin pull`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::authoring;
use crate::cli::Console;
use crate::cli::flags::Globals;
use crate::cli::show::printable;
use crate::plugin::Runtime;
use crate::registry::{Address, World};

/// Prints the step that uses it. Only what loads as a plugin is pushed.
pub async fn push(path: &Path, address: &str, globals: &Globals, console: &Console) -> Result<()> {
    let address = Address::parse(address)?;
    let file = authoring::plugin_file(path)?
        .with_context(|| format!("{} is a plugin directory\n help: push one plugin at a time", path.display()))?;
    let step = authoring::unrestricted_step(&file)?;
    let world = step
        .load(&Runtime::new()?, &console.reporter())
        .await?
        .world()
        .map(|[imports, exports]| World { imports, exports });
    globals.loading().registry().push(&address, step.code.bytes().to_vec(), world).await?;
    console.print(&format!("- plugin: {address}\n  sha256: {}\n", step.sha256))
}

pub async fn pull(address: &str, out: Option<PathBuf>, globals: &Globals, console: &Console) -> Result<()> {
    let address = Address::parse(address)?;
    let wasm = globals.loading().registry().pull(&address, None).await?;
    let name = format!("{}.wasm", address.name());
    let path = out.map_or_else(|| name.clone().into(), |out| if out.is_dir() { out.join(&name) } else { out });
    let write = || {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
        let mut file = builder.tempfile_in(std::path::absolute(&path)?.parent().unwrap_or(Path::new("/")))?;
        file.write_all(&wasm)?;
        anyhow::Ok(file.persist(&path)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    console.print(&format!("{}  {}\n", hex::encode(Sha256::digest(&wasm)), printable(&path.display().to_string())))
}
