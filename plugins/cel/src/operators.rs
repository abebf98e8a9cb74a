//! Equality, order and arithmetic.

use std::cmp::Ordering;

use crate::evaluate::Verdict;
use crate::failure::Outcome;
use crate::library::Library;
use crate::library::time;
use crate::{Failure, List, Map, Value};
use Value::{Bool, Bytes, Double, Duration, Int, Uint};

pub const LIBRARY: Library = Library {
    signatures: "_==_/2 _!=_/2 _<_/2 _<=_/2 _>_/2 _>=_/2 @in/2 !_/1 -_/1 _+_/2 _-_/2 _*_/2 _/_/2 _%_/2",
    call: |name, arguments| takes_left_operand(name, arguments).then(|| call(name, arguments)),
};

pub fn no_overload() -> Failure {
    Failure::error("no such overload")
}

pub fn overflow() -> Failure {
    Failure::error("integer overflow")
}

/// If it does not, the API server's error names the operator.
fn takes_left_operand(operator: &str, operands: &[Value]) -> bool {
    match (operator, operands) {
        ("_==_" | "_!=_" | "@in", _)
        | (_, [_] | [Int(_) | Uint(_) | Value::String(_) | Duration(_) | Value::Timestamp(_), _])
        | ("_+_", [Value::List(_), _]) => true,
        (_, [Value::Null | Value::List(_) | Value::Map(_) | Value::Optional(_), _]) => false,
        ("_+_", [Bool(_), _]) | ("_-_", [Bool(_) | Bytes(_), _]) | ("_%_", _) => false,
        ("_*_" | "_/_", [left, _]) => matches!(left, Double(_)),
        _ => true,
    }
}

fn call(name: &str, arguments: &[Value]) -> Outcome {
    match (name, arguments) {
        ("_==_", [left, right]) => equals(left, right).map(Bool),
        ("_!=_", [left, right]) => equals(left, right).map(|is_equal| Bool(!is_equal)),
        ("_<_", [left, right]) => compare(left, right).map(|order| Bool(order.is_lt())),
        ("_<=_", [left, right]) => compare(left, right).map(|order| Bool(order.is_le())),
        ("_>_", [left, right]) => compare(left, right).map(|order| Bool(order.is_gt())),
        ("_>=_", [left, right]) => compare(left, right).map(|order| Bool(order.is_ge())),
        ("@in", [item, Value::List(list)]) => contains(list, item).map(Bool),
        ("@in", [key, Value::Map(map)]) => Ok(Bool(map.find(key)?.is_some())),
        ("!_", [Bool(flag)]) => Ok(Bool(!flag)),
        ("-_", [Int(number)]) => number.checked_neg().map(Int).ok_or_else(overflow),
        ("-_", [Double(number)]) => Ok(Double(-number)),
        ("_+_", [Value::String(left), Value::String(right)]) => Ok([&**left, right].concat().into()),
        ("_+_", [Bytes(left), Bytes(right)]) => Ok(Bytes([&**left, right].concat().into())),
        ("_+_", [Value::List(left), Value::List(right)]) => concatenate(left, right),
        ("_+_", [Double(left), Double(right)]) => Ok(Double(left + right)),
        ("_-_", [Double(left), Double(right)]) => Ok(Double(left - right)),
        ("_*_", [Double(left), Double(right)]) => Ok(Double(left * right)),
        ("_/_", [Double(left), Double(right)]) => Ok(Double(left / right)),
        (_, [Int(left), Int(right)]) => {
            whole(name, (*left).into(), (*right).into())?.try_into().map(Int).map_err(|_| overflow())
        }
        (_, [Uint(left), Uint(right)]) => {
            let result = whole(name, (*left).into(), (*right).into())?;
            result.try_into().map(Uint).map_err(|_| Failure::error("unsigned integer overflow"))
        }
        (_, [left, right]) => time::arithmetic(name, left, right),
        _ => Err(no_overload()),
    }
}

pub fn add(left: Value, right: Value) -> Outcome {
    call("_+_", &[left, right])
}

fn whole(operator: &str, left: i128, right: i128) -> Outcome<i128> {
    match operator {
        "_+_" => Ok(left + right),
        "_-_" => Ok(left - right),
        "_*_" => Ok(left.saturating_mul(right)),
        "_/_" => left.checked_div(right).ok_or_else(|| Failure::error("division by zero")),
        "_%_" if (left, right) == (i64::MIN.into(), -1) => Err(overflow()),
        "_%_" => left.checked_rem(right).ok_or_else(|| Failure::error("modulus by zero")),
        _ => Err(no_overload()),
    }
}

pub fn compare(left: &Value, right: &Value) -> Outcome<Ordering> {
    let real = |value: &Value| match value {
        Int(number) => Ok(*number as f64),
        Uint(number) => Ok(*number as f64),
        Double(number) => Ok(*number),
        _ => Err(no_overload()),
    };
    Ok(match (left, right) {
        (Value::Failed(failure), _) | (_, Value::Failed(failure)) => return Err((**failure).clone()),
        (Bool(left), Bool(right)) => left.cmp(right),
        (Int(left), Int(right)) | (Duration(left), Duration(right)) => left.cmp(right),
        (Uint(left), Uint(right)) => left.cmp(right),
        (Int(left), Uint(right)) => i128::from(*left).cmp(&(*right).into()),
        (Uint(left), Int(right)) => i128::from(*left).cmp(&(*right).into()),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Bytes(left), Bytes(right)) => left.cmp(right),
        (Value::Timestamp(left), Value::Timestamp(right)) => left.instant().cmp(&right.instant()),
        _ => real(left)?.partial_cmp(&real(right)?).ok_or_else(|| Failure::error("NaN values cannot be ordered"))?,
    })
}

/// Values of different types are unequal, except for numbers. It fails only where a part cannot be read.
pub fn equals(left: &Value, right: &Value) -> Outcome<bool> {
    Ok(match (left, right) {
        (Value::Failed(failure), _) | (_, Value::Failed(failure)) => return Err((**failure).clone()),
        (Value::String(left), Value::String(right)) => left == right,
        (Value::Null, Value::Null) | (Value::Optional(None), Value::Optional(None)) => true,
        (Value::Optional(Some(left)), Value::Optional(Some(right))) => equals(left, right)?,
        (Value::Type(left), Value::Type(right)) => left == right,
        (Value::Opaque(left), Value::Opaque(right)) => left.equals(right),
        (Value::Map(left), Value::Map(right)) => maps_equal(left, right)?,
        (Value::List(left), Value::List(right)) if left.len() != right.len() => false,
        // Only the list on the left decides whether order counts, as on the API server.
        (Value::List(left), Value::List(right)) if left.keys.is_some() => {
            every(right.iter().map(|item| contains(left, item)))?
        }
        (Value::List(left), Value::List(right)) => {
            every(left.iter().zip(right.iter()).map(|(left, right)| equals(left, right)))?
        }
        _ => compare(left, right) == Ok(Ordering::Equal),
    })
}

fn maps_equal(left: &Map, right: &Map) -> Outcome<bool> {
    let is_matched = |(key, value): &(Value, Value)| right.find(key)?.map_or(Ok(false), |other| equals(value, other));
    let shared = left.known_entries().iter().map(is_matched);
    let extra = right.known_entries().iter().map(|(key, _)| Ok(left.find(key)?.is_some()));
    every(shared.chain(extra).chain([left, right].map(|map| map.entries().map(|_| true))))
}

pub fn contains(list: &[Value], item: &Value) -> Outcome<bool> {
    every(list.iter().map(|other| equals(item, other).map(|is_equal| !is_equal))).map(|is_absent| !is_absent)
}

pub fn every(mut answers: impl Iterator<Item = Outcome<bool>>) -> Outcome<bool> {
    let mut verdict = Verdict::new(false);
    let is_decided = answers.any(|answer| verdict.is_decided_by(answer));
    verdict.finish(is_decided).map(|_| !is_decided)
}

/// In a set or a keyed list, an item from the right takes the place of the one that it matches.
fn concatenate(left: &List, right: &List) -> Outcome {
    let Some(keys) = &left.keys else { return Ok(left.iter().chain(right.iter()).cloned().collect()) };
    let identity = |item: &Value| match item {
        Value::Map(map) if !keys.is_empty() => {
            keys.iter().map(|key| map.get(key).cloned().unwrap_or(Value::Null)).collect()
        }
        other => other.clone(),
    };
    let mut items = left.to_vec();
    'added: for added in right.iter() {
        for item in &mut items {
            if equals(&identity(item), &identity(added))? {
                *item = added.clone();
                continue 'added;
            }
        }
        items.push(added.clone());
    }
    Ok(List::unordered(items, keys.clone()).into())
}
