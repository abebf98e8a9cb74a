//! The places in an object that a pattern matches.

use std::collections::BTreeSet;

use weft_sdk::{Result, Value};

use crate::document::Document;
use crate::path::{Path, index, type_name};
use crate::pattern::{Pattern, Segment, Start};
use crate::secret;

/// A field that exists, or one that could be created.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    pub path: Path,
    /// The key or the index that the last `*` matched.
    pub key: Value,
    /// The pod spec at which the pattern started.
    pub pod_spec: Option<Path>,
    /// It ends in a number under a missing parent, which could be meant as a list or as a map.
    pub is_ambiguous: bool,
}

impl Place {
    fn join(&self, key: &str) -> Self {
        Self { path: self.path.join(key), key: self.key.clone(), pod_spec: self.pod_spec.clone(), is_ambiguous: false }
    }
}

pub fn pod_metadata(pod_spec: &Path) -> Path {
    pod_spec.parent().unwrap_or_default().join("metadata")
}

/// Each place once, in the order of the patterns.
pub fn find(patterns: &[Pattern], document: &Document) -> Result<Vec<Place>> {
    let mut search = Search { document, found: Vec::new() };
    for Pattern { start, segments } in patterns {
        if *start == Start::Object {
            search.start_at(Place::default(), segments)?;
            continue;
        }
        for spec in document.pod_specs() {
            let place = |path| Place { path, pod_spec: Some(spec.clone()), ..Place::default() };
            if *start == Start::PodSpec {
                search.start_at(place(spec.clone()), segments)?;
            } else {
                let segments = [&[Segment::Key("metadata".into())], &segments[..]].concat();
                search.start_at(place(spec.parent().unwrap_or_default()), &segments)?;
            }
        }
    }
    let mut seen = BTreeSet::new();
    search.found.retain(|place| seen.insert(place.path.clone()));
    Ok(search.found)
}

struct Search<'a> {
    document: &'a Document<'a>,
    found: Vec<Place>,
}

impl Search<'_> {
    /// Reads as little as it can: the deepest value that exists before the first `*` or number. `start` is a map.
    fn start_at(&mut self, start: Place, segments: &[Segment]) -> Result<()> {
        let document = self.document;
        let keys: Vec<&str> = segments.iter().map_while(Segment::as_key).collect();
        let place_at = |depth: usize| keys[..depth].iter().fold(start.clone(), |place, key| place.join(key));
        // A Secret's values can be set and removed without being read.
        if keys.len() == segments.len() && document.hides(&place_at(keys.len()).path) {
            self.found.push(place_at(keys.len()));
            return Ok(());
        }
        if segments.first().is_some_and(|first| first.as_key().is_none_or(|key| index(key).is_some())) {
            if start.path.is_root() && document.hides_values() {
                return Err(secret::REFUSAL.into());
            }
            return document.with(&start.path, |value| self.walk(&start, value, segments, false))?;
        }
        // A number may be an index or a key, and only its parent tells which.
        for depth in (1..=keys.iter().take_while(|key| index(key).is_none()).count()).rev() {
            let place = place_at(depth);
            if document.has(&place.path)? {
                return document.with(&place.path, |value| self.walk(&place, value, &segments[depth..], false))?;
            }
        }
        self.walk(&start, None, segments, false)
    }

    /// A `*` may match values of any type, so right after one, a value that does not fit is passed over.
    fn walk(&mut self, place: &Place, value: Option<&Value>, rest: &[Segment], follows_any: bool) -> Result<()> {
        let value = value.filter(|value| !value.is_null());
        let Some((segment, rest)) = rest.split_first() else {
            self.found.push(place.clone());
            return Ok(());
        };
        let Segment::Key(key) = segment else { return self.walk_each(place, value, rest) };
        match (value, index(key)) {
            (Some(Value::Array(items)), Some(index)) if index < items.len() => {
                self.walk(&place.join(key), items.get(index), rest, false)
            }
            (None, Some(_)) if rest.is_empty() => {
                self.found.push(Place { is_ambiguous: true, ..place.join(key) });
                Ok(())
            }
            (None | Some(Value::Array(_)), Some(_)) => Ok(()),
            (None, None) => self.walk(&place.join(key), None, rest, false),
            (Some(Value::Object(map)), _) => self.walk(&place.join(key), map.get(key), rest, false),
            _ if follows_any => Ok(()),
            (Some(Value::Array(_)), None) => {
                Err(format!("`{}` is a list, so `*` or an index must follow it, and not `{key}`", place.path).into())
            }
            (Some(other), _) => Err(format!("`{}` is {}, so it has no `{key}`", place.path, type_name(other)).into()),
        }
    }

    fn walk_each(&mut self, place: &Place, parent: Option<&Value>, rest: &[Segment]) -> Result<()> {
        let children: Vec<(String, Value, &Value)> = match parent {
            Some(Value::Object(map)) => {
                map.iter().map(|(key, value)| (key.clone(), key.as_str().into(), value)).collect()
            }
            Some(Value::Array(items)) => {
                items.iter().enumerate().map(|(index, item)| (index.to_string(), index.into(), item)).collect()
            }
            _ => Vec::new(),
        };
        for (segment, key, child) in children.into_iter().filter(|(.., child)| !child.is_null()) {
            self.walk(&Place { key, ..place.join(&segment) }, Some(child), rest, true)?;
        }
        Ok(())
    }
}
