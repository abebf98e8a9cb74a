//! Builds a plugin with its language's own tool.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::scaffold::write;
use super::sources;
use super::world::World;
use crate::error::{Error, ErrorKind};
use crate::manifest::fields::Fields;
use crate::plugin::Language;
use crate::report::Reporter;

const PYTHON_ENTRY: &str = include_str!("../../templates/python/weft_entry.py");
const JS_ENTRY: &str = include_str!("../../templates/js/weft-entry.js");
const BUNDLING: &str = include_str!("../../templates/js/bundling.mjs");
const RUST_TARGET: &str = "wasm32-unknown-unknown";
const INSTALL_RUST: &str = "get Rust from https://rustup.rs, then run: rustup target add wasm32-unknown-unknown";

/// Where the plugin in a folder is built to: `NAME/NAME.wasm`.
pub fn output_of(folder: &Path) -> Result<PathBuf> {
    let whole = folder.canonicalize().with_context(|| format!("cannot read the folder {}", folder.display()))?;
    Ok(folder.join(format!("{}.wasm", whole.file_name().unwrap_or_default().display())))
}

/// Returns the plugin's file. A build that fails leaves the earlier one as it was.
pub fn build(folder: &Path, reporter: &Reporter) -> Result<PathBuf> {
    let output = output_of(folder)?;
    let language = Language::of(folder).ok_or_else(|| {
        Error::invalid(format!("{} has no Cargo.toml, plugin.py, plugin.js or go.mod", folder.display()))
            .advise("`weft plugin new` makes a plugin's folder")
    })?;
    let folder = &folder.canonicalize()?;
    if language != Language::Rust {
        language.supply(folder)?;
    }
    let scratch = tempfile::Builder::new()
        .prefix(".weft-build")
        .tempdir_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let draft = scratch.path().join("plugin.wasm");
    let world = || World::of(folder, language, scratch.path(), reporter);
    match language {
        Language::Rust => _ = std::fs::copy(build_rust(folder)?, &draft)?,
        Language::Python => build_python(folder, &world()?, scratch.path(), &draft)?,
        Language::Js => build_js(folder, &world()?, scratch.path(), &draft)?,
        Language::Go => build_go(folder, &draft)?,
    }
    File::options().append(true).open(&draft)?.write_all(&sources::section(folder)?)?;
    std::fs::rename(&draft, &output).with_context(|| format!("cannot write {}", output.display()))?;
    Ok(output)
}

fn build_python(folder: &Path, world: &World, scratch: &Path, draft: &Path) -> Result<()> {
    let mut command = tool(folder, ".venv/bin", "componentize-py");
    command.arg("-d").arg(&world.wit).args(["-w", world.name(), "componentize"]);
    if world.has_hooks {
        let entry = scratch.join("entry");
        write(&entry.join("weft_entry.py"), PYTHON_ENTRY)?;
        command.args(["weft_entry", "-p", ".", "-p"]).arg(entry);
    } else {
        command.arg("plugin");
    }
    command.arg("-o").arg(draft).env("PYTHONDONTWRITEBYTECODE", "1");
    run(&mut command, "run: pip install 'componentize-py==0.25.*'").map(drop)
}

fn build_js(folder: &Path, world: &World, scratch: &Path, draft: &Path) -> Result<()> {
    let (bundling, entry) = (scratch.join("bundling.mjs"), scratch.join("weft-entry.js"));
    // In a JavaScript replacement, `$&` is the text that matched.
    let version = world.version.as_ref().map_or("$&".into(), |version| format!("@{version}"));
    write(&bundling, &BUNDLING.replace("@wit-version", &version))?;
    write(&entry, JS_ENTRY)?;
    let mut command = tool(folder, "node_modules/.bin", "jco");
    command.arg("componentize").arg(if world.has_hooks { &entry } else { Path::new("plugin.js") });
    command.args(["--bundle", "--world-name", world.name(), "--disable", "http", "fetch-event"]);
    command.arg("--wit").arg(&world.wit).arg("--out").arg(draft).arg("--bundle-config").arg(bundling);
    run(&mut command, &format!("run this in {}: npm install", folder.display())).map(drop)
}

fn build_go(folder: &Path, draft: &Path) -> Result<()> {
    let mut command = Command::new("go");
    command.args(["build", "-trimpath", "-buildvcs=false", "-ldflags=-s", "-o"]).arg(draft);
    command.current_dir(folder).stdout(io::stderr()).env("GOOS", "wasip1").env("GOARCH", "wasm");
    run(&mut command, "get Go from https://go.dev/dl, or run: conda install -c conda-forge go-nocgo").map(drop)
}

/// A build tool from the folder's own `bin`, or else from PATH.
fn tool(folder: &Path, bin: &str, name: &str) -> Command {
    let local = folder.join(bin).join(name);
    let mut command = Command::new(if local.exists() { local } else { name.into() });
    command.current_dir(folder).stdout(io::stderr());
    command
}

fn build_rust(folder: &Path) -> Result<PathBuf> {
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let library = run(
        Command::new(rustc).args(["--print", "target-libdir", "--target", RUST_TARGET]).current_dir(folder),
        INSTALL_RUST,
    )?;
    ensure!(
        Path::new(library.trim()).is_dir(),
        Error::new(ErrorKind::Other, format!("Rust has no {RUST_TARGET} target here"))
            .advise(format!("run: rustup target add {RUST_TARGET}"))
    );
    let mut cargo = Command::new("cargo");
    cargo.args(["rustc", "--lib", "--release", "--target", RUST_TARGET, "--message-format", "json-render-diagnostics"]);
    // This linker comes with Rust, and wraps the module as a component.
    cargo.args(["--", "-Clinker=wasm-component-ld", "-Clinker-flavor=wasm-ld"]).current_dir(folder);
    let messages: Vec<Value> =
        run(&mut cargo, INSTALL_RUST)?.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let built = messages
        .iter()
        .flat_map(|message| message["filenames"].items())
        .map(Fields::text)
        .rfind(|file| file.ends_with(".wasm"));
    built.map(Into::into).ok_or_else(|| {
        Error::invalid("cargo built no Wasm")
            .advise("Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`")
            .into()
    })
}

/// Runs a build tool and returns its standard output, which is empty if `command` redirects it. `install` is the advice
/// to give if the tool is missing.
fn run(command: &mut Command, install: &str) -> Result<String> {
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
