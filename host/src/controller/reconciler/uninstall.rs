//! What the finalizer does.

use super::{Next, Pass};
use crate::controller::scheduler::Key;
use crate::controller::status::{Failure, Stage};
use crate::controller::status_writer::Tone;
use crate::release::Action;

impl Pass<'_> {
    pub(super) async fn uninstall(&mut self) -> Result<Next, Failure> {
        if !self.journal.has_finalizer() {
            return Ok(None);
        }
        let failed = || Failure::at(Stage::Applied, "UninstallFailed");
        let release = self.open().await?.controlled(&self.journal.key.namespace, "");
        let standing = self.bounded(release.standing()).await.map_err(failed())?;
        // A record with no revision is what an uninstall that was killed at its very end leaves.
        let is_ours = standing.owner.as_ref() == Some(&self.journal.key.namespace)
            || standing.is_recorded && standing.latest.is_none();
        if is_ours {
            let mut message = "the release is uninstalled".to_string();
            let plan = self.bounded(release.plan_delete(false, &self.spec.plan_options())).await.map_err(failed())?;
            self.carry_out(&plan, true).await?;
            let retained = plan.changes().filter(|change| change.action == Action::Retain);
            message.extend(retained.map(|change| format!("\n{} is retained", change.id)));
            self.journal.record(Tone::Normal, "UninstallSucceeded", &message).await;
        } else {
            let message = "no record of the release is this Release's, so nothing is deleted";
            self.journal.record(Tone::Warning, "NothingUninstalled", message).await;
        }
        self.journal.set_finalizer(false).await.map_err(failed())?;
        Ok(None)
    }

    /// What to do about an uninstall that cannot go on.
    pub(super) fn way_out(&self) -> String {
        let Key { namespace, name } = self.journal.key;
        let target = self.spec.target_namespace.as_ref().unwrap_or(namespace);
        let patch = r#"[{"op":"remove","path":"/metadata/finalizers"}]"#;
        format!(
            "\n help: to leave the objects in place, run `kubectl patch release {name} -n {namespace} --type json -p '{patch}'`; `weft delete {name} -n {target}` can then remove them"
        )
    }
}
