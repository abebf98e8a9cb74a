//! Reads `managedFields`: who owns a field, what an apply would change, and how ownership is taken over.

mod differences;

use serde_json::{Value, json};

use super::place::{Place, Step};
use crate::manifest::fields::Fields;
use crate::manifest::managers::{entries, is_former_tools, is_leaf, is_wefts, item_fields};
use crate::manifest::{FieldPath, Segment};
use crate::plugin::FIELD_MANAGER;

pub use differences::differences;

/// Takes a field out of every manager's set. The server would leave it there, if it comes back as a default.
pub(super) fn release(object: &mut Value, Place(steps): &Place) {
    let entries = object.pointer_mut("/metadata/managedFields").and_then(Value::as_array_mut).into_iter().flatten();
    for entry in entries {
        remove_field(entry.map_mut("fieldsV1"), steps);
    }
}

/// Returns whether that leaves the set with no field. An empty set would claim its whole map, so it goes too.
fn remove_field(fields: &mut Value, steps: &[Step]) -> bool {
    let [step, rest @ ..] = steps else { return true };
    let is_about_it = |mark: &&String| match (step, mark.split_once(':')) {
        (Step::Key(key), Some(("f", name))) => name == key,
        (Step::Item(key), Some((_, json))) => serde_json::from_str::<Value>(json).is_ok_and(|own| own == *key),
        _ => false,
    };
    let Some(mark) = fields.entries().map(|(mark, _)| mark).find(is_about_it).cloned() else { return false };
    remove_field(&mut fields[&mark], rest)
        && fields.take_key(&mark).is_some()
        && fields.entries().all(|(mark, _)| mark == ".")
}

pub fn is_applied_by_weft(live: &Value) -> bool {
    entries(live).any(is_wefts)
}

/// Whether Weft applied the object at another API version than it was read at.
pub fn changes_version(live: &Value) -> bool {
    entries(live).any(|entry| is_wefts(entry) && entry["apiVersion"] != live["apiVersion"])
}

/// Whether some manager wrote the object at another API version than it was read at.
pub fn spans_versions(live: &Value) -> bool {
    live["metadata"]["managedFields"].items().iter().any(|entry| entry["apiVersion"] != live["apiVersion"])
}

/// `managedFields` with every field set at the version that the object was read at.
///
/// An apply converts the object to the version of each. With no conversion webhook, that fails once the object has a field
/// which such a version lacks. The names are then the same in all versions, so each set still means what it did.
pub fn migrated(live: &Value) -> Value {
    let mut all: Vec<Value> = Vec::new();
    for entry in live["metadata"]["managedFields"].items() {
        let is_same =
            |other: &&mut Value| ["manager", "operation", "subresource"].iter().all(|key| other[key] == entry[key]);
        match all.iter_mut().find(is_same) {
            Some(same) => unite(&mut same["fieldsV1"], &entry["fieldsV1"]),
            None => all.push_mut(entry.clone())["apiVersion"] = live["apiVersion"].clone(),
        }
    }
    all.into()
}

/// The managers that own a live field, or something under it.
pub fn owners<'a>(live: &'a Value, path: &FieldPath) -> Vec<&'a str> {
    let mut sets: Vec<(&str, &Value)> =
        entries(live).map(|entry| (entry["manager"].text(), &entry["fieldsV1"])).collect();
    let mut value = live;
    for segment in &path.0 {
        let Some(child) = segment.get(value) else { return Vec::new() };
        // An atomic map or list is owned as a whole.
        if sets.iter().all(|(_, fields)| is_leaf(fields)) {
            break;
        }
        let descend = |(manager, fields): (&'a str, &'a Value)| match segment {
            Segment::Key(key) => Some((manager, fields.get(format!("f:{key}"))?)),
            Segment::Item { .. } => Some((manager, item_fields(fields, child)?)),
        };
        sets = sets.into_iter().filter_map(descend).collect();
        value = child;
    }
    let mut managers: Vec<&str> = sets.into_iter().map(|(manager, _)| manager).collect();
    managers.dedup();
    managers
}

/// The keys of a live map that a manager owns.
pub fn owned_keys<'a>(live: &'a Value, manager: &str, map: &[&str]) -> Vec<&'a str> {
    let own = entries(live).filter(|entry| entry["manager"] == manager);
    let fields = own.map(|entry| map.iter().fold(&entry["fieldsV1"], |fields, key| &fields[format!("f:{key}")]));
    fields.flat_map(Fields::entries).filter_map(|(key, _)| key.strip_prefix("f:")).collect()
}

/// `managedFields` with the former tools' fields given to Weft, so that those which `body` lacks
/// really go. Finalizers that it lacks stay, with no manager. `None` if there is nothing to take over.
pub fn taken_over(live: &Value, body: &Value) -> Option<Value> {
    let all = live["metadata"]["managedFields"].items();
    let (mine, others): (Vec<&Value>, Vec<&Value>) =
        all.iter().partition(|entry| is_wefts(entry) || is_former_tools(entry));
    let first = mine.iter().find(|entry| is_former_tools(entry))?;
    let mut fields = json!({});
    // Field names mean nothing across API versions.
    for entry in mine.iter().filter(|entry| entry["apiVersion"] == first["apiVersion"]) {
        unite(&mut fields, &entry["fieldsV1"]);
    }
    let wanted: Vec<String> = body["metadata"]["finalizers"].items().iter().map(|name| format!("v:{name}")).collect();
    match fields.map_mut("f:metadata") {
        metadata if wanted.is_empty() => _ = metadata.take_key("f:finalizers"),
        metadata => metadata["f:finalizers"] = wanted.into_iter().map(|mark| (mark, json!({}))).collect(),
    }
    // An empty set would claim all of the metadata, as one value.
    if is_leaf(&fields["f:metadata"]) {
        fields.take_key("f:metadata");
    }
    let merged = json!({
        "manager": FIELD_MANAGER,
        "operation": "Apply",
        "apiVersion": first["apiVersion"],
        "time": first["time"],
        "fieldsType": "FieldsV1",
        "fieldsV1": fields,
    });
    Some(others.into_iter().cloned().chain([merged]).collect())
}

/// `managedFields` without the entry that a patch leaves, which would keep its fields after the manifest drops them.
/// `None` if there is none.
pub fn without_wefts_patches(live: &Value) -> Option<Value> {
    let all = live["metadata"]["managedFields"].items();
    let kept: Vec<Value> =
        all.iter().filter(|entry| entry["manager"] != FIELD_MANAGER || is_wefts(entry)).cloned().collect();
    // The server takes an empty list for no change.
    (kept.len() < all.len()).then(|| if kept.is_empty() { json!([{}]) } else { kept.into() })
}

fn unite(into: &mut Value, more: &Value) {
    for (key, children) in more.entries() {
        unite(into.map_mut(key), children);
    }
}

/// Whether whoever has this field set of a list item left a key field to its default.
pub(super) fn leaves_to_default(fields: &Value, key_field: &str) -> bool {
    fields.get(format!("f:{key_field}")).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn live(spec: Value, weft: Value, other: Value) -> Value {
        let entry = |manager, operation, fields| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": fields}});
        json!({"metadata": {"managedFields": [entry("weft", "Apply", weft), entry("other", "Update", other)]}, "spec": spec})
    }

    fn changed(live: &Value, spec: Value) -> Vec<String> {
        differences(live, &json!({"spec": spec})).iter().map(|change| change.path.pointer().to_string()).collect()
    }

    #[test]
    fn defaults_and_other_managers_fields_are_no_change() {
        let live = live(
            json!({"default": 1, "theirs": 2, "ports": [{"port": 80, "protocol": "TCP", "default": 1}, {"port": 81, "protocol": "TCP"}]}),
            json!({"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}}),
            json!({"f:theirs": {}, "f:ports": {r#"k:{"port":81,"protocol":"TCP"}"#: {".": {}}}}),
        );
        assert_eq!(changed(&live, json!({"ports": [{"port": 80}]})), [""; 0]);
        assert_eq!(
            changed(&live, json!({"ports": [{"port": 80, "protocol": "UDP"}]})),
            ["/spec/ports/0", "/spec/ports/0"]
        );
    }

    #[test]
    fn only_what_weft_alone_owns_goes() {
        let live =
            live(json!({"mine": 1, "shared": 2}), json!({"f:mine": {}, "f:shared": {}}), json!({"f:shared": {}}));
        assert_eq!(changed(&live, json!({})), ["/spec/mine"]);
    }

    #[test]
    fn an_adoption_takes_the_fields_of_deployment_tools_and_of_nobody_else() {
        let cases = [
            ("helm", None, true),
            ("kubectl", None, true),
            ("kubectl-client-side-apply", None, true),
            ("kubectl-create", None, true),
            ("kubectl", Some("scale"), false),
            ("kubectl-label", None, false),
            ("kube-controller-manager", None, false),
        ];
        for (manager, subresource, is_taken) in cases {
            let fields = json!({"f:spec": {"f:a": {}}, "f:metadata": {"f:finalizers": {r#"v:"theirs""#: {}}}});
            let entry = json!({"manager": manager, "subresource": subresource, "fieldsV1": fields});
            let taken = taken_over(&json!({"metadata": {"managedFields": [entry]}}), &json!({}));
            let taken = taken.map(|entries| (entries[0]["manager"].clone(), entries[0]["fieldsV1"].clone()));
            assert_eq!(taken, is_taken.then(|| ("weft".into(), json!({"f:spec": {"f:a": {}}}))), "{manager}");
        }
    }

    #[test]
    fn a_key_added_to_an_atomic_map_is_drift() {
        let live = live(json!({"selector": {"a": "1", "extra": "2"}}), json!({"f:x": {}}), json!({"f:selector": {}}));
        assert_eq!(changed(&live, json!({"selector": {"a": "1"}})), ["/spec/selector/extra"]);
        let path = FieldPath(["spec", "selector", "extra"].map(|key| Segment::Key(key.into())).into());
        assert_eq!(owners(&live, &path), ["other"]);
    }
}
