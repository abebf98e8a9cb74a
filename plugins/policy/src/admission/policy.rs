//! A ValidatingAdmissionPolicy, compiled.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use weft_cel::{Expression, Mistake};
use weft_sdk::Value as Json;

use super::binding::Binding;
use super::matching::{MatchResources, Rule, lists};
use crate::documents::split_api_version;
use crate::stored::drop_nulls;

const VARIABLES: [&str; 7] = ["object", "oldObject", "request", "namespaceObject", "variables", "authorizer", "params"];

pub struct Policy {
    pub name: String,
    pub bindings: Vec<Binding>,
    pub param_kind: Option<ParamKind>,
    pub constraints: MatchResources,
    /// Whether its `failurePolicy` is `Fail`.
    pub fails_closed: bool,
    pub variables: Vec<(String, Expression)>,
    pub conditions: Vec<Expression>,
    pub validations: Vec<Validation>,
    pub audit_annotations: Vec<Expression>,
}

pub struct Validation {
    pub expression: Expression,
    pub message: String,
    pub message_expression: Option<Expression>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ParamKind {
    pub api_version: String,
    pub kind: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    param_kind: Option<ParamKind>,
    match_constraints: MatchResources,
    failure_policy: FailurePolicy,
    variables: Vec<NamedSpec>,
    match_conditions: Vec<NamedSpec>,
    validations: Vec<ValidationSpec>,
    audit_annotations: Vec<AnnotationSpec>,
}

#[derive(Default, PartialEq, Deserialize)]
enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NamedSpec {
    name: String,
    expression: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct ValidationSpec {
    expression: String,
    message: String,
    message_expression: String,
    /// It only picks the HTTP status.
    #[serde(rename = "reason")]
    _reason: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct AnnotationSpec {
    #[serde(rename = "key")]
    _key: IgnoredAny,
    value_expression: String,
}

/// As on the API server, a null is the same as nothing.
pub fn read_spec<T: DeserializeOwned>(spec: &Json) -> Result<T, String> {
    let mut spec = spec.clone();
    drop_nulls(&mut spec);
    T::deserialize(&spec).map_err(|error| format!("spec: {error}"))
}

impl Policy {
    pub fn compile(name: &str, spec: &Json) -> Result<Self, String> {
        let spec: Spec = read_spec(spec)?;
        if spec.match_constraints.resource_rules.is_empty() {
            return Err("spec.matchConstraints has no `resourceRules`".into());
        }
        spec.match_constraints.check().map_err(|problem| format!("spec.matchConstraints.{problem}"))?;
        if spec.validations.is_empty() && spec.audit_annotations.is_empty() {
            return Err("spec has no `validations`".into());
        }
        let mut policy = Self {
            name: name.into(),
            bindings: Vec::new(),
            param_kind: spec.param_kind,
            constraints: spec.match_constraints,
            fails_closed: spec.failure_policy == FailurePolicy::Fail,
            variables: Vec::new(),
            conditions: Vec::new(),
            validations: Vec::new(),
            audit_annotations: Vec::new(),
        };
        for (index, NamedSpec { name, expression }) in spec.variables.into_iter().enumerate() {
            policy.variables.push((name, policy.expression(&format!("variables[{index}].expression"), &expression)?));
        }
        for (index, NamedSpec { expression, .. }) in spec.match_conditions.iter().enumerate() {
            policy.conditions.push(policy.expression(&format!("matchConditions[{index}].expression"), expression)?);
        }
        for (index, ValidationSpec { expression, message, message_expression, .. }) in
            spec.validations.iter().enumerate()
        {
            let compile = |key: &str, source: &str| policy.expression(&format!("validations[{index}].{key}"), source);
            let has_computed_message = !message_expression.trim().is_empty();
            policy.validations.push(Validation {
                expression: compile("expression", expression)?,
                message: message.trim().into(),
                message_expression: has_computed_message
                    .then(|| compile("messageExpression", message_expression))
                    .transpose()?,
            });
        }
        for (index, annotation) in spec.audit_annotations.iter().enumerate() {
            let field = format!("auditAnnotations[{index}].valueExpression");
            policy.audit_annotations.push(policy.expression(&field, &annotation.value_expression)?);
        }
        Ok(policy)
    }

    /// It may use the variables that have been compiled so far.
    fn expression(&self, field: &str, source: &str) -> Result<Expression, String> {
        let declared: Vec<&str> =
            VARIABLES.into_iter().filter(|name| *name != "params" || self.param_kind.is_some()).collect();
        let expression = Expression::compile(source, &declared).map_err(|error| match &error.mistake {
            Mistake::Variable(name) if name == "params" => format!("spec.{field}, {error}; it needs `spec.paramKind`"),
            Mistake::Variable(_) => format!("spec.{field}, {error}; there are `{}`", declared.join("`, `")),
            _ => format!("spec.{field}, {error}"),
        })?;
        let is_declared = |used: &&str| self.variables.iter().any(|(name, _)| name == used);
        if let Some(unknown) = expression.fields_of("variables").flatten().find(|used| !is_declared(used)) {
            let error = expression.unknown_field("variables", unknown);
            return Err(format!("spec.{field}, {error}; declare it earlier, in `spec.variables`"));
        }
        Ok(expression)
    }

    pub fn uses(&self, variable: &str) -> bool {
        let validations =
            self.validations.iter().flat_map(|each| each.message_expression.iter().chain([&each.expression]));
        let others =
            self.variables.iter().map(|(_, value)| value).chain(&self.conditions).chain(&self.audit_annotations);
        validations.chain(others).any(|expression| expression.uses(variable))
    }

    pub fn reads_namespaces(&self) -> bool {
        let mut criteria = self.bindings.iter().map(|binding| &binding.resources).chain([&self.constraints]);
        self.uses("namespaceObject") || criteria.any(|criteria| !criteria.namespace_selector.is_empty())
    }

    /// The API groups of its objects and of its params. `*` may be one.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        let of_objects = self.constraints.resource_rules.iter().flat_map(|rule| &rule.api_groups).map(String::as_str);
        of_objects.chain(self.param_kind.iter().map(ParamKind::group))
    }

    pub fn covers_group(&self, group: &str) -> bool {
        self.constraints.resource_rules.iter().any(|rule| lists(&rule.api_groups, group))
    }

    pub fn covers_writes(&self) -> bool {
        self.constraints.resource_rules.iter().any(Rule::covers_writes)
    }
}

impl ParamKind {
    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn group_kind(&self) -> String {
        if self.group().is_empty() { self.kind.clone() } else { format!("{}.{}", self.kind, self.group()) }
    }
}
