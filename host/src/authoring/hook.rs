//! The optional exports of a plugin, as an author names them.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::pipeline::Phase;

/// An optional export of a plugin.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Hook {
    /// Decides when an applied object is ready.
    Readiness,
    /// Reads the finished plan, and may refuse it.
    Review,
}

impl Hook {
    pub const ALL: [Self; 2] = [Self::Readiness, Self::Review];

    pub fn role(self) -> Phase {
        match self {
            Self::Readiness => Phase::Readiness,
            Self::Review => Phase::Review,
        }
    }

    /// The method or function that an author defines.
    pub(super) fn function(self) -> &'static str {
        match self {
            Self::Readiness => "assess",
            Self::Review => "review",
        }
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Readiness => "readiness",
            Self::Review => "review",
        })
    }
}
