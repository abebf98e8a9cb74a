//! The strategic merge of kubectl and kustomize. Where they order a list differently, this follows kubectl.

mod list;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value};

use super::Shape;
use crate::manifest::Pointer;
use crate::manifest::fields::Fields;

const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const ORDER: &str = "$setElementOrder";
const DELETE_FROM: &str = "$deleteFromPrimitiveList";

#[derive(Debug, PartialEq)]
pub struct Merged {
    /// `None` if the patch removes the value.
    pub value: Option<Value>,
    /// The lists of maps that were replaced whole because no schema gives their keys.
    pub replaced_lists: Vec<Pointer>,
}

/// Merges `patch` into the value that is `at` some place of an object, and has that place's `shape`.
pub fn merge(old: Option<&Value>, patch: &Value, shape: Option<Shape<'_>>, at: &Pointer) -> Result<Merged, String> {
    let mut merger = Merger { path: at.segments().to_vec(), replaced_lists: Vec::new() };
    let value = merger.value(old, patch, shape)?;
    Ok(Merged { value, replaced_lists: merger.replaced_lists })
}

struct Merger {
    path: Vec<String>,
    replaced_lists: Vec<Pointer>,
}

#[derive(PartialEq)]
enum Directive {
    Merge,
    Replace,
    Delete,
}

impl Merger {
    fn here(&self) -> Pointer {
        Pointer::from_segments(&self.path)
    }

    fn error(&self, problem: impl std::fmt::Display) -> String {
        if self.path.is_empty() { problem.to_string() } else { format!("at {}, {problem}", self.here()) }
    }

    fn within<T>(&mut self, segment: impl ToString, work: impl FnOnce(&mut Self) -> T) -> T {
        self.path.push(segment.to_string());
        let result = work(self);
        self.path.pop();
        result
    }

    fn directive(&self, patch: &Value) -> Result<Directive, String> {
        match patch.get(PATCH).map(Fields::text) {
            None | Some("merge") => Ok(Directive::Merge),
            Some("replace") => Ok(Directive::Replace),
            Some("delete") => Ok(Directive::Delete),
            Some(_) => Err(self.error("`$patch` must be `delete`, `replace` or `merge`")),
        }
    }

    fn value(&mut self, old: Option<&Value>, patch: &Value, shape: Option<Shape<'_>>) -> Result<Option<Value>, String> {
        match (old, patch) {
            (_, Value::Null) => Ok(None),
            (Some(Value::Array(_)), Value::Object(_)) if self.directive(patch)? == Directive::Merge => {
                Err(self.error("the object has a list and the patch has a map; start each item with `- `"))
            }
            (Some(Value::Object(_)), Value::Array(_)) => {
                Err(self.error("the object has a map and the patch has a list"))
            }
            (_, Value::Object(fields)) => match self.directive(patch)? {
                Directive::Delete => Ok(None),
                Directive::Merge if !shape.is_some_and(Shape::is_replaced_whole) => {
                    self.map(old, fields, shape).map(Some)
                }
                _ => self.map(None, fields, shape).map(Some),
            },
            (_, Value::Array(items)) => Ok(Some(self.list(old.map_or(&[], Fields::items), items, None, shape)?.into())),
            (_, scalar) => Ok(Some(scalar.clone())),
        }
    }

    fn map(
        &mut self,
        old: Option<&Value>,
        patch: &Map<String, Value>,
        shape: Option<Shape<'_>>,
    ) -> Result<Value, String> {
        let mut merged = old.and_then(Value::as_object).cloned().unwrap_or_default();
        for (key, value) in patch {
            match key.split_once('/').unwrap_or((key, "")) {
                (PATCH, "") => {}
                (RETAIN_KEYS, "") => {
                    let kept = self.listed(key, value)?;
                    merged.retain(|key, _| kept.iter().any(|kept| kept == key) || patch.contains_key(key));
                }
                (DELETE_FROM, list) if !list.is_empty() => {
                    let unwanted = self.listed(key, value)?;
                    if let Some(Value::Array(items)) = merged.get_mut(list) {
                        items.retain(|item| !unwanted.contains(item));
                    }
                }
                (ORDER, list) if !list.is_empty() => {
                    if !patch.contains_key(list) && merged.contains_key(list) {
                        self.field(&mut merged, list, &Value::Array(Vec::new()), patch, shape)?;
                    }
                }
                (name, _) => match misspelt_directive(name) {
                    Some(meant) => return Err(self.error(format!("`{key}` is no directive; did you mean `{meant}`?"))),
                    None => self.field(&mut merged, key, value, patch, shape)?,
                },
            }
        }
        Ok(merged.into())
    }

    /// Merges one field of the `parent` patch into `merged`.
    fn field(
        &mut self,
        merged: &mut Map<String, Value>,
        key: &str,
        patch: &Value,
        parent: &Map<String, Value>,
        shape: Option<Shape<'_>>,
    ) -> Result<(), String> {
        let (old, shape) = (merged.get(key), shape.and_then(|shape| shape.field(key)));
        let order = parent.get(&format!("{ORDER}/{key}")).map(|order| self.listed(ORDER, order)).transpose()?;
        let new = self.within(key, |merger| match (patch, order) {
            (Value::Array(items), Some(_)) => {
                Ok(Some(merger.list(old.map_or(&[], Fields::items), items, order, shape)?.into()))
            }
            _ => merger.value(old, patch, shape),
        })?;
        match new {
            // A patch that only removes things makes no empty parents for them.
            Some(new) if old.is_none() && is_empty(&new) && !is_empty(patch) => {}
            Some(new) => _ = merged.insert(key.into(), new),
            None => _ = merged.shift_remove(key),
        }
        Ok(())
    }

    fn listed<'a>(&self, directive: &str, value: &'a Value) -> Result<&'a [Value], String> {
        value.as_array().map(Vec::as_slice).ok_or_else(|| self.error(format!("`{directive}` must be a list")))
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty) || value.as_array().is_some_and(Vec::is_empty)
}

/// Other keys that start with `$` are data, as `$ref` is in a schema.
fn misspelt_directive(key: &str) -> Option<&'static str> {
    let is_near = |directive: &&str| strsim::damerau_levenshtein(&key.to_lowercase(), &directive.to_lowercase()) <= 2;
    if key.starts_with('$') { [PATCH, RETAIN_KEYS, ORDER, DELETE_FROM].into_iter().find(is_near) } else { None }
}
