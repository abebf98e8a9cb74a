//! A value of the config, in whose strings and keys `${..}` stands for an expression.

use weft_cel::Value as Cel;
use weft_sdk::serde_json::Map;
use weft_sdk::{Result, Value};

use crate::expression::{Bindings, Expression};
use crate::mistake::Mistake;
use crate::path::type_name;
use crate::text::{self, Piece};
use crate::variables::Names;

/// A string that starts like this is an expression whose `${` was forgotten.
const BARE_EXPRESSIONS: [&str; 5] = ["self.", "self[", "object.metadata.", "object.spec.", "podSpec."];

pub enum Template {
    Constant(Value),
    /// A string that is one `${..}`. Its value may have any type.
    Typed(Expression),
    Text(Text),
    List(Vec<Template>),
    Map(Vec<(Text, Template)>),
}

/// A string that stays a string.
pub struct Text(Vec<Part>);

enum Part {
    Plain(String),
    Computed(Expression),
}

impl Template {
    pub fn compile(key: &str, value: &Value, names: &Names) -> Result<Self> {
        Ok(match value {
            Value::String(text) if BARE_EXPRESSIONS.iter().any(|start| text.starts_with(start)) => {
                let problem = "this would be plain text; write an expression as `${..}`, or such text as `${'..'}`";
                return Err(Mistake::new(0, problem).describe(key, text).into());
            }
            Value::String(text) => match <[Part; 1]>::try_from(Text::compile(key, text, names)?.0) {
                Ok([Part::Computed(expression)]) => Self::Typed(expression),
                Ok([Part::Plain(plain)]) => Self::Constant(plain.into()),
                Err(parts) => Self::Text(Text(parts)),
            },
            Value::Array(items) if !items.is_empty() => {
                let item = |(index, item)| Self::compile(&format!("{key}[{index}]"), item, names);
                Self::List(items.iter().enumerate().map(item).collect::<Result<_>>()?)
            }
            Value::Object(map) if !map.is_empty() => {
                let entry = |(name, value): (&String, _)| {
                    let key = format!("{key}.{name}");
                    Ok((Text::compile(&key, name, names)?, Self::compile(&key, value, names)?))
                };
                Self::Map(map.iter().map(entry).collect::<Result<_>>()?)
            }
            _ => Self::Constant(value.clone()),
        })
    }

    pub fn expressions(&self) -> Vec<&Expression> {
        match self {
            Self::Constant(_) => Vec::new(),
            Self::Typed(expression) => vec![expression],
            Self::Text(text) => text.expressions(),
            Self::List(items) => items.iter().flat_map(Self::expressions).collect(),
            Self::Map(entries) => {
                entries.iter().flat_map(|(key, value)| [key.expressions(), value.expressions()].concat()).collect()
            }
        }
    }

    /// `None` for an optional with no value. That is left out of its map or list, and so is a map or a list which
    /// then has nothing in it.
    pub fn evaluate(&self, bindings: &dyn Bindings) -> Result<Option<Value>> {
        Ok(match self {
            Self::Constant(value) => Some(value.clone()),
            Self::Typed(expression) => match expression.evaluate(bindings)? {
                Cel::Optional(None) => None,
                value => Some(value.to_json().map_err(|failure| expression.fail(failure))?),
            },
            Self::Text(text) => Some(text.evaluate(bindings)?.into()),
            Self::List(items) => {
                let items = items.iter().filter_map(|item| item.evaluate(bindings).transpose());
                let items: Vec<Value> = items.collect::<Result<_>>()?;
                (!items.is_empty()).then(|| items.into())
            }
            Self::Map(entries) => {
                let mut map = Map::new();
                for (key, value) in entries {
                    let Some(value) = value.evaluate(bindings)? else { continue };
                    let key = key.evaluate(bindings)?;
                    if map.insert(key.clone(), value).is_some() {
                        return Err(format!("two keys of one map come out as `{key}`").into());
                    }
                }
                (!map.is_empty()).then(|| map.into())
            }
        })
    }

    /// The value for other expressions, in which a quantity or an optional stays one.
    pub fn evaluate_for_cel(&self, bindings: &dyn Bindings) -> Result<Cel> {
        match self {
            Self::Typed(expression) => expression.evaluate(bindings),
            _ => Ok(self.evaluate(bindings)?.as_ref().map_or(Cel::Optional(None), Cel::from_json)),
        }
    }
}

impl Text {
    pub fn compile(key: &str, text: &str, names: &Names) -> Result<Self> {
        let pieces = text::split(text).map_err(|mistake| mistake.describe(key, text))?;
        let part = |piece| match piece {
            Piece::Plain(plain) => Ok(Part::Plain(plain)),
            Piece::Expression(within) => Expression::compile(key, text, within, names).map(Part::Computed),
        };
        pieces.into_iter().map(part).collect::<Result<_>>().map(Self)
    }

    pub fn expressions(&self) -> Vec<&Expression> {
        let computed = self.0.iter().filter_map(|part| match part {
            Part::Plain(_) => None,
            Part::Computed(expression) => Some(expression),
        });
        computed.collect()
    }

    /// Text for an object. Only a string, a number or a bool can be part of it.
    pub fn evaluate(&self, bindings: &dyn Bindings) -> Result<String> {
        self.join(bindings, |value| match value {
            Value::Null => Err("it has no value to put in the text".into()),
            Value::Array(_) | Value::Object(_) => {
                Err(format!("it gives {}, which cannot be put in text", type_name(value)))
            }
            _ => Ok(value.to_string()),
        })
    }

    /// Text for people, in which any value can stand as JSON.
    pub fn message(&self, bindings: &dyn Bindings) -> Result<String> {
        self.join(bindings, |value| Ok(value.to_string()))
    }

    fn join(&self, bindings: &dyn Bindings, show: impl Fn(&Value) -> Result<String, String>) -> Result<String> {
        let shown = self.0.iter().map(|part| match part {
            Part::Plain(plain) => Ok(plain.clone()),
            Part::Computed(expression) => match expression.evaluate(bindings)?.to_json() {
                Ok(Value::String(text)) => Ok(text),
                Ok(other) => show(&other).map_err(|problem| expression.fail(problem)),
                Err(failure) => Err(expression.fail(failure)),
            },
        });
        shown.collect()
    }
}
