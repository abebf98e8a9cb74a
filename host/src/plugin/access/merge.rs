//! The places that a strategic merge needs `write` grants for.

use serde_json::Value;

use super::write_pattern::ANY;
use crate::manifest::fields::Fields;

/// The smallest places under `at` in which two values differ. A list whose length changes counts as all of its items.
pub fn changed_places(at: &[String], old: Option<&Value>, new: Option<&Value>) -> Vec<Vec<String>> {
    let under = |segment: &str| [at, &[segment.to_string()]].concat();
    match (old.filter(|old| !old.is_null()), new) {
        _ if old == new => Vec::new(),
        (old @ (None | Some(Value::Object(_))), Some(Value::Object(fields))) if old.is_some() || !fields.is_empty() => {
            let removed = old.into_iter().flat_map(Fields::entries).filter(|(key, _)| !fields.contains_key(*key));
            let keys = fields.keys().chain(removed.map(|(key, _)| key));
            keys.flat_map(|key| changed_places(&under(key), old.and_then(|old| old.get(key)), fields.get(key)))
                .collect()
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            let pairs = old.iter().zip(new).enumerate();
            pairs
                .flat_map(|(index, (old, new))| changed_places(&under(&index.to_string()), Some(old), Some(new)))
                .collect()
        }
        (None | Some(Value::Array(_)), Some(Value::Array(_))) => vec![under(ANY)],
        _ => vec![at.to_vec()],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_merge_needs_grants_only_for_what_it_changes() {
        let old = json!({"same": 1, "gone": {"a": 1}, "edited": [{"a": 1}, {"a": 1}], "grown": [1]});
        let new = json!({"same": 1, "edited": [{"a": 1}, {"a": 2}], "grown": [2, 1], "new": {"a": {"b": 1}, "c": {}}});
        let places: Vec<String> = changed_places(&[], Some(&old), Some(&new)).iter().map(|at| at.join("/")).collect();
        assert_eq!(places, ["edited/1/a", "grown/*", "new/a/b", "new/c", "gone"]);
    }
}
