//! Compares a live object with a body, by the managers' field sets.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::leaves_to_default;
use crate::manifest::fields::Fields;
use crate::manifest::managers::{entries, is_leaf, is_wefts, item_fields};
use crate::manifest::{FieldChange, FieldPath, Segment, diff};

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

/// A field that identifies a list item. Ports are the one common case in which it has a default.
fn key_value<'a>(item: &'a Value, field: &str) -> Option<Cow<'a, Value>> {
    let default = || (field == "protocol").then(|| Cow::Owned("TCP".into()));
    item.get(field).map(Cow::Borrowed).or_else(default)
}
