//! A custom resource as its CRD's rules see it: typed by the schema.

use std::borrow::Cow;

use weft_cel::{List, Map, Value};
use weft_sdk::Value as Json;

use super::{field_schema, list_keys};

const RESERVED_WORDS: [&str; 21] = [
    "true",
    "false",
    "null",
    "in",
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];

pub fn typed(json: &Json, schema: &Json) -> Value {
    match json {
        Json::Number(number) if schema["type"] == "number" => number.as_f64().map_or(Value::Null, Value::Double),
        Json::Number(number) if schema["type"] == "integer" => match number.as_f64() {
            Some(real) if number.is_f64() && real.fract() == 0.0 => Value::Int(real as i64),
            _ => Value::from_json(json),
        },
        Json::String(text) => formatted(text, schema["format"].as_str().filter(|_| schema["type"] == "string")),
        Json::Array(items) => {
            let items = items.iter().map(|item| typed(item, &schema["items"]));
            match schema["x-kubernetes-list-type"].as_str() {
                Some("set" | "map") => {
                    List::unordered(items.collect(), list_keys(schema).map(|key| escape(key).into()).collect()).into()
                }
                _ => items.collect(),
            }
        }
        Json::Object(fields) => {
            let is_object = schema.get("properties").is_some();
            let mut map = Map::default();
            for (key, field) in fields.iter().filter(|(_, field)| !(is_object && field.is_null())) {
                let value =
                    field_schema(schema, key).map_or_else(|| Value::from_json(field), |schema| typed(field, schema));
                // A reserved word can be used as it is, or escaped.
                if is_object && RESERVED_WORDS.contains(&key.as_str()) {
                    map.insert(&format!("__{key}__"), value.clone());
                }
                map.insert(&if is_object { escape(key) } else { key.into() }, value);
            }
            map.into()
        }
        _ => Value::from_json(json),
    }
}

/// A property's name as an expression spells it.
fn escape(name: &str) -> Cow<'_, str> {
    if !name.contains(['.', '-', '/']) && !name.contains("__") {
        return name.into();
    }
    name.replace("__", "__underscores__")
        .replace('.', "__dot__")
        .replace('-', "__dash__")
        .replace('/', "__slash__")
        .into()
}

fn formatted(text: &str, format: Option<&str>) -> Value {
    let value = match format {
        Some("duration") => Value::from_duration(text).or_else(|| days(text)),
        Some("date") => Value::from_timestamp(&format!("{text}T00:00:00Z")),
        Some("date-time") => Value::from_timestamp(text),
        Some("byte") => Value::from_base64(&text.replace('-', "+").replace('_', "/")).ok(),
        _ => return text.into(),
    };
    // The API server reads more spellings than the usual ones.
    value.unwrap_or_else(|| {
        Value::unknown(format!("a value is not in the usual form of a `{}`", format.unwrap_or_default()))
    })
}

/// A duration in days or weeks, which Go does not have.
fn days(text: &str) -> Option<Value> {
    let (count, hours) =
        text.strip_suffix('d').map(|count| (count, 24)).or(text.strip_suffix('w').map(|count| (count, 168)))?;
    Value::from_duration(&format!("{}h", u64::from(count.parse::<u32>().ok()?) * hours))
}
