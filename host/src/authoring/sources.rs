//! Whether a plugin's Wasm was built from the files that lie beside it now.
//!
//! `build` writes each file's hash into a custom section of the Wasm. Times of modification would not survive Git.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::plugin::{Language, sections};

const SECTION: &str = "weft:sources";
/// The format of that section. One of another version counts as absent.
const VERSION: u32 = 1;
/// Prose, results, and what a package manager rewrites by itself.
const NO_SOURCES: [&str; 6] = [".md", ".wasm", ".lock", "-lock.json", "LICENSE", "pipeline.yaml"];
/// A new file with one of these endings is compiled, although no other file names it.
const COMPILED_UNASKED: [&str; 2] = [".go", ".c"];

/// The files under a folder, without what is hidden, installed or built.
fn files(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_made = ["node_modules", "__pycache__", "target", "typings", "zig-out"].contains(&&*name)
            || entry.path().join("pyvenv.cfg").exists();
        entry.depth() == 0 || !name.starts_with('.') && !is_made
    };
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    entries.filter_entry(is_own).flatten().filter(|entry| entry.file_type().is_file())
}

/// The paths, from `folder`, of what a plugin may be built from.
pub fn own_files(folder: &Path) -> impl Iterator<Item = String> {
    files(folder)
        .filter_map(move |entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.replace('\\', "/")))
        .filter(|name| !name.starts_with("tests/") && !NO_SOURCES.iter().any(|ending| name.ends_with(ending)))
}

/// It is the same for a checkout with Windows' line ends.
fn hash(file: &Path) -> Option<String> {
    let mut bytes = fs::read(file.is_file().then_some(file)?).ok()?;
    bytes.retain(|byte| *byte != b'\r');
    Some(hex::encode(&Sha256::digest(bytes)[..8]))
}

/// What a build was made from.
#[derive(Serialize, Deserialize)]
pub struct Sources {
    version: u32,
    /// Hashes, by the path from the plugin's folder.
    files: BTreeMap<String, String>,
    /// A digest of all else that the build depends on, if that is known.
    pub setting: Option<String>,
}

impl Sources {
    pub fn read(folder: &Path) -> Self {
        let mut sources = Self { version: VERSION, files: BTreeMap::new(), setting: None };
        sources.add(folder, own_files(folder));
        sources
    }

    pub fn add(&mut self, folder: &Path, names: impl Iterator<Item = String>) {
        for name in names {
            if !self.files.contains_key(&name) {
                self.files.extend(hash(&folder.join(&name)).map(|hash| (name, hash)));
            }
        }
    }

    pub fn append_to(&self, wasm: &mut Vec<u8>) -> Result<()> {
        sections::append(wasm, SECTION, &serde_json::to_vec(self)?);
        Ok(())
    }

    fn in_wasm(wasm: &[u8]) -> Option<Self> {
        serde_json::from_slice(sections::find(wasm, SECTION)?).ok().filter(|sources: &Self| sources.version == VERSION)
    }

    /// Whether a build now would be made from just what `wasm` was made from.
    pub fn are_those_of(&self, wasm: &[u8], folder: &Path) -> bool {
        Self::in_wasm(wasm).is_some_and(|built| {
            self.setting.is_some()
                && self.setting == built.setting
                && self.files.keys().all(|name| built.files.contains_key(name))
                && built.files.iter().all(|(name, built)| hash(&folder.join(name)).as_ref() == Some(built))
        })
    }
}

pub enum Freshness {
    Fresh,
    /// This file has changed since the build.
    Stale(PathBuf),
    /// Something other than `weft plugin build` made the Wasm, and it is older than its main source.
    Doubtful,
}

/// A source that is missing does not count, since a plugin may be handed on with its cases alone.
pub fn freshness(file: &Path, wasm: &[u8]) -> Freshness {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let Some(language) = Language::of(folder) else { return Freshness::Fresh };
    if let Some(Sources { files, .. }) = Sources::in_wasm(wasm) {
        let has_changed = |name: &&String| hash(&folder.join(name)).is_some_and(|now| now != files[*name]);
        let is_new = |name: &String| {
            COMPILED_UNASKED.iter().any(|ending| name.ends_with(ending) && language.source().ends_with(ending))
                && !files.contains_key(name)
        };
        let changed = files.keys().find(has_changed).cloned().or_else(|| own_files(folder).find(is_new));
        return changed.map_or(Freshness::Fresh, |name| Freshness::Stale(folder.join(name)));
    }
    // A Git checkout writes both files at about the same time.
    let lead = modified(&folder.join(language.source()))
        .zip(modified(file))
        .and_then(|(source, built)| source.duration_since(built).ok());
    if lead.is_some_and(|lead| lead.as_secs() >= 1) { Freshness::Doubtful } else { Freshness::Fresh }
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
        if !fs::read(&file).is_ok_and(|wasm| matches!(freshness(&file, &wasm), Freshness::Fresh)) {
            stale.push(folder);
        }
    }
    Ok(stale)
}
