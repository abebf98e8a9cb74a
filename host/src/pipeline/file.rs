//! `pipeline.yaml`.

use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::select::Select;
use crate::plugin::Allow;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PipelineFile {
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    #[serde(rename = "kind")]
    _kind: Kind,
    /// Other tools want every document to have a name.
    #[serde(rename = "metadata")]
    _metadata: Option<Value>,
    pub without: Option<Vec<String>>,
    pub steps: Option<Vec<StepSpec>>,
}

#[derive(Deserialize)]
enum ApiVersion {
    #[serde(rename = "weft.dev/v1")]
    V1,
}

#[derive(Deserialize)]
enum Kind {
    Pipeline,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a step such as `plugin: labels`")]
pub struct StepSpec {
    pub plugin: String,
    pub name: Option<String>,
    pub config: Option<Value>,
    #[serde(default, deserialize_with = "sha256")]
    pub sha256: Option<String>,
    pub select: Option<Select>,
    pub allow: Option<Allow>,
    #[serde(default, deserialize_with = "duration")]
    pub timeout: Option<Duration>,
    #[serde(default, deserialize_with = "byte_count")]
    pub memory: Option<usize>,
    #[serde(rename = "final")]
    pub is_final: Option<bool>,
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

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    parsed(deserializer, "a time such as `30s` or `2m`", |text| {
        humantime::parse_duration(text).ok().filter(|time| !time.is_zero())
    })
}

fn byte_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    const UNITS: [(&str, f64); 6] =
        [("Ki", 1024.0), ("Mi", 1048576.0), ("Gi", 1073741824.0), ("k", 1e3), ("M", 1e6), ("G", 1e9)];
    parsed(deserializer, "a size such as `256Mi` or `1Gi`", |text| {
        let (number, unit) = UNITS.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))?;
        number
            .parse::<f64>()
            .ok()
            .map(|number| number * unit)
            .filter(|bytes| bytes.is_finite() && *bytes >= 1.0)
            .map(|bytes| bytes as usize)
    })
}
