//! The config as it is written. Its comments are the descriptions in the published schema.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use weft_sdk::Value;

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// The rules, in the order in which they run. Each has one action.
    pub rules: Vec<RuleConfig>,
    /// Named values that every rule can use. Write an expression as `${..}`.
    #[serde(default, rename = "let")]
    pub variables: BTreeMap<String, Value>,
    /// Named objects that every rule can use, from the input or else from the cluster.
    #[serde(default)]
    pub lookup: BTreeMap<String, LookupConfig>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    /// The rule's name in messages.
    pub name: Option<String>,
    /// The kinds that the rule is for, each as `Kind.group`, or alone for the core group. By default, all.
    pub kinds: Option<Vec<String>>,
    /// A pattern as in `allow.write`, or one that starts with `pod-containers/*`. By default, the object.
    pub at: Option<OneOrMore>,
    /// A CEL expression. The rule acts only where it is true.
    #[serde(default, deserialize_with = "empty_if_null")]
    pub when: Option<String>,
    /// Named values that this rule can use. Write an expression as `${..}`.
    #[serde(default, rename = "let")]
    pub variables: BTreeMap<String, Value>,
    /// Named objects that this rule can use, from the input or else from the cluster.
    #[serde(default)]
    pub lookup: BTreeMap<String, LookupConfig>,
    /// Sets this value, in place of what is there.
    #[serde(default, deserialize_with = "even_if_null")]
    pub set: Option<Value>,
    /// Fills in what is missing from this value, at any depth.
    #[serde(default, deserialize_with = "even_if_null")]
    pub default: Option<Value>,
    /// Merges this value in, as a strategic merge patch.
    #[serde(default, deserialize_with = "even_if_null")]
    pub merge: Option<Value>,
    /// Adds this item, or each of these, to the end of the list, unless it is there already.
    #[serde(default, deserialize_with = "even_if_null")]
    pub append: Option<Value>,
    /// For `append`: the fields that tell whether an item is there already. With `[]`, the whole item does.
    pub by: Option<Vec<String>>,
    /// Removes the field or the list item. With no `at`, drops the object.
    pub remove: Option<bool>,
    /// Adds this object, or each of these, unless the input has one of that kind and name.
    #[serde(default, deserialize_with = "even_if_null")]
    pub add: Option<Value>,
    /// Reports this message as a warning.
    pub warn: Option<String>,
    /// Reports this message as an error, which stops the run.
    pub deny: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LookupConfig {
    /// As `Kind.group`, or alone for the core group.
    pub kind: String,
    /// It may have `${..}`. By default, the namespace of the object that the rule is working on.
    pub namespace: Option<String>,
    /// It may have `${..}`.
    pub name: String,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
pub enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::More(more) => more,
        }
    }
}

/// Tells `set: null` from a rule with no `set`, so that it gets an error of its own.
fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// A `when` that was left blank is an error, and does not mean "always".
fn empty_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Option::<String>::deserialize(deserializer).map(|text| Some(text.unwrap_or_default()))
}
