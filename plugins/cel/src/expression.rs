//! A compiled expression, and the variables that it is evaluated with.

use cel::parser::PrattParser;

use crate::compile::Compiler;
use crate::evaluate::Scope;
use crate::tree::Node;
use crate::{CompileError, Failure, Mistake, Value};

/// The API server's limit, in characters.
const LONGEST_SOURCE: usize = 100_000;

/// An expression whose syntax, variables and functions are known to be right. Types are checked as it runs.
pub struct Expression {
    source: String,
    tree: Node,
    uses: Vec<(String, Option<String>)>,
}

impl Expression {
    /// Compiles an expression that may use these variables.
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, CompileError> {
        Self::compile_with(source, variables, "quantity")
    }

    /// Like [`Expression::compile`], but `quantity` also takes a number. A manifest may have `cpu: 2`, where the API
    /// server would show its policies `"2"`.
    pub fn compile_for_manifests(source: &str, variables: &[&str]) -> Result<Self, CompileError> {
        Self::compile_with(source, variables, "quantity@number")
    }

    /// `quantity` is the library's function that the one of that name stands for.
    fn compile_with(source: &str, variables: &[&str], quantity: &'static str) -> Result<Self, CompileError> {
        let refuse = |position, problem: &str| CompileError::at(source, position, Mistake::Syntax(problem.into()));
        if source.trim().is_empty() {
            return Err(refuse((1, 1), "the expression is empty"));
        }
        if source.chars().count() > LONGEST_SOURCE {
            return Err(refuse((1, 1), "the expression is longer than 100,000 characters"));
        }
        let parser = PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true);
        let parsed = parser.parse(source).map_err(|errors| match errors.errors.first() {
            Some(first) => refuse((first.pos.0.max(1) as usize, first.pos.1.max(1) as usize), &first.msg),
            None => refuse((1, 1), "this is not CEL"),
        })?;
        let mut compiler = Compiler::new(variables, quantity);
        match compiler.node(&parsed) {
            Ok(tree) => Ok(Self { source: source.into(), tree, uses: compiler.uses }),
            Err(mistake) => {
                // Dropping a tree that is too deep would overflow the stack.
                std::mem::forget(parsed);
                Err(CompileError::locate(source, mistake))
            }
        }
    }

    /// The text that it was compiled from.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it mentions the variable. One that it does not mention need not be set.
    pub fn uses(&self, variable: &str) -> bool {
        self.uses.iter().any(|(name, _)| name == variable)
    }

    /// For each mention of the variable, the field that it selects there, or `None` if it takes the variable whole.
    pub fn fields_of<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = Option<&'a str>> {
        self.uses.iter().filter(move |(name, _)| name == variable).map(|(_, field)| field.as_deref())
    }

    /// The error for a field that it selects from a variable, and that the caller knows not to exist.
    pub fn unknown_field(&self, variable: &str, field: &str) -> CompileError {
        CompileError::locate(&self.source, Mistake::Variable(format!("{variable}.{field}")))
    }

    /// Its value.
    pub fn evaluate(&self, variables: &Variables) -> Result<Value, Failure> {
        Scope::new(variables).evaluate(&self.tree)
    }

    /// Its value, which has to be a bool.
    pub fn test(&self, variables: &Variables) -> Result<bool, Failure> {
        match self.evaluate(variables)? {
            Value::Bool(answer) => Ok(answer),
            Value::Optional(_) => Err(Failure::error("gives an optional, not a bool; add `.orValue(false)`")),
            other => Err(Failure::Error(format!("gives a value of type {}, not a bool", other.type_name()))),
        }
    }
}

/// The values of variables. Cloning it copies no data.
#[derive(Clone, Default)]
pub struct Variables(Vec<(&'static str, Value)>);

impl Variables {
    /// Gives a variable a value, in place of any that it had.
    pub fn set(&mut self, name: &'static str, value: Value) {
        self.0.retain(|(other, _)| *other != name);
        self.0.push((name, value));
    }

    /// As [`Variables::set`], for chaining.
    pub fn with(mut self, name: &'static str, value: Value) -> Self {
        self.set(name, value);
        self
    }

    /// The variable's value, if it is set.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }
}
