//! Evaluates a policy's expressions, for one request and one param.

use weft_cel::{Expression, Failure, Map, Value, Variables};

use super::matching::Match;
use super::policy::{Policy, Validation};
use crate::finding::{computed_message, quoted};

/// Anything but a pass.
#[derive(Debug, PartialEq)]
pub enum Decision {
    /// The binding's `validationActions` say what follows.
    Violated(String),
    /// The request is refused, whatever the binding says.
    Denied(String),
    Unchecked(String),
}

impl Decision {
    /// An objection is only a suspicion while it is unknown whether the policy applies.
    pub fn given(self, applies: &Match) -> Self {
        match (self, applies) {
            (Self::Violated(message) | Self::Denied(message), Match::Unknown(reason)) => {
                Self::Unchecked(format!("{reason}. If the policy applies, it says: {message}"))
            }
            (decision, _) => decision,
        }
    }
}

pub fn decide(policy: &Policy, variables: Variables) -> Vec<Decision> {
    // The API server gives match conditions no Namespace.
    let mut scope = Scope::new(policy, variables.clone().with("namespaceObject", Value::Null));
    let (mut applies, mut errors) = (Match::Yes, Vec::new());
    for condition in &policy.conditions {
        match scope.evaluate(condition) {
            Ok(Value::Bool(false)) => return Vec::new(),
            Ok(_) => {}
            Err(Failure::Unknown(reason)) => applies = applies.and(Match::Unknown(reason)),
            Err(failure) => errors.push(resulted_in(condition, &failure)),
        }
    }
    errors.dedup();
    let decisions = match errors.as_slice() {
        [] => Scope::new(policy, variables).validate(),
        _ if !policy.fails_closed => Vec::new(),
        [error] => vec![Decision::Violated(error.clone())],
        _ => vec![Decision::Violated(format!("[{}]", errors.join(", ")))],
    };
    decisions.into_iter().map(|decision| decision.given(&applies)).collect()
}

fn resulted_in(expression: &Expression, failure: &Failure) -> String {
    format!("expression '{}' resulted in error: {failure}", expression.source())
}

struct Scope<'a> {
    policy: &'a Policy,
    variables: Variables,
    /// Those of the policy's own variables that have been needed so far.
    composed: Map,
}

impl<'a> Scope<'a> {
    fn new(policy: &'a Policy, variables: Variables) -> Self {
        Self { policy, variables: variables.with("variables", Map::default().into()), composed: Map::default() }
    }

    fn validate(&mut self) -> Vec<Decision> {
        let policy = self.policy;
        let mut decisions = Vec::new();
        let failed = |expression: &Expression, failure: Failure, decision: fn(String) -> Decision| match failure {
            Failure::Unknown(reason) => {
                Some(Decision::Unchecked(format!("{reason}, in {}", quoted(expression.source()))))
            }
            failure => policy.fails_closed.then(|| decision(resulted_in(expression, &failure))),
        };
        for validation in &policy.validations {
            decisions.extend(match self.evaluate(&validation.expression) {
                Ok(Value::Bool(true)) => None,
                Ok(_) => Some(Decision::Violated(self.message(validation))),
                Err(failure) => failed(&validation.expression, failure, Decision::Violated),
            });
        }
        for annotation in &policy.audit_annotations {
            decisions.extend(
                self.evaluate(annotation).err().and_then(|failure| failed(annotation, failure, Decision::Denied)),
            );
        }
        decisions
    }

    fn message(&mut self, validation: &Validation) -> String {
        let computed = validation.message_expression.as_ref().and_then(|expression| {
            self.compose(expression, self.policy.variables.len());
            computed_message(expression, &self.variables)
        });
        computed.unwrap_or_else(|| match validation.message.as_str() {
            "" => format!("failed expression: {}", validation.expression.source().trim()),
            message => message.into(),
        })
    }

    fn evaluate(&mut self, expression: &Expression) -> Result<Value, Failure> {
        self.compose(expression, self.policy.variables.len());
        expression.evaluate(&self.variables)
    }

    /// Evaluates those of the first `visible` variables that the expression mentions. One that fails counts only if
    /// its value is then read.
    fn compose(&mut self, expression: &Expression, visible: usize) {
        for (index, (name, definition)) in self.policy.variables[..visible].iter().enumerate() {
            let is_used = expression.fields_of("variables").any(|field| field.is_none_or(|field| field == name));
            if !is_used || self.composed.get(name).is_some() {
                continue;
            }
            self.compose(definition, index);
            let value = definition.evaluate(&self.variables).unwrap_or_else(|failure| match failure {
                Failure::Unknown(_) => failure.into(),
                _ => Failure::Error(format!("composited variable \"{name}\" fails to evaluate: {failure}")).into(),
            });
            self.composed.insert(name, value);
            self.variables.set("variables", self.composed.clone().into());
        }
    }
}
