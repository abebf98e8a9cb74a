//! What names an object: its group, kind, namespace and name, never its version.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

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

impl ObjectId {
    pub(crate) fn new(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { kind: GroupKind::named(kind), namespace: namespace.map(Into::into), name: name.into() }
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

/// Whether a text can be a kind, a version, or one part of a group.
pub(crate) fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}
