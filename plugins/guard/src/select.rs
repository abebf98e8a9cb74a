use std::collections::BTreeMap;

use weft_sdk::{Action, Change, Result, context, matches_labels};

/// An object must match every key that is given, and any one entry of a list.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Select {
    /// Each as `Kind.group`, or alone for the core group.
    kinds: Option<Vec<String>>,
    names: Option<Vec<String>>,
    namespaces: Option<Vec<String>>,
    /// A label selector, such as `tier=web,env in (a,b)`.
    labels: Option<String>,
}

impl Select {
    pub fn check(&self) -> Result<()> {
        self.labels.iter().try_for_each(|selector| matches_labels(selector, &BTreeMap::new()).map(drop))
    }

    pub fn singles_out(&self) -> bool {
        self.names.is_some() || self.labels.is_some()
    }

    /// Either the live or the desired labels will do, so that a plan cannot drop a label and its object at once.
    pub fn matches(&self, change: &Change) -> Result<bool> {
        let object = change.identity();
        let is_listed = |list: &Option<Vec<String>>, value: Option<&String>| {
            list.as_ref().is_none_or(|list| value.is_some_and(|value| list.contains(value)))
        };
        let is_named = self.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|kind| object.is(kind)))
            && is_listed(&self.names, Some(&object.name))
            && is_listed(&self.namespaces, object.namespace.as_ref());
        let (true, Some(selector)) = (is_named, &self.labels) else { return Ok(is_named) };
        for state in change.live().into_iter().chain(change.desired()) {
            if matches_labels(selector, &state.get("/metadata/labels")?.unwrap_or_default())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A kind with a wrong case or no group protects nothing. That is an error once the object that was meant would go.
    pub fn report_near_misses(&self, changes: &[&Change]) {
        for kind in self.kinds.iter().flatten() {
            if changes.iter().any(|change| change.identity().is(kind)) {
                continue;
            }
            let near: Vec<&&Change> =
                changes.iter().filter(|change| change.identity().kind.eq_ignore_ascii_case(kind)).collect();
            let Some(meant) = near.first().map(|change| change.identity()) else { continue };
            let meant = format!("{}.{}", meant.kind, meant.group);
            let message = format!("`protect` has the kind `{kind}`; did you mean `{}`?", meant.trim_end_matches('.'));
            if near.iter().any(|change| matches!(change.action(), Action::Delete | Action::Recreate)) {
                context::error(message);
            } else {
                context::warn(message);
            }
        }
    }
}
