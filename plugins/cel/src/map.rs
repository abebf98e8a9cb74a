//! A map in the order of its keys, which may admit that it does not know all of them.

use std::cmp::Ordering;
use std::rc::Rc;

use crate::failure::Outcome;
use crate::operators::compare;
use crate::{Failure, Value};

type Doubt = dyn Fn(Option<&str>) -> Option<String>;

/// A CEL map, or an object.
#[derive(Clone, Default)]
pub struct Map {
    entries: Vec<(Value, Value)>,
    doubt: Option<Rc<Doubt>>,
}

impl Map {
    /// Sets a key.
    pub fn insert(&mut self, key: &str, value: Value) {
        self.set(key.into(), value);
    }

    /// The value that was set for a key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.stored(&key.into())
    }

    /// Says that the map may have more keys than were set. `doubt` is given a key that is not set, or `None` for the
    /// map as a whole. If it gives a reason, the expression fails with [`Failure::Unknown`].
    pub fn doubt(&mut self, doubt: impl Fn(Option<&str>) -> Option<String> + 'static) {
        self.doubt = Some(Rc::new(doubt));
    }

    pub(crate) fn put(&mut self, key: Value, value: Value) -> Outcome<()> {
        if rank(&key).is_none() {
            return Err(Failure::Error(format!("unsupported key type: {}", key.type_name())));
        }
        self.set(key, value);
        Ok(())
    }

    pub(crate) fn find(&self, key: &Value) -> Outcome<Option<&Value>> {
        let found = self.stored(key);
        if let (None, Value::String(name)) = (found, key) {
            self.be_sure(Some(name))?;
        }
        Ok(found)
    }

    pub(crate) fn entries(&self) -> Outcome<&[(Value, Value)]> {
        self.be_sure(None).map(|()| self.known_entries())
    }

    pub(crate) fn known_entries(&self) -> &[(Value, Value)] {
        &self.entries
    }

    fn be_sure(&self, key: Option<&str>) -> Outcome<()> {
        self.doubt.as_ref().and_then(|doubt| doubt(key)).map_or(Ok(()), |reason| Err(Failure::Unknown(reason)))
    }

    fn stored(&self, key: &Value) -> Option<&Value> {
        self.search(key).ok().map(|at| &self.entries[at].1)
    }

    fn set(&mut self, key: Value, value: Value) {
        match self.search(&key) {
            Ok(at) => self.entries[at].1 = value,
            Err(at) => self.entries.insert(at, (key, value)),
        }
    }

    fn search(&self, key: &Value) -> Result<usize, usize> {
        self.entries.binary_search_by(|(stored, _)| match (stored, key) {
            (Value::String(stored), Value::String(key)) => stored.cmp(key),
            (stored, _) => rank(stored).cmp(&rank(key)).then_with(|| compare(stored, key).unwrap_or(Ordering::Less)),
        })
    }
}

/// Orders the types that a key can have. Numbers of all types are one.
fn rank(key: &Value) -> Option<u8> {
    match key {
        Value::Bool(_) => Some(0),
        Value::Int(_) | Value::Uint(_) | Value::Double(_) => Some(1),
        Value::String(_) => Some(2),
        _ => None,
    }
}

impl<'a> FromIterator<(&'a str, Value)> for Map {
    fn from_iter<T: IntoIterator<Item = (&'a str, Value)>>(entries: T) -> Self {
        let mut map = Self::default();
        for (key, value) in entries {
            map.insert(key, value);
        }
        map
    }
}
