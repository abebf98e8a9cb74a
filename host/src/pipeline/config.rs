//! Checks a step's config against its plugin's schema.

use anyhow::{Result, anyhow};
use jsonschema::JsonType;
use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::{PatternOptions, ValidationError};
use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::limits::MAX_DEPTH;
use crate::manifest::parse_value;
pub use crate::suggest::suggest;

const MAX_SCHEMA_BYTES: usize = 1 << 20;

/// What is wrong with a config, each with a pointer into it.
pub fn problems(schema: &str, config: &Value) -> Result<Vec<(String, String)>> {
    let unusable = |reason: String| anyhow!("the plugin's config schema cannot be used: {reason}");
    if schema.len() > MAX_SCHEMA_BYTES {
        return Err(unusable("it is larger than 1 MiB".into()));
    }
    let schema = parse_value(schema, MAX_DEPTH).map_err(|error| unusable(error.to_string()))?;
    // The plugin supplies the schema, but validation runs outside the sandbox and its time limit. So use a regex engine
    // that does not backtrack.
    let options = jsonschema::options().with_pattern_options(PatternOptions::regex());
    let validator = options.build(&schema).map_err(|error| unusable(error.to_string()))?;
    Ok(validator.iter_errors(config).map(|error| describe(&error, &schema)).collect())
}

fn describe(error: &ValidationError<'_>, schema: &Value) -> (String, String) {
    let at = error.instance_path().to_string();
    let unknown = match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } => unexpected.first(),
        _ => None,
    };
    if let Some(key) = unknown {
        let parent = error.schema_path().to_string().replace("/additionalProperties", "/properties");
        let known: Vec<&str> =
            schema.pointer(&parent).into_iter().flat_map(Fields::entries).map(|(key, _)| key.as_str()).collect();
        return (
            format!("{at}/{}", crate::manifest::pointer::escape(key)),
            format!("unknown key `{key}`{}", suggest(key, known)),
        );
    }
    let is_bare = error.instance().is_number() || error.instance().is_boolean();
    let wants_text = match error.kind() {
        ValidationErrorKind::Type { kind: TypeKind::Single(wanted) } => *wanted == JsonType::String,
        ValidationErrorKind::Type { kind: TypeKind::Multiple(wanted) } => wanted.contains(JsonType::String),
        _ => false,
    };
    (at, format!("{error}{}", if is_bare && wants_text { "; put it in quotes" } else { "" }))
}
