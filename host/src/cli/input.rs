//! The flags that say which objects go through which pipeline.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::flags::{Globals, READ_TIMEOUT};
use crate::Reporter;
use crate::cluster::Cluster;
use crate::manifest::Object;
use crate::package::Sources;
use crate::pipeline::{Live, Pipeline, Rendered, RunOptions};
use crate::release::Release;

#[derive(Args)]
pub struct InputFlags {
    /// A YAML or JSON file, a directory of them, a chart, a kustomization, or `-` for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// The plugin directory
    #[arg(long, value_name = "DIR")]
    pub plugins: Option<PathBuf>,
    /// The version of the release, for the `weft.dev/version` label
    #[arg(long, value_name = "V")]
    pub release_version: Option<String>,
    /// A file of values for a chart; repeatable
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// A value for a chart; repeatable
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
}

impl InputFlags {
    pub fn uses_stdin(&self) -> bool {
        self.files.iter().any(|path| path.as_os_str() == "-")
    }

    pub async fn load_for(
        &self,
        release: &Release,
        globals: &Globals,
        reporter: &Reporter,
    ) -> Result<(Vec<Object>, Pipeline)> {
        let sources = Sources {
            release: Some(release.name.clone()),
            namespace: Some(release.namespace.clone()),
            ..self.sources()
        };
        self.load(sources, Some(&release.cluster), globals, reporter).await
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
        cluster: Option<&Cluster>,
        globals: &Globals,
        reporter: &Reporter,
    ) -> Result<(Vec<Object>, Pipeline)> {
        ensure!(
            !self.files.is_empty(),
            "there is no input\n help: pass `-f` with a file, a directory, or `-` for standard input"
        );
        if let Some(cluster) = cluster.filter(|_| sources.has_chart()) {
            let (version, apis) = cluster.capabilities().await.context("cannot tell the chart what the cluster has")?;
            (sources.kube_version, sources.api_versions) = (Some(version), apis);
        }
        let reader = reporter.clone();
        let objects = tokio::task::spawn_blocking(move || sources.read(&reader));
        let pipeline = Pipeline::load_with(self.plugins.as_deref(), &globals.loading(), reporter).await?;
        Ok((objects.await??, pipeline))
    }
}

/// The flags of the commands that run the pipeline and need no release.
#[derive(Args)]
pub struct RenderFlags {
    #[command(flatten)]
    input: InputFlags,
    /// Files that stand for the cluster's live objects; repeatable
    #[arg(long, value_name = "PATH", conflicts_with = "cluster")]
    live: Vec<PathBuf>,
    /// Read live objects from the cluster
    #[arg(long)]
    cluster: bool,
    /// The release name that plugins and charts see
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// Another tool will apply the objects, so add no `managed-by` label and no notice
    #[arg(long)]
    unmanaged: bool,
    /// The Kubernetes version that a chart sees offline
    #[arg(long, value_name = "VERSION", conflicts_with = "cluster")]
    kube_version: Option<String>,
    /// The APIs that a chart sees offline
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
        let (objects, pipeline) = self.input.load(sources, cluster.as_ref(), globals, reporter).await?;
        let files = (!self.live.is_empty()).then(|| Live::from_files(&self.live, namespace.as_deref(), reporter));
        let live = files.transpose()?.or(cluster.as_ref().map(Cluster::live));
        let options = RunOptions {
            release,
            namespace,
            version: self.input.release_version.clone(),
            live,
            unmanaged: self.unmanaged,
        };
        pipeline.run(objects, &options, reporter).await
    }
}
