//! Runs test cases, and compares what comes out with what they expect.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use similar::TextDiff;

use super::Check;
use super::case::{self, Case, ERROR, EXPECTED, INPUT, Tested, WARNINGS};
use crate::error::Error;
use crate::manifest::{self, Object};
use crate::pipeline::{LoadOptions, Pipeline};
use crate::plugin::Runtime;
use crate::report::{Event, Reporter};

/// Runs the cases under `root` whose relative path contains `filter`. With `update`, a case whose result differs has
/// its expected result rewritten.
pub async fn test(
    root: &Path,
    chosen: Option<&Path>,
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
            if let Ok(Tested::Plugin(step)) =
                Case::read(&folder, &reporter.muted()).and_then(|case| case.tested(chosen))
            {
                tested_files.extend(step.code.path().map(Path::to_path_buf));
            }
            let updated = matches!(result, Ok(true));
            let file = [EXPECTED, ERROR]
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
    chosen: Option<&Path>,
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
    let (input, options, tested) = (case.input(&reporter)?, case.options(&reporter)?, case.tested(chosen)?);
    let pipeline = match tested {
        Tested::Pipeline(directory) => Ok(Pipeline::load_with(Some(&directory), loading, outer).await?),
        Tested::Plugin(step) => {
            // A load failure always fails the case. It must not be matched against error.txt.
            step.load(outer).await?;
            Pipeline::of_steps(vec![*step], None, &reporter).await
        }
    };
    let result = async { Ok(pipeline?.run(input, &options, &reporter).await?.into_objects()) }.await;
    // Strip the case's folder from messages, so that they do not depend on the working directory.
    let local = |text: &str| text.replace(&folder.join("").display().to_string(), "");
    let (result, messages) =
        (result.map_err(|error: anyhow::Error| local(&format!("{error:#}"))), local(&messages.lock().join("\n")));
    let compared = compare(folder, result, update, &reporter).and_then(|updated| {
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

fn compare(folder: &Path, result: Result<Vec<Object>, String>, update: bool, reporter: &Reporter) -> Result<bool> {
    let (expected, error) = (folder.join(EXPECTED), folder.join(ERROR));
    let (file, verdict, text) = match (result, expected.exists(), error.exists()) {
        (_, true, true) => bail!(Error::invalid(format!("it has both {EXPECTED} and {ERROR}")).advise("keep one")),
        (Ok(_), _, true) => bail!(
            Error::invalid(format!("it succeeded, but {ERROR} expects it to fail"))
                .advise("if that is right now, delete the file and run with `--update`")
        ),
        (Err(message), true, _) => bail!("{message}"),
        (Ok(objects), ..) => (&expected, check_objects(&expected, &objects, reporter), manifest::to_yaml(&objects)),
        (Err(message), ..) => (
            &error,
            check_phrases(&error, &message, "the error"),
            format!("{}\n", message.lines().next().unwrap_or_default()),
        ),
    };
    if verdict.is_ok() || !update {
        ensure!(
            file.exists(),
            Error::invalid(format!("it has neither {EXPECTED} nor {ERROR}")).advise("`--update` writes one")
        );
        return verdict.map(|()| false);
    }
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(true)
}

/// Compares the objects as parsed values, so formatting and key order do not matter.
fn check_objects(file: &Path, actual: &[Object], reporter: &Reporter) -> Result<()> {
    let expected = manifest::read(&[file], reporter)?;
    if expected.iter().map(Object::value).eq(actual.iter().map(Object::value)) {
        return Ok(());
    }
    let [expected, actual] = [&expected, actual].map(|objects| {
        let mut objects = objects.to_vec();
        for object in &mut objects {
            object.value.sort_all_objects();
        }
        manifest::to_yaml(&objects)
    });
    let diff = TextDiff::from_lines(&expected, &actual).unified_diff().header(EXPECTED, "the output").to_string();
    bail!(
        Error::invalid(format!("the output differs\n{}", diff.strip_suffix('\n').unwrap_or(&diff)))
            .advise("if the output is right, run with `--update`")
    )
}

/// Each line of the file has to be somewhere in the text.
fn check_phrases(file: &Path, text: &str, what: &str) -> Result<()> {
    let (name, bytes) = (
        file.file_name().unwrap_or_default().display(),
        fs::read(file).with_context(|| format!("cannot read {}", file.display()))?,
    );
    let phrases = encoding_rs::UTF_8.decode(&bytes).0;
    ensure!(
        !phrases.trim().is_empty(),
        Error::invalid(format!("{name} is empty, so anything would pass")).advise("put a part of the message in it")
    );
    match phrases.lines().map(str::trim).find(|phrase| !text.contains(phrase)) {
        Some(phrase) => bail!("{name} expects `{phrase}`, but {what} is:\n{text}"),
        None => Ok(()),
    }
}
