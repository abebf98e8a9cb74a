//! A place in the object that is being checked, and the demands that can be made of it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::Value;

use super::Problem;
use super::text::Text;
use crate::manifest::fields::Fields;
use crate::manifest::pointer::escape;
use crate::report::Severity;
use crate::schema::Minor;
use crate::suggest::suggest;

const MAX_PROBLEMS: usize = 100;
const MAX_QUOTED_CHARS: usize = 80;

#[derive(Default)]
pub struct Problems(RefCell<Collected>);

#[derive(Default)]
struct Collected {
    problems: Vec<Problem>,
    /// Whatever else seems wrong in these fields follows from their first problem.
    misread: Vec<String>,
    /// The gravest of those past the limit.
    left_out: Option<Severity>,
}

impl Problems {
    pub fn finish(self) -> Vec<Problem> {
        let Collected { mut problems, left_out, .. } = self.0.into_inner();
        let message = format!("it has more problems than these {MAX_PROBLEMS}");
        problems.extend(left_out.map(|severity| Problem { severity, at: String::new(), message }));
        problems
    }
}

/// The value may be absent, and then it is null. A demand other than `required` holds only for a value that is set.
#[derive(Clone)]
pub struct Field<'a> {
    pub value: &'a Value,
    /// The version of Kubernetes that the object is meant for.
    pub version: Minor,
    at: String,
    problems: &'a Problems,
}

/// A value within a message.
pub fn quoted(value: impl Display) -> String {
    let text = value.to_string();
    let shown: String = text.chars().take(MAX_QUOTED_CHARS).collect();
    format!("`{shown}{}`", if shown.len() < text.len() { "..." } else { "" })
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value, version: Minor, problems: &'a Problems) -> Self {
        Self { value, version, at: String::new(), problems }
    }

    fn child(&self, segment: &str, value: &'a Value) -> Self {
        Self { value, at: [&self.at, "/", segment].concat(), ..*self }
    }

    pub fn get(&self, key: &str) -> Self {
        let value = &self.value[key];
        if key.contains(['~', '/']) { self.child(&escape(key), value) } else { self.child(key, value) }
    }

    /// The field at a pointer that needs no escapes.
    pub fn at(&self, pointer: &str) -> Self {
        Self { value: self.value.pointer(pointer).unwrap_or(&Value::Null), at: [&self.at, pointer].concat(), ..*self }
    }

    pub fn items(&self) -> impl Iterator<Item = Self> + use<'a> {
        let list = self.clone();
        self.value.items().iter().enumerate().map(move |(index, item)| list.child(&index.to_string(), item))
    }

    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        let map = self.clone();
        self.value.entries().map(move |(key, _)| (key.as_str(), map.get(key)))
    }

    pub fn text(&self) -> &'a str {
        self.value.text()
    }

    pub fn integer(&self) -> Option<i64> {
        self.value.as_i64()
    }

    /// As for the server, an empty string or list is as good as none.
    pub fn is_set(&self) -> bool {
        is_set(self.value)
    }

    pub fn has(&self, key: &str) -> bool {
        is_set(&self.value[key])
    }

    /// One field gets one error, the first.
    pub fn report(&self, severity: Severity, message: impl Into<String>) {
        let collected = &mut *self.problems.0.borrow_mut();
        let is_around =
            |at: &String| self.at.strip_prefix(at).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let is_same = |known: &Problem| known.at == self.at && known.severity == Severity::Error;
        if collected.misread.iter().any(is_around) || collected.problems.iter().any(is_same) {
            return;
        }
        if collected.problems.len() == MAX_PROBLEMS {
            collected.left_out = collected.left_out.max(Some(severity));
        } else {
            collected.problems.push(Problem { severity, at: self.at.clone(), message: message.into() });
        }
    }

    pub fn error(&self, message: impl Into<String>) {
        self.report(Severity::Error, message);
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.report(Severity::Warning, message);
    }

    /// Reports a value that is not what it seems to the server, and keeps quiet about it from then on.
    pub fn is_misread(&self, severity: Severity, message: String) {
        self.report(severity, message);
        let collected = &mut *self.problems.0.borrow_mut();
        if collected.left_out.is_none() {
            collected.misread.push(self.at.clone());
        }
    }

    pub fn required(&self) -> &Self {
        match self.value {
            Value::Null => self.error("this field is required"),
            _ if !self.is_set() => self.error("this field cannot be empty"),
            _ => {}
        }
        self
    }

    /// `when` ends the sentence "this field is required".
    pub fn needed(&self, when: &str) {
        if !self.is_set() {
            self.error(format!("this field is required {when}"));
        }
    }

    /// `when` ends the sentence "this field cannot be set".
    pub fn forbidden(&self, when: &str) {
        if self.is_set() {
            self.error(format!("this field cannot be set {when}"));
        }
    }

    pub fn is(&self, form: Text) -> &Self {
        if !self.text().is_empty() {
            self.names(self.text(), form);
        }
        self
    }

    /// Like `is`, for a text that belongs to this field without being its value, as its key does.
    pub fn names(&self, text: &str, form: Text) {
        if !form.allows(text) {
            self.error(format!("{} is not {}", quoted(text), form.description()));
        }
    }

    pub fn each_is(&self, form: Text) -> &Self {
        for item in self.items() {
            item.names(item.text(), form);
        }
        self
    }

    pub fn one_of(&self, allowed: &[&str]) -> &Self {
        let text = self.text();
        if !text.is_empty() && !allowed.contains(&text) {
            self.error(format!("{} is not allowed here{}", quoted(text), suggest(text, allowed.iter().copied())));
        }
        self
    }

    pub fn within(&self, range: RangeInclusive<i64>) -> &Self {
        match self.integer().filter(|number| !range.contains(number)) {
            Some(number) if *range.end() == i64::MAX => self.error(format!("{number} is less than {}", range.start())),
            Some(number) => self.error(format!("{number} is not between {} and {}", range.start(), range.end())),
            None => {}
        }
        self
    }

    pub fn at_least(&self, least: i64) -> &Self {
        self.within(least..=i64::MAX)
    }

    pub fn not_negative(&self, keys: &[&str]) {
        for key in keys.iter().filter(|key| self.value[key].count() < 0) {
            self.get(key).at_least(0);
        }
    }

    /// Returns whether the map has any of the keys.
    pub fn at_most_one(&self, keys: &[&str]) -> bool {
        let mut set = keys.iter().filter(|key| self.has(key));
        let Some(first) = set.next() else { return false };
        for key in set {
            self.get(key).forbidden(&format!("together with `{first}`"));
        }
        true
    }

    pub fn exactly_one(&self, keys: &[&str]) {
        if !self.at_most_one(keys) {
            self.error(format!("this needs one of `{}`", keys.join("`, `")));
        }
    }
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value != "" && value.as_array().is_none_or(|items| !items.is_empty())
}

/// Reports each text that an earlier one of the fields has too.
pub fn unique<'a>(fields: impl IntoIterator<Item = Field<'a>>) {
    let mut seen = HashSet::new();
    for field in fields.into_iter().filter(|field| !field.text().is_empty() && !seen.insert(field.text())) {
        field.error(format!("{} is used twice", quoted(field.text())));
    }
}
