//! The files of one commit, with nothing in them that leads elsewhere. Everything here blocks.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::client::{Client, Target};
use crate::error::{Error, ErrorKind};
use crate::files;

const MAX_BYTES: u64 = 512 << 20;
const MAX_FILES: usize = 100_000;
const BLOCK_BYTES: u64 = 4096;
const SUBMODULE: &str = "160000";
const LINK: &str = "120000";

pub struct Checkout {
    pub commit: String,
    pub folder: Arc<TempDir>,
    /// What it takes on disk.
    pub bytes: u64,
    /// What is left out, each with the reason.
    gaps: Vec<(PathBuf, &'static str)>,
}

impl Checkout {
    pub fn make(git: &Client, Target { offered, commit }: &Target) -> Result<Self> {
        let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        git.run(&["init", "--quiet", "--bare", "--template=", format], None)?;
        // The files are to have the bytes that were committed.
        let info = git.home.path().join("repository/info");
        fs::create_dir_all(&info)?;
        fs::write(info.join("attributes"), "* -text -ident -filter -working-tree-encoding\n")?;
        git.run(
            &["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", &git.url, offered],
            None,
        )?;
        let tree = format!("{commit}^{{commit}}");
        let listing = git.run(&["ls-tree", "-r", "-l", "-z", &tree], None)?;
        let entries: Vec<(&str, &str)> = listing.split('\0').filter_map(|entry| entry.split_once('\t')).collect();
        let size = |facts: &str| facts.rsplit(' ').next().and_then(|size| size.parse::<u64>().ok()).unwrap_or_default();
        let content = entries.iter().fold(0_u64, |total, (facts, _)| total.saturating_add(size(facts)));
        ensure!(
            content <= MAX_BYTES && entries.len() <= MAX_FILES,
            Error::invalid(format!(
                "the commit has more than {} MiB or {MAX_FILES} files, which is the limit",
                MAX_BYTES >> 20
            ))
        );
        let folder = files::private_folder("weft-checkout-")?;
        git.run(&["read-tree", "--reset", "-u", &tree], Some(folder.path()))?;
        let (top, mut gaps) = (folder.path().canonicalize()?, Vec::new());
        for (_, path) in entries.iter().filter(|(facts, _)| facts.starts_with(SUBMODULE)) {
            gaps.push((path.into(), "a submodule, which Weft does not fetch"));
        }
        if entries.iter().any(|(facts, _)| facts.starts_with(LINK)) {
            for entry in WalkDir::new(&top) {
                let link = entry?.into_path();
                if link.is_symlink() && !link.canonicalize().is_ok_and(|place| place.starts_with(&top)) {
                    fs::remove_file(&link)?;
                    gaps.push((link.strip_prefix(&top)?.into(), "a link to nothing in the repository"));
                }
            }
        }
        Ok(Self {
            // An id may be that of an annotated tag.
            commit: git.run(&["rev-parse", &tree], None)?.trim().into(),
            folder: folder.into(),
            bytes: content + BLOCK_BYTES * entries.len() as u64,
            gaps,
        })
    }

    /// The path from the top, if it names something.
    pub fn find(&self, path: &str) -> Result<PathBuf> {
        let parts = Path::new(path).components().filter(|part| !matches!(part, Component::CurDir | Component::RootDir));
        let within: PathBuf = parts.collect();
        ensure!(!within.iter().any(|part| part == ".."), Error::invalid("`source.git.path` cannot have `..`"));
        self.check_gaps(|gap| within.starts_with(gap))?;
        ensure!(
            self.folder.path().join(&within).exists(),
            Error::new(ErrorKind::NotFound, format!("commit {} has no `{path}`", self.commit))
                .advise("check `source.git.path`")
        );
        Ok(within)
    }

    /// For a folder of which every file counts. To pass over a gap there would prune the objects that it stands for.
    pub fn check_is_whole(&self, within: &Path) -> Result<()> {
        let top = self.folder.path().canonicalize()?;
        let entries = WalkDir::new(top.join(within)).follow_links(true).into_iter();
        for (count, entry) in entries.filter_entry(files::is_visible).enumerate() {
            ensure!(count <= 2 * MAX_FILES, "its links lead to more than {MAX_FILES} files, which is the limit");
            let entry = entry.context("its links form a loop")?;
            if entry.file_type().is_dir() {
                let folder = entry.path().canonicalize()?;
                self.check_gaps(|gap| !files::is_hidden(gap) && top.join(gap).parent() == Some(&folder))?;
            }
        }
        Ok(())
    }

    fn check_gaps(&self, matters: impl Fn(&Path) -> bool) -> Result<()> {
        if let Some((gap, what)) = self.gaps.iter().find(|(gap, _)| matters(gap)) {
            bail!(
                Error::invalid(format!("`{}` is {what}", gap.display()))
                    .advise("commit the files that it stands for, or choose a `path` without it")
            );
        }
        Ok(())
    }
}
