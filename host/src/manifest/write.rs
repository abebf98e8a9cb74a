//! Writes YAML that kubectl, Weft and other YAML 1.1 and 1.2 readers all read as the same values.

use std::borrow::Borrow;
use std::fmt::Write;

use rayon::prelude::*;
use serde_json::Value;

use super::Object;
use super::scalar::{self, Plain};

/// YAML allows 1,024 characters in a key that has no `?` before it.
const MAX_SIMPLE_KEY: usize = 1000;
const OBJECTS_AT_ONCE: usize = 1000;

/// Writes objects as YAML documents, in order. No line is wrapped.
pub fn to_yaml(objects: &[Object]) -> String {
    yaml_pieces(objects).collect()
}

/// The text of `to_yaml`, an object at a time.
pub fn yaml_pieces(objects: &[impl Borrow<Object> + Sync]) -> impl Iterator<Item = String> {
    objects.chunks(OBJECTS_AT_ONCE).enumerate().flat_map(|(batch, objects)| {
        let document = |(index, object): (usize, &Object)| {
            let mut text = String::from(if (batch, index) == (0, 0) { "" } else { "---\n" });
            inline(&mut text, &object.value, 0);
            text
        };
        objects.par_iter().map(Borrow::borrow).enumerate().map(document).collect::<Vec<_>>()
    })
}

pub fn yaml_document(value: &Value) -> String {
    let mut text = String::new();
    inline(&mut text, value, 0);
    text
}

/// Writes objects as one `v1` List in JSON.
pub fn to_json(objects: &[Object]) -> String {
    let item = |object: &Object| format!("\n{:#}", object.value).replace('\n', "\n    ");
    let items = objects.par_iter().map(item).collect::<Vec<_>>().join(",");
    format!("{{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"items\": [{items}\n  ]\n}}\n")
}

/// The lines of one value as YAML, after `key:` or, with no key, as a list item.
pub fn yaml_lines(key: Option<&str>, value: &Value) -> Vec<String> {
    let mut text = String::new();
    match key {
        Some(key) => entry(&mut text, key, value, 0),
        None => item(&mut text, value, 0),
    }
    text.lines().map(Into::into).collect()
}

/// A string as it is written on one line.
pub fn yaml_key(key: &str) -> String {
    let mut text = String::new();
    one_line(&mut text, key);
    text
}

/// Writes a value from the current column on, with its later lines at `indent`.
fn inline(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (position, (key, value)) in map.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                entry(out, key, value, indent);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (position, value) in items.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                item(out, value, indent);
            }
        }
        Value::String(text) if fits_a_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.split_terminator('\n') {
                pad(out, if line.is_empty() { 0 } else { indent });
                out.push_str(line);
                out.push('\n');
            }
        }
        Value::String(text) => {
            one_line(out, text);
            out.push('\n');
        }
        other => _ = writeln!(out, "{other}"),
    }
}

fn item(out: &mut String, value: &Value, indent: usize) {
    out.push_str("- ");
    inline(out, value, indent + 2);
}

fn entry(out: &mut String, key: &str, value: &Value, indent: usize) {
    let start = out.len();
    one_line(out, key);
    if out.len() - start > MAX_SIMPLE_KEY {
        out.insert_str(start, "? ");
        out.push('\n');
        pad(out, indent);
    }
    let nested = match value {
        Value::Object(map) if !map.is_empty() => indent + 2,
        Value::Array(items) if !items.is_empty() => indent,
        _ => {
            out.push_str(": ");
            return inline(out, value, indent + 2);
        }
    };
    out.push_str(":\n");
    pad(out, nested);
    inline(out, value, nested);
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn one_line(out: &mut String, text: &str) {
    if can_stand_bare(text) {
        return out.push_str(text);
    }
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ if is_printable(c) => out.push(c),
            _ => _ = write!(out, "\\u{:04X}", u32::from(c)),
        }
    }
    out.push('"');
}

/// Whether a character can be written unescaped. That excludes what YAML forbids, what YAML 1.1 reads as a line break,
/// and the controls for bidirectional text.
pub fn is_printable(c: char) -> bool {
    !c.is_control()
        && !matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn can_stand_bare(text: &str) -> bool {
    let Some(first) = text.chars().next() else { return false };
    let starts_with_syntax =
        "?:,[]{}#&*!|>'\"%@`".contains(first) || ["- ", "---", "..."].iter().any(|mark| text.starts_with(mark));
    !starts_with_syntax
        && !text.ends_with(':')
        && (is_ordinary_ascii(text) || !text.contains(": ") && !text.contains(" #") && text.chars().all(is_printable))
        && text.trim() == text
        && !may_be_another_type(text)
        && !super::mistakes::needs_quotes(text)
}

/// It has no early exit, so that it takes many bytes at a time.
fn is_ordinary_ascii(text: &str) -> bool {
    text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~') & (byte != b':') & (byte != b'#'))
}

/// Whether any common reader would take the bare text for something other than a string.
fn may_be_another_type(text: &str) -> bool {
    const WORDS: [&str; 16] =
        ["y", "n", "yes", "no", "on", "off", "true", "false", "null", "~", "=", "<<", ".nan", ".inf", "+.inf", "-.inf"];
    // This takes in numbers of every base, times such as `12:30`, and dates.
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.'))
        && !text.starts_with("--")
        && text.bytes().all(|byte| byte.is_ascii_hexdigit() || b"xXoO_.,:+-tTZ ".contains(&byte));
    is_numeric
        || WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
        || !matches!(scalar::resolve(text), Plain::Text)
}

/// Whether a literal block holds the text exactly, with no indentation indicator and no kept blank lines.
fn fits_a_block(text: &str) -> bool {
    let body = text.strip_suffix('\n').unwrap_or(text);
    text.contains('\n')
        && !body.starts_with(char::is_whitespace)
        && body.rsplit('\n').next().is_some_and(|last| !last.trim().is_empty())
        && body.chars().all(|c| is_printable(c) || matches!(c, '\n' | '\t'))
}
