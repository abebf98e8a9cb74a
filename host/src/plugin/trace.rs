//! `--trace`: each call that a plugin makes, and its answer.
//!
//! Like the log, the calls are kept until the step ends. Only then are all the Secret values known that must be masked.

use serde_json::Value;

use super::bindings::Error;
use super::sandbox::Sandbox;
use crate::manifest::limits::{self, MAX_DEPTH};
use crate::manifest::{FieldChange, FieldPath, ObjectId, Pointer, parse_value, secret};
use crate::redact::{MASK, is_secret};
use crate::report::Reporter;

const MAX_BYTES: usize = 64 << 20;
const MAX_SHOWN_CHARS: usize = 300;

#[derive(Default)]
pub struct Trace {
    calls: Vec<Call>,
    bytes: usize,
    left_out: usize,
}

/// One line of a trace.
pub struct Call {
    /// The object, the function and its plain arguments.
    pub head: String,
    pub argument: Option<Value>,
    /// `Ok(None)` if the call gives nothing back.
    pub answer: Result<Option<Value>, String>,
}

impl Call {
    /// `object` is the one whose handle the call is made on.
    pub fn new(object: Option<&Value>, function: String) -> Self {
        let head = object.map(|object| format!("{}: {function}", name_of(object))).unwrap_or(function);
        Self { head, argument: None, answer: Ok(None) }
    }

    pub fn of_a_read(object: &Value, function: &str, at: &str, answer: &Result<Option<String>, Error>) -> Self {
        let call = Self::new(Some(object), format!("{function} {at}").trim_end().into());
        call.ended(answer, |json| json.as_ref().map(|json| value_at(object, at, json)).into())
    }

    pub fn with(self, argument: Value) -> Self {
        Self { argument: Some(argument), ..self }
    }

    pub fn gave(self, answer: impl Into<Value>) -> Self {
        Self { answer: Ok(Some(answer.into())), ..self }
    }

    /// Shows a refusal, or else what `show` makes of the answer.
    pub fn ended<T>(self, result: &Result<T, Error>, show: impl FnOnce(&T) -> Value) -> Self {
        let refusal = |error: &Error| match error {
            Error::Denied(text) => format!("denied: {text}"),
            Error::Invalid(text) => format!("invalid: {text}"),
            Error::Forbidden(text) => format!("forbidden: {text}"),
            Error::Offline => "offline".into(),
            Error::Other(text) => text.clone(),
        };
        Self { answer: result.as_ref().map(show).map(Some).map_err(refusal), ..self }
    }

    /// For a call that gives nothing back.
    pub fn done<T>(self, result: &Result<T, Error>) -> Self {
        if result.is_ok() { self } else { self.ended(result, |_| Value::Null) }
    }
}

pub fn name_of(object: &Value) -> String {
    ObjectId::of(object).map_or("an object".into(), |id| id.to_string())
}

/// The JSON that is read or written at a pointer of an object. A Secret's values are masked, however short.
pub fn value_at(object: &Value, at: &str, json: &str) -> Value {
    let (Ok(value), Ok(at)) = (parse_value(json, MAX_DEPTH), Pointer::parse(at)) else { return MASK.into() };
    let is_secret = is_secret(object) || at.segments().is_empty() && is_secret(&value);
    let mut change = FieldChange { path: FieldPath::resolve(&at, object), old: None, new: Some(value) };
    if is_secret {
        secret::mask(&mut change);
    }
    change.new.unwrap_or_default()
}

impl Trace {
    pub fn deliver(&self, step: &str, reporter: &Reporter) {
        let shown = |value: &Value| {
            let mut value = value.clone();
            reporter.redact_value(&mut value);
            let text = reporter.redact(&value.to_string());
            let clipped: String = text.chars().take(MAX_SHOWN_CHARS).collect();
            if clipped.len() < text.len() { clipped + "..." } else { clipped }
        };
        for Call { head, argument, answer } in &self.calls {
            let argument = argument.as_ref().map(|value| format!(" {}", shown(value))).unwrap_or_default();
            let answer = answer.as_ref().map_or_else(Clone::clone, |value| value.as_ref().map_or("ok".into(), shown));
            reporter.trace(step, &format!("{head}{argument} -> {answer}"));
        }
        if self.left_out > 0 {
            reporter.trace(step, &format!("{} later calls are left out; trace a smaller input", self.left_out));
        }
    }
}

impl Sandbox {
    /// `call` is made only if the run is traced.
    pub fn traced(&mut self, call: impl FnOnce(&Self) -> Call) {
        if !self.gate.reporter.is_tracing() {
            return;
        }
        if self.trace.bytes > MAX_BYTES {
            return self.trace.left_out += 1;
        }
        let call = call(self);
        let values = call.argument.iter().chain(call.answer.iter().flatten()).map(limits::weight).sum::<usize>();
        self.trace.bytes +=
            size_of::<Call>() + call.head.len() + values + call.answer.as_ref().err().map_or(0, String::len);
        self.trace.calls.push(call);
    }

    /// Reports the trace, the log, notes and warnings, and returns the errors.
    pub fn deliver(&self) -> Vec<String> {
        self.trace.deliver(&self.gate.step, &self.gate.reporter);
        self.output.deliver(&self.gate.step, &self.gate.reporter)
    }
}
