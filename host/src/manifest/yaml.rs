//! Builds JSON values from YAML events, as kubectl does.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::Pointer;
use super::limits::{self, MAX_DEPTH};
use super::mistakes::{self, Misreading, Written};
use super::scalar::{self, Plain};
use super::source::{Chunk, Document, Origin, Source, count_lines, duplicate_key_warning};
use crate::error::{Error, Remedy};

const CORE_TAGS: &str = "tag:yaml.org,2002:";
const STRAY_TAG: &str =
    "YAML takes a `!` and the word after it for a tag, and drops them; put the whole value in quotes";

/// Splits a source at its `---` lines, so that its documents can be parsed in parallel.
pub fn split(source: &Arc<Source>) -> impl Iterator<Item = Chunk> {
    let text = source.text.as_str();
    let line_starts = std::iter::once(0).chain(memchr::memmem::find_iter(text.as_bytes(), "\n---").map(|at| at + 1));
    let separators = line_starts.filter_map(|start| {
        let line = text[start..].split_inclusive('\n').next()?;
        let rest = line.strip_prefix("---")?.trim_start();
        (rest.is_empty() || rest.starts_with('#') && !rest.trim_end().contains('\r'))
            .then_some(start..start + line.len())
    });
    let (mut start, mut lines_before) = (0, 0);
    separators.chain(std::iter::once(text.len()..text.len())).filter_map(move |separator| {
        let chunk = Chunk { source: source.clone(), bytes: start..separator.start, lines_before };
        lines_before += count_lines(chunk.text()) + 1;
        start = separator.end;
        // A directive such as `%YAML 1.1` belongs to the separator after it, and changes nothing here.
        let has_content = |line: &str| !line.trim().is_empty() && !line.starts_with('#') && !line.starts_with("%YAML");
        chunk.text().split(['\n', '\r']).any(has_content).then_some(chunk)
    })
}

/// Parses a chunk's documents, leaving out empty ones. Aliases draw on `alias_budget`.
pub fn parse(chunk: &Chunk, alias_budget: &AtomicUsize) -> Result<Vec<Document>> {
    let mut builder = Builder {
        chunk,
        events: events(chunk.text()),
        anchors: HashMap::new(),
        alias_budget,
        entries: Vec::new(),
        warnings: Vec::new(),
        line: 1,
        bytes: 0..0,
        is_ascii: chunk.text().is_ascii(),
        is_json: mistakes::looks_like_json(chunk.text()),
    };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            Event::StreamEnd { .. } => return Ok(documents),
            Event::DocumentStart { .. } => {
                let first = builder.next()?;
                let origin = Origin::File { chunk: chunk.clone(), line: builder.line, items: Vec::new() };
                let value = builder.node(first, 0)?;
                if !value.is_null() {
                    documents.push(Document { value, origin, warnings: std::mem::take(&mut builder.warnings) });
                }
            }
            _ => {}
        }
    }
}

fn has_stray_tag(event: &Event<'_>) -> bool {
    event.scalar().is_some() && event.tag().is_some_and(|tag| tag.suffix_in_namespace(CORE_TAGS).is_none())
}

/// For a file of expressions and selectors, in which a dropped `!` would turn the meaning round.
pub fn refuse_stray_tags(chunk: &Chunk) -> Result<()> {
    let mut all = events(chunk.text()).map_while(Result::ok);
    all.find(|(event, _)| has_stray_tag(event))
        .map_or(Ok(()), |(_, span)| Err(chunk.error(span.start.line(), STRAY_TAG)))
}

fn events(text: &str) -> Parser<'_, StrInput<'_>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

struct Builder<'a> {
    chunk: &'a Chunk,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    alias_budget: &'a AtomicUsize,
    /// The entries of the maps that are still being parsed, outermost map first.
    entries: Vec<Entry>,
    warnings: Vec<String>,
    /// The line of the last event.
    line: usize,
    /// Where the last event is in the chunk.
    bytes: Range<usize>,
    is_ascii: bool,
    is_json: bool,
}

struct Entry {
    key: String,
    value: Value,
    /// The line of the key, or `None` if the entry came from a `<<` merge.
    line: Option<usize>,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        match self.events.next_event() {
            Some(Ok((event, span))) => {
                self.line = span.start.line();
                self.bytes = span.byte_range().unwrap_or_default();
                Ok(event)
            }
            Some(Err(error)) => {
                let text = error.kind().to_string();
                let problem = if text.contains("recursion") || text.contains("nesting") {
                    Error::invalid(limits::too_deep())
                } else {
                    Error::invalid(format!("invalid YAML: {text}")).with_remedy(self.hint(error.marker().line()))
                };
                Err(self.chunk.error(error.marker().line(), problem))
            }
            None => Err(self.error("invalid YAML: the document ends too early")),
        }
    }

    fn hint(&self, line: usize) -> Option<Remedy> {
        mistakes::cause_near(self.chunk.text(), line)
    }

    /// Refuses the last event's scalar, or warns of it, if it is not what it looks like.
    fn check_scalar(&mut self, event: &Event<'a>, is_key: bool) -> Result<()> {
        let Some((value, style)) = event.scalar() else { return Ok(()) };
        if has_stray_tag(event) {
            self.warnings.push(format!("{}: {STRAY_TAG}", self.chunk.place(self.line)));
        }
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        let may_be_a_comment = is_plain && (self.is_json || value.starts_with('/'));
        if self.is_ascii && !may_be_a_comment {
            return Ok(());
        }
        let text = self.chunk.text();
        let Some((before, text)) = text.get(..self.bytes.start).zip(text.get(self.bytes.clone())) else {
            return Ok(());
        };
        let written = Written { before, text, is_plain, is_key, is_in_json: self.is_json };
        match written.misreading() {
            Some((lines, Misreading::Structure(problem))) => return Err(self.chunk.error(self.line + lines, problem)),
            Some((lines, Misreading::Text(problem))) => {
                self.warnings.push(format!("{}: {problem}", self.chunk.place(self.line + lines)));
            }
            None => {}
        }
        Ok(())
    }

    fn error(&self, problem: impl Into<Error>) -> anyhow::Error {
        self.chunk.error(self.line, problem)
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value> {
        self.check_scalar(&event, false)?;
        self.value(event, depth)
    }

    fn value(&mut self, event: Event<'a>, depth: usize) -> Result<Value> {
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => self.scalar(value, style, tag.as_deref())?,
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, depth),
            _ if depth == MAX_DEPTH => return Err(self.error(limits::too_deep())),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.map(depth + 1)?,
            _ => return Err(self.error("invalid YAML: expected a value")),
        };
        if let Some(anchor) = anchor {
            self.spend(&value)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn alias(&self, anchor: usize, depth: usize) -> Result<Value> {
        let value = self.anchors.get(&anchor).ok_or_else(|| self.error("this alias is inside its own anchor"))?;
        self.spend(value)?;
        if depth + limits::depth(value) > MAX_DEPTH {
            return Err(self.error(limits::too_deep()));
        }
        Ok(value.clone())
    }

    fn spend(&self, copy: &Value) -> Result<()> {
        let weight = limits::weight(copy);
        match self.alias_budget.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(weight)) {
            Ok(_) => Ok(()),
            Err(_) => Err(self.error("aliases expand to far more than the input's own size, past Weft's limit")),
        }
    }

    fn list(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => {
                    items.shrink_to_fit();
                    return Ok(Value::Array(items));
                }
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    /// Entries apply in order, so a merge overrides the keys before it and yields to those after.
    fn map(&mut self, depth: usize) -> Result<Value> {
        let first = self.entries.len();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Value::Object(self.close_map(first)));
            }
            if matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. }))) {
                self.merge(depth)?;
                continue;
            }
            let line = Some(self.line);
            let key = self.key(event, depth)?;
            let event = self.next()?;
            let value = self.node(event, depth)?;
            self.entries.push(Entry { key, value, line });
        }
    }

    /// Builds a map from the entries from `first` on. It is allocated once, because a map that grew entry by entry
    /// would take up to three times the memory.
    fn close_map(&mut self, first: usize) -> Map<String, Value> {
        let (mut map, mut merged) = (Map::with_capacity(self.entries.len() - first), HashSet::new());
        for Entry { key, value, line } in self.entries.drain(first..) {
            if line.is_none() {
                merged.insert(key.clone());
            }
            match map.entry(key) {
                serde_json::map::Entry::Vacant(slot) => _ = slot.insert(value),
                serde_json::map::Entry::Occupied(mut slot) => {
                    if let Some(line) = line
                        && !merged.contains(slot.key())
                    {
                        self.warnings.push(duplicate_key_warning(&self.chunk.place(line), slot.key()));
                    }
                    slot.insert(value);
                }
            }
        }
        map
    }

    fn merge(&mut self, depth: usize) -> Result<()> {
        let event = self.next()?;
        let sources = match self.node(event, depth)? {
            Value::Array(sources) => sources,
            source => vec![source],
        };
        // The first of several sources wins.
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else { return Err(self.error("`<<` can only merge maps")) };
            self.entries.extend(source.into_iter().map(|(key, value)| Entry { key, value, line: None }));
        }
        Ok(())
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String> {
        if let (Some((text, ScalarStyle::Plain { .. })), None) = (event.scalar(), event.tag())
            && let Plain::Float(float) = scalar::resolve(text)
        {
            return Ok(scalar::float_key(float));
        }
        self.check_scalar(&event, true)?;
        match self.value(event, depth)? {
            Value::String(key) => Ok(key),
            key @ (Value::Bool(_) | Value::Number(_)) => Ok(key.to_string()),
            Value::Null => Err(self.error(Error::invalid("a key cannot be null").advise("put it in quotes"))),
            _ => Err(self.error(Error::invalid("a key cannot be a map or a list").with_remedy(self.hint(self.line)))),
        }
    }

    fn scalar(&self, text: Cow<'a, str>, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value> {
        let is_bare = tag.is_none() && matches!(style, ScalarStyle::Plain { .. });
        if let Some(filled) = self.chunk.source.filling.as_ref().and_then(|filling| filling.fill(&text, is_bare)) {
            return Ok(filled);
        }
        let core_type = tag.and_then(|tag| tag.suffix_in_namespace(CORE_TAGS));
        let resolved = match core_type.as_deref() {
            Some("binary") => return self.binary(&text),
            Some("int" | "float" | "bool" | "null") => scalar::resolve(&text),
            _ if is_bare => scalar::resolve(&text),
            _ => return Ok(Value::String(text.into_owned())),
        };
        match (resolved, core_type.as_deref()) {
            (Plain::Text, None) => Ok(Value::String(text.into_owned())),
            (Plain::Null, None | Some("null")) => Ok(Value::Null),
            (Plain::Bool(value), None | Some("bool")) => Ok(value.into()),
            (Plain::Integer(value), None | Some("int" | "float")) => Ok(value.into()),
            (Plain::Float(value), None | Some("float")) => scalar::number(value).ok_or_else(|| {
                self.error(Error::invalid("JSON has no infinity or NaN").advise("put it in quotes to make it a string"))
            }),
            _ => Err(self.error("this value is not of the type that its tag says")),
        }
    }

    fn binary(&self, encoded: &str) -> Result<Value> {
        let bytes = BASE64_STANDARD.decode(encoded.replace(['\n', '\r'], "")).ok();
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        text.map(Value::String).ok_or_else(|| {
            self.error(
                Error::invalid("a `!!binary` value must be base64 of UTF-8 text")
                    .advise("drop the tag to keep the base64 itself"),
            )
        })
    }
}

/// The line of the field at a pointer, or of its nearest parent, in the document that starts at `first_line`.
pub fn locate(text: &str, first_line: usize, at: &Pointer) -> Option<usize> {
    let all = events(text).map_while(Result::ok).map(|(event, span)| (event, span.start.line()));
    let mut events = all.skip_while(|(event, line)| !event.is_node() || *line < first_line);
    let (mut node, mut line) = events.next()?;
    for segment in at.segments() {
        let in_map = matches!(node, Event::MappingStart { .. });
        if !in_map && !matches!(node, Event::SequenceStart { .. }) {
            break;
        }
        for index in 0usize.. {
            let Some((first, first_line)) = events.next().filter(|(event, _)| event.is_node()) else {
                return Some(line);
            };
            let found = match in_map {
                true => first.scalar().is_some_and(|(key, _)| key == segment),
                false => index.to_string() == *segment,
            };
            let value = if in_map { events.next()?.0 } else { first };
            if found {
                (node, line) = (value, first_line);
                break;
            }
            let mut open = nesting(&value);
            while open > 0 {
                open += nesting(&events.next()?.0);
            }
        }
    }
    Some(line)
}

fn nesting(event: &Event<'_>) -> isize {
    match event {
        Event::MappingStart { .. } | Event::SequenceStart { .. } => 1,
        Event::MappingEnd { .. } | Event::SequenceEnd { .. } => -1,
        _ => 0,
    }
}
