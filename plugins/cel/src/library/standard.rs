//! Conversions, `size`, optionals and base64.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::{Library, time};
use crate::failure::Outcome;
use crate::operators::overflow;
use crate::{Failure, Value};
use Value::{Bool, Bytes, Double, Int, Optional, Uint};

pub const LIBRARY: Library = Library {
    signatures: "size/1 .size/1 type/1 dyn/1 bool/1 bytes/1 double/1 int/1 uint/1 string/1 base64.encode/1 \
        base64.decode/1 optional.of/1 optional.ofNonZeroValue/1 optional.none/0 .hasValue/1 .value/1",
    call,
};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    let [value] = arguments else { return Some(Ok(Optional(None))) };
    let unconvertible = || Failure::Error(format!("type conversion error from 'string' to '{name}'"));
    let unsigned_overflow = || Failure::error("unsigned integer overflow");
    Some(match (name, value) {
        ("size" | ".size", Value::String(text)) => Ok(Int(text.chars().count() as i64)),
        ("size" | ".size", Bytes(bytes)) => Ok(Int(bytes.len() as i64)),
        ("size" | ".size", Value::List(list)) => Ok(Int(list.len() as i64)),
        ("size" | ".size", Value::Map(map)) => map.entries().map(|entries| Int(entries.len() as i64)),
        ("type", _) => Ok(Value::Type(value.type_name())),
        ("dyn", _) | ("bool", Bool(_)) | ("bytes", Bytes(_)) | ("double", Double(_)) => Ok(value.clone()),
        ("int", Int(_)) | ("uint", Uint(_)) => Ok(value.clone()),
        ("bool", Value::String(text)) => match &**text {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(Bool(true)),
            "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(Bool(false)),
            _ => Err(unconvertible()),
        },
        ("bytes", Value::String(text)) => Ok(Bytes(text.as_bytes().into())),
        ("double", Int(number)) => Ok(Double(*number as f64)),
        ("double", Uint(number)) => Ok(Double(*number as f64)),
        ("double", Value::String(text)) => {
            let is_in_range =
                |number: &f64| number.is_finite() || !text.contains(|letter: char| letter.is_ascii_digit());
            text.parse().ok().filter(is_in_range).map(Double).ok_or_else(unconvertible)
        }
        ("int", Uint(number)) => i64::try_from(*number).map(Int).map_err(|_| overflow()),
        ("int", Double(number)) if number.abs() < i64::MAX as f64 => Ok(Int(*number as i64)),
        ("int", Double(_)) => Err(overflow()),
        ("int", Value::String(text)) => text.parse().map(Int).map_err(|_| unconvertible()),
        ("uint", Int(number)) => u64::try_from(*number).map(Uint).map_err(|_| unsigned_overflow()),
        ("uint", Double(number)) if (0.0..u64::MAX as f64).contains(number) => Ok(Uint(*number as u64)),
        ("uint", Double(_)) => Err(unsigned_overflow()),
        ("uint", Value::String(text)) if text.starts_with('+') => Err(unconvertible()),
        ("uint", Value::String(text)) => text.parse().map(Uint).map_err(|_| unconvertible()),
        ("string", Value::Null | Value::List(_) | Value::Map(_) | Optional(_) | Value::Type(_)) => return None,
        ("string", _) => value.to_text().map(Value::from),
        ("base64.encode", Bytes(bytes)) => Ok(BASE64.encode(bytes).into()),
        ("base64.decode", Value::String(text)) => Value::from_base64(text),
        ("optional.of", _) => Ok(Value::optional(Some(value.clone()))),
        ("optional.ofNonZeroValue", _) => {
            is_zero(value).map(|is_zero| Value::optional((!is_zero).then(|| value.clone())))
        }
        (".hasValue", Optional(inner)) => Ok(Bool(inner.is_some())),
        (".value", Optional(Some(inner))) => inner.read(),
        (".value", Optional(None)) => Err(Failure::error("optional.none() dereference")),
        _ => return None,
    })
}

fn is_zero(value: &Value) -> Outcome<bool> {
    Ok(match value {
        Value::Null | Bool(false) | Int(0) | Uint(0) | Value::Duration(0) => true,
        Double(number) => *number == 0.0,
        Value::String(text) => text.is_empty(),
        Bytes(bytes) => bytes.is_empty(),
        Value::List(list) => list.is_empty(),
        Value::Map(map) => map.known_entries().is_empty() && map.entries()?.is_empty(),
        _ => false,
    })
}

impl Value {
    /// The bytes that this base64 text stands for.
    pub fn from_base64(text: &str) -> Result<Self, Failure> {
        let bytes = BASE64.decode(text.replace(['\r', '\n'], "")).map_err(|_| Failure::error("illegal base64 data"))?;
        Ok(Bytes(bytes.into()))
    }

    /// What `string(value)` gives. It fails for null, a list, a map and an optional.
    pub fn to_text(&self) -> Result<String, Failure> {
        Ok(match self {
            Self::String(text) => text.to_string(),
            Bool(flag) => flag.to_string(),
            Int(number) => number.to_string(),
            Uint(number) => number.to_string(),
            Double(number) => shortest(*number),
            Bytes(bytes) => String::from_utf8(bytes.to_vec())
                .map_err(|_| Failure::error("invalid UTF-8 in bytes, cannot convert to string"))?,
            Self::Duration(nanoseconds) => time::duration_text(*nanoseconds),
            Self::Timestamp(timestamp) => timestamp.to_string(),
            Self::Type(name) => (*name).into(),
            Self::Opaque(opaque) => opaque.text(),
            Self::Failed(failure) => return Err((**failure).clone()),
            other => return Err(Failure::Error(format!("a value of type {} has no text", other.type_name()))),
        })
    }
}

/// A number as Go's `%g` prints it.
fn shortest(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.into();
    }
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => number.to_string(),
    }
}
