//! One CEL expression that asks a yes-or-no question about `self`.

use std::fmt;

use weft_cel::{Failure, Missing, Mistake, Value, Variables};
use weft_sdk::Result;

use crate::summary::one_line;

pub struct Expression {
    /// Where it is in the config: `rules[0].ready`.
    place: String,
    compiled: weft_cel::Expression,
}

pub enum Answer {
    Yes,
    No,
    /// The object lacks a key or a list item that the expression reads, and this names it.
    Missing(String),
}

impl Expression {
    pub fn compile(place: String, source: &str) -> Result<Self> {
        if source.trim().is_empty() {
            return Err(format!("{place} is empty").into());
        }
        let compiled = weft_cel::Expression::compile(source, &["self"]).map_err(|error| match error.mistake {
            Mistake::Variable(_) => format!("{place}, {error}; the object is `self`, and text needs quotes"),
            _ => format!("{place}, {error}"),
        })?;
        Ok(Self { place, compiled })
    }

    pub fn ask(&self, variables: &Variables) -> Result<Answer> {
        match self.compiled.evaluate(variables) {
            Ok(Value::Bool(true)) => Ok(Answer::Yes),
            Ok(Value::Bool(false)) => Ok(Answer::No),
            Ok(Value::Optional(_)) => {
                Err(format!("{self} gives an optional, not a bool; add `.orValue(false)`").into())
            }
            Ok(other) => Err(format!("{self} gives a value of type {}, not a bool", other.type_name()).into()),
            Err(Failure::Missing(Missing::Key(key))) => Ok(Answer::Missing(format!("key `{key}`"))),
            Err(Failure::Missing(Missing::Item(index))) => Ok(Answer::Missing(format!("list item {index}"))),
            Err(failure) => Err(format!("{self} cannot be evaluated: {}", one_line(&failure.to_string())).into()),
        }
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.place, one_line(self.compiled.source()))
    }
}
