//! What an unquoted YAML scalar means to kubectl, whose reader follows YAML 1.1 loosely.

use serde_json::{Number, Value};

pub enum Plain {
    Null,
    Bool(bool),
    Integer(Number),
    Float(f64),
    Text,
}

pub fn resolve(text: &str) -> Plain {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Plain::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Plain::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Plain::Bool(false),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => Plain::Text,
        ".nan" | ".NaN" | ".NAN" => Plain::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Plain::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Plain::Float(f64::NEG_INFINITY),
        _ if text.starts_with('.') && !underscores_separate_digits(text) => Plain::Text,
        _ => {
            let bare = text.replace('_', "");
            integer(&bare).map(Plain::Integer).or_else(|| float(&bare).map(Plain::Float)).unwrap_or(Plain::Text)
        }
    }
}

/// A JSON number, which is an integer if the float is whole; none for what JSON cannot hold.
pub fn number(float: f64) -> Option<Value> {
    // Convert through a string, so that digits beyond a float's precision become zeros, as they do in kubectl.
    let whole = (float.fract() == 0.0).then(|| float.to_string().parse::<i64>().ok()).flatten();
    whole.map(Value::from).or_else(|| Number::from_f64(float).map(Value::Number))
}

/// The key that kubectl makes of a float: its 32-bit value, in Go's `%g` notation.
pub fn float_key(float: f64) -> String {
    let scientific = format!("{:e}", float as f32);
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan");
    };
    match exponent.parse::<i32>().unwrap_or_default() {
        -4..6 => (float as f32).to_string(),
        exponent => format!("{digits}e{exponent:+03}"),
    }
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    // kubectl accepts a sign after the radix prefix only for `0b`, as in `0b-1`.
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    Number::from_i128(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn float(text: &str) -> Option<f64> {
    let is_decimal = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    text.parse().ok().filter(|float: &f64| is_decimal && float.is_finite())
}

fn underscores_separate_digits(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}
