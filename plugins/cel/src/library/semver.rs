//! Semantic versions.

use std::cmp::Ordering;

use super::strings::quote;
use super::{Library, Opaque};
use crate::failure::Outcome;
use crate::{Failure, Value};
use Value::{Bool, Int, String as Text};

pub const LIBRARY: Library = Library {
    signatures: "semver/1 semver/2 isSemver/1 isSemver/2 .major/1 .minor/1 .patch/1 .isGreaterThan/2 .isLessThan/2 \
        .compareTo/2",
    call,
};

pub struct Semver {
    pub text: String,
    numbers: [u64; 3],
    pre_release: Vec<Identifier>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    let parsed = match arguments {
        [Text(text)] | [Text(text), Bool(false)] => parse(text),
        [Text(text), Bool(true)] => normalize(text).and_then(|text| parse(&text)),
        _ => return method(name, arguments).map(Ok),
    };
    match name {
        "semver" => Some(parsed.map(|version| Opaque::Semver(version).into()).map_err(Failure::Error)),
        "isSemver" => Some(Ok(Bool(parsed.is_ok()))),
        _ => None,
    }
}

fn method(name: &str, arguments: &[Value]) -> Option<Value> {
    let Opaque::Semver(this) = arguments.first()?.as_opaque()? else { return None };
    if let Some(place) = [".major", ".minor", ".patch"].iter().position(|getter| *getter == name) {
        return Some(Int(this.numbers[place] as i64));
    }
    let Opaque::Semver(other) = arguments.get(1)?.as_opaque()? else { return None };
    super::ordered(name, this.compare(other))
}

impl Semver {
    /// A pre-release comes before its release, and build metadata does not count.
    pub fn compare(&self, other: &Self) -> Ordering {
        let release = |version: &Self| (version.numbers, version.pre_release.is_empty());
        release(self).cmp(&release(other)).then_with(|| self.pre_release.cmp(&other.pre_release))
    }
}

fn parse(text: &str) -> Result<Semver, String> {
    let [major, minor, rest] = text.splitn(3, '.').collect::<Vec<_>>()[..] else {
        return Err(if text.is_empty() { "Version string empty" } else { "No Major.Minor.Patch elements found" }.into());
    };
    let (rest, build) = rest.split_once('+').map_or((rest, None), |(rest, build)| (rest, Some(build)));
    let (patch, pre_release) = rest.split_once('-').map_or((rest, None), |(patch, words)| (patch, Some(words)));
    let numbers = [number(major, "Major number")?, number(minor, "Minor number")?, number(patch, "Patch number")?];
    let pre_release = words(pre_release, "Prerelease")?.into_iter().map(|word| {
        match word.bytes().all(|byte| byte.is_ascii_digit()) {
            true => number(word, "Numeric PreRelease version").map(Identifier::Number),
            false => Ok(Identifier::Word(word.into())),
        }
    });
    let pre_release = pre_release.collect::<Result<_, _>>()?;
    words(build, "Build meta data").map(|_| Semver { text: text.into(), numbers, pre_release })
}

fn number(text: &str, what: &str) -> Result<u64, String> {
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("Invalid character(s) found in {} {}", what.to_ascii_lowercase(), quote(text)));
    }
    if text.len() > 1 && text.starts_with('0') {
        return Err(format!("{what} must not contain leading zeroes {}", quote(text)));
    }
    let problem = if text.is_empty() { "invalid syntax" } else { "value out of range" };
    text.parse().map_err(|_| format!("strconv.ParseUint: parsing {}: {problem}", quote(text)))
}

fn words<'a>(text: Option<&'a str>, what: &str) -> Result<Vec<&'a str>, String> {
    let check = |word: &'a str| match word {
        "" => Err(format!("{what} is empty")),
        _ if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => Ok(word),
        _ => Err(format!("Invalid character(s) found in {} {}", what.to_ascii_lowercase(), quote(word))),
    };
    text.into_iter().flat_map(|text| text.split('.')).map(check).collect()
}

/// Drops a leading `v` and leading zeros, and fills in a missing minor or patch number.
fn normalize(text: &str) -> Result<String, String> {
    let trim = |part: &str| match part.trim_start_matches('0') {
        _ if part.len() <= 1 => part.into(),
        trimmed if trimmed.starts_with(|first: char| first.is_ascii_digit()) => trimmed.into(),
        trimmed => format!("0{trimmed}"),
    };
    let mut parts: Vec<String> = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(trim).collect();
    if parts.len() < 3 && parts.last().is_some_and(|last| last.contains(['+', '-'])) {
        return Err("short version cannot contain PreRelease/Build meta data".into());
    }
    parts.resize(3, "0".into());
    Ok(parts.join("."))
}
