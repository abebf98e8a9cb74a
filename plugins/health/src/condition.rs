//! Status conditions, and the checks that rules are made of.

use std::fmt;

use weft_sdk::{Value, Verdict};

use crate::resource::{excerpt, fields, is_empty, items, number, text, truth};
use crate::{Check, fail, wait};

pub struct Condition<'a> {
    /// The condition's `type`.
    pub name: &'a str,
    /// `None` for `Unknown`, and for whatever else is neither true nor false.
    pub holds: Option<bool>,
    pub reason: &'a str,
    pub entry: &'a Value,
    observed_generation: Option<i64>,
    generation: Option<i64>,
}

impl<'a> Condition<'a> {
    fn new(name: &'a str, entry: &'a Value, generation: Option<i64>) -> Self {
        Self {
            name,
            holds: truth(&entry["status"]),
            reason: text(&entry["reason"]),
            entry,
            // Zero is what a controller writes that does not fill the field in.
            observed_generation: number(&entry["observedGeneration"]).filter(|observed| *observed != 0),
            generation,
        }
    }

    pub fn is_true(&self) -> bool {
        self.holds == Some(true)
    }

    /// Whether it says that it is about an earlier spec.
    pub fn is_stale(&self) -> bool {
        self.observed_generation.zip(self.generation).is_some_and(|(observed, latest)| observed < latest)
    }

    /// Whether it says that it is about the latest spec.
    pub fn is_current(&self) -> bool {
        self.observed_generation.is_some() && !self.is_stale()
    }

    pub fn wait(&self) -> Check {
        wait(self.to_string())
    }

    /// A failure of an earlier spec says nothing about the latest, so that is only waited for.
    pub fn fail(&self) -> Check {
        if self.is_stale() { self.wait() } else { fail(self.to_string()) }
    }

    pub fn require(&self) -> Check {
        if self.is_true() && !self.is_stale() { Ok(()) } else { self.wait() }
    }
}

impl fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (true, Some(observed), Some(latest)) = (self.is_stale(), self.observed_generation, self.generation) {
            write!(f, "its controller has not reported on generation {latest}; at {observed}, ")?;
        }
        f.write_str(self.name)?;
        if !is_empty(&self.entry["status"]) {
            write!(f, " is {}", excerpt(&self.entry["status"]))?;
        }
        if !self.reason.is_empty() {
            write!(f, " ({})", excerpt(&self.entry["reason"]))?;
        }
        if !is_empty(&self.entry["message"]) {
            write!(f, ": {}", excerpt(&self.entry["message"]))?;
        }
        Ok(())
    }
}

/// The conditions of a status or of a part of it, in their order. Of several with one type, only the last is kept.
pub struct Conditions<'a>(Vec<Condition<'a>>);

impl<'a> Conditions<'a> {
    pub fn of(part: &'a Value, generation: Option<i64>) -> Self {
        let listed = items(&part["conditions"]).iter().map(|entry| (text(&entry["type"]), entry));
        let keyed = fields(&part["conditions"]).filter(|(_, entry)| entry.is_object());
        let mut conditions: Vec<Condition> = Vec::new();
        for (name, entry) in listed.chain(keyed).filter(|(name, _)| !name.is_empty()) {
            conditions.retain(|earlier| earlier.name != name);
            conditions.push(Condition::new(name, entry, generation));
        }
        Self(conditions)
    }

    pub fn all(&self) -> &[Condition<'a>] {
        &self.0
    }

    pub fn get(&self, name: &str) -> Option<&Condition<'a>> {
        self.0.iter().find(|condition| condition.name.eq_ignore_ascii_case(name))
    }

    pub fn if_true(&self, name: &str) -> Option<&Condition<'a>> {
        self.get(name).filter(|condition| condition.is_true())
    }

    /// Waits until each of these is there and true. One that says why it is not comes before one that is missing.
    pub fn require(&self, names: &[&str]) -> Check {
        self.require_if_present(names)?;
        match names.iter().find(|name| self.get(name).is_none()) {
            Some(missing) => wait(format!("it has no {missing} condition yet")),
            None => Ok(()),
        }
    }

    pub fn require_if_present(&self, names: &[&str]) -> Check {
        names.iter().filter_map(|name| self.get(name)).try_for_each(Condition::require)
    }

    pub fn wait_while(&self, names: &[&str]) -> Check {
        names.iter().filter_map(|name| self.if_true(name)).try_for_each(Condition::wait)
    }

    pub fn fail_on(&self, names: &[&str]) -> Check {
        names.iter().filter_map(|name| self.if_true(name)).try_for_each(Condition::fail)
    }
}

/// Says which part of the status a reason is about.
pub fn within(part: &str, check: Check) -> Check {
    match check {
        Err(Verdict::Waiting(reason)) => wait(format!("{part}: {reason}")),
        other => other,
    }
}
