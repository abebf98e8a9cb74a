//! Turns what `-f` names into objects: plain manifests, a package, or a folder that `helm` or `kustomize` renders.

mod archive;
mod component;
mod file;
mod installed;
mod kube_version;
mod load;
mod resolve;
mod template;
mod tools;
mod tree;
mod values;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use crate::error::{Error, ErrorKind};
use crate::manifest::{self, GroupKind, Input, Object, split_api_version};
use crate::report::Reporter;

pub use file::{FILE_NAME, PackageFile};
pub use installed::{Installed, Setting, ValueChange};
pub use load::Loaded;
pub use resolve::Choices;
pub use tree::{Tree, is_archive, is_package};
pub use values::Layer;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const CHART: &str = "Chart.yaml";

#[derive(Clone, Default)]
pub struct Sources {
    pub paths: Vec<PathBuf>,
    /// The plugin directory. If it lies within an input, its test cases are still not manifests.
    pub plugins: Option<PathBuf>,
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub values: Vec<PathBuf>,
    pub sets: Vec<String>,
    pub kube_version: Option<String>,
    /// Each as `group/version`, or `group/version/Kind`.
    pub api_versions: Vec<String>,
}

impl Sources {
    fn release_name(&self) -> &str {
        self.release.as_deref().unwrap_or("release-name")
    }

    pub fn namespace_name(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    pub fn has_chart(&self) -> bool {
        self.paths.iter().any(|path| is_chart(path))
    }

    /// This blocks while a tool runs.
    pub fn read(&self, reporter: &Reporter) -> Result<Vec<Object>> {
        let has_values = !self.values.is_empty() || !self.sets.is_empty();
        ensure!(
            !has_values || self.has_chart(),
            "`--values` and `--set` are for a chart or a package, and the input has none"
        );
        let mut inputs = Vec::new();
        for path in &self.paths {
            if is_chart(path) {
                inputs.push(tools::helm(path, self, reporter)?);
            } else if is_kustomization(path) {
                inputs.push(tools::kustomize(path, reporter)?);
            } else {
                inputs.extend(self.files_under(path, reporter)?.into_iter().map(Input::File));
            }
        }
        manifest::read_inputs(inputs, reporter)
    }

    fn files_under(&self, path: &Path, reporter: &Reporter) -> Result<Vec<PathBuf>> {
        let files = manifest::files_under(path, self.plugins.as_deref())?;
        let template = walkdir::WalkDir::new(path)
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path)
            .find(|file| file.to_string_lossy().ends_with("ml.j2"));
        let is_misnamed = |file: &&PathBuf| {
            file.ends_with("package.yml") && std::fs::read_to_string(file).is_ok_and(|text| text.contains("weft.dev/"))
        };
        if let Some(file) = files.iter().find(is_misnamed) {
            bail!(
                Error::invalid(format!("{} would be ignored", file.display()))
                    .advise(format!("rename it to {FILE_NAME}"))
            );
        }
        let is_marker = |file: &&PathBuf| {
            KUSTOMIZATIONS.iter().chain([&CHART]).any(|name| file.ends_with(name)) || is_package(file)
        };
        match files.iter().find(is_marker) {
            Some(marker) => bail!(
                Error::invalid(format!("{} is not a manifest", marker.display()))
                    .advise("give its folder to `-f` by itself, and that is rendered")
            ),
            None => match template {
                Some(template) if template == path => {
                    bail!(Error::invalid(format!("{} is a template", path.display())).advise("give `-f` its package"))
                }
                template => {
                    template.iter().for_each(|file| {
                        reporter.warn(format!("{} is left out: only a package has templates", file.display()))
                    });
                    Ok(files)
                }
            },
        }
    }
}

/// Whether a component's folder gives this file's objects.
pub fn is_manifest_or_template(file: &Path) -> bool {
    manifest::is_manifest(file.to_string_lossy().to_lowercase().trim_end_matches(".j2").as_ref())
}

fn is_chart(path: &Path) -> bool {
    path.join(CHART).is_file()
}

fn is_kustomization(path: &Path) -> bool {
    KUSTOMIZATIONS.iter().any(|name| path.join(name).is_file())
}

/// The kind and the version in `GROUP/VERSION/KIND`, or in `v1/KIND`.
pub fn split_api(api: &str) -> Option<(GroupKind, &str)> {
    let (api_version, kind) = api.rsplit_once('/')?;
    let (group, version) = split_api_version(api_version);
    let is_valid = version.starts_with('v') && !version.contains(['.', '/']) && kind.starts_with(char::is_uppercase);
    is_valid.then(|| (GroupKind::new(group, kind), version))
}

/// Fails with every problem at once.
fn report_all(mut problems: Vec<Error>) -> Result<()> {
    match problems.len() {
        0 => Ok(()),
        1 => bail!(problems.remove(0).or_kind(ErrorKind::Invalid)),
        count => bail!(problems.into_iter().fold(Error::invalid(format!("{count} problems")), Error::followed_by)),
    }
}
