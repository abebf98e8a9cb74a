//! What a path turns out to be, and how each sort of source is read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use walkdir::WalkDir;

use super::chart::{self, Chart, Values};
use super::package::{FILE_NAME, Tree, is_package};
use super::tools::{self, CHART, KUSTOMIZATIONS, RenderOptions};
use crate::error::Error;
use crate::manifest::{self, Text};
use crate::pipeline::Footprint;
use crate::report::Reporter;

/// One part of an input.
#[derive(Clone)]
pub enum Source {
    /// A file, a directory of them, or `-` for standard input.
    Files(PathBuf),
    /// Manifests that the caller holds. `name` stands for them in messages.
    Bytes {
        name: String,
        bytes: Vec<u8>,
    },
    Chart(Chart),
    /// `label` stands for it in messages.
    Kustomization {
        folder: PathBuf,
        label: PathBuf,
    },
    /// A folder. Until it is fetched, also an archive or an `oci://` address, which may turn out to be a chart.
    Package(PathBuf),
    /// A package that the caller has fetched.
    FetchedPackage(Arc<Tree>),
}

impl Source {
    pub fn of(path: &Path) -> Self {
        if is_package(path) {
            Self::Package(path.into())
        } else if tools::is_chart(path) {
            Self::Chart(Chart::at(path))
        } else if tools::is_kustomization(path) {
            Self::Kustomization { folder: path.into(), label: path.into() }
        } else {
            Self::Files(path.into())
        }
    }

    /// The files that `-f` would read for a file or a folder.
    pub fn manifest_files(path: &Path, reporter: &Reporter) -> Result<Vec<PathBuf>> {
        files_under(path, &Footprint::default(), reporter)
    }

    pub fn is_package(&self) -> bool {
        matches!(self, Self::Package(_) | Self::FetchedPackage(_))
    }

    pub fn is_chart(&self) -> bool {
        matches!(self, Self::Chart(_))
    }

    /// Whether it has templates, which take values and see what the cluster has.
    pub fn is_templated(&self) -> bool {
        self.is_package() || self.is_chart()
    }

    /// Whether reading it waits for no pipe, program or registry.
    pub fn is_at_hand(&self) -> bool {
        match self {
            Self::Files(path) => path.is_file() || path.is_dir(),
            Self::Bytes { .. } => true,
            Self::Chart(_) | Self::Kustomization { .. } | Self::Package(_) | Self::FetchedPackage(_) => false,
        }
    }

    /// Its manifests; none for a package, which the loader resolves by itself. This blocks while a tool runs.
    ///
    /// If the `pipeline` lies within the source, its test cases and its config are still not manifests.
    pub fn texts(
        self,
        options: &RenderOptions,
        values: &Values,
        pipeline: &Footprint,
        reporter: &Reporter,
    ) -> Result<Vec<Text>> {
        Ok(match self {
            Self::Files(path) => files_under(&path, pipeline, reporter)?.into_iter().map(Text::File).collect(),
            Self::Bytes { name, bytes } => vec![Text::Bytes { name, bytes }],
            Self::Chart(found) => vec![chart::render(&found, values, options, reporter)?],
            Self::Kustomization { folder, label } => vec![tools::kustomize(&folder, &label, options, reporter)?],
            Self::Package(_) | Self::FetchedPackage(_) => Vec::new(),
        })
    }
}

/// The manifest files of a path. Files that belong to a package, a chart or a kustomization are pointed out.
fn files_under(path: &Path, pipeline: &Footprint, reporter: &Reporter) -> Result<Vec<PathBuf>> {
    let files = manifest::files_under(path, &pipeline.left_out_of(path, path, reporter))?;
    let is_misnamed = |file: &&PathBuf| {
        file.ends_with("package.yml") && std::fs::read_to_string(file).is_ok_and(|text| text.contains("weft.dev/"))
    };
    if let Some(file) = files.iter().find(is_misnamed) {
        bail!(
            Error::invalid(format!("{} would be ignored", file.display())).advise(format!("rename it to {FILE_NAME}"))
        );
    }
    let is_marker =
        |file: &&PathBuf| KUSTOMIZATIONS.iter().chain([&CHART]).any(|name| file.ends_with(name)) || is_package(file);
    if let Some(marker) = files.iter().find(is_marker) {
        let error = Error::invalid(format!("{} is not a manifest", marker.display()));
        bail!(error.advise("make its own folder the input, and that is rendered"));
    }
    let mut all = WalkDir::new(path).into_iter().flatten().map(walkdir::DirEntry::into_path);
    if let Some(template) = all.find(|file| file.to_string_lossy().ends_with("ml.j2")) {
        ensure!(
            template != path,
            Error::invalid(format!("{} is a template", path.display())).advise("make its package the input")
        );
        reporter.warn(format!("{} is left out: only a package has templates", template.display()));
    }
    Ok(files)
}
