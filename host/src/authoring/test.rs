//! Runs test cases, and compares what comes out with what they expect.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;

use super::case::{self, Case, ERROR, EXPECTED, INPUT, RESULTS, STEP, Tested, WARNINGS};
use super::expected::{Output, check_phrases, compare};
use super::hook_case::HookCase;
use super::{Check, Hook};
use crate::error::Error;
use crate::pipeline::{LoadOptions, Pipeline};
use crate::plugin::Runtime;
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
    let (mut checks, mut tested_files) = (Vec::new(), BTreeSet::new());
    for folder in case::find(root)? {
        let name = folder
            .strip_prefix(root)
            .ok()
            .filter(|name| !name.as_os_str().is_empty())
            .unwrap_or(&folder)
            .display()
            .to_string();
        if name.contains(filter) {
            let result = run_case(&folder, chosen, update, loading, reporter).await;
            if let Ok(case) = Case::read(&folder, &reporter.muted())
                && let Ok(Tested::Plugin(step)) = case.tested(chosen, &reporter.muted()).await
            {
                tested_files.extend(step.code.path().map(Path::to_path_buf));
            }
            let updated = matches!(result, Ok(true));
            let file = RESULTS
                .map(|file| folder.join(file))
                .into_iter()
                .find(|file| file.exists())
                .unwrap_or_else(|| folder.join(INPUT));
            checks.push(Check { updated, ..Check::new(&subject, &name, &file, result.map(drop)) });
        }
    }
    for file in tested_files.iter().filter(|file| super::build::is_stale(file)) {
        reporter.warn(format!("{} is older than its source; run `weft plugin build`", file.display()));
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

/// Returns whether it has updated the case.
async fn run_case(
    folder: &Path,
    chosen: &[PathBuf],
    update: bool,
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
    let case = Case::read(folder, &reporter)?;
    let (input, options) = (case.input(&reporter)?, case.options(&reporter)?);
    let tested = case.tested(chosen, &reporter).await?;
    let is_lone = matches!(tested, Tested::Plugin(_));
    let pipeline = match tested {
        Tested::Pipeline(directories) => Ok(Pipeline::load_all(&directories, loading, outer).await?),
        Tested::Plugin(step) => {
            // A load failure always fails the case. It must not be matched against error.txt.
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
    // Strip the case's folder from messages, so that they do not depend on the working directory.
    let local = |text: &str| text.replace(&folder.join("").display().to_string(), "");
    let (result, messages) =
        (result.map_err(|error: anyhow::Error| local(&format!("{error:#}"))), local(&messages.lock().join("\n")));
    let compared = compare(&case, result, update, &reporter).and_then(|updated| {
        let warnings = folder.join(WARNINGS);
        if warnings.exists() {
            check_phrases(&warnings, &messages, "what the plugin reported").map(|()| updated)
        } else {
            Ok(updated)
        }
    });
    compared.map_err(|error| {
        let log = if messages.is_empty() { String::new() } else { format!("\nthe plugin reported:\n{messages}") };
        anyhow!(reporter.redact(&format!("{error:#}{log}")))
    })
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
