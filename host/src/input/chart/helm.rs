//! Runs `helm` on one chart.
//!
//! `helm template` cannot be told a revision, and prints no notes. So against a cluster it gets a copy of the chart with two
//! more templates: one that runs first and sets `.Release`, and one that runs last and holds the notes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::Api;
use super::endpoint::Endpoint;
use super::files::Files;
use super::output::Output;
use super::{Chart, Cluster, Moment, Values};
use crate::error::{Error, ErrorKind};
use crate::input::destination::ServedKind;
use crate::input::tools::{self, CHART, RenderOptions};
use crate::manifest::Object;
use crate::manifest::fields::Fields;
use crate::report::Reporter;

/// Helm renders the deepest templates first, those of subcharts included.
const FIRST: &str = "templates/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/w/weft-release.yaml";
/// Among the shallowest, it goes by name, backwards.
const LAST: &str = "templates/0-weft-notes.yaml";
/// Once it has rendered a chart, Helm says this if the server lacks one of its kinds. Weft's plan is the judge of that.
const UNKNOWN_KIND: &str = "unable to build kubernetes objects from release manifest";

pub struct Helm<'a> {
    pub chart: &'a Chart,
    pub files: &'a Files,
    pub values: &'a Values,
    pub options: &'a RenderOptions,
    pub reporter: &'a Reporter,
    /// It holds values, so only this user can read it.
    workspace: TempDir,
}

fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes));
    written.context("cannot write to the temporary folder")
}

impl<'a> Helm<'a> {
    pub fn prepare(
        chart: &'a Chart,
        files: &'a Files,
        values: &'a Values,
        options: &'a RenderOptions,
        reporter: &'a Reporter,
    ) -> Result<Self> {
        let helm =
            Self { chart, files, values, options, reporter, workspace: crate::files::private_folder("weft-chart-")? };
        for (number, file) in values.files.iter().enumerate() {
            file.bytes.iter().try_for_each(|bytes| write(&helm.values_file(number), bytes))?;
        }
        if options.charts.cluster.is_some() {
            files.contents.iter().try_for_each(|(path, bytes)| write(&helm.copy().join(path), bytes))?;
            let has_notes = files.contents.contains_key(Path::new("templates/NOTES.txt"));
            let notes = if has_notes { r#"include (print .Template.BasePath "/NOTES.txt") ."# } else { r#""""# };
            let data =
                format!("notes: {{{{ {notes} | b64enc | quote }}}}, revision: {{{{ .Release.Revision | quote }}}}");
            write(
                &helm.copy().join(LAST),
                format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: notes}}\ndata: {{ {data} }}\n"),
            )?;
        }
        Ok(helm)
    }

    fn copy(&self) -> PathBuf {
        self.workspace.path().join("chart")
    }

    fn values_file(&self, number: usize) -> PathBuf {
        self.workspace.path().join(format!("values-{number}.yaml"))
    }

    /// A `lookup` finds the objects of `overlay` in place of the cluster's.
    pub fn template(&self, moment: Moment, overlay: &[&Object]) -> Result<Output> {
        let Some(cluster) = &self.options.charts.cluster else {
            let printed = self.run(&mut self.template_command(&[], &Path::new(".").join(&self.chart.folder)), None)?;
            return self.output(printed, moment);
        };
        let Moment { is_upgrade, revision } = moment;
        let settings =
            [("IsUpgrade", json!(is_upgrade)), ("IsInstall", json!(!is_upgrade)), ("Revision", json!(revision))];
        let settings = settings.map(|(key, value)| format!("{{{{- $_ := set .Release \"{key}\" {value} -}}}}"));
        write(&self.copy().join(FIRST), settings.concat())?;
        // Helm installs the CRDs of `crds/` before it renders. Which subcharts are enabled shows only afterwards.
        let coming = |crds: &[Object]| -> HashSet<ServedKind> {
            let defined = crds.iter().flat_map(|crd| ServedKind::defined_by(&crd.value));
            defined.filter(|kind| !cluster.kinds.iter().any(|served| served.kind == kind.kind)).collect()
        };
        let assumed = coming(&self.files.crds);
        let output = self.against(cluster, moment, &assumed, overlay)?;
        let actual = if assumed.is_empty() { HashSet::new() } else { coming(&output.crds()) };
        if actual == assumed { Ok(output) } else { self.against(cluster, moment, &actual, overlay) }
    }

    fn against(
        &self,
        cluster: &Cluster,
        moment: Moment,
        coming: &HashSet<ServedKind>,
        overlay: &[&Object],
    ) -> Result<Output> {
        let endpoint = Endpoint::start(Api::new(cluster, self.options, coming, overlay), cluster, self.reporter)?;
        let run = |more: &[&str]| {
            // With `--is-upgrade`, Helm does not ask whose the objects are.
            let flags = [&["--dry-run=server", "--is-upgrade", "--disable-openapi-validation"], more].concat();
            let mut command = self.template_command(&flags, &self.copy());
            self.run(self.connected(&mut command, &endpoint)?, Some(endpoint.port))
        };
        let mut printed = run(&[])?;
        if !printed.has_succeeded && printed.said.contains(UNKNOWN_KIND) {
            // With `--debug`, it prints what it has rendered before it fails.
            let again = run(&["--debug"])?;
            if !again.said.contains(UNKNOWN_KIND) {
                printed = again;
            } else if !again.out.trim_ascii().is_empty() {
                printed = tools::Printed { has_succeeded: true, said: String::new(), ..again };
            }
        }
        let made =
            endpoint.finish().map_err(|refusal| refusal.within(format!("cannot render {}", self.chart.label)))?;
        for lookup in made {
            let lookups = &mut self.options.charts.findings.lock().lookups;
            if !lookups.contains(&lookup) {
                lookups.push(lookup);
            }
        }
        let mut output = self.output(printed, moment)?;
        let last = output.take(LAST);
        let data = last.as_ref().and_then(|part| part.objects().first()).map(|object| &object.value["data"]);
        let Some(data) = data.filter(|data| data["revision"].text().parse() == Ok(moment.revision)) else {
            let problem = format!("`helm` has left out a template that Weft adds to {}", self.chart.label);
            bail!(
                Error::invalid(problem).advise(format!("see that its .helmignore matches neither {LAST} nor {FIRST}"))
            );
        };
        output.notes = String::from_utf8_lossy(&BASE64_STANDARD.decode(data["notes"].text())?).trim().into();
        Ok(output)
    }

    /// The user's values as Helm merges them, without the chart's defaults.
    pub fn merged_values(&self) -> Result<Value> {
        let cluster = self.options.charts.cluster.as_ref().filter(|_| !self.values.is_empty());
        let (None, Some(cluster)) = (&self.values.merged, cluster) else {
            return Ok(self.values.merged.clone().unwrap_or(json!({})));
        };
        let empty = self.workspace.path().join("empty");
        write(&empty.join(CHART), "{apiVersion: v2, name: empty, version: 1.0.0}")?;
        let endpoint = Endpoint::start(Api::new(cluster, self.options, &HashSet::new(), &[]), cluster, self.reporter)?;
        let mut command = self.command(&["install", "--dry-run=client", "--output=json"]);
        let printed = self.run(self.connected(command.arg("empty").arg(empty), &endpoint)?, Some(endpoint.port))?;
        let mut release: Value = serde_json::from_slice(&printed.checked("helm", &self.chart.label)?.out)?;
        Ok(release.take_key("config").unwrap_or(json!({})))
    }

    /// Each value goes in one argument with its flag, so that none can be taken for a flag.
    fn command(&self, arguments: &[&str]) -> Command {
        let mut helm = Command::new("helm");
        helm.args(arguments).arg(format!("--namespace={}", self.options.namespace_name()));
        for (number, file) in self.values.files.iter().enumerate() {
            let place =
                if file.bytes.is_some() { self.values_file(number).display().to_string() } else { file.name.clone() };
            helm.arg(format!("--values={place}"));
        }
        helm.args(&self.values.sets);
        helm
    }

    fn template_command(&self, flags: &[&str], folder: &Path) -> Command {
        let (mut helm, options) = (self.command(&["template", "--include-crds"]), self.options);
        // Against a server, Helm 3 still goes by these, and Helm 4 asks.
        helm.args(options.kube_version.iter().map(|version| format!("--kube-version={version}")));
        helm.args(options.api_versions.iter().map(|version| format!("--api-versions={version}")));
        helm.args(flags).arg("--").arg(options.release_name()).arg(folder);
        helm
    }

    /// Leaves Helm no other way to a cluster than the endpoint.
    fn connected<'c>(&self, helm: &'c mut Command, endpoint: &Endpoint) -> Result<&'c mut Command> {
        let kubeconfig = self.workspace.path().join("kubeconfig");
        let config = json!({
            "clusters": [{"name": "weft", "cluster": {"server": endpoint.url}}],
            "contexts": [{"name": "weft", "context": {"cluster": "weft"}}],
            "current-context": "weft",
        });
        write(&kubeconfig, config.to_string())?;
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"HELM_KUBE")) {
            helm.env_remove(name);
        }
        helm.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", self.workspace.path().join("cache"));
        Ok(helm.env_remove("HELM_DRIVER").env("HELM_BURST_LIMIT", "1000").env("HELM_QPS", "1000"))
    }

    /// What Helm says then names the user's files, and not their copies.
    fn run(&self, command: &mut Command, port: Option<u16>) -> Result<tools::Printed> {
        let mut printed = self.options.run(command, &self.chart.label, self.workspace.path(), port, self.reporter)?;
        for (number, file) in self.values.files.iter().enumerate() {
            printed.said = printed.said.replace(&self.values_file(number).display().to_string(), &file.name);
        }
        Ok(printed)
    }

    fn output(&self, printed: tools::Printed, moment: Moment) -> Result<Output> {
        let printed = printed.checked("helm", &self.chart.label)?;
        let text = String::from_utf8(printed.out).map_err(|_| {
            Error::new(ErrorKind::Invalid, format!("{} gives text that is not UTF-8", self.chart.label))
        })?;
        let mut output = Output::parse(&text, moment);
        // Weft has seen to what Helm warns of here.
        let is_news = |line: &&str| !line.trim().is_empty() && !line.contains("contains CRDs");
        output.log = printed.said.lines().filter(is_news).map(Into::into).collect();
        Ok(output)
    }
}
