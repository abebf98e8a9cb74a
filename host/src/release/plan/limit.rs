//! How many objects a plan may delete.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Error;
use crate::manifest::as_text;

/// The most objects that a plan may delete. It is written as a number, or as a percentage such as `10%`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
#[non_exhaustive]
pub enum DeletionLimit {
    /// So many objects.
    Count(u32),
    /// So many in a hundred of the release's members.
    Percent(u8),
}

impl DeletionLimit {
    pub(crate) fn allows(self, deletions: usize, members: usize) -> bool {
        match self {
            Self::Count(count) => deletions <= count as usize,
            Self::Percent(percent) => deletions * 100 <= members * usize::from(percent),
        }
    }
}

impl FromStr for DeletionLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parsed = match text.strip_suffix('%') {
            Some(number) => number.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent),
            None => text.parse().ok().map(Self::Count),
        };
        parsed.ok_or_else(|| {
            Error::invalid("write it as a whole number such as `5`, or a percentage from `0%` to `100%`")
        })
    }
}

impl fmt::Display for DeletionLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

impl TryFrom<Value> for DeletionLimit {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        as_text(&value).parse()
    }
}

impl From<DeletionLimit> for Value {
    fn from(limit: DeletionLimit) -> Self {
        match limit {
            DeletionLimit::Count(count) => count.into(),
            DeletionLimit::Percent(_) => limit.to_string().into(),
        }
    }
}
