use std::fmt;

use crate::glue::host::types;

/// The result of a plugin's work, or of a call to the host.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed. Make one from any text with `.into()`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The step's grants do not allow this.
    Denied(String),
    /// A malformed pointer or value, or a field of another type than the one asked for.
    Invalid(String),
    /// This run has no live state.
    Offline,
    /// The cluster's RBAC refused a read. The object may well exist.
    Forbidden(String),
    /// Anything else, such as the plugin's own complaint.
    Other(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Offline => "this run has no live state; give it `--cluster` or `--live`",
            Self::Denied(text) | Self::Invalid(text) | Self::Forbidden(text) | Self::Other(text) => text,
        })
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::Other(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::Other(message.into())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<types::Error> for Error {
    fn from(error: types::Error) -> Self {
        match error {
            types::Error::Denied(text) => Self::Denied(text),
            types::Error::Invalid(text) => Self::Invalid(text),
            types::Error::Offline => Self::Offline,
            types::Error::Forbidden(text) => Self::Forbidden(text),
            types::Error::Other(text) => Self::Other(text),
        }
    }
}
