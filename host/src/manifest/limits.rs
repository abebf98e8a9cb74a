//! How much input Weft accepts. docs/manifests.md states these.

use serde_json::Value;

use crate::error::Error;

pub const MAX_INPUT_BYTES: u64 = 256 << 20;
pub const MAX_OBJECTS: usize = 100_000;
/// Maps and lists inside one another, counting the document itself.
pub const MAX_DEPTH: usize = 128;

/// How much memory the copies that YAML aliases stand for may take, for input of a given size.
pub fn alias_budget(input_bytes: usize) -> usize {
    input_bytes.saturating_mul(16).saturating_add(32 << 20).min(1 << 30)
}

/// An estimate of the memory that a value takes.
pub fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(map) => {
                map.iter().map(|(key, value)| 2 * size_of::<String>() + key.len() + weight(value)).sum()
            }
            _ => 0,
        }
}

/// How many maps and lists lie inside one another; zero for a scalar.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

pub fn too_deep() -> String {
    format!("maps and lists are nested more than {MAX_DEPTH} deep, which is Weft's limit")
}

pub fn too_many_objects() -> Error {
    Error::invalid(format!("there are more than {MAX_OBJECTS} objects, which is Weft's limit"))
        .advise("split them into several releases")
}

/// `most` is a tenant's limit.
pub fn check_documents(count: usize, most: Option<usize>) -> Result<(), Error> {
    let Some(most) = most.filter(|most| count > *most) else { return Ok(()) };
    Err(Error::invalid(format!("it has more than {most} objects, which is this controller's limit"))
        .advise("split it into several Releases, or ask the controller's operator to raise `--max-objects`"))
}
