//! All that a Release's plan is made from, and the hash by which the controller knows that none of it has changed.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::Controller;
use super::failure::Failure;
use super::follow::{Files, Reader};
use super::source::{self, Fetched};
use super::spec::{Holder, REPLAN, Spec, ValuesFrom};
use super::status::Stage;
use crate::error::Error;
use crate::input::package::Layer;
use crate::input::{Input, Loaded, Source};
use crate::manifest::fields::Fields;
use crate::manifest::{self, ConfigFile, hash};
use crate::pipeline::{self, LoadOptions, Platform, Step};
use crate::registry::{SCHEME, Signers, Tenant};
use crate::release::{Prefetch, Release, StepSources};
use crate::report::Reporter;

const DEFAULT_KEY: &str = "values.yaml";
/// A record has one text for the hash. The platform's part follows this in it, so that the two can be told apart.
const BEFORE_PLATFORM: char = '+';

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
    supplies: Arc<Supplies>,
}

/// What may have come from a registry or a repository.
pub struct Supplies {
    fetched: Fetched,
    /// The inline pipeline's, and the standard ones.
    steps: Vec<Step>,
    /// The inline pipeline's plugin directory.
    directory: Option<TempDir>,
    /// Stands for the spec and the objects that they were got with.
    terms: Value,
    got_at: Instant,
}

impl Inputs {
    /// Runs no template and no plugin, since those may make something new each time. The `recent` supplies are used
    /// again if they are less than an interval old.
    pub async fn gather(
        resource: &Value,
        spec: &Spec,
        reader: &mut Reader<'_>,
        controller: &Controller,
        recent: Option<Arc<Supplies>>,
    ) -> Result<Self, Failure> {
        let (options, reporter, source_failed) =
            (&controller.options, reader.reporter, || Failure::precondition("SourceFailed"));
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
        let logins = source::logins(&spec.source, reader).await.map_err(source_failed())?;
        let tenant = Some(Tenant { allowed: options.allowed_registries.clone(), logins });
        let loading = with_keys(spec, LoadOptions { tenant, ..options.loading.clone() })
            .map_err(Failure::precondition("InvalidSpec"))?;
        let files = source::read(&spec.source, reader).await.map_err(source_failed())?;
        let read: Vec<&str> = reader.readings.iter().map(|reading| reading.version.as_str()).collect();
        let terms = json!([resource.uid(), resource["metadata"]["generation"], asked, read]);
        let supplies = match recent.filter(|recent| recent.terms == terms && recent.got_at.elapsed() < spec.interval) {
            Some(recent) => recent,
            None => {
                let fetched = source::fetch(&spec.source, &files, controller, &loading, reporter)
                    .await
                    .map_err(source_failed())?;
                let (steps, directory) =
                    steps(spec, &fetched, &loading, reporter).await.map_err(Failure::precondition("PipelineFailed"))?;
                Arc::new(Supplies { fetched, steps, directory, terms, got_at: Instant::now() })
            }
        };
        let layers = layers(spec, reader).await.map_err(Failure::precondition("ValuesFailed"))?;
        let Supplies { fetched, steps, .. } = &*supplies;
        warn_of_idle_fields(spec, steps, controller, reporter);
        // A new Weft's own built-in plugins are no reason to plan every Release again.
        let plugins: Vec<&str> =
            steps.iter().filter(|step| step.code.path().is_some()).map(|step| step.sha256.as_str()).collect();
        let read: Vec<&str> = reader.readings.iter().map(|reading| reading.version.as_str()).collect();
        // Plain manifests may hold Secrets, so their hash is not published. Their ConfigMap's version stands for them.
        let pulled = fetched.sources.iter().any(Source::is_templated).then_some(&fetched.hash);
        let pulled = fetched.checkout.as_ref().map(|checkout| &checkout.commit).or(pulled);
        let versions = hash::short(&json!([asked, read, pulled, plugins]));
        let hash = hash::of(&json!([asked, fetched.hash, spec.profile, layers, spec.pipeline, plugins]));
        let input = Input {
            fetched: fetched.sources.clone(),
            root: fetched.root.clone(),
            max_objects: Some(options.max_objects as usize),
            profile: spec.profile.clone(),
            layers,
            allow_package_grants: spec.allow_package_grants,
            registries: loading,
            ..Input::default()
        };
        Ok(Self { hash, versions, material: Some(Material { input, supplies }) })
    }

    /// With the platform's pipeline as one more input.
    pub fn under(self, platform: Option<&Platform>) -> Self {
        let Some(platform) = platform else { return self };
        let versions = hash::short(&json!([self.versions, platform.hash]));
        Self { hash: format!("{}{BEFORE_PLATFORM}{}", self.hash, platform.hash), versions, ..self }
    }

    /// Whether they differ from those with the `other` hash in nothing but the platform's pipeline.
    pub fn differ_only_in_platform(&self, other: &str) -> bool {
        self.hash != other && self.hash.split(BEFORE_PLATFORM).next() == other.split(BEFORE_PLATFORM).next()
    }

    pub fn supplies(&self) -> Option<Arc<Supplies>> {
        Some(self.material.as_ref()?.supplies.clone())
    }

    pub fn commit(&self) -> Option<String> {
        Some(self.material.as_ref()?.supplies.fetched.checkout.as_ref()?.commit.clone())
    }

    /// The steps of the Release's own pipeline. Each lends its grants to a stored step that is the same.
    pub fn step_sources(&self) -> Option<StepSources> {
        let Material { input, supplies } = self.material.as_ref()?;
        Some(StepSources {
            at_hand: supplies.steps.as_slice().into(),
            replace_stored: false,
            loading: input.registries.clone(),
        })
    }

    /// Renders the source. `None` for a rollback.
    pub async fn load(&self, release: &Release, prefetch: &Prefetch) -> Result<Option<Loaded>, Failure> {
        let (failed, reporter) = (|reason| Failure::at(Stage::Planned, reason), release.reporter());
        let Some(Material { input, supplies }) = &self.material else { return Ok(None) };
        check_values_have_a_use(input).map_err(failed("RenderFailed"))?;
        let contents =
            release.named_input(input).read(Some(prefetch), reporter).await.map_err(failed("RenderFailed"))?;
        let directory = supplies.directory.as_ref().map(TempDir::path);
        contents
            .with_steps(supplies.steps.clone(), directory, reporter)
            .await
            .map(Some)
            .map_err(failed("PipelineFailed"))
    }
}

fn with_keys(spec: &Spec, loading: LoadOptions) -> Result<LoadOptions> {
    let Some(verify) = &spec.verify else { return Ok(loading) };
    let named = |(index, key): (usize, &String)| (format!("`verify.keys[{index}]`"), key.clone());
    let keys: Vec<_> = verify.keys.iter().enumerate().map(named).collect();
    Ok(loading.also_signed_by(Signers::parse(&keys, "the Release's `verify`")?))
}

fn warn_of_idle_fields(spec: &Spec, steps: &[Step], controller: &Controller, reporter: &Reporter) {
    let without = spec.pipeline.as_ref().and_then(|pipeline| pipeline.get("without")).map(Fields::items);
    if controller.enforcement.is_some() && without.is_some_and(|names| !names.is_empty()) {
        reporter.warn("`without` is ignored, since the standard steps are those of the platform's pipeline");
    }
    let is_pulled = |step: &Step| step.code.path().is_some_and(|path| path.to_string_lossy().starts_with(SCHEME));
    if spec.verify.is_some() && spec.source.oci.is_none() && !steps.iter().any(is_pulled) {
        reporter.warn("`verify` does not cover the source, since that is not from a registry");
    }
}

fn check_values_have_a_use(input: &Input) -> Result<()> {
    let has_values = input.layers.iter().any(|layer| !layer.values.is_empty());
    ensure!(
        input.profile.is_none() || input.fetched.iter().any(Source::is_package),
        Error::invalid("`profile` is for a package, and the source is none")
    );
    ensure!(
        !has_values || input.fetched.iter().any(Source::is_templated),
        Error::invalid("`values` and `valuesFrom` are for a package or a chart, and the source is plain manifests")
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
