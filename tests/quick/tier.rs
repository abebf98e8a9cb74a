//! What a lab has in this tier: only the programs that every Unix has.
//!
//! A test that needs more fails on every machine, and not only on one that lacks the tool.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const PROGRAMS: [&str; 20] = [
    "bash", "cat", "cp", "cut", "diff", "grep", "gzip", "head", "ls", "mkdir", "mv", "rm", "sed", "sh", "sort", "tail",
    "tar", "touch", "tr", "wc",
];

/// A folder with a link to each of `PROGRAMS`. It is named after its content, so that runs can share it.
static LINKS: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let files = PROGRAMS.map(|program| {
        let found = std::env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
        found.unwrap_or_else(|| panic!("`{program}` is not on PATH"))
    });
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&files);
    let links = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("programs-{hash:016x}"));
    std::fs::create_dir_all(&links).unwrap();
    for (program, file) in PROGRAMS.iter().zip(files) {
        if let Err(error) = std::os::unix::fs::symlink(file, links.join(program)) {
            assert_eq!(error.kind(), ErrorKind::AlreadyExists, "cannot link to `{program}`: {error}");
        }
    }
    links
});

/// Where a lab finds programs other than `weft`, as for PATH.
pub fn programs() -> OsString {
    LINKS.as_os_str().into()
}

pub fn probe(_: &str) -> Vec<u8> {
    panic!("building the probe plugin takes the Wasm toolchain, so this test belongs in tests/e2e")
}
