//! Which fields of a Secret are secret, and how they are kept out of sight.

use std::collections::HashMap;

use anyhow::{Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::fields::{Fields, LAST_APPLIED, type_name};
use super::{FieldChange, Pointer, split_api_version};

pub const MASK: &str = "***";

/// A Secret's values, and the annotations in which kubectl, kapp, Rancher and OpenShift copy them.
pub const HIDDEN_FIELDS: [&[&str]; 6] = [
    &["data"],
    &["stringData"],
    &["metadata", "annotations", LAST_APPLIED],
    &["metadata", "annotations", "kapp.k14s.io/original"],
    &["metadata", "annotations", "objectset.rio.cattle.io/applied"],
    &["metadata", "annotations", "openshift.io/token-secret.value"],
];

pub fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && split_api_version(object["apiVersion"].text()).0.is_empty()
}

/// The hidden fields strictly under a pointer, each relative to it.
pub fn hidden_under(at: &Pointer) -> impl Iterator<Item = Pointer> {
    let depth = at.segments().len();
    let under = HIDDEN_FIELDS.into_iter().filter(move |field| depth < field.len() && at.contains(field));
    under.map(move |field| Pointer::from_segments(field[depth..].iter().copied()))
}

pub fn is_hidden(at: &Pointer) -> bool {
    HIDDEN_FIELDS.iter().any(|field| at.is_within(field))
}

/// Replaces the values in a change to a Secret with a mask. Keys stay.
pub fn mask(change: &mut FieldChange) {
    fn mask_value(value: &mut Value, keep_keys: bool) {
        match value {
            Value::Object(map) if keep_keys => map.values_mut().for_each(|value| *value = MASK.into()),
            _ => *value = MASK.into(),
        }
    }
    let at = change.path.pointer();
    for value in [&mut change.old, &mut change.new].into_iter().flatten() {
        if is_hidden(&at) {
            mask_value(value, at.segments().len() == 1);
        }
        for field in hidden_under(&at) {
            if let Some(inner) = value.pointer_mut(&field.to_string()) {
                mask_value(inner, true);
            }
        }
    }
}

/// Refuses a Secret with a value where it does not belong, since only `data` and `stringData` are masked.
pub fn check_fields(secret: &Value) -> Result<()> {
    const FIELDS: [&str; 7] = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];
    const METADATA: [&str; 7] =
        ["name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences"];
    let is_key =
        |key: &str| !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    for (parent, map, known) in [("", secret, FIELDS), ("metadata.", &secret["metadata"], METADATA)] {
        if let Some((key, _)) = map.entries().find(|(key, _)| !known.contains(&key.as_str())) {
            bail!(
                "a Secret has no field `{parent}{}`\n help: check its spelling and its indentation",
                if is_key(key) { key } else { MASK }
            );
        }
    }
    for field in ["data", "stringData"] {
        if secret[field].entries().any(|(key, _)| !is_key(key)) {
            bail!(
                "a key under `{field}` has more than letters, digits, `-`, `_` and `.`\n help: is the space after a colon missing?"
            );
        }
    }
    Ok(())
}

/// The server does not track who wrote `stringData`, so a key removed from it would stay live.
pub fn fold_string_data(secret: &mut Value) -> Result<()> {
    for field in ["data", "stringData"] {
        if !secret[field].is_object() && !secret[field].is_null() {
            bail!("`{field}` is {}, and must be a map", type_name(&secret[field]));
        }
        if let Some((key, value)) = secret[field].entries().find(|(_, value)| !value.is_string()) {
            bail!(
                "the value of `{field}.{key}` is {}, and must be a string\n help: put it in quotes",
                type_name(value)
            );
        }
    }
    for (key, value) in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
        let encoded = value.text().replace(['\n', '\r'], "");
        if !encoded.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
            || !encoded.len().is_multiple_of(4)
        {
            bail!("the value of `data.{key}` is not base64\n help: put plain text under `stringData`");
        }
        *value = encoded.into();
    }
    for (key, value) in secret.take_key("stringData").unwrap_or_default().entries() {
        secret.map_mut("data")[key] = BASE64_STANDARD.encode(value.text()).into();
    }
    Ok(())
}

/// Shorter values would match too much text to tell a leak from a coincidence.
const MIN_LENGTH: usize = 4;
/// Values shorter than this are masked only where they stand as a word.
const MIN_EMBEDDED_LENGTH: usize = 8;

/// Masks known Secret values in text that a server or a plugin may have put them in.
#[derive(Default)]
pub struct Redactor {
    by_first_bytes: HashMap<[u8; MIN_LENGTH], Vec<String>>,
}

impl Redactor {
    /// Learns the values of a Secret, plain and in base64.
    pub fn learn(&mut self, secret: &Value) {
        let scalar_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let present = |field: &str| {
            secret[field]
                .entries()
                .map(|(_, value)| value)
                .filter(|value| !value.is_null())
                .map(scalar_text)
                .collect::<Vec<_>>()
        };
        for encoded in present("data") {
            if let Ok(plain) = BASE64_STANDARD.decode(encoded.replace(['\n', '\r'], "")) {
                self.learn_plain(&String::from_utf8_lossy(&plain));
            }
            self.learn_plain(&encoded);
        }
        for plain in present("stringData") {
            self.add(&BASE64_STANDARD.encode(&plain));
            self.learn_plain(&plain);
        }
    }

    fn learn_plain(&mut self, plain: &str) {
        self.add(plain.trim());
        let quoted = Value::from(plain).to_string();
        self.add(&quoted[1..quoted.len() - 1]);
        // Logs and diffs are shown line by line.
        plain
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= 2 * MIN_EMBEDDED_LENGTH)
            .for_each(|line| self.add(line));
    }

    fn add(&mut self, value: &str) {
        let Some(first) = value.as_bytes().first_chunk().filter(|_| !matches!(value, "true" | "false")) else { return };
        let known = self.by_first_bytes.entry(*first).or_default();
        if !known.iter().any(|other| other == value) {
            known.push(value.into());
        }
    }

    pub fn redact(&self, text: &str) -> String {
        if self.by_first_bytes.is_empty() {
            return text.into();
        }
        let mut redacted = String::with_capacity(text.len());
        let mut masked_until = 0;
        for (at, c) in text.char_indices() {
            let length = self.longest_value_at(text, at);
            if at >= masked_until {
                match length {
                    Some(_) => redacted.push_str(MASK),
                    None => redacted.push(c),
                }
            }
            masked_until = masked_until.max(at + length.unwrap_or(0));
        }
        redacted
    }

    fn longest_value_at(&self, text: &str, at: usize) -> Option<usize> {
        let (before, rest) = text.split_at(at);
        let candidates = self.by_first_bytes.get(rest.as_bytes().first_chunk()?)?;
        let stands_here = |value: &&String| {
            rest.strip_prefix(value.as_str()).is_some_and(|after| {
                let is_a_word = !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric);
                is_a_word || value.len() >= MIN_EMBEDDED_LENGTH
            })
        };
        candidates.iter().filter(stands_here).map(String::len).max()
    }

    /// Redacts every string in a value.
    pub fn redact_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_value(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.redact_value(item)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_masked_in_every_spelling() {
        let mut redactor = Redactor::default();
        redactor.learn(
            &json!({"data": {"a": "Y2FuYXJ5LW9uZQ=="}, "stringData": {"pin": 4821, "q": "say \"when\"", "s": "ab"}}),
        );
        assert_eq!(redactor.redact("xcanary-onex Y2FuYXJ5LW9uZQ== 4821 NDgyMQ=="), "x***x *** *** ***");
        assert_eq!(redactor.redact(r#"got "say \"when\"""#), r#"got "***""#);
        assert_eq!(redactor.redact("port 48210, ab, é"), "port 48210, ab, é");
    }

    #[test]
    fn overlapping_values_leave_nothing_between_them() {
        let mut redactor = Redactor::default();
        redactor.learn(&json!({"stringData": {"a": "first-shared", "b": "shared-second"}}));
        assert_eq!(redactor.redact("<first-shared-second>"), "<***>");
    }
}
