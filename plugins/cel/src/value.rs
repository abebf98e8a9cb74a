//! CEL's values.

use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use crate::library::Opaque;
use crate::library::time::Timestamp;
use crate::{Failure, Map};

/// The types that an expression can name, as in `type(x) == string`.
pub const TYPE_NAMES: &[&str] = &[
    "bool",
    "bytes",
    "double",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "int",
    "list",
    "map",
    "net.CIDR",
    "net.IP",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

/// A CEL value. Cloning it copies no data.
#[derive(Clone)]
#[non_exhaustive]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Rc<str>),
    Bytes(Rc<[u8]>),
    List(Rc<List>),
    Map(Rc<Map>),
    /// What `self.?field` and `optional.of(x)` give.
    Optional(Option<Rc<Value>>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Timestamp),
    Type(&'static str),
    /// A quantity, a URL, or a value of another library's type.
    Opaque(Rc<Opaque>),
    /// Stands in a variable, a map or a list for a value that cannot be had. An expression that reads it fails.
    Failed(Rc<Failure>),
}

/// A CEL list.
pub struct List {
    items: Vec<Value>,
    /// `None` for an ordinary list. Otherwise the fields that identify an item, of which a set has none.
    pub(crate) keys: Option<Rc<[String]>>,
}

impl List {
    /// A list with the `x-kubernetes-list-type` of `map` and these keys, or of `set` if there are none. It equals a
    /// list with the same items in any order, and `+` merges into it.
    pub fn unordered(items: Vec<Value>, keys: Rc<[String]>) -> Self {
        Self { items, keys: Some(keys) }
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

impl Value {
    /// A value that cannot be known here, for this reason.
    pub fn unknown(reason: impl Into<String>) -> Self {
        Failure::Unknown(reason.into()).into()
    }

    /// `optional.of(value)`, or `optional.none()`.
    pub fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    /// The bool, if it is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self { Some(*flag) } else { None }
    }

    /// The string, if it is one.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The name of its type, as `type(value)` gives it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Type(_) => "type",
            Self::Opaque(opaque) => opaque.type_name(),
            Self::Failed(_) => "error",
        }
    }

    /// The name by which some of the API server's errors call its type.
    pub(crate) fn go_type(&self) -> &'static str {
        match self {
            Self::Null => "types.Null",
            Self::Bool(_) => "types.Bool",
            Self::Int(_) => "types.Int",
            Self::Uint(_) => "types.Uint",
            Self::Double(_) => "types.Double",
            Self::String(_) => "types.String",
            Self::Optional(_) => "*types.Optional",
            other => other.type_name(),
        }
    }

    pub(crate) fn read(&self) -> Result<Self, Failure> {
        match self {
            Self::Failed(failure) => Err((**failure).clone()),
            value => Ok(value.clone()),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_json() {
            Ok(json) => write!(f, "{}({json})", self.type_name()),
            Err(_) => f.write_str(self.type_name()),
        }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Self {
        Self::Map(Rc::new(map))
    }
}

impl From<List> for Value {
    fn from(list: List) -> Self {
        Self::List(Rc::new(list))
    }
}

impl From<Failure> for Value {
    fn from(failure: Failure) -> Self {
        Self::Failed(Rc::new(failure))
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<T: IntoIterator<Item = Value>>(items: T) -> Self {
        List { items: items.into_iter().collect(), keys: None }.into()
    }
}
