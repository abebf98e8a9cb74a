//! Evaluates a tree.

use crate::failure::Outcome;
use crate::operators::no_overload;
use crate::tree::{Item, Node};
use crate::{Failure, Map, Missing, Value, Variables};

pub struct Scope<'a> {
    variables: &'a Variables,
    locals: Vec<Value>,
}

impl<'a> Scope<'a> {
    pub fn new(variables: &'a Variables) -> Self {
        Self { variables, locals: Vec::new() }
    }

    pub fn evaluate(&mut self, node: &Node) -> Outcome {
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Variable(name) => match self.variables.get(name) {
                Some(value) => value.read(),
                None => Err(Failure::Error(format!("no such attribute(s): {name}"))),
            },
            Node::Local(place) => self.locals[*place].read(),
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries),
            Node::Index { of, key, is_optional } => self.index(of, key, *is_optional),
            Node::Has { of, key } => has(&self.evaluate(of)?, key).map(Value::Bool),
            Node::Logic { decisive, operands } => {
                let mut verdict = Verdict::new(*decisive);
                let is_decided = operands.iter().any(|operand| verdict.is_decided_by(self.test(operand)));
                verdict.finish(is_decided)
            }
            Node::Conditional(parts) => {
                let [test, then, otherwise] = &**parts;
                let branch = if self.test(test)? { then } else { otherwise };
                self.evaluate(branch)
            }
            Node::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| self.evaluate(argument));
                function.call(&arguments.collect::<Outcome<Vec<_>>>()?)
            }
            Node::Fallback { unwraps, operands } => match self.evaluate(&operands[0])? {
                Value::Optional(None) => self.evaluate(&operands[1]),
                Value::Optional(Some(value)) if *unwraps => value.read(),
                // As on the API server, a value that is no optional counts as present.
                present => Ok(present),
            },
            Node::MapOptional { wraps, operands } => match self.evaluate(&operands[0])? {
                Value::Optional(Some(value)) => {
                    let mapped = self.with(&[value.read()?], |scope| scope.evaluate(&operands[1]))?;
                    Ok(if *wraps { Value::optional(Some(mapped)) } else { mapped })
                }
                none @ Value::Optional(None) => Ok(none),
                _ => Err(no_overload()),
            },
            Node::Bind(parts) => {
                // A failure counts only if the body reads the value.
                let value = self.evaluate(&parts[0]).unwrap_or_else(Value::from);
                self.with(&[value], |scope| scope.evaluate(&parts[1]))
            }
            Node::Loop(looping) => looping.run(self),
        }
    }

    pub fn test(&mut self, node: &Node) -> Outcome<bool> {
        self.evaluate(node)?.as_bool().ok_or_else(no_overload)
    }

    pub fn with<T>(&mut self, locals: &[Value], body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.locals.len();
        self.locals.extend_from_slice(locals);
        let result = body(self);
        self.locals.truncate(outer);
        result
    }

    fn item(&mut self, item: &Item) -> Outcome<Option<Value>> {
        match self.evaluate(&item.value)? {
            value if !item.is_optional => Ok(Some(value)),
            Value::Optional(value) => Ok(value.as_deref().cloned()),
            other => Err(Failure::Error(format!("an entry with `?` needs an optional, not {}", other.type_name()))),
        }
    }

    fn list(&mut self, items: &[Item]) -> Outcome {
        items.iter().filter_map(|item| self.item(item).transpose()).collect()
    }

    fn map(&mut self, entries: &[(Node, Item)]) -> Outcome {
        let mut map = Map::default();
        for (key, item) in entries {
            let key = self.evaluate(key)?;
            if let Some(value) = self.item(item)? {
                map.put(key, value)?;
            }
        }
        Ok(map.into())
    }

    fn index(&mut self, of: &Node, key: &Node, is_optional: bool) -> Outcome {
        let (of, is_optional) = match self.evaluate(of)? {
            none @ Value::Optional(None) => return Ok(none),
            Value::Optional(Some(value)) => (value.read()?, true),
            value => (value, is_optional),
        };
        let key = self.evaluate(key)?;
        match (look_up(&of, &key)?, &of) {
            (Some(found), _) if is_optional => Ok(Value::optional(Some(found.clone()))),
            (Some(found), _) => found.read(),
            (None, _) if is_optional => Ok(Value::Optional(None)),
            (None, Value::Map(_) | Value::Null) => Err(Failure::Missing(Missing::Key(key.to_text()?))),
            (None, Value::List(_)) => Err(match position(&key)? {
                index @ 0.. => Failure::Missing(Missing::Item(index)),
                index => Failure::Error(format!("index out of bounds: {index}")),
            }),
            (None, _) => Err(Failure::Error(format!("no such key: {}", key.to_text()?))),
        }
    }
}

/// As on the API server, a value that holds nothing, such as a string, lacks every key.
fn look_up<'a>(of: &'a Value, key: &Value) -> Outcome<Option<&'a Value>> {
    match of {
        Value::Map(map) => map.find(key),
        Value::List(list) => Ok(usize::try_from(position(key)?).ok().and_then(|index| list.get(index))),
        Value::Failed(failure) => Err((**failure).clone()),
        _ => Ok(None),
    }
}

fn has(of: &Value, key: &Value) -> Outcome<bool> {
    match of {
        Value::Optional(Some(value)) => has(value, key),
        _ => Ok(look_up(of, key)?.is_some()),
    }
}

fn position(key: &Value) -> Outcome<i64> {
    match key {
        Value::Int(index) => Ok(*index),
        Value::Uint(index) => Ok(i64::try_from(*index).unwrap_or(i64::MAX)),
        Value::Double(index) if index.fract() == 0.0 => Ok(*index as i64),
        Value::Double(index) => Err(Failure::Error(format!("unsupported index value {index} in list"))),
        other => Err(Failure::Error(format!("unsupported index type '{}' in list", other.type_name()))),
    }
}

/// Folds the operands of `&&` and `all`, or of `||` and `exists`. A decisive operand outweighs any failure.
pub struct Verdict {
    decisive: bool,
    failure: Option<Failure>,
}

impl Verdict {
    pub fn new(decisive: bool) -> Self {
        Self { decisive, failure: None }
    }

    pub fn is_decided_by(&mut self, operand: Outcome<bool>) -> bool {
        match operand {
            Ok(answer) => answer == self.decisive,
            Err(failure) => {
                self.failure = Some(match self.failure.take() {
                    Some(earlier) => earlier.or(failure),
                    None => failure,
                });
                false
            }
        }
    }

    pub fn finish(self, is_decided: bool) -> Outcome {
        match self.failure {
            Some(failure) if !is_decided => Err(failure),
            _ => Ok(Value::Bool(self.decisive == is_decided)),
        }
    }
}
