//! Runs the user's own `helm` and `kustomize`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::chart::Charts;
use super::processes::Processes;
use crate::confine::{self, Allowance, Confinement, LACK, MAX_MEMORY_BYTES};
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
    /// Set if the files are someone else's. The tools can then read only this folder.
    pub root: Option<PathBuf>,
    pub confinement: Confinement,
    /// Set for a tenant, who may have this many objects.
    pub max_objects: Option<usize>,
}

impl RenderOptions {
    pub fn release_name(&self) -> &str {
        self.release.as_deref().unwrap_or("release-name")
    }

    pub fn namespace_name(&self) -> &str {
        self.namespace.as_deref().unwrap_or("default")
    }

    /// Runs a tool that renders. If it is confined, it may also write to its `home`, and connect to `port`.
    pub fn run(
        &self,
        command: &mut Command,
        label: &str,
        home: &Path,
        port: Option<u16>,
        reporter: &Reporter,
    ) -> Result<Printed> {
        let tool = command.get_program().display().to_string();
        let Some(root) = self.root.as_ref().filter(|_| self.confinement != Confinement::Off) else {
            return run(command, label, &self.processes, None);
        };
        check_can_confine(&tool, self.confinement, reporter)?;
        let allowance =
            Allowance { readable: vec![root.clone()], writable: vec![home.into()], port, ..Allowance::default() };
        let confined = |command: &mut Command| {
            // Whatever is not for loopback then goes to the port, which is no proxy, and no name is looked up.
            let proxy = format!("http://127.0.0.1:{}", port.unwrap_or(1));
            command.envs([("HOME", home), ("TMPDIR", home)]).envs([("HTTP_PROXY", &proxy), ("HTTPS_PROXY", &proxy)]);
            run(command, label, &self.processes, Some(&allowance)).map(|printed| printed.with_its_limits(&tool))
        };
        let mut free = Command::new(&tool);
        free.args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => free.env(name, value),
                None => free.env_remove(name),
            };
        }
        let printed = confined(command);
        let succeeds = |printed: &Result<Printed>| printed.as_ref().is_ok_and(|printed| printed.has_succeeded);
        let may_go_free = self.confinement == Confinement::Auto && self.max_objects.is_none();
        // The package has no say in this, since the tool is asked only for its version.
        let version = || Command::new(&tool);
        if succeeds(&printed)
            || !may_go_free
            || succeeds(&confined(version().arg("version")))
            || !succeeds(&run(version().arg("version"), label, &self.processes, None))
        {
            return printed;
        }
        reporter.warn(format!(
            "`{tool}` renders {label} with all your files and your network, since it does not start when confined; put the program itself on PATH, and not a wrapper"
        ));
        run(&mut free, label, &self.processes, None)
    }
}

pub fn check_can_confine(tool: &str, confinement: Confinement, reporter: &Reporter) -> Result<()> {
    if !confine::is_available() {
        let problem = format!("`{tool}` would work on someone else's files, and {LACK}");
        ensure!(
            confinement != Confinement::Required,
            Error::new(ErrorKind::Refused, problem).advise("`--confinement auto` lets it run")
        );
        reporter.warn(format!("{problem}; `--confinement required` refuses that, and `off` accepts it"));
    }
    Ok(())
}

pub fn is_chart(path: &Path) -> bool {
    path.join(CHART).is_file()
}

pub fn is_kustomization(path: &Path) -> bool {
    KUSTOMIZATIONS.iter().any(|name| path.join(name).is_file())
}

pub fn kustomize(folder: &Path, label: &Path, options: &RenderOptions, reporter: &Reporter) -> Result<Text> {
    let (mut kustomize, label) = (Command::new("kustomize"), label.display().to_string());
    kustomize.arg("build").arg(Path::new(".").join(folder));
    let home = crate::files::private_folder("weft-kustomize-")?;
    let printed = options.run(&mut kustomize, &label, home.path(), None, reporter)?.checked("kustomize", &label)?;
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
    /// A refusal by the kernel reads like any other failure, so the message says what the tool was denied.
    fn with_its_limits(self, tool: &str) -> Self {
        if self.has_succeeded {
            return self;
        }
        // When it runs out of memory, Go goes on to print every stack.
        let said = self.said.split("\nruntime stack:").next().unwrap_or_default().trim_end();
        let limits = format!("it has no other files, no network, and {} MiB of memory", MAX_MEMORY_BYTES >> 20);
        Self { said: format!("{said}\n`{tool}` is confined to its source: {limits}"), ..self }
    }

    pub fn checked(self, tool: &str, label: &str) -> Result<Self> {
        ensure!(self.has_succeeded, "`{tool}` could not render {label}:\n{}", self.said.trim());
        Ok(self)
    }
}

/// `label` names what the tool works on.
pub fn run(
    command: &mut Command,
    label: &str,
    processes: &Processes,
    allowance: Option<&Allowance>,
) -> Result<Printed> {
    let tool = command.get_program().display().to_string();
    let home_page = match tool.as_str() {
        "helm" => "https://helm.sh/docs/intro/install/",
        "git" => "https://git-scm.com/",
        _ => "https://kubectl.docs.kubernetes.io/installation/kustomize/",
    };
    let verb = if tool == "git" { "fetched" } else { "rendered" };
    let output = match processes.output(command, format!("`{tool}`, which was still rendering {label}"), allowance) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!(
                Error::new(ErrorKind::Other, format!("{label} is {verb} by `{tool}`, which is not on PATH"))
                    .advise(format!("install it from {home_page}"))
            )
        }
        output => output.with_context(|| format!("cannot run `{tool}` on {label}"))?,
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
