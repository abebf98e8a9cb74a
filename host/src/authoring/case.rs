//! Finds and reads test cases. A case is a folder with `input.yaml`, and it tests one plugin or a whole pipeline.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use super::plugin_file;
use crate::error::Error;
use crate::manifest::{self, ConfigFile, Object};
use crate::pipeline::{self, Live, Place, RunOptions, Select, Step, StepSpec, byte_count, duration};
use crate::plugin::Allow;
use crate::report::Reporter;

pub const INPUT: &str = "input.yaml";
pub const EXPECTED: &str = "expected.yaml";
pub const ERROR: &str = "error.txt";
pub const WARNINGS: &str = "warnings.txt";
const LIVE: &str = "live.yaml";
const STEP: &str = "step.yaml";

/// How a test case runs its plugin.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "step.yaml")]
pub struct CaseFile {
    /// A built-in, or a path from this folder. By default, the nearest plugin or pipeline above it.
    plugin: Option<String>,
    /// The plugin's own settings.
    config: Option<Value>,
    select: Option<Select>,
    allow: Option<Allow>,
    /// How long it may run: `30s` by default.
    #[serde(default, deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    timeout: Option<Duration>,
    /// How much memory it may use: `256Mi` by default.
    #[serde(default, deserialize_with = "byte_count")]
    #[schemars(with = "Option<String>")]
    memory: Option<usize>,
    /// The namespace of objects that name none.
    namespace: Option<String>,
    /// The name of the release.
    release: Option<String>,
    /// The version of the release.
    version: Option<String>,
}

pub struct Case {
    pub folder: PathBuf,
    file: CaseFile,
    place: Place,
}

/// What a case runs.
pub enum Tested {
    /// One plugin, without the standard steps.
    Plugin(Box<Step>),
    Pipeline(PathBuf),
}

/// The test cases under `root`, in name order. A folder with an expected result but no input is included, so that it
/// fails instead of being skipped.
pub fn find(root: &Path) -> Result<Vec<PathBuf>> {
    let is_source = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_built = name == "node_modules" || entry.path().join("CACHEDIR.TAG").exists();
        entry.depth() == 0 || !name.starts_with('.') && !is_built
    };
    let mut folders = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_source) {
        let folder = entry.with_context(|| format!("cannot read {}", root.display()))?.into_path();
        if [INPUT, "input.yml", EXPECTED, ERROR].iter().any(|file| folder.join(file).is_file()) {
            folders.push(folder);
        }
    }
    Ok(folders)
}

impl Case {
    pub fn read(folder: &Path, reporter: &Reporter) -> Result<Self> {
        for name in [INPUT, EXPECTED, LIVE, STEP] {
            let misnamed = folder.join(name).with_extension("yml");
            ensure!(
                !misnamed.exists(),
                Error::invalid(format!("{} would be ignored", misnamed.display()))
                    .advise(format!("rename it to {name}"))
            );
        }
        let mut case = Self { folder: folder.into(), file: CaseFile::default(), place: Place::default() };
        if folder.join(STEP).exists() {
            let file = ConfigFile::read(&folder.join(STEP), reporter)?;
            (case.file, case.place) = (file.deserialize()?, Place(Some((file.origin, String::new()))));
        }
        Ok(case)
    }

    pub fn input(&self, reporter: &Reporter) -> Result<Vec<Object>> {
        manifest::read(&[self.folder.join(INPUT)], reporter)
    }

    pub fn options(&self, reporter: &Reporter) -> Result<RunOptions> {
        let (CaseFile { release, namespace, version, .. }, live) = (&self.file, self.folder.join(LIVE));
        let live = live.exists().then(|| Live::from_files(&[live], namespace.as_deref(), reporter)).transpose()?;
        Ok(RunOptions {
            release: release.clone(),
            namespace: namespace.clone(),
            version: version.clone(),
            live,
            unmanaged: false,
        })
    }

    /// Decides what the case runs. The `plugin` in its step.yaml comes first, then `chosen` (from `--plugin`), and then
    /// the nearest plugin or pipeline above the case.
    pub fn tested(&self, chosen: Option<&Path>) -> Result<Tested> {
        if let Some(plugin) = &self.file.plugin {
            return self.step(Some(&self.folder), plugin.clone());
        }
        let found = chosen.map_or_else(|| self.nearest(), |chosen| Ok(chosen.into()))?;
        match plugin_file(&found)? {
            Some(file) if file.exists() => self.step(None, Path::new(".").join(file).display().to_string()),
            Some(name) => self.step(None, name.display().to_string()),
            None => {
                let CaseFile { config, select, allow, timeout, memory, .. } = &self.file;
                if config.is_some() || select.is_some() || allow.is_some() || timeout.is_some() || memory.is_some() {
                    let problem = Error::invalid(format!(
                        "this case runs the whole pipeline of {}, whose steps have their own settings",
                        found.display()
                    ))
                    .advise("name a `plugin` to test it alone");
                    return Err(self.place.error("", problem));
                }
                Ok(Tested::Pipeline(found))
            }
        }
    }

    fn step(&self, directory: Option<&Path>, plugin: String) -> Result<Tested> {
        let CaseFile { config, select, allow, timeout, memory, .. } = &self.file;
        let spec = StepSpec {
            plugin,
            config: config.clone(),
            select: select.clone(),
            allow: allow.clone(),
            timeout: *timeout,
            memory: *memory,
            ..StepSpec::default()
        };
        Ok(Tested::Plugin(pipeline::lone_step(directory, spec, self.place.clone())?.into()))
    }

    /// The nearest folder, from the case upwards, that is a plugin's or holds a pipeline or a plugin file.
    fn nearest(&self) -> Result<PathBuf> {
        let here = std::env::current_dir()?.canonicalize()?;
        for folder in self.folder.canonicalize()?.ancestors() {
            let folder = folder
                .strip_prefix(&here)
                .map_or(folder.into(), |relative| Path::new(".").join(relative).components().collect::<PathBuf>());
            let folder = folder.strip_prefix(".").ok().filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(&folder);
            if folder.join(pipeline::FILE_NAME).exists() || crate::plugin::Language::of(folder).is_some() {
                return Ok(folder.into());
            }
            match pipeline::plugins_in(folder).unwrap_or_default().as_slice() {
                [] => {}
                [only] if folder.join(format!("{only}.wasm")).is_file() => {
                    return Ok(folder.join(format!("{only}.wasm")));
                }
                _ => return Ok(folder.into()),
            }
        }
        bail!(
            Error::invalid(format!("there is no plugin or pipeline.yaml above {}", self.folder.display()))
                .advise(format!("name a `plugin` in its {STEP}, or pass `--plugin`"))
        )
    }
}
