//! Compiled plugins, kept on disk. A damaged or unwritable cache costs only time.
//!
//! Wasmtime's own cache is not used because it has no checksum: a flipped bit there is run as code.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wasmtime::component::Component;
use wasmtime::{Engine, Module, Precompiled};

const MAX_BYTES: u64 = 512 << 20;
const EXTENSION: &str = "cwasm";

pub enum Compiled {
    Component(Component),
    Module(Module),
}

/// An entry is wasmtime's artifact followed by a CRC-32 of its file name and the artifact.
pub struct Cache {
    directory: PathBuf,
    compiler: u64,
}

impl Cache {
    /// The cache holds native code, so its place comes from the user's environment and never from a project's files.
    pub fn of_user(engine: &Engine) -> Option<Self> {
        let mut compiler = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compiler);
        Some(Self { directory: cache_directory()?.join("compiled"), compiler: compiler.finish() })
    }

    pub fn load(&self, engine: &Engine, sha256: &str) -> Option<Compiled> {
        let name = self.file_name(sha256);
        let entry = fs::read(self.directory.join(&name)).ok()?;
        let (artifact, stored) = entry.split_last_chunk()?;
        if checksum(&name, artifact) != *stored {
            return None;
        }
        // SAFETY: the directory is the user's own, and the checksum shows that these are the bytes
        // which `store` got from wasmtime for this plugin. Wasmtime checks its version and settings.
        #[allow(unsafe_code)]
        match Engine::detect_precompiled(artifact)? {
            Precompiled::Component => unsafe { Component::deserialize(engine, artifact) }.ok().map(Compiled::Component),
            Precompiled::Module => unsafe { Module::deserialize(engine, artifact) }.ok().map(Compiled::Module),
        }
    }

    pub fn store(&self, sha256: &str, compiled: &Compiled) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.directory)?;
        let name = self.file_name(sha256);
        let artifact = match compiled {
            Compiled::Component(component) => component.serialize(),
            Compiled::Module(module) => module.serialize(),
        };
        let artifact = artifact.map_err(io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
        file.write_all(&artifact)?;
        file.write_all(&checksum(&name, &artifact))?;
        file.persist(self.directory.join(name))?;
        trim(&self.directory, MAX_BYTES)
    }

    fn file_name(&self, sha256: &str) -> String {
        format!("{sha256}-{:016x}.{EXTENSION}", self.compiler)
    }
}

/// Where Weft keeps what it can make or fetch again.
pub fn cache_directory() -> Option<PathBuf> {
    let chosen = std::env::var_os("WEFT_CACHE_DIR").filter(|value| !value.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("weft")))
}

fn checksum(name: &str, artifact: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(name.as_bytes());
    hasher.update(artifact);
    hasher.finalize().to_le_bytes()
}

/// Removes the oldest entries until the rest fit.
fn trim(directory: &Path, max_bytes: u64) -> io::Result<()> {
    let mut entries: Vec<(SystemTime, u64, PathBuf)> = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn trimming_removes_the_oldest_entries_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        for (age, name) in [(4, "notes.txt"), (3, "old.cwasm"), (2, "middle.cwasm"), (1, "new.cwasm")] {
            let file = fs::File::create(directory.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age * 60)).unwrap();
        }
        trim(directory.path(), 25).unwrap();
        let mut left: Vec<_> =
            fs::read_dir(directory.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        left.sort();
        assert_eq!(left, ["middle.cwasm", "new.cwasm", "notes.txt"]);
    }
}
