//! Mistakes that pasting or another format's habits leave in a file: odd spaces, tabs, fences and `//` comments.
//!
//! Some make a syntax error, which says nothing of its cause. Others make valid YAML that means something else. No
//! message here quotes the text, which may be secret.

use crate::error::{Error, Remedy};

const OPENING_QUOTES: [char; 3] = ['“', '‘', '„'];
const NO_COMMENTS: &str = "JSON has no comments, and YAML's start with `#`; remove this one";

/// What a character is called, if it looks like a space or like nothing, and YAML reads it as text.
fn odd_space(c: char) -> Option<&'static str> {
    match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => Some("a no-break space"),
        '\u{1680}' | '\u{2000}'..='\u{200a}' | '\u{205f}' | '\u{3000}' => Some("a typographic space"),
        '\u{200b}' | '\u{2060}' | '\u{feff}' => Some("a zero-width space"),
        _ => None,
    }
}

fn is_odd(c: char) -> bool {
    odd_space(c).is_some()
}

/// Names the first odd space in a text.
fn name_odd_space(text: &str) -> Option<String> {
    text.chars().find_map(|c| Some(format!("{} (U+{:04X})", odd_space(c)?, u32::from(c))))
}

fn starts_a_comment(text: &str) -> bool {
    text.starts_with("//") || text.starts_with("/*")
}

/// Whether a string could be taken for a mistake if it were written without quotes.
pub fn needs_quotes(text: &str) -> bool {
    text.starts_with("// ") || !text.is_ascii() && (text.contains(is_odd) || text.starts_with(OPENING_QUOTES))
}

/// Whether a document was meant as JSON, although it may be read as YAML.
pub fn looks_like_json(text: &str) -> bool {
    let text = text.trim_start();
    let inside = text.strip_prefix('{').map(str::trim_start);
    starts_a_comment(text) || inside.is_some_and(|inside| inside.starts_with(['"', '“']) || starts_a_comment(inside))
}

/// The usual cause of a syntax error at a line, counted from 1. A parser may notice it a line early or late.
pub fn cause_near(text: &str, line: usize) -> Option<Remedy> {
    let index = line.saturating_sub(1);
    let is_filled = |(_, text): &(usize, &str)| !text.trim_matches(' ').is_empty();
    let before = text.lines().enumerate().take(index).filter(is_filled).last();
    let here = text.lines().enumerate().nth(index);
    let after = text.lines().enumerate().skip(index + 1).find(is_filled);
    let cause = [here, before, after].into_iter().flatten().find_map(|(other, text)| {
        let place = match other.cmp(&index) {
            std::cmp::Ordering::Less => "the line before",
            std::cmp::Ordering::Equal => "this line",
            std::cmp::Ordering::Greater => "the next line",
        };
        cause_in(text, place)
    });
    let is_template = here.is_some_and(|(_, text)| text.contains("{{"));
    let is_tagged = here.is_some_and(|(_, text)| text.contains(": !"));
    let cause = cause.or(is_tagged.then(|| "put a value that starts with `!` in quotes".into()));
    cause.or(is_template.then(|| "this looks like a template; render it first".into())).map(Remedy::Advice)
}

fn cause_in(line: &str, place: &str) -> Option<String> {
    let content = line.trim_start();
    let outside_quotes = || line.split('"').step_by(2);
    let has_comment = |part: &str| {
        starts_a_comment(part.trim_start_matches([' ', '\t', ',', '{', '}', '[', ']']))
            || [" // ", "/* "].iter().any(|mark| part.contains(mark))
    };
    if content.starts_with("```") || content.starts_with("~~~") {
        Some(format!("{place} is a Markdown fence; remove it"))
    } else if let Some(name) = outside_quotes().find_map(name_odd_space) {
        Some(format!("{place} has {name}; replace it with a plain space"))
    } else if outside_quotes().any(has_comment) {
        Some(format!("{place} has a comment: {NO_COMMENTS}"))
    } else if outside_quotes().any(|part| part.contains(['“', '”'])) {
        Some(format!("{place} has typographic quotes; replace them with plain ones"))
    } else if line.trim_start_matches([' ', '-']).starts_with('\t') && !content.starts_with(['"', '{', '}', '[', ']']) {
        Some(format!("{place} has a tab; indent with spaces, not tabs"))
    } else {
        None
    }
}

/// A scalar as it is written.
pub struct Written<'a> {
    /// The document up to the scalar.
    pub before: &'a str,
    pub text: &'a str,
    /// It has no quotes and is no block.
    pub is_plain: bool,
    pub is_key: bool,
    pub is_in_json: bool,
}

pub enum Misreading {
    /// The document has another structure than it seems to have.
    Structure(Error),
    /// A string has a character that was probably not meant.
    Text(String),
}

impl Written<'_> {
    /// How the scalar differs from what it looks like, and on which of its lines, counted from 0.
    pub fn misreading(&self) -> Option<(usize, Misreading)> {
        if self.is_comment() {
            let problem = Error::invalid("this comment would be read as data").advise(NO_COMMENTS);
            return Some((0, Misreading::Structure(problem)));
        }
        match self.odd_space().or_else(|| Some((0, self.typographic_quotes()?)))? {
            // JSON has no text outside quotes, so there it cannot be meant.
            (line, Misreading::Text(problem)) if self.is_in_json && self.is_plain => {
                Some((line, Misreading::Structure(Error::invalid(problem))))
            }
            found => Some(found),
        }
    }

    fn is_comment(&self) -> bool {
        let after_literal = ["true", "false", "null"].iter().find_map(|word| self.text.strip_prefix(word));
        let after_number = || self.text.trim_start_matches(|c: char| c.is_ascii_digit() || "+-.eE".contains(c));
        let is_comment = match self.is_in_json {
            true => starts_a_comment(after_literal.unwrap_or_else(after_number).trim_start()),
            false => self.is_key && self.text.starts_with("// "),
        };
        self.is_plain && is_comment
    }

    /// Finds an odd space where a plain one would have been syntax.
    fn odd_space(&self) -> Option<(usize, Misreading)> {
        let name = name_odd_space(self.text)?;
        let structure = |problem: String| {
            let advice = "replace it with a plain space; if it is meant, put the text in quotes";
            Misreading::Structure(Error::invalid(format!("{problem}, which YAML reads as text")).advise(advice))
        };
        let is_followed = |mark: char| self.text.split(mark).skip(1).any(|rest| rest.starts_with(is_odd));
        let starts_line = |marks: &[char]| {
            let before = self.before.trim_end_matches(marks);
            before.is_empty() || before.ends_with(['\n', '\r'])
        };
        let is_indented = |(index, line): &(usize, &str)| {
            let counts = *index > 0 || !self.is_plain || self.is_key || starts_line(&[' ', '-']);
            counts && line.trim_start_matches(' ').starts_with(is_odd)
        };
        if let Some((index, line)) = self.text.lines().enumerate().find(is_indented) {
            let name = name_odd_space(line)?;
            let misreading = match self.is_plain {
                true => structure(format!("this is indented with {name}")),
                false => Misreading::Text(format!("this line starts with {name}, which stays in the string")),
            };
            return Some((index, misreading));
        }
        if !self.is_plain {
            return None;
        }
        let is_item = self.text.strip_prefix('-').is_some_and(|rest| rest.starts_with(is_odd));
        let hides_a_comment = self.text.split('#').rev().skip(1).any(|before| before.ends_with(is_odd));
        let is_at_an_end = self.text.starts_with(is_odd) || self.text.ends_with(is_odd);
        let misreading = if (self.is_key || starts_line(&[' '])) && (is_item || is_followed(':')) {
            structure(format!("the `{}` is followed by {name}", if is_item { '-' } else { ':' }))
        } else if is_at_an_end || hides_a_comment || starts_line(&[' ', '-']) && is_followed(':') {
            Misreading::Text(format!("{name} is read as part of the text here; if that is meant, use quotes"))
        } else {
            return None;
        };
        Some((0, misreading))
    }

    /// Finds quotes that a word processor has made, which are no quotes to YAML.
    fn typographic_quotes(&self) -> Option<Misreading> {
        let is_quoted = self.is_plain && self.text.starts_with(OPENING_QUOTES) && self.text.ends_with(['”', '’', '“']);
        is_quoted.then(|| Misreading::Text("typographic quotes are read as part of the text; use plain ones".into()))
    }
}
