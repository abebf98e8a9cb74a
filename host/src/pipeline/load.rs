//! Turns plugin directories into an ordered list of steps.

mod compose;
mod config_from;
mod directory;
mod layer;
mod listed;
mod names;
mod paths;
mod shape;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use futures::future::join_all;

use self::directory::Directory;
use self::layer::Layer;
use self::listed::Part;
use super::file::StepSpec;
use super::step::{Phase, Place, Step};
use super::{LoadOptions, standard};
use crate::error::{Error, Switch};
use crate::manifest::ConfigFile;
use crate::plugin::builtin;
use crate::report::Reporter;

pub use config_from::ConfigSource;
pub use listed::{pulled_code, vendored_name};
pub use paths::{Footprint, files_of};

pub const FILE_NAME: &str = "pipeline.yaml";

/// The steps of some plugin directories and of those that they include, in run order, with the standard steps added.
/// If `given` is set, it is used instead of the last directory's pipeline.yaml.
pub async fn steps(
    directories: &[PathBuf],
    given: Option<ConfigFile>,
    options: &LoadOptions,
    reporter: &Reporter,
) -> Result<Vec<Step>> {
    let layers = layer::gather(directories, given, options.root.as_deref(), reporter)?;
    let parts = parts_of(&layers, options, reporter).await?;
    for layer in &layers {
        layer.check_has_something()?;
    }
    let steps = compose::with_standard_steps(&parts, reporter)?;
    for part in &parts {
        part.warn_of_unlisted_plugins(&steps, reporter);
    }
    // A plugin names its own sources. One that is confined to a folder must not have other files looked at.
    if options.root.is_none() {
        steps.iter().for_each(|step| step.warn_if_stale(reporter));
    }
    Ok(steps)
}

/// The steps of a package's plugin directory. A package cannot remove or replace the standard steps, or configure a
/// live step. `check_is_packed` is asked about each file that `include` or `configFrom` leads to.
pub async fn package_steps(
    directory: &Path,
    package: &str,
    allow_grants: bool,
    check_is_packed: impl Fn(&Path) -> Result<()>,
    options: &LoadOptions,
    reporter: &Reporter,
) -> Result<Vec<Step>> {
    let layers = layer::gather(&[directory.into()], None, options.root.as_deref(), reporter)?;
    for included in layers.iter().filter(|layer| layer.directory.path != directory) {
        included.check_has_something()?;
        let listing = included.listing.as_ref().map(|_| included.directory.path.join(FILE_NAME));
        listing.iter().chain(included.directory.plugins.values()).try_for_each(|file| check_is_packed(file))?;
    }
    let parts = parts_of(&layers, options, reporter).await?;
    ensure!(
        parts.iter().all(|part| part.layer.without().is_empty()),
        "a package cannot use `without`: the standard steps are the user's"
    );
    let mut steps = compose::own_steps(&parts)?;
    for step in &mut steps {
        let name = &step.plugin;
        ensure!(
            step.code.path().is_none() || builtin::find(name).is_none() || standard::yields_its_name(name),
            Error::invalid(format!("a package cannot replace the built-in `{name}`")).advise("rename its plugin")
        );
        ensure!(
            !standard::is_core_live_step(step),
            "a package cannot configure `{name}`, which runs once on everything"
        );
        ensure!(
            step.phase != Phase::Live,
            Error::invalid(format!("a package cannot have the live step `{}`", step.name))
                .advise("put it in the user's pipeline")
        );
        for source in &step.config_sources {
            let checked = source.files.iter().try_for_each(|file| check_is_packed(file));
            checked.map_err(|error| step.place.error(&source.field, error))?;
        }
        step.name = format!("{package}/{}", step.name).into();
        if !allow_grants && step.allow.confine() {
            reporter.warn(format!(
                "step `{}` has `read` or `secrets` grants, which count only with `{}`",
                step.name,
                reporter.wording().switch(Switch::AllowPackageGrants)
            ));
        }
    }
    Ok(steps)
}

/// A step by itself, whose plugin is looked for in `directory` and among the built-in ones.
pub fn lone_step(directory: Option<&Path>, spec: StepSpec, place: Place) -> Result<Step> {
    let step = directory.map(Directory::scan).transpose()?.unwrap_or_default().step(spec, place)?;
    Ok(step.alone(step.select.clone()))
}

/// The names of the plugins in a directory.
pub fn plugins_in(directory: &Path) -> Result<Vec<String>> {
    Ok(Directory::scan(directory)?.plugins.into_keys().collect())
}

/// Loads the directories side by side, and returns the first error in their order.
async fn parts_of<'a>(layers: &'a [Layer], options: &LoadOptions, reporter: &Reporter) -> Result<Vec<Part<'a>>> {
    let loads: Vec<_> = layers.iter().map(|layer| Part::load(layer, options, reporter)).collect();
    join_all(loads).await.into_iter().collect()
}
