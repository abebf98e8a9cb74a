//! `pipeline.yaml`.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::select::Select;
use crate::plugin::Allow;

/// The steps of a plugin directory.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "pipeline.yaml")]
pub struct PipelineFile {
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    #[serde(rename = "kind")]
    _kind: Kind,
    /// Ignored. Other tools want every document to have a name.
    #[serde(rename = "metadata")]
    _metadata: Option<Value>,
    /// Other plugin directories, whose steps run before these. Each is a path from this directory.
    pub include: Option<Vec<String>>,
    /// The standard steps to leave out. With several directories, each of them has to name a step here.
    pub without: Option<Vec<String>>,
    /// The steps, in the order that they run.
    pub steps: Option<Vec<StepSpec>>,
}

#[derive(Deserialize, JsonSchema)]
pub enum ApiVersion {
    #[serde(rename = "weft.dev/v1")]
    V1,
}

#[derive(Deserialize, JsonSchema)]
enum Kind {
    Pipeline,
}

/// A plugin with its config and grants.
#[derive(Default, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a step such as `plugin: labels`")]
pub struct StepSpec {
    /// A built-in, a plugin of this directory, a path such as `./mine.wasm`, or `oci://host/repository:tag`.
    pub plugin: String,
    /// The step's name in messages. It is needed only when a plugin runs twice.
    pub name: Option<String>,
    /// The plugin's own settings.
    pub config: Option<Value>,
    /// Keys of the config that come from files: for each key, a file or a folder. A key that starts with `/` is a JSON pointer into the config.
    #[serde(rename = "configFrom")]
    pub config_from: Option<IndexMap<String, String>>,
    /// Refuses a plugin with any other bytes.
    #[serde(default, deserialize_with = "sha256")]
    pub sha256: Option<String>,
    /// Refuses a plugin from a registry unless one of these keys has signed it.
    #[serde(default, deserialize_with = "not_null")]
    pub verify: Option<Verify>,
    /// The objects that it works on. By default, all.
    pub select: Option<Select>,
    /// The objects that it leaves out, although `select` matches them.
    pub exclude: Option<Select>,
    pub allow: Option<Allow>,
    /// How long it may run: `30s` by default.
    #[serde(default, deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
    /// How much memory it may use: `256Mi` by default.
    #[serde(default, deserialize_with = "byte_count")]
    #[schemars(with = "Option<String>")]
    pub memory: Option<usize>,
    /// Runs it last and read-only, on the finished objects.
    #[serde(rename = "final")]
    pub is_final: Option<bool>,
    /// Runs it after the ordinary steps, and again at each write, rollback and repair of drift.
    #[serde(rename = "live")]
    pub is_live: Option<bool>,
}

/// Whose cosign signature is needed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// Public keys in PEM. In a pipeline.yaml, one may be the path of such a file.
    #[schemars(length(min = 1))]
    pub keys: Vec<String>,
}

/// A `verify:` whose keys were lost must not turn the check off.
fn not_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Verify>, D::Error> {
    Option::deserialize(deserializer)?.map(Some).ok_or_else(|| D::Error::custom("`verify` needs `keys`"))
}

/// Parses a scalar as text, so that `timeout: 30` is told what it lacks and not that it is a number.
fn parsed<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    expected: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    parse(&text).map(Some).ok_or_else(|| D::Error::custom(format!("`{text}` is not {expected}")))
}

fn sha256<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    parsed(deserializer, "64 hexadecimal digits", |text| {
        let digits = text.strip_prefix("sha256:").unwrap_or(text);
        (digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| digits.to_ascii_lowercase())
    })
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parsed(deserializer, "a time such as `30s` or `2m`", |text| {
        humantime::parse_duration(text).ok().filter(|time| !time.is_zero())
    })
}

pub fn byte_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    parsed(deserializer, "a size such as `256Mi` or `1Gi`", parse_byte_count)
}

pub fn parse_byte_count(text: &str) -> Option<usize> {
    const UNITS: [(&str, f64); 6] =
        [("Ki", 1024.0), ("Mi", 1048576.0), ("Gi", 1073741824.0), ("k", 1e3), ("M", 1e6), ("G", 1e9)];
    let (number, unit) = UNITS.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))?;
    let bytes = number.parse::<f64>().ok()? * unit;
    (bytes.is_finite() && bytes >= 1.0).then_some(bytes as usize)
}
