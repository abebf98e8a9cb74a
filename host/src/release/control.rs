//! What a controller needs beyond a plan and an apply: to own a release, to resume a revision, and to repair drift.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::plan::change::Action;
use super::plan::decide::Mode;
use super::plan::target::{Course, PlanOptions, Target};
use super::store::record::{Control, Operation, Revision};
use super::{Plan, Release};
use crate::cluster::{Cluster, Resource};
use crate::error::{Error, ErrorKind};
use crate::manifest::fields::Fields;
use crate::manifest::hash;

/// What the record says of a release.
#[derive(Default)]
pub struct Standing {
    pub latest: Option<Revision>,
    /// The namespace of the Release resource that owns it.
    pub owner: Option<String>,
    /// A hash of all that its controller made the latest revision from.
    pub inputs: Option<String>,
    pub is_recorded: bool,
}

impl Standing {
    /// The latest revision, unless that began to delete the release.
    pub fn approved(&self) -> Option<&Revision> {
        self.latest.as_ref().filter(|latest| latest.operation != Operation::Delete)
    }
}

impl Release {
    /// The release as the Release resource in `namespace` writes it, from inputs that have this hash.
    pub(crate) fn controlled(&self, namespace: &str, inputs: &str) -> Self {
        let control = Control { namespace: namespace.into(), inputs: inputs.into(), ..Control::default() };
        Self { control: Some(control), ..self.clone() }
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        self.reporter.redact(text)
    }

    pub(crate) async fn standing(&self) -> Result<Standing> {
        let stored = self.redacted(self.load().await)?;
        let (is_recorded, mut record) = (stored.exists(), stored.record);
        let (owner, inputs) = record.control.map(|control| (control.namespace, control.inputs)).unzip();
        Ok(Standing { latest: record.revisions.pop(), owner, inputs, is_recorded })
    }

    /// Whether the Release resource that a record names still exists, as far as `cluster` may know.
    pub(crate) async fn is_owned_from(&self, cluster: &Cluster, namespace: &str) -> Result<bool> {
        match cluster.get(&Resource::releases(), Some(namespace), &self.name).await {
            Err(error) if error.is_forbidden() => Ok(true),
            // With the CRD gone, the server's answer is a bare 404.
            Err(error) if error.code == 404 && cluster.resolve(&Resource::releases().kind, None).await?.is_none() => {
                Ok(false)
            }
            found => Ok(found.context("cannot tell whether a controller owns the release")?.is_some()),
        }
    }

    /// Plans putting back what the latest revision wrote.
    pub(crate) async fn plan_repair(&self) -> Result<Plan> {
        self.redacted(self.plan_latest(Course::Repair, &PlanOptions::default()).await)
    }

    /// Plans the rest of the latest revision. `None` if that would take a liberty which its own plan did not have.
    pub(crate) async fn plan_resumption(&self, options: &PlanOptions) -> Result<Option<Plan>> {
        let plan = self.redacted(self.plan_latest(Course::Resume, options).await)?;
        let control = plan.stored.record.control.as_ref();
        Ok(control.is_some_and(|control| plan.liberties().is_subset(&control.approved)).then_some(plan))
    }

    async fn plan_latest(&self, course: Course, options: &PlanOptions) -> Result<Plan> {
        let stored = self.load_existing().await?;
        let target = Target { course, ..self.latest_target(&stored.record, None, options).await? };
        self.make_plan(Arc::new(target), stored, self.view(), &self.reporter.muted()).await
    }
}

impl Plan {
    /// Refuses anyone but the controller while one owns the release.
    pub(crate) async fn check_ours_to_write(&self) -> Result<()> {
        let (release, name) = (&self.release, &self.release.name);
        let Some(Control { namespace, .. }) = &self.stored.record.control else { return Ok(()) };
        if release.control.is_none() && release.is_owned_from(&release.cluster, namespace).await? {
            bail!(
                Error::new(
                    ErrorKind::Conflict,
                    format!("a controller owns release {release}, and nothing was written")
                )
                .advise(format!("change the Release resource `{name}` in namespace `{namespace}` instead"))
            );
        }
        Ok(())
    }

    /// For a plan with nothing to write: records that the latest revision stands for these inputs too.
    pub(crate) async fn settle_control(&self) -> Result<()> {
        let mut stored = self.stored.clone();
        if stored.record.control != self.release.control {
            stored.record.control.clone_from(&self.release.control);
            self.release.commit(&mut stored).await?;
        }
        Ok(())
    }

    /// A hash of each deletion, recreation and adoption, with the UID of the object that it falls on.
    pub(super) fn liberties(&self) -> BTreeSet<String> {
        let taken = self
            .writes
            .iter()
            .filter(|write| write.mode == Mode::Adopt || write.mode == Mode::Recreate && write.hook.is_none());
        let taken =
            taken.map(|write| json!([write.draft.live.as_ref().map(|live| live.uid()), write.mode == Mode::Adopt]));
        let deleted = self.removals.iter().filter(|removal| removal.deletes());
        taken.chain(deleted.map(|removal| json!(removal.live.uid()))).map(|liberty| hash::short(&liberty)).collect()
    }

    /// One object that cannot be repaired does not keep the others from it.
    pub(super) fn set_aside_what_is_blocked(&mut self) {
        let writes = self.writes.extract_if(.., |write| write.change.action == Action::Blocked);
        let labellings = self.labellings.extract_if(.., |labelling| labelling.change.action == Action::Blocked);
        self.beyond_repair =
            writes.map(|write| write.change).chain(labellings.map(|labelling| labelling.change)).collect();
        self.needs_write = self.writes.iter().any(|write| write.mode != Mode::Leave)
            || self.labellings.iter().any(|labelling| labelling.needs_write);
    }
}
