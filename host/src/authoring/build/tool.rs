//! Runs a language's build tool.

use std::io;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::error::{Error, ErrorKind};

/// A tool from PATH that works in `folder`. What it prints goes to standard error.
pub fn command(folder: &Path, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).stdout(io::stderr());
    command
}

/// The same, but from the folder's own `bin` if it is installed there.
pub fn installed_in(folder: &Path, bin: &str, name: &str) -> Command {
    let local = folder.join(bin).join(name);
    command(folder, if local.exists() { local } else { name.into() })
}

/// Returns the tool's standard output, which is empty if `command` redirects it. `install` is the advice to give if the
/// tool is missing.
pub fn run(command: &mut Command, install: &str) -> Result<String> {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let output = match command.stdin(Stdio::null()).stderr(io::stderr()).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!(Error::new(ErrorKind::Other, format!("`{name}` is not installed")).advise(install))
        }
        output => output.with_context(|| format!("cannot run `{name}`"))?,
    };
    ensure!(output.status.success(), "`{name}` failed ({})", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
