//! What names an object: its group, kind, namespace and name, never its version.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{Fields, type_name};

/// A kind with its API group. It is written `Kind.group`, or alone for the core group.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GroupKind {
    pub(crate) kind: String,
    pub(crate) group: String,
}

impl GroupKind {
    pub(crate) fn new(group: &str, kind: &str) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }

    /// The kind that a name written in Weft's own source stands for.
    pub(crate) fn named(name: &str) -> Self {
        let (kind, group) = name.split_once('.').unwrap_or((name, ""));
        Self::new(group, kind)
    }

    /// The kind, without its group.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// Whether this is the kind written as `name`.
    pub fn is(&self, name: &str) -> bool {
        name.split_once('.').unwrap_or((name, "")) == (&self.kind, &self.group)
    }

    pub(crate) fn is_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.is(name))
    }

    pub(crate) fn is_crd(&self) -> bool {
        self.is("CustomResourceDefinition.apiextensions.k8s.io")
    }

    /// The kind that a CRD defines.
    pub(crate) fn defined_by(crd: &Value) -> Self {
        Self::new(crd["spec"]["group"].text(), crd["spec"]["names"]["kind"].text())
    }

    pub(crate) fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() { version.into() } else { format!("{}/{version}", self.group) }
    }
}

impl FromStr for GroupKind {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = Self::named(text);
        ensure!(
            is_word(&parsed.kind) && (!text.contains('.') || parsed.group.split('.').all(is_word)),
            "`{text}` is not a kind; write it as `Deployment.apps`, or as `ConfigMap` for the core group"
        );
        Ok(parsed)
    }
}

impl TryFrom<String> for GroupKind {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<GroupKind> for String {
    fn from(kind: GroupKind) -> Self {
        kind.to_string()
    }
}

impl fmt::Display for GroupKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() { f.write_str(&self.kind) } else { write!(f, "{}.{}", self.kind, self.group) }
    }
}

/// What names an object. It displays as `Kind/namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectId {
    pub(crate) kind: GroupKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
}

/// A field that is wrong: a pointer to it, and what is wrong.
pub(crate) type FieldError = (String, String);

impl ObjectId {
    pub(crate) fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { kind: GroupKind::named(kind), namespace: namespace.map(Into::into), name: name.into() }
    }

    /// Reads an object's identity, and checks that each part is safe in a URL and on a terminal.
    pub(crate) fn of(object: &Value) -> Result<Self, FieldError> {
        if !object.is_object() {
            return Err((String::new(), format!("expected a Kubernetes object, but this is {}", type_name(object))));
        }
        let kind = required(object, "/kind", is_word)?;
        let api_version = required(object, "/apiVersion", |text| {
            let (group, version) = split_api_version(text);
            is_word(version) && (!text.contains('/') || group.split('.').all(is_word))
        })?;
        let metadata = &object["metadata"];
        if is_blank(&metadata["name"]) && !is_blank(&metadata["generateName"]) {
            let problem = "`generateName` would make a new object at every apply\n help: give it a `name`";
            return Err(("/metadata/generateName".into(), problem.into()));
        }
        let name = required(object, "/metadata/name", is_name)?;
        let namespace = match is_blank(&metadata["namespace"]) {
            true => None,
            false => Some(required(object, "/metadata/namespace", is_name)?.into()),
        };
        Ok(Self { kind: GroupKind::new(split_api_version(api_version).0, kind), namespace, name: name.into() })
    }

    /// The object's kind and group.
    pub fn kind(&self) -> &GroupKind {
        &self.kind
    }

    /// `None` for a cluster-wide object, and for a namespaced one that has not been given a namespace.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind.kind, self.name),
            None => write!(f, "{}/{}", self.kind.kind, self.name),
        }
    }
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
        "`{text}` is not a valid {what}\n help: use at most {max_length} lower-case letters, digits and inner dashes"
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
        _ if is_blank(value) => format!("this object has no `{field}`"),
        Value::String(text) => format!("{text:?} is not a valid `{field}`"),
        _ => format!("`{field}` is {}, and must be a string\n help: put it in quotes", type_name(value)),
    };
    Err((at.into(), problem))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// The rule that every kind shares. The server holds most kinds to a stricter one.
pub(crate) fn is_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(|c: char| c.is_control() || matches!(c, '/' | '%'))
}
