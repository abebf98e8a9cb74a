//! The outcome of `weft check`, for people and for CI systems.

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::json;

use super::findings::{self, Finding};
use super::{DIM, RED, YELLOW, count, github, paint, printable};
use crate::check::Report;
use crate::error::Error;
use crate::report::{Reporter, Severity};
use crate::schema::Minor;

const URI_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
    /// GitHub Actions annotations
    Github,
    /// JUnit XML
    Junit,
    /// SARIF 2.1.0, for code scanning
    Sarif,
}

pub struct Verdict {
    pub findings: Vec<Finding>,
    /// `None` if an error stopped the run before the schemas were looked at.
    pub totals: Option<Totals>,
}

pub struct Totals {
    version: Minor,
    objects: usize,
    unchecked: usize,
}

impl Verdict {
    pub fn of(Report { findings, version, objects, unchecked }: Report, reporter: &Reporter) -> Self {
        Self {
            findings: findings::masked(findings, reporter),
            totals: Some(Totals { version, objects: objects.len(), unchecked }),
        }
    }

    /// For a check that an error has stopped.
    pub fn stopped(error: &Error, reporter: &Reporter) -> Self {
        let mut findings = findings::reported(reporter);
        findings.insert(0, Finding::of_error(error, reporter));
        Self { findings, totals: None }
    }

    /// Of several checks against one version.
    pub fn sum(verdicts: Vec<Self>) -> Self {
        let add = |mut sum: Self, next: Self| {
            sum.findings.extend(next.findings);
            sum.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
            let totals = sum.totals.zip(next.totals).map(|(one, other)| Totals {
                objects: one.objects + other.objects,
                unchecked: one.unchecked + other.unchecked,
                ..one
            });
            Self { totals, ..sum }
        };
        verdicts.into_iter().reduce(add).unwrap_or(Self { findings: Vec::new(), totals: None })
    }

    fn summary(&self) -> String {
        let of = |severity| self.findings.iter().filter(|finding| finding.severity == severity).count();
        let found = format!("{}, {}", count(of(Severity::Error), "error"), count(of(Severity::Warning), "warning"));
        match &self.totals {
            None => format!("The check stopped early: {found}.\n"),
            Some(Totals { version, objects, unchecked }) => {
                let unchecked = if *unchecked == 0 { String::new() } else { format!(", {unchecked} unchecked") };
                format!("Checked {} against Kubernetes {version}: {found}{unchecked}.\n", count(*objects, "object"))
            }
        }
    }

    pub fn text(&self) -> String {
        let line = |finding: &Finding| {
            let (style, label) = match finding.severity {
                Severity::Error => (RED, "error:"),
                Severity::Warning => (YELLOW, "warning:"),
                Severity::Info => (DIM, "info:"),
            };
            let place = finding.file.as_ref().zip(finding.line).map(|(file, line)| format!("{file}:{line}: "));
            let heading =
                place.unwrap_or_default() + &finding.subject().map(|subject| subject + ":").unwrap_or_default();
            let lines =
                [heading.trim_end()].into_iter().filter(|heading| !heading.is_empty()).chain(finding.message.lines());
            format!("{} {}\n", paint(style, label), lines.map(printable).collect::<Vec<_>>().join("\n  "))
        };
        self.findings.iter().map(line).collect::<String>() + &self.summary()
    }

    pub fn json(&self) -> String {
        let totals = self.totals.as_ref();
        super::json::document(&json!({
            "findings": self.findings,
            "kubeVersion": totals.map(|totals| totals.version.to_string()),
            "objects": totals.map(|totals| totals.objects),
            "unchecked": totals.map(|totals| totals.unchecked),
        }))
    }

    pub fn github(&self) -> String {
        let annotation = |finding: &Finding| {
            let level = level(finding.severity, "notice");
            let place =
                place(finding).into_iter().flat_map(|(file, line)| [("file", file.into()), ("line", line.to_string())]);
            let properties: Vec<_> = place.chain([("title", title(finding))]).collect();
            github::annotation(level, &properties, &finding.message)
        };
        self.findings.iter().map(annotation).collect::<String>() + &self.summary()
    }

    /// Each finding is a test case, which fails if it is as grave as `fails_at`. A last one stands for the whole run.
    pub fn junit(&self, fails_at: Severity) -> Result<String> {
        let mut suite = TestSuite::new("weft check");
        for finding in &self.findings {
            let (text, is_failure) = (printable(&finding.to_string()), finding.severity >= fails_at);
            let mut status = if is_failure {
                TestCaseStatus::non_success(NonSuccessKind::Failure)
            } else {
                TestCaseStatus::success()
            };
            status
                .set_message(printable(finding.message.lines().next().unwrap_or_default()))
                .set_description(text.as_str());
            let mut case = TestCase::new(printable(&title(finding)), status);
            case.set_classname(printable(place(finding).map_or("weft", |(file, _)| file)));
            if !is_failure {
                case.set_system_out(text);
            }
            suite.add_test_case(case);
        }
        if self.findings.iter().all(|finding| finding.severity < fails_at) {
            let mut case = TestCase::new("no errors", TestCaseStatus::success());
            case.set_classname("weft").set_system_out(self.summary());
            suite.add_test_case(case);
        }
        let mut report = quick_junit::Report::new("weft");
        report.add_test_suite(suite);
        Ok(report.to_string()?)
    }

    pub fn sarif(&self) -> String {
        let rule = |finding: &Finding| finding.step.as_ref().map_or("schema".into(), |step| format!("step/{step}"));
        let result = |finding: &Finding| {
            let location = place(finding).map(|(file, line)| {
                let uri = utf8_percent_encode(file, URI_PATH).to_string();
                json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}})
            });
            // SARIF reads square brackets as links.
            let text = format!("{}: {}", title(finding), finding.message).replace('[', "\\[").replace(']', "\\]");
            let level = level(finding.severity, "note");
            json!({"ruleId": rule(finding), "level": level, "message": {"text": text}, "locations": Vec::from_iter(location)})
        };
        let rules: std::collections::BTreeSet<String> = self.findings.iter().map(rule).collect();
        let rules: Vec<_> = rules.iter().map(|id| json!({"id": id})).collect();
        let driver = json!({"name": "weft", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
        let results: Vec<_> = self.findings.iter().map(result).collect();
        super::json::document(&json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{"tool": {"driver": driver}, "results": results}],
        }))
    }
}

/// `info` is the format's own word for the least severity.
fn level(severity: Severity, info: &'static str) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => info,
    }
}

/// CI systems want a path from the root of the repository, with no `./`.
fn place(finding: &Finding) -> Option<(&str, usize)> {
    Some((finding.file.as_deref()?.trim_start_matches("./"), finding.line?))
}

fn title(finding: &Finding) -> String {
    finding.subject().unwrap_or("weft check".into())
}
