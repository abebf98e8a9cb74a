//! What the steps and Weft itself have to say about a plan, in each of its forms.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::release::{Change, Plan};
use crate::report::{Reported, Reporter, Severity};

/// Scripts rely on these keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
    /// The step that reported it. Weft's own have none.
    pub step: Option<String>,
    pub api_version: Option<String>,
    pub kind: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// The field, as a JSON pointer.
    pub path: Option<String>,
    pub file: Option<String>,
    /// The first line of the object in that file. `weft check` gives the line of the field.
    #[schemars(with = "Option<i32>")]
    pub line: Option<usize>,
}

impl Finding {
    fn new(severity: Severity, message: String) -> Self {
        let (step, api_version, kind, namespace, name, path, file, line) = Default::default();
        Self { severity, message, step, api_version, kind, namespace, name, path, file, line }
    }

    /// For an error that stopped a run.
    pub fn of_error(error: &Error, reporter: &Reporter) -> Self {
        let ((file, line), id) = (error.position().unzip(), error.object());
        let (text, place) = (error.to_string(), file.as_ref().zip(line).map(|(file, line)| format!("{file}:{line}: ")));
        let message = place.and_then(|place| text.strip_prefix(&place)).unwrap_or(&text);
        Self {
            kind: id.map(|id| id.kind().kind().into()),
            namespace: id.and_then(|id| id.namespace.clone()),
            name: id.map(|id| id.name.clone()),
            file,
            line,
            ..Self::new(Severity::Error, reporter.redact(message))
        }
    }

    fn object(&self) -> Option<String> {
        let name: Vec<&str> =
            [&self.kind, &self.namespace, &self.name].into_iter().flatten().map(String::as_str).collect();
        self.kind.is_some().then(|| name.join("/"))
    }

    /// What it is about, without the file: ``Deployment/web at /spec, from step `patch` ``.
    pub fn subject(&self) -> Option<String> {
        let field = self.path.as_ref().map(|path| format!(" at {path}")).unwrap_or_default();
        match (self.object().map(|object| object + &field), &self.step) {
            (Some(object), Some(step)) => Some(format!("{object}, from step `{step}`")),
            (object, step) => object.or(step.as_ref().map(|step| format!("step `{step}`"))),
        }
    }

    fn about(self, change: &Change) -> Self {
        let id = &change.id;
        Self {
            api_version: Some(change.api_version.clone()),
            kind: Some(id.kind().kind().into()),
            namespace: id.namespace.clone(),
            name: Some(id.name.clone()),
            ..self
        }
    }
}

/// One line: `warning: step `policy`: Deployment/shop/web (web.yaml:3) at /spec: the message`.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.severity.serialize(&mut *f)?;
        if let Some(step) = &self.step {
            write!(f, ": step `{step}`")?;
        }
        if let Some(object) = self.object() {
            write!(f, ": {object}")?;
        }
        if let Some((file, line)) = self.file.as_ref().zip(self.line) {
            write!(f, " ({file}:{line})")?;
        }
        if let Some(path) = &self.path {
            write!(f, " at {path}")?;
        }
        write!(f, ": {}", self.message.lines().map(str::trim).collect::<Vec<_>>().join(" "))
    }
}

/// All that a reporter has kept.
pub fn reported(reporter: &Reporter) -> Vec<Finding> {
    masked(reporter.findings(), reporter)
}

/// Gravest first. They are masked again, since more Secrets may have been read since they were made.
pub fn masked(findings: Vec<Reported>, reporter: &Reporter) -> Vec<Finding> {
    let mut all = Vec::new();
    for (step, found) in findings {
        let mut finding = Finding { step, ..Finding::new(found.severity, reporter.redact(&found.message)) };
        if let Some(about) = found.about {
            finding.api_version = Some(about.id.kind.api_version(&about.version));
            finding.kind = Some(about.id.kind.kind().into());
            (finding.namespace, finding.name) = (about.id.namespace, Some(about.id.name));
            finding.path = (!about.field.is_empty()).then(|| reporter.redact(&about.field));
            (finding.file, finding.line) = about.position.unzip();
        }
        all.push(finding);
    }
    all.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    all
}

/// Those of a run that made no plan. Its `error` is one of them, unless a step has reported what is wrong.
pub fn of_a_failure(reporter: &Reporter, error: &Error) -> Vec<Finding> {
    let mut findings = reported(reporter);
    if findings.first().is_none_or(|gravest| gravest.severity != Severity::Error) {
        findings.insert(0, Finding::new(Severity::Error, reporter.redact(&error.message())));
    }
    findings
}

/// Those that a plan does not already show beside an object, or as its alert.
pub fn of_the_run(plan: &Plan) -> Vec<Finding> {
    let (mut findings, alert) = (reported(plan.release.reporter()), plan.alert());
    findings.retain(|finding| Some(&finding.message) != alert.as_ref());
    findings
}

/// Those of the run, and with them each object's warnings and all that blocks the plan.
pub fn all(plan: &Plan) -> Vec<Finding> {
    let mut findings = reported(plan.release.reporter());
    findings.extend(plan.refusal().map(|refusal| Finding::new(Severity::Error, refusal.message())));
    for change in plan.changes() {
        let blocker = change.reason.iter().filter(|_| change.blocker().is_some()).map(|text| (Severity::Error, text));
        let remarks = blocker.chain(change.warnings.iter().map(|text| (Severity::Warning, text)));
        findings.extend(remarks.map(|(severity, text)| Finding::new(severity, text.clone()).about(change)));
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}
