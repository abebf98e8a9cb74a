//! The paths that `include` and `configFrom` name: where they lead, and how far they may.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::FILE_NAME;
use super::layer::{self, Layer};
use crate::error::Error;
use crate::files::is_visible;
use crate::manifest;
use crate::report::Reporter;

/// Where a path that a file in the folder `from` names leads. It exists, and lies within `root`.
pub fn follow(from: &Path, written: &str, root: Option<&Path>) -> Result<PathBuf> {
    ensure!(!written.is_empty(), Error::invalid("the path is empty"));
    ensure!(
        !written.contains("://"),
        Error::invalid(format!("`{written}` is an address, and Weft reads only files here")).advise("download it")
    );
    let joined = from.join(written);
    if let Some(root) = root {
        // A path that leaves the package and comes back would lead elsewhere once the package is unpacked.
        let stays = |within: &Path| !tidy(within).starts_with(Component::ParentDir);
        ensure!(Path::new(written).is_relative() && joined.strip_prefix(root).is_ok_and(stays), outside(written));
        ensure!(is_inside(&joined, root), outside(written));
    }
    let short = tidy(&joined);
    let found = joined.canonicalize().with_context(|| format!("cannot read {}", short.display()))?;
    // After a link, `..` is not the folder that holds the link.
    Ok(if short.canonicalize().is_ok_and(|short| short == found) { short } else { joined })
}

pub fn check_inside(path: &Path, root: Option<&Path>) -> Result<()> {
    ensure!(root.is_none_or(|root| is_inside(path, root)), outside(&path.display().to_string()));
    Ok(())
}

fn is_inside(path: &Path, root: &Path) -> bool {
    path.canonicalize().is_ok_and(|path| path.starts_with(root))
}

/// One message for both, so that a package cannot find out which files exist outside it.
fn outside(path: &str) -> Error {
    Error::invalid(format!("`{path}` does not exist, or lies outside the package"))
        .advise("a package can name only its own files, by relative paths")
}

/// Drops `.` and cancels `..`, without asking the file system.
fn tidy(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        match (part, parts.last()) {
            (Component::ParentDir, Some(Component::Normal(_))) => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".into() } else { parts.iter().collect() }
}

/// The folders and files that a pipeline is made of, by their canonical paths.
#[derive(Default)]
pub struct Footprint {
    directories: Vec<PathBuf>,
    /// What a `configFrom` names, after the directory of its step.
    config: Vec<(PathBuf, PathBuf)>,
}

impl Footprint {
    /// It loads no plugin. It also reports no mistake, since loading the pipeline does.
    pub fn of(directories: &[PathBuf], root: Option<&Path>) -> Self {
        let mut footprint = Self::default();
        footprint.directories.extend(directories.iter().flat_map(|directory| directory.canonicalize()));
        for layer in layer::gather(directories, None, root, &Reporter::default()).unwrap_or_default() {
            let Ok(directory) = layer.directory.path.canonicalize() else { continue };
            let steps = layer.listing.iter().flat_map(|listing| listing.file.steps.iter().flatten());
            for written in steps.flat_map(|step| step.config_from.iter().flat_map(|paths| paths.values())) {
                let found = follow(&directory, written, root).ok().and_then(|path| path.canonicalize().ok());
                footprint.config.extend(found.map(|path| (directory.clone(), path)));
            }
            footprint.directories.push(directory);
        }
        footprint
    }

    /// The canonical paths that are the pipeline's, and so no manifests, if a search of `folder` comes to them.
    ///
    /// A file that a step reads counts only if the folder holds the step's directory too. Otherwise it is a manifest
    /// that the step also reads, such as a policy, and leaving it out would prune its objects. `shown` is the
    /// folder's name in messages.
    pub fn left_out_of(&self, folder: &Path, shown: &Path, reporter: &Reporter) -> Vec<PathBuf> {
        let (Ok(whole), mut found) = (folder.canonicalize(), self.directories.clone()) else { return Vec::new() };
        let is_below = |path: &Path| path.starts_with(&whole) && path != whole;
        for (directory, path) in &self.config {
            let is_left_out = found.iter().any(|known| is_below(known) && path.starts_with(known));
            if is_left_out || !directory.starts_with(&whole) || !is_below(path) {
                continue;
            }
            if may_hold_objects(path) {
                let shown = tidy(&shown.join(path.strip_prefix(&whole).unwrap_or(path)));
                reporter.note(format!("{} is not read for manifests, since a `configFrom` names it", shown.display()));
            }
            found.push(path.clone());
        }
        found
    }
}

/// Every file that loading these directories reads, by an absolute path.
pub fn files_of(directories: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for Layer { directory, listing, .. } in layer::gather(directories, None, None, &Reporter::default())? {
        let mut named: Vec<PathBuf> = directory.plugins.into_values().collect();
        named.extend(listing.is_some().then(|| directory.path.join(FILE_NAME)));
        for step in listing.iter().flat_map(|listing| listing.file.steps.iter().flatten()) {
            let plugin = Some(&step.plugin).filter(|plugin| plugin.contains('/') || plugin.ends_with(".wasm"));
            let written = step.config_from.iter().flat_map(|paths| paths.values());
            let written = written.chain(step.verify.iter().flat_map(|verify| &verify.keys)).chain(plugin);
            named.extend(written.map(|path| directory.path.join(path)).filter(|path| path.exists()));
        }
        for entry in
            named.iter().flat_map(|path| WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_visible))
        {
            let entry = entry?;
            if entry.file_type().is_file() {
                files.insert(tidy(&std::path::absolute(entry.path())?));
            }
        }
    }
    Ok(files)
}

/// Whether a file, or any in a folder, starts as a manifest might.
fn may_hold_objects(path: &Path) -> bool {
    const START: u64 = 64 << 10;
    let names_a_version = |file: &PathBuf| {
        let mut start = Vec::new();
        let read = File::open(file).and_then(|file| file.take(START).read_to_end(&mut start));
        read.is_ok() && memchr::memmem::find(&start, b"apiVersion").is_some()
    };
    let files = manifest::files_under(path, &[]).unwrap_or_default();
    files.iter().filter(|file| file.is_file() && manifest::is_manifest(file)).any(names_a_version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tidy_path_keeps_only_the_steps_up_that_it_cannot_cancel() {
        for (path, expected) in [("a/../b", "b"), ("./a/./b/..", "a"), ("a/..", "."), ("a/../../a/b", "../a/b")] {
            assert_eq!(tidy(Path::new(path)), Path::new(expected));
        }
    }
}
