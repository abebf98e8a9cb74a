//! Turns a whole object that a command printed into the smallest edits, each of which goes through the gate.

use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::pointer::escape;
use crate::manifest::{Pointer, secret};
use crate::plugin::Gate;
use crate::plugin::access::gate::{Operation, Refusal};

impl Gate {
    /// An object as the step may see it.
    pub(super) fn visible(&self, index: usize) -> Value {
        let mut object = self.object(index).value.clone();
        if self.hides_values_of(index) {
            for field in secret::hidden_under(&Pointer::default()) {
                field.remove(&mut object);
            }
        }
        object
    }

    pub(super) fn reconcile(&mut self, index: usize, wanted: &Value) -> Result<(), Refusal> {
        let seen = self.visible(index);
        self.reconcile_at(index, "", &seen, wanted)
    }

    /// Edits the field at `at` from `old` to `new`. A null counts as absent, since most languages' libraries cannot
    /// keep the two apart.
    fn reconcile_at(&mut self, index: usize, at: &str, old: &Value, new: &Value) -> Result<(), Refusal> {
        let is_empty_map = |value: &Value| value.as_object().is_some_and(serde_json::Map::is_empty);
        let is_optional_map = ["/labels", "/annotations"].iter().any(|map| at.ends_with(map))
            || self.hides_values_of(index) && matches!(at, "/data" | "/stringData");
        match (old, new) {
            _ if old == new => Ok(()),
            // Here an empty map and a missing one are the same. A plugin that was not shown a Secret's values may print
            // `data: {}`, and that must not erase them.
            (Value::Null, empty) | (empty, Value::Null) if is_empty_map(empty) && is_optional_map => Ok(()),
            (Value::Object(_), Value::Null) if is_optional_map => self.reconcile_keys(index, at, old, new),
            (_, Value::Null) if !self.is_item(index, at) => self.edit(index, at, Operation::Remove),
            (Value::Object(_), Value::Object(_)) => self.reconcile_keys(index, at, old, new),
            (Value::Null, Value::Object(map)) if map.values().any(|value| !value.is_null()) => {
                self.reconcile_keys(index, at, old, new)
            }
            (Value::Array(old), Value::Array(new)) => self.reconcile_items(index, at, old, new),
            _ => self.edit(index, at, Operation::Set(&new.to_string())),
        }
    }

    fn is_item(&self, index: usize, at: &str) -> bool {
        Pointer::parse(at).is_ok_and(|at| at.ends_in_list(&self.object(index).value))
    }

    fn reconcile_keys(&mut self, index: usize, at: &str, old: &Value, new: &Value) -> Result<(), Refusal> {
        let dropped = old.entries().filter(|(key, _)| new.get(key).is_none());
        new.entries()
            .chain(dropped)
            .try_for_each(|(key, _)| self.reconcile_at(index, &format!("{at}/{}", escape(key)), &old[key], &new[key]))
    }

    fn reconcile_items(&mut self, index: usize, at: &str, old: &[Value], new: &[Value]) -> Result<(), Refusal> {
        let head = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(old, new)| old == new).count();
        let (old, new) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
        for offset in 0..old.len().max(new.len()) {
            let place = format!("{at}/{}", head + offset.min(new.len()));
            match (old.get(offset), new.get(offset)) {
                (Some(old), Some(new)) => self.reconcile_at(index, &place, old, new)?,
                (None, Some(new)) => self.edit(index, &place, Operation::Insert(&new.to_string()))?,
                _ => self.edit(index, &place, Operation::Remove)?,
            }
        }
        Ok(())
    }
}
