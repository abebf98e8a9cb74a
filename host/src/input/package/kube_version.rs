//! Which versions of Kubernetes a package works on.

use semver::{Version, VersionReq};

/// A range as Helm's charts write it: terms joined by spaces or commas, and alternatives by `||`.
pub fn parse(range: &str) -> Result<Vec<VersionReq>, String> {
    let alternative = |text: &str| {
        let mut terms = String::new();
        for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
            let is_whole = terms.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '*');
            terms += if is_whole { "," } else { "" };
            // A bare `1.30` means that minor version, and not all later ones.
            terms += if (is_whole || terms.is_empty()) && word.starts_with(|c: char| c.is_ascii_digit() || c == 'v') {
                "="
            } else {
                ""
            };
            terms += &word.trim_end_matches("-0").replace('v', "");
        }
        VersionReq::parse(&terms).ok()
    };
    range
        .split("||")
        .map(alternative)
        .collect::<Option<_>>()
        .ok_or_else(|| format!("`{range}` is not a range of versions such as \">=1.30\""))
}

/// A provider's suffix, as in `v1.16.0-gke.1`, does not make a version a pre-release.
pub fn allows(range: &str, server: &str) -> Result<bool, String> {
    let mut numbers = server.trim_start_matches('v').split(['.', '-', '+']).map(str::parse::<u64>);
    let (Some(Ok(major)), Some(Ok(minor))) = (numbers.next(), numbers.next()) else {
        return Err(format!("`{server}` is not a version of Kubernetes"));
    };
    let version = Version::new(major, minor, numbers.next().and_then(Result::ok).unwrap_or(0));
    Ok(parse(range)?.iter().any(|requirement| requirement.matches(&version)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_people_write_them() {
        for (range, server, expected) in [
            (">=1.16", "v1.16.0-gke.1", true),
            (">= 1.25.0-0 < 1.30", "v1.29.4+k3s1", true),
            (">=v1.25, <1.30", "v1.30.0", false),
            ("1.30", "1.31", false),
            ("1.30.x || >=1.32", "v1.33.1", true),
        ] {
            assert_eq!(allows(range, server), Ok(expected), "{range} {server}");
        }
        assert!(parse("recent").is_err());
    }
}
