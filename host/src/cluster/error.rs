//! Why a request failed.

use std::fmt;

use serde_json::Value;

use crate::manifest::fields::Fields;

/// The server may quote a whole object in a message.
const MAX_CAUSE_LENGTH: usize = 400;

#[derive(Debug, Clone)]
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

    pub(super) fn from_response(code: http::StatusCode, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = match status["message"].text() {
            "" => format!("the server answered {code}"),
            _ if code == 401 => "the server did not accept the credentials (401 Unauthorized)".into(),
            message => message.into(),
        };
        let causes = status["details"]["causes"].items().iter().filter(|cause| cause["field"].is_string());
        let causes = causes.map(|cause| (cause["field"].text().into(), cause["message"].text().into())).collect();
        Self { code: code.as_u16(), reason: status["reason"].text().into(), message, causes }
    }

    /// Only the server's own word counts: a bare 404 may come from a proxy.
    pub fn is_not_found(&self) -> bool {
        self.code == 404 && self.reason == "NotFound"
    }

    pub fn is_conflict(&self) -> bool {
        self.code == 409
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    pub fn is_invalid(&self) -> bool {
        self.code == 422
    }

    /// The admission webhook that could not be called.
    pub fn dead_webhook(&self) -> Option<&str> {
        self.message.split_once("failed calling webhook \"")?.1.split('"').next()
    }

    /// Whether the same request may well succeed in a moment. The server also answers 500 to
    /// objects that it cannot merge, and for webhooks that are down.
    pub fn is_transient(&self) -> bool {
        const LASTING: [&str; 4] =
            ["failed calling webhook", "failed to create typed", "conversion webhook", "admission webhook"];
        matches!(self.code, 0 | 408 | 429 | 500 | 502..=504) && !LASTING.iter().any(|text| self.message.contains(text))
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
