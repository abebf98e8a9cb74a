//! Turns a plugin directory into an ordered list of steps.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::LoadOptions;
use super::code::Code;
use super::config::suggest;
use super::file::{PipelineFile, StepSpec};
use super::standard::{self, LATER_STEPS, LIVE_STEPS, MARKING_STEPS};
use super::step::{Phase, Place, Step};
use crate::error::{Error, Switch};
use crate::manifest::ConfigFile;
use crate::plugin::{Language, builtin, not_built};
use crate::registry::{Address, Artifact, SCHEME};
use crate::report::Reporter;

pub const FILE_NAME: &str = "pipeline.yaml";

/// The plugins in a directory, by name.
#[derive(Default)]
struct Directory {
    path: PathBuf,
    plugins: BTreeMap<String, PathBuf>,
    /// The folders that have a plugin's source and no Wasm, by name.
    unbuilt: BTreeMap<String, PathBuf>,
    /// The folder that a step's path may not lead out of.
    root: Option<PathBuf>,
}

/// The steps of a plugin directory in run order, with the standard steps added. If `given` is set, it is used instead
/// of the directory's pipeline.yaml.
pub async fn steps(
    directory: Option<&Path>,
    given: Option<ConfigFile>,
    options: &LoadOptions,
    reporter: &Reporter,
) -> Result<Vec<Step>> {
    let found =
        Directory { root: options.root.clone(), ..directory.map(Directory::scan).transpose()?.unwrap_or_default() };
    let pipeline_file = found.path.join(FILE_NAME);
    let is_read = given.is_none() && directory.is_some() && pipeline_file.symlink_metadata().is_ok();
    let file = if is_read { Some(ConfigFile::read(&pipeline_file, reporter)?) } else { given };
    let (mut steps, without) = if let Some(file) = &file {
        found.listed_steps(file, options, reporter).await?
    } else {
        let steps = found.all_steps(reporter)?;
        ensure!(
            directory.is_none() || !found.plugins.is_empty(),
            Error::invalid(format!("{} holds no plugin and no {FILE_NAME}", found.path.display()))
                .advise("a plugin is a file NAME.wasm or NAME/NAME.wasm")
        );
        (steps, Vec::new())
    };
    for name in MARKING_STEPS.iter().chain(&LIVE_STEPS) {
        if !without.iter().any(|left_out| left_out == name) && !steps.iter().any(|step| step.plugin == *name) {
            steps.push(found.plain_step(name)?);
        }
    }
    let mut names = HashSet::new();
    if let Some(repeated) = steps.iter().find(|step| !names.insert(&step.name)) {
        bail!(
            Error::invalid(format!("{}: two steps are called `{}`", pipeline_file.display(), repeated.name))
                .advise("give one of them a `name`")
        );
    }
    for name in LATER_STEPS {
        if !without.iter().any(|left_out| left_out == name)
            && !steps.iter().any(|step| standard::stands_in_for(step, name))
        {
            steps.push(standard::step(name)?);
        }
    }
    standard::sort(&mut steps);
    for (name, path) in &found.plugins {
        let is_run = |step: &Step| step.code.path().is_some_and(|used| is_same_file(used, path));
        if !steps.iter().any(is_run) && !without.contains(name) {
            reporter.warn(format!("{} is not listed in {FILE_NAME}, so it does not run", path.display()));
        }
    }
    Ok(steps)
}

/// The steps of a package's plugin directory. A package cannot remove or replace the standard steps, or configure a
/// live step.
pub async fn package_steps(
    directory: &Path,
    package: &str,
    allow_grants: bool,
    options: &LoadOptions,
    reporter: &Reporter,
) -> Result<Vec<Step>> {
    let (found, file) =
        (Directory { root: options.root.clone(), ..Directory::scan(directory)? }, directory.join(FILE_NAME));
    let (mut steps, without) = match file.exists() {
        true => found.listed_steps(&ConfigFile::read(&file, reporter)?, options, reporter).await?,
        false => (found.all_steps(reporter)?, Vec::new()),
    };
    ensure!(without.is_empty(), "a package cannot use `without`: the standard steps are the user's");
    for step in &mut steps {
        let name = &step.plugin;
        ensure!(
            step.code.path().is_none() || builtin::find(name).is_none() || standard::yields_its_name(name),
            Error::invalid(format!("a package cannot replace the built-in `{name}`")).advise("rename its plugin")
        );
        ensure!(
            !standard::is_core_live_step(step),
            "a package cannot configure `{name}`, which runs once on everything"
        );
        ensure!(
            step.phase != Phase::Live,
            Error::invalid(format!("a package cannot have the live step `{}`", step.name))
                .advise("put it in the user's pipeline")
        );
        step.name = format!("{package}/{}", step.name).into();
        if !allow_grants && step.allow.confine() {
            reporter.warn(format!(
                "step `{}` has `read` or `secrets` grants, which count only with `{}`",
                step.name,
                reporter.wording().switch(Switch::AllowPackageGrants)
            ));
        }
    }
    Ok(steps)
}

/// The name under which a package's archive holds the plugin at an address.
pub fn vendored_name(address: &str) -> String {
    format!("{}.wasm", hex::encode(Sha256::digest(address)))
}

/// A step by itself, whose plugin is looked for in `directory` and among the built-in ones.
pub fn lone_step(directory: Option<&Path>, spec: StepSpec, place: Place) -> Result<Step> {
    let step = directory.map(Directory::scan).transpose()?.unwrap_or_default().step(spec, place)?;
    Ok(step.alone(step.select.clone()))
}

/// The names of the plugins in a directory.
pub fn plugins_in(directory: &Path) -> Result<Vec<String>> {
    Ok(Directory::scan(directory)?.plugins.into_keys().collect())
}

impl Directory {
    fn scan(path: &Path) -> Result<Self> {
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
        unbuilt.retain(|name, _| !plugins.contains_key(name));
        Ok(Self { path: path.into(), plugins, unbuilt, root: None })
    }

    /// With no pipeline.yaml, every plugin runs.
    fn all_steps(&self, reporter: &Reporter) -> Result<Vec<Step>> {
        for folder in self.unbuilt.values() {
            reporter.warn(format!("a plugin does not run: {}", not_built(folder)));
        }
        self.plugins.keys().map(|name| self.plain_step(name)).collect()
    }

    async fn listed_steps(
        &self,
        file: &ConfigFile,
        options: &LoadOptions,
        reporter: &Reporter,
    ) -> Result<(Vec<Step>, Vec<String>)> {
        let PipelineFile { without, steps: specs, .. } = file.deserialize()?;
        let without = without.unwrap_or_default();
        if let Some((index, name)) =
            without.iter().enumerate().find(|(_, name)| !standard::names().any(|known| known == *name))
        {
            let problem = format!("`{name}` is not a standard step{}", suggest(name, standard::names()));
            return Err(file.origin.error_at(&format!("/without/{index}"), problem));
        }
        let mut steps: Vec<Step> = Vec::new();
        let load = async |(index, spec): (usize, StepSpec)| {
            let place = Place(Some((file.origin.clone(), format!("/steps/{index}"))));
            if let Some(limit) = options.max_memory.filter(|limit| spec.memory > Some(*limit)) {
                return Err(place.error("/memory", format!("a step may have at most {} MiB here", limit >> 20)));
            }
            let step = match spec.plugin.starts_with(SCHEME) {
                true => pulled_step(spec, place.clone(), options, reporter).await,
                false => self.step(spec, place.clone()),
            };
            step.map(|step| (step, place))
        };
        let loads: Vec<_> = specs.unwrap_or_default().into_iter().enumerate().map(load).collect();
        for loaded in join_all(loads).await {
            let (mut step, place) = loaded?;
            if standard::is_core_live_step(&step) {
                let name = &step.plugin;
                if without.contains(name) || steps.iter().any(|earlier| earlier.plugin == *name) {
                    return Err(place
                        .error("/plugin", format!("`{name}` runs once, so name it once: in `steps` or in `without`")));
                }
                if step.select.take().is_some() {
                    reporter.warn(format!(
                        "{}: `{name}` always runs on every object, so its `select` is ignored",
                        file.origin
                    ));
                }
            }
            steps.push(step);
        }
        Ok((steps, without))
    }

    fn plain_step(&self, name: &str) -> Result<Step> {
        let code = self.find(name, &Value::Null).with_context(|| format!("this Weft has no plugin `{name}`"))??;
        let phase = standard::phase_of(name, &code);
        Step::new(name, code, phase, StepSpec::default(), Place::default())
    }

    fn step(&self, spec: StepSpec, place: Place) -> Result<Step> {
        let reference = spec.plugin.as_str();
        if reference.contains("://") {
            return Err(
                place.error("/plugin", "only a pipeline can download a plugin, and only from an `oci://` address")
            );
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
            (
                reference.to_string(),
                self.find(reference, spec.config.as_ref().unwrap_or(&Value::Null)).ok_or_else(unknown)?,
            )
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

/// The plugin at an address, and whether anything but its tag says what its bytes are.
pub(super) async fn pulled_code(address: &str, sha256: Option<&str>, options: &LoadOptions) -> Result<(Code, bool)> {
    let address = Address::parse(address)?;
    let vendored =
        options.vendored.as_ref().and_then(|folder| fs::read(folder.join(vendored_name(&address.to_string()))).ok());
    let is_pinned = sha256.is_some() || address.has_digest() || vendored.is_some();
    let wasm = match vendored {
        Some(wasm) => wasm,
        None => options.registry().pull(&address, Artifact::Plugin, sha256).await?,
    };
    Ok((Code::File(address.to_string().into(), wasm.into()), is_pinned))
}

async fn pulled_step(spec: StepSpec, place: Place, options: &LoadOptions, reporter: &Reporter) -> Result<Step> {
    let blame = |error: anyhow::Error| place.error("/plugin", error);
    let address = Address::parse(&spec.plugin).map_err(blame)?;
    let (code, is_pinned) = pulled_code(&spec.plugin, spec.sha256.as_deref(), options).await.map_err(blame)?;
    let step = new_step(address.name(), code, spec, place)?;
    if !is_pinned {
        reporter.warn(format!("{address} is not pinned, so whoever can push there decides what runs; give its step this line:\n  sha256: {}", step.sha256));
    }
    Ok(step)
}

fn new_step(name: &str, code: Code, spec: StepSpec, place: Place) -> Result<Step> {
    let phase = match (standard::phase_of(name, &code), spec.is_final == Some(true), spec.is_live) {
        (Phase::Live, true, _) => {
            return Err(place.error("/final", format!("`{name}` edits objects, so it cannot be final")));
        }
        (_, true, Some(true)) => return Err(place.error("/live", "a final step is read-only, so it cannot be live")),
        (Phase::Live, _, Some(false)) => return Err(place.error("/live", format!("`{name}` is always a live step"))),
        (Phase::Readiness | Phase::Review, _, Some(true)) => {
            return Err(place.error("/live", format!("`{name}` edits no object, so it cannot be live")));
        }
        (Phase::Ordinary, true, _) => Phase::Final,
        (Phase::Ordinary, _, Some(true)) => Phase::Live,
        (usual, ..) => usual,
    };
    Step::new(name, code, phase, spec, place)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
