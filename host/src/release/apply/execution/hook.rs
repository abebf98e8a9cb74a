//! Runs Helm's hooks as Helm does: one at a time, by weight, each to its end.

use anyhow::{Context, Result};

use super::prune::Deletion;
use super::{Part, Run};
use crate::manifest::fields::Fields;
use crate::release::plan::decide::{Mode, Write};
use crate::release::plan::deletion_guard::Holdings;
use crate::release::plan::hooks::{Hook, Moment};
use crate::release::plan::order::Stage;
use crate::release::wait::tracker::{Aim, Goal};

impl Run<'_> {
    pub(super) async fn run_hooks(&self, moment: Moment, part: Part<'_>) -> Result<()> {
        let hooks = self
            .plan
            .writes
            .iter()
            .filter(|write| part.has(write.change.component.as_ref()))
            .filter_map(|write| Some((write, write.hook.as_ref()?)));
        let mut hooks: Vec<(&Write, &Hook)> = hooks.filter(|(_, hook)| hook.runs(moment, self.plan.occasion)).collect();
        hooks.sort_by_key(|(write, hook)| {
            (hook.weight, Stage::of(&write.change.id, &write.draft.base), write.change.id.name())
        });
        let (mut spent, mut result) = (Vec::new(), Ok(()));
        for (write, hook) in hooks {
            self.until_others_have_written(&[write], part).await?;
            result =
                self.run_hook(write).await.with_context(|| format!("the hook {} did not succeed", write.change.id));
            let is_spent = if result.is_ok() { hook.delete_on_success } else { hook.delete_on_failure };
            spent.extend(is_spent.then_some(&write.change.id));
            if result.is_err() {
                break;
            }
        }
        // Only now, since an earlier hook is often a later one's ServiceAccount.
        let spent = self.progress.lock().hooks.extract_if(.., |goal| spent.contains(&&goal.id)).collect();
        result.and(self.delete_hooks(spent).await)
    }

    /// Deletes what the delete hooks have left.
    pub(super) async fn clear_hooks(&self) -> Result<()> {
        let left = std::mem::take(&mut self.progress.lock().hooks);
        self.delete_hooks(left).await
    }

    async fn run_hook(&self, write: &Write) -> Result<()> {
        let (id, target) = (&write.change.id, &self.plan.target);
        let mut draft = write.draft.clone();
        if self.progress.lock().done.contains(id) {
            // It ran before the apply too.
            draft.refresh(self.release, target).await?;
        }
        if let (Some(live), Some(resource)) = (draft.live.clone(), &draft.resource)
            && (write.mode == Mode::Recreate || write.mode == Mode::Create && self.release.has_marked(&live))
            && Holdings::new(self.release).why_it_stays(id, &live).await?.is_none()
        {
            self.replace(id, resource, &live).await?;
            draft = draft.anew(target);
        }
        if draft.live.is_none() {
            let mut progress = self.progress.lock();
            let member = progress.record.members.entry(id.clone()).or_default();
            (member.pending, member.version) = (true, draft.object().version().into());
        }
        let goal = self.put(write, draft, if id.kind.is_crd() { Aim::Ready } else { Aim::Complete }).await?;
        {
            let hooks = &mut self.progress.lock().hooks;
            hooks.retain(|earlier| earlier.id != *id);
            hooks.push(goal.clone());
        }
        self.release.reporter.done(id, "created");
        self.tracker.until(vec![goal]).await
    }

    async fn delete_hooks(&self, hooks: Vec<Goal>) -> Result<()> {
        let holdings = Holdings::new(self.release);
        for Goal { id, resource, object, .. } in hooks.into_iter().rev() {
            if holdings.why_it_stays(&id, &object).await?.is_some() {
                continue;
            }
            match self.delete(&id, &resource, &object).await? {
                Deletion::Spared(_) => continue,
                Deletion::Going(goal) => self.tracker.until(vec![goal]).await?,
                Deletion::Gone => {}
            }
            self.progress.lock().deleted_hooks.push(object.uid().into());
            self.forget(&id);
        }
        Ok(())
    }
}
