//! The steps that one directory lists.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use futures::future::join_all;
use sha2::{Digest, Sha256};

use super::directory::{Directory, new_step};
use super::layer::{Layer, Listing};
use super::{FILE_NAME, paths};
use crate::pipeline::code::Code;
use crate::pipeline::{LoadOptions, Place, Step, StepSpec, Verify, standard};
use crate::registry::{Address, Artifact, SCHEME, Signers};
use crate::report::Reporter;

/// A directory with its own steps, under their own names.
pub struct Part<'a> {
    pub layer: &'a Layer,
    pub steps: Vec<Step>,
}

impl<'a> Part<'a> {
    pub async fn load(layer: &'a Layer, options: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        let Some(Listing { file, origin }) = &layer.listing else {
            return Ok(Self { layer, steps: layer.directory.all_steps(reporter)? });
        };
        let mut loads = Vec::new();
        for (index, spec) in file.steps.iter().flatten().enumerate() {
            let place = Place(Some((origin.clone(), format!("/steps/{index}"))));
            loads.push(listed_step(layer, spec, place, options, reporter));
        }
        let mut steps: Vec<Step> = Vec::new();
        for loaded in join_all(loads).await {
            let mut step = loaded?;
            if standard::is_core_live_step(&step) {
                let name = &step.plugin;
                if layer.says_without(name) || steps.iter().any(|earlier| earlier.plugin == *name) {
                    let problem = format!("`{name}` runs once, so name it once: in `steps` or in `without`");
                    return Err(step.place.error("/plugin", problem));
                }
                for (key, selection) in [("select", step.select.take()), ("exclude", step.exclude.take())] {
                    if selection.is_some() {
                        reporter
                            .warn(format!("{origin}: `{name}` always runs on every object, so its `{key}` is ignored"));
                    }
                }
            }
            steps.push(step);
        }
        Ok(Self { layer, steps })
    }

    /// `all` are the steps of the whole pipeline, since another directory can name a plugin by its path.
    pub fn warn_of_unlisted_plugins(&self, all: &[Step], reporter: &Reporter) {
        for (name, path) in &self.layer.directory.plugins {
            let is_run = |step: &Step| step.code.path().is_some_and(|used| is_same_file(used, path));
            let is_core_step = standard::LIVE_STEPS.contains(&name.as_str());
            if !all.iter().chain(&self.steps).any(is_run) && !self.layer.says_without(name) && !is_core_step {
                reporter.warn(format!("{} is not listed in {FILE_NAME}, so it does not run", path.display()));
            }
        }
    }
}

async fn listed_step(
    layer: &Layer,
    spec: &StepSpec,
    place: Place,
    options: &LoadOptions,
    reporter: &Reporter,
) -> Result<Step> {
    if let Some(limit) = options.max_memory.filter(|limit| spec.memory > Some(*limit)) {
        return Err(place.error("/memory", format!("a step may have at most {} MiB here", limit >> 20)));
    }
    let directory = &layer.directory;
    let mut step = match (spec.plugin.starts_with(SCHEME), &spec.verify) {
        (true, Some(verify)) => {
            let signers = signers(verify, directory).map_err(|error| place.error("/verify", error))?;
            // The copy in a package's archive comes with no signature.
            let options = LoadOptions { vendored: None, ..options.also_signed_by(signers) };
            pulled_step(spec.clone(), place, &options, reporter).await?
        }
        (true, None) => pulled_step(spec.clone(), place, options, reporter).await?,
        (false, _) => directory.step(spec.clone(), place)?,
    };
    step.directory = Some(directory.path.clone());
    if let Some(entries) = &spec.config_from {
        step.read_config_from(entries, &directory.path, directory.root.as_deref(), reporter).await?;
    }
    Ok(step)
}

fn signers(verify: &Verify, directory: &Directory) -> Result<Signers> {
    let text = |(index, key): (usize, &String)| {
        if key.contains("-----BEGIN") {
            return Ok((format!("key {}", index + 1), key.clone()));
        }
        let path = paths::follow(&directory.path, key, directory.root.as_deref())?;
        Ok((
            path.display().to_string(),
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?,
        ))
    };
    Signers::parse(&verify.keys.iter().enumerate().map(text).collect::<Result<Vec<_>>>()?, "the step's `verify`")
}

/// The name under which a package's archive holds the plugin at an address.
pub fn vendored_name(address: &str) -> String {
    format!("{}.wasm", hex::encode(Sha256::digest(address)))
}

/// The plugin at an address, and whether anything but its tag vouches for its bytes.
pub async fn pulled_code(address: &str, sha256: Option<&str>, options: &LoadOptions) -> Result<(Code, bool)> {
    let address = Address::parse(address)?;
    let vendored =
        options.vendored.as_ref().and_then(|folder| fs::read(folder.join(vendored_name(&address.to_string()))).ok());
    let is_pinned = sha256.is_some() || address.has_digest() || vendored.is_some() || !options.signers.is_empty();
    let wasm = match vendored {
        Some(wasm) => wasm,
        None => options.registry().pull(&address, Artifact::Plugin, sha256).await?,
    };
    Ok((Code::File(address.to_string().into(), wasm.into()), is_pinned))
}

async fn pulled_step(spec: StepSpec, place: Place, options: &LoadOptions, reporter: &Reporter) -> Result<Step> {
    let blame = |error: anyhow::Error| place.error("/plugin", error);
    let address = Address::parse(&spec.plugin).map_err(blame)?;
    let (code, is_pinned) = pulled_code(&spec.plugin, spec.sha256.as_deref(), options).await.map_err(blame)?;
    let step = new_step(address.name(), code, spec, place)?;
    if !is_pinned {
        reporter.warn(format!("{address} is not pinned, so whoever can push there decides what runs; give its step this line:\n  sha256: {}", step.sha256));
    }
    Ok(step)
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one == other || one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
