//! Turns what `-f` names into objects: plain manifests, or a folder that the user's `helm` or `kustomize` renders.

mod tools;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::manifest::{self, Input, Object, Reporter};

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
    pub fn has_chart(&self) -> bool {
        self.paths.iter().any(|path| is_chart(path))
    }

    /// This blocks while a tool runs.
    pub fn read(&self, reporter: &Reporter) -> Result<Vec<Object>> {
        let has_values = !self.values.is_empty() || !self.sets.is_empty();
        ensure!(!has_values || self.has_chart(), "`--values` and `--set` are for a chart, and the input has none");
        let mut inputs = Vec::new();
        for path in &self.paths {
            if is_chart(path) {
                inputs.push(tools::helm(path, self, reporter)?);
            } else if KUSTOMIZATIONS.iter().any(|name| path.join(name).is_file()) {
                inputs.push(tools::kustomize(path, reporter)?);
            } else {
                inputs.extend(self.files_under(path)?.into_iter().map(Input::File));
            }
        }
        manifest::read_inputs(inputs, reporter)
    }

    fn files_under(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let files = manifest::files_under(path, self.plugins.as_deref())?;
        let is_marker = |file: &&PathBuf| KUSTOMIZATIONS.iter().chain([&CHART]).any(|name| file.ends_with(name));
        match files.iter().find(is_marker) {
            Some(marker) => anyhow::bail!(
                "{} is not a manifest\n help: give its folder to `-f` by itself, and that is rendered",
                marker.display()
            ),
            None => Ok(files),
        }
    }
}

fn is_chart(path: &Path) -> bool {
    path.join(CHART).is_file()
}
