//! Evaluates the `x-kubernetes-validations` of a schema, wherever an object reaches them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use weft_cel::{CompileError, Expression, Failure, Value, Variables};
use weft_sdk::{Value as Json, escape};

use super::typed::typed;
use super::{field_schema, list_keys};
use crate::documents::items;
use crate::finding::{Finding, Severity, computed_message, quoted};

/// The expressions that have been needed so far, by their text.
#[derive(Default)]
pub struct Rules(RefCell<BTreeMap<String, Result<Rc<Expression>, CompileError>>>);

/// A place in the object.
#[derive(Clone, Copy)]
struct Node<'a> {
    schema: &'a Json,
    value: &'a Json,
    /// The value at the same place in the live object.
    old: Option<&'a Json>,
    /// Whether the update leaves it, or something around it, as it was.
    is_unchanged: bool,
}

impl Rules {
    /// Both objects have had the schema's defaults applied.
    pub fn check(&self, schema: &Json, object: &Json, old: Option<&Json>) -> Vec<Finding> {
        let mut findings = Vec::new();
        self.visit(Node { schema, value: object, old, is_unchanged: false }, "", &mut findings);
        findings
    }

    fn visit(&self, mut node: Node, at: &str, findings: &mut Vec<Finding>) {
        let Node { schema, value, old, .. } = node;
        if !has_type(value, schema) {
            return;
        }
        node.is_unchanged |= old == Some(value);
        let nested = items(&schema["allOf"]).iter().chain([schema]);
        let rules: Vec<&Json> = nested.flat_map(|schema| items(&schema["x-kubernetes-validations"])).collect();
        if !rules.is_empty() {
            let (value, old) = (typed(value, schema), old.map(|old| typed(old, schema)));
            findings
                .extend(rules.iter().filter_map(|rule| self.judge(rule, &value, old.as_ref(), node.is_unchanged, at)));
        }
        for (key, value) in value.as_object().into_iter().flatten() {
            if let Some(schema) = field_schema(schema, key) {
                let old = old.and_then(|old| old.get(key)).filter(|old| !old.is_null());
                self.visit(Node { schema, value, old, ..node }, &format!("{at}/{}", escape(key)), findings);
            }
        }
        for (index, value) in items(value).iter().enumerate() {
            // Only the items of a keyed list have a counterpart.
            let candidates = old.filter(|_| schema["x-kubernetes-list-type"] == "map").map(items).unwrap_or_default();
            let old = candidates.iter().find(|old| list_keys(schema).all(|key| old[key] == value[key]));
            self.visit(Node { schema: &schema["items"], value, old, ..node }, &format!("{at}/{index}"), findings);
        }
    }

    fn judge(&self, rule: &Json, value: &Value, old: Option<&Value>, is_unchanged: bool, at: &str) -> Option<Finding> {
        let text = |key: &str| rule[key].as_str().map(str::trim).filter(|text| !text.is_empty());
        let source = text("rule")?;
        let unchecked =
            |reason: &str| Some(Finding::unchecked(&format!("the CRD's rule {}", quoted(source)), reason).at(at));
        let expression = match self.compile(source) {
            Ok(expression) => expression,
            Err(error) => return unchecked(&error.to_string()),
        };
        let is_transition = expression.uses("oldSelf");
        let mut variables = Variables::default().with("self", value.clone());
        match old {
            _ if rule["optionalOldSelf"] == true => variables.set("oldSelf", Value::optional(old.cloned())),
            Some(old) => variables.set("oldSelf", old.clone()),
            None if is_transition => return None,
            None => {}
        }
        let name = text("message").unwrap_or(source);
        let error = |message: String| Some(Finding::new(Severity::Error, message).at(at));
        match expression.evaluate(&variables) {
            Ok(Value::Bool(true)) => None,
            Err(Failure::Unknown(reason)) => unchecked(&reason),
            Err(Failure::Error(problem)) if problem.starts_with("no such overload") => error(format!(
                "'{problem}': call arguments did not match a supported operator, function or macro signature for rule: {name}"
            )),
            Err(failure) => error(format!("{failure} evaluating rule: {name}")),
            Ok(_) => {
                let computed = text("messageExpression").and_then(|source| self.compile(source).ok());
                let message = computed.and_then(|expression| computed_message(&expression, &variables));
                let message =
                    message.or(text("message").map(Into::into)).unwrap_or_else(|| format!("failed rule: {source}"));
                // The API server lets an update keep a value that was invalid already.
                let severity = if is_unchanged && !is_transition { Severity::Warning } else { Severity::Error };
                Some(
                    Finding::new(severity, message)
                        .at(at.to_string() + &pointer_of(text("fieldPath").unwrap_or_default())),
                )
            }
        }
    }

    fn compile(&self, source: &str) -> Result<Rc<Expression>, CompileError> {
        let mut compiled = self.0.borrow_mut();
        if !compiled.contains_key(source) {
            compiled.insert(source.into(), Expression::compile(source, &["self", "oldSelf"]).map(Rc::new));
        }
        compiled[source].clone()
    }
}

/// The API server runs no rule on a null, and refuses a value of another type before it runs any.
fn has_type(value: &Json, schema: &Json) -> bool {
    match (schema["type"].as_str(), value) {
        (_, Json::Null) => false,
        (None | Some(""), _) => schema.is_object(),
        (Some("object"), Json::Object(_)) | (Some("array"), Json::Array(_)) | (Some("string"), Json::String(_)) => true,
        (Some("integer" | "number"), Json::Number(_)) | (Some("boolean"), Json::Bool(_)) => true,
        _ => false,
    }
}

/// The JSON pointer for a `fieldPath`, such as `.limits['a.b/c']`.
fn pointer_of(mut path: &str) -> String {
    let mut pointer = String::new();
    loop {
        let plain = path.strip_prefix('.').map(|rest| rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())));
        let Some((key, rest)) = plain.or_else(|| path.strip_prefix("['")?.split_once("']")) else { return pointer };
        pointer += &format!("/{}", escape(&key.replace("\\'", "'")));
        path = rest;
    }
}
