//! What a CRD's schema demands of a value beyond its structure, apart from CEL rules.

use std::collections::HashMap;

use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;

use super::field::{Field, quoted};
use super::text::{Text, decoded, ip};
use crate::manifest::fields::Fields;
use crate::schema::Shape;
use crate::suggest::suggest;

/// Each pattern is compiled once.
#[derive(Default)]
pub struct Patterns(Mutex<HashMap<String, Option<Regex>>>);

impl Patterns {
    /// `None` if the pattern does not compile here. Go's syntax differs a little.
    pub fn matches(&self, pattern: &str, text: &str) -> Option<bool> {
        let mut compiled = self.0.lock();
        compiled
            .entry(pattern.into())
            .or_insert_with(|| Regex::new(pattern).ok())
            .as_ref()
            .map(|regex| regex.is_match(text))
    }
}

/// A custom resource as the server validates it: without stray nulls, and with its schema's defaults.
pub fn with_defaults(value: &Value, shape: Shape<'_>) -> Value {
    let mut value = value.clone();
    fill_defaults(&mut value, shape);
    value
}

fn fill_defaults(value: &mut Value, shape: Shape<'_>) {
    match value {
        Value::Object(map) if !shape.is_built_in() => {
            map.retain(|key, child| {
                !child.is_null() || shape.field(key).is_none_or(|inner| inner.keywords()["nullable"] == true)
            });
            for (key, schema) in shape.keywords()["properties"].entries() {
                if let Some(default) = schema.get("default").filter(|_| !map.contains_key(key)) {
                    map.insert(key.clone(), default.clone());
                }
            }
            for (key, child) in map {
                shape.field(key).inspect(|inner| fill_defaults(child, *inner));
            }
        }
        Value::Array(items) => {
            for item in items {
                shape.item().inspect(|inner| fill_defaults(item, *inner));
            }
        }
        _ => {}
    }
}

pub fn is_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

/// The name of an OpenAPI type for a message, if the value is of another.
pub fn unmet_type(value: &Value, wanted: &str) -> Option<&'static str> {
    let (is_met, name) = match wanted {
        "string" => (value.is_string(), "a string"),
        "integer" => (is_integer(value), "an integer"),
        "number" => (value.is_number(), "a number"),
        "boolean" => (value.is_boolean(), "a boolean"),
        "array" => (value.is_array(), "a list"),
        "object" => (value.is_object(), "a map"),
        _ => return None,
    };
    (!is_met).then_some(name)
}

/// Checks the keywords of one schema, but not the schemas of its fields and items.
pub fn check(field: &Field<'_>, schema: &Value, patterns: &Patterns) {
    for (keyword, demand) in schema.entries() {
        match (keyword.as_str(), field.value) {
            ("required", Value::Object(map)) => {
                for key in demand.items().iter().map(Fields::text).filter(|key| !map.contains_key(*key)) {
                    field.get(key).required();
                }
            }
            ("pattern", Value::String(text)) if patterns.matches(demand.text(), text).is_none() => {
                field.warn(format!("unchecked: Weft cannot read the pattern {}", quoted(demand.text())));
            }
            _ => _ = violation(field.value, keyword, schema, patterns).map(|message| field.error(message)),
        }
    }
}

/// For the schemas within `oneOf` and the like, which only constrain values.
fn holds(value: &Value, schema: &Value, patterns: &Patterns) -> bool {
    let holds_within = |child: Option<&Value>, schema| child.is_none_or(|child| holds(child, schema, patterns));
    schema.entries().all(|(keyword, demand)| match keyword.as_str() {
        "type" => unmet_type(value, demand.text()).is_none(),
        "required" => !value.is_object() || demand.items().iter().all(|key| value.get(key.text()).is_some()),
        "properties" => demand.entries().all(|(key, schema)| holds_within(value.get(key), schema)),
        "items" => value.items().iter().all(|item| holds(item, demand, patterns)),
        _ => violation(value, keyword, schema, patterns).is_none(),
    })
}

fn violation(value: &Value, keyword: &str, schema: &Value, patterns: &Patterns) -> Option<String> {
    let demand = &schema[keyword];
    let met = || demand.items().iter().filter(|alternative| holds(value, alternative, patterns)).count();
    let unless = |is_fine: bool, message: &dyn Fn() -> String| (!is_fine).then(message);
    let bounded = |size: usize, noun: &str| match keyword.starts_with("min") {
        true => {
            unless(size as i64 >= demand.count(), &|| format!("this has {size} {noun}, and needs at least {demand}"))
        }
        false => {
            unless(size as i64 <= demand.count(), &|| format!("this has {size} {noun}, and may have at most {demand}"))
        }
    };
    match (keyword, value) {
        ("enum", _) if !demand.items().is_empty() => {
            let is_it = |allowed: &Value| allowed == value || value.is_number() && allowed.as_f64() == value.as_f64();
            unless(demand.items().iter().any(is_it), &|| {
                let allowed: Vec<String> = demand.items().iter().map(plain).collect();
                format!(
                    "{} is not allowed here{}",
                    quoted(plain(value)),
                    suggest(&plain(value), allowed.iter().map(String::as_str))
                )
            })
        }
        ("minLength" | "maxLength", Value::String(text)) => bounded(text.chars().count(), "characters"),
        ("minItems" | "maxItems", Value::Array(items)) => bounded(items.len(), "items"),
        ("minProperties" | "maxProperties", Value::Object(map)) => bounded(map.len(), "keys"),
        ("minimum" | "maximum", Value::Number(number)) => {
            let (number, bound) = (number.as_f64()?, demand.as_f64()?);
            let (is_beyond, exclusive, side) = match keyword {
                "minimum" => (number < bound, "exclusiveMinimum", "above"),
                _ => (number > bound, "exclusiveMaximum", "below"),
            };
            let is_exclusive = schema[exclusive] == true;
            let bound_too = if is_exclusive { "" } else { "at or " };
            unless(!(is_beyond || is_exclusive && number == bound), &|| {
                format!("{number} is not {bound_too}{side} {bound}")
            })
        }
        ("multipleOf", Value::Number(number)) => {
            let remainder = number.as_i64()?.checked_rem(demand.as_i64()?)?;
            unless(remainder == 0, &|| format!("{number} is not a multiple of {demand}"))
        }
        ("pattern", Value::String(text)) => unless(patterns.matches(demand.text(), text)?, &|| {
            format!("{} does not match the pattern {}", quoted(text), quoted(demand.text()))
        }),
        ("format", Value::String(text)) => {
            unless(has_format(text, demand.text()), &|| format!("this is not in the format `{}`", demand.text()))
        }
        ("allOf", _) => {
            unless(met() == demand.items().len(), &|| "this does not meet all of its schema's `allOf`".into())
        }
        ("anyOf", _) => unless(met() > 0, &|| alternatives("at least", demand)),
        ("oneOf", _) => unless(met() == 1, &|| alternatives("exactly", demand)),
        ("not", _) => unless(!holds(value, demand, patterns), &|| format!("its schema rules out {}", quoted(demand))),
        _ => None,
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn alternatives(how_many: &str, schemas: &Value) -> String {
    let describe = |schema: &Value| match schema["required"].items() {
        [] => quoted(schema),
        keys => keys.iter().map(|key| quoted(key.text())).collect::<Vec<_>>().join(" with "),
    };
    format!("this needs {how_many} one of: {}", schemas.items().iter().map(describe).collect::<Vec<_>>().join(", "))
}

fn has_format(text: &str, format: &str) -> bool {
    match format {
        "date-time" | "datetime" => Text::Time.allows(text),
        "byte" => decoded(text).is_some(),
        "ipv4" => ip(text).is_some() && text.contains('.'),
        "ipv6" => ip(text).is_some() && text.contains(':'),
        "cidr" => Text::Cidr.allows(text),
        _ => true,
    }
}
