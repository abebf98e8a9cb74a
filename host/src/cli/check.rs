//! `weft check`

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::flags::Globals;
use super::input::RenderFlags;
use super::{Answer, Console};
use crate::check::{self, AtAdmission, is_about_the_objects};
use crate::error::Error;
use crate::manifest;
use crate::report::{Reporter, Severity};
use crate::schema::Minor;
use crate::show::verdict::{Output, Verdict};

#[derive(clap::Args)]
#[command(mut_arg("kube_version", |arg| arg.help("The Kubernetes version to check against [default: the newest that Weft knows]")))]
#[command(mut_arg("cluster", |arg| arg.help("Take the version, the CRDs and live objects from the cluster")))]
pub struct Args {
    #[command(flatten)]
    source: RenderFlags,
    /// A file or a directory with the CRDs of kinds that the input does not define; repeatable
    #[arg(long, value_name = "PATH")]
    crds: Vec<PathBuf>,
    #[command(flatten)]
    flags: CheckFlags,
}

// How a check reports.
#[derive(clap::Args)]
pub struct CheckFlags {
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Exit with 1 on a warning too, such as a kind with no schema
    #[arg(long)]
    strict: bool,
    /// The pipeline also runs at admission: report each step that cannot, or that would edit an object twice
    #[arg(long)]
    admission: bool,
    /// The pipeline never runs at admission: do not warn of edits that would do nothing there
    #[arg(long, conflicts_with = "admission")]
    no_admission: bool,
}

pub async fn run(args: Args, globals: &Globals, console: &Console) -> Result<Answer> {
    let reporter = console.log_reporter().keeping_findings();
    let verdict = check(&args, globals, &reporter).await.map_err(|error| reporter.redact_error(error))?;
    args.flags.report(&verdict, console)
}

impl CheckFlags {
    pub fn at_admission(&self) -> AtAdmission {
        match (self.admission, self.no_admission) {
            (true, _) => AtAdmission::Yes,
            (_, true) => AtAdmission::No,
            _ => AtAdmission::Maybe,
        }
    }

    pub fn report(&self, verdict: &Verdict, console: &Console) -> Result<Answer> {
        let fails_at = if self.strict { Severity::Warning } else { Severity::Error };
        match self.output {
            Output::Text => console.print(&verdict.text())?,
            Output::Json => console.emit(&verdict.json())?,
            Output::Github => console.emit(&verdict.github())?,
            Output::Junit => console.emit(&verdict.junit(fails_at)?)?,
            Output::Sarif => console.emit(&verdict.sarif())?,
        }
        let has_failed = verdict.findings.iter().any(|finding| finding.severity >= fails_at);
        Ok(if has_failed { Answer::No } else { Answer::Yes })
    }
}

async fn check(args: &Args, globals: &Globals, reporter: &Reporter) -> Result<Verdict> {
    args.source.kube_version().map(str::parse::<Minor>).transpose()?;
    let definitions = definitions(&args.crds, reporter)?;
    let stopped = |error: &Error| Ok(Verdict::stopped(error, reporter));
    let (loaded, options) = match args.source.load(definitions, globals, reporter).await {
        Ok(loaded) => loaded,
        Err(error) if Error::of(&error).is_in_a_manifest() => return stopped(&Error::of(&error)),
        Err(error) => return Err(error),
    };
    ensure!(
        !loaded.objects.is_empty(),
        Error::invalid("the input holds no objects")
            .advise("check the path, and that any command which produces it has succeeded")
    );
    match check::run(loaded, &options, args.flags.at_admission(), reporter).await {
        Ok(report) => Ok(Verdict::of(report, reporter)),
        Err(error) if is_about_the_objects(&Error::of(&error)) => stopped(&Error::of(&error)),
        Err(error) => Err(error),
    }
}

pub fn definitions(paths: &[PathBuf], reporter: &Reporter) -> Result<Vec<Arc<Value>>> {
    let mut definitions = Vec::new();
    for path in paths {
        let objects = manifest::read(&[path], reporter)?;
        let before = definitions.len();
        definitions
            .extend(objects.into_iter().filter(|object| object.id.kind.is_crd()).map(|object| Arc::new(object.value)));
        ensure!(
            definitions.len() > before,
            Error::invalid(format!("{} holds no CustomResourceDefinition", path.display()))
                .advise("`kubectl get crds -o yaml` prints those of a cluster")
        );
    }
    Ok(definitions)
}
