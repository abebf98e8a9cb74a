//! For those who write plugins: making, building, testing and validating them.

mod behaviour;
mod build;
mod capture;
mod case;
mod expected;
mod failure;
mod findings;
mod hook;
mod hook_behaviour;
mod hook_case;
mod lint;
mod new_case;
mod offline_plan;
mod samples;
mod scaffold;
mod shape;
mod shrink;
mod soundness;
pub mod sources;
mod test;
mod validate;
mod variations;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::error::Error;
use crate::pipeline::{self, Place, Step, StepSpec};
use crate::plugin::{Language, not_built};

pub use build::{build, wrap};
pub use capture::capture;
pub use case::CaseFile;
pub use hook::Hook;
pub use lint::lint;
pub use scaffold::scaffold;
pub use test::test;
pub use validate::{Trials, validate};
pub use variations::Variations;

/// The outcome of one test case, or of one check of a plugin.
pub struct Check {
    /// What was checked.
    pub subject: String,
    pub name: String,
    /// The file to point at.
    pub file: PathBuf,
    /// `None` if it passed.
    pub failure: Option<String>,
    /// Whether `--update` has rewritten what it expects.
    pub updated: bool,
}

impl Check {
    fn new(subject: &str, name: &str, file: &Path, result: Result<()>) -> Self {
        let failure = result.err().map(|error| format!("{error:#}"));
        Self { subject: subject.into(), name: name.into(), file: file.into(), failure, updated: false }
    }
}

/// The Wasm file that a path names: the path itself, or `NAME/NAME.wasm` for a plugin's folder. Returns `None` if the
/// path is a whole plugin directory.
pub fn plugin_file(path: &Path) -> Result<Option<PathBuf>> {
    if !path.is_dir() {
        return Ok(Some(path.into()));
    }
    if path.join(pipeline::FILE_NAME).exists() {
        return Ok(None);
    }
    let file = build::output_of(path)?;
    if Language::of(path).is_some() && !file.exists() && pipeline::plugins_in(path)?.is_empty() {
        anyhow::bail!(not_built(path));
    }
    Ok((file.exists() && pipeline::plugins_in(path)?.len() == 1).then_some(file))
}

/// A step for a plugin that no pipeline describes: a file, or a built-in's name. It gets whatever it asks for.
pub fn unrestricted_step(plugin: &Path) -> Result<Step> {
    anyhow::ensure!(
        !plugin.to_string_lossy().contains("://"),
        Error::invalid(format!("{0} is not a file", plugin.display()))
            .advise(format!("run `weft plugin pull {0}` first", plugin.display()))
    );
    let is_name = !plugin.exists() && plugin.components().count() == 1 && plugin.extension().is_none();
    let reference = if is_name { plugin.into() } else { Path::new(".").join(plugin) };
    let mut step = pipeline::lone_step(
        None,
        StepSpec { plugin: reference.display().to_string(), ..StepSpec::default() },
        Place::default(),
    )?;
    (step.is_unrestricted, step.may_keep) = (true, true);
    Ok(step)
}
