//! What a path in a Git repository turns out to be: a package, a chart, a kustomization or plain manifests.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::task::spawn_blocking;
use walkdir::WalkDir;

use super::{Fetched, hash_of};
use crate::controller::follow::Files;
use crate::controller::git::Checkout;
use crate::error::Error;
use crate::files::is_visible;
use crate::input::Source;
use crate::input::chart::Chart;
use crate::input::package::{self, Tree};
use crate::manifest::limits::MAX_INPUT_BYTES;
use crate::manifest::{self, hash, is_manifest};
use crate::pipeline::LoadOptions;
use crate::report::Reporter;

/// A larger file with another ending is not searched for objects.
const MAX_STRAY_BYTES: u64 = 8 << 20;

/// A commit that changes none of its files gives the same hash, unless it is a kustomization, whose bases may be anywhere.
pub async fn read(checkout: Arc<Checkout>, path: &str, loading: &LoadOptions, reporter: &Reporter) -> Result<Fetched> {
    let within = checkout.find(path)?;
    let place = checkout.folder.path().join(&within);
    let label = if within.as_os_str().is_empty() { Path::new(".").into() } else { within.clone() };
    let source = Source::of(&place);
    if !matches!(source, Source::Kustomization { .. }) {
        let (checkout, within) = (checkout.clone(), within.clone());
        spawn_blocking(move || checkout.check_is_whole(&within)).await??;
    }
    let fetched = match source {
        Source::Package(_) if place.is_file() && package::is_archive(path) => {
            Fetched::of_archive(&std::fs::read(&place)?, &label.to_string_lossy(), loading, reporter).await?
        }
        Source::Package(_) => {
            let folder = if place.is_file() { within.parent().unwrap_or(&within) } else { &within };
            let tree = Tree::of_folder(checkout.folder.clone(), folder, folder, loading, reporter).await?;
            Fetched::of_package(tree, loading, reporter).await?
        }
        Source::Chart(_) => Fetched::of_chart(Chart::named(&place, label.display().to_string())).await?,
        Source::Kustomization { folder, .. } => Fetched {
            root: Some(checkout.folder.path().into()),
            ..Fetched::of(vec![Source::Kustomization { folder, label }], hash::of(&json!([checkout.commit, within])))
        },
        _ => {
            let (checkout, reporter) = (checkout.clone(), reporter.clone());
            spawn_blocking(move || plain(checkout.folder.path(), &place, &reporter)).await??
        }
    };
    Ok(Fetched { checkout: Some(checkout), ..fetched })
}

fn plain(top: &Path, place: &Path, reporter: &Reporter) -> Result<Fetched> {
    check_endings(top, place)?;
    let (mut files, mut size) = (Files::new(), 0);
    for file in Source::manifest_files(place, reporter)? {
        size += file.metadata()?.len();
        ensure!(
            size <= MAX_INPUT_BYTES,
            Error::invalid(format!("its manifests are larger than {} MiB", MAX_INPUT_BYTES >> 20))
        );
        files.insert(file.strip_prefix(top)?.display().to_string(), std::fs::read(&file)?);
    }
    let hash = hash_of(&files);
    Ok(Fetched::of(files.into_iter().map(|(name, bytes)| Source::Bytes { name, bytes }).collect(), hash))
}

/// Nobody reads a controller's warnings before it prunes, so a manifest that its name would leave out is an error.
fn check_endings(top: &Path, place: &Path) -> Result<()> {
    for entry in WalkDir::new(place).min_depth(1).follow_links(true).into_iter().filter_entry(is_visible) {
        let file = entry?.into_path();
        if file.is_file() && !is_manifest(&file) && file.metadata()?.len() <= MAX_STRAY_BYTES {
            let text = std::fs::read_to_string(&file).unwrap_or_default();
            let has_objects =
                || manifest::parse("", &text, &Reporter::default()).is_ok_and(|objects| !objects.is_empty());
            ensure!(
                !(text.contains("apiVersion") && has_objects()),
                Error::invalid(format!("{} is a manifest, and would be left out", file.strip_prefix(top)?.display()))
                    .advise("name it NAME.yaml, or move it out of `source.git.path`")
            );
        }
    }
    Ok(())
}
