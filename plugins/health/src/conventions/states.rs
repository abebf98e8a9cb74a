//! Fields that hold a state as a word, a flag or an error.

use weft_sdk::Value;

use crate::resource::{describe_field, excerpt, fields, is_empty, text, truth};
use crate::vocabulary::{Sense, has_word, is_among, last_word, sense, words};
use crate::{Check, wait};

const STATE_KEYS: &str = "phase state status health stage result outcome compliant compliance";

/// With one of these before it, a state key is still about the whole object.
const WHOLE: &str = "current overall cluster display printable lifecycle health sync provisioning reconcile operation";

/// A key with one of these words is about another time than now.
pub const OTHER_TIMES: &str = "desired target requested expected previous prev prior last old history initial next";

const GOOD_FLAGS: &str = "ready readytouse healthy available synced reconciled applied provisioned valid success \
    succeeded pass passed";

const ERROR_KEYS: &str = "error errors err failure failures failed";

/// A key with one of these words says when or how often, or configures something.
const NOT_MESSAGES: &str = "time timestamp at date count domain domains policy threshold";

/// Waits while a state of the whole object is bad or busy. The status may itself be such a word.
pub fn check_main(part: &Value) -> Check {
    if matches!(sense(text(part)), Sense::Bad | Sense::Busy) {
        return wait(format!("status is {}", excerpt(part)));
    }
    check_states(part, is_main_key)
}

/// The same for any other state, such as `updateStatus`.
pub fn check_others(part: &Value) -> Check {
    check_states(part, |key| is_among(&last_word(key), STATE_KEYS) && !has_word(key, OTHER_TIMES))
}

pub fn is_good(part: &Value) -> bool {
    main_states(part).any(|(_, state)| sense(state) == Sense::Good) || truth(&part["ready"]) == Some(true)
}

/// The keys and values of the states of the whole object.
pub fn main_states(part: &Value) -> impl Iterator<Item = (&str, &str)> {
    fields(part).filter(|(key, _)| is_main_key(key)).filter_map(|(key, value)| Some((key, value.as_str()?)))
}

/// Waits for `ready: false`, `failed: true` and their like.
pub fn check_flags(part: &Value) -> Check {
    for (key, value) in fields(part) {
        let Some(flag) = truth(value) else { continue };
        let name = words(key).concat();
        let name = name.strip_prefix("is").unwrap_or(&name);
        if is_among(name, if flag { "failed error degraded" } else { GOOD_FLAGS }) {
            return wait(describe_field(part, key));
        }
    }
    Ok(())
}

/// Waits while a field such as `errorMessage` has something in it.
pub fn check_errors(part: &Value) -> Check {
    for (key, value) in fields(part) {
        let is_message = match value {
            Value::String(message) => !is_among(&message.to_ascii_lowercase(), "none ok false 0 null nil"),
            Value::Array(_) => true,
            _ => value.get("message").is_some(),
        };
        if is_message && !is_empty(value) && has_word(key, ERROR_KEYS) && !has_word(key, NOT_MESSAGES) {
            return wait(format!("{key} is {}", excerpt(value)));
        }
    }
    Ok(())
}

fn is_main_key(key: &str) -> bool {
    match words(key).split_last() {
        Some((last, before)) => {
            // The last operation or sync is the latest word on the object. The last state is an earlier one.
            let before = match before {
                [first, rest @ ..] if first == "last" && !rest.is_empty() => rest,
                _ => before,
            };
            is_among(last, STATE_KEYS) && before.iter().all(|word| is_among(word, WHOLE))
        }
        None => false,
    }
}

fn check_states(part: &Value, is_state_key: fn(&str) -> bool) -> Check {
    // A bad state is the more useful reason.
    for unready in [Sense::Bad, Sense::Busy] {
        if let Some((key, _)) = fields(part).find(|(key, value)| is_state_key(key) && sense(text(value)) == unready) {
            return wait(describe_field(part, key));
        }
    }
    Ok(())
}
