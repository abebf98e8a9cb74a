//! The flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};

use super::input::InputFlags;
use crate::cluster::{Cluster, ConnectOptions};
use crate::confine::Confinement;
use crate::input::Input;
use crate::pipeline::LoadOptions;
use crate::registry::Signers;
use crate::release::{DeletionLimit, PlanOptions, Release, StepSources};
use crate::report::Reporter;
use crate::show::outline::Detail;

/// The time limit of the commands that only read.
pub const READ_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Globals {
    /// The release's namespace, and that of objects which name none [default: the context's; for `render`, none]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    impersonate: Option<String>,
    /// A group to impersonate; repeatable
    #[arg(long = "as-group", global = true, value_name = "GROUP", requires = "impersonate")]
    impersonate_groups: Vec<String>,
    /// Talk to registries without TLS; one on loopback does not need this
    #[arg(long, global = true, help_heading = "Registries")]
    plain_http: bool,
    /// A PEM file of certificate authorities to trust for registries
    #[arg(long, global = true, value_name = "FILE", env = "WEFT_CA_FILE", help_heading = "Registries")]
    ca_file: Option<PathBuf>,
    /// Refuse whatever comes from a registry unless this cosign public key has signed it; repeatable
    #[arg(long = "verify-key", global = true, value_name = "PEM", help_heading = "Registries")]
    verify_keys: Vec<PathBuf>,
    /// What `verify_keys` hold.
    #[arg(skip)]
    signers: Option<Signers>,
    /// Whether to confine `helm`, `kustomize` and `git` when they work on a package, or for a Release
    #[arg(
        long,
        global = true,
        value_name = "MODE",
        env = "WEFT_CONFINEMENT",
        default_value = "auto",
        help_heading = "Tools"
    )]
    confinement: Confinement,
    /// Also append warnings, errors and plugins' logs to a file
    #[arg(long, global = true, value_name = "FILE", env = "WEFT_LOG_FILE", help_heading = "Logging")]
    pub log_file: Option<PathBuf>,
    /// Log each request and each step to standard error; twice, also what the libraries log [default: as RUST_LOG says]
    #[arg(short, long, global = true, action = clap::ArgAction::Count, help_heading = "Logging")]
    pub verbose: u8,
    /// Log each call that a plugin makes, with what it got or why it was refused
    #[arg(long, global = true, help_heading = "Logging")]
    pub trace: bool,
}

impl Globals {
    /// A wrong key is reported before any work, whether or not anything is pulled.
    pub fn read_keys(&mut self) -> Result<()> {
        let read = |file: &PathBuf| {
            let name = file.display().to_string();
            std::fs::read_to_string(file)
                .with_context(|| format!("cannot read the key {name}"))
                .map(|text| (name, text))
        };
        let texts = self.verify_keys.iter().map(read).collect::<Result<Vec<_>>>()?;
        self.signers = (!texts.is_empty()).then(|| Signers::parse(&texts, "`--verify-key`")).transpose()?;
        Ok(())
    }

    pub fn loading(&self) -> LoadOptions {
        LoadOptions {
            plain_http: self.plain_http,
            ca_file: self.ca_file.clone(),
            confinement: self.confinement,
            signers: self.signers.iter().cloned().collect(),
            ..LoadOptions::default()
        }
    }

    /// Whether the user has named a cluster, or there is a kubeconfig that does.
    pub fn has_kubeconfig(&self) -> bool {
        self.context.is_some() || crate::cluster::has_kubeconfig(self.kubeconfig.as_deref())
    }

    pub async fn connect(&self, timeout: Duration) -> Result<Cluster> {
        self.connect_to(None, timeout).await
    }

    /// One request gets a part of the command's `timeout`, so that one which hangs can be tried again.
    pub async fn connect_to(&self, context: Option<&str>, timeout: Duration) -> Result<Cluster> {
        let options = ConnectOptions {
            kubeconfig: self.kubeconfig.clone(),
            context: context.map(Into::into).or(self.context.clone()),
            impersonate: self.impersonate.clone(),
            impersonate_groups: self.impersonate_groups.clone(),
            request_timeout: Some((timeout / 5).clamp(Duration::from_secs(2), Duration::from_secs(60))),
        };
        Cluster::connect(&options).await
    }

    pub async fn release(&self, name: &str, timeout: Duration, reporter: &Reporter) -> Result<Release> {
        let cluster = self.connect(timeout).await?;
        Release::new(&cluster, name, self.namespace.as_deref().unwrap_or(cluster.default_namespace()), reporter)
    }

    /// For a command that runs the steps of a revision again. Those of plugin directories take their place.
    pub async fn step_sources(&self, plugins: &[PathBuf], reporter: &Reporter) -> Result<StepSources> {
        let input = Input { plugins: plugins.into(), registries: self.loading(), ..Input::default() };
        Ok(StepSources { replace_stored: !plugins.is_empty(), ..StepSources::of(&input, reporter).await? })
    }
}

// What a plan may do to objects that exist.
#[derive(Args)]
pub struct Permissions {
    /// Take over objects that exist and are not this release's
    #[arg(long)]
    adopt: bool,
    /// Let an adoption change the values that a Secret has
    #[arg(long)]
    overwrite_secrets: bool,
    /// Delete and create again what cannot be updated in place
    #[arg(long)]
    recreate: bool,
    /// Also delete Namespaces, claims, volumes, CRDs and whatever owns a claim
    #[arg(long)]
    delete_data: bool,
    /// Run no final or review step; the history says so
    #[arg(long)]
    pub skip_review: bool,
}

impl Permissions {
    pub fn options(&self) -> PlanOptions {
        PlanOptions {
            adopt: self.adopt,
            overwrite_secrets: self.overwrite_secrets,
            recreate: self.recreate,
            delete_data: self.delete_data,
            skip_review: self.skip_review,
            ..PlanOptions::default()
        }
    }
}

// How much a plan may prune.
#[derive(Args)]
pub struct Pruning {
    /// Block the plan if it deletes more objects than this number, or this percentage of the release's
    #[arg(long, value_name = "N|N%")]
    pub max_deletions: Option<DeletionLimit>,
    /// Delete nothing that has left the input; it stays in the release, for a later apply to prune
    #[arg(long)]
    no_prune: bool,
}

impl Pruning {
    pub fn added_to(&self, options: PlanOptions) -> PlanOptions {
        PlanOptions { max_deletions: self.max_deletions, no_prune: self.no_prune, ..options }
    }
}

// The flags that shape an apply, and so its plan.
#[derive(Args)]
pub struct ShapeFlags {
    #[command(flatten)]
    pub input: InputFlags,
    /// Go on without plugins, although the last revision had some
    #[arg(long, conflicts_with = "plugins")]
    no_plugins: bool,
    /// Create the release's namespace if it does not exist
    #[arg(long)]
    create_namespace: bool,
    /// Write only this object, and delete nothing; repeatable
    #[arg(long, value_name = "KIND[.GROUP]/[NAMESPACE/]NAME")]
    only: Vec<String>,
    #[command(flatten)]
    pub permissions: Permissions,
    #[command(flatten)]
    pub pruning: Pruning,
}

impl ShapeFlags {
    pub fn options(&self) -> PlanOptions {
        PlanOptions {
            version: self.input.release_version.clone(),
            create_namespace: self.create_namespace,
            no_plugins: self.no_plugins,
            only: self.only.clone(),
            ..self.pruning.added_to(self.permissions.options())
        }
    }
}

// How much of each change is shown.
#[derive(Args)]
pub struct DetailFlags {
    /// List the changes without their fields
    #[arg(long)]
    summary: bool,
    /// Show every field of every object, and fold nothing
    #[arg(long, conflicts_with = "summary")]
    full: bool,
}

impl DetailFlags {
    pub fn detail(&self) -> Detail {
        match (self.summary, self.full) {
            (true, _) => Detail::Summary,
            (_, true) => Detail::Full,
            _ => Detail::Folded,
        }
    }
}

#[derive(Args)]
pub struct Timeout {
    /// How long it may all take, not counting the time that you take to answer
    #[arg(long = "timeout", id = "timeout", value_name = "DURATION", default_value = "5m", value_parser = parse_timeout)]
    pub limit: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Keeps shared flags out of the help of a command that has no use for them.
pub fn hiding(names: &[&str]) -> impl Fn(clap::Arg) -> clap::Arg {
    move |flag| if names.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag }
}

pub fn parse_duration(text: &str) -> Result<Duration> {
    humantime::parse_duration(text).map_err(|_| anyhow!("write it with a unit, such as `90s` or `5m`"))
}

fn parse_timeout(text: &str) -> Result<Duration> {
    let limit = parse_duration(text)?;
    ensure!(!limit.is_zero(), "it must be longer than zero; `--no-wait` skips the waiting");
    Ok(limit)
}
