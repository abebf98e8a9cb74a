//! Compiled plugins, kept on disk. A damaged or unwritable cache costs only time.
//!
//! Wasmtime's own cache is not used because it has no checksum: a flipped bit there is run as code.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::PathBuf;

use flate2::{Crc, CrcWriter};
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use crate::files;

/// The CRC-32 of any bytes that are followed by their own CRC-32.
const CRC_OF_A_SOUND_ENTRY: u32 = 0x2144_df1c;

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
    /// The current user's cache. It holds native code, so its location comes from the user's environment and never from
    /// a project's files.
    pub fn of_user(engine: &Engine) -> Option<Self> {
        let mut compiler = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut compiler);
        Some(Self { directory: cache_directory()?.join("compiled"), compiler: compiler.finish() })
    }

    pub fn has(&self, sha256: &str) -> bool {
        self.directory.join(self.file_name(sha256)).exists()
    }

    pub fn load(&self, engine: &Engine, sha256: &str, is_component: bool) -> Option<Compiled> {
        let name = self.file_name(sha256);
        let path = self.directory.join(&name);
        let mut whole = CrcWriter::new(io::sink());
        io::copy(&mut name.as_bytes().chain(File::open(&path).ok()?), &mut whole).ok()?;
        if whole.crc().sum() != CRC_OF_A_SOUND_ENTRY {
            return None;
        }
        // SAFETY: the directory is the user's own, and the checksum shows that these are the bytes which `store` got from
        // wasmtime for this plugin. Wasmtime checks its version and settings. An entry is replaced whole, and never edited.
        #[allow(unsafe_code)]
        unsafe {
            // The file is mapped. Code cannot run from there on a `noexec` file system, so then it is copied.
            let copy = || fs::read(&path).map_err(wasmtime::Error::from);
            match is_component {
                true => Component::deserialize_file(engine, &path)
                    .or_else(|_| Component::deserialize(engine, copy()?))
                    .map(Compiled::Component),
                false => Module::deserialize_file(engine, &path)
                    .or_else(|_| Module::deserialize(engine, copy()?))
                    .map(Compiled::Module),
            }
            .ok()
        }
    }

    pub fn store(&self, sha256: &str, compiled: &Compiled) -> io::Result<()> {
        let name = self.file_name(sha256);
        let artifact = match compiled {
            Compiled::Component(component) => component.serialize(),
            Compiled::Module(module) => module.serialize(),
        };
        let mut entry = artifact.map_err(io::Error::other)?;
        let mut checksum = Crc::new();
        [name.as_bytes(), &entry].into_iter().for_each(|part| checksum.update(part));
        // Growing it by the usual factor would copy it.
        entry.reserve_exact(size_of::<u32>());
        entry.extend(checksum.sum().to_le_bytes());
        files::keep_in_cache(&self.directory.join(name), &entry)
    }

    fn file_name(&self, sha256: &str) -> String {
        format!("{sha256}-{:016x}.cwasm", self.compiler)
    }
}

/// Where Weft keeps what it can make or fetch again.
pub fn cache_directory() -> Option<PathBuf> {
    let chosen = std::env::var_os("WEFT_CACHE_DIR").filter(|value| !value.is_empty()).map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("weft")))
}
