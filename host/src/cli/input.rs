//! The flags that say which objects go through which pipeline.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::flags::{Globals, READ_TIMEOUT, hiding};
use crate::cluster::Cluster;
use crate::error::Error;
use crate::input::package::{Choices, Loaded, Sources, Tree, is_package};
use crate::pipeline::{Live, Pipeline, Rendered, RunOptions};
use crate::release::{self, Release, Survey};
use crate::report::Reporter;

const SURVEY_STAYS_FRESH: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct InputFlags {
    /// A YAML or JSON file, a directory of them, a package, a chart, a kustomization, or `-` for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// The plugin directory
    #[arg(long, value_name = "DIR")]
    pub plugins: Option<PathBuf>,
    /// The version of the release, for the `weft.dev/version` label [default: the package's]
    #[arg(long, value_name = "V")]
    release_version: Option<String>,
    /// A file of values for a package or a chart; repeatable
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// A value for a package or a chart; repeatable
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    /// One of the package's named sets of values
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Leave a component of the package to someone else; its objects are retained
    #[arg(long, value_name = "COMPONENT", value_delimiter = ',')]
    skip: Vec<String>,
    /// Start from the last revision's values, and not from the package's defaults
    #[arg(long)]
    reuse_values: bool,
    /// Let the package's own plugins have the `read` and `secrets` grants that it gives them
    #[arg(long)]
    allow_package_grants: bool,
}

/// What there is to ask about the place that the objects are for.
#[derive(Clone, Copy)]
enum Destination<'a> {
    Offline,
    Cluster(&'a Cluster),
    Release(&'a Release),
}

impl InputFlags {
    pub fn uses_stdin(&self) -> bool {
        self.files.iter().any(|path| path.as_os_str() == "-")
    }

    /// Surveys the release meanwhile. A survey that a slow input has left out of date is not returned.
    pub async fn load_for(
        &self,
        release: &Release,
        globals: &Globals,
        reporter: &Reporter,
    ) -> Result<(Loaded, Option<Survey>)> {
        let sources = Sources {
            release: Some(release.name.clone()),
            namespace: Some(release.namespace.clone()),
            ..self.sources()
        };
        let (survey, started) = (release.survey(), Instant::now());
        let loaded = self.load(sources, Destination::Release(release), globals, reporter).await?;
        Ok((loaded, (started.elapsed() < SURVEY_STAYS_FRESH).then_some(survey)))
    }

    fn sources(&self) -> Sources {
        Sources {
            paths: self.files.clone(),
            plugins: self.plugins.clone(),
            values: self.values.clone(),
            sets: self.sets.clone(),
            ..Sources::default()
        }
    }

    /// Reads the manifests while the plugins load.
    async fn load(
        &self,
        mut sources: Sources,
        destination: Destination<'_>,
        globals: &Globals,
        reporter: &Reporter,
    ) -> Result<Loaded> {
        ensure!(
            !self.files.is_empty(),
            Error::invalid("there is no input").advise("pass `-f` with a file, a directory, or `-` for standard input")
        );
        let packages: Vec<PathBuf> = sources.paths.extract_if(.., |path| is_package(path)).collect();
        let cluster = match destination {
            Destination::Offline => None,
            Destination::Cluster(cluster) | Destination::Release(Release { cluster, .. }) => Some(cluster),
        };
        if let Some(cluster) = cluster.filter(|_| sources.has_chart() || !packages.is_empty()) {
            let (version, apis) = cluster.capabilities().await.context("cannot tell what the cluster has")?;
            (sources.kube_version, sources.api_versions) = (Some(version), apis);
        }
        match packages.as_slice() {
            [] => {}
            [package] => return self.load_package(package, &sources, destination, globals, reporter).await,
            _ => anyhow::bail!(
                Error::invalid("the input has more than one package").advise("make them the dependencies of one")
            ),
        }
        let has_choices = self.profile.is_some() || !self.skip.is_empty() || self.reuse_values;
        ensure!(!has_choices, "`--profile`, `--skip` and `--reuse-values` are for a package, and the input has none");
        let reader = reporter.clone();
        let objects = tokio::task::spawn_blocking(move || sources.read(&reader));
        let pipeline = Pipeline::load_with(self.plugins.as_deref(), &globals.loading(), reporter).await?;
        Ok(Loaded { objects: objects.await??, pipeline, package: None })
    }

    async fn load_package(
        &self,
        package: &Path,
        sources: &Sources,
        destination: Destination<'_>,
        globals: &Globals,
        reporter: &Reporter,
    ) -> Result<Loaded> {
        let (loading, is_release) = (globals.loading(), matches!(destination, Destination::Release(_)));
        ensure!(
            is_release || !self.reuse_values,
            Error::invalid("`--reuse-values` needs a release").advise("use it with `weft plan` or `weft apply`")
        );
        let tree = Tree::load(package, &loading, reporter).await?;
        let choices = Choices {
            profile: self.profile.clone(),
            skip: self.skip.clone(),
            reuse_values: self.reuse_values,
            ..Choices::default()
        };
        let choices = match destination {
            Destination::Offline => {
                Choices { served_by_others: sources.api_versions.iter().cloned().collect(), ..choices }
            }
            Destination::Cluster(cluster) => {
                Choices { served_by_others: release::served(cluster, &tree).await?, ..choices }
            }
            Destination::Release(release) => release.complete(choices, &tree).await?,
        };
        tree.load_with(sources, &choices, self.allow_package_grants, &loading, reporter).await
    }

    pub fn version(&self, loaded: &Loaded) -> Option<String> {
        self.release_version.clone().or(loaded.package.as_ref().map(|package| package.version.clone()))
    }
}

/// The flags of the commands that run the pipeline and need no release.
#[derive(Args)]
#[command(mut_args(hiding(&["reuse_values"])))]
pub struct RenderFlags {
    #[command(flatten)]
    input: InputFlags,
    /// Files that stand for the cluster's live objects; repeatable
    #[arg(long, value_name = "PATH", conflicts_with = "cluster")]
    live: Vec<PathBuf>,
    /// Read live objects from the cluster
    #[arg(long)]
    cluster: bool,
    /// The release name that plugins, packages and charts see
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// Another tool will apply the objects, so add no `managed-by` label and no notice
    #[arg(long)]
    unmanaged: bool,
    /// The Kubernetes version that a package or a chart sees offline
    #[arg(long, value_name = "VERSION", conflicts_with = "cluster")]
    kube_version: Option<String>,
    /// The APIs that a package or a chart sees offline
    #[arg(long, value_name = "API,...", value_delimiter = ',', conflicts_with = "cluster")]
    api_versions: Vec<String>,
}

impl RenderFlags {
    pub async fn render(&self, globals: &Globals, reporter: &Reporter) -> Result<Rendered> {
        let is_stdin_live = self.live.iter().any(|path| path.as_os_str() == "-");
        ensure!(!(is_stdin_live && self.input.uses_stdin()), "standard input can be read only once");
        let cluster = if self.cluster { Some(globals.connect(READ_TIMEOUT).await?) } else { None };
        let (release, namespace) = (self.release.clone(), globals.namespace.clone());
        let sources = Sources {
            release: release.clone(),
            namespace: namespace.clone().or(cluster.as_ref().map(|cluster| cluster.default_namespace().into())),
            kube_version: self.kube_version.clone(),
            api_versions: self.api_versions.clone(),
            ..self.input.sources()
        };
        let loaded = self
            .input
            .load(sources, cluster.as_ref().map_or(Destination::Offline, Destination::Cluster), globals, reporter)
            .await?;
        let files = (!self.live.is_empty()).then(|| Live::from_files(&self.live, namespace.as_deref(), reporter));
        let live = files.transpose()?.or(cluster.as_ref().map(Cluster::live));
        let options =
            RunOptions { release, namespace, version: self.input.version(&loaded), live, unmanaged: self.unmanaged };
        loaded.pipeline.run(loaded.objects, &options, reporter).await
    }
}
