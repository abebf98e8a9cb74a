//! A live object, and lenient ways to read it. A field of an unexpected type counts as absent.

use weft_sdk::Value;

use crate::condition::Conditions;
use crate::{Check, wait};

const LONGEST_MESSAGE: usize = 400;

pub struct Resource<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub generation: Option<i64>,
    pub object: &'a Value,
    pub spec: &'a Value,
    pub status: &'a Value,
    pub conditions: Conditions<'a>,
}

impl<'a> Resource<'a> {
    pub fn new(object: &'a Value) -> Self {
        let generation = number(&object["metadata"]["generation"]);
        Self {
            group: text(&object["apiVersion"]).split_once('/').map_or("", |(group, _)| group),
            kind: text(&object["kind"]),
            generation,
            object,
            spec: &object["spec"],
            status: &object["status"],
            conditions: Conditions::of(&object["status"], generation),
        }
    }

    /// Whether someone has written the status. One that no field manager owns is only the CRD's default.
    pub fn has_status(&self) -> bool {
        let managers = items(&self.object["metadata"]["managedFields"]);
        // `kubectl get` and some tools keep the entries and drop their fields.
        let may_own = |entry: &Value| entry.get("fieldsV1").is_none_or(|fields| fields.get("f:status").is_some());
        !is_empty(self.status) && (managers.is_empty() || managers.iter().any(may_own))
    }

    pub fn annotation(&self, key: &str) -> Option<&'a str> {
        self.object["metadata"]["annotations"][key].as_str()
    }

    pub fn phase(&self) -> &'a str {
        text(&self.status["phase"])
    }

    /// A field of the status with the status's own explanation: `phase is Failed: out of disk`.
    pub fn describe(&self, key: &str) -> String {
        describe_field(self.status, key)
    }

    /// Waits unless the phase is one of these.
    pub fn require_phase(&self, phases: &[&str]) -> Check {
        if phases.contains(&self.phase()) { Ok(()) } else { wait(self.describe("phase")) }
    }
}

pub fn describe_field(part: &Value, key: &str) -> String {
    let value = match &part[key] {
        Value::Null => return format!("it has no {key} yet"),
        value => excerpt(value),
    };
    let explanations = ["message", "phaseReason", "reason", "error", "errorMessage", "description"];
    match explanations.iter().find(|other| **other != key && !is_empty(&part[**other])) {
        Some(other) => format!("{key} is {value}: {}", excerpt(&part[*other])),
        None => format!("{key} is {value}"),
    }
}

/// A value on one line of bounded length, since controllers put whole stack traces in messages.
pub fn excerpt(value: &Value) -> String {
    let whole = value.as_str().map_or_else(|| value.to_string(), String::from);
    let line = whole.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST_MESSAGE) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

/// A boolean, or a string that spells one.
pub fn truth(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.iter().all(is_empty),
        Value::Object(fields) => fields.values().all(is_empty),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
