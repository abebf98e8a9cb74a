//! Gets a chart that is packed, or that is in a Helm repository.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Chart;
use crate::error::Error;
use crate::input::package::{self, archive};
use crate::input::processes::Processes;
use crate::input::tools::{self, is_chart};
use crate::manifest::fields::Fields;
use crate::report::Reporter;

/// `None` if the archive holds something else, such as a package.
pub fn unpack(packed: &[u8], label: &str) -> Result<Option<Chart>> {
    let unpacked = archive::unpack(packed).with_context(|| format!("cannot unpack {label}"))?;
    let entries: Vec<_> = fs::read_dir(unpacked.path())?.flatten().map(|entry| entry.path()).collect();
    Ok(match entries.as_slice() {
        [folder] if is_chart(folder) && !folder.join(package::FILE_NAME).exists() => {
            Some(Chart { folder: folder.clone(), label: label.into(), _unpacked: Some(Arc::new(unpacked)) })
        }
        _ => None,
    })
}

/// Whether a path that does not exist is `REPOSITORY/CHART`, for a repository that `helm repo add` has named.
pub fn is_in_a_repository(path: &Path, processes: &Processes) -> bool {
    let Some((repository, chart)) = path.to_str().and_then(|path| path.split_once('/')) else { return false };
    let is_known = || {
        let printed =
            tools::run(Command::new("helm").args(["repo", "list", "--output=json"]), repository, processes, None)
                .ok()?;
        let listed: Value = serde_json::from_slice(&printed.out).ok()?;
        Some(listed.items().iter().any(|known| known["name"] == repository))
    };
    !chart.contains(['/', '.']) && !path.exists() && is_known().unwrap_or(false)
}

/// `name` is a URL, `REPOSITORY/CHART`, or a chart's name in the `repository` at a URL. This blocks while `helm` runs.
pub fn pull(
    name: &str,
    repository: Option<&str>,
    version: Option<&str>,
    processes: &Processes,
    reporter: &Reporter,
) -> Result<Chart> {
    let folder = crate::files::private_folder("weft-pull-")?;
    let mut helm = Command::new("helm");
    helm.arg("pull").arg(format!("--destination={}", folder.path().display()));
    helm.args(repository.map(|url| format!("--repo={url}")))
        .args(version.map(|version| format!("--version={version}")));
    let printed = tools::run(helm.arg("--").arg(name), name, processes, None)?;
    anyhow::ensure!(printed.has_succeeded, "`helm` could not pull {name}:\n{}", printed.said.trim());
    let file =
        fs::read_dir(folder.path())?.flatten().next().with_context(|| format!("`helm` pulled nothing for {name}"))?;
    if version.is_none() && !name.contains("://") {
        let pulled = file.file_name();
        reporter.warn(format!(
            "{name} has no version, so it is the repository's newest, now {}; give it one",
            pulled.display()
        ));
    }
    Ok(unpack(&fs::read(file.path())?, name)?.ok_or_else(|| Error::invalid(format!("{name} is not a Helm chart")))?)
}
