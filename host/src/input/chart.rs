//! Renders a Helm chart as `helm install` and `helm upgrade` would, with the user's own `helm`.

mod api;
mod endpoint;
pub mod fetch;
mod files;
mod helm;
mod lookup;
mod output;
mod randomness;
mod record;
pub mod takeover;
mod values;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Handle;

use self::files::Files;
use self::helm::Helm;
use self::lookup::Lookup;
use self::output::Output;
use self::takeover::HelmRelease;
use super::destination::{Reads, ServedKind};
use super::tools::RenderOptions;
use crate::manifest::{ObjectId, Text, hash};
use crate::report::Reporter;

pub use record::{History, Moment, RenderedChart};
pub use values::Values;

/// A chart on this machine.
#[derive(Clone)]
pub struct Chart {
    folder: PathBuf,
    /// What the user called it.
    label: String,
    _unpacked: Option<Arc<TempDir>>,
}

impl Chart {
    pub fn at(folder: &Path) -> Self {
        Self::named(folder, folder.display().to_string())
    }

    pub fn named(folder: &Path, label: String) -> Self {
        Self { folder: folder.into(), label, _unpacked: None }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A hash of its files.
    pub fn digest(&self) -> Result<String> {
        Ok(Files::read(self)?.digest)
    }
}

/// The cluster that charts are rendered against.
pub struct Cluster {
    pub reads: Arc<dyn Reads>,
    /// Those that it serves, and those that another release is about to bring.
    pub kinds: Vec<ServedKind>,
    pub runtime: Handle,
    /// `None` if the objects are not for a release.
    pub history: Option<History>,
    pub takeover: Option<HelmRelease>,
}

/// What the charts of one input have shown, besides their objects.
#[derive(Clone, Default)]
pub struct Findings {
    pub charts: Vec<RenderedChart>,
    /// The CRDs that came from a `crds/` folder.
    pub crds: HashSet<ObjectId>,
    /// Set when a Helm release is taken over. It says whether the chart gives the objects that Helm has applied.
    pub is_as_under_helm: Option<bool>,
    pub lookups: Vec<Lookup>,
    crd_texts: HashSet<String>,
}

/// What the charts of one input share.
#[derive(Default)]
pub struct Charts {
    pub cluster: Option<Cluster>,
    pub findings: Mutex<Findings>,
}

/// This blocks while `helm` runs.
pub fn render(chart: &Chart, values: &Values, options: &RenderOptions, reporter: &Reporter) -> Result<Text> {
    let files = Files::read(chart)?;
    let helm = Helm::prepare(chart, &files, values, options, reporter)?;
    let cluster = options.charts.cluster.as_ref();
    if cluster.is_none() && files.uses_lookup {
        reporter.warn(format!(
            "{} uses `lookup`, which finds nothing without `--cluster`; what it would keep, such as a generated password, is made anew",
            chart.label
        ));
    }
    let mut output = match cluster.and_then(|cluster| Some((cluster, cluster.history.as_ref()?))) {
        Some((cluster, history)) => for_release(&helm, cluster, history)?,
        None => helm.template(Moment::INSTALL, &[])?,
    };
    if files.may_be_random {
        randomness::check(&helm, &mut output)?;
    }
    let findings = &mut *options.charts.findings.lock();
    findings.crds.extend(output.crds().into_iter().map(|crd| crd.id));
    // A subchart that has two aliases brings its CRDs twice.
    output.retain_crds(|text| findings.crd_texts.insert(text.into()));
    output.log.iter().for_each(|line| reporter.log("helm", line));
    Ok(Text::Bytes { name: format!("<helm {}>", chart.label), bytes: output.text().into() })
}

/// If the chart gives what the release has when it is told the same as last time, that stands. Otherwise `IsUpgrade` and
/// `Revision` would make a change of every apply.
fn for_release(helm: &Helm, cluster: &Cluster, history: &History) -> Result<Output> {
    let (options, values) = (helm.options, helm.merged_values()?);
    let inputs = hash::short(&json!([helm.files.digest, values, options.release_name()]));
    let as_before = |moment: Moment, is_same: &dyn Fn(&Output) -> bool| helm.template(moment, &[]).ok().filter(is_same);
    let unchanged = match &cluster.takeover {
        Some(old) => as_before(old.moment(), &|output| old.has_the_objects_of(output)),
        None => (history.deployed.iter().find(|last| last.inputs == inputs))
            .and_then(|last| as_before(last.moment, &|output| output.fingerprint() == last.output)),
    };
    let is_unchanged = unchanged.is_some();
    let output = match unchanged {
        Some(output) => output,
        None => helm.template(cluster.takeover.as_ref().map_or(history.next, HelmRelease::next_moment), &[])?,
    };
    let findings = &mut *options.charts.findings.lock();
    if let Some(old) = &cluster.takeover {
        let is_same = is_unchanged || old.has_the_objects_of(&output);
        old.compare(&output, is_same, options.namespace_name(), helm.reporter);
        findings.is_as_under_helm = Some(is_same);
    }
    findings.charts.push(RenderedChart {
        name: helm.files.name.clone(),
        version: helm.files.version.clone(),
        values: (!options.is_in_a_package).then_some(values),
        has_inherited_values: helm.values.is_inherited,
        came_from_helm: cluster.takeover.is_some() || history.last.iter().any(|last| last.came_from_helm),
        inputs,
        output: output.fingerprint(),
        moment: output.moment,
        notes: output.notes.clone(),
    });
    Ok(output)
}
