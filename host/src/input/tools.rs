//! Runs the user's own `helm` and `kustomize`.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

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

pub fn helm(chart: &Path, options: &RenderOptions, reporter: &Reporter) -> Result<Text> {
    if uses_lookup(chart) {
        reporter.warn(format!(
            "{} uses `lookup`, which finds nothing in `helm template`; what it would keep, such as a generated password, is made anew",
            chart.display()
        ));
    }
    let mut helm = Command::new("helm");
    helm.args(["template", "--include-crds"]);
    // One argument each, so that no value can be taken for a flag.
    let mut flag = |name: &str, value: &dyn AsRef<std::ffi::OsStr>| {
        _ = helm.arg(OsString::from_iter([name.as_ref(), "=".as_ref(), value.as_ref()]))
    };
    flag("--namespace", &options.namespace_name());
    options.values.iter().for_each(|file| flag("--values", file));
    options.sets.iter().for_each(|setting| flag("--set", setting));
    options.kube_version.iter().for_each(|version| flag("--kube-version", version));
    options.api_versions.iter().for_each(|version| flag("--api-versions", version));
    helm.arg("--").arg(options.release_name()).arg(Path::new(".").join(chart));
    run(helm, chart, "https://helm.sh/docs/intro/install/", &options.processes, reporter)
}

pub fn kustomize(folder: &Path, options: &RenderOptions, reporter: &Reporter) -> Result<Text> {
    let mut kustomize = Command::new("kustomize");
    kustomize.arg("build").arg(Path::new(".").join(folder));
    run(kustomize, folder, "https://kubectl.docs.kubernetes.io/installation/kustomize/", &options.processes, reporter)
}

fn run(
    mut command: Command,
    folder: &Path,
    home_page: &str,
    processes: &Processes,
    reporter: &Reporter,
) -> Result<Text> {
    let (tool, folder) = (command.get_program().display().to_string(), folder.display());
    let output = match processes.output(&mut command, format!("`{tool}`, which was still rendering {folder}")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!(
                Error::new(ErrorKind::Other, format!("{folder} is rendered by `{tool}`, which is not on PATH"))
                    .advise(format!("install it from {home_page}"))
            )
        }
        output => output.with_context(|| format!("cannot run `{tool}`"))?,
    };
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{tool}` could not render {folder}:\n{}", said.trim());
    said.lines().filter(|line| !line.trim().is_empty()).for_each(|line| reporter.log(&tool, line));
    Ok(Text::Bytes { name: format!("<{tool} {folder}>"), bytes: output.stdout })
}

/// For an object that a tool has printed: its chart's template, or else the file that the tool started from.
pub fn file_behind(origin: &Origin) -> Option<PathBuf> {
    let (name, _) = origin.position()?;
    let (_, folder) = name.strip_prefix('<')?.strip_suffix('>')?.split_once(' ')?;
    let template = origin.preamble().find_map(|line| Some(line.strip_prefix("# Source: ")?.split_once('/')?.1));
    let roots = ["Chart.yaml", "kustomization.yaml", "kustomization.yml", "Kustomization"];
    template.into_iter().chain(roots).map(|file| Path::new(folder).join(file)).find(|file| file.is_file())
}

fn uses_lookup(chart: &Path) -> bool {
    let files = WalkDir::new(chart)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().components().any(|part| part.as_os_str() == "templates"));
    files.filter_map(|entry| std::fs::read_to_string(entry.path()).ok()).any(|text| text.contains("lookup \""))
}
