//! The output of a template: YAML with a placeholder for each value. The values are filled in after parsing, so a value
//! cannot change the structure of the YAML.

use std::sync::Arc;

use serde_json::Value;

use super::source::{Chunk, Source};
use crate::error::Error;

/// A placeholder is a value's index between `OPEN` and `CLOSE`. Both are Unicode private-use characters, which ordinary
/// text does not contain.
const OPEN: char = '\u{10fff0}';
const CLOSE: char = '\u{10fff1}';

pub struct Filling {
    template: Arc<Source>,
    values: Vec<Value>,
    /// For each line of the output, the line of the template that it came from.
    lines: Vec<usize>,
}

/// Puts a template's output together, piece by piece.
pub struct Filler {
    text: String,
    filling: Filling,
}

impl Filler {
    pub fn new(name: String, bytes: &[u8]) -> anyhow::Result<Self> {
        let filling = Filling { template: Source::decode(name, bytes)?, values: Vec::new(), lines: Vec::new() };
        Ok(Self { text: String::new(), filling })
    }

    pub fn template(&self) -> &str {
        &self.filling.template.text
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }

    pub fn error(&self, line: usize, problem: impl Into<Error>) -> anyhow::Error {
        self.filling.whole().error(line, problem)
    }

    /// Adds literal text, which starts at `line` of the template.
    pub fn push_text(&mut self, text: &str, line: usize) {
        for (piece, line) in text.split_inclusive('\n').zip(line..) {
            let has_content = !self.text.rsplit('\n').next().unwrap_or_default().trim().is_empty();
            // An output line can come from several template lines. It maps to the first that gave it more than
            // whitespace.
            if self.text.is_empty() || self.text.ends_with('\n') {
                self.filling.lines.push(line);
            } else if !has_content && let Some(last) = self.filling.lines.last_mut() {
                *last = line;
            }
            self.text.push_str(piece);
        }
    }

    pub fn push_value(&mut self, value: Value, line: usize) {
        self.push_text(&format!("{OPEN}{}{CLOSE}", self.filling.values.len()), line);
        self.filling.values.push(value);
    }

    pub(super) fn finish(self) -> Arc<Source> {
        Arc::new(Source { name: self.filling.template.name.clone(), text: self.text, filling: Some(self.filling) })
    }
}

impl Filling {
    pub(super) fn whole(&self) -> Chunk {
        Chunk { source: self.template.clone(), bytes: 0..self.template.text.len(), lines_before: 0 }
    }

    pub(super) fn line_of(&self, output_line: usize) -> usize {
        self.lines.get(output_line.saturating_sub(1)).or(self.lines.last()).copied().unwrap_or(1)
    }

    /// Replaces the placeholders in a scalar, or returns `None` if it has none. An unquoted scalar that is exactly one
    /// placeholder keeps the value's type. Any other becomes a string.
    pub(super) fn fill(&self, scalar: &str, is_bare: bool) -> Option<Value> {
        let (start, rest) = scalar.split_once(OPEN)?;
        let mut filled = start.to_string();
        for piece in rest.split(OPEN) {
            let (number, after) = piece.split_once(CLOSE)?;
            let value = self.values.get(number.parse::<usize>().ok()?)?;
            if is_bare && scalar.len() == OPEN.len_utf8() + piece.len() && after.is_empty() {
                return Some(value.clone());
            }
            filled += &(as_text(value) + after);
        }
        Some(filled.into())
    }
}

/// A value as a part of a longer string.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
