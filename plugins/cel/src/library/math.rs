//! CEL's math extension.

use std::cmp::Ordering;

use super::Library;
use super::lists::extreme;
use crate::failure::Outcome;
use crate::operators::overflow;
use crate::{Failure, Value};
use Value::{Bool, Double, Int, Uint};

pub const LIBRARY: Library = Library {
    signatures: "math.greatest/* math.least/* math.abs/1 math.sign/1 math.ceil/1 math.floor/1 math.round/1 math.trunc/1 \
        math.sqrt/1 math.isNaN/1 math.isInf/1 math.isFinite/1 math.bitAnd/2 math.bitOr/2 math.bitXor/2 math.bitNot/1 \
        math.bitShiftLeft/2 math.bitShiftRight/2",
    call,
};

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    let name = name.strip_prefix("math.")?;
    Some(Ok(match (name, arguments) {
        ("greatest" | "least", _) => {
            let numbers: &[Value] = if let [Value::List(list)] = arguments { list } else { arguments };
            if !numbers.iter().all(|number| matches!(number, Int(_) | Uint(_) | Double(_))) {
                return None;
            }
            let wanted = if name == "least" { Ordering::Less } else { Ordering::Greater };
            return Some(extreme(numbers, wanted, &format!("math.{name} needs at least one number")));
        }
        ("abs", [Int(number)]) => return Some(number.checked_abs().map(Int).ok_or_else(overflow)),
        ("abs", [Uint(number)]) => Uint(*number),
        ("sign", [Int(number)]) => Int(number.signum()),
        ("sign", [Uint(number)]) => Uint(1.min(*number)),
        ("sqrt", [Int(number)]) => Double((*number as f64).sqrt()),
        ("sqrt", [Uint(number)]) => Double((*number as f64).sqrt()),
        ("bitNot", [Int(number)]) => Int(!number),
        ("bitNot", [Uint(number)]) => Uint(!number),
        ("bitShiftLeft" | "bitShiftRight", [_, Int(places @ ..0)]) => {
            return Some(Err(Failure::Error(format!("math.{name}() negative offset: {places}"))));
        }
        ("bitShiftLeft" | "bitShiftRight", [Uint(number), Int(places)]) => Uint(bits(name, *number, *places as u64)?),
        (_, [Int(left), Int(right)]) => Int(bits(name, *left as u64, *right as u64)? as i64),
        ("bitAnd" | "bitOr" | "bitXor", [Uint(left), Uint(right)]) => Uint(bits(name, *left, *right)?),
        (_, [Double(number)]) => real(name, *number)?,
        _ => return None,
    }))
}

fn real(name: &str, number: f64) -> Option<Value> {
    Some(match name {
        "abs" => Double(number.abs()),
        "sign" => Double(if number == 0.0 { 0.0 } else { number.signum() }),
        "ceil" => Double(number.ceil()),
        "floor" => Double(number.floor()),
        "round" => Double(number.round()),
        "trunc" => Double(number.trunc()),
        "sqrt" => Double(number.sqrt()),
        "isNaN" => Bool(number.is_nan()),
        "isInf" => Bool(number.is_infinite()),
        "isFinite" => Bool(number.is_finite()),
        _ => return None,
    })
}

fn bits(name: &str, left: u64, right: u64) -> Option<u64> {
    Some(match name {
        "bitAnd" => left & right,
        "bitOr" => left | right,
        "bitXor" => left ^ right,
        "bitShiftLeft" => left.unbounded_shl(right.min(64) as u32),
        "bitShiftRight" => left.unbounded_shr(right.min(64) as u32),
        _ => return None,
    })
}
