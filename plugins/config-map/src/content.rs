//! The value of one key.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

#[derive(serde::Deserialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Binary { base64: String },
}

impl Content {
    /// How many bytes it stands for; `None` if it is not valid base64.
    pub fn size(&self) -> Option<usize> {
        let encoded = match self {
            Self::Text(text) => return Some(text.len()),
            Self::Binary { base64 } => base64,
        };
        let digits = encoded.trim_end_matches('=');
        let is_valid = encoded.len().is_multiple_of(4)
            && encoded.len() - digits.len() <= 2
            && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'));
        is_valid.then_some(digits.len() * 3 / 4)
    }
}

/// `contentMediaType` asks `configFrom` for the text of a file even if it is YAML, and `base64` for binary files.
impl JsonSchema for Content {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Content".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"],
            "contentMediaType": "text/plain",
            "properties": {"base64": {"type": "string"}},
            "required": ["base64"],
            "additionalProperties": false,
        })
    }
}
