//! The entries of a live object's `managedFields`, and their field sets.

use serde_json::{Map, Value};

use super::fields::Fields;

/// The name under which Weft appears in `managedFields`.
pub const FIELD_MANAGER: &str = "weft";

/// The managers that stand for an earlier deployment tool. An adoption takes over their fields, and
/// leaves those of controllers and of one-off commands such as `kubectl label`.
const FORMER_TOOLS: [&str; 5] =
    ["kubectl-client-side-apply", "kubectl-last-applied", "kubectl-create", "kubectl", "helm"];

/// All but those of the status.
pub fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    live["metadata"]["managedFields"].items().iter().filter(|entry| entry["subresource"] != "status")
}

pub fn is_wefts(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply"
}

pub fn is_former_tools(entry: &Value) -> bool {
    FORMER_TOOLS.contains(&entry["manager"].text()) && entry["subresource"].is_null()
}

/// The part of a list's field set that is about one item.
pub fn item_fields<'a>(fields: &'a Value, item: &Value) -> Option<&'a Value> {
    let is_about_it = |mark: &str| {
        let (kind, json) = mark.split_once(':')?;
        let identity: Value = serde_json::from_str(json).ok()?;
        Some(if kind == "v" {
            identity == *item
        } else {
            identity.entries().all(|(field, value)| item[field] == *value)
        })
    };
    fields.entries().find(|(mark, _)| is_about_it(mark) == Some(true)).map(|(_, fields)| fields)
}

pub fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_some_and(Map::is_empty)
}

/// A manifest may leave a key field to its default. That of a port's `protocol` is known, and any other is taken to fit.
pub fn has_key(item: &Value, key: &Value) -> bool {
    if !key.is_object() {
        return item == key;
    }
    key.entries().all(|(field, value)| match item.get(field) {
        Some(own) => own == value,
        None => field != "protocol" || value == "TCP",
    })
}
