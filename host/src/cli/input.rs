//! The flags that say which objects go through which pipeline.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;

use super::flags::{Globals, READ_TIMEOUT, hiding};
use crate::cluster::Cluster;
use crate::error::Error;
use crate::input::{Destination, Input, Loaded};
use crate::pipeline::{Live, Rendered, RunOptions};
use crate::plugin::Assumptions;
use crate::report::Reporter;

#[derive(Args)]
pub struct InputFlags {
    /// A YAML or JSON file, a directory of them, a package, a chart, a kustomization, or `-` for standard input; repeatable
    #[arg(short = 'f', long = "filename", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// A plugin directory; repeatable, and the steps of each run in turn
    #[arg(long, value_name = "DIR")]
    pub plugins: Vec<PathBuf>,
    /// The version of the release, for the `weft.dev/version` label [default: the package's]
    #[arg(long, value_name = "V")]
    pub release_version: Option<String>,
    /// A file of values for a package or a chart; repeatable
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// A value for a package or a chart; repeatable
    #[arg(long = "set", value_name = "KEY=VALUE")]
    sets: Vec<String>,
    /// The Helm repository that has the chart which `-f` names
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The version of a chart in a repository or a registry
    #[arg(long, value_name = "VERSION")]
    chart_version: Option<String>,
    /// Take over the Helm release of this name, with its values
    #[arg(long)]
    from_helm: bool,
    /// One of the package's named sets of values
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Leave a component of the package to someone else; its objects are retained
    #[arg(long, value_name = "COMPONENT", value_delimiter = ',')]
    skip: Vec<String>,
    /// Start from the last revision's values, and not from the package's or the chart's defaults
    #[arg(long)]
    reuse_values: bool,
    /// Let the package's own plugins have the `read` and `secrets` grants that it gives them, and its charts look anywhere
    #[arg(long)]
    allow_package_grants: bool,
}

impl InputFlags {
    pub fn uses_stdin(&self) -> bool {
        self.files.iter().chain(&self.values).any(|path| path.as_os_str() == "-")
    }

    pub fn input(&self, globals: &Globals) -> Input {
        Input {
            paths: self.files.clone(),
            plugins: self.plugins.clone(),
            values: self.values.clone(),
            sets: self.sets.clone(),
            profile: self.profile.clone(),
            skip: self.skip.clone(),
            reuse_values: self.reuse_values,
            chart_repository: self.repo.clone(),
            chart_version: self.chart_version.clone(),
            from_helm: self.from_helm,
            allow_package_grants: self.allow_package_grants,
            registries: globals.loading(),
            ..Input::default()
        }
    }
}

// The flags of the commands that run the pipeline and need no release.
#[derive(Args)]
#[command(mut_args(hiding(&["reuse_values", "from_helm"])))]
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
    /// The Kubernetes version that packages, charts and plugins see offline
    #[arg(long, value_name = "VERSION", conflicts_with = "cluster")]
    kube_version: Option<String>,
    /// The APIs that packages, charts and plugins see offline
    #[arg(long, value_name = "API,...", value_delimiter = ',', conflicts_with = "cluster")]
    api_versions: Vec<String>,
}

impl RenderFlags {
    pub async fn render(&self, globals: &Globals, reporter: &Reporter) -> Result<Rendered> {
        let (loaded, options) = self.load(Vec::new(), globals, reporter).await?;
        loaded.pipeline.run(loaded.objects, &options, reporter).await
    }

    pub fn kube_version(&self) -> Option<&str> {
        self.kube_version.as_deref()
    }

    /// `definitions` are CRDs that the steps may go by, besides those of the input.
    pub async fn load(
        &self,
        definitions: Vec<Arc<Value>>,
        globals: &Globals,
        reporter: &Reporter,
    ) -> Result<(Loaded, RunOptions)> {
        let is_stdin_live = self.live.iter().any(|path| path.as_os_str() == "-");
        ensure!(!(is_stdin_live && self.input.uses_stdin()), "standard input can be read only once");
        ensure!(
            !self.input.reuse_values && !self.input.from_helm,
            Error::invalid(format!(
                "`{}` needs a release",
                if self.input.from_helm { "--from-helm" } else { "--reuse-values" }
            ))
            .advise("use it with `weft plan` or `weft apply`")
        );
        let cluster = if self.cluster { Some(globals.connect(READ_TIMEOUT).await?) } else { None };
        let (release, namespace) = (self.release.clone(), globals.namespace.clone());
        let input = Input {
            release: release.clone(),
            namespace: namespace.clone().or(cluster.as_ref().map(|cluster| cluster.default_namespace().into())),
            kube_version: self.kube_version.clone(),
            api_versions: self.api_versions.clone(),
            keeps_wrong_metadata: true,
            ..self.input.input(globals)
        };
        let loaded = input.load_for(cluster.as_ref().map(|cluster| cluster as &dyn Destination), reporter).await?;
        let files = (!self.live.is_empty()).then(|| Live::from_files(&self.live, namespace.as_deref(), reporter));
        let live = files.transpose()?.or(cluster.as_ref().map(Cluster::live));
        let version = self.input.release_version.clone().or(loaded.version().map(Into::into));
        let assumptions =
            Arc::new(Assumptions { kube_version: input.kube_version, api_versions: input.api_versions, definitions });
        let options = RunOptions {
            release,
            namespace,
            version,
            live,
            unmanaged: self.unmanaged,
            assumptions,
            ..RunOptions::default()
        };
        Ok((loaded, options))
    }
}
