//! Whether a plugin's Wasm was built from the files that lie beside it now.
//!
//! `build` writes each file's hash into a custom section of the Wasm. Times of modification would not survive Git.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::plugin::Language;

const SECTION: &[u8] = b"weft:sources";
/// Prose, results, and what a package manager rewrites by itself.
const NO_SOURCES: [&str; 6] = [".md", ".wasm", ".lock", "-lock.json", "LICENSE", "pipeline.yaml"];
const MAX_FILES: usize = 2000;

/// The files under a folder, without what is hidden, installed or built.
fn files(folder: &Path) -> impl Iterator<Item = DirEntry> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_made =
            ["node_modules", "__pycache__", "target"].contains(&&*name) || entry.path().join("pyvenv.cfg").exists();
        entry.depth() == 0 || !name.starts_with('.') && !is_made
    };
    WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_own)
        .flatten()
        .filter(|entry| entry.file_type().is_file())
}

/// It is the same for a checkout with Windows' line ends.
fn hash(file: &Path) -> Option<String> {
    let mut bytes = fs::read(file).ok()?;
    bytes.retain(|byte| *byte != b'\r');
    Some(hex::encode(&Sha256::digest(bytes)[..8]))
}

/// The custom section to put at the end of the Wasm that is built from a folder.
pub fn section(folder: &Path) -> Result<Vec<u8>> {
    let source = |entry: DirEntry| {
        let name = entry.path().strip_prefix(folder).ok()?.to_str()?.replace('\\', "/");
        let is_source = !name.starts_with("tests/") && !NO_SOURCES.iter().any(|ending| name.ends_with(ending));
        Some((name, is_source.then(|| hash(entry.path()))??))
    };
    let hashes: BTreeMap<String, String> = files(folder).filter_map(source).take(MAX_FILES).collect();
    let listed = serde_json::to_vec(&hashes).context("cannot list the sources")?;
    let content = [&[SECTION.len() as u8][..], SECTION, &listed].concat();
    // Wasm's numbers have seven bits to a byte, and may be padded.
    let size = (0..5).map(|place| (content.len() >> (7 * place)) as u8 & 0x7f | if place < 4 { 0x80 } else { 0 });
    Ok([0].into_iter().chain(size).chain(content.iter().copied()).collect())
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
    let folder = file.parent().unwrap_or(Path::new("."));
    let Some(language) = Language::of(folder) else { return Freshness::Fresh };
    let listed = memchr::memmem::rfind(wasm, SECTION).map(|start| &wasm[start + SECTION.len()..]);
    if let Some(hashes) = listed.and_then(|json| serde_json::from_slice::<BTreeMap<String, String>>(json).ok()) {
        let listed =
            |entry: &DirEntry| hashes.get(&entry.path().strip_prefix(folder).ok()?.to_str()?.replace('\\', "/"));
        let changed =
            files(folder).find(|entry| listed(entry).is_some_and(|built| Some(built) != hash(entry.path()).as_ref()));
        return changed.map_or(Freshness::Fresh, |entry| Freshness::Stale(entry.into_path()));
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
