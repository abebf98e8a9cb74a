//! What the finalizer does.

use super::{Next, Reconciler};
use crate::controller::failure::Failure;
use crate::controller::scheduler::Key;
use crate::controller::spec::Approval;
use crate::controller::status::Stage;
use crate::controller::status_writer::EventType;
use crate::error::{Error, ErrorKind};
use crate::release::Action;

impl Reconciler<'_> {
    pub(super) async fn uninstall(&mut self) -> Result<Next, Failure> {
        if !self.writer.has_finalizer() {
            return Ok(None);
        }
        let failed = || Failure::at(Stage::Applied, "UninstallFailed");
        let release = self.open().await?.controlled(&self.writer.key.namespace, "");
        let prefetch = release.prefetch();
        let standing = self.bounded(release.standing(&prefetch)).await.map_err(failed())?;
        // A record with no revision is what an uninstall that was killed at its very end leaves.
        let is_ours = standing.owner.as_ref() == Some(&self.writer.key.namespace)
            || standing.is_recorded && standing.latest.is_none();
        if is_ours {
            let mut message = "the release is uninstalled".to_string();
            let plan =
                self.bounded(release.plan_delete(&prefetch, &self.spec.plan_options())).await.map_err(failed())?;
            self.apply(&plan, Approval::Automatic).await?;
            let retained = plan.changes().filter(|change| change.action == Action::Retain);
            message.extend(retained.map(|change| format!("\n{} is retained", change.id)));
            self.writer.record(EventType::Normal, "UninstallSucceeded", &message).await;
        } else {
            let message = "no record of the release is this Release's, so nothing is deleted";
            self.writer.record(EventType::Warning, "NothingUninstalled", message).await;
        }
        self.writer.remove_finalizer().await.map_err(failed())?;
        Ok(None)
    }

    /// What to do about an uninstall that cannot go on.
    pub(super) fn how_to_skip_uninstall(&self, error: &Error) -> String {
        let flag = if error.kind() == ErrorKind::Rejected { " --skip-review" } else { "" };
        let Key { namespace, name } = self.writer.key;
        let target = self.spec.target_namespace.as_ref().unwrap_or(namespace);
        let patch = r#"[{"op":"remove","path":"/metadata/finalizers"}]"#;
        format!(
            "\n help: to leave the objects in place, run `kubectl patch release {name} -n {namespace} --type json -p '{patch}'`; `weft delete {name} -n {target}{flag}` can then remove them"
        )
    }
}
