//! Deletes members, by UID, and only while they are still this release's to delete.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Part, Run};
use crate::cluster::Resource;
use crate::error::ObjectContext;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::concurrently;
use crate::release::ownership::marks;
use crate::release::plan::decide::Write;
use crate::release::plan::deletion_guard::Holdings;
use crate::release::plan::hooks::Moment;
use crate::release::plan::order::Stage;
use crate::release::plan::removal::{self, Removal};
use crate::release::store::Stored;
use crate::release::wait::tracker::{Aim, Goal};

pub enum Deletion {
    Gone,
    Going(Goal),
    /// It has changed since the plan, and has to stay for this reason.
    Spared(String),
}

impl Run<'_> {
    /// Deletes the whole release. Its own Namespace goes last, and takes the record with it.
    pub(super) async fn take_down(&self, stored: &mut Stored) -> Result<()> {
        self.run_hooks(Moment::Before, Part::All).await?;
        self.prune_all_but_foundations().await?;
        self.run_hooks(Moment::After, Part::All).await?;
        self.clear_hooks().await?;
        self.prune(Stage::Foundations, None).await?;
        self.label_namespaces().await?;
        self.report_retained();
        let own = self.deletions().find(|removal| self.release.is_own_namespace(&removal.change.id));
        let going = match own {
            Some(own) => self.remove(own).await?,
            None => None,
        };
        let erased = self.release.erase(stored).await;
        let is_moot = going.is_some();
        self.progress.lock().last_to_go = going;
        if is_moot { Ok(()) } else { erased }
    }

    /// Waits for the release's own Namespace, in which there is no longer a Lease to hold.
    pub async fn see_namespace_go(&self) -> Result<()> {
        let going = self.progress.lock().last_to_go.take();
        self.see_go(going.into_iter().collect(), !self.options.no_wait).await
    }

    /// A component goes before those that it depends on. CRDs and Namespaces may hold any component's objects.
    pub(super) async fn prune_all_but_foundations(&self) -> Result<()> {
        let depths: BTreeSet<u32> = self.deletions().map(|removal| removal.depth).collect();
        for depth in depths.into_iter().rev() {
            for stage in Stage::ALL[1..].iter().rev() {
                self.prune(*stage, Some(depth)).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn prune(&self, stage: Stage, depth: Option<u32>) -> Result<()> {
        let is_due = |removal: &&Removal| {
            let id = &removal.change.id;
            Stage::of(id, &removal.live) == stage
                && depth.is_none_or(|depth| depth == removal.depth)
                && !removal.goes_first
                && !self.release.is_own_namespace(id)
        };
        let going = concurrently(self.deletions().filter(is_due).map(|removal| self.remove(removal))).await?;
        self.see_go(going.into_iter().flatten().collect(), !self.options.no_wait).await
    }

    /// Deletes the Services whose ports or addresses these need.
    pub(super) async fn make_way(&self, writes: &[&Write]) -> Result<()> {
        let is_in_the_way = |removal: &&Removal| {
            removal.goes_first && writes.iter().any(|write| write.prerequisites().contains(&removal.change.id))
        };
        let going = concurrently(self.deletions().filter(is_in_the_way).map(|removal| self.remove(removal))).await?;
        self.see_go(going.into_iter().flatten().collect(), true).await
    }

    /// Deletes an object that is about to be created again, and waits for it to go.
    pub(super) async fn replace(&self, id: &ObjectId, resource: &Resource, live: &Value) -> Result<()> {
        match self.delete(id, resource, live).await? {
            Deletion::Gone => Ok(()),
            Deletion::Going(goal) => self.tracker.until(vec![goal]).await,
            Deletion::Spared(reason) => bail!("cannot recreate {id}: {reason}"),
        }
    }

    pub(super) async fn delete(&self, id: &ObjectId, resource: &Resource, planned: &Value) -> Result<Deletion> {
        let cluster = &self.release.cluster;
        let mut live = planned.clone();
        loop {
            match cluster.delete(resource, &live, false).await {
                Ok(None) => return Ok(Deletion::Gone),
                Ok(Some(object)) => {
                    return Ok(Deletion::Going(Goal {
                        id: id.clone(),
                        resource: resource.clone(),
                        object: Arc::new(object),
                        aim: Aim::Gone,
                    }));
                }
                Err(error) if error.is_conflict() => {}
                Err(error) => {
                    return Err(crate::cluster::webhook::explain(cluster, &error).await).cannot("delete", id);
                }
            }
            let current =
                cluster.get(resource, id.namespace(), id.name()).await.with_context(|| format!("cannot read {id}"))?;
            let Some(current) = current.filter(|current| current.uid() == planned.uid()) else {
                return Ok(Deletion::Gone);
            };
            if current.label(marks::PART_OF) != planned.label(marks::PART_OF) {
                return Ok(Deletion::Spared("it has changed hands".into()));
            } else if let Some(marker) = marks::keep_marker(&current) {
                return Ok(Deletion::Spared(format!("`{marker}` now says to keep it")));
            } else if current.is_terminating() {
                return Ok(Deletion::Going(Goal {
                    id: id.clone(),
                    resource: resource.clone(),
                    object: Arc::new(current),
                    aim: Aim::Gone,
                }));
            }
            live = current;
        }
    }

    fn deletions(&self) -> impl Iterator<Item = &Removal> {
        self.plan.removals.iter().filter(|removal| removal.deletes())
    }

    /// Returns what to wait for, if the object is not gone at once.
    async fn remove(&self, removal: &Removal) -> Result<Option<Goal>> {
        let Removal { resource, live, .. } = removal;
        let id = &removal.change.id;
        let deletion = match self.late_objection(removal).await {
            Some(reason) => Deletion::Spared(reason),
            None => self.delete(id, resource, live).await?,
        };
        match deletion {
            Deletion::Going(goal) => return Ok(Some(goal)),
            Deletion::Gone => self.forget(id),
            Deletion::Spared(reason) => {
                self.release.reporter.warn(format!("{id} is not deleted after all: {reason}"));
                self.release.reporter.done(id, "retained");
            }
        }
        Ok(None)
    }

    /// What the plan could not know: waiting may have taken minutes.
    async fn late_objection(&self, removal: &Removal) -> Option<String> {
        let id = &removal.change.id;
        if self.progress.lock().written.get(removal.live.uid()).is_some_and(|other| other != id) {
            return Some("it has just been applied under another API group".into());
        }
        if !id.kind.is("Namespace") && !id.kind.is_crd() {
            return None;
        }
        let mut going: HashSet<String> = removal::going(&self.plan.removals);
        going.extend(self.progress.lock().deleted_hooks.iter().cloned());
        Holdings::new(self.release).tenant(id, &removal.live, &going).await
    }

    async fn see_go(&self, goals: Vec<Goal>, wait: bool) -> Result<()> {
        let ids: Vec<ObjectId> = goals.iter().map(|goal| goal.id.clone()).collect();
        if wait {
            self.tracker.until(goals).await?;
        }
        ids.iter().for_each(|id| self.forget(id));
        Ok(())
    }

    pub(super) fn forget(&self, id: &ObjectId) {
        let mut progress = self.progress.lock();
        progress.record.members.remove(id);
        progress.done.insert(id.clone());
        self.release.reporter.done(id, "deleted");
    }
}
