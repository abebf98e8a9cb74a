//! Puts one request before one policy, under each of its bindings and with each of their params.

mod binding;
mod matching;
mod policy;
mod selector;
mod validate;

use weft_cel::{Value, Variables};
use weft_sdk::{Error, Result};

use crate::finding::{Finding, Severity};
use crate::request::Request;
use crate::stored::is_namespaced_built_in;
use crate::surroundings::Surroundings;
use binding::{Action, NotFoundAction};
pub use binding::{Binding, ParamRef};
pub use matching::Target;
use matching::{Match, MatchResources};
pub use policy::{ParamKind, Policy};
use validate::Decision;

pub fn admit(policy: &Policy, request: &Request, surroundings: &Surroundings) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    if policy.bindings.is_empty() || !policy.covers_group(&request.target.group) {
        return Ok(findings);
    }
    let (constrained, version) = matches(&policy.constraints, request, surroundings)?;
    for binding in policy.bindings.iter().filter(|_| constrained != Match::No) {
        let applies = constrained.clone().and(matches(&binding.resources, request, surroundings)?.0);
        if applies == Match::No {
            continue;
        }
        let mut decisions = Vec::new();
        for params in params(policy, binding, request, surroundings, &mut decisions)? {
            let variables = variables(policy, request, &version, surroundings)?.with("params", params);
            decisions.extend(validate::decide(policy, variables));
        }
        for decision in decisions {
            findings.extend(report(policy, binding, decision.given(&applies)));
        }
    }
    Ok(findings)
}

/// With the version in which the policy wants to see the object.
fn matches(criteria: &MatchResources, request: &Request, surroundings: &Surroundings) -> Result<(Match, String)> {
    let target = &request.target;
    let (mut verdict, version) = criteria.by_rules(target, |version| request.has_version(version))?;
    if verdict != Match::No && !criteria.object_selector.is_empty() {
        let by_old = request.old()?.map_or(Match::No, |old| criteria.object_selector.matches(|key| old.label(key)));
        let new = request.manifest()?;
        verdict = verdict.and(criteria.object_selector.matches(|key| new.label(key)).or(by_old));
    }
    let selector = &criteria.namespace_selector;
    if verdict != Match::No && !selector.is_empty() {
        if target.is_namespace() {
            let new = request.manifest()?;
            verdict = verdict.and(selector.matches(|key| new.label(key)));
        } else if target.is_namespaced != Some(false) {
            let namespace = surroundings.namespace(target.namespace.as_deref())?;
            verdict = verdict.and(selector.matches(|key| namespace.label(key)));
        }
    }
    Ok((verdict, version))
}

/// The values of `params`, for each of which the policy is evaluated. What is wrong with them goes to `decisions`.
fn params(
    policy: &Policy,
    binding: &Binding,
    request: &Request,
    surroundings: &Surroundings,
    decisions: &mut Vec<Decision>,
) -> Result<Vec<Value>> {
    let (Some(kind), Some(wanted)) = (&policy.param_kind, &binding.param_ref) else { return Ok(vec![Value::Null]) };
    let mut misconfigured = |problem: &str| {
        decisions
            .extend(policy.fails_closed.then(|| Decision::Denied(format!("failed to configure binding: {problem}"))));
        Ok(Vec::new())
    };
    let is_namespaced =
        surroundings.with_crd(&kind.api_version, &kind.kind, |crd| crd.map(|crd| crd.is_namespaced()))?;
    let is_namespaced = is_namespaced.or_else(|| is_namespaced_built_in(kind.group(), &kind.kind));
    let namespace = wanted.namespace.as_deref().or(request.target.request_namespace());
    match (is_namespaced, namespace) {
        (Some(false), _) if wanted.namespace.is_some() => {
            return misconfigured("paramRef.namespace must not be provided for a cluster-scoped `paramKind`");
        }
        (Some(true), None) if request.target.is_namespaced == Some(false) => {
            return misconfigured(
                "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources",
            );
        }
        _ => {}
    }
    let params = surroundings.params(kind, wanted, namespace.filter(|_| is_namespaced != Some(false)))?;
    let denies = wanted.parameter_not_found_action == NotFoundAction::Deny && policy.fails_closed;
    let not_at_hand = |why: &str| Decision::Unchecked(format!("no {} that it asks for is at hand; {why}", kind.kind));
    match &params.gap {
        Some(Error::Offline) | None if !params.found.is_empty() => {}
        Some(Error::Offline) if namespace.is_none() && is_namespaced == Some(true) => {
            decisions.push(not_at_hand("the object has no namespace, so pass `--namespace`"));
        }
        Some(Error::Offline) | None if denies => {
            return misconfigured("no params found for policy binding with `Deny` parameterNotFoundAction");
        }
        Some(Error::Offline) => decisions.push(not_at_hand("if the cluster has one, add it to `policies`")),
        Some(error) => decisions.push(Decision::Unchecked(format!("its params cannot be looked up: {error}"))),
        None => {}
    }
    Ok(params.found.iter().map(|param| param.value()).collect())
}

fn variables(policy: &Policy, request: &Request, version: &str, surroundings: &Surroundings) -> Result<Variables> {
    let (object, old_object) = request.objects(version)?;
    let has_namespace = request.target.is_namespaced != Some(false) && policy.uses("namespaceObject");
    let namespace = has_namespace.then(|| surroundings.namespace(request.target.namespace.as_deref())).transpose()?;
    Ok(Variables::default()
        .with("object", object)
        .with("oldObject", old_object)
        .with("request", if policy.uses("request") { request.attributes(version) } else { Value::Null })
        .with("namespaceObject", namespace.map_or(Value::Null, |namespace| namespace.value()))
        .with("authorizer", Value::unknown("only the API server can ask the `authorizer`")))
}

/// In the API server's words, where it has any.
fn report(policy: &Policy, binding: &Binding, decision: Decision) -> Vec<Finding> {
    let subject = format!("ValidatingAdmissionPolicy '{}' with binding '{}'", policy.name, binding.name);
    let denial = |message: &str| Finding::new(Severity::Error, format!("{subject} denied request: {message}"));
    match decision {
        Decision::Unchecked(reason) => vec![Finding::unchecked(&subject, &reason)],
        Decision::Denied(message) => vec![denial(&message)],
        Decision::Violated(message) => {
            let remark = |severity| Finding::new(severity, format!("Validation failed for {subject}: {message}"));
            let act = |action: &Action| match action {
                Action::Deny => denial(&message),
                Action::Warn => remark(Severity::Warning),
                Action::Audit => remark(Severity::Info),
            };
            binding.actions.iter().map(act).collect()
        }
    }
}
