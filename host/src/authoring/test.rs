//! Runs test cases, and compares what comes out with what they expect.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;

use super::case::{self, Case, ERROR, EXPECTED, FINDINGS, INPUT, RESULTS, STEP, Tested, WARNINGS};
use super::expected::{Output, check_phrases, compare};
use super::hook_case::HookCase;
use super::sources::is_older_than_its_source;
use super::{Check, Hook, findings};
use crate::error::Error;
use crate::pipeline::{LoadOptions, Pipeline, Step};
use crate::plugin::{Runtime, sources};
use crate::report::{Event, Reporter};

/// Runs the cases under `root` whose relative path contains `filter`. With `update`, a case whose result differs has
/// its expected result rewritten.
pub async fn test(
    root: &Path,
    chosen: &[PathBuf],
    filter: &str,
    update: bool,
    loading: &LoadOptions,
    reporter: &Reporter,
) -> Result<Vec<Check>> {
    // Keep the runtime alive, so that a plugin is compiled once for all its cases.
    let _runtime = Runtime::shared()?;
    let subject = root.display().to_string();
    let (mut checks, mut builds) = (Vec::new(), Builds::default());
    for folder in case::find(root)? {
        let name = folder
            .strip_prefix(root)
            .ok()
            .filter(|name| !name.as_os_str().is_empty())
            .unwrap_or(&folder)
            .display()
            .to_string();
        if name.contains(filter) {
            let result = run_case(&folder, chosen, update, &mut builds, loading, reporter).await;
            let updated = matches!(result, Ok(true));
            let file = RESULTS
                .map(|file| folder.join(file))
                .into_iter()
                .find(|file| file.exists())
                .unwrap_or_else(|| folder.join(INPUT));
            checks.push(Check { updated, ..Check::new(&subject, &name, &file, result.map(drop)) });
        }
    }
    if checks.is_empty() {
        let problem = match filter {
            "" => anyhow!(
                Error::invalid("found no test case")
                    .advise(format!("a case is a folder with {INPUT}, and {EXPECTED} or {ERROR}"))
            ),
            _ => anyhow!("no test case has `{filter}` in its name"),
        };
        checks.push(Check::new(&subject, "cases", root, Err(problem)));
    }
    Ok(checks)
}

/// The plugins that are known to be built from their sources, or that have had their warning.
#[derive(Default)]
pub(super) struct Builds(HashSet<PathBuf>);

impl Builds {
    pub(super) fn check(&mut self, step: &Step, reporter: &Reporter) -> Result<(), Error> {
        let Some(file) = step.code.path().filter(|file| !self.0.contains(*file)) else { return Ok(()) };
        sources::check_is_current(file, step.code.bytes())?;
        if is_older_than_its_source(file, step.code.bytes()) {
            let folder = sources::folder_of(file).display();
            reporter.warn(format!("{} is older than its source; run `weft plugin build {folder}`", file.display()));
        }
        self.0.insert(file.into());
        Ok(())
    }
}

/// Returns whether it has updated the case.
async fn run_case(
    folder: &Path,
    chosen: &[PathBuf],
    update: bool,
    builds: &mut Builds,
    loading: &LoadOptions,
    outer: &Reporter,
) -> Result<bool> {
    let messages: Arc<Mutex<Vec<String>>> = Arc::default();
    let sink = messages.clone();
    let reporter = Reporter::new(move |event| {
        if let Event::Note(text) | Event::Warning(text) | Event::Log { line: text, .. } = event {
            sink.lock().push(text);
        }
    });
    let reporter = reporter.keeping_findings().tracing_like(outer);
    let case = Case::read(folder, &reporter)?;
    let (input, options) = (case.input(&reporter)?, case.options(&reporter)?);
    let tested = case.tested(chosen, &reporter).await?;
    let is_lone = matches!(tested, Tested::Plugin(_));
    let pipeline = match tested {
        Tested::Pipeline(directories) => {
            let pipeline = Pipeline::load_all(&directories, loading, outer).await?;
            pipeline.steps().iter().try_for_each(|step| builds.check(step, outer))?;
            Ok(pipeline)
        }
        Tested::Plugin(step) => {
            // A load failure always fails the case. It must not be matched against error.txt.
            builds.check(&step, outer)?;
            step.load(outer).await?;
            Pipeline::of_steps(vec![*step], None, &reporter).await
        }
    };
    let result = match (case.hook(), pipeline) {
        (Some(hook), pipeline) => {
            let hook_case = HookCase { case: &case, pipeline: &pipeline?, is_lone, reporter: &reporter };
            hook_case.run(hook, input, options).await.map_err(|error| reporter.redact_error(error))?
        }
        (None, Ok(pipeline)) => {
            check_sees_objects(&pipeline)?;
            pipeline.run(input, &options, &reporter).await.map(|rendered| Output::Objects(rendered.into_objects()))
        }
        (None, Err(error)) => Err(error),
    };
    if !folder.join(WARNINGS).exists() {
        findings::warn_of_ignored_refusal(&folder.display().to_string(), &reporter.findings(), outer);
    }
    let has_crashed = result.as_ref().is_err_and(|error| Error::of(error).is_a_crash());
    // Strip the case's folder from messages, so that they do not depend on the working directory.
    let local = |text: &str| text.replace(&folder.join("").display().to_string(), "");
    let (result, messages) =
        (result.map_err(|error: anyhow::Error| local(&format!("{error:#}"))), local(&messages.lock().join("\n")));
    let compared = match result {
        Err(crash) if has_crashed && folder.join(ERROR).exists() => Err(Error::from(crash)
            .advise(format!("{ERROR} is for an error that the plugin reports, and never for a crash"))
            .into()),
        Err(crash) if has_crashed => Err(anyhow!(crash)),
        result => compare(&case, result, update, &reporter)
            .and_then(|updated| Ok(check_reports(folder, &messages, update, &reporter)? || updated)),
    };
    compared.map_err(|error| {
        let log = if messages.is_empty() { String::new() } else { format!("\nthe plugin reported:\n{messages}") };
        anyhow!(reporter.redact(&format!("{error:#}{log}")))
    })
}

/// Holds what the plugin reported against each file that speaks of that. Returns whether it has updated one.
fn check_reports(folder: &Path, messages: &str, update: bool, reporter: &Reporter) -> Result<bool> {
    let ([warnings, exact, error], reported) =
        ([WARNINGS, FINDINGS, ERROR].map(|name| folder.join(name)), reporter.findings());
    if warnings.exists() {
        check_phrases(&warnings, messages, "what the plugin reported")?;
    }
    if exact.exists() {
        return findings::compare(&exact, &reported, update, reporter);
    }
    if let Ok(phrases) = std::fs::read(error) {
        findings::check_all_are_named(&encoding_rs::UTF_8.decode(&phrases).0, &reported)?;
    }
    Ok(false)
}

/// A built-in plugin that is only a hook would pass its input through without having run.
fn check_sees_objects(pipeline: &Pipeline) -> Result<()> {
    let [step] = pipeline.steps() else { return Ok(()) };
    match Hook::ALL.into_iter().find(|hook| step.phase == hook.role()) {
        Some(hook) => bail!(
            Error::invalid(format!("`{}` edits no object, so this case would not run it", step.name))
                .advise(format!("set `hook: {hook}` in its {STEP}"))
        ),
        None => Ok(()),
    }
}
