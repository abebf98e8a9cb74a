//! Why a reconciliation failed, as its conditions say it.

use super::status::Stage;
use crate::error::{Error, ErrorKind};
use crate::release::Operation;

pub struct Failure {
    /// The first condition that it makes false.
    pub stage: Stage,
    pub reason: String,
    pub error: Error,
    /// Nothing was attempted, because something else has to be put right first. It does not use up a retry.
    pub is_precondition: bool,
}

impl Failure {
    /// `reason` names the step that failed. It gives way to the error's kind where that says more.
    pub fn at(stage: Stage, reason: impl Into<String>) -> impl FnOnce(anyhow::Error) -> Self {
        move |error| {
            let error = Error::of(&error);
            let reason = match error.kind() {
                ErrorKind::Forbidden => "Forbidden".into(),
                _ => reason.into(),
            };
            Self { stage, reason, error, is_precondition: false }
        }
    }

    pub fn precondition(reason: &str) -> impl FnOnce(anyhow::Error) -> Self {
        move |error| Self { is_precondition: true, ..Self::at(Stage::Planned, reason)(error) }
    }
}

/// The reason while an operation runs.
pub fn running_reason(operation: Operation) -> &'static str {
    match operation {
        Operation::Install => "Installing",
        Operation::Upgrade => "Upgrading",
        Operation::Rollback(_) => "RollingBack",
        Operation::Delete => "Uninstalling",
    }
}

/// What comes before `Succeeded` or `Failed` in the reason once it has ended.
pub fn operation_name(operation: Operation) -> &'static str {
    match operation {
        Operation::Install => "Install",
        Operation::Upgrade => "Upgrade",
        Operation::Rollback(_) => "Rollback",
        Operation::Delete => "Uninstall",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::error::ApiError;
    use crate::report::Reporter;

    #[test]
    fn the_reason_comes_from_the_kind_whatever_the_text_says() {
        let reporter = Reporter::default();
        reporter.learn_secret_value(&json!(["User", "forbidden"]));
        let cases = [
            (r#"secrets "a" is forbidden: User "u" cannot get it"#, "Forbidden"),
            (r#"admission webhook "w" denied the request: you may not use :latest"#, "UpgradeFailed"),
        ];
        for (message, reason) in cases {
            let error = reporter.redact_error(ApiError { code: 403, ..ApiError::unanswered(message.into()) }.into());
            assert!(!error.to_string().contains("User"));
            assert_eq!(Failure::at(Stage::Applied, "UpgradeFailed")(error).reason, reason);
        }
    }
}
