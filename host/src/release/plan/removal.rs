//! Decides what becomes of the members that the target no longer has.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::change::{Action, Change};
use super::decide::{Check, Mode, Write, lasting};
use super::deletion_guard;
use super::planner::Planner;
use super::target::Intent;
use crate::cluster::Resource;
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::plugin::LiveState;
use crate::release::concurrently;
use crate::release::ownership::marks;

/// An object in the inventory that exists and is no longer wanted.
pub struct Removal {
    pub change: Change,
    pub resource: Resource,
    pub live: Arc<Value>,
    /// False once it is someone else's, so that it leaves the inventory.
    pub is_member: bool,
    pub is_handed_over: bool,
    /// That of its component.
    pub depth: u32,
    /// It holds a port or an address that a new Service needs.
    pub goes_first: bool,
}

impl Removal {
    pub fn deletes(&self) -> bool {
        self.change.action == Action::Delete
    }
}

/// The UIDs of the objects that are deleted.
pub fn going(removals: &[Removal]) -> HashSet<String> {
    removals.iter().filter(|removal| removal.deletes()).map(|removal| removal.live.uid().into()).collect()
}

impl Planner<'_> {
    /// Also returns the inventory entries that stand for nothing any more.
    pub async fn removals(&self, wanted: &HashSet<&ObjectId>) -> Result<(Vec<Removal>, HashSet<ObjectId>)> {
        let unwanted = self.record.members.iter().filter(|(id, _)| !wanted.contains(id));
        let unwanted: Vec<(ObjectId, String)> =
            unwanted.map(|(id, member)| (id.clone(), member.version.clone())).collect();
        self.view.prefetch(unwanted.clone()).await?;
        let judged = concurrently(unwanted.iter().map(|(id, version)| self.judge(id, version))).await?;
        let is_void = |removal: &Option<Removal>| removal.as_ref().is_none_or(|removal| !removal.is_member);
        let void =
            unwanted.into_iter().zip(&judged).filter(|(_, removal)| is_void(removal)).map(|((id, _), _)| id).collect();
        let mut removals: Vec<Removal> = judged.into_iter().flatten().collect();

        let going = going(&removals);
        for Removal { change, live, .. } in removals.iter_mut().filter(|removal| removal.deletes()) {
            if let Some(reason) = self.wanted_tenant(&change.id, live) {
                change.settle_on(Action::Retain, reason);
            } else if let Some(reason) = self.holdings.tenant(&change.id, live, &going).await {
                change.settle_on(Action::Retain, reason);
            }
        }
        if !self.target.options.no_dry_run {
            concurrently(removals.iter_mut().filter(|removal| removal.deletes()).map(|removal| self.check(removal)))
                .await?;
        }
        Ok((removals, void))
    }

    async fn judge(&self, id: &ObjectId, version: &str) -> Result<Option<Removal>> {
        let Some(resource) = self.release.cluster.resolve_any(&id.kind, Some(version)).await? else { return Ok(None) };
        let Some(live) = self.view.get(id, Some(version)).await.with_context(|| format!("cannot read {id}"))? else {
            return Ok(None);
        };
        self.release.reporter.learn_secrets(&live);
        let is_member = self.release.owns(self.record, id, &live) && self.release.has_marked(&live);
        let (component, depth) =
            self.record.members.get(id).map_or((None, 0), |member| (member.component.clone(), member.depth));
        let package = self.target.recipe.package.as_ref().zip(component.as_deref());
        let earlier =
            self.record.members.get(id).filter(|member| member.handed_over).map(|_| "an earlier revision left it out");
        let handed_over = package.and_then(|(package, component)| package.handed_over(component)).or(earlier);
        let stays = match self.target.intent {
            _ if !is_member && live.label(marks::PART_OF).is_none() => {
                Some("it does not bear this release's label".into())
            }
            _ if !is_member && self.release.has_marked(&live) => {
                Some("it is not the object that this release made".into())
            }
            _ if !is_member => Some(format!("it now belongs to {}", marks::owner(&live))),
            Intent::Orphan => Some("it is orphaned".into()),
            Intent::Rollback(_) if id.kind.is_crd() => Some("a rollback leaves CRDs as they are".into()),
            Intent::Apply | Intent::Rollback(_) if self.release.is_own_namespace(id) => {
                Some("it holds the release's record".into())
            }
            _ if handed_over.is_some() => {
                handed_over.map(|reason| format!("its component is left to someone else: {reason}"))
            }
            _ if self.target.spared.contains(id) => Some("it existed before the failed revision adopted it".into()),
            _ => match marks::keep_marker(&live) {
                Some(marker) => Some(format!("`{marker}` says to keep it")),
                None if self.target.options.delete_data => None,
                None => self.holdings.data_in(id, &live).await?.map(|data| match self.target.intent {
                    Intent::Delete => {
                        format!("{data}; without `--delete-data` now, it stays and is no longer recorded")
                    }
                    _ => format!("{data}; `--delete-data` deletes it"),
                }),
            },
        };
        let mut change = Change { component, ..Change::new(id, &resource.version, Action::Delete) };
        if let Some(reason) = stays {
            change.settle_on(Action::Retain, reason);
        } else if deletion_guard::deletes_its_claims(id, &live) == Some(false) {
            change.notes.push("the claims that Kubernetes made for it stay, since they are not the release's".into());
        }
        Ok(Some(Removal {
            change,
            resource,
            live,
            is_member,
            is_handed_over: handed_over.is_some(),
            depth,
            goes_first: false,
        }))
    }

    /// An object of the target that needs this Namespace or CRD, whether or not it exists yet.
    fn wanted_tenant(&self, id: &ObjectId, live: &Value) -> Option<String> {
        let defined = id.kind.is_crd().then(|| crate::manifest::GroupKind::defined_by(live));
        let namespace = id.kind.is("Namespace").then(|| id.name());
        if self.target.intent == Intent::Delete || defined.is_none() && namespace.is_none() {
            return None;
        }
        let needs_it = |other: &&ObjectId| {
            Some(&other.kind) == defined.as_ref() || namespace.is_some() && other.namespace() == namespace
        };
        self.target
            .shaped
            .set
            .objects()
            .map(|object| &object.id)
            .find(needs_it)
            .map(|other| format!("it still holds {other}"))
    }

    async fn check(&self, removal: &mut Removal) -> Result<()> {
        let cluster = &self.release.cluster;
        match cluster.delete(&removal.resource, &removal.live, true).await {
            Err(error) if !error.is_conflict() => {
                let error = lasting(error).with_context(|| format!("cannot plan {}", removal.change.id))?;
                removal.change.block(format!(
                    "it cannot be deleted: {}",
                    crate::cluster::webhook::explain(cluster, &error).await
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// Finds the Services that need a port or an address of one that is being deleted.
    pub fn settle_handovers(&self, writes: &mut [Write], removals: &mut [Removal]) {
        let is_service = |change: &Change| change.id.kind.is("Service");
        let going = removals.iter().enumerate().filter(|(_, removal)| removal.deletes() && is_service(&removal.change));
        let holders: HashMap<String, usize> =
            going.flat_map(|(index, old)| allocations(&old.live).into_iter().map(move |held| (held, index))).collect();
        for new in writes.iter_mut().filter(|write| write.mode != Mode::Leave && is_service(&write.change)) {
            let mut met = HashSet::new();
            for shared in allocations(&new.draft.body) {
                let Some(index) = holders.get(&shared).filter(|index| met.insert(**index)) else { continue };
                let old = &mut removals[*index];
                if self.target.options.recreate {
                    old.goes_first = true;
                    old.change.notes.push(format!("it goes first, to hand its {shared} to {}", new.change.id));
                    new.change.unchecked = Some(format!("until {} is deleted", old.change.id));
                    new.check = Check::After([new.prerequisites(), std::slice::from_ref(&old.change.id)].concat());
                } else {
                    let (new_id, old_id) = (new.change.id.clone(), &old.change.id);
                    new.change.block(format!("{new_id} needs the {shared}, which {old_id} still has\n help: pass `--recreate` to delete that one first"));
                }
            }
        }
    }
}

fn allocations(service: &Value) -> Vec<String> {
    let spec = &service["spec"];
    let ports =
        spec["ports"].items().iter().map(|port| port["nodePort"].count()).chain([spec["healthCheckNodePort"].count()]);
    let address = Some(spec["clusterIP"].text()).filter(|ip| !matches!(*ip, "" | "None"));
    ports
        .filter(|port| *port != 0)
        .map(|port| format!("node port {port}"))
        .chain(address.map(|ip| format!("address {ip}")))
        .collect()
}
