//! The languages whose interpreter is built into the plugin: Python, JavaScript and TypeScript.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::tool::{installed_in, run};
use super::world::World;
use super::{Site, read};
use crate::authoring::scaffold::write;
use crate::plugin::Language;
use crate::plugin::sources::Sources;

const PYTHON_ENTRY: &str = include_str!("../../../templates/python/weft_entry.py");
const PYTHON_IMPORTS: &str = include_str!("../../../templates/python/weft_imports.py");
const JS_ENTRY: &str = include_str!("../../../templates/js/weft-entry.js");
const BUNDLING: &str = include_str!("../../../templates/js/bundling.mjs");
const INSTALL_PYTHON: &str = "run: pip install 'componentize-py==0.25.*'";

pub fn python(site: &Site) -> Result<Vec<u8>> {
    let world = World::of(site.folder, Language::Python, site.scratch, site.reporter)?;
    let componentize = || {
        let mut command = installed_in(site.folder, ".venv/bin", "componentize-py");
        command.arg("-d").arg(&world.wit).args(["-w", world.name()]).env("PYTHONDONTWRITEBYTECODE", "1");
        command.envs(virtual_environment(site.folder).map(|folder| ("VIRTUAL_ENV", folder)));
        command
    };
    let mut command = componentize();
    command.arg("componentize");
    if world.has_hooks {
        let entry = site.scratch.join("entry");
        write(&entry.join("weft_entry.py"), PYTHON_ENTRY)?;
        write(&entry.join("weft_imports.py"), PYTHON_IMPORTS)?;
        command.args(["weft_entry", "-p", ".", "-p"]).arg(entry);
    } else {
        command.arg("plugin");
    }
    run(command.arg("-o").arg(site.draft()), INSTALL_PYTHON)?;
    let settings = fs::read_to_string(site.folder.join("pyproject.toml")).unwrap_or_default();
    if settings.contains("typings") && !site.folder.join("typings/wit_world").exists() {
        run(componentize().args(["bindings", "typings"]), INSTALL_PYTHON)?;
    }
    read(&site.draft())
}

fn virtual_environment(folder: &Path) -> Option<PathBuf> {
    let own = folder.join(".venv");
    if own.is_dir() { Some(own) } else { std::env::var_os("VIRTUAL_ENV").map(Into::into) }
}

/// Adds what the bundler has read to `sources`.
pub fn javascript(site: &Site, language: Language, sources: &mut Sources) -> Result<Vec<u8>> {
    let install = format!("run this in {}: npm install", site.folder.display());
    let tool = |name| installed_in(site.folder, "node_modules/.bin", name);
    if language == Language::Typescript && site.folder.join("tsconfig.json").exists() {
        run(tool("tsc").arg("--noEmit"), &install)?;
    }
    let world = World::of(site.folder, language, site.scratch, site.reporter)?;
    let (bundling, entry) = (site.scratch.join("bundling.mjs"), site.scratch.join("weft-entry.js"));
    // In a JavaScript replacement, `$&` is the text that matched.
    let version = world.version.as_ref().map_or("$&".into(), |version| format!("@{version}"));
    write(&bundling, &BUNDLING.replace("@wit-version", &version))?;
    write(&entry, &JS_ENTRY.replace("plugin.js", language.source()))?;
    let mut jco = tool("jco");
    jco.arg("componentize").arg(if world.has_hooks { &entry } else { Path::new(language.source()) });
    jco.args(["--bundle", "--world-name", world.name(), "--disable", "http", "fetch-event"]);
    run(
        jco.arg("--wit").arg(&world.wit).arg("--out").arg(site.draft()).arg("--bundle-config").arg(bundling),
        &install,
    )?;
    let inputs: Vec<String> = serde_json::from_slice(&read(&site.scratch.join("inputs.json"))?)?;
    sources.add(site.folder, inputs.into_iter().filter(|input| !input.starts_with(".weft-build")));
    read(&site.draft())
}

/// A digest of what a script's build depends on, apart from its source files. It is `None` where that cannot be told, and
/// for a compiler, which knows better what it has to build again.
pub fn setting(folder: &Path, language: Language) -> Option<String> {
    let mut digest = Sha256::new();
    match language {
        Language::Js | Language::Typescript => {
            digest.update([JS_ENTRY, BUNDLING].concat());
            digest.update(fs::read(folder.join("package-lock.json")).unwrap_or_default());
        }
        Language::Python => {
            digest.update([PYTHON_ENTRY, PYTHON_IMPORTS].concat());
            let installed = virtual_environment(folder).or_else(|| prefix_of("componentize-py"));
            digest_packages(&installed?, &mut digest)?;
        }
        _ => return None,
    }
    Some(hex::encode(&digest.finalize()[..16]))
}

/// The folder whose `bin` has a program of PATH. A tool imports from there when there is no virtual environment.
fn prefix_of(program: &str) -> Option<PathBuf> {
    let found = std::env::split_paths(&std::env::var_os("PATH")?).find(|bin| bin.join(program).is_file())?;
    let program = found.join(program).canonicalize().ok()?;
    Some(program.ancestors().nth(2)?.into())
}

/// Fails if there are no packages to see, or if one is installed as editable, since its files are then elsewhere.
fn digest_packages(prefix: &Path, digest: &mut Sha256) -> Option<()> {
    let is_site = |entry: &walkdir::DirEntry| entry.file_name() == "site-packages";
    let site = WalkDir::new(prefix.join("lib")).max_depth(2).sort_by_file_name().into_iter().flatten().find(is_site)?;
    let files = WalkDir::new(site.path()).follow_links(true).sort_by_file_name().into_iter();
    for entry in files.filter_entry(|entry| entry.file_name() != "__pycache__") {
        let entry = entry.ok().filter(|entry| !entry.file_name().to_string_lossy().starts_with("__editable__"))?;
        let metadata = entry.metadata().ok()?;
        if metadata.is_file() {
            digest.update(format!("{} {:?} {:?}", entry.path().display(), metadata.len(), metadata.modified().ok()));
        }
    }
    Some(())
}
