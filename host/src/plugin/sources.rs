//! Whether a plugin's Wasm was built from the files that lie beside it now.
//!
//! `build` writes each file's hash into a custom section of the Wasm. Times of modification would not survive Git.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::{Language, sections};
use crate::error::Error;

const SECTION: &str = "weft:sources";
/// The format of that section. One of another version counts as absent.
const VERSION: u32 = 1;
/// Prose, results, and what a package manager rewrites by itself.
const NO_SOURCES: [&str; 6] = [".md", ".wasm", ".lock", "-lock.json", "LICENSE", "pipeline.yaml"];

/// The files under a folder, without what is hidden, installed or built.
pub fn files(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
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

    #[cfg(feature = "authoring")]
    pub fn append_to(&self, wasm: &mut Vec<u8>) -> anyhow::Result<()> {
        sections::append(wasm, SECTION, &serde_json::to_vec(self)?);
        Ok(())
    }

    pub fn in_wasm(wasm: &[u8]) -> Option<Self> {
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

/// The folder that a plugin's file lies in.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Fails if `wasm` is known to be built from other sources than those beside its `file`. A source that is missing does not
/// count, since a plugin may be handed on with its cases alone.
pub fn check_is_current(file: &Path, wasm: &[u8]) -> Result<(), Error> {
    let folder = folder_of(file);
    let Some((language, Sources { files, .. })) = Language::of(folder).zip(Sources::in_wasm(wasm)) else {
        return Ok(());
    };
    let has_changed = |name: &&String| hash(&folder.join(name)).is_some_and(|now| now != files[*name]);
    // These compile a new file, although no other file names it.
    let ending = match language {
        Language::Go | Language::GoCommand => Some(".go"),
        Language::C => Some(".c"),
        _ => None,
    };
    let new_file =
        || ending.and_then(|ending| own_files(folder).find(|name| name.ends_with(ending) && !files.contains_key(name)));
    let Some(name) = files.keys().find(has_changed).cloned().or_else(new_file) else { return Ok(()) };
    let problem = format!("{} has changed since {} was built", folder.join(name).display(), file.display());
    Err(Error::invalid(problem).advise(format!("run `weft plugin build {}`", folder.display())))
}
