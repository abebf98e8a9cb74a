//! One CEL expression that asks a yes-or-no question about `self`.

use std::fmt;
use std::sync::Arc;

use cel::parser::PrattParser;
use cel::{Context, Env, ExecutionError, IdedExpr, Value};
use weft_sdk::{Error, Result};

use crate::names;
use crate::summary::one_line;

/// The standard functions and the string extensions.
pub fn environment() -> Result<Arc<Env>> {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).map_err(|error| error.to_string())?;
    Ok(Arc::new(env))
}

pub struct Expression<'a> {
    /// Where it is in the config: `rules[0].ready`.
    place: String,
    source: &'a str,
    tree: IdedExpr,
}

pub enum Answer {
    Yes,
    No,
    /// The object lacks a key or a list item that the expression reads, and this names it.
    Missing(String),
}

impl<'a> Expression<'a> {
    pub fn compile(place: String, source: &'a str, env: &Arc<Env>) -> Result<Self> {
        let refuse = |(line, column): (isize, isize), problem: &str| {
            let line = if source.trim_end().contains('\n') { format!("line {line}, ") } else { String::new() };
            Error::Other(format!("{place}, {line}column {column}: {problem}"))
        };
        if source.trim().is_empty() {
            return Err(format!("{place} is empty").into());
        }
        let tree = PrattParser::new().enable_optional_syntax(true).parse(source).map_err(|errors| {
            match errors.errors.first() {
                Some(first) => refuse(first.pos, &first.msg),
                None => format!("{place} is not CEL").into(),
            }
        })?;
        names::check(&tree, env).map_err(|unknown| refuse(unknown.position_in(source), &unknown.to_string()))?;
        Ok(Self { place, source, tree })
    }

    pub fn ask(&self, context: &Context) -> Result<Answer> {
        match context.resolve(&self.tree) {
            Ok(Value::Bool(true)) => Ok(Answer::Yes),
            Ok(Value::Bool(false)) => Ok(Answer::No),
            Ok(Value::Opaque(_)) => Err(format!("{self} gives an optional, not a bool; add `.orValue(false)`").into()),
            Ok(other) => Err(format!("{self} gives a value of type {}, not a bool", other.type_of()).into()),
            Err(ExecutionError::NoSuchKey(key)) => Ok(Answer::Missing(format!("key `{key}`"))),
            Err(ExecutionError::IndexOutOfBounds(Value::Int(index @ 0..))) => {
                Ok(Answer::Missing(format!("list item {index}")))
            }
            Err(error) => Err(format!("{self} cannot be evaluated: {}", one_line(&error.to_string())).into()),
        }
    }
}

impl fmt::Display for Expression<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.place, one_line(self.source))
    }
}
