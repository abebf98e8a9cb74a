//! Finds out by dry runs which of a live object's extras have to go.

use serde_json::Value;

use crate::cluster::Applied;
use crate::error::ApiError;
use crate::release::ownership::merge::{Extra, Merged};
use crate::release::ownership::place::Place;
use crate::release::plan::decide::{Decision, Facts, Question};
use crate::release::plan::desired::{DesiredObject, WriteOptions};
use crate::release::plan::pre_patch::PrePatch;

pub struct Search<'a, 'm, 'f> {
    pub desired: &'a DesiredObject,
    pub options: WriteOptions,
    pub migrates_managers: bool,
    pub merged: &'m Merged,
    /// What no patch may keep, since the apply after it would remove that.
    pub removed_anyway: Vec<Extra>,
    pub facts: &'f Facts,
}

/// The extras that were left out, and what the server made of the rest.
type Attempt<'f> = Result<(Vec<Extra>, &'f Applied), &'f ApiError>;

impl<'a, 'f> Search<'a, '_, 'f> {
    pub fn patch(&self, without: &[Extra]) -> PrePatch {
        PrePatch { without: [&self.removed_anyway, without].concat(), migrates_managers: self.migrates_managers }
    }

    pub fn dry_run(&self, without: &[Extra]) -> Decision<'a, &'f Result<Applied, ApiError>> {
        let patch = self.patch(without);
        let answer = self.facts.dry_run_patches.iter().find(|(asked, _)| *asked == patch);
        answer.map(|(_, answer)| answer).ok_or(Question::DryRunPatch(self.desired, self.options, patch))
    }

    fn dry_run_copy(&self, without: &[Extra]) -> Decision<'a, &'f Result<Value, ApiError>> {
        let patch = self.patch(without);
        let answer = self.facts.dry_run_copies.iter().find(|(asked, _)| *asked == patch);
        answer.map(|(_, answer)| answer).ok_or(Question::DryRunCopy(self.desired, self.options, patch))
    }

    /// What other managers have of the fields that the earlier manifest set, and this one does not.
    pub fn dropped_from_manifest(&self) -> Decision<'a, Vec<Extra>> {
        // A live step may leave a field of the manifest to its manager, as the replicas are left to an autoscaler.
        let is_unwanted = |extra: &&Extra| extra.is_managed() && extra.place.get(&self.desired.fresh_body).is_none();
        let mut dropped = Vec::new();
        for extra in self.merged.extras.iter().filter(is_unwanted) {
            let earlier = self.facts.earlier_manifest.as_ref().ok_or(Question::EarlierManifest(self.desired.id()))?;
            dropped.extend(extra.place.get(earlier).map(|_| extra.clone()));
        }
        Ok(dropped)
    }

    /// The extras that may be removed. An object's metadata and status are never in the way.
    fn candidates(&self) -> impl Iterator<Item = &Extra> {
        self.merged.extras.iter().filter(|extra| !matches!(extra.place.keys().next(), Some("metadata" | "status")))
    }

    /// Leaves out as many of the `tried` as the server allows. It names those that it needs, such as a Job's selector.
    fn leave_out(&self, without: &[Extra], mut tried: Vec<Extra>) -> Decision<'a, Attempt<'f>> {
        loop {
            let refusal = match self.dry_run(&[without, &tried].concat())? {
                Ok(result) => return Ok(Ok((tried, result))),
                Err(refusal) => refusal,
            };
            let before = tried.len();
            tried.retain(|extra| !refusal.causes.iter().any(|(field, _)| extra.place.overlaps(field)));
            if tried.len() == before || tried.is_empty() {
                return Ok(Err(refusal));
            }
        }
    }

    /// The fewest extras without which the server takes the manifest. It spares other managers' before anything else.
    pub fn cure(&self, without: &[Extra]) -> Decision<'a, Attempt<'f>> {
        let tried = self.candidates().filter(|extra| !without.contains(extra)).cloned().collect();
        let (mut cure, mut result) = match self.leave_out(without, tried)? {
            Ok(found) => found,
            refused => return Ok(refused),
        };
        let (managed, unmanaged) = cure.iter().cloned().partition(Extra::is_managed);
        let mut groups: Vec<Vec<Extra>> = vec![unmanaged, managed];
        while let Some(mut group) = groups.pop() {
            let fewer: Vec<Extra> = cure.iter().filter(|extra| !group.contains(extra)).cloned().collect();
            match self.dry_run(&[without, &fewer].concat())? {
                Ok(accepted) => (cure, result) = (fewer, accepted),
                Err(_) if group.len() > 1 => groups.extend([group.split_off(group.len() / 2), group]),
                Err(_) => {}
            }
        }
        Ok(Ok((cure, result)))
    }

    /// Where the server puts an old value back, it has copied it from a field beside, as from `serviceAccount` to
    /// `serviceAccountName`. Returns the server's refusal if it lets only a new object do without that alias.
    pub fn remove_aliases(
        &self,
        without: &mut Vec<Extra>,
        result: &mut &'f Applied,
    ) -> Decision<'a, Option<&'f ApiError>> {
        for (place, old) in self.merged.superseded.iter().filter(|(_, old)| old.is_string()) {
            let (is_gone, mut refused) = (|object: &Value| place.get(object) != Some(old), None);
            for alias in self.candidates().filter(|extra| extra.value == *old && extra.place.is_beside(place)) {
                if is_gone(&result.object) {
                    break;
                }
                let more = [without.as_slice(), std::slice::from_ref(alias)].concat();
                match self.dry_run(&more)? {
                    Ok(changed) if is_gone(&changed.object) => (*without, *result, refused) = (more, changed, None),
                    Err(refusal) if refusal.fails_validation() && self.is_alias(place, old, &more)? => {
                        refused = Some(refusal)
                    }
                    _ => {}
                }
            }
            if refused.is_some() {
                return Ok(refused);
            }
        }
        Ok(None)
    }

    /// Whether a new object loses the `old` value at a place once it lacks `more`. What the server fills in is left out
    /// of it, since a new object may not have that.
    fn is_alias(&self, place: &Place, old: &Value, more: &[Extra]) -> Decision<'a, bool> {
        let is_default = |extra: &&Extra| !extra.is_managed() && !more.contains(extra);
        let left_out: Vec<Extra> = more.iter().chain(self.candidates().filter(is_default)).cloned().collect();
        Ok(self.dry_run_copy(&left_out)?.as_ref().is_ok_and(|fresh| place.get(fresh) != Some(old)))
    }

    /// The fields that the body drops, and that a `result` still has as they were. Most are only set to their default.
    pub fn lingering(&self, result: &Value) -> Vec<&Place> {
        let lingers =
            |(place, old): &&(Place, Value)| place.get(result) == Some(old) && place.get(&self.desired.body).is_none();
        self.merged.superseded.iter().filter(lingers).map(|(place, _)| place).collect()
    }

    /// A warning for each dropped field that the server holds on to, as it does to a Service's `ipFamilyPolicy`.
    pub fn kept_by_the_server(&self, result: &Value) -> Decision<'a, Vec<String>> {
        let mut lingering = self.lingering(result);
        if lingering.is_empty() {
            return Ok(Vec::new());
        }
        let defaults: Vec<Extra> = self.candidates().filter(|extra| !extra.is_managed()).cloned().collect();
        let Ok(fresh) = self.dry_run_copy(&defaults)? else { return Ok(Vec::new()) };
        lingering.retain(|place| place.get(fresh) != place.get(result));
        let warning = |place: &&Place| {
            format!("the server keeps {place}, although the manifest drops it; to change it, give it a value")
        };
        Ok(lingering.iter().map(warning).collect())
    }

    /// Has the server fill in again what nobody manages. A value goes only if it then comes out as in a new object, so
    /// one that was allocated, or that a webhook sets only at creation, stays. Returns a warning if that cannot be told.
    pub fn remove_stale_defaults(
        &self,
        without: &mut Vec<Extra>,
        result: &mut &'f Applied,
    ) -> Decision<'a, Option<String>> {
        // A size that nobody manages is more likely an autoscaler's than a default.
        let is_default = |extra: &&Extra| !extra.is_managed() && !without.contains(extra) && !extra.place.is_replicas();
        let defaults: Vec<Extra> = self.candidates().filter(is_default).cloned().collect();
        if defaults.is_empty() {
            return Ok(None);
        }
        let Ok((tried, renewed)) = self.leave_out(without, defaults)? else { return Ok(None) };
        let agree = |extra: &Extra, one: &Value, other: &Value| extra.place.get(one) == extra.place.get(other);
        let mut stale: Vec<Extra> =
            tried.iter().filter(|extra| !agree(extra, &renewed.object, &result.object)).cloned().collect();
        if stale.is_empty() {
            return Ok(None);
        }
        match self.dry_run_copy(&[without.as_slice(), &tried].concat())? {
            Ok(fresh) => stale.retain(|extra| agree(extra, &renewed.object, fresh)),
            Err(refusal) => {
                let suspect = stale.iter().find(|extra| extra.place.get(&renewed.object).is_some());
                let warning = |Extra { place, .. }: &Extra| {
                    format!(
                        "{place} may be left from an earlier manifest; it stays, since that cannot be checked: {refusal}"
                    )
                };
                return Ok(suspect.map(warning));
            }
        }
        if !stale.is_empty() {
            let more = [without.as_slice(), &stale].concat();
            if let Ok(corrected) = self.dry_run(&more)? {
                (*without, *result) = (more, corrected);
            }
        }
        Ok(None)
    }
}
