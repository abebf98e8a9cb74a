//! Which plugins have to be built again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use walkdir::DirEntry;

use crate::plugin::Language;
use crate::plugin::sources::{Sources, check_is_current, files, folder_of};

/// For Wasm that something other than `weft plugin build` has made. Only its time can tell.
pub fn is_older_than_its_source(file: &Path, wasm: &[u8]) -> bool {
    let folder = folder_of(file);
    let Some(language) = Language::of(folder).filter(|_| Sources::in_wasm(wasm).is_none()) else { return false };
    // A Git checkout writes both files at about the same time.
    let lead = modified(&folder.join(language.source()))
        .zip(modified(file))
        .and_then(|(source, built)| source.duration_since(built).ok());
    lead.is_some_and(|lead| lead.as_secs() >= 1)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

/// Changes whenever a source or a test case under the folder is saved, added or removed.
pub fn state(folder: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let is_output = |entry: &DirEntry| {
        [".wasm", ".lock"].iter().any(|ending| entry.file_name().to_string_lossy().ends_with(ending))
    };
    files(folder).filter(|entry| !is_output(entry)).map(|entry| (entry.path().into(), modified(entry.path()))).collect()
}

/// The folders under `root` whose plugin has not been built from what they hold now.
pub fn to_build(root: &Path) -> Result<Vec<PathBuf>> {
    let mut folders: Vec<PathBuf> = Vec::new();
    let mut parents: Vec<PathBuf> = files(root).filter_map(|entry| entry.path().parent().map(Into::into)).collect();
    parents.sort();
    for folder in parents.into_iter().filter(|folder| Language::of(folder).is_some() && folder.join("tests").is_dir()) {
        if !folders.iter().any(|outer| folder.starts_with(outer)) {
            folders.push(folder);
        }
    }
    let mut stale = Vec::new();
    for folder in folders {
        let file = super::build::output_of(&folder)?;
        if !fs::read(&file)
            .is_ok_and(|wasm| check_is_current(&file, &wasm).is_ok() && !is_older_than_its_source(&file, &wasm))
        {
            stale.push(folder);
        }
    }
    Ok(stale)
}
