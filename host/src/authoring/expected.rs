//! Compares the result of a test case with the files that say what it expects.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use similar::TextDiff;

use super::case::{Case, ERROR};
use crate::error::Error;
use crate::manifest::{self, ConfigFile, Object};
use crate::report::Reporter;

/// What a case that succeeds comes to.
pub enum Output {
    Objects(Vec<Object>),
    /// A list with an entry for each object: its readiness, or what the plan does with it.
    Summary(Value),
}

/// Returns whether it has updated the case.
pub fn compare(case: &Case, result: Result<Output, String>, update: bool, reporter: &Reporter) -> Result<bool> {
    let name = case.expected();
    let (expected, error) = (case.folder.join(name), case.folder.join(ERROR));
    let (file, verdict, text) = match (result, expected.exists(), error.exists()) {
        (_, true, true) => bail!(Error::invalid(format!("it has both {name} and {ERROR}")).advise("keep one")),
        (Ok(_), _, true) => bail!(
            Error::invalid(format!("it succeeded, but {ERROR} expects it to fail"))
                .advise("if that is right now, delete the file and run with `--update`")
        ),
        (Err(message), true, _) => bail!("{message}"),
        (Ok(Output::Objects(objects)), ..) => {
            (&expected, check_objects(&expected, &objects, reporter), manifest::to_yaml(&objects))
        }
        (Ok(Output::Summary(summary)), ..) => {
            (&expected, check_summary(&expected, &summary, reporter), manifest::yaml_document(&summary))
        }
        (Err(message), ..) => (
            &error,
            check_phrases(&error, &message, "the error"),
            format!("{}\n", message.lines().next().unwrap_or_default()),
        ),
    };
    if verdict.is_ok() || !update {
        ensure!(
            file.exists(),
            Error::invalid(format!("it has neither {name} nor {ERROR}")).advise("`--update` writes one")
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
    bail!(difference(file, &expected, &actual))
}

fn check_summary(file: &Path, actual: &Value, reporter: &Reporter) -> Result<()> {
    let expected = ConfigFile::read(file, reporter)?.value;
    ensure!(
        expected == *actual,
        difference(file, &manifest::yaml_document(&expected), &manifest::yaml_document(actual))
    );
    Ok(())
}

pub fn difference(file: &Path, expected: &str, actual: &str) -> Error {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let diff = TextDiff::from_lines(expected, actual).unified_diff().header(&name, "the output").to_string();
    Error::invalid(format!("the output differs\n{}", diff.strip_suffix('\n').unwrap_or(&diff)))
        .advise("if the output is right, run with `--update`")
}

/// Each line of the file has to be somewhere in the text.
pub fn check_phrases(file: &Path, text: &str, what: &str) -> Result<()> {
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
