//! The Wasm of a step's plugin, and where it came from.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::Step;
use crate::plugin::builtin::BuiltIn;
use crate::plugin::{Trust, sources};
use crate::report::Reporter;

const MAX_PLUGIN_BYTES: u64 = 256 << 20;

#[derive(Clone)]
pub enum Code {
    BuiltIn(BuiltIn),
    /// With its path, or its address in a registry.
    File(PathBuf, Arc<[u8]>),
}

impl AsRef<[u8]> for Code {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl Code {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_PLUGIN_BYTES + 1).read_to_end(&mut bytes));
        let length = read.with_context(|| format!("cannot read the plugin {}", path.display()))?;
        ensure!(
            length as u64 <= MAX_PLUGIN_BYTES,
            "{} is larger than {} MiB, the limit for a plugin",
            path.display(),
            MAX_PLUGIN_BYTES >> 20
        );
        Ok(Self::File(path.into(), bytes.into()))
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::BuiltIn(_) => None,
            Self::File(path, _) => Some(path),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::BuiltIn(plugin) => plugin.wasm,
            Self::File(_, bytes) => bytes,
        }
    }

    pub fn sha256(&self) -> String {
        match self {
            Self::BuiltIn(plugin) => plugin.sha256().into(),
            Self::File(_, bytes) => hex::encode(Sha256::digest(bytes)),
        }
    }

    pub(super) fn trust(&self) -> Trust {
        if self.path().is_some() { Trust::User } else { Trust::BuiltIn }
    }
}

impl Step {
    /// Warns if its plugin lies beside its source, and that has changed since the build.
    pub fn warn_if_stale(&self, reporter: &Reporter) {
        if let Code::File(file, wasm) = &self.code
            && let Err(stale) = sources::check_is_current(file, wasm)
        {
            reporter.warn(stale.to_string());
        }
    }
}
