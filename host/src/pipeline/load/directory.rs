//! The plugins of one directory, and the steps that name them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::FILE_NAME;
use crate::error::Error;
use crate::manifest::{ConfigFile, is_local, is_manifest};
use crate::pipeline::code::Code;
use crate::pipeline::{Phase, Place, Step, StepSpec, standard};
use crate::plugin::{Language, builtin, not_built};
use crate::report::Reporter;
use crate::suggest::suggest;

/// Where a plugin's own folder has Weft's library for its language.
const HELPER_FOLDERS: [&str; 2] = ["sdk", "weft"];

/// The plugins in a directory, by name.
#[derive(Default)]
pub struct Directory {
    pub path: PathBuf,
    pub plugins: BTreeMap<String, PathBuf>,
    /// The folders that have a plugin's source and no Wasm, by name.
    unbuilt: BTreeMap<String, PathBuf>,
    /// The folder that a step's path may not lead out of.
    pub root: Option<PathBuf>,
}

impl Directory {
    pub fn scan(path: &Path) -> Result<Self> {
        ensure!(
            !path.is_file(),
            Error::invalid(format!("{} is a file", path.display()))
                .advise("`--plugins` takes the directory that holds it")
        );
        let unreadable = || format!("cannot read the plugin directory {}", path.display());
        let (mut plugins, mut unbuilt) = (BTreeMap::new(), BTreeMap::new());
        for entry in fs::read_dir(path).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?.path();
            let file_name = entry.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let is_misnamed =
                file_name != FILE_NAME && [FILE_NAME, "pipeline.yml"].contains(&file_name.to_lowercase().as_str());
            ensure!(
                !is_misnamed,
                Error::invalid(format!("{} would be ignored", entry.display()))
                    .advise(format!("rename it to {FILE_NAME}"))
            );
            let nested = entry.join(format!("{file_name}.wasm"));
            let (name, file) = match file_name.strip_suffix(".wasm") {
                _ if file_name.starts_with('.') => continue,
                Some(name) if !entry.is_dir() => (name.to_string(), entry),
                _ if nested.symlink_metadata().is_ok() => (file_name, nested),
                _ => {
                    if Language::of(&entry).is_some() {
                        unbuilt.insert(file_name, entry);
                    }
                    continue;
                }
            };
            if let Some(other) = plugins.insert(name.clone(), file.clone()) {
                bail!(
                    Error::invalid(format!("{} and {} are both the plugin `{name}`", other.display(), file.display()))
                        .advise("remove one")
                );
            }
        }
        let is_helper = |name: &str| HELPER_FOLDERS.contains(&name) && Language::of(path).is_some();
        unbuilt.retain(|name, _| !plugins.contains_key(name) && !is_helper(name));
        Ok(Self { path: path.into(), plugins, unbuilt, root: None })
    }

    /// With no pipeline.yaml, every plugin runs.
    pub fn all_steps(&self, reporter: &Reporter) -> Result<Vec<Step>> {
        for folder in self.unbuilt.values() {
            reporter.warn(format!("a plugin does not run: {}", not_built(folder)));
        }
        for file in self.misplaced_pipelines() {
            let (file, wanted) = (file.display(), self.path.join(FILE_NAME));
            reporter.warn(format!(
                "{file} is not read, so each plugin runs with no config; move it to {}",
                wanted.display()
            ));
        }
        self.plugins.keys().map(|name| self.plain_step(name)).collect()
    }

    /// The pipelines under another name, or in the folder of one of the plugins.
    fn misplaced_pipelines(&self) -> BTreeSet<PathBuf> {
        let own = fs::read_dir(&self.path).into_iter().flatten().flatten().map(|entry| entry.path());
        let nested = self.plugins.values().map(|file| file.with_file_name(FILE_NAME));
        let is_pipeline = |file: &PathBuf| {
            let read = || ConfigFile::read(file, &Reporter::default());
            is_manifest(file)
                && file.is_file()
                && read().is_ok_and(|file| is_local(&file.value) && file.value["kind"] == "Pipeline")
        };
        own.chain(nested).filter(is_pipeline).collect()
    }

    pub fn plain_step(&self, name: &str) -> Result<Step> {
        let code = self.find(name, &Value::Null).with_context(|| format!("this Weft has no plugin `{name}`"))??;
        let phase = standard::phase_of(name, &code);
        let mut step = Step::new(name, code, phase, StepSpec::default(), Place::default())?;
        step.directory = Some(self.path.clone());
        Ok(step)
    }

    pub fn step(&self, spec: StepSpec, place: Place) -> Result<Step> {
        let reference = spec.plugin.as_str();
        if reference.contains("://") {
            return Err(
                place.error("/plugin", "only a pipeline can download a plugin, and only from an `oci://` address")
            );
        }
        if spec.verify.is_some() {
            let problem = Error::invalid("only a plugin at an `oci://` address has a signature to verify");
            return Err(place.error("/verify", problem.advise("pin a file with `sha256`")));
        }
        let (name, code) = if reference.contains('/') || reference.ends_with(".wasm") {
            let path: PathBuf = self.path.join(reference).components().collect();
            (path.file_stem().unwrap_or_default().to_string_lossy().into_owned(), self.read(&path))
        } else {
            let known = self.plugins.keys().map(String::as_str).chain(builtin::names());
            let unknown = || match self.unbuilt.get(reference) {
                Some(folder) => place.error("/plugin", not_built(folder)),
                None => {
                    place.error("/plugin", format!("there is no plugin `{reference}`{}", suggest(reference, known)))
                }
            };
            (reference.to_string(), self.find(reference, &foreseen_config(&spec)).ok_or_else(unknown)?)
        };
        let code = code.map_err(|error| place.error("/plugin", error))?;
        new_step(&name, code, spec, place)
    }

    fn read(&self, path: &Path) -> Result<Code> {
        let is_inside = |root: &PathBuf| path.canonicalize().is_ok_and(|path| path.starts_with(root));
        ensure!(self.root.as_ref().is_none_or(is_inside), "there is no such file, or it lies outside the package");
        Code::read(path)
    }

    /// A file of the directory replaces the built-in plugin of its name.
    fn find(&self, name: &str, config: &Value) -> Option<Result<Code>> {
        match self.plugins.get(name) {
            Some(path) => Some(Code::read(path)),
            None if standard::yields_its_name(name) && self.unbuilt.contains_key(name) => None,
            None => standard::built_in(name, config).map(Ok),
        }
    }
}

/// Enough of the config to choose a built-in plugin's component, before any `configFrom` has been read.
fn foreseen_config(spec: &StepSpec) -> Value {
    let mut keys = spec.config_from.iter().flat_map(|paths| paths.keys());
    match keys.any(|key| key == "rules" || key.starts_with("/rules")) {
        true => json!({"rules": [{}]}),
        false => spec.config.clone().unwrap_or_default(),
    }
}

pub fn new_step(name: &str, code: Code, spec: StepSpec, place: Place) -> Result<Step> {
    let phase = match (standard::phase_of(name, &code), spec.is_final == Some(true), spec.is_live) {
        (Phase::Live, true, _) => {
            return Err(place.error("/final", format!("`{name}` edits objects, so it cannot be final")));
        }
        (_, true, Some(true)) => return Err(place.error("/live", "a final step is read-only, so it cannot be live")),
        (Phase::Live, _, Some(false)) => return Err(place.error("/live", format!("`{name}` is always a live step"))),
        (Phase::Final | Phase::Readiness | Phase::Review, _, Some(true)) => {
            return Err(place.error("/live", format!("`{name}` edits no object, so it cannot be live")));
        }
        (Phase::Ordinary, true, _) => Phase::Final,
        (Phase::Ordinary, _, Some(true)) => Phase::Live,
        (Phase::Final, ..) if spec.is_final == Some(false) => Phase::Ordinary,
        (usual, ..) => usual,
    };
    Step::new(name, code, phase, spec, place)
}
