//! A pipeline as a KRM function: a `ResourceList` comes in, and the same list goes out with its items changed.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{LoadOptions, Pipeline, RunOptions, load};
use crate::error::{Error, ErrorKind};
use crate::manifest::fields::Fields;
use crate::manifest::{self, ConfigFile, Object, Origin};
use crate::plugin::take_tracking;
use crate::report::{Finding, Reporter, Severity};

const PATH: &str = "internal.config.kubernetes.io/path";
const OLDER_PATH: &str = "config.kubernetes.io/path";

/// Rewrites the list's `items` and `results`. On an error its items stay as they were.
pub async fn run(
    list: &mut Value,
    plugins: &[PathBuf],
    loading: &LoadOptions,
    options: &RunOptions,
    reporter: Reporter,
) -> Result<()> {
    let reporter = reporter.keeping_findings();
    let outcome = transform(list, plugins, loading, options, &reporter).await;
    let mut findings: Vec<Finding> =
        reporter.findings().into_iter().filter_map(|(step, finding)| step.map(|_| finding)).collect();
    let outcome = outcome.map(|items| list["items"] = items.into()).map_err(|error| {
        let error = reporter.redact_error(error);
        // A rejection is among the findings already.
        if Error::of(&error).kind() != ErrorKind::Rejected {
            findings.push(Finding { severity: Severity::Error, message: error.to_string(), about: None });
        }
        error
    });
    if !findings.is_empty() {
        list["results"] = list["results"].items().iter().cloned().chain(findings.iter().map(result)).collect();
    }
    outcome
}

async fn transform(
    list: &Value,
    plugins: &[PathBuf],
    loading: &LoadOptions,
    options: &RunOptions,
    reporter: &Reporter,
) -> Result<Vec<Value>> {
    ensure!(list["items"].is_array() || list["items"].is_null(), "the ResourceList's `items` is not a list");
    let config = Some(list["functionConfig"].clone()).filter(|config| config.entries().next().is_some());
    let config = config.map(|value| ConfigFile { value, origin: Origin::described("functionConfig") });
    let steps = load::steps(plugins, config, loading, reporter).await?;
    let pipeline = Pipeline::of_steps(steps, plugins.first().map(PathBuf::as_path), reporter).await?;

    let items = list["items"].items();
    let is_passed_on = |item: &Value| manifest::is_local(item) || is_tool_file(item);
    let (mut objects, mut tracking) = (Vec::new(), Vec::new());
    for (number, item) in items.iter().enumerate().filter(|(_, item)| !is_passed_on(item)) {
        let origin = item
            .annotation(PATH)
            .or(item.annotation(OLDER_PATH))
            .map_or_else(|| format!("item {}", number + 1), Into::into);
        let mut value = item.clone();
        // Plugins can neither copy nor drop what they never see.
        tracking.push(take_tracking(&mut value));
        objects.push(Object::from_origin(value, Origin::described(&origin))?);
    }
    let mut rendered = pipeline.run_ordinary_steps(objects, None, options, reporter).await?;
    pipeline.run_live_and_final_steps(&mut rendered, options, reporter).await?;

    // The entries are the objects in their order, followed by those that were added.
    let mut tracking = tracking.into_iter();
    let mut results = rendered.set.entries.iter().map(|entry| {
        let (mut value, marks) = (entry.object.value.clone(), tracking.next().unwrap_or_default());
        for (key, mark) in marks {
            value.map_mut("metadata").map_mut("annotations")[key] = mark;
        }
        entry.discarded_by.is_none().then_some(value)
    });
    let in_place: Vec<Value> = items
        .iter()
        .filter_map(|item| if is_passed_on(item) { Some(item.clone()) } else { results.next().flatten() })
        .collect();
    Ok(in_place.into_iter().chain(results.flatten()).collect())
}

/// Whether an item is the orchestrator's own file, which it does not always mark as local.
fn is_tool_file(item: &Value) -> bool {
    matches!(manifest::split_api_version(item["apiVersion"].text()).0, "kustomize.config.k8s.io" | "kpt.dev")
}

fn result(finding: &Finding) -> Value {
    let mut result = json!({"message": finding.message, "severity": finding.severity});
    if let Some(about) = &finding.about {
        let id = &about.id;
        result["resourceRef"] =
            json!({"apiVersion": id.kind.api_version(&about.version), "kind": id.kind.kind(), "name": id.name});
        if let Some(namespace) = &id.namespace {
            result["resourceRef"]["namespace"] = namespace.as_str().into();
        }
        if !about.field.is_empty() {
            result["field"] = json!({"path": about.field});
        }
    }
    result
}
