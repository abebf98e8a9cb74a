//! Checks plugins without a cluster: that they load, that their steps are sound, and how they behave.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::behaviour::{self, Inputs};
use super::case::{self, Case, ERROR, Tested};
use super::{Check, Hook, hook_behaviour, plugin_file, samples, unrestricted_step};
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
    /// The inputs for its readiness hook alone. Their objects may share names.
    live_inputs: Vec<Inputs>,
}

impl Subject {
    fn new(label: String, step: Step) -> Self {
        Self { label, step, inputs: Vec::new(), live_inputs: Vec::new() }
    }

    fn add_case(&mut self, case: &Case, reporter: &Reporter) -> Result<()> {
        let inputs = Inputs { objects: case.input(reporter)?, options: case.options(reporter)?, is_selected: true };
        if case.hook() == Some(Hook::Readiness) { &mut self.live_inputs } else { &mut self.inputs }.push(inputs);
        Ok(())
    }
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
            Ok(Some(file)) => of_plugin(&file, reporter).await.map(|subjects| (subjects, file)),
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
/// skipped, apart from the config of one about a hook, which has to be sound for the hook to run. If no case is left,
/// the plugin is validated with an empty config.
async fn of_plugin(file: &Path, reporter: &Reporter) -> Result<Vec<Subject>> {
    let (label, bare) = (file.display().to_string(), unrestricted_step(file)?);
    let tests = file.with_file_name("tests");
    let mut subjects: Vec<Subject> = Vec::new();
    for folder in if tests.is_dir() { case::find(&tests)? } else { Vec::new() } {
        let case = Case::read(&folder, reporter)?;
        let Ok(Tested::Plugin(mut step)) = case.tested(&[], reporter).await else { continue };
        let is_meant_to_fail = folder.join(ERROR).exists();
        if step.sha256 != bare.sha256 || is_meant_to_fail && case.hook().is_none() {
            continue;
        }
        // A case about a hook has no reason to say `live: true`.
        step.may_keep = true;
        let index =
            subjects.iter().position(|subject| subject.step.recorded() == step.recorded()).unwrap_or_else(|| {
                let name = folder.file_name().unwrap_or_default().display();
                subjects.push(Subject::new(format!("{label}, as in {name}"), *step));
                subjects.len() - 1
            });
        if !is_meant_to_fail {
            subjects[index].add_case(&case, reporter)?;
        }
    }
    if subjects.is_empty() {
        subjects.push(Subject::new(label, bare));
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
    let subjects = listed.map(|step| Subject::new(format!("{label}, step `{}`", step.name), step.clone())).collect();
    checks.push(Check::new(&label, "pipeline", if file.exists() { &file } else { directory }, loaded.map(drop)));
    Ok(subjects)
}

/// Runs the checks of one subject in order, and skips those that depend on a failed one.
async fn check(subject: &Subject, reporter: &Reporter) -> Result<Vec<(&'static str, Result<()>)>> {
    let Subject { step, inputs, live_inputs, .. } = subject;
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
    let live: Vec<&Inputs> = live_inputs.iter().chain(inputs).collect();
    results.extend(hook_behaviour::check(&widened, &samples[0], &live, &reporter.muted()).await?);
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
