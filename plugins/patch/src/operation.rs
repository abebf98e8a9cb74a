//! JSON Patch (RFC 6902), as edits to an object.

use weft_sdk::{Error, Object, Result, Value};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(tag = "op", rename_all = "lowercase", deny_unknown_fields)]
#[schemars(inline)]
pub enum Operation {
    Add { path: String, value: Value },
    Remove { path: String },
    Replace { path: String, value: Value },
    Move { from: String, path: String },
    Copy { from: String, path: String },
    Test { path: String, value: Value },
}

impl Operation {
    pub fn writes(&self) -> Vec<&str> {
        match self {
            Self::Add { path, .. } | Self::Remove { path } | Self::Replace { path, .. } | Self::Copy { path, .. } => {
                vec![path]
            }
            Self::Move { from, path } => vec![from, path],
            Self::Test { .. } => Vec::new(),
        }
    }

    /// Whether the object has what the operation reads, replaces or removes.
    pub fn fits(&self, object: &Object) -> Result<bool> {
        match self {
            Self::Add { .. } => Ok(true),
            Self::Test { path, value } => Ok(is_there(object, path)? && read(object, path)? == *value),
            Self::Remove { path: at }
            | Self::Replace { path: at, .. }
            | Self::Move { from: at, .. }
            | Self::Copy { from: at, .. } => is_there(object, at),
        }
    }

    /// An `Invalid` error means that the patch does not fit the object.
    pub fn apply(&self, object: &Object) -> Result<()> {
        match self {
            Self::Add { path, value } => add(object, path, value),
            Self::Remove { path } => require(object, path).and_then(|()| object.remove(path)),
            Self::Replace { path, value } => require(object, path).and_then(|()| object.set(path, value)),
            Self::Copy { from, path } => add(object, path, &read(object, from)?),
            Self::Move { from, path } => {
                let value = read(object, from)?;
                object.remove(from)?;
                add(object, path, &value)
            }
            Self::Test { path, value } if read(object, path)? == *value => Ok(()),
            Self::Test { path, .. } => Err(Error::Invalid(format!("the test of `{path}` failed"))),
        }
    }
}

/// Missing parents are made, which the standard would refuse.
fn add(object: &Object, path: &str, value: &Value) -> Result<()> {
    let (parent, last) = path.rsplit_once('/').unwrap_or_default();
    let is_item =
        last.parse::<usize>().is_ok() && !matches!(object.get::<Value>(parent), Ok(Some(Value::Object(_))) | Err(_));
    if is_item { object.insert(path, value) } else { object.set(path, value) }
}

fn read(object: &Object, path: &str) -> Result<Value> {
    require(object, path)?;
    Ok(object.get(path)?.unwrap_or_default())
}

fn require(object: &Object, path: &str) -> Result<()> {
    if is_there(object, path)? { Ok(()) } else { Err(Error::Invalid(format!("there is nothing at `{path}`"))) }
}

/// A hidden field of a Secret is taken to be there.
fn is_there(object: &Object, path: &str) -> Result<bool> {
    match object.contains(path) {
        Err(Error::Denied(_)) => Ok(true),
        answer => answer,
    }
}
