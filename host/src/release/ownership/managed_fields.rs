//! Reads `managedFields`: who owns a field, what an apply would change, and how ownership is taken over.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::place::{Place, Step};
use crate::manifest::fields::Fields;
use crate::manifest::{FieldChange, FieldPath, Segment, diff};
use crate::plugin::FIELD_MANAGER;

/// The managers that stand for an earlier deployment tool. An adoption takes over their fields, and
/// leaves those of controllers and of one-off commands such as `kubectl label`.
const FORMER_TOOLS: [&str; 5] =
    ["kubectl-client-side-apply", "kubectl-last-applied", "kubectl-create", "kubectl", "helm"];

pub(super) fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    live["metadata"]["managedFields"].items().iter().filter(|entry| entry["subresource"] != "status")
}

pub(super) fn is_wefts(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply"
}

pub(super) fn is_former_tools(entry: &Value) -> bool {
    FORMER_TOOLS.contains(&entry["manager"].text()) && entry["subresource"].is_null()
}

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

/// What applying `body` would change in `live`, worked out without the server.
///
/// It never misses a field that Weft writes or wrote. It does report values that the server merely
/// normalises, since only the server knows those.
pub fn differences(live: &Value, body: &Value) -> Vec<FieldChange> {
    let (mine, others): (Vec<&Value>, Vec<&Value>) = entries(live).partition(|entry| is_wefts(entry));
    let owners = Owners {
        mine: mine.iter().map(|entry| &entry["fieldsV1"]).collect(),
        others: others.iter().map(|entry| &entry["fieldsV1"]).collect(),
    };
    let mut walk = Walk { path: FieldPath::default(), changes: Vec::new() };
    walk.compare(live, body, &owners);
    walk.changes
}

/// The managers' field sets at one place in an object. Together they show the schema's shape there.
struct Owners<'a> {
    mine: Vec<&'a Value>,
    others: Vec<&'a Value>,
}

impl<'a> Owners<'a> {
    fn child(&self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        let descend = |sets: &[&'a Value]| sets.iter().copied().filter_map(&pick).collect();
        Self { mine: descend(&self.mine), others: descend(&self.others) }
    }

    fn key(&self, key: &str) -> Self {
        let name = format!("f:{key}");
        self.child(|fields| fields.get(&name))
    }

    fn item(&self, item: &Value) -> Self {
        self.child(|fields| item_fields(fields, item))
    }

    fn all(&self) -> impl Iterator<Item = &'a Value> {
        self.mine.iter().chain(&self.others).copied()
    }

    fn is_atomic(&self) -> bool {
        self.all().next().is_some() && self.all().all(is_leaf)
    }
}

struct Walk {
    path: FieldPath,
    changes: Vec<FieldChange>,
}

impl Walk {
    fn at(&mut self, segment: Segment, visit: impl FnOnce(&mut Self)) {
        self.path.0.push(segment);
        visit(self);
        self.path.0.pop();
    }

    fn differ(&mut self, live: Option<&Value>, wanted: Option<&Value>) {
        diff(&self.path, live, wanted, &mut self.changes);
    }

    fn compare(&mut self, live: &Value, wanted: &Value, owners: &Owners<'_>) {
        match (live, wanted) {
            _ if live == wanted => {}
            // A manager that applied `{}` looks like the owner of an atomic map.
            (Value::Object(live), Value::Object(wanted)) if !owners.is_atomic() || wanted.is_empty() => {
                self.compare_maps(live, wanted, owners)
            }
            (Value::Array(live_items), Value::Array(wanted_items)) => {
                match pair_items(live_items, wanted_items, owners) {
                    Some(pairs) => self.compare_lists(live_items, wanted_items, &pairs, owners),
                    None => self.differ(Some(live), Some(wanted)),
                }
            }
            _ => self.differ(Some(live), Some(wanted)),
        }
    }

    fn compare_maps(&mut self, live: &Map<String, Value>, wanted: &Map<String, Value>, owners: &Owners<'_>) {
        for (key, value) in wanted {
            match live.get(key) {
                Some(held) if held == value => {}
                Some(held) => self.at(Segment::Key(key.clone()), |walk| walk.compare(held, value, &owners.key(key))),
                None => self.at(Segment::Key(key.clone()), |walk| walk.differ(None, Some(value))),
            }
        }
        for (key, held) in live.iter().filter(|(key, _)| !owners.mine.is_empty() && !wanted.contains_key(*key)) {
            self.at(Segment::Key(key.clone()), |walk| walk.let_go(held, &owners.key(key)));
        }
    }

    fn compare_lists(&mut self, live: &[Value], wanted: &[Value], pairs: &[Option<usize>], owners: &Owners<'_>) {
        for (index, (item, pair)) in wanted.iter().zip(pairs).enumerate() {
            match pair {
                Some(at) => {
                    self.at(Segment::item(*at, item), |walk| walk.compare(&live[*at], item, &owners.item(&live[*at])))
                }
                None => self.at(Segment::item(index, item), |walk| walk.differ(None, Some(item))),
            }
        }
        for (index, item) in live.iter().enumerate().filter(|(index, _)| !pairs.contains(&Some(*index))) {
            self.at(Segment::item(index, item), |walk| walk.let_go(item, &owners.item(item)));
        }
    }

    /// Records what goes of a live value that the body does not have: what Weft alone owns.
    fn let_go(&mut self, live: &Value, owners: &Owners<'_>) {
        match live {
            _ if owners.mine.is_empty() => {}
            _ if owners.others.is_empty()
                && (owners.is_atomic() || matches!(self.path.0.last(), Some(Segment::Item { .. }))) =>
            {
                self.differ(Some(live), None);
            }
            Value::Object(map) => self.compare_maps(map, &Map::new(), owners),
            Value::Array(items) => self.compare_lists(items, &[], &[], owners),
            _ => {}
        }
    }
}

/// For each wanted item, the live one that it merges into. `None` if the list is replaced whole, or reordered.
fn pair_items(live: &[Value], wanted: &[Value], owners: &Owners<'_>) -> Option<Vec<Option<usize>>> {
    let marks: Vec<&str> =
        owners.all().flat_map(Fields::entries).map(|(mark, _)| mark.as_str()).filter(|mark| *mark != ".").collect();
    if marks.is_empty() {
        return None;
    }
    let key_fields: Vec<Value> =
        marks.iter().filter_map(|mark| serde_json::from_str(mark.strip_prefix("k:")?).ok()).collect();
    let is_same = |held: &Value, item: &Value| match key_fields.is_empty() {
        true => held == item,
        false => key_fields.iter().flat_map(Fields::entries).all(|(field, _)| match key_value(item, field) {
            Some(wanted) => key_value(held, field) == Some(wanted),
            None => {
                held[field].is_null() || owners.item(held).mine.iter().any(|fields| leaves_to_default(fields, field))
            }
        }),
    };
    let pairs: Vec<Option<usize>> =
        wanted.iter().map(|item| live.iter().position(|held| is_same(held, item))).collect();
    pairs.iter().flatten().is_sorted().then_some(pairs)
}

/// Whether whoever has this field set of a list item left a key field to its default.
pub(super) fn leaves_to_default(fields: &Value, key_field: &str) -> bool {
    fields.get(format!("f:{key_field}")).is_none()
}

/// A field that identifies a list item. Ports are the one common case in which it has a default.
fn key_value<'a>(item: &'a Value, field: &str) -> Option<Cow<'a, Value>> {
    let default = || (field == "protocol").then(|| Cow::Owned("TCP".into()));
    item.get(field).map(Cow::Borrowed).or_else(default)
}

/// The part of a list's field set that is about one item.
pub(super) fn item_fields<'a>(fields: &'a Value, item: &Value) -> Option<&'a Value> {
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

pub(super) fn is_leaf(fields: &Value) -> bool {
    fields.as_object().is_some_and(Map::is_empty)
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
