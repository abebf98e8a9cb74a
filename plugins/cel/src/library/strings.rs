//! The methods of strings. Positions count characters, not bytes.

use super::Library;
use crate::failure::Outcome;
use crate::{Failure, Value};
use Value::{Bool, Int, String as Text};

pub const LIBRARY: Library = Library {
    signatures: ".contains/2 .startsWith/2 .endsWith/2 .charAt/2 .indexOf/2 .indexOf/3 .lastIndexOf/2 .lastIndexOf/3 \
        .lowerAscii/1 .upperAscii/1 .replace/3 .replace/4 .split/2 .split/3 .substring/2 .substring/3 .trim/1 \
        .reverse/1 .join/1 .join/2 strings.quote/1",
    call,
};

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    Some(match (name, arguments) {
        (".contains", [Text(text), Text(part)]) => Ok(Bool(text.contains(&**part))),
        (".startsWith", [Text(text), Text(part)]) => Ok(Bool(text.starts_with(&**part))),
        (".endsWith", [Text(text), Text(part)]) => Ok(Bool(text.ends_with(&**part))),
        (".charAt", [Text(text), Int(at)]) => {
            offset(text, *at).map(|start| text[start..].chars().take(1).collect::<String>().into())
        }
        (".indexOf", [Text(text), Text(part)]) => Ok(position(text, text.find(&**part))),
        (".lastIndexOf", [Text(text), Text(part)]) => Ok(position(text, text.rfind(&**part))),
        (".indexOf" | ".lastIndexOf", [Text(text), Text(part), Int(from)]) => search(name, text, part, *from),
        (".lowerAscii", [Text(text)]) => Ok(text.to_ascii_lowercase().into()),
        (".upperAscii", [Text(text)]) => Ok(text.to_ascii_uppercase().into()),
        (".replace", [Text(text), Text(old), Text(new)]) => Ok(text.replace(&**old, new).into()),
        (".replace", [Text(text), Text(old), Text(new), Int(most)]) => {
            Ok(text.replacen(&**old, new, limit(*most)).into())
        }
        (".split", [Text(text), Text(separator)]) => Ok(split(text, separator, usize::MAX)),
        (".split", [Text(text), Text(separator), Int(most)]) => Ok(split(text, separator, limit(*most))),
        (".substring", [Text(text), Int(start)]) => offset(text, *start).map(|start| text[start..].into()),
        (".substring", [Text(_), Int(start), Int(end)]) if start > end => {
            Err(Failure::Error(format!("invalid substring range. start: {start}, end: {end}")))
        }
        (".substring", [Text(text), Int(start), Int(end)]) => {
            offset(text, *start).and_then(|start| Ok(text[start..offset(text, *end)?].into()))
        }
        (".trim", [Text(text)]) => Ok(text.trim().into()),
        (".reverse", [Text(text)]) => Ok(text.chars().rev().collect::<String>().into()),
        (".join", [Value::List(list), ..]) if !matches!(list.first(), None | Some(Text(_) | Value::Failed(_))) => {
            return None;
        }
        (".join", [Value::List(list)]) => join(list, ""),
        (".join", [Value::List(list), Text(separator)]) => join(list, separator),
        ("strings.quote", [Text(text)]) => Ok(quote(text).into()),
        _ => return None,
    })
}

/// A negative limit is none.
pub fn limit(most: i64) -> usize {
    usize::try_from(most).unwrap_or(usize::MAX)
}

/// The byte at which a character starts. The end of the text counts as a character.
fn offset(text: &str, position: i64) -> Outcome<usize> {
    let mut starts = text.char_indices().map(|(start, _)| start).chain([text.len()]);
    starts.nth(limit(position)).ok_or_else(|| Failure::Error(format!("index out of range: {position}")))
}

fn position(text: &str, offset: Option<usize>) -> Value {
    Int(offset.map_or(-1, |offset| text[..offset].chars().count() as i64))
}

fn search(name: &str, text: &str, part: &str, from: i64) -> Outcome {
    if part.is_empty() {
        return Ok(Int(from));
    }
    let start = match offset(text, from) {
        Ok(start) if start < text.len() => start,
        Err(failure) if from < 0 => return Err(failure),
        _ => return Ok(Int(-1)),
    };
    let mut matches = text.char_indices().map(|(at, _)| at).filter(|at| text[*at..].starts_with(part));
    Ok(position(
        text,
        if name == ".indexOf" { matches.find(|at| *at >= start) } else { matches.rfind(|at| *at <= start) },
    ))
}

fn split(text: &str, separator: &str, most: usize) -> Value {
    if !separator.is_empty() {
        return text.splitn(most, separator).map(Value::from).collect();
    }
    let starts: Vec<usize> = text.char_indices().map(|(start, _)| start).take(most).collect();
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    starts.iter().zip(ends).map(|(start, end)| Value::from(&text[*start..end])).collect()
}

fn join(list: &[Value], separator: &str) -> Outcome {
    let parts = list.iter().map(|item| match item.read()? {
        Text(text) => Ok(text),
        other => Err(Failure::Error(format!("join: invalid input: {}", other.to_text().unwrap_or_default()))),
    });
    Ok(parts.collect::<Outcome<Vec<_>>>()?.join(separator).into())
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(letter) {
            Some(at) => quoted.extend(['\\', char::from(b"abfnrtv\\\""[at])]),
            None => quoted.push(letter),
        }
    }
    quoted + "\""
}
