//! Packs and unpacks a package as a `.tgz`. Packing is reproducible. Unpacking limits the size and the number of files.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, EntryType, Header};
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use crate::error::Error;
use crate::input::tools::{is_chart, is_kustomization};

const MAX_BYTES: u64 = 512 << 20;
const MAX_ENTRIES: usize = 20_000;

/// The files that belong to a package's folder, by their paths within it. A link that leads outside it is an error.
pub fn files_of(folder: &Path) -> Result<Vec<PathBuf>> {
    let root = folder.canonicalize()?;
    let belongs = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let is_built = name == "node_modules" || name == "__pycache__" || entry.path().join("CACHEDIR.TAG").exists();
        // A chart or a kustomization can read hidden files, such as `.env`.
        let mut parents = entry.path().ancestors().skip(1).take(entry.depth());
        let is_read = entry.file_type().is_file() && parents.any(|parent| is_chart(parent) || is_kustomization(parent));
        entry.depth() == 0 || (!name.starts_with('.') || is_read) && !is_built
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(belongs) {
        let entry = entry?;
        let is_inside = !entry.path_is_symlink() || entry.path().canonicalize()?.starts_with(&root);
        ensure!(
            is_inside,
            Error::invalid(format!("{} is a link to a place outside its package", entry.path().display()))
                .advise("copy the file in")
        );
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(folder)?.into());
        }
        ensure!(
            files.len() <= MAX_ENTRIES,
            "{} has more than {MAX_ENTRIES} files, the limit for a package",
            folder.display()
        );
    }
    Ok(files)
}

/// Refuses files of these lengths if their archive would be past a limit.
pub fn check_size(lengths: impl Iterator<Item = u64> + Clone) -> Result<()> {
    // Allow 2 KiB a file for its tar header, a long name and padding.
    let size = lengths.clone().fold(0_u64, |size, length| size.saturating_add(length).saturating_add(2048));
    ensure!(size <= MAX_BYTES && lengths.count() <= MAX_ENTRIES, too_large());
    Ok(())
}

pub fn pack(files: &BTreeMap<PathBuf, Vec<u8>>) -> Result<Vec<u8>> {
    check_size(files.values().map(|bytes| bytes.len() as u64))?;
    let mut archive = Builder::new(GzEncoder::new(Vec::new(), Compression::new(6)));
    for (path, bytes) in files {
        let mut header = Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        archive.append_data(&mut header, path, bytes.as_slice())?;
    }
    Ok(archive.into_inner()?.finish()?)
}

pub fn unpack(packed: impl Read) -> Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("weft-package-").tempdir()?;
    let mut archive = Archive::new(GzDecoder::new(packed).take(MAX_BYTES));
    let damaged = "it is not a gzipped tar archive, or is cut short";
    let mut total = 0;
    for (number, entry) in archive.entries().context(damaged)?.enumerate() {
        let mut entry = entry.context(damaged)?;
        let path = entry.path()?.into_owned();
        total = entry.size().saturating_add(total);
        ensure!(total <= MAX_BYTES && number < MAX_ENTRIES, too_large());
        ensure!(
            path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)),
            "its entry {} lies outside it",
            path.display()
        );
        match entry.header().entry_type() {
            EntryType::Regular => {
                let target = folder.path().join(&path);
                target.parent().map_or(Ok(()), fs::create_dir_all)?;
                let copied = std::io::copy(&mut entry, &mut fs::File::create(target)?).context(damaged)?;
                ensure!(copied == entry.size(), damaged);
            }
            EntryType::Directory | EntryType::XGlobalHeader => {}
            _ => bail!(
                Error::invalid(format!("its entry {} is a link or a device", path.display()))
                    .advise("make the archive with `weft package pack`")
            ),
        }
    }
    // Reading to the end is what checks gzip's checksum.
    let mut rest = archive.into_inner();
    std::io::copy(&mut rest, &mut std::io::sink()).context(damaged)?;
    ensure!(rest.limit() > 0, too_large());
    Ok(folder)
}

fn too_large() -> String {
    format!("it holds more than {} MiB or {MAX_ENTRIES} files, the limit for a package", MAX_BYTES >> 20)
}
