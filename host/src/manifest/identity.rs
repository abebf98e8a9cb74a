//! Reads an object's identity, and checks the names in it.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::fields::{Fields, type_name};
use crate::error::Error;
use crate::id::{GroupKind, ObjectId, is_word};

/// Stands for the name of an object that has none.
pub const UNNAMED: &str = "(unnamed)";

/// A field that is wrong: a pointer to it, and what is wrong.
pub(crate) type FieldError = (String, Error);

impl GroupKind {
    /// The kind that a CRD defines.
    pub(crate) fn defined_by(crd: &Value) -> Self {
        Self::new(crd["spec"]["group"].text(), crd["spec"]["names"]["kind"].text())
    }
}

impl ObjectId {
    /// Reads an object's identity, and checks that each part is safe in a URL and on a terminal.
    /// One with only a `generateName` is [`UNNAMED`].
    pub(crate) fn of(object: &Value) -> Result<Self, FieldError> {
        if !object.is_object() {
            return Err((
                String::new(),
                format!("expected a Kubernetes object, but this is {}", type_name(object)).into(),
            ));
        }
        let kind = required(object, "/kind", is_word)?;
        let api_version = required(object, "/apiVersion", |text| {
            let (group, version) = split_api_version(text);
            is_word(version) && (!text.contains('/') || group.split('.').all(is_word))
        })?;
        let metadata = &object["metadata"];
        let name = match has_only_generate_name(object) {
            true => required(object, "/metadata/generateName", is_name).map(|_| UNNAMED)?,
            false => required(object, "/metadata/name", is_name)?,
        };
        let namespace = match is_blank(&metadata["namespace"]) {
            true => None,
            false => Some(required(object, "/metadata/namespace", is_name)?.into()),
        };
        Ok(Self { kind: GroupKind::new(split_api_version(api_version).0, kind), namespace, name: name.into() })
    }
}

/// Whether the server is to choose the object's name.
pub fn has_only_generate_name(object: &Value) -> bool {
    is_blank(&object["metadata"]["name"]) && !is_blank(&object["metadata"]["generateName"])
}

/// Splits `apps/v1` into group and version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// Checks a name that Weft builds other names, labels and URLs from.
pub fn check_dns_label(what: &str, text: &str, max_length: usize) -> Result<()> {
    let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    ensure!(
        (1..=max_length).contains(&text.len()) && text.bytes().all(allowed) && text.trim_matches('-') == text,
        Error::invalid(format!("`{text}` is not a valid {what}"))
            .advise(format!("use at most {max_length} lower-case letters, digits and inner dashes"))
    );
    Ok(())
}

fn required<'a>(object: &'a Value, at: &str, is_valid: impl Fn(&str) -> bool) -> Result<&'a str, FieldError> {
    let value = at.split('/').skip(1).fold(object, |parent, key| &parent[key]);
    if let Some(text) = value.as_str().filter(|text| is_valid(text)) {
        return Ok(text);
    }
    let field = at.trim_start_matches('/').replace('/', ".");
    let problem = match value {
        _ if is_blank(value) => Error::invalid(format!("this object has no `{field}`")),
        Value::String(text) => Error::invalid(format!("{text:?} is not a valid `{field}`")),
        _ => Error::invalid(format!("`{field}` is {}, and must be a string", type_name(value)))
            .advise("put it in quotes"),
    };
    Err((at.into(), problem))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// Whether the text is safe as a URL path segment, which every kind requires of a name. The API server has stricter
/// rules for most kinds.
pub(crate) fn is_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(|c: char| c.is_control() || matches!(c, '/' | '%'))
}
