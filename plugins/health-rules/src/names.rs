//! Finds misspelt variables and functions before an expression runs. At run time a missing key or a `||` can hide them.

use std::fmt;
use std::sync::Arc;

use cel::common::ast::{CallExpr, EntryExpr, Expr};
use cel::{Context, Env, IdedExpr};

pub enum Unknown {
    Variable(String),
    Function(String),
    Type(String),
}

impl Unknown {
    /// The line and column, from 1, at which the name first stands as a whole word. The parser keeps no positions.
    pub fn position_in(&self, source: &str) -> (isize, isize) {
        let (Self::Variable(name) | Self::Function(name) | Self::Type(name)) = self;
        let is_in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '\'' | '"');
        let is_use = |(start, _): &(usize, &str)| {
            let (before, after) = (&source[..*start], &source[start + name.len()..]);
            let fits = match self {
                Self::Function(_) => after.trim_start().starts_with('('),
                Self::Variable(_) | Self::Type(_) => !before.ends_with('.'),
            };
            fits && !before.ends_with(is_in_word) && !after.starts_with(is_in_word)
        };
        let start = source.match_indices(name.as_str()).find(is_use).map_or(0, |(start, _)| start);
        let advance = |(line, column), letter| if letter == '\n' { (line + 1, 1) } else { (line, column + 1) };
        source[..start].chars().fold((1, 1), advance)
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "unknown variable `{name}`; the object is `self`, and text needs quotes"),
            Self::Function(name) => write!(f, "unknown function `{name}`, or a macro with the wrong arguments"),
            Self::Type(name) => write!(f, "unknown type `{name}`"),
        }
    }
}

pub fn check(tree: &IdedExpr, env: &Arc<Env>) -> Result<(), Unknown> {
    Scope { env, variables: vec!["self"] }.visit(tree)
}

struct Scope<'a> {
    env: &'a Arc<Env>,
    variables: Vec<&'a str>,
}

impl<'a> Scope<'a> {
    fn visit(&mut self, node: &'a IdedExpr) -> Result<(), Unknown> {
        match &node.expr {
            Expr::Unspecified | Expr::Literal(_) => Ok(()),
            Expr::Ident(name) if self.variables.contains(&name.as_str()) => Ok(()),
            // The name of a type, as in `type(x) == string`, needs no variable.
            Expr::Ident(_) if Context::with_env(self.env.clone()).resolve(node).is_ok() => Ok(()),
            Expr::Ident(name) => Err(Unknown::Variable(name.clone())),
            Expr::Struct(message) => Err(Unknown::Type(message.type_name.clone())),
            Expr::Select(select) => self.visit(&select.operand),
            Expr::Call(call) => self.visit_call(call),
            Expr::List(list) => list.elements.iter().try_for_each(|element| self.visit(element)),
            Expr::Map(map) => map.entries.iter().try_for_each(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => self.visit(&entry.key).and_then(|()| self.visit(&entry.value)),
                EntryExpr::StructField(field) => self.visit(&field.value),
            }),
            Expr::Comprehension(looping) => {
                self.visit(&looping.iter_range)?;
                self.visit(&looping.accu_init)?;
                let outer = self.variables.len();
                self.variables.extend([looping.iter_var.as_str(), looping.accu_var.as_str()]);
                let body = [&looping.loop_cond, &looping.loop_step, &looping.result];
                body.into_iter().try_for_each(|part| self.visit(part))?;
                self.variables.truncate(outer);
                Ok(())
            }
        }
    }

    fn visit_call(&mut self, call: &'a CallExpr) -> Result<(), Unknown> {
        let name = &call.func_name;
        let is_namespaced = call.target.as_ref().is_some_and(|target| {
            matches!(&target.expr, Expr::Ident(space) if self.env.function(&format!("{space}.{name}")).is_some())
        });
        if !is_namespaced {
            call.target.iter().try_for_each(|target| self.visit(target))?;
            let is_operator = name.contains('@') || !name.contains(char::is_alphabetic);
            if !is_operator && self.env.function(name).is_none() {
                return Err(Unknown::Function(name.clone()));
            }
        }
        call.args.iter().try_for_each(|argument| self.visit(argument))
    }
}
