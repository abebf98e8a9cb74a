//! One CEL expression of the config, with the variables that it needs.

use std::collections::BTreeSet;
use std::ops::Range;

use weft_cel::{Failure, Missing, Value as Cel, Variables};
use weft_sdk::Result;

use crate::mentions::{self, Fields, Use};
use crate::mistake::{Mistake, check_kind};
use crate::variables::{BuiltIn, Names, Variable};

/// How much of an expression a message quotes, in characters.
const QUOTED: usize = 80;

pub struct Expression {
    /// Its key in the config: `when`, or `set.limits.memory`.
    key: String,
    compiled: weft_cel::Expression,
    pub needs: Vec<Need>,
}

pub struct Need {
    pub name: &'static str,
    pub variable: Variable,
    pub fields: Fields,
    pub used: Use,
}

/// Gives a variable's value, or the reason why it has none.
pub trait Bindings {
    fn value_of(&self, need: &Need) -> Result<Cel>;
}

impl Expression {
    /// Compiles the bytes `within` a config value, so that a mistake's column counts from the start of that value.
    pub fn compile(key: &str, text: &str, within: Range<usize>, names: &Names) -> Result<Self> {
        let source = &text[within.clone()];
        let refuse = |offset: usize, problem: String| Mistake::new(within.start + offset, problem).describe(key, text);
        let compiled = weft_cel::Expression::compile_for_manifests(source, &names.all()).map_err(|error| {
            let advice = match &error.mistake {
                weft_cel::Mistake::Variable(name) => names.advice_for(name),
                _ if source.trim_start().starts_with("${") => "; this is CEL already, so drop the `${` and `}`".into(),
                _ => String::new(),
            };
            refuse(offset_of(source, error.line, error.column), format!("{}{advice}", error.mistake))
        })?;
        let mentions = mentions::of(source).ok_or_else(|| refuse(0, "this is not CEL".into()))?;
        let mut needs = Vec::new();
        for (name, variable) in names.visible().filter(|(name, _)| compiled.uses(name)) {
            let own = || mentions.iter().filter(|mention| mention.variable == name);
            let fields: Option<BTreeSet<String>> = own().map(|mention| mention.field.clone()).collect();
            let fields = fields.map_or(Fields::All, Fields::Only);
            if let Variable::BuiltIn(built_in) = variable {
                check(built_in, &fields).map_err(|problem| refuse(source.find(name).unwrap_or(0), problem))?;
            }
            let used = own().map(|mention| mention.used).max().unwrap_or(Use::Computes);
            needs.push(Need { name, variable, fields, used });
        }
        Ok(Self { key: key.into(), compiled, needs })
    }

    pub fn evaluate(&self, bindings: &dyn Bindings) -> Result<Cel> {
        self.compiled.evaluate(&self.variables(bindings)).map_err(|failure| self.explain(&failure))
    }

    pub fn test(&self, bindings: &dyn Bindings) -> Result<bool> {
        self.compiled.test(&self.variables(bindings)).map_err(|failure| self.explain(&failure))
    }

    /// An error that quotes the expression.
    pub fn fail(&self, problem: impl std::fmt::Display) -> weft_sdk::Error {
        let source = self.compiled.source().split_whitespace().collect::<Vec<_>>().join(" ");
        let mut quoted: String = source.chars().take(QUOTED).collect();
        if quoted.len() < source.len() {
            quoted += "...";
        }
        format!("`{}` fails in `{quoted}`: {problem}", self.key).into()
    }

    fn explain(&self, failure: &Failure) -> weft_sdk::Error {
        match failure {
            Failure::Missing(Missing::Key(_)) => {
                self.fail(format!("{failure}; test for it with `has(..)`, or read it with `.?`"))
            }
            _ => self.fail(failure),
        }
    }

    /// A variable that has no value fails the expression only if the expression comes to read it.
    fn variables(&self, bindings: &dyn Bindings) -> Variables {
        self.needs.iter().fold(Variables::default(), |variables, need| {
            let value = bindings.value_of(need).unwrap_or_else(|error| Failure::Error(error.to_string()).into());
            variables.with(need.name, value)
        })
    }
}

/// Checks the fields of those variables whose fields are known in advance.
fn check(variable: BuiltIn, fields: &Fields) -> Result<(), String> {
    match (variable, fields) {
        (BuiltIn::Inputs, Fields::All) => {
            Err("a kind must follow `inputs`, as in `inputs.ConfigMap` or `inputs['Deployment.apps']`".into())
        }
        (BuiltIn::Inputs, Fields::Only(kinds)) => kinds.iter().try_for_each(|kind| check_kind(kind)),
        (_, Fields::Only(named)) => {
            let Some(known) = variable.fields() else { return Ok(()) };
            match named.iter().find(|field| !known.contains(&field.as_str())) {
                Some(unknown) => Err(format!("unknown field `{unknown}`; expected one of `{}`", known.join("`, `"))),
                None => Ok(()),
            }
        }
        (_, Fields::All) => Ok(()),
    }
}

/// The byte at a line and a column, which count from 1.
fn offset_of(source: &str, line: usize, column: usize) -> usize {
    let start: usize = source.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    start + source[start..].chars().take(column.saturating_sub(1)).map(char::len_utf8).sum::<usize>()
}
