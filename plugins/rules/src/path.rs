//! The place of one value in an object.

use std::fmt;

use weft_sdk::{Value, escape};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Key(String),
    /// An index of a list, or a key of a map that looks like one.
    Index(usize),
}

/// Paths sort a parent before its children, and list items by their index. One displays as a JSON pointer.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Path(pub Vec<Step>);

impl Step {
    pub fn new(key: &str) -> Self {
        index(key).map_or_else(|| Self::Key(key.into()), Self::Index)
    }

    /// The child of a map or a list. A null counts as missing, as it does for Kubernetes.
    pub fn of<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        let child = match (self, parent) {
            (Self::Key(key), _) => parent.get(key),
            (Self::Index(index), Value::Object(map)) => map.get(&index.to_string()),
            (Self::Index(index), _) => parent.get(index),
        };
        child.filter(|child| !child.is_null())
    }
}

impl Path {
    /// Reads a pointer that the host gave.
    pub fn from_pointer(pointer: &str) -> Self {
        Self(pointer.split('/').skip(1).map(|key| Step::new(&unescape(key))).collect())
    }

    pub fn join(&self, key: &str) -> Self {
        Self(self.0.iter().cloned().chain([Step::new(key)]).collect())
    }

    pub fn prefix(&self, length: usize) -> Self {
        Self(self.0.iter().take(length).cloned().collect())
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.len().checked_sub(1).map(|length| self.prefix(length))
    }

    pub fn last_key(&self) -> Option<&str> {
        match self.0.last()? {
            Step::Key(key) => Some(key),
            Step::Index(_) => None,
        }
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Step::Key(key) => write!(f, "/{}", escape(key)),
            Step::Index(index) => write!(f, "/{index}"),
        })
    }
}

pub fn unescape(key: &str) -> String {
    key.replace("~1", "/").replace("~0", "~")
}

/// The list index that a key spells. `01` and `+1` spell none.
pub fn index(key: &str) -> Option<usize> {
    key.parse().ok().filter(|index: &usize| index.to_string() == key)
}

pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a bool",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
