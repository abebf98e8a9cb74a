//! Runs the user's own `helm` and `kustomize`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::chart::Charts;
use super::processes::Processes;
use crate::error::{Error, ErrorKind};
use crate::manifest::Origin;
use crate::manifest::Text;
use crate::report::Reporter;

pub const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
pub const CHART: &str = "Chart.yaml";

/// What a chart's or a package's templates see, and where the tools that render them run.
#[derive(Clone, Default)]
pub struct RenderOptions {
    pub release: Option<String>,
    pub namespace: Option<String>,
    pub values: Vec<PathBuf>,
    pub sets: Vec<String>,
    pub kube_version: Option<String>,
    /// Each as `group/version`, or `group/version/Kind`.
    pub api_versions: Vec<String>,
    pub processes: Processes,
    pub charts: Arc<Charts>,
    pub is_in_a_package: bool,
    pub allow_package_grants: bool,
}

impl RenderOptions {
    pub fn release_name(&self) -> &str {
        self.release.as_deref().unwrap_or("release-name")
    }

    pub fn namespace_name(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }
}

pub fn is_chart(path: &Path) -> bool {
    path.join(CHART).is_file()
}

pub fn is_kustomization(path: &Path) -> bool {
    KUSTOMIZATIONS.iter().any(|name| path.join(name).is_file())
}

pub fn kustomize(folder: &Path, options: &RenderOptions, reporter: &Reporter) -> Result<Text> {
    let (mut kustomize, label) = (Command::new("kustomize"), folder.display().to_string());
    kustomize.arg("build").arg(Path::new(".").join(folder));
    let printed = run(&mut kustomize, &label, &options.processes)?.checked("kustomize", &label)?;
    printed.said.lines().filter(|line| !line.trim().is_empty()).for_each(|line| reporter.log("kustomize", line));
    Ok(Text::Bytes { name: format!("<kustomize {label}>"), bytes: printed.out })
}

pub struct Printed {
    pub has_succeeded: bool,
    pub out: Vec<u8>,
    /// Its standard error.
    pub said: String,
}

impl Printed {
    pub fn checked(self, tool: &str, label: &str) -> Result<Self> {
        ensure!(self.has_succeeded, "`{tool}` could not render {label}:\n{}", self.said.trim());
        Ok(self)
    }
}

/// `label` names what the tool works on.
pub fn run(command: &mut Command, label: &str, processes: &Processes) -> Result<Printed> {
    let tool = command.get_program().display().to_string();
    let home_page = match tool.as_str() {
        "helm" => "https://helm.sh/docs/intro/install/",
        _ => "https://kubectl.docs.kubernetes.io/installation/kustomize/",
    };
    let output = match processes.output(command, format!("`{tool}`, which was still rendering {label}")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!(
                Error::new(ErrorKind::Other, format!("{label} is rendered by `{tool}`, which is not on PATH"))
                    .advise(format!("install it from {home_page}"))
            )
        }
        output => output.with_context(|| format!("cannot run `{tool}`"))?,
    };
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok(Printed { has_succeeded: output.status.success(), out: output.stdout, said })
}

/// For an object that a tool has printed: its chart's template, or else the file that the tool started from.
pub fn file_behind(origin: &Origin) -> Option<PathBuf> {
    let (name, _) = origin.position()?;
    let (_, folder) = name.strip_prefix('<')?.strip_suffix('>')?.split_once(' ')?;
    let template = origin.preamble().find_map(|line| Some(line.strip_prefix("# Source: ")?.split_once('/')?.1));
    let roots = ["Chart.yaml", "kustomization.yaml", "kustomization.yml", "Kustomization"];
    template.into_iter().chain(roots).map(|file| Path::new(folder).join(file)).find(|file| file.is_file())
}
