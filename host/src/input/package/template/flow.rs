//! Finds what a template has made from a secret, however it is spelt.
//!
//! The template runs a second time, with a decoy in place of each secret. What it then no longer gives came from one.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::manifest::as_text;
use crate::redact::Redactor;

/// A template's values, with a decoy for each that holds a secret.
pub struct Decoys {
    pub context: Value,
    /// Masks the decoys, as the run's own redactor masks the secrets.
    redactor: Redactor,
    public: HashSet<String>,
}

impl Decoys {
    /// `None` if no value holds a secret.
    pub fn of(context: &Value, redact: &impl Fn(&str) -> String) -> Option<Self> {
        let (mut decoys, mut changed) =
            (Self { context: Value::Null, redactor: Redactor::default(), public: HashSet::new() }, context.clone());
        decoys.swap(&mut changed, redact);
        (changed != *context).then_some(Self { context: changed, ..decoys })
    }

    fn swap(&mut self, value: &mut Value, redact: &impl Fn(&str) -> String) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.swap(item, redact)),
            Value::Object(map) => map.values_mut().for_each(|child| self.swap(child, redact)),
            scalar => {
                let text = as_text(scalar);
                if redact(&text) == text {
                    self.public.insert(text);
                    return;
                }
                let decoy = decoy_of(&text);
                *scalar = if scalar.is_number() { decoy.parse().unwrap_or(Value::from(0)) } else { decoy.into() };
                self.redactor.learn_given(scalar);
            }
        }
    }

    /// The texts among the `real` results that came from a secret, and that masking does not cover yet.
    pub fn derived(&self, real: &[Value], with_decoys: &[Value], redact: &impl Fn(&str) -> String) -> BTreeSet<String> {
        let steady: HashSet<String> = texts_in(with_decoys).iter().map(|text| self.redactor.redact(text)).collect();
        let is_derived = |text: &String| !self.public.contains(text) && !steady.contains(&redact(text));
        texts_in(real).into_iter().filter(is_derived).collect()
    }
}

/// Each letter and digit differs. The rest stays, so that a template which splits the text still can.
fn decoy_of(text: &str) -> String {
    let next = |c: char| match c {
        '9' => '1',
        'z' => 'a',
        'Z' => 'A',
        _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
        _ if c.is_ascii() => c,
        _ => 'x',
    };
    let decoy: String = text.chars().map(next).collect();
    if decoy == text { "x".repeat(text.len()) } else { decoy }
}

/// Every key and every scalar.
fn texts_in(values: &[Value]) -> Vec<String> {
    let (mut open, mut texts): (Vec<&Value>, _) = (values.iter().collect(), Vec::new());
    while let Some(value) = open.pop() {
        match value {
            Value::Array(items) => open.extend(items),
            Value::Object(map) => {
                texts.extend(map.keys().cloned());
                open.extend(map.values());
            }
            scalar => texts.push(as_text(scalar)),
        }
    }
    texts
}
