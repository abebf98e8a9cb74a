//! Turns each path that names something elsewhere, or an archive, into the package or the chart that it is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tokio::task::spawn_blocking;

use super::chart::fetch;
use super::load::Input;
use super::package::{Tree, is_archive};
use super::processes::Processes;
use super::source::Source;
use crate::error::Error;
use crate::registry::{Address, Artifact, SCHEME};
use crate::report::Reporter;

impl Input {
    pub(super) async fn fetch(
        &self,
        sources: Vec<Source>,
        processes: &Processes,
        reporter: &Reporter,
    ) -> Result<Vec<Source>> {
        let (mut fetched, mut has_used_version) = (Vec::new(), false);
        for source in sources {
            let name = match &source {
                Source::Files(path) | Source::Package(path) => path.to_string_lossy().into_owned(),
                Source::Chart(_) | Source::Kustomization { .. } | Source::Bytes { .. } | Source::FetchedPackage(_) => {
                    String::new()
                }
            };
            fetched.push(if name.starts_with(SCHEME) {
                has_used_version = true;
                let address = self.with_version(&name)?;
                let packed = self.registries.registry().pull(&address, Artifact::Package, None).await?;
                self.unpack(&packed, &name, reporter).await?
            } else if self.is_pulled_by_helm(&name, processes).await? {
                has_used_version = true;
                ensure!(
                    self.registries.signers.is_empty(),
                    Error::invalid(format!(
                        "{name} is in a Helm repository, where no cosign signature can be verified"
                    ))
                    .advise("give the chart's `oci://` address")
                );
                let (repository, version) = (self.chart_repository.clone(), self.chart_version.clone());
                let (processes, reporter) = (processes.clone(), reporter.clone());
                let pull = move || fetch::pull(&name, repository.as_deref(), version.as_deref(), &processes, &reporter);
                Source::Chart(spawn_blocking(pull).await??)
            } else if is_archive(&name) && !Path::new(&name).is_dir() {
                self.unpack(&std::fs::read(&name).with_context(|| format!("cannot read {name}"))?, &name, reporter)
                    .await?
            } else {
                source
            });
        }
        ensure!(
            has_used_version || self.chart_version.is_none() && self.chart_repository.is_none(),
            Error::invalid("a chart's repository or version is given, and the input has no chart to fetch")
                .advise("give the chart's name, and see that no file or folder has that name")
        );
        Ok(fetched)
    }

    fn with_version(&self, name: &str) -> Result<Address> {
        let Some(version) = &self.chart_version else { return Address::parse(name) };
        let has_its_own = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        ensure!(
            !has_its_own,
            Error::invalid(format!("{name} has a version, and another is given")).advise("give it once")
        );
        // A tag cannot have a `+`, so Helm writes `_`.
        Address::parse(&format!("{name}:{}", version.replace('+', "_")))
    }

    async fn is_pulled_by_helm(&self, name: &str, processes: &Processes) -> Result<bool> {
        let path = PathBuf::from(name);
        if name.starts_with("https://") || name.starts_with("http://") {
            return Ok(is_archive(name));
        } else if ["", "-"].contains(&name) || path.exists() {
            return Ok(false);
        }
        let processes = processes.clone();
        Ok(self.chart_repository.is_some()
            || spawn_blocking(move || fetch::is_in_a_repository(&path, &processes)).await?)
    }

    async fn unpack(&self, packed: &[u8], label: &str, reporter: &Reporter) -> Result<Source> {
        Ok(match fetch::unpack(packed, label)? {
            Some(chart) => Source::Chart(chart),
            None => Source::FetchedPackage(Arc::new(
                Tree::of_archive(packed, label.as_ref(), &self.registries, reporter).await?,
            )),
        })
    }
}
