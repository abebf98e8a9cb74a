//! The outcome of `plugin test` and `plugin validate`, for people and for CI systems.

use std::fmt::Write;

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use super::{BOLD, GREEN, RED, YELLOW, github, paint, printable, printable_lines};
use crate::authoring::Check;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
    /// JUnit XML
    Junit,
    /// GitHub Actions annotations
    Github,
}

fn failed(checks: &[Check]) -> usize {
    checks.iter().filter(|check| check.failure.is_some()).count()
}

fn totals(checks: &[Check]) -> String {
    format!("{} passed, {} failed\n", checks.len() - failed(checks), failed(checks))
}

pub fn text(checks: &[Check]) -> String {
    let mut out = String::new();
    for group in checks.chunk_by(|one, other| one.subject == other.subject) {
        _ = writeln!(out, "{}", paint(BOLD, &group[0].subject));
        for check in group {
            let verdict = match &check.failure {
                Some(_) => paint(RED, "FAILED "),
                None if check.updated => paint(YELLOW, "updated"),
                None => paint(GREEN, "ok     "),
            };
            _ = writeln!(out, "  {verdict} {}", printable(&check.name));
            check
                .failure
                .iter()
                .flat_map(|failure| failure.lines())
                .for_each(|line| _ = writeln!(out, "      {}", printable(line)));
        }
    }
    out + "\n" + &totals(checks)
}

pub fn json(checks: &[Check]) -> String {
    let row = |check: &Check| json!({"subject": check.subject, "name": check.name, "file": check.file.display().to_string(), "passed": check.failure.is_none(), "failure": check.failure, "updated": check.updated});
    let rows: Vec<_> = checks.iter().map(row).collect();
    super::json::document(&json!({"passed": checks.len() - failed(checks), "failed": failed(checks), "checks": rows}))
}

pub fn junit(checks: &[Check]) -> Result<String> {
    let mut report = Report::new("weft");
    for group in checks.chunk_by(|one, other| one.subject == other.subject) {
        let subject = printable(&group[0].subject);
        let mut suite = TestSuite::new(subject.as_str());
        for check in group {
            let mut status = TestCaseStatus::success();
            if let Some(failure) = check.failure.as_deref().map(printable_lines) {
                status = TestCaseStatus::non_success(NonSuccessKind::Failure);
                status.set_message(failure.lines().next().unwrap_or_default()).set_description(failure.as_str());
            }
            let mut case = TestCase::new(printable(&check.name), status);
            case.set_classname(subject.as_str());
            suite.add_test_case(case);
        }
        report.add_test_suite(suite);
    }
    Ok(report.to_string()?)
}

/// Only annotations and the totals, since a runner would obey a command in any other line.
pub fn github(checks: &[Check]) -> String {
    let annotation = |check: &Check| {
        let file = check.file.strip_prefix(".").unwrap_or(&check.file).display().to_string();
        let title = format!("{}: {}", check.subject, check.name);
        Some(github::annotation("error", &[("file", file), ("title", title)], check.failure.as_ref()?))
    };
    checks.iter().filter_map(annotation).collect::<String>() + &totals(checks)
}
