//! Why a request to the API server failed.
//!
//! The server tells some cases apart only by its wording. That wording is read here and nowhere else, before any
//! masking, and only at the start of a message, where no value from an object can stand.

use std::fmt;

use super::{Error, ErrorKind};

/// The server may quote a whole object in a message.
const MAX_CAUSE_LENGTH: usize = 400;
const INTERNAL_ERROR: &str = "Internal error occurred: ";

#[derive(Debug, Clone, PartialEq)]
pub struct ApiError {
    /// The HTTP status; zero if no answer came.
    pub code: u16,
    /// The `reason` of the server's Status; empty if the answer was not one.
    pub reason: String,
    pub message: String,
    /// The fields at fault, each with what is wrong.
    pub causes: Vec<(String, String)>,
}

impl ApiError {
    pub fn unanswered(message: String) -> Self {
        Self { code: 0, reason: String::new(), message, causes: Vec::new() }
    }

    pub fn kind(&self) -> ErrorKind {
        if self.is_denied_by_rbac() {
            ErrorKind::Forbidden
        } else if self.is_transient() || self.dead_webhook().is_some() {
            ErrorKind::Unavailable
        } else {
            ErrorKind::Refused
        }
    }

    /// Only the server's own word counts: a bare 404 may come from a proxy.
    pub fn is_not_found(&self) -> bool {
        self.code == 404 && self.reason == "NotFound"
    }

    /// The object has changed, or exists already. A webhook can deny with this code too, and trying again cures no denial.
    pub fn is_conflict(&self) -> bool {
        self.code == 409 && !self.is_denied_by_webhook()
    }

    fn is_denied_by_webhook(&self) -> bool {
        self.message.starts_with("admission webhook ")
    }

    /// Whether the object breaks a rule of its kind. A policy can deny with the same code, but it names no field. A
    /// webhook can name one, so its word counts only if it calls that field immutable.
    pub fn fails_validation(&self) -> bool {
        let counts = |(_, problem): &(String, String)| !self.is_denied_by_webhook() || problem.ends_with("immutable");
        self.is_invalid() && !self.causes.is_empty() && self.causes.iter().all(counts) || self.repeats_a_node_port()
    }

    /// The server finds this while it allocates, before it validates, and reports it as a fault of its own.
    fn repeats_a_node_port(&self) -> bool {
        self.server_fault().is_some_and(|fault| fault.starts_with("duplicate nodePort"))
    }

    /// Whether the object is invalid for holding too much.
    pub fn is_about_size(&self) -> bool {
        self.causes.iter().any(|(_, problem)| problem.starts_with("Too long") || problem.starts_with("Too many"))
    }

    /// Whether an apply failed on a field that the version of some other manager's field set does not have.
    pub fn is_undeclared_in_other_version(&self) -> bool {
        let is_undeclared = |fault: &str| fault.ends_with("field not declared in schema");
        self.server_fault().is_some_and(|fault| is_undeclared(fault) && !self.is_about_the_object())
    }

    /// True for a refusal by admission control as well as for one by RBAC.
    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    pub fn is_invalid(&self) -> bool {
        self.code == 422
    }

    /// What follows `RESOURCE "NAME" is forbidden: `, which is how the server's own refusals begin.
    fn why_forbidden(&self) -> Option<&str> {
        let (subject, reason) = self.message.split_once(" is forbidden: ")?;
        let names_one_resource = subject.split_once(' ').is_none_or(|(_, name)| name.starts_with('"'));
        (self.is_forbidden() && names_one_resource).then_some(reason)
    }

    fn is_denied_by_rbac(&self) -> bool {
        self.why_forbidden().is_some_and(|reason| reason.starts_with("User ") || reason.starts_with("user "))
    }

    pub fn exceeded_quota(&self) -> Option<ExceededQuota<'_>> {
        let (_, rest) = self.why_forbidden()?.strip_prefix("exceeded quota: ")?.split_once(", requested: ")?;
        let (requested, rest) = rest.split_once(", used: ")?;
        let (used, limited) = rest.split_once(", limited: ")?;
        Some(ExceededQuota([requested, used, limited]))
    }

    /// The admission webhook that could not be called.
    pub fn dead_webhook(&self) -> Option<&str> {
        self.server_fault()?.strip_prefix("failed calling webhook \"")?.split('"').next()
    }

    /// Whether a CRD's conversion webhook could not be called.
    pub fn is_conversion_failure(&self) -> bool {
        self.server_fault().is_some_and(|fault| !self.is_about_the_object() && fault.contains("conversion webhook"))
    }

    /// Whether the same request may well succeed in a moment.
    pub fn is_transient(&self) -> bool {
        let is_permanent = self.is_about_the_object()
            || self.is_undeclared_in_other_version()
            || self.dead_webhook().is_some()
            || self.is_conversion_failure();
        matches!(self.code, 0 | 408 | 429 | 500 | 502..=504) && !is_permanent
    }

    /// The server also answers 500 to an object that it cannot merge, and passes on a webhook's own code.
    fn is_about_the_object(&self) -> bool {
        let message = self.message.strip_prefix(INTERNAL_ERROR).unwrap_or(&self.message);
        ["failed to create typed", "failed to create manager for existing fields", "admission webhook"]
            .iter()
            .any(|start| message.starts_with(start))
            || self.repeats_a_node_port()
    }

    fn server_fault(&self) -> Option<&str> {
        (self.code >= 500).then(|| self.message.strip_prefix(INTERNAL_ERROR).unwrap_or(&self.message))
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_invalid() || self.causes.is_empty() {
            return f.write_str(&self.message);
        }
        let cause = |(field, problem): &(String, String)| match problem.rsplit_once(": ") {
            Some((_, verdict)) if problem.len() > MAX_CAUSE_LENGTH && problem.starts_with("Invalid value") => {
                format!("{field}: {verdict}")
            }
            _ => format!("{field}: {problem}"),
        };
        f.write_str(&self.causes.iter().map(cause).collect::<Vec<_>>().join("; "))
    }
}

impl std::error::Error for ApiError {}

impl From<&ApiError> for Error {
    fn from(error: &ApiError) -> Self {
        Self::new(error.kind(), error.to_string())
    }
}

/// What a ResourceQuota says is requested, used and allowed, each as in `pods=1,requests.cpu=500m`.
pub struct ExceededQuota<'a>(pub [&'a str; 3]);

impl ExceededQuota<'_> {
    /// Each resource that is exceeded, with its three amounts. One that is not given is empty.
    pub fn amounts(&self) -> impl Iterator<Item = (&str, [&str; 3])> {
        fn pairs(list: &str) -> impl Iterator<Item = (&str, &str)> {
            list.split(',').map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        }
        pairs(self.0[0]).map(|(resource, _)| {
            (
                resource,
                self.0.map(|list| pairs(list).find(|(other, _)| *other == resource).map_or("", |(_, amount)| amount)),
            )
        })
    }
}

/// The server's refusal to let the user read one live object, which a caller may be able to do without.
#[derive(Debug)]
pub struct Forbidden(pub String);

impl fmt::Display for Forbidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Forbidden {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_never_changes_the_kind() {
        use ErrorKind::{Forbidden, Refused, Unavailable};
        let rbac = r#"secrets "a" is forbidden: User "u" cannot get resource "secrets""#;
        let dead = r#"Internal error occurred: failed calling webhook "w": connection refused"#;
        let cases = [
            (403, rbac.to_string(), Forbidden),
            (403, r#"secrets is forbidden: User "u" cannot list resource "secrets""#.into(), Forbidden),
            (
                403,
                r#"roles.rbac.authorization.k8s.io "r" is forbidden: user "u" is attempting to grant"#.into(),
                Forbidden,
            ),
            (403, r#"pods "a" is forbidden: exceeded quota: q"#.into(), Refused),
            (403, format!(r#"pods "a" is forbidden: ValidatingAdmissionPolicy 'p' denied request: {rbac}"#), Refused),
            (403, format!(r#"admission webhook "w" denied the request: {rbac}"#), Refused),
            (403, r#"admission webhook "w" denied the request: you may not use :latest"#.into(), Refused),
            (422, format!(r#"Secret "a" is invalid: data: Invalid value: {rbac} {dead}"#), Refused),
            (500, dead.into(), Unavailable),
            (500, format!("failed to create typed patch object: .data.a: expected map, got {dead}"), Refused),
            (500, r#"admission webhook "w" denied the request: conversion webhook"#.into(), Refused),
            (503, "etcdserver: leader changed".into(), Unavailable),
            (0, "cannot reach the server".into(), Unavailable),
        ];
        for (code, message, kind) in cases {
            let error = ApiError { code, ..ApiError::unanswered(message) };
            assert_eq!(error.kind(), kind, "{error}");
            assert_eq!(error.dead_webhook().is_some(), error.message == dead, "{error}");
        }
    }
}
