//! JSON pointers (RFC 6901), and the edits that plugins make with them.

use std::fmt;

use serde_json::{Map, Value};

use super::fields::type_name;
use super::limits::{self, MAX_DEPTH};

const APPEND: &str = "-";

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Pointer(Vec<String>);

pub fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

impl Pointer {
    pub fn parse(text: &str) -> Result<Self, String> {
        let malformed =
            |rule: &str| format!("`{}` is not a JSON pointer: {rule}", text.chars().take(200).collect::<String>());
        if !text.is_empty() && !text.starts_with('/') {
            return Err(malformed("it must start with `/`"));
        }
        if text.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) {
            return Err(malformed("write `~` as `~0`, and `/` within a key as `~1`"));
        }
        let unescape =
            |key: &str| if key.contains('~') { key.replace("~1", "/").replace("~0", "~") } else { key.into() };
        let segments: Vec<String> = text.split('/').skip(1).take(MAX_DEPTH + 1).map(unescape).collect();
        if segments.len() > MAX_DEPTH { Err(limits::too_deep()) } else { Ok(Self(segments)) }
    }

    pub fn from_segments(segments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(segments.into_iter().map(Into::into).collect())
    }

    pub fn segments(&self) -> &[String] {
        &self.0
    }

    /// Whether this is the pointer with these segments, or one of its parents.
    pub fn contains(&self, other: &[&str]) -> bool {
        self.0.len() <= other.len() && self.0.iter().zip(other).all(|(own, other)| own == other)
    }

    /// Whether this is the pointer with these segments, or lies under it.
    pub fn is_within(&self, other: &[&str]) -> bool {
        self.0.len() >= other.len() && self.0.iter().zip(other).all(|(own, other)| own == other)
    }

    pub fn get<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        descend(root, &self.0)
    }

    /// Whether the pointer ends at a place in a list.
    pub fn ends_in_list(&self, root: &Value) -> bool {
        self.0.split_last().is_some_and(|(_, parents)| descend(root, parents).is_some_and(Value::is_array))
    }

    /// Sets a value, and returns the one that it replaced. An error leaves `root` as it was.
    pub fn set(&self, root: &mut Value, value: Value) -> Result<Option<Value>, String> {
        let mut node = root;
        for (depth, segment) in self.0.iter().enumerate() {
            let rest = &self.0[depth + 1..];
            node = match node {
                Value::Null => {
                    *node = self.nest(&self.0[depth..], value)?;
                    return Ok(None);
                }
                Value::Object(map) => match map.entry(segment) {
                    serde_json::map::Entry::Occupied(entry) => entry.into_mut(),
                    serde_json::map::Entry::Vacant(entry) => {
                        entry.insert(self.nest(rest, value)?);
                        return Ok(None);
                    }
                },
                Value::Array(items) => {
                    let length = items.len();
                    if segment == APPEND {
                        items.push(self.nest(rest, value)?);
                        return Ok(None);
                    }
                    index(segment)
                        .and_then(|index| items.get_mut(index))
                        .ok_or_else(|| self.no_item(segment, length))?
                }
                other => return Err(format!("cannot set `{self}`: one of its parents is {}", type_name(other))),
            };
        }
        Ok(Some(std::mem::replace(node, value)))
    }

    /// Inserts into a list, before the index that ends the pointer. An error leaves `root` as it was.
    pub fn insert(&self, root: &mut Value, value: Value) -> Result<(), String> {
        let not_a_list = || format!("cannot insert at `{self}`: its parent is not a list");
        let (last, parents) = self.0.split_last().ok_or_else(not_a_list)?;
        let position = |length: usize| {
            let wanted = if last == APPEND { Some(length) } else { index(last) };
            wanted.filter(|wanted| *wanted <= length).ok_or_else(|| self.no_item(last, length))
        };
        match descend_mut(root, parents) {
            Some(Value::Array(items)) => items.insert(position(items.len())?, value),
            None | Some(Value::Null) => {
                position(0)?;
                Self(parents.to_vec()).set(root, Value::Array(vec![value]))?;
            }
            Some(_) => return Err(not_a_list()),
        }
        Ok(())
    }

    /// Removes a key or a list item, and returns it.
    pub fn remove(&self, root: &mut Value) -> Option<Value> {
        let (last, parents) = self.0.split_last()?;
        match descend_mut(root, parents)? {
            Value::Object(map) => map.shift_remove(last),
            Value::Array(items) => index(last).filter(|index| *index < items.len()).map(|index| items.remove(index)),
            _ => None,
        }
    }

    /// Wraps a value in the parents that it lacks.
    fn nest(&self, parents: &[String], value: Value) -> Result<Value, String> {
        parents.iter().rev().try_fold(value, |inner, segment| match segment.as_str() {
            APPEND => Ok(Value::Array(vec![inner])),
            // Making a map with the key "0" where a list was meant would be silently wrong.
            "0" => Err(format!("cannot set `{self}`: there is no list with an item 0 on the way; append with `-`")),
            _ => Ok(Value::Object(Map::from_iter([(segment.clone(), inner)]))),
        })
    }

    fn no_item(&self, segment: &str, length: usize) -> String {
        format!("`{self}` names item `{segment}` of a list of {length}; use a smaller index, or `-` to append")
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|segment| write!(f, "/{}", escape(segment)))
    }
}

/// Parses a list index. Spellings such as `01` and `+1` are refused, because grants compare pointer segments as text.
pub fn index(segment: &str) -> Option<usize> {
    let canonical = segment == "0" || segment.starts_with(|c: char| matches!(c, '1'..='9'));
    if canonical { segment.parse().ok() } else { None }
}

fn descend<'a>(root: &'a Value, segments: &[String]) -> Option<&'a Value> {
    segments.iter().try_fold(root, |node, segment| match node {
        Value::Array(items) => items.get(index(segment)?),
        _ => node.get(segment),
    })
}

fn descend_mut<'a>(root: &'a mut Value, segments: &[String]) -> Option<&'a mut Value> {
    segments.iter().try_fold(root, |node, segment| match node {
        Value::Array(items) => items.get_mut(index(segment)?),
        _ => node.get_mut(segment),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn set(mut root: Value, at: &str, value: Value) -> Result<Value, String> {
        let before = root.clone();
        let result = Pointer::parse(at)?.set(&mut root, value);
        assert!(result.is_ok() || root == before, "a failed edit changed the object");
        result.map(|_| root)
    }

    #[test]
    fn set_makes_missing_and_null_parents() {
        assert_eq!(set(json!({"a": null}), "/a/b~1c/d~0", json!(1)), Ok(json!({"a": {"b/c": {"d~": 1}}})));
        assert_eq!(set(json!({}), "/a/-/b", json!(1)), Ok(json!({"a": [{"b": 1}]})));
        assert_eq!(set(json!({"a": [1]}), "/a/-", json!(2)), Ok(json!({"a": [1, 2]})));
        assert_eq!(set(json!({"a": [1]}), "/a/0", json!(2)), Ok(json!({"a": [2]})));
        assert_eq!(set(json!({}), "/data/9000", json!("x")), Ok(json!({"data": {"9000": "x"}})));
    }

    #[test]
    fn set_refuses_what_does_not_fit() {
        for at in ["a", "/a/1", "/a/01", "/a/+0", "/a/x", "/s/x", "/new/0/x", "/~2", "/~"] {
            assert!(set(json!({"a": [1], "s": "text"}), at, json!(1)).is_err(), "{at}");
        }
    }

    #[test]
    fn insert_and_remove_shift_items() {
        let at = |text| Pointer::parse(text).unwrap();
        let mut root = json!({"a": [1, 3]});
        at("/a/1").insert(&mut root, json!(2)).unwrap();
        at("/b/0").insert(&mut root, json!(9)).unwrap();
        assert!(at("/a/4").insert(&mut root, json!(0)).is_err());
        assert!(at("/c/1").insert(&mut root, json!(0)).is_err());
        assert_eq!(at("/a/0").remove(&mut root), Some(json!(1)));
        assert_eq!(at("/a/7").remove(&mut root), None);
        assert_eq!(root, json!({"a": [2, 3], "b": [9]}));
    }
}
