//! The commit that an input came from, for the release's history.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(clap::Args)]
pub struct CommitFlag {
    /// The commit to record in the history [default: that of the input's Git checkout, or else the CI job's]
    #[arg(long, value_name = "ID", env = "WEFT_COMMIT")]
    commit: Option<String>,
}

impl CommitFlag {
    pub fn given(&self) -> Option<String> {
        self.commit.clone().filter(|commit| !commit.is_empty())
    }

    pub fn of(&self, paths: &[PathBuf]) -> Option<String> {
        let of_job = || ["GITHUB_SHA", "CI_COMMIT_SHA"].into_iter().find_map(|name| std::env::var(name).ok());
        self.given().or_else(|| checked_out(paths)).or_else(of_job)
    }
}

/// It ends in `-dirty` if any of the paths differs from that commit.
fn checked_out(paths: &[PathBuf]) -> Option<String> {
    let paths: Vec<PathBuf> = paths
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .filter(|path| path.is_dir() || path.is_file())
        .collect();
    let folder: &Path = paths.first()?.ancestors().find(|folder| folder.join(".git").exists())?;
    let mut git = Command::new("git");
    git.args([
        "--no-optional-locks",
        "--literal-pathspecs",
        "-c",
        "core.fsmonitor=false",
        "status",
        "--porcelain=v2",
        "--branch",
        "--",
    ]);
    git.args(paths.iter().filter(|path| path.starts_with(folder))).current_dir(folder).stdin(Stdio::null());
    let status = String::from_utf8(git.output().ok()?.stdout).ok()?;
    let commit =
        status.lines().find_map(|line| line.strip_prefix("# branch.oid ")).filter(|id| !id.starts_with('('))?;
    let is_dirty = status.lines().any(|line| !line.starts_with('#'));
    Some(format!("{commit}{}", if is_dirty { "-dirty" } else { "" }))
}
