//! What a test case expects a plugin to report.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::expected::difference;
use crate::error::Error;
use crate::manifest::{self, ConfigFile};
use crate::plugin::AFTER_A_REFUSAL;
use crate::report::{Reported, Reporter, Severity};

/// Compares all that the steps reported with the list in `file`. Returns whether it has updated the file.
pub fn compare(file: &Path, reported: &[Reported], update: bool, reporter: &Reporter) -> Result<bool> {
    let entry = |(_, finding): &Reported| {
        let mut entry = json!({"severity": finding.severity});
        if let Some(about) = &finding.about {
            entry["object"] = about.id.to_string().into();
            if !about.field.is_empty() {
                entry["path"] = about.field.as_str().into();
            }
        }
        entry["message"] = reporter.redact(&finding.message).into();
        entry
    };
    let actual: Value = reported.iter().filter(|(step, _)| step.is_some()).map(entry).collect();
    let is_empty = file.metadata().is_ok_and(|metadata| metadata.len() == 0);
    let expected = if is_empty { json!([]) } else { ConfigFile::read(file, reporter)?.value };
    if expected == actual {
        return Ok(false);
    }
    let [expected, actual] = [&expected, &actual].map(manifest::yaml_document);
    if !update {
        bail!(difference(file, &expected, &actual));
    }
    fs::write(file, actual).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(true)
}

/// A plugin that takes no notice of a refused edit can pass every check, and still not do its job.
pub fn warn_of_ignored_refusal(subject: &str, reported: &[Reported], reporter: &Reporter) {
    let is_it = |(step, finding): &&Reported| step.is_none() && finding.message.contains(AFTER_A_REFUSAL);
    if let Some((_, finding)) = reported.iter().find(is_it) {
        reporter.warn(format!("{subject}: {finding}"));
    }
}

/// If the `phrases` name one of the objects that were refused, they have to name them all.
pub fn check_all_are_named(phrases: &str, reported: &[Reported]) -> Result<(), Error> {
    let errors = reported.iter().filter(|(_, finding)| finding.severity == Severity::Error);
    let refused = errors.filter_map(|(_, finding)| Some(&finding.about.as_ref()?.id));
    let (named, others): (Vec<_>, Vec<_>) = refused.partition(|id| names(phrases, id.name()));
    match others.first().filter(|_| !named.is_empty()) {
        Some(other) => Err(Error::invalid(format!("it also refuses {other}, which error.txt does not name"))
            .advise("if that is right, add a line with that object")),
        None => Ok(()),
    }
}

fn names(phrases: &str, name: &str) -> bool {
    let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || "-./".contains(c));
    let as_path = format!("/{name}");
    phrases.lines().any(|line| line.trim() == name)
        || phrases.match_indices(&as_path).any(|(start, _)| !goes_on(&phrases[start + as_path.len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_as_a_line_or_at_the_end_of_an_identity() {
        assert!(["a", "x\n a \n", "Pod/a", "Pod/shop/a (input.yaml:1)"].iter().all(|phrases| names(phrases, "a")));
        assert!(!["needs a label", "Pod/ab", "Pod/a-1", "Pod/a/b"].iter().any(|phrases| names(phrases, "a")));
    }
}
