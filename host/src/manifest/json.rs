//! Reads JSON to the same values and limits as YAML.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::limits::{self, MAX_DEPTH};
use super::source::{Chunk, Document, Origin, Source, count_lines, duplicate_key_warning};
use super::{mistakes, scalar};
use crate::error::Error;

/// Cuts a source into its concatenated JSON values.
pub fn split(source: &Arc<Source>) -> serde_json::Result<Vec<Chunk>> {
    let mut values = serde_json::Deserializer::from_str(&source.text).into_iter::<IgnoredAny>();
    let mut chunks = Vec::new();
    let (mut start, mut lines_before) = (0, 0);
    // One value past the limit on objects is enough for the caller to refuse.
    while chunks.len() <= limits::MAX_OBJECTS && values.next().transpose()?.is_some() {
        let chunk = Chunk { source: source.clone(), bytes: start..values.byte_offset(), lines_before };
        lines_before += count_lines(chunk.text());
        start = chunk.bytes.end;
        chunks.push(chunk);
    }
    Ok(chunks)
}

/// Parses a chunk that `split` made.
pub fn parse(chunk: &Chunk) -> Result<Document> {
    let text = chunk.text();
    let repeated = RefCell::default();
    let value = build(text, MAX_DEPTH, &repeated).map_err(|error| syntax_error(chunk, &error))?;
    let line = 1 + count_lines(&text[..text.len() - text.trim_start().len()]);
    let warn = |key: &String| duplicate_key_warning(&chunk.place(line), key);
    let warnings = repeated.borrow().iter().map(warn).collect();
    Ok(Document { value, origin: Origin::File { chunk: chunk.clone(), line, items: Vec::new() }, warnings })
}

pub fn syntax_error(chunk: &Chunk, error: &serde_json::Error) -> anyhow::Error {
    let text = error.to_string();
    let problem = text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem);
    let cause = mistakes::cause_near(chunk.text(), error.line());
    chunk.error(error.line(), Error::invalid(format!("invalid JSON: {problem}")).with_remedy(cause))
}

/// Parses one value in which maps and lists nest at most `max_depth` deep.
pub fn parse_value(text: &str, max_depth: usize) -> serde_json::Result<Value> {
    build(text, max_depth, &RefCell::default())
}

/// Parses JSON that the API server or Weft wrote. It may nest deeper than `MAX_DEPTH`, because lists and records wrap
/// objects.
pub fn from_json_slice<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    if nests_within(bytes, 4 * MAX_DEPTH) {
        deserializer.disable_recursion_limit();
    }
    let value = T::deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

/// Whether the JSON nests at most `max_depth` deep, so that parsing it cannot overflow the stack.
fn nests_within(json: &[u8], max_depth: usize) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    json.iter().all(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth <= max_depth
    })
}

fn build(text: &str, max_depth: usize, repeated_keys: &RefCell<Vec<String>>) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.disable_recursion_limit();
    let value = Node { depth_left: max_depth, repeated_keys }.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

#[derive(Clone, Copy)]
struct Node<'a> {
    depth_left: usize,
    repeated_keys: &'a RefCell<Vec<String>>,
}

impl Node<'_> {
    fn child<E: de::Error>(self) -> Result<Self, E> {
        let depth_left = self.depth_left.checked_sub(1).ok_or_else(|| E::custom(limits::too_deep()))?;
        Ok(Self { depth_left, ..self })
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        scalar::number(value).ok_or_else(|| E::custom("number out of range"))
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let child = self.child()?;
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(child)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let child = self.child()?;
        let mut map = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if map.contains_key(&key) {
                self.repeated_keys.borrow_mut().push(key.clone());
            }
            map.insert(key, access.next_value_seed(child)?);
        }
        Ok(Value::Object(map))
    }
}
