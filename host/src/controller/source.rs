//! Fetches what `spec.source` names.

mod repository;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::task::spawn_blocking;

use super::Controller;
use super::follow::{Files, Reader};
use super::git::Checkout;
use super::spec::{Holder, Source};
use crate::error::Error;
use crate::input;
use crate::input::chart::{self, Chart};
use crate::input::package::{self, Tree};
use crate::manifest::fields::Fields;
use crate::manifest::{hash, is_manifest};
use crate::pipeline::{self, LoadOptions};
use crate::registry::{Address, Artifact};
use crate::report::Reporter;

const DOCKER_CONFIG: &str = ".dockerconfigjson";

pub struct Fetched {
    /// One package, chart or kustomization, or plain manifests.
    pub sources: Vec<input::Source>,
    /// The `.wasm` keys beside plain manifests.
    pub plugins: Files,
    /// Of every file, those of dependencies and the package's plugins included.
    pub hash: String,
    /// All that `helm` or `kustomize` may read, if the source is for one of them.
    pub root: Option<PathBuf>,
    /// Held, so that its files stay.
    pub checkout: Option<Arc<Checkout>>,
}

impl Fetched {
    fn of(sources: Vec<input::Source>, hash: String) -> Self {
        Self { sources, plugins: Files::new(), hash, root: None, checkout: None }
    }

    async fn of_package(tree: Tree, loading: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        let hash = hash_of(&tree.files(loading, reporter).await?);
        Ok(Self::of(vec![input::Source::FetchedPackage(Arc::new(tree))], hash))
    }

    async fn of_chart(chart: Chart) -> Result<Self> {
        spawn_blocking(move || {
            let (hash, root) = (chart.digest()?, Some(chart.folder().into()));
            Ok(Self { root, ..Self::of(vec![input::Source::Chart(chart)], hash) })
        })
        .await?
    }

    async fn of_archive(packed: &[u8], label: &str, loading: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        match chart::fetch::unpack(packed, label)? {
            Some(chart) => Self::of_chart(chart).await,
            None => {
                Self::of_package(Tree::of_archive(packed, label.as_ref(), loading, reporter).await?, loading, reporter)
                    .await
            }
        }
    }
}

/// The keys of the source's ConfigMap, or of its Git Secret.
pub async fn read(source: &Source, reader: &mut Reader<'_>) -> Result<Files> {
    match (&source.config_map, source.git.as_ref().and_then(|git| git.secret.as_ref())) {
        (Some(named), _) => reader.require(Holder::ConfigMap, &named.name).await,
        (None, Some(named)) => reader.require(Holder::Secret, &named.name).await,
        (None, None) => Ok(Files::new()),
    }
}

/// The `auths` of the pull Secret.
pub async fn logins(source: &Source, reader: &mut Reader<'_>) -> Result<Value> {
    let Some(secret) = source.oci.as_ref().and_then(|oci| oci.pull_secret.as_ref()) else { return Ok(Value::Null) };
    let (name, files) = (&secret.name, reader.require(Holder::Secret, &secret.name).await?);
    // The parser's own message could quote a password.
    let config = files.get(DOCKER_CONFIG).and_then(|bytes| serde_json::from_slice::<Value>(bytes).ok());
    let logins = config.and_then(|mut config| config.take_key("auths")).ok_or_else(|| {
        Error::invalid(format!("the Secret `{name}` has no `{DOCKER_CONFIG}` with `auths`"))
            .advise("make it with `kubectl create secret docker-registry`")
    })?;
    for (_, login) in logins.entries() {
        let pair =
            String::from_utf8(BASE64_STANDARD.decode(login["auth"].text()).unwrap_or_default()).unwrap_or_default();
        let password = pair.split_once(':').map_or("", |(_, password)| password).into();
        for value in [&login["auth"], &login["password"], &login["identitytoken"], &password] {
            reader.reporter.learn_secret_value(value);
        }
    }
    Ok(logins)
}

/// `files` are what [`read`] has given.
pub async fn fetch(
    source: &Source,
    files: &Files,
    controller: &Controller,
    loading: &LoadOptions,
    reporter: &Reporter,
) -> Result<Fetched> {
    match (&source.oci, &source.config_map, &source.git) {
        (Some(oci), None, None) => {
            let address = Address::parse(&oci.url)?;
            let packed = loading.registry().pull(&address, Artifact::Package, None).await?;
            Fetched::of_archive(&packed, &address.to_string(), loading, reporter).await
        }
        (None, Some(named), None) => {
            let label = format!("ConfigMap/{}", named.name);
            check_names(files, &label)?;
            match files.first_key_value() {
                _ if files.contains_key(package::FILE_NAME) => {
                    let tree =
                        Tree::of_folder(folder_of(files)?.into(), "".as_ref(), label.as_ref(), loading, reporter)
                            .await?;
                    Fetched::of_package(tree, loading, reporter).await
                }
                Some((key, packed)) if files.len() == 1 && package::is_archive(key) => {
                    Fetched::of_archive(packed, &format!("{label}/{key}"), loading, reporter).await
                }
                _ => plain(files, &label, reporter),
            }
        }
        (None, None, Some(git)) => {
            let checkout = controller.checkouts.get(git, files, &controller.options, reporter).await?;
            let top = format!("{}/", checkout.folder.path().display());
            let read = repository::read(checkout, git.path.as_deref().unwrap_or_default(), loading, reporter).await;
            read.map_err(|error| Error::of(&error).masked(&|text| text.replace(&top, "")).into())
        }
        _ => bail!(Error::invalid("the source needs exactly one of `oci`, `configMap` and `git`")),
    }
}

/// Nobody reads a controller's warnings before it prunes, so a manifest that its key would leave out is an error.
fn check_names(files: &Files, label: &str) -> Result<()> {
    for (key, bytes) in files.iter().filter(|(key, _)| !key.ends_with(".md")) {
        let is_field = |line: &str| line.trim_start_matches([' ', '{', '"']).starts_with("apiVersion");
        ensure!(
            is_read_as_manifest(key, files) || !str::from_utf8(bytes).is_ok_and(|text| text.lines().any(is_field)),
            Error::invalid(format!("{label}/{key} looks like a manifest, and would be left out"))
                .advise(format!("name it NAME.yaml, or beside a {} NAME.yaml.j2", package::FILE_NAME))
        );
    }
    Ok(())
}

/// As in a folder, a hidden file is left out, and only a package has templates.
fn is_read_as_manifest(key: &str, files: &Files) -> bool {
    let has_ending =
        if files.contains_key(package::FILE_NAME) { package::is_manifest_or_template } else { is_manifest };
    has_ending(key.as_ref()) && !key.starts_with('.')
}

fn plain(files: &Files, label: &str, reporter: &Reporter) -> Result<Fetched> {
    let (mut manifests, mut plugins) = (Vec::new(), Files::new());
    for (key, bytes) in files {
        if key == pipeline::FILE_NAME {
            bail!(
                Error::invalid(format!("{label}/{key} would be ignored"))
                    .advise("put its steps in the Release's `pipeline`")
            );
        } else if key == "package.yml" && bytes.windows(9).any(|word| word == b"weft.dev/") {
            bail!(
                Error::invalid(format!("{label}/{key} would be ignored"))
                    .advise(format!("rename it to {}", package::FILE_NAME))
            );
        } else if key.ends_with(".wasm") {
            plugins.insert(key.clone(), bytes.clone());
        } else if is_read_as_manifest(key, files) {
            manifests.push(input::Source::Bytes { name: format!("{label}/{key}"), bytes: bytes.clone() });
        } else {
            reporter.warn(format!("{label}/{key} is left out: only .yaml, .yml and .json keys are manifests"));
        }
    }
    ensure!(!manifests.is_empty(), "{label} has no {} and no .yaml, .yml or .json key", package::FILE_NAME);
    Ok(Fetched { plugins, ..Fetched::of(manifests, hash_of(files)) })
}

/// The server sees to it that a key is a plain file name.
pub fn folder_of(files: &Files) -> Result<TempDir> {
    let write = || {
        let folder = tempfile::Builder::new().prefix("weft-source-").tempdir()?;
        files.iter().try_for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes)).map(|()| folder)
    };
    write().context("the controller cannot write to its temporary folder")
}

fn hash_of(files: &BTreeMap<impl AsRef<Path>, Vec<u8>>) -> String {
    hash::of(
        &files
            .iter()
            .map(|(name, bytes)| (name.as_ref().to_string_lossy(), hex::encode(Sha256::digest(bytes))))
            .collect(),
    )
}
