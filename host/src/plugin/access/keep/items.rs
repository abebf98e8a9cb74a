//! Finds a manifest's list item in the live list.

use serde_json::Value;

use super::{ANY, is_placeholder};
use crate::manifest::fields::Fields;
use crate::manifest::managers::has_key;

/// The index of the live item that `wanted[index]` stands for.
///
/// `example` is the key of some item, if the list has keys. `pattern` is what is kept: first the item, then a part of it.
pub fn twin(
    wanted: &[Value],
    index: usize,
    held: &[Value],
    example: Option<&Value>,
    pattern: &[String],
) -> Option<usize> {
    let item = wanted.get(index)?;
    if let Some(example) = example {
        let key_of = |live: &Value| example.entries().map(|(field, _)| (field.clone(), live[field].clone())).collect();
        return held.iter().position(|live| has_key(item, &key_of(live)));
    }
    if has_name(item) {
        return held.iter().position(|live| live["name"] == item["name"]);
    }
    // Going by position alone would give one item another's value, unless that is what the user has asked for.
    let is_by_position = pattern.first().is_some_and(|segment| segment != ANY);
    let is_it = |live: &Value| is_by_position || is_alike(item, live, pattern.get(1..));
    if held.get(index).is_some_and(is_it) {
        return Some(index);
    }
    let mut alike = (0..held.len()).filter(|other| !is_by_position && is_it(&held[*other]));
    alike.next().filter(|_| alike.next().is_none())
}

pub fn has_name(item: &Value) -> bool {
    item["name"].is_string()
}

/// Whether the live value has all that is wanted, apart from placeholders and what the `kept` pattern names.
fn is_alike(wanted: &Value, live: &Value, kept: Option<&[String]>) -> bool {
    let under = |segment: &str| {
        kept?.split_first().filter(|(first, _)| *first == ANY || *first == segment).map(|(_, rest)| rest)
    };
    match wanted {
        _ if kept.is_some_and(<[String]>::is_empty) || is_placeholder(wanted) => true,
        Value::Object(map) => map.iter().all(|(key, child)| is_alike(child, &live[key], under(key))),
        Value::Array(items) => {
            items.len() == live.items().len()
                && items.iter().enumerate().all(|(index, item)| is_alike(item, &live[index], under(&index.to_string())))
        }
        _ => wanted == live,
    }
}
