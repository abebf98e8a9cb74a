//! Finds what may still refer to the old namespace.

use weft_sdk::{Object, Result, Value, strings};

/// Fields that never name a namespace, although a project's namespace often has the project's name.
const HARMLESS: [&str; 5] = ["apiVersion", "apiGroup", "apiGroups", "group", "image"];

/// The fields in `reported` have a warning already.
pub fn point_out(object: &Object, from: &str, reported: &[String]) -> Result<()> {
    let is_crd = object.identity().is("CustomResourceDefinition.apiextensions.k8s.io");
    for root in if is_crd { &["/metadata", "/spec/conversion"][..] } else { &[""] } {
        for (at, text) in strings(&object.get::<Value>(root)?.unwrap_or_default()) {
            let at = format!("{root}{at}");
            if at != "/metadata/namespace" && !reported.contains(&at) && may_refer(&at, text, from) {
                object.warn(&at, format!("this still mentions `{from}`; change it if it means the namespace"));
            }
        }
    }
    Ok(())
}

fn may_refer(at: &str, text: &str, from: &str) -> bool {
    let key = at.rsplit('/').find(|key| key.parse::<usize>().is_err()).unwrap_or_default();
    if text == from {
        let is_free_text =
            matches!(key, "args" | "command" | "value" | "values" | "resourceNames") || at.starts_with("/data/");
        return is_free_text || at.to_lowercase().contains("namespace") || key.ends_with("metadata.name");
    }
    let is_inner = |c: char| c.is_ascii_alphanumeric() || c == '-';
    let stands_alone = |(start, _): (usize, &str)| {
        let (before, after) = (&text[..start], &text[start + from.len()..]);
        // `cert-manager.io` is an API group.
        let is_group = after.strip_prefix(".io").is_some_and(|rest| !rest.starts_with(is_inner));
        !before.ends_with(is_inner) && !after.starts_with(is_inner) && !is_group
    };
    let is_a_name = at == "/metadata/name" || at == "/roleRef/name";
    !HARMLESS.contains(&key) && !is_a_name && text.match_indices(from).any(stands_alone)
}
