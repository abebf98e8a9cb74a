//! All that a Release's plan is made from, and the hash by which the controller knows that none of it has changed.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::failure::Failure;
use super::follow::{Files, Reader};
use super::source::{self, Fetched};
use super::spec::{Holder, REPLAN, Spec, ValuesFrom};
use super::status::Stage;
use crate::error::Error;
use crate::input::package::Layer;
use crate::input::{Input, Source};
use crate::manifest::fields::Fields;
use crate::manifest::{self, ConfigFile, hash};
use crate::pipeline::{self, LoadOptions, Step};
use crate::registry::Tenant;
use crate::release::{Plan, PlanOptions, Prefetch, Release, StepSources};
use crate::report::Reporter;

const DEFAULT_KEY: &str = "values.yaml";

pub struct Inputs {
    /// It covers Secret values, so only Secrets hold it.
    pub hash: String,
    /// Changes whenever `hash` does within one generation, and is safe to publish.
    pub versions: String,
    /// `None` for a rollback, which needs nothing but the record.
    material: Option<Material>,
}

struct Material {
    input: Input,
    /// The inline pipeline's, and the standard ones.
    steps: Vec<Step>,
    /// The inline pipeline's plugin directory.
    directory: Option<TempDir>,
}

impl Inputs {
    /// Runs no template and no plugin, since those may make something new each time.
    pub async fn gather(
        resource: &Value,
        spec: &Spec,
        reader: &mut Reader<'_>,
        options: &super::Options,
    ) -> Result<Self, Failure> {
        let switches = [spec.create_namespace, spec.adopt, spec.recreate, spec.delete_data, spec.allow_package_grants];
        let mut asked = vec![json!(resource.annotation(REPLAN)), json!(switches)];
        // These count only when they are set, so that a Release which has none keeps the hash that its record has.
        if spec.max_deletions.is_some() || spec.no_prune {
            asked.push(json!([spec.max_deletions, spec.no_prune]));
        }
        asked.extend(spec.overwrite_secrets.then(|| json!("overwriteSecrets")));
        let asked = Value::from(asked);
        if let Some(revision) = spec.rollback_to {
            let hash = hash::of(&json!([asked, revision]));
            return Ok(Self { versions: hash::short(&asked), hash, material: None });
        }
        let logins = source::logins(&spec.source, reader).await.map_err(Failure::precondition("SourceFailed"))?;
        let tenant = Some(Tenant { allowed: options.allowed_registries.clone(), logins });
        let loading = LoadOptions { tenant, ..options.loading.clone() };
        let fetched =
            source::fetch(&spec.source, reader, &loading).await.map_err(Failure::precondition("SourceFailed"))?;
        let layers = layers(spec, reader).await.map_err(Failure::precondition("ValuesFailed"))?;
        let (steps, directory) =
            steps(spec, &fetched, &loading, reader.reporter).await.map_err(Failure::precondition("PipelineFailed"))?;
        // A new Weft's own built-in plugins are no reason to plan every Release again.
        let plugins: Vec<&str> =
            steps.iter().filter(|step| step.code.path().is_some()).map(|step| step.sha256.as_str()).collect();
        let read: Vec<&str> = reader.readings.iter().map(|reading| reading.version.as_str()).collect();
        // Plain manifests may hold Secrets, so their hash is not published. Their ConfigMap's version stands for them.
        let pulled = fetched.sources.iter().any(Source::is_package).then_some(&fetched.hash);
        let versions = hash::short(&json!([asked, read, pulled, plugins]));
        let hash = hash::of(&json!([asked, fetched.hash, spec.profile, layers, spec.pipeline, plugins]));
        let input = Input {
            fetched: fetched.sources,
            profile: spec.profile.clone(),
            layers,
            allow_package_grants: spec.allow_package_grants,
            registries: loading,
            ..Input::default()
        };
        Ok(Self { hash, versions, material: Some(Material { input, steps, directory }) })
    }

    /// The steps of the Release's own pipeline. Each lends its grants to a stored step that is the same.
    pub fn step_sources(&self) -> Option<StepSources> {
        let Material { input, steps, .. } = self.material.as_ref()?;
        Some(StepSources { at_hand: steps.as_slice().into(), replace_stored: false, loading: input.registries.clone() })
    }

    pub async fn plan(
        &self,
        spec: &Spec,
        release: &Release,
        prefetch: &Prefetch,
        options: &PlanOptions,
    ) -> Result<Plan, Failure> {
        let (failed, reporter) = (|reason| Failure::at(Stage::Planned, reason), release.reporter());
        let Some(Material { input, steps, directory }) = &self.material else {
            let plan = release.plan_rollback(prefetch, spec.rollback_to, options).await;
            return plan.context("cannot follow `rollbackTo`").map_err(failed("PlanFailed"));
        };
        check_values_have_a_package(input).map_err(failed("RenderFailed"))?;
        let contents =
            release.named_input(input).read(Some(prefetch), reporter).await.map_err(failed("RenderFailed"))?;
        let loaded = contents.with_steps(steps.clone(), directory.as_ref().map(TempDir::path), reporter).await;
        release
            .plan_loaded(prefetch, loaded.map_err(failed("PipelineFailed"))?, options)
            .await
            .map_err(failed("PlanFailed"))
    }
}

fn check_values_have_a_package(input: &Input) -> Result<()> {
    let has_values = input.profile.is_some() || input.layers.iter().any(|layer| !layer.values.is_empty());
    ensure!(
        !has_values || input.fetched.iter().any(Source::is_package),
        Error::invalid("`profile`, `values` and `valuesFrom` are for a package, and the source is plain manifests")
    );
    Ok(())
}

async fn layers(spec: &Spec, reader: &mut Reader<'_>) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    for from in &spec.values_from {
        let files = match from.optional {
            true => reader.read(from.kind, &from.name).await?,
            false => Some(reader.require(from.kind, &from.name).await?),
        };
        layers.extend(files.map(|files| layer(from, &files, reader.reporter)).transpose()?);
    }
    let inline = |values| Layer { source: "`values`".into(), values, is_text: false, is_secret: false };
    layers.extend(spec.values.clone().map(inline));
    Ok(layers)
}

fn layer(from: &ValuesFrom, files: &Files, reporter: &Reporter) -> Result<Layer> {
    let (source, is_secret) = (format!("{:?}/{}", from.kind, from.name), from.kind == Holder::Secret);
    let bytes = |key: &str| files.get(key).with_context(|| format!("{source} has no key `{key}`"));
    let text = |key: &str| {
        anyhow::Ok(Value::from(
            str::from_utf8(bytes(key)?).with_context(|| format!("{source}/{key} is not UTF-8 text"))?,
        ))
    };
    let key = from.key.as_deref().or(files.contains_key(DEFAULT_KEY).then_some(DEFAULT_KEY));
    let (values, is_text) = match (key, &from.parameter) {
        (None, _) => (files.keys().map(|key| Ok((key.clone(), text(key)?))).collect::<Result<_>>()?, true),
        (Some(key), Some(parameter)) => (Map::from_iter([(parameter.clone(), text(key)?)]), true),
        (Some(key), None) => match ConfigFile::parse_private(&format!("{source}/{key}"), bytes(key)?, reporter)? {
            None => (Map::new(), false),
            Some(Value::Object(values)) => (values, false),
            Some(_) => bail!(
                Error::invalid(format!("{source}/{key} must be a map of parameters to values"))
                    .advise("to give its text to one, name that in `parameter`")
            ),
        },
    };
    if is_secret {
        values.values().for_each(|value| reporter.learn_secret_value(value));
    }

    Ok(Layer { source, values, is_text, is_secret })
}

/// An inline pipeline has no folder, and the controller's own files are not a tenant's to read.
fn check_names_no_file(inline: &Map<String, Value>) -> Result<()> {
    let is_used = |value: &Value| !value.items().is_empty() || value.entries().next().is_some();
    let steps = inline.get("steps").map(Fields::items).unwrap_or_default();
    let uses = [
        ("include", inline.get("include").is_some_and(is_used)),
        ("configFrom", steps.iter().any(|step| is_used(&step["configFrom"]))),
    ];
    if let Some((key, _)) = uses.iter().find(|(_, is_used)| *is_used) {
        bail!(
            Error::invalid(format!("a Release's `pipeline` has no files, so it cannot use `{key}`"))
                .advise("write it out in the Release, or put the pipeline and its files in a package")
        );
    }
    Ok(())
}

async fn steps(
    spec: &Spec,
    fetched: &Fetched,
    loading: &LoadOptions,
    reporter: &Reporter,
) -> Result<(Vec<Step>, Option<TempDir>)> {
    let Some(inline) = &spec.pipeline else {
        if let Some(name) = fetched.plugins.keys().next() {
            bail!(
                Error::invalid(format!("the source has the plugin {name}, and nothing runs it"))
                    .advise("give it a step in the Release's `pipeline`")
            );
        }
        return Ok((pipeline::steps(&[], None, loading, reporter).await?, None));
    };
    check_names_no_file(inline)?;
    let mut file = Map::from_iter([("apiVersion".into(), "weft.dev/v1".into()), ("kind".into(), "Pipeline".into())]);
    file.extend(inline.clone());
    let file = ConfigFile::parse("pipeline", manifest::yaml_document(&file.into()).as_bytes(), reporter)?;
    let directory = source::folder_of(&fetched.plugins)?;
    let loading = LoadOptions { root: Some(directory.path().canonicalize()?), ..loading.clone() };
    let steps = pipeline::steps(&[directory.path().into()], Some(file), &loading, reporter).await?;
    Ok((steps, Some(directory)))
}
