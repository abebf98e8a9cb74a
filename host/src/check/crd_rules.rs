//! A CRD's own CEL rules. The `policy` plugin evaluates them, so an input that has none never compiles CEL.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::manifest::Object;
use crate::manifest::fields::Fields;
use crate::pipeline::standard::POLICY;
use crate::pipeline::{Pipeline, Place, RunOptions, StepSpec, lone_step};
use crate::report::{Reported, Reporter, Severity};
use crate::schema::Shape;
use crate::schema::check::Checker;

const RULES: &str = "x-kubernetes-validations";

/// As on the server, the rules do not run on an object whose structure is wrong. `found` tells which those are.
pub async fn run<'a>(
    objects: impl Iterator<Item = &'a Object>,
    checker: &Checker<'_>,
    found: &[Reported],
    options: &RunOptions,
    reporter: &Reporter,
) -> Result<Vec<Reported>> {
    let errors = found.iter().filter(|(_, finding)| finding.severity == Severity::Error);
    let wrong: HashSet<_> = errors.filter_map(|(_, finding)| Some(&finding.about.as_ref()?.id)).collect();
    let (mut subjects, mut definitions) = (Vec::new(), BTreeMap::new());
    for object in objects.filter(|object| !wrong.contains(&object.id)) {
        if let Some(crd) = checker.definition(&object.id.kind)
            && Shape::of_custom(crd, object.value["apiVersion"].text())
                .is_some_and(|shape| meets_a_rule(&object.value, shape))
        {
            subjects.push(object.clone());
            definitions.insert(&object.id.kind, crd);
        }
    }
    if subjects.is_empty() {
        return Ok(Vec::new());
    }
    let as_document = |crd: &Value| {
        let name = format!("{}.{}", crd["spec"]["names"]["plural"].text(), crd["spec"]["group"].text());
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": crd["spec"]})
    };
    let config = json!({"policies": definitions.into_values().map(as_document).collect::<Vec<_>>()});
    let spec = StepSpec { plugin: POLICY.into(), config: Some(config), ..StepSpec::default() };
    let (options, reporter) = (RunOptions { is_a_check: true, ..options.clone() }, reporter.muted().keeping_findings());
    let evaluate = async {
        let pipeline = Pipeline::of_steps(vec![lone_step(None, spec, Place::default())?], None, &reporter).await?;
        pipeline.run(subjects, &options, &reporter).await
    };
    evaluate.await.context("cannot evaluate the CRDs' rules")?;
    Ok(reporter.findings().into_iter().filter(|(step, _)| step.is_some()).map(|(_, finding)| (None, finding)).collect())
}

/// Whether a rule is on any part of the value, or on a part that a default would add.
fn meets_a_rule(value: &Value, shape: Shape<'_>) -> bool {
    let defaults =
        shape.keywords()["properties"].entries().filter_map(|(key, field)| Some((key, field.get("default")?)));
    let mut fields = value.entries().chain(defaults);
    shape.keywords().get(RULES).is_some()
        || fields.any(|(key, child)| shape.field(key).is_some_and(|inner| meets_a_rule(child, inner)))
        || shape.item().is_some_and(|inner| value.items().iter().any(|item| meets_a_rule(item, inner)))
}
