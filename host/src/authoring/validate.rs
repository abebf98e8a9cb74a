//! Checks plugins without a cluster: that they load, that their steps are sound, and how they behave.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::behaviour::{self, Inputs};
use super::case::{self, Case, ERROR, Tested};
use super::{Check, plugin_file, samples, unrestricted_step};
use crate::error::Error;
use crate::manifest::Object;
use crate::pipeline::{self, LoadOptions, Pipeline, RunOptions, Select, Step};
use crate::plugin::{Description, Plugin};
use crate::report::Reporter;

/// A step to validate, with the inputs of the test cases that use the same settings.
struct Subject {
    label: String,
    step: Step,
    inputs: Vec<Inputs>,
}

/// Validates each path, which is a plugin or a plugin directory. `own` are the user's objects, which each plugin is run
/// on as well as the samples.
pub async fn validate(
    paths: &[PathBuf],
    own: &[Object],
    namespace: Option<&str>,
    loading: &LoadOptions,
    reporter: &Reporter,
) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for path in paths {
        let label = path.display().to_string();
        let subjects = match plugin_file(path) {
            Ok(Some(file)) => of_plugin(&file, reporter).map(|subjects| (subjects, file)),
            Ok(None) => {
                of_directory(path, &mut checks, loading, reporter).await.map(|subjects| (subjects, path.clone()))
            }
            Err(error) => Err(error),
        };
        let (subjects, file) = match subjects {
            Ok(found) => found,
            Err(error) => {
                checks.push(Check::new(&label, "loads", path, Err(error)));
                continue;
            }
        };
        for mut subject in subjects {
            if !own.is_empty() {
                let options = RunOptions { namespace: namespace.map(Into::into), ..RunOptions::default() };
                subject.inputs.push(Inputs { objects: own.to_vec(), options, is_selected: true });
            }
            let file = subject
                .step
                .code
                .path()
                .filter(|path| path.exists())
                .map_or_else(|| file.join(pipeline::FILE_NAME), Into::into);
            let results = check(&subject, reporter).await?;
            checks.extend(results.into_iter().map(|(name, result)| {
                Check::new(&subject.label, name, &file, result.map_err(|error| reporter.redact_error(error)))
            }));
        }
    }
    Ok(checks)
}

/// One subject for each distinct config and `allow` among the plugin's test cases. Cases that expect an error are
/// skipped. If no case is left, the plugin is validated with an empty config.
fn of_plugin(file: &Path, reporter: &Reporter) -> Result<Vec<Subject>> {
    let (label, bare) = (file.display().to_string(), unrestricted_step(file)?);
    let tests = file.with_file_name("tests");
    let mut subjects: Vec<Subject> = Vec::new();
    for folder in if tests.is_dir() { case::find(&tests)? } else { Vec::new() } {
        let case = Case::read(&folder, reporter)?;
        let Ok(Tested::Plugin(step)) = case.tested(None) else { continue };
        if step.sha256 != bare.sha256 || folder.join(ERROR).exists() {
            continue;
        }
        let inputs = Inputs { objects: case.input(reporter)?, options: case.options(reporter)?, is_selected: true };
        match subjects.iter_mut().find(|subject| subject.step.recorded() == step.recorded()) {
            Some(same) => same.inputs.push(inputs),
            None => {
                let label = format!("{label}, as in {}", folder.file_name().unwrap_or_default().display());
                subjects.push(Subject { label, step: *step, inputs: vec![inputs] });
            }
        }
    }
    if subjects.is_empty() {
        subjects.push(Subject { label, step: bare, inputs: Vec::new() });
    }
    Ok(subjects)
}

async fn of_directory(
    directory: &Path,
    checks: &mut Vec<Check>,
    loading: &LoadOptions,
    reporter: &Reporter,
) -> Result<Vec<Subject>> {
    let (label, file) = (directory.display().to_string(), directory.join(pipeline::FILE_NAME));
    let loaded = Pipeline::load_with(Some(directory), loading, reporter).await;
    let listed = loaded.iter().flat_map(Pipeline::steps).filter(|step| !step.is_standard());
    let subjects = listed
        .map(|step| Subject { label: format!("{label}, step `{}`", step.name), step: step.clone(), inputs: Vec::new() })
        .collect();
    checks.push(Check::new(&label, "pipeline", if file.exists() { &file } else { directory }, loaded.map(drop)));
    Ok(subjects)
}

/// Runs the checks of one subject in order, and skips those that depend on a failed one.
async fn check(Subject { step, inputs, .. }: &Subject, reporter: &Reporter) -> Result<Vec<(&'static str, Result<()>)>> {
    let plugin = match step.load(reporter).await {
        Ok(plugin) => plugin,
        Err(error) => return Ok(vec![("interface", Err(error))]),
    };
    let mut results = vec![("interface", Ok(()))];
    let ready = step.ready(&reporter.muted()).await;
    if let (Plugin::Component(..), Some(description)) = (&plugin, step.description.get()) {
        results.push(("description", check_description(description)));
    }
    let ready = match ready {
        Ok(ready) => ready,
        Err(error) if step.is_unrestricted => {
            let error = Error::of(&error).advise("give it a config, in a test case's step.yaml or in a pipeline.yaml");
            results.push(("config", Err(error.into())));
            return Ok(results);
        }
        Err(error) => return Ok(results.into_iter().chain([("config", Err(error))]).collect()),
    };
    results.push(("config", Ok(())));
    // The samples would not match the names or labels in the step's `select`, so they are selected by kind only.
    let widened = step.alone(Some(Select { kinds: ready.select.kinds.clone(), ..Select::default() }));
    let samples = samples::all(ready.select.kinds.as_deref().unwrap_or_default())?;
    let all: Vec<&Inputs> = inputs.iter().chain(&samples).collect();
    let steps = [&widened, &step.alone(step.select.clone())];
    results.extend(behaviour::check(steps, ready.generates, &all, &reporter.muted()).await?);
    Ok(results)
}

fn check_description(Description { name, version, summary, config_schema }: &Description) -> Result<()> {
    ensure!(
        !name.is_empty() && *name == name.to_lowercase() && !name.contains(char::is_whitespace),
        "its name is {name:?}, and must be one word in lower case"
    );
    ensure!(!version.trim().is_empty(), "it has no version");
    ensure!(
        !summary.trim().is_empty(),
        Error::invalid("it has no summary").advise("in Rust, that is the `description` in Cargo.toml")
    );
    config_schema.iter().try_for_each(|schema| pipeline::problems(schema, &serde_json::json!({})).map(drop))
}
