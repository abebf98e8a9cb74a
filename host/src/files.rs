//! Writes a file whole or not at all.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub const PRIVATE: u32 = 0o600;
pub const SHARED: u32 = 0o644;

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

/// Where a file goes, given the user's choice of a file or a folder.
pub fn destination(chosen: Option<PathBuf>, name: &str) -> PathBuf {
    chosen.map_or_else(|| name.into(), |chosen| if chosen.is_dir() { chosen.join(name) } else { chosen })
}
