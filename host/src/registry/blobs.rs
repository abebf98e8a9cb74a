//! Downloads, kept on disk by digest. One is checked on its way in, and again on its way out.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use crate::files;

/// With no directory, or an unwritable one, nothing is kept.
pub struct Blobs(pub Option<PathBuf>);

pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// A digest comes from a registry, so it goes into a file's name or a URL only if this holds.
pub fn is_digest(text: &str) -> bool {
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub fn check_digest(digest: &str, bytes: &[u8]) -> Result<()> {
    let actual = digest_of(bytes);
    ensure!(actual == digest, "the download has the digest {actual}, and should have {digest}");
    Ok(())
}

impl Blobs {
    pub fn get(&self, digest: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(digest)?).ok().filter(|bytes| digest_of(bytes) == digest)
    }

    pub fn put(&self, bytes: &[u8]) {
        self.path(&digest_of(bytes)).inspect(|path| _ = files::keep_in_cache(path, bytes));
    }

    /// A text that is kept by a name, and so has no digest to check.
    pub fn note(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.note_path(name)?).ok()
    }

    pub fn put_note(&self, name: &str, text: &str) {
        self.note_path(name).inspect(|path| _ = files::keep_in_cache(path, text.as_bytes()));
    }

    fn note_path(&self, name: &str) -> Option<PathBuf> {
        Some(self.path(&digest_of(name.as_bytes()))?.with_extension("note"))
    }

    fn path(&self, digest: &str) -> Option<PathBuf> {
        Some(self.0.as_ref()?.join(digest.strip_prefix("sha256:").filter(|_| is_digest(digest))?))
    }
}
