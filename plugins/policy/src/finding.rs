//! What the plugin has to say about one object.

use weft_cel::{Expression, Variables};

/// The API server falls back on the fixed message if a computed one has more bytes.
const LONGEST_MESSAGE: usize = 5 * 1024;

const LONGEST_QUOTE: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

#[derive(Debug, PartialEq)]
pub struct Finding {
    pub severity: Severity,
    /// A JSON pointer, which is empty for the whole object.
    pub at: String,
    pub message: String,
}

impl Finding {
    pub fn new(severity: Severity, message: String) -> Self {
        Self { severity, at: String::new(), message }
    }

    pub fn unchecked(what: &str, reason: &str) -> Self {
        Self::new(Severity::Warning, format!("{what} is unchecked: {reason}"))
    }

    pub fn at(self, pointer: impl Into<String>) -> Self {
        Self { at: pointer.into(), ..self }
    }
}

/// The result of a `messageExpression`, if the API server would use it.
pub fn computed_message(expression: &Expression, variables: &Variables) -> Option<String> {
    let value = expression.evaluate(variables).ok()?;
    let message = value.as_str()?.trim();
    (!message.is_empty() && message.len() <= LONGEST_MESSAGE && !message.contains('\n')).then(|| message.into())
}

/// An expression as it is quoted in a warning.
pub fn quoted(source: &str) -> String {
    let line = source.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("`{line:.LONGEST_QUOTE$}{}`", if line.chars().count() > LONGEST_QUOTE { "..." } else { "" })
}
