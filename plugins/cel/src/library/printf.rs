//! The `format` method of strings, in the version that Kubernetes has.

use super::Library;
use super::strings::quote;
use crate::failure::Outcome;
use crate::{Failure, Value};
use Value::{Bool, Bytes, Double, Int, String as Text, Uint};

pub const LIBRARY: Library = Library {
    signatures: ".format/2",
    call: |_, arguments| match arguments {
        [Text(template), Value::List(values)] => Some(format(template, values).map(Value::from)),
        _ => None,
    },
};

fn format(template: &str, values: &[Value]) -> Outcome<String> {
    let (mut text, mut rest, mut used) = (String::new(), template, 0);
    while let Some((before, clause)) = rest.split_once('%') {
        text += before;
        if let Some(after) = clause.strip_prefix('%') {
            text.push('%');
            rest = after;
            continue;
        }
        let value = values.get(used).ok_or_else(|| Failure::Error(format!("index {used} out of range")))?;
        used += 1;
        let (precision, clause) = match clause.strip_prefix('.') {
            Some(after) => {
                let (digits, after) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
                (
                    digits
                        .parse::<u8>()
                        .map_err(|_| Failure::error("could not parse formatting clause: bad precision"))?,
                    after,
                )
            }
            None => (6, clause),
        };
        let verb = clause.chars().next().ok_or_else(|| Failure::error("unexpected end of string"))?;
        text += &convert(verb, precision.into(), &value.read()?)?;
        rest = &clause[verb.len_utf8()..];
    }
    Ok(text + rest)
}

fn convert(verb: char, precision: usize, value: &Value) -> Outcome<String> {
    let refuse =
        |rule: &str| Err(Failure::Error(format!("error during formatting: {rule}, was given {}", value.type_name())));
    let whole = match value {
        Int(number) => Some((if *number < 0 { "-" } else { "" }, number.unsigned_abs())),
        Uint(number) => Some(("", *number)),
        _ => None,
    };
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    Ok(match (verb, value, whole) {
        ('s', Value::Null | Value::List(_) | Value::Map(_), _) => literal(value)?,
        ('s', Value::Optional(_) | Value::Opaque(_), _) => {
            return refuse(
                "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, types, durations, \
                 and timestamps",
            );
        }
        ('s', ..) | ('d', _, Some(_)) => value.to_text()?,
        ('d', ..) => return refuse("decimal clause can only be used on integers"),
        ('f', Double(number), _) if number.is_finite() => grouped(&format!("{:.precision$}", number + 0.0)),
        ('f' | 'e', Double(_) | Text(_), _) => {
            return Err(Failure::Unknown(format!("`%{verb}` prints this value by rules of a locale")));
        }
        ('f', ..) => return refuse("fixed-point clause can only be used on doubles"),
        ('e', ..) => return refuse("scientific clause can only be used on doubles"),
        ('b', Bool(flag), _) => u8::from(*flag).to_string(),
        ('b', _, Some((sign, number))) => format!("{sign}{number:b}"),
        ('b', ..) => return refuse("only integers and bools can be formatted as binary"),
        ('o', _, Some((sign, number))) => format!("{sign}{number:o}"),
        ('o', ..) => return refuse("octal clause can only be used on integers"),
        ('X', ..) => convert('x', precision, value)?.to_ascii_uppercase(),
        ('x', _, Some((sign, number))) => format!("{sign}{number:x}"),
        ('x', Text(text), _) => hex(text.as_bytes()),
        ('x', Bytes(bytes), _) => hex(bytes),
        ('x', ..) => return refuse("only integers, byte buffers, and strings can be formatted as hex"),
        _ => {
            let problem = format!("could not parse formatting clause: unrecognized formatting clause \"{verb}\"");
            return Err(Failure::Error(problem));
        }
    })
}

/// With commas between the thousands.
fn grouped(number: &str) -> String {
    let first_digit = usize::from(number.starts_with('-'));
    let mut text = number.to_string();
    for at in (first_digit + 1..=number.find('.').unwrap_or(number.len())).rev().step_by(3).skip(1) {
        text.insert(at, ',');
    }
    text
}

/// How a value is printed within a list or a map.
fn literal(value: &Value) -> Outcome<String> {
    Ok(match value {
        Value::Null => "null".into(),
        Double(number) if number.is_finite() => format!("{number:.6}"),
        Text(_) | Double(_) => quote(&value.to_text()?),
        Bytes(_) => format!("b{}", quote(&value.to_text()?)),
        Value::Timestamp(_) => format!("timestamp({})", quote(&value.to_text()?)),
        Value::Duration(_) => format!("duration({})", quote(&value.to_text()?)),
        Value::List(list) => format!("[{}]", list.iter().map(literal).collect::<Outcome<Vec<_>>>()?.join(", ")),
        Value::Map(map) => {
            let entries =
                map.entries()?.iter().map(|(key, value)| Ok(format!("{}:{}", literal(key)?, literal(value)?)));
            let mut entries = entries.collect::<Outcome<Vec<_>>>()?;
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        _ => value.to_text()?,
    })
}
