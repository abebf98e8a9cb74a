//! Which fields differ between two values.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Pointer;
use super::pointer::index;

/// One step of a [`FieldPath`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Segment {
    Key(String),
    /// A list item. Its `name`, if it has one, still finds it after the list has shifted.
    Item {
        index: usize,
        name: Option<String>,
    },
}

impl Segment {
    pub fn item(index: usize, value: &Value) -> Self {
        Self::Item { index, name: value["name"].as_str().map(Into::into) }
    }

    pub fn is_key(&self, wanted: &str) -> bool {
        matches!(self, Self::Key(key) if key == wanted)
    }

    pub fn is_same_place(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Item { name: Some(own), .. }, Self::Item { name: Some(other), .. }) => own == other,
            _ => self == other,
        }
    }

    pub fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match self {
            Self::Key(key) => parent.get(key),
            Self::Item { index, name: None } => parent.get(index),
            Self::Item { index, name: Some(name) } => {
                let is_it = |item: &&Value| item["name"] == **name;
                parent.get(index).filter(is_it).or_else(|| parent.as_array()?.iter().find(is_it))
            }
        }
    }
}

/// Where a field is in an object.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldPath(pub Vec<Segment>);

impl FieldPath {
    /// The path that a pointer takes through a value. A `-` is the list's last item.
    pub fn resolve(at: &Pointer, root: &Value) -> Self {
        let mut node = root;
        let step = |key: &String| {
            let position = node.as_array().map(|items| index(key).unwrap_or(items.len().saturating_sub(1)));
            node = position.map_or(&node[key], |position| &node[position]);
            position.map_or_else(|| Segment::Key(key.clone()), |position| Segment::item(position, node))
        };
        Self(at.segments().iter().map(step).collect())
    }

    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn pointer(&self) -> Pointer {
        Pointer::from_segments(self.0.iter().map(|segment| match segment {
            Segment::Key(key) => key.clone(),
            Segment::Item { index, .. } => index.to_string(),
        }))
    }

    /// An estimate of the memory that the path takes.
    pub fn weight(&self) -> usize {
        let text = |segment: &Segment| match segment {
            Segment::Key(text) | Segment::Item { name: Some(text), .. } => text.len(),
            Segment::Item { name: None, .. } => 0,
        };
        self.0.iter().map(|segment| size_of::<Value>() + text(segment)).sum()
    }

    /// Whether `other` is this field, or lies under it.
    pub fn contains(&self, other: &Self) -> bool {
        self.0.len() <= other.0.len() && self.0.iter().zip(&other.0).all(|(own, other)| own.is_same_place(other))
    }

    /// Whether the path starts with these keys.
    pub fn is_within(&self, keys: &[&str]) -> bool {
        self.0.len() >= keys.len() && self.0.iter().zip(keys).all(|(segment, key)| segment.is_key(key))
    }
}

/// A field that was added, removed or replaced.
#[derive(Debug, Clone, PartialEq)]
pub struct FieldChange {
    pub path: FieldPath,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

/// Appends the smallest fields in which two values at `path` differ.
pub fn diff(path: &FieldPath, old: Option<&Value>, new: Option<&Value>, changes: &mut Vec<FieldChange>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                if old.get(key) != new.get(key) {
                    diff(&path.join(Segment::Key(key.clone())), old.get(key), new.get(key), changes);
                }
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for (before, after) in pair_by_name(old, new).unwrap_or_else(|| pair_by_position(old, new)) {
                let item = after.map(|at| Segment::item(at, &new[at])).or(before.map(|at| Segment::item(at, &old[at])));
                if let Some(item) = item {
                    diff(&path.join(item), before.map(|at| &old[at]), after.map(|at| &new[at]), changes);
                }
            }
        }
        _ => changes.push(FieldChange { path: path.clone(), old: old.cloned(), new: new.cloned() }),
    }
}

type Pairs = Vec<(Option<usize>, Option<usize>)>;

/// Pairs items by `name`. Returns `None` unless every item has a unique name and the items in both lists keep their
/// order.
fn pair_by_name(old: &[Value], new: &[Value]) -> Option<Pairs> {
    fn positions(items: &[Value]) -> Option<HashMap<&str, usize>> {
        let named: HashMap<&str, usize> =
            items.iter().zip(0..).filter_map(|(item, at)| Some((item["name"].as_str()?, at))).collect();
        (named.len() == items.len()).then_some(named)
    }
    let (before, _) = (positions(old)?, positions(new)?);
    let mut pairs: Pairs = new
        .iter()
        .zip(0..)
        .map(|(item, at)| (item["name"].as_str().and_then(|name| before.get(name).copied()), Some(at)))
        .collect();
    let kept: Vec<usize> = pairs.iter().filter_map(|pair| pair.0).collect();
    let is_in_order = kept.is_sorted();
    let kept: HashSet<usize> = kept.into_iter().collect();
    pairs.extend((0..old.len()).filter(|at| !kept.contains(at)).map(|at| (Some(at), None)));
    is_in_order.then_some(pairs)
}

/// Diffs the lists, and pairs the items of each changed range by position. Two items with different names count as a
/// removal and an addition.
fn pair_by_position(old: &[Value], new: &[Value]) -> Pairs {
    let texts = |items: &[Value]| items.iter().map(Value::to_string).collect::<Vec<_>>();
    let mut pairs = Vec::new();
    for operation in similar::capture_diff_slices(similar::Algorithm::Myers, &texts(old), &texts(new)) {
        let (tag, mut before, mut after) = operation.as_tag_tuple();
        while tag != similar::DiffTag::Equal && !(before.is_empty() && after.is_empty()) {
            match (before.next(), after.next()) {
                (Some(was), Some(is)) if old[was]["name"] != new[is]["name"] => {
                    pairs.extend([(Some(was), None), (None, Some(is))])
                }
                pair => pairs.push(pair),
            }
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changes(old: Value, new: Value) -> Vec<String> {
        let mut found = Vec::new();
        diff(&FieldPath::default(), Some(&old), Some(&new), &mut found);
        let side = |value: &Option<Value>| value.as_ref().map_or("-".into(), Value::to_string);
        found
            .iter()
            .map(|change| format!("{} {} {}", change.path.pointer(), side(&change.old), side(&change.new)))
            .collect()
    }

    #[test]
    fn an_inserted_item_does_not_disturb_its_neighbours() {
        assert_eq!(changes(json!(["a", "c"]), json!(["a", "b", "c"])), [r#"/1 - "b""#]);
        assert_eq!(
            changes(json!([{"name": "app", "v": 1}]), json!([{"name": "proxy"}, {"name": "app", "v": 2}])),
            [r#"/0 - {"name":"proxy"}"#, "/1/v 1 2"]
        );
    }

    #[test]
    fn a_new_order_is_a_change() {
        assert_eq!(changes(json!([{"name": "a"}, {"name": "b"}]), json!([{"name": "b"}, {"name": "a"}])).len(), 2);
        assert_eq!(changes(json!({"a": 1, "b": 2}), json!({"b": 2, "a": 1})), [""; 0]);
    }
}
