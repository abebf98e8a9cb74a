//! Where an object came from, and errors that point there.

use std::fmt::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::filled::Filling;
use super::{Pointer, yaml};
use crate::error::{Error, ErrorKind};

const SNIPPET_LINES_BEFORE: usize = 2;
const SNIPPET_WIDTH: usize = 120;

/// The text of a file or of standard input.
pub struct Source {
    pub name: String,
    pub text: String,
    /// The values for the placeholders in `text`, if it is the output of a template.
    pub filling: Option<Filling>,
}

impl Source {
    /// Decodes UTF-8, or what a byte order mark says.
    pub fn decode(name: String, bytes: &[u8]) -> Result<Arc<Self>> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        if malformed || text.contains('\0') {
            let before = text.split([char::REPLACEMENT_CHARACTER, '\0']).next().unwrap_or_default();
            let line = count_lines(before) + 1;
            return Err(anyhow!(
                Error::invalid("this is not UTF-8 text").at(&name, line).advise("save the file as UTF-8")
            ));
        }
        Ok(Arc::new(Self { name, text: text.into_owned(), filling: None }))
    }
}

/// A stretch of a source that parses by itself.
#[derive(Clone)]
pub struct Chunk {
    pub source: Arc<Source>,
    pub bytes: Range<usize>,
    /// How many lines of the source come before it.
    pub lines_before: usize,
}

impl Chunk {
    pub fn text(&self) -> &str {
        &self.source.text[self.bytes.clone()]
    }

    /// `file:line`, for a line counted from 1 within the chunk.
    pub fn place(&self, line: usize) -> String {
        format!("{}:{}", self.source.name, self.line_in_file(line))
    }

    fn line_in_file(&self, line: usize) -> usize {
        let line = self.lines_before + line;
        self.source.filling.as_ref().map_or(line, |filling| filling.line_of(line))
    }

    /// An error with its place and the lines that lead up to it.
    pub fn error(&self, line: usize, problem: impl Into<Error>) -> anyhow::Error {
        let problem = problem.into().or_kind(ErrorKind::Invalid);
        if let Some(filling) = &self.source.filling {
            return filling.whole().error(filling.line_of(self.lines_before + line), problem);
        }
        let last = line.clamp(1, self.text().lines().count().max(1));
        let hide_values = self.may_hold_a_secret();
        let mut snippet = String::new();
        for (text, number) in
            self.text().lines().zip(1..).take(last).skip(last.saturating_sub(1 + SNIPPET_LINES_BEFORE))
        {
            let shown = if hide_values { without_value(text) } else { text.into() };
            let marker = if number == last { '>' } else { ' ' };
            let clipped: String = shown.chars().take(SNIPPET_WIDTH).collect();
            _ = write!(snippet, "\n {marker}{:>5} | {clipped}", self.lines_before + number);
        }
        problem
            .at(&self.source.name, self.line_in_file(last))
            .map_message(|message| format!("{message}{snippet}"))
            .into()
    }

    /// Whether the chunk may be a Secret. This looks at the raw text, because a document that fails to parse has no
    /// kind.
    pub fn may_hold_a_secret(&self) -> bool {
        let words = || self.text().split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let has = |wanted: &str| words().any(|word| word.eq_ignore_ascii_case(wanted));
        let is_secret = words().zip(words().skip(1)).any(|pair| matches!(pair, ("kind", "Secret" | "SecretList")));
        is_secret || has("stringData") || has("data") && !has("ConfigMap") && !has("CustomResourceDefinition")
    }
}

/// Masks the value on a line of YAML, and keeps its indentation and its key.
fn without_value(line: &str) -> String {
    let content = line.trim_start();
    let indent = &line[..line.len() - content.len()];
    let is_key = |key: &str| key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    match content.split_once(':') {
        _ if content.is_empty() => String::new(),
        Some(("apiVersion" | "kind", value)) if !value.contains(',') => line.into(),
        Some((key, "")) if is_key(key) => line.into(),
        Some((key, value)) if is_key(key) && value.starts_with(' ') => format!("{indent}{key}: ***"),
        _ => format!("{indent}***"),
    }
}

pub fn count_lines(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count()
}

/// Where an object came from. It displays as `file:line`, or as a description.
#[derive(Clone)]
pub enum Origin {
    File {
        chunk: Chunk,
        /// The document's first line, within the chunk.
        line: usize,
        /// The object's index in each List around it.
        items: Vec<usize>,
    },
    Described(Arc<str>),
}

impl Origin {
    pub fn described(text: &str) -> Self {
        Self::Described(text.into())
    }

    /// The file, and the document's first line in it.
    pub fn position(&self) -> Option<(String, usize)> {
        let Self::File { chunk, line, .. } = self else { return None };
        Some((chunk.source.name.clone(), chunk.line_in_file(*line)))
    }

    pub fn item(&self, index: usize) -> Self {
        let mut origin = self.clone();
        if let Self::File { items, .. } = &mut origin {
            items.push(index);
        }
        origin
    }

    /// An error that shows the line of the field at a pointer, or of its nearest parent.
    /// This parses the document again, so it is not for warnings that may come by the thousand.
    pub fn error_at(&self, at: &str, problem: impl Into<Error>) -> anyhow::Error {
        match self.locate(at) {
            Some((chunk, line)) => chunk.error(line, problem),
            None => problem.into().or_kind(ErrorKind::Invalid).within(self).into(),
        }
    }

    /// The file and the line of the field at a pointer, or of its nearest parent. This too parses the document again.
    pub fn position_of(&self, at: &str) -> Option<(String, usize)> {
        self.locate(at).map(|(chunk, line)| (chunk.source.name.clone(), chunk.line_in_file(line)))
    }

    /// The lines that come before the document in its chunk, such as comments.
    pub fn preamble(&self) -> impl Iterator<Item = &str> {
        let lines = if let Self::File { chunk, line, .. } = self {
            Some(chunk.text().lines().take(line.saturating_sub(1)))
        } else {
            None
        };
        lines.into_iter().flatten()
    }

    fn locate(&self, at: &str) -> Option<(&Chunk, usize)> {
        let Self::File { chunk, line, items } = self else { return None };
        let wrappers: String = items.iter().map(|index| format!("/items/{index}")).collect();
        let found = Pointer::parse(&(wrappers + at)).ok().and_then(|at| yaml::locate(chunk.text(), *line, &at));
        Some((chunk, found.unwrap_or(*line)))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { chunk, line, items } => {
                f.write_str(&chunk.place(*line))?;
                items.iter().try_for_each(|index| write!(f, ", item {}", index + 1))
            }
            Self::Described(text) => f.write_str(text),
        }
    }
}

/// One parsed document.
pub struct Document {
    pub value: serde_json::Value,
    pub origin: Origin,
    pub warnings: Vec<String>,
}

pub fn duplicate_key_warning(place: &str, key: &str) -> String {
    format!("{place}: the key `{key}` appears twice; the last one wins")
}
