//! The methods of lists, and lists as sets.

use std::cmp::Ordering;

use super::Library;
use crate::failure::Outcome;
use crate::operators::{add, compare, contains, equals, every};
use crate::{Failure, Value};
use Value::{Bool, Int, List};

pub const LIBRARY: Library = Library {
    signatures: ".isSorted/1 .sum/1 .min/1 .max/1 .indexOf/2 .lastIndexOf/2 .slice/3 .flatten/1 .flatten/2 .distinct/1 \
        .reverse/1 .sort/1 .first/1 .last/1 .unwrapOpt/1 optional.unwrap/1 lists.range/1 sets.contains/2 \
        sets.equivalent/2 sets.intersects/2",
    call,
};

/// A longer range would cost more than the API server allows an expression.
const LONGEST_RANGE: i64 = 1_000_000;

fn call(name: &str, arguments: &[Value]) -> Option<Outcome> {
    Some(match (name, arguments) {
        (".isSorted", [List(list)]) => every(list.windows(2).map(|pair| is_in_order(&pair[0], &pair[1]))).map(Bool),
        (".sum", [List(list)]) => match list.split_first() {
            None => Ok(Int(0)),
            Some((Value::String(_) | Value::Bytes(_) | List(_) | Value::Map(_) | Bool(_), _)) => return None,
            Some((first, rest)) => {
                first.read().and_then(|first| rest.iter().try_fold(first, |sum, item| add(sum, item.read()?)))
            }
        },
        (".min", [List(list)]) => extreme(list, Ordering::Less, "min called on empty list"),
        (".max", [List(list)]) => extreme(list, Ordering::Greater, "max called on empty list"),
        (".indexOf", [List(list), item]) => position(list.iter().enumerate(), item),
        (".lastIndexOf", [List(list), item]) => position(list.iter().enumerate().rev(), item),
        (".slice", [List(list), Int(start), Int(end)]) => slice(list, *start, *end),
        (".flatten", [List(list)]) => Ok(flatten(list, 1).into_iter().collect()),
        (".flatten", [List(list), Int(depth @ 0..)]) => Ok(flatten(list, *depth).into_iter().collect()),
        (".flatten", [List(_), Int(_)]) => Err(Failure::error("level must be non-negative")),
        (".distinct", [List(list)]) => distinct(list),
        (".reverse", [List(list)]) => Ok(list.iter().rev().cloned().collect()),
        (".sort", [List(list)]) => sort_by_keys(list.iter().map(|item| (item.clone(), item.clone())).collect()),
        (".first", [List(list)]) => Ok(Value::optional(list.first().cloned())),
        (".last", [List(list)]) => Ok(Value::optional(list.last().cloned())),
        (".unwrapOpt" | "optional.unwrap", [List(list)]) => {
            let inner =
                |item: &Value| if let Value::Optional(inner) = item { Some(inner.as_deref().cloned()) } else { None };
            Ok(list.iter().map(inner).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        }
        ("lists.range", [Int(end @ ..=LONGEST_RANGE)]) => Ok((0..*end).map(Int).collect()),
        ("lists.range", [Int(end)]) => {
            Err(Failure::Error(format!("lists.range({end}) is longer than {LONGEST_RANGE}")))
        }
        ("sets.contains", [List(all), List(some)]) => includes(all, some).map(Bool),
        ("sets.equivalent", [List(left), List(right)]) => {
            every([includes(left, right), includes(right, left)].into_iter()).map(Bool)
        }
        ("sets.intersects", [List(left), List(right)]) => {
            every(left.iter().map(|item| Ok(!contains(right, item)?))).map(|are_disjoint| Bool(!are_disjoint))
        }
        _ => return None,
    })
}

/// As on the API server, items that cannot be compared are in order.
fn is_in_order(first: &Value, second: &Value) -> Outcome<bool> {
    Ok(compare(&first.read()?, &second.read()?) != Ok(Ordering::Greater))
}

fn includes(all: &[Value], some: &[Value]) -> Outcome<bool> {
    every(some.iter().map(|item| contains(all, item)))
}

pub fn extreme(list: &[Value], wanted: Ordering, if_empty: &str) -> Outcome {
    let (first, rest) = list.split_first().ok_or_else(|| Failure::error(if_empty))?;
    rest.iter().try_fold(first, |best, item| Ok(if compare(item, best)? == wanted { item } else { best }))?.read()
}

fn position<'a>(items: impl Iterator<Item = (usize, &'a Value)>, wanted: &Value) -> Outcome {
    for (index, item) in items {
        if equals(item, wanted)? {
            return Ok(Int(index as i64));
        }
    }
    Ok(Int(-1))
}

fn slice(list: &[Value], start: i64, end: i64) -> Outcome {
    let problem = if start < 0 || end < 0 {
        "negative indexes not supported".into()
    } else if start > end {
        "start index must be less than or equal to end index".into()
    } else if end > list.len() as i64 {
        format!("list is length {}", list.len())
    } else {
        return Ok(list[start as usize..end as usize].iter().cloned().collect());
    };
    Err(Failure::Error(format!("cannot slice({start}, {end}), {problem}")))
}

fn flatten(list: &[Value], depth: i64) -> Vec<Value> {
    let items = list.iter().flat_map(|item| match item {
        List(inner) if depth > 0 => flatten(inner, depth - 1),
        other => vec![other.clone()],
    });
    items.collect()
}

fn distinct(list: &[Value]) -> Outcome {
    let mut kept = Vec::new();
    for item in list {
        if !contains(&kept, item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into_iter().collect())
}

/// Sorts items, each paired with its key.
pub fn sort_by_keys(mut pairs: Vec<(Value, Value)>) -> Outcome {
    for (_, key) in &pairs {
        if key.read()?.type_name() != pairs[0].1.type_name() {
            return Err(Failure::error("list elements must have the same type"));
        }
        compare(key, key).map_err(|_| Failure::error("list elements must be comparable"))?;
    }
    pairs.sort_by(|(_, left), (_, right)| compare(left, right).unwrap_or(Ordering::Equal));
    Ok(pairs.into_iter().map(|(item, _)| item).collect())
}
