//! What the charts of an input are rendered against, and which values they start from.

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tokio::runtime::Handle;

use super::chart::takeover::HelmRelease;
use super::chart::{Cluster, History, Values};
use super::destination::{Destination, ServedKind};
use super::load::Input;
use super::package::Layer;
use crate::error::Error;
use crate::manifest::Pointer;
use crate::manifest::fields::Fields;
use crate::report::Reporter;

impl Input {
    pub(super) async fn cluster_for_charts(
        &self,
        destination: &dyn Destination,
        reporter: &Reporter,
    ) -> Result<Cluster> {
        let reads = destination.reads();
        let (mut kinds, history) = tokio::try_join!(reads.kinds(), destination.chart_history())?;
        let coming: Vec<ServedKind> = self
            .foreseen_crds
            .iter()
            .flat_map(|crd| ServedKind::defined_by(crd))
            .filter(|kind| !kinds.contains(kind))
            .collect();
        kinds.extend(coming);
        let mut takeover = None;
        if let (true, Some(history), Some(name), Some(namespace)) =
            (self.from_helm, &history, &self.release, &self.namespace)
        {
            if history.next.is_upgrade && history.last.iter().any(|last| last.came_from_helm) {
                reporter.note(
                    "this release has been taken over already, so it starts from the values of its last revision",
                );
            } else {
                let old = HelmRelease::find(&*reads, name, namespace).await?;
                ensure!(
                    !history.next.is_upgrade,
                    Error::invalid(format!("`{name}` is a Weft release already, so Helm's values may be out of date"))
                        .advise("apply it without `--from-helm`")
                );
                takeover = Some(old);
            }
        }
        Ok(Cluster { reads, kinds, runtime: Handle::current(), history, takeover })
    }

    /// The values that a chart has before the user's files and settings.
    pub(super) fn first_values(&self, cluster: Option<&Cluster>, reporter: &Reporter) -> Result<Values> {
        if let Some(old) = cluster.and_then(|cluster| cluster.takeover.as_ref()) {
            return Ok(Values::of("Helm's record", old.values.clone(), true));
        }
        let history: Option<&History> = cluster.and_then(|cluster| cluster.history.as_ref());
        let last = history.and_then(|history| {
            history.last.iter().find_map(|last| Some((last.values.as_ref()?, last.has_inherited_values)))
        });
        let gives_values =
            !self.values.is_empty() || !self.sets.is_empty() || !self.typed_sets.is_empty() || !self.layers.is_empty();
        let save = "`weft get RELEASE --values --show-secrets` prints them for a file";
        match last {
            Some((values, is_inherited)) if self.reuse_values || self.from_helm => {
                return Ok(Values::of("the last revision", values.clone(), is_inherited));
            }
            None if self.reuse_values && history.is_some_and(|history| history.next.is_upgrade) => {
                bail!(
                    Error::invalid("no revision of this release has recorded a chart's values")
                        .advise("give them all this once, without `--reuse-values`")
                )
            }
            Some((values, true)) if values.entries().next().is_some() && !gives_values => {
                bail!(
                    Error::invalid("the release has the values that it had under Helm, and this would drop them")
                        .advise(format!("pass `--reuse-values`, or give them with `--values`; {save}"))
                )
            }
            Some((values, true)) if values.entries().next().is_some() && self.values.is_empty() => {
                reporter.warn(format!(
                    "this drops the values that the release had under Helm; `--reuse-values` keeps them, and {save}"
                ))
            }
            _ => {}
        }
        Ok(Values::default())
    }

    /// This blocks while a pipe is read.
    pub(super) fn with_given_values(&self, mut values: Values) -> Result<Values> {
        for Layer { source, values: entries, is_text, .. } in &self.layers {
            let mut map = json!({});
            for (key, value) in entries {
                // The key of a text is a path, as in `--set`.
                let path: Vec<&str> = if *is_text { key.split('.').collect() } else { vec![key] };
                Pointer::from_segments(path)
                    .set(&mut map, value.clone())
                    .map_err(|error| Error::invalid(error).within(source))?;
            }
            values.add_map(source, &map);
        }
        self.values.iter().try_for_each(|file| values.add_file(file))?;
        self.sets.iter().for_each(|setting| values.add_setting(setting));
        values.add_values(&self.typed_sets);
        Ok(values)
    }
}
