//! An object with gaps: places where the API server has something that cannot be known here.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use weft_cel::{Map, Value};
use weft_sdk::{Value as Json, escape, serde_json};

#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    /// The field is there, with an unknown value.
    Value,
    /// The field may or may not be there.
    Presence,
    /// Any field that is absent here or below may be there.
    Fields,
    /// An exception from `Fields` further up.
    None,
}

/// A default: where it goes, as for [`Draft::each`], its key, and its value as JSON.
pub type Default = (&'static str, &'static str, &'static str);

pub struct Draft {
    json: Json,
    /// By pointer, each with its reason.
    gaps: BTreeMap<String, (Gap, Rc<str>)>,
    value: OnceCell<Value>,
}

impl Draft {
    pub(super) fn new(json: Json) -> Self {
        Self { json, gaps: BTreeMap::new(), value: OnceCell::new() }
    }

    /// What is known of it.
    pub fn json(&self) -> &Json {
        &self.json
    }

    pub(super) fn into_json(self) -> Json {
        self.json
    }

    /// The object for CEL, in which reading a gap is unknown.
    pub fn value(&self) -> Value {
        self.value.get_or_init(|| self.convert(&self.json, "", None)).clone()
    }

    /// A label's value, or the reason why it is unknown.
    pub fn label(&self, key: &str) -> Result<Option<&str>, String> {
        let value = self.json["metadata"]["labels"][key].as_str();
        let places = [&format!("/metadata/labels/{}", escape(key)), "/metadata/labels", "/metadata", ""];
        match places.into_iter().find_map(|at| self.gaps.get(at)) {
            Some((gap, reason)) if value.is_none() && *gap != Gap::None => {
                Err(format!("the label `{key}` is unknown: {reason}"))
            }
            _ => Ok(value),
        }
    }

    /// Notes a gap. One about a field counts only while the field is absent.
    pub(super) fn gap(&mut self, at: &str, gap: Gap, reason: &str) {
        self.gaps.insert(at.into(), (gap, reason.into()));
    }

    /// Makes a field's value unknown, whatever it was.
    pub(super) fn hide(&mut self, at: &str, reason: &str) {
        let (parent, key) = at.rsplit_once('/').unwrap_or_default();
        self.remove(parent, key);
        self.gap(at, Gap::Value, reason);
    }

    pub(super) fn each(&mut self, pattern: &str, mut edit: impl FnMut(&mut Json)) {
        each(&mut self.json, pattern, &mut edit);
    }

    pub(super) fn set(&mut self, pattern: &str, key: &str, value: Json) {
        self.each(pattern, |parent| parent[key] = value.clone());
    }

    pub(super) fn remove(&mut self, pattern: &str, key: &str) {
        self.each(pattern, |parent| drop(parent.as_object_mut().and_then(|fields| fields.remove(key))));
    }

    fn convert(&self, json: &Json, at: &str, mut open: Option<Rc<str>>) -> Value {
        match self.gaps.get(at) {
            Some((Gap::Fields, reason)) => open = Some(reason.clone()),
            Some((Gap::None, _)) => open = None,
            _ => {}
        }
        let fields = match json {
            Json::Object(fields) => fields,
            Json::Array(items) => {
                return (0..)
                    .zip(items)
                    .map(|(index, item): (usize, _)| self.convert(item, &format!("{at}/{index}"), open.clone()))
                    .collect();
            }
            scalar => return Value::from_json(scalar),
        };
        let mut map = Map::default();
        for (key, field) in fields {
            map.insert(key, self.convert(field, &format!("{at}/{}", escape(key)), open.clone()));
        }
        let mut possible = Vec::new();
        for (place, (gap, reason)) in &self.gaps {
            let Some((_, key)) = place.rsplit_once('/').filter(|(parent, _)| *parent == at) else { continue };
            let key = key.replace("~1", "/").replace("~0", "~");
            match gap {
                _ if fields.contains_key(&key) => {}
                Gap::Value => map.insert(&key, Value::unknown(unknown(place, reason))),
                Gap::Presence => possible.push((key, unknown(place, reason))),
                Gap::Fields | Gap::None => {}
            }
        }
        if open.is_some() || !possible.is_empty() {
            let at = at.to_string();
            map.doubt(move |wanted| {
                let listed = possible.iter().find(|(key, _)| wanted.is_none_or(|wanted| wanted == key));
                let place = format!("{at}/{}", escape(wanted.unwrap_or("*")));
                listed.map(|(_, reason)| reason.clone()).or(open.as_ref().map(|reason| unknown(&place, reason)))
            });
        }
        map.into()
    }
}

fn unknown(at: &str, reason: &str) -> String {
    format!("{at} is unknown ({reason})")
}

/// Edits each map at a pattern, which is a pointer in which `*` stands for every item of a list, and `a|b` for two keys.
pub fn each(json: &mut Json, pattern: &str, edit: &mut dyn FnMut(&mut Json)) {
    let Some(pattern) = pattern.strip_prefix('/') else {
        if json.is_object() {
            edit(json);
        }
        return;
    };
    let (segment, rest) = pattern.split_at(pattern.find('/').unwrap_or(pattern.len()));
    for key in segment.split('|') {
        match &mut *json {
            Json::Array(items) if key == "*" => {
                for item in items {
                    each(item, rest, edit);
                }
            }
            Json::Object(fields) => {
                if let Some(field) = fields.get_mut(key) {
                    each(field, rest, edit);
                }
            }
            _ => {}
        }
    }
}

/// Sets a key of a map, unless it is set.
pub fn fill(map: &mut Json, key: &str, value: impl Into<Json>) {
    if let Json::Object(fields) = map {
        fields.entry(key).or_insert_with(|| value.into());
    }
}

pub fn fill_all(json: &mut Json, defaults: &[Default]) {
    for (pattern, key, value) in defaults {
        each(json, pattern, &mut |map| fill(map, key, serde_json::from_str::<Json>(value).unwrap_or_default()));
    }
}
