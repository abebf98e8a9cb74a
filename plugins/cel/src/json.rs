//! Values from and to JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use crate::{Failure, Map, Value};

impl Value {
    /// As in Kubernetes' CEL, a whole number is an `int`, and a field that is null is absent.
    pub fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(int), _) => Self::Int(int),
                (None, Some(large)) => Self::Uint(large),
                (None, None) => number.as_f64().map_or(Self::Null, Self::Double),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => items.iter().map(Self::from_json).collect(),
            Json::Object(fields) => {
                let present = fields.iter().filter(|(_, value)| !value.is_null());
                present.map(|(key, value)| (key.as_str(), Self::from_json(value))).collect::<Map>().into()
            }
        }
    }

    /// Keys are sorted. An optional is its value or null, bytes are base64, and a quantity, a time and their
    /// like are their text.
    pub fn to_json(&self) -> Result<Json, Failure> {
        Ok(match self {
            Self::Null | Self::Optional(None) => Json::Null,
            Self::Optional(Some(value)) => value.to_json()?,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) => (*number).into(),
            Self::Uint(number) => (*number).into(),
            Self::Double(number) if number.is_finite() => (*number).into(),
            Self::Double(number) => return Err(Failure::Error(format!("JSON has no number {number}"))),
            Self::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
            Self::List(list) => list.iter().map(Self::to_json).collect::<Result<_, _>>()?,
            Self::Map(map) => {
                let fields = map.entries()?.iter().map(|(key, value)| Ok((key.to_text()?, value.to_json()?)));
                Json::Object(fields.collect::<Result<_, Failure>>()?)
            }
            other => other.to_text()?.into(),
        })
    }
}
