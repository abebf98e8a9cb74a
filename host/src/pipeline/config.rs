//! A step's config: checking it against its plugin's schema, and keeping its Secrets out of sight.

use anyhow::{Result, anyhow};
use jsonschema::JsonType;
use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::{PatternOptions, ValidationError};
use serde_json::Value;

use super::Step;
use crate::error::Error;
use crate::manifest::fields::Fields;
use crate::manifest::limits::MAX_DEPTH;
use crate::manifest::{FieldChange, FieldPath, parse_value, secret};
use crate::plugin::Description;
use crate::redact::is_secret;
use crate::report::Reporter;
use crate::suggest::suggest;

const MAX_SCHEMA_BYTES: usize = 1 << 20;

impl Step {
    /// The schema that the plugin describes itself with, or null. The plugin is not configured.
    pub(super) async fn config_schema(&self, reporter: &Reporter) -> Result<Value> {
        let mut described = None;
        let stop = |description: Description| {
            described = Some(description.config_schema);
            Err(anyhow!("only the description is wanted"))
        };
        let (plugin, muted) = (self.load(reporter).await?, reporter.muted());
        let answer = plugin.configure(&self.name, &Value::Null, stop, self.limits, &muted).await;
        if let (Err(error), None) = (answer, &described) {
            return Err(self.blame("/plugin", &error));
        }
        // A schema that cannot be used is reported when the config is checked against it.
        let schema = described.flatten().filter(|schema| schema.len() <= MAX_SCHEMA_BYTES);
        Ok(schema.and_then(|schema| parse_value(&schema, MAX_DEPTH).ok()).unwrap_or_default())
    }

    /// An error that shows the line on which a part of the config is written, in whichever file that is.
    pub(super) fn blame_config(&self, at: &str, error: &anyhow::Error) -> anyhow::Error {
        let Some(source) = self.config_sources.iter().rfind(|source| source.sets(at)) else {
            return self.blame(&format!("/config{at}"), error);
        };
        match source.document_at(at) {
            Some((origin, at)) => origin.error_at(&at, Error::of(error).within(format!("step `{}`", self.name))),
            None => self.blame(&source.field, error),
        }
    }

    /// Has the values of the Secrets in its config masked, such as a policy's params.
    pub(super) fn learn_secrets(&self, reporter: &Reporter) {
        let mut waiting = vec![&self.config];
        while let Some(value) = waiting.pop() {
            reporter.learn_secrets(value);
            waiting.extend(value.items().iter().chain(value.entries().map(|(_, child)| child)));
        }
    }

    /// Its config, with the values of Secrets masked however short they are.
    pub fn shown_config(&self, reporter: &Reporter) -> Value {
        let mut config = self.config.clone();
        mask_secrets(&mut config);
        reporter.redact_value(&mut config);
        config
    }
}

fn mask_secrets(value: &mut Value) {
    if is_secret(value) {
        let mut whole = FieldChange { path: FieldPath::default(), old: None, new: Some(value.take()) };
        secret::mask(&mut whole);
        *value = whole.new.unwrap_or_default();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(mask_secrets),
        Value::Object(map) => map.values_mut().for_each(mask_secrets),
        _ => {}
    }
}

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
