//! Writes files whole or not at all, and keeps caches within bounds.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub const PRIVATE: u32 = 0o600;
pub const SHARED: u32 = 0o644;
const MAX_CACHE_BYTES: u64 = 512 << 20;

pub fn replace(path: &Path, bytes: &[u8], #[cfg_attr(not(unix), allow(unused))] mode: u32) -> io::Result<()> {
    // Renaming over `/dev/null` would replace the device.
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    let mut file = builder.tempfile_in(std::path::absolute(path)?.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

/// A temporary folder that only this user can read.
pub fn private_folder(prefix: &str) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(prefix).tempdir()
}

/// The path to write to. It is `chosen` if that names a file, `chosen/name` if it names a folder, and `name` if there
/// is no choice.
pub fn destination(chosen: Option<PathBuf>, name: &str) -> PathBuf {
    let is_folder = |path: &Path| path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator);
    chosen.map_or_else(|| name.into(), |chosen| if is_folder(&chosen) { chosen.join(name) } else { chosen })
}

/// Writes a cache entry that only this user can read, and then trims the cache. The file's name must start with a
/// SHA-256 in hexadecimal, or it is never trimmed.
pub fn keep_in_cache(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (mut builder, directory) = (fs::DirBuilder::new(), path.parent().unwrap_or(path));
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)?;
    replace(path, bytes, PRIVATE)?;
    trim(directory, MAX_CACHE_BYTES)
}

/// Removes the oldest entries until the rest fit.
fn trim(directory: &Path, max_bytes: u64) -> io::Result<()> {
    let mut entries: Vec<(SystemTime, u64, PathBuf)> = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path
            .file_name()
            .and_then(|name| name.as_encoded_bytes().get(..64))
            .is_some_and(|hash| hex::decode(hash).is_ok())
        {
            let metadata = path.metadata()?;
            entries.push((metadata.modified()?, metadata.len(), path));
        }
    }
    entries.sort();
    let mut total = 0;
    for (_, length, path) in entries.iter().rev() {
        total += length;
        if total > max_bytes {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

/// For a walk that leaves hidden files and folders out, unless it starts at one.
pub fn is_visible(entry: &walkdir::DirEntry) -> bool {
    entry.depth() == 0 || !is_hidden(entry.path())
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn trimming_removes_the_oldest_entries_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        let [old, middle, new] = ["a", "b", "c"].map(|digit| digit.repeat(64));
        for (age, name) in [(4, "notes.txt"), (3, &old), (2, &middle), (1, &new)] {
            let file = fs::File::create(directory.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age * 60)).unwrap();
        }
        trim(directory.path(), 25).unwrap();
        let mut left: Vec<_> =
            fs::read_dir(directory.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(left, [&middle, &new, "notes.txt"]);
    }
}
