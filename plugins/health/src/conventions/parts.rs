//! The parts of a status, such as its components or its parents, for an object that says nothing of the whole.

use weft_sdk::Value;

use super::{conditions, counts, states};
use crate::Check;
use crate::condition::{Conditions, within};
use crate::resource::{Resource, fields, items};
use crate::vocabulary::has_word;

const DEEPEST: usize = 3;

/// Under a key with one of these words lies a log, or a copy of something else.
const RECORDS: &str = "conditions events log logs spec template config";

pub fn check(resource: &Resource) -> Check {
    check_children(resource.status, resource.generation, 1)
}

fn check_children(parent: &Value, generation: Option<i64>, depth: usize) -> Check {
    for (key, child) in fields(parent) {
        if has_word(key, RECORDS) || has_word(key, states::OTHER_TIMES) {
            continue;
        }
        if child.is_object() {
            within(key, check_part(child, generation, depth))?;
        }
        for (index, item) in items(child).iter().enumerate().filter(|(_, item)| item.is_object()) {
            let name = item["name"].as_str().map_or_else(|| index.to_string(), String::from);
            within(&format!("{key}[{name}]"), check_part(item, generation, depth))?;
        }
    }
    Ok(())
}

fn check_part(part: &Value, generation: Option<i64>, depth: usize) -> Check {
    // A part may mirror another object, whose generations are its own. A parent's entry is about this one.
    let is_about_self = part.get("controllerName").is_some();
    let own = Conditions::of(part, if is_about_self { generation } else { None });
    conditions::check_generation(&own)?;
    conditions::check_faults(&own)?;
    conditions::check_progress(&own)?;
    states::check_main(part)?;
    states::check_flags(part)?;
    counts::check_part(part)?;
    if conditions::has_true_summary(&own) || states::is_good(part) {
        return Ok(());
    }
    states::check_errors(part)?;
    if depth < DEEPEST { check_children(part, generation, depth + 1) } else { Ok(()) }
}
