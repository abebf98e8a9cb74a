//! Timestamps and durations.

use crate::Value;
use crate::failure::Outcome;
use crate::operators::no_overload;

/// An instant.
#[derive(Clone, Copy)]
pub struct Timestamp(i64);

impl Timestamp {
    pub(crate) fn instant(&self) -> i64 {
        self.0
    }
}

impl std::fmt::Display for Timestamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

pub fn duration_text(nanoseconds: i64) -> String {
    format!("{}s", nanoseconds as f64 / 1e9)
}

pub fn arithmetic(_: &str, _: &Value, _: &Value) -> Outcome {
    Err(no_overload())
}
