//! What a step has made wrong in the objects, as opposed to what was wrong in them already.

use serde_json::Value;

use crate::manifest::{Object, ObjectId, pod_spec};
use crate::report::Severity;
use crate::schema::builtin;
use crate::schema::check::{Checker, Problem, in_input};

/// A problem of an output object, with the input that it came from.
pub struct Fault<'a> {
    pub input: Option<&'a Object>,
    pub message: String,
}

/// Whether an output object came from this input. An input with no namespace matches an output in any namespace.
pub fn is_same(input: &ObjectId, output: &ObjectId) -> bool {
    input.kind == output.kind
        && input.name == output.name
        && (input.namespace.is_none() || input.namespace == output.namespace)
}

pub fn errors(checker: &Checker<'_>, object: &Object) -> Vec<Problem> {
    checker.check(object).into_iter().filter(|problem| problem.severity == Severity::Error).collect()
}

/// A checker that goes by the CRDs among the objects.
pub fn checker(objects: &[Object]) -> Checker<'_> {
    Checker::new(builtin::newest(), objects.iter().filter(|object| object.id.kind.is_crd()).map(Object::value))
}

/// The first fault. With `only_metadata`, the step was not meant for these objects, so the rest of them may not fit it.
pub fn introduced<'a>(inputs: &'a [Object], outputs: &[Object], only_metadata: bool) -> Option<Fault<'a>> {
    let checker = checker(outputs);
    outputs.iter().enumerate().find_map(|(index, output)| {
        let same_name = |input: &&Object| input.id.kind == output.id.kind && input.id.name == output.id.name;
        let input =
            inputs.iter().find(|input| is_same(&input.id, &output.id)).or_else(|| inputs.iter().find(same_name));
        // A step that renames objects keeps their order.
        let input = input.or(inputs.get(index).filter(|input| input.id.kind == output.id.kind));
        let problem = problem_of(input, output, only_metadata, &checker)?;
        Some(Fault { input, message: format!("{} at {}: {}", output.id, problem.at, problem.message) })
    })
}

fn problem_of(input: Option<&Object>, output: &Object, only_metadata: bool, checker: &Checker<'_>) -> Option<Problem> {
    if input.is_some_and(|input| input.value == output.value) {
        return None;
    }
    let mut problems = errors(checker, output);
    problems.retain(|problem| !only_metadata || problem.at.starts_with("/metadata"));
    let Some(input) = input else { return problems.into_iter().next() };
    if !problems.is_empty() {
        let earlier = errors(checker, input);
        problems.retain(|problem| {
            let was_at = in_input(&problem.at, &output.value, &input.value) + "/";
            !earlier.iter().any(|old| was_at.starts_with(&format!("{}/", old.at)))
        });
    }
    problems.into_iter().next().or_else(|| changed_selector(input, output).filter(|_| !only_metadata))
}

fn changed_selector(input: &Object, output: &Object) -> Option<Problem> {
    let selector = |object: &'_ Object| -> Value { object.value["spec"]["selector"].clone() };
    let is_fixed = pod_spec::of_kind(&input.id.kind).is_some() && input.id.kind.group() == "apps";
    (is_fixed && !selector(input).is_null() && selector(input) != selector(output)).then(|| Problem {
        severity: Severity::Error,
        at: "/spec/selector".into(),
        message: "the step changes the selector, which the server refuses for a workload that exists".into(),
    })
}
