//! The loader, which the command line, the controller and the library all go through.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::chart::{self, Charts, Values};
use super::destination::{Destination, ServedKind};
use super::package::{Choices, Installed, Layer, Tree, split_api};
use super::processes::Processes;
use super::source::Source;
use super::tools::RenderOptions;
use crate::error::Error;
use crate::manifest::limits::check_documents;
use crate::manifest::{self, Object, Text};
use crate::pipeline::{self, Footprint, LoadOptions, Pipeline, Step};
use crate::report::Reporter;

/// What to load. Each field is the command line's flag of that name.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Input {
    /// Files, directories, charts, kustomizations, at most one package, and `-` for standard input.
    pub paths: Vec<PathBuf>,
    /// Plugin directories, whose steps run in turn. With none, the pipeline has the standard steps alone.
    pub plugins: Vec<PathBuf>,
    /// Files of values for a package or a chart.
    pub values: Vec<PathBuf>,
    /// Values for a package or a chart, each as `KEY=VALUE`.
    pub sets: Vec<String>,
    /// One of the package's named sets of values.
    pub profile: Option<String>,
    /// Components of the package that are left to someone else.
    pub skip: Vec<String>,
    /// Starts from the values of the release's last revision, if the input is loaded for a release.
    pub reuse_values: bool,
    /// Lets the package's own plugins have the `read` and `secrets` grants that it gives them.
    pub allow_package_grants: bool,
    /// The release name that templates see. A release that loads the input gives its own.
    pub release: Option<String>,
    /// The namespace that templates see. A release that loads the input gives its own.
    pub namespace: Option<String>,
    /// The Kubernetes version that templates see when there is no cluster.
    pub kube_version: Option<String>,
    /// The APIs that templates see when there is no cluster, each as `group/version` or `group/version/Kind`.
    pub api_versions: Vec<String>,
    /// How packages and plugins are fetched from registries.
    pub registries: LoadOptions,
    /// The URL of the Helm repository that has the chart which `paths` names.
    pub chart_repository: Option<String>,
    /// The version of a chart that is fetched.
    pub chart_version: Option<String>,
    /// Takes over the Helm release of the same name, and starts from its values.
    pub from_helm: bool,
    /// Like `sets`, with values that have a type. They come last.
    pub(crate) typed_sets: Vec<(String, Value)>,
    /// CRDs that another release is about to bring. Templates see their kinds as served.
    pub(crate) foreseen_crds: Vec<Arc<Value>>,
    /// Sources that are not paths. They come after `paths`.
    pub(crate) fetched: Vec<Source>,
    /// Values that come after the profile, and before `values` and `sets`.
    pub(crate) layers: Vec<Layer>,
    /// The folder that holds the `fetched` sources, which is all that their tools may read.
    pub(crate) root: Option<PathBuf>,
    /// Set for a tenant, who may have this many objects.
    pub(crate) max_objects: Option<usize>,
    /// Makes up the values that are missing, for a check.
    pub(crate) invents_values: bool,
    /// Lets labels and annotations that are not strings through, for a caller that reports them all.
    pub(crate) keeps_wrong_metadata: bool,
}

/// An input that is ready to be rendered or planned.
#[derive(Clone)]
#[non_exhaustive]
pub struct Loaded {
    /// The objects, before any step.
    pub objects: Vec<Object>,
    /// A package's own steps, then the plugin directories', then the standard ones.
    pub pipeline: Pipeline,
    pub(crate) package: Option<Installed>,
    pub(crate) charts: chart::Findings,
}

impl Loaded {
    /// The version of the package, if the input has one.
    pub fn version(&self) -> Option<&str> {
        self.package.as_ref().map(|package| package.version.as_str())
    }
}

/// The objects of an input, before the user's own steps have joined those of its package.
#[derive(Default)]
pub(crate) struct Contents {
    pub objects: Vec<Object>,
    package_steps: Vec<Step>,
    package: Option<Installed>,
    charts: chart::Findings,
}

impl Contents {
    fn with_pipeline(self, pipeline: Pipeline) -> Loaded {
        Loaded { objects: self.objects, pipeline, package: self.package, charts: self.charts }
    }

    /// `directory` is where the `steps` came from.
    pub async fn with_steps(
        mut self,
        steps: Vec<Step>,
        directory: Option<&Path>,
        reporter: &Reporter,
    ) -> Result<Loaded> {
        let steps = self.package_steps.drain(..).chain(steps).collect();
        Ok(self.with_pipeline(Pipeline::of_steps(steps, directory, reporter).await?))
    }
}

impl Input {
    /// Reads the objects and loads the pipeline, with no cluster. It runs `helm` or `kustomize` where a path needs one.
    pub async fn load(&self, reporter: &Reporter) -> Result<Loaded> {
        self.load_for(None, reporter).await
    }

    pub(crate) async fn load_for(&self, destination: Option<&dyn Destination>, reporter: &Reporter) -> Result<Loaded> {
        let (sources, plugins) = (self.sources(), &self.plugins);
        let load = async {
            ensure!(
                !sources.is_empty(),
                Error::invalid("there is no input")
                    .advise("pass `-f` with a file, a directory, or `-` for standard input")
            );
            if sources.iter().any(Source::is_package) {
                let contents = self.read_sources(sources, destination, reporter).await?;
                return self.complete(contents, &OnceCell::new(), reporter).await;
            }
            // With no package, the pipeline does not depend on the objects, so both load at once. A wrong pipeline is
            // reported without waiting for standard input.
            let reading = async { Ok(self.read_sources(sources, destination, reporter).await) };
            let (contents, pipeline) =
                tokio::try_join!(reading, Pipeline::load_all(plugins, &self.registries, reporter))?;
            Ok(contents?.with_pipeline(pipeline))
        };
        load.await.map_err(|error| reporter.redact_error(error))
    }

    /// The first half of loading, for a caller that has steps of its own or needs none.
    pub(crate) async fn read(&self, destination: Option<&dyn Destination>, reporter: &Reporter) -> Result<Contents> {
        self.read_sources(self.sources(), destination, reporter).await.map_err(|error| reporter.redact_error(error))
    }

    /// The second half of loading. Inputs with the same plugin directories, and no package, may have one `shared` pipeline.
    pub(crate) async fn complete(
        &self,
        contents: Contents,
        shared: &OnceCell<Pipeline>,
        reporter: &Reporter,
    ) -> Result<Loaded> {
        let plugins = &self.plugins;
        if contents.package.is_some() {
            let steps = pipeline::steps(plugins, None, &self.registries, reporter).await?;
            return contents.with_steps(steps, plugins.first().map(PathBuf::as_path), reporter).await;
        }
        let pipeline = shared.get_or_try_init(|| Pipeline::load_all(plugins, &self.registries, reporter)).await?;
        Ok(contents.with_pipeline(pipeline.clone()))
    }

    /// Every file and folder that it names.
    pub(crate) fn local_paths(&self) -> Vec<PathBuf> {
        self.paths.iter().chain(&self.values).chain(&self.plugins).cloned().collect()
    }

    fn sources(&self) -> Vec<Source> {
        self.paths.iter().map(|path| Source::of(path)).chain(self.fetched.iter().cloned()).collect()
    }

    async fn read_sources(
        &self,
        sources: Vec<Source>,
        destination: Option<&dyn Destination>,
        reporter: &Reporter,
    ) -> Result<Contents> {
        let processes = Processes::default();
        // The tools run in blocking tasks, which go on when this future is dropped.
        let _tools = processes.kill_on_drop(reporter);
        let sources = self.fetch(sources, &processes, reporter).await?;
        self.check_options_fit(&sources)?;
        if let Some(destination) = destination
            && sources.iter().all(Source::is_at_hand)
        {
            destination.start_reading();
        }
        let options = self.render_options(&sources, destination, processes, reporter).await?;
        let tree = self.package_in(&sources, reporter).await?;
        // A package takes the values, so a chart beside it gets none.
        let takes_values = tree.is_none() && sources.iter().any(Source::is_chart);
        let first_values =
            takes_values.then(|| self.first_values(options.charts.cluster.as_ref(), reporter)).transpose()?;
        let contents = match tree {
            Some(tree) => self.resolve(tree, options.clone(), destination, reporter).await?,
            None => Contents::default(),
        };
        let read_texts = if self.keeps_wrong_metadata { manifest::read_texts_unchecked } else { manifest::read_texts };
        let (input, reporter, charts) = (self.clone(), reporter.clone(), options.charts.clone());
        let read = spawn_blocking(move || {
            let given = |first| input.with_given_values(first);
            let values = first_values.map_or(Ok(Values::default()), given)?;
            let (pipeline, mut texts) = (Footprint::of(&input.plugins, None), Vec::new());
            for source in sources {
                texts.extend(source.texts(&options, &values, &pipeline, &reporter)?);
            }
            check_documents(texts.iter().map(Text::documents).sum(), options.max_objects)?;
            read_texts(texts, &reporter).map_err(|error| anyhow::Error::from(Error::of(&error).in_a_manifest()))
        });
        let mut objects = read.await??;
        objects.splice(..0, contents.objects);
        check_documents(objects.len(), self.max_objects)?;
        let charts = charts.findings.lock().clone();
        Ok(Contents { objects, charts, ..contents })
    }

    async fn render_options(
        &self,
        sources: &[Source],
        destination: Option<&dyn Destination>,
        processes: Processes,
        reporter: &Reporter,
    ) -> Result<RenderOptions> {
        // A package reads a value by its parameter's type, so a string needs no quotes.
        let mut options = RenderOptions {
            release: self.release.clone(),
            namespace: self.namespace.clone(),
            values: self.values.clone(),
            sets: self.sets.iter().cloned().chain(self.typed_sets.iter().map(as_setting)).collect(),
            kube_version: self.kube_version.clone(),
            api_versions: self.api_versions.clone(),
            allow_package_grants: self.allow_package_grants,
            root: self.root.clone(),
            confinement: self.registries.confinement,
            max_objects: self.max_objects,
            processes,
            ..RenderOptions::default()
        };
        if let Some(destination) = destination.filter(|_| sources.iter().any(Source::is_templated)) {
            let capabilities = destination.capabilities().await.context("cannot tell what the cluster has")?;
            (options.kube_version, options.api_versions) = (Some(capabilities.kube_version), capabilities.api_versions);
            let cluster = Some(self.cluster_for_charts(destination, reporter).await?);
            options.charts = Arc::new(Charts { cluster, ..Charts::default() });
        }
        options.api_versions.extend(self.foreseen_apis());
        Ok(options)
    }

    /// Each as `group/version`, and as `group/version/Kind`.
    fn foreseen_apis(&self) -> impl Iterator<Item = String> {
        let kinds = self.foreseen_crds.iter().flat_map(|crd| ServedKind::defined_by(crd));
        kinds.flat_map(|kind| [kind.api_version(), format!("{}/{}", kind.api_version(), kind.kind.kind())])
    }

    fn check_options_fit(&self, sources: &[Source]) -> Result<()> {
        let count = |is_so: fn(&Source) -> bool| sources.iter().filter(|source| is_so(source)).count();
        let (packages, charts) = (count(Source::is_package), count(Source::is_chart));
        let has_values = !self.values.is_empty() || !self.sets.is_empty() || !self.typed_sets.is_empty();
        let problem = match packages {
            2.. => Error::invalid("the input has more than one package").advise("make them the dependencies of one"),
            _ if self.from_helm && (packages, charts) != (0, 1) => {
                Error::invalid("a Helm release is taken over with one chart, and no package")
                    .advise("give `-f` the chart that Helm installed")
            }
            0 if self.profile.is_some() || !self.skip.is_empty() => {
                Error::invalid("`--profile` and `--skip` are for a package, and the input has none")
            }
            0 if charts == 0 && (has_values || self.reuse_values) => Error::invalid(
                "`--values`, `--set` and `--reuse-values` are for a chart or a package, and the input has none",
            ),
            _ => return Ok(()),
        };
        bail!(problem)
    }

    async fn package_in(&self, sources: &[Source], reporter: &Reporter) -> Result<Option<Arc<Tree>>> {
        Ok(match sources.iter().find(|source| source.is_package()) {
            Some(Source::Package(path)) => Some(Arc::new(Tree::load(path, &self.registries, reporter).await?)),
            Some(Source::FetchedPackage(tree)) => Some(tree.clone()),
            _ => None,
        })
    }

    async fn resolve(
        &self,
        tree: Arc<Tree>,
        options: RenderOptions,
        destination: Option<&dyn Destination>,
        reporter: &Reporter,
    ) -> Result<Contents> {
        let (previous, mut served_by_others) = match destination {
            Some(destination) => (destination.last_package().await?, served_by_others(&tree, destination).await?),
            None => (None, self.api_versions.iter().cloned().collect()),
        };
        served_by_others.extend(self.foreseen_apis());
        if let Some(previous) = &previous {
            previous.learn_secrets(reporter);
        }
        let choices = Choices {
            profile: self.profile.clone(),
            layers: self.layers.clone(),
            skip: self.skip.clone(),
            reuse_values: self.reuse_values,
            previous,
            served_by_others,
            invents_values: self.invents_values,
        };
        let resolving = (tree.clone(), reporter.clone());
        let resolved = spawn_blocking(move || resolving.0.resolve(&options, &choices, &resolving.1)).await??;
        if let Some(destination) = destination {
            destination.start_reading();
        }
        let mut package_steps = Vec::new();
        for (place, components) in resolved.scopes {
            let steps = tree.0[place].steps(self.allow_package_grants, &self.registries, reporter).await?;
            package_steps.extend(steps.into_iter().map(|step| step.within(components.clone())));
        }
        Ok(Contents {
            objects: resolved.objects,
            package_steps,
            package: Some(resolved.installed),
            ..Contents::default()
        })
    }
}

/// Of the kinds that the package's `unlessApi` keys name, those that someone else serves.
async fn served_by_others(tree: &Tree, destination: &dyn Destination) -> Result<BTreeSet<String>> {
    let mut served = BTreeSet::new();
    for api in tree.unless_apis() {
        let Some((kind, version)) = split_api(api) else { continue };
        let is_served = destination.is_served_by_others(&kind, version).await;
        if is_served.with_context(|| format!("cannot tell whether the cluster has {api}"))? {
            served.insert(api.into());
        }
    }
    Ok(served)
}

/// The `--set` that gives a package's parameter this value.
fn as_setting((path, value): &(String, Value)) -> String {
    match (value.as_str(), path.rsplit_once('.').filter(|(parent, _)| !parent.ends_with('\\'))) {
        // Within an object there is no type to go by, and `5` would be read as a number.
        (Some(text), Some((parent, key))) => format!("{parent}={}", json!({key: text})),
        (Some(text), None) => format!("{path}={text}"),
        (None, _) => format!("{path}={value}"),
    }
}
