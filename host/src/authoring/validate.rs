//! Checks plugins without a cluster: that they load, that their steps are sound, and how they behave.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::behaviour::{self, Inputs};
use super::case::{self, Case, ERROR, Tested};
use super::test::Builds;
use super::variations::Variations;
use super::{Check, Hook, findings, hook_behaviour, plugin_file, samples, unrestricted_step};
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
    /// The inputs of cases with other settings, which still show what release and live objects it needs.
    contexts: Vec<Inputs>,
}

impl Subject {
    fn new(label: String, step: Step) -> Self {
        Self { label, step, inputs: Vec::new(), live_inputs: Vec::new(), contexts: Vec::new() }
    }

    fn add_case(&mut self, case: &Case, reporter: &Reporter) -> Result<()> {
        let (objects, options, live) = (case.input(reporter)?, case.options(reporter)?, case.live_objects(reporter)?);
        let inputs = Inputs { objects, options, live, has_twins: false, is_selected: true };
        if case.hook() == Some(Hook::Readiness) { &mut self.live_inputs } else { &mut self.inputs }.push(inputs);
        Ok(())
    }
}

/// What each plugin is tried on, besides the samples and its own cases.
pub struct Trials<'a> {
    /// The user's objects.
    pub own: &'a [Object],
    pub namespace: Option<&'a str>,
    pub variations: Variations,
    /// Where the case of a failure is saved.
    pub failures: Option<&'a Path>,
}

/// Validates each path, which is a plugin or a plugin directory.
pub async fn validate(
    paths: &[PathBuf],
    trials: &Trials<'_>,
    loading: &LoadOptions,
    reporter: &Reporter,
) -> Result<Vec<Check>> {
    let (mut checks, mut builds) = (Vec::new(), Builds::default());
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
        for subject in subjects {
            let file = subject
                .step
                .code
                .path()
                .filter(|path| path.exists())
                .map_or_else(|| file.join(pipeline::FILE_NAME), Into::into);
            if let Err(stale) = builds.check(&subject.step, reporter) {
                checks.push(Check::new(&subject.label, "built", &file, Err(stale.into())));
                continue;
            }
            let results = check(&subject, trials, reporter).await?;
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
    let mut subjects: Vec<Subject> =
        listed.map(|step| Subject::new(format!("{label}, step `{}`", step.name), step.clone())).collect();
    for subject in &mut subjects {
        let Some(file) = subject.step.code.path().filter(|file| file.is_file()) else { continue };
        // The cases of a plugin show what it needs from a run, whatever their config. A wrong one is for `test` to report.
        let with_cases = of_plugin(file, &reporter.muted()).await.unwrap_or_default();
        subject.contexts = with_cases.into_iter().flat_map(|subject| subject.inputs).collect();
    }
    checks.push(Check::new(&label, "pipeline", if file.exists() { &file } else { directory }, loaded.map(drop)));
    Ok(subjects)
}

/// Runs the checks of one subject in order, and skips those that depend on a failed one.
async fn check(subject: &Subject, trials: &Trials<'_>, reporter: &Reporter) -> Result<Vec<(&'static str, Result<()>)>> {
    let Subject { step, inputs, live_inputs, contexts, .. } = subject;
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
    if let Some(slip) = ready.misspelt_kinds.first() {
        results.push(("kinds", Err(Error::invalid(slip).into())));
        return Ok(results);
    }
    // The samples would not match the names or labels in the step's `select`, so they are selected by kind only.
    let widened = step.alone(Some(Select { kinds: ready.select.kinds.clone(), ..Select::default() }));
    let cases = if inputs.is_empty() { contexts } else { inputs };
    let samples = samples::all(ready.select.kinds.as_deref().unwrap_or_default(), cases, trials.variations)?;
    let options = RunOptions { namespace: trials.namespace.map(Into::into), ..RunOptions::default() };
    let own = Inputs { objects: trials.own.to_vec(), options, is_selected: true, ..Inputs::default() };
    let given: Vec<&Inputs> = inputs.iter().chain([&own].into_iter().filter(|own| !own.objects.is_empty())).collect();
    let all: Vec<&Inputs> = given.iter().copied().chain(&samples).collect();
    let watched = reporter.muted().noting_grants().keeping_findings();
    let steps = [&widened, &step.alone(step.select.clone())];
    results.extend(behaviour::check(steps, ready.generates, &all, trials.failures, &watched).await?);
    let live: Vec<&Inputs> = live_inputs.iter().chain(given).collect();
    results.extend(hook_behaviour::check(&widened, &samples[0], &live, &watched).await?);
    findings::warn_of_ignored_refusal(&subject.label, &watched.findings(), reporter);
    let unused: Vec<String> = ready.grants.names().into_iter().filter(|grant| !watched.has_used(grant)).collect();
    if step.code.path().is_some()
        && matches!(plugin, Plugin::Component(..))
        && !unused.is_empty()
        && results.iter().all(|(_, result)| result.is_ok())
    {
        reporter.note(format!("{}: it was granted `{}`, and no trial used that", subject.label, unused.join("`, `")));
    }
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
