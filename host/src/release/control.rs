//! What a controller needs beyond a plan and an apply: to own a release, to resume a revision, and to repair drift.

use anyhow::Result;

use super::plan::options::{Intent, PlanOptions};
use super::plan::prefetch::Prefetch;
use super::plan::{from_record, steps};
use super::store::record::{Control, Operation, Revision};
use super::store::{self, StoredRecord};
use super::{Plan, Release, ownership};
use crate::cluster::Cluster;

/// What the record says of a release.
#[derive(Default)]
pub struct Standing {
    pub latest: Option<Revision>,
    /// The namespace of the Release resource that owns it.
    pub owner: Option<String>,
    /// A hash of all that its controller made the latest revision from.
    pub inputs: Option<String>,
    /// Why those inputs failed, if the latest revision is the rollback that followed.
    pub undone: Option<String>,
    pub is_recorded: bool,
}

impl Standing {
    /// The latest revision, unless that began to delete the release.
    pub fn deployed(&self) -> Option<&Revision> {
        self.latest.as_ref().filter(|latest| latest.operation != Operation::Delete)
    }
}

impl Release {
    /// The release as the Release resource in `namespace` writes it, from inputs that have this hash.
    pub(crate) fn controlled(&self, namespace: &str, inputs: &str) -> Self {
        let control = Control { namespace: namespace.into(), inputs: inputs.into(), ..Control::default() };
        Self { control: Some(control), ..self.clone() }
    }

    pub(crate) async fn standing(&self, prefetch: &Prefetch) -> Result<Standing> {
        let stored = self.masked(prefetch.record().await)?;
        let (owner, inputs) = stored.record.control.clone().map(|control| (control.namespace, control.inputs)).unzip();
        let undone = stored.record.control.as_ref().and_then(|control| control.undone.clone());
        Ok(Standing { latest: stored.record.latest().cloned(), owner, inputs, undone, is_recorded: stored.exists() })
    }

    /// Whether a Release resource of this name still exists in `namespace`, as far as `cluster` may know.
    pub(crate) async fn is_owned_from(&self, cluster: &Cluster, namespace: &str) -> Result<bool> {
        ownership::controller::resource_exists(cluster, namespace, self.name()).await
    }

    /// Plans putting back what the latest revision wrote.
    pub(crate) async fn plan_repair(&self, prefetch: &Prefetch) -> Result<Plan> {
        self.plan_latest(prefetch, Intent::Repair, &PlanOptions::default()).await
    }

    /// Plans the rest of the latest revision. `None` if that would delete, recreate or adopt an object that the
    /// revision's own plan did not, so that it needs a new plan and a new approval.
    pub(crate) async fn plan_resumption(&self, prefetch: &Prefetch, options: &PlanOptions) -> Result<Option<Plan>> {
        let plan = self.plan_latest(prefetch, Intent::Resume, options).await?;
        let approved = plan.planned.stored.record.control.as_ref().map(|control| &control.approved);
        Ok(approved
            .is_some_and(|approved| plan.planned.changes.destructive_actions().is_subset(approved))
            .then_some(plan))
    }

    async fn plan_latest(
        &self,
        prefetch: &Prefetch,
        intent: fn(Operation) -> Intent,
        options: &PlanOptions,
    ) -> Result<Plan> {
        let target = async {
            let stored = prefetch.existing_record().await?;
            let latest = from_record::latest(&self.client.release, &stored.record)?;
            from_record::revision(
                &self.client,
                &stored.record,
                latest,
                intent(latest.operation),
                steps::WITHOUT_FINAL,
                options,
            )
            .await
        };
        self.plan_target(prefetch, target, &self.reporter().muted()).await
    }
}

impl Plan {
    /// For a plan with nothing to write: records that the latest revision stands for the controller's inputs too.
    pub(crate) async fn record_inputs(&self) -> Result<()> {
        let Release { client, control } = &self.release;
        if self.planned.stored.record.control != *control {
            let mut stored = StoredRecord::clone(&self.planned.stored);
            stored.record.control.clone_from(control);
            store::commit(client, &mut stored).await?;
        }
        Ok(())
    }
}
