//! Builds a plugin with its language's own tool.

mod compiled;
mod debug_info;
mod scripts;
mod tool;
mod world;
mod wrap;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::error::Error;
use crate::files;
use crate::plugin::Language;
use crate::plugin::sources::Sources;
use crate::report::Reporter;

/// Where a build takes place.
struct Site<'a> {
    /// The plugin's folder, as an absolute path.
    folder: &'a Path,
    /// A folder inside it, which is deleted afterwards.
    scratch: &'a Path,
    reporter: &'a Reporter,
}

impl Site<'_> {
    /// Where a tool is to write its Wasm.
    fn draft(&self) -> PathBuf {
        self.scratch.join("plugin.wasm")
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    fs::read(file).with_context(|| format!("cannot read {}", file.display()))
}

/// Where the plugin in a folder is built to: `NAME/NAME.wasm`.
pub fn output_of(folder: &Path) -> Result<PathBuf> {
    let whole = folder.canonicalize().with_context(|| format!("cannot read the folder {}", folder.display()))?;
    Ok(folder.join(format!("{}.wasm", whole.file_name().unwrap_or_default().display())))
}

/// Returns the plugin's file. A build that fails leaves the earlier one as it was.
///
/// No two builds of a script have the same bytes, so without `force` one that is up to date is left alone.
pub fn build(folder: &Path, force: bool, reporter: &Reporter) -> Result<PathBuf> {
    let output = output_of(folder)?;
    let language = Language::of(folder).ok_or_else(|| {
        let files = "Cargo.toml, go.mod, plugin.py or plugin.js";
        let others = "plugin.ts, plugin.c or build.zig that uses Weft's helper";
        Error::invalid(format!("{} has no {files}, and no {others}", folder.display()))
            .advise("`weft plugin new` makes a plugin's folder")
    })?;
    let folder = &folder.canonicalize()?;
    if language != Language::Rust {
        language.supply(folder)?;
    }
    // Read before the build, so that a file which is saved during it counts as changed.
    let mut sources = Sources::read(folder);
    sources.setting = scripts::setting(folder, language);
    if !force && fs::read(&output).is_ok_and(|wasm| sources.are_those_of(&wasm, folder)) {
        reporter.note(format!("{} is up to date; `--force` builds it again", output.display()));
        return Ok(output);
    }
    let scratch = tempfile::Builder::new()
        .prefix(".weft-build")
        .tempdir_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let site = Site { folder, scratch: scratch.path(), reporter };
    let mut wasm = match language {
        Language::Rust => debug_info::condense(&compiled::rust(&site)?, folder)?,
        Language::Go => wrap::component(compiled::go(&site, &["-buildmode=c-shared"])?)?,
        Language::GoCommand => compiled::go(&site, &[])?,
        Language::C => debug_info::condense(&wrap::component(compiled::c(&site)?)?, folder)?,
        Language::Zig => debug_info::condense(&wrap::component(compiled::zig(&site)?)?, folder)?,
        Language::Python => scripts::python(&site)?,
        Language::Js | Language::Typescript => scripts::javascript(&site, language, &mut sources)?,
    };
    sources.append_to(&mut wasm)?;
    save(&output, &wasm)?;
    Ok(output)
}

/// Makes a plugin of a core module that implements Weft's interface in the canonical ABI.
pub fn wrap(module: &Path, output: &Path) -> Result<()> {
    let component = wrap::component(read(module)?).with_context(|| format!("cannot wrap {}", module.display()))?;
    save(output, &debug_info::condense(&component, &std::env::current_dir()?)?)
}

fn save(output: &Path, wasm: &[u8]) -> Result<()> {
    files::replace(output, wasm, files::SHARED).with_context(|| format!("cannot write {}", output.display()))
}
