//! A minor version of Kubernetes.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// The 34 of `v1.34.3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minor(pub u64);

impl FromStr for Minor {
    type Err = Error;

    fn from_str(version: &str) -> Result<Self, Error> {
        let after_major = version.trim_start_matches('v').strip_prefix("1.").unwrap_or_default();
        let minor = after_major.split(['.', '-', '+']).next().unwrap_or_default();
        minor.parse().map(Self).map_err(|_| {
            Error::invalid(format!("`{version}` is not a version of Kubernetes")).advise("write it as `1.34`")
        })
    }
}

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_as_people_and_providers_write_it() {
        for version in ["1.30", "v1.30.3", "v1.30.0-gke.1", "1.30+"] {
            assert_eq!(version.parse(), Ok(Minor(30)), "{version}");
        }
        for version in ["", "30", "2.1", "1.", "1.x", "latest"] {
            assert!(version.parse::<Minor>().is_err(), "{version}");
        }
    }
}
