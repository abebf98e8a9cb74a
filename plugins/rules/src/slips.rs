//! Kinds and fields that Kubernetes does not have. A rule that names one would match nothing, and so pass everything.

use weft_sdk::{Result, context, escape};

use crate::pattern::{Pattern, Segment, Start};
use crate::rule::Rule;

/// The versions that Kubernetes' stable APIs have.
const VERSIONS: [&str; 2] = ["v1", "v2"];

/// A warning for each slip. This runs before there are objects, so it knows the built-in kinds alone.
pub fn of(rule: &Rule) -> Result<Vec<String>> {
    let (mut slips, mut known) = (Vec::new(), Vec::new());
    for listed in rule.kinds.iter().flatten() {
        let (kind, group) = listed
            .split_once('.')
            .map_or((listed.as_str(), String::new()), |(kind, group)| (kind, format!("{group}/")));
        let (before, mut is_built_in) = (known.len(), false);
        for api_version in VERSIONS.map(|version| format!("{group}{version}")) {
            is_built_in |= context::serves(&api_version)? == Some(true);
            if context::resource_name(&api_version, kind)?.is_some() {
                known.push((api_version, kind));
            }
        }
        if known.len() == before {
            if is_built_in {
                slips.push(format!("`kinds` has `{listed}`, and Kubernetes has no such kind"));
            }
            // Its fields may be any.
            known.push((String::new(), kind));
        }
    }
    let pod = [("v1".into(), "Pod")];
    for pattern in &rule.at {
        let (schemas, start) = match pattern.start {
            Start::Object => (&known[..], ""),
            Start::PodSpec => (&pod[..], "/spec"),
            Start::PodMetadata => (&pod[..], "/metadata"),
        };
        let lacking: Option<Vec<&str>> = schemas
            .iter()
            .map(|(api_version, kind)| unknown_key(api_version, kind, start, pattern))
            .collect::<Result<_>>()?;
        if let Some(key) = lacking.and_then(|keys| keys.last().copied()) {
            let owner = if start.is_empty() { "its kinds have" } else { "a pod has" };
            slips.push(format!("`at` names `{key}`, and {owner} no such field there"));
        }
    }
    slips.dedup();
    Ok(slips)
}

/// The first key of a pattern that a kind's schema lacks.
fn unknown_key<'a>(api_version: &str, kind: &str, start: &str, pattern: &'a Pattern) -> Result<Option<&'a str>> {
    let mut at = start.to_string();
    for segment in &pattern.segments {
        at = format!("{at}/{}", escape(segment.as_key().unwrap_or("0")));
        match (context::has_field(api_version, kind, &at)?, segment) {
            (Some(true), _) => {}
            (Some(false), Segment::Key(key)) => return Ok(Some(key)),
            // The schema allows anything here, or the `*` stands for fields of several types.
            _ => break,
        }
    }
    Ok(None)
}
