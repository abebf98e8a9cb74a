//! Works out how a live object gets to where a fresh install of its manifest would be.
//!
//! An apply keeps each value that it did not set. Such an *extra* can rule out one of the manifest's fields, stand in for
//! one, or be a default that followed from an earlier manifest. The server's dry runs tell which, so no table of kinds
//! is needed. The extras that have to go are removed by a patch before the apply.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Decision, Facts, Question};
use crate::cluster::Applied;
use crate::error::{ApiError, Error, ErrorKind};
use crate::manifest::fields::Fields;
use crate::release::ownership::managed_fields;
use crate::release::ownership::merge::{Extra, Merged, merge};
use crate::release::plan::desired::{DesiredObject, WriteOptions};
use crate::release::plan::pre_patch::PrePatch;

pub enum Update<'f> {
    Accepted(Accepted<'f>),
    Refused(&'f ApiError),
    /// The server would take the manifest, but only without something of another manager's that is too much to remove.
    Obstructed(Error),
}

pub struct Accepted<'f> {
    /// The object as the server would hold it.
    pub result: &'f Applied,
    pub pre_patch: Option<PrePatch>,
    pub warnings: Vec<String>,
}

/// Only a write that `has_new_manifest` renews what the server filled in, so a repair of drift changes nothing else.
pub fn decide<'a, 'f>(
    desired: &'a DesiredObject,
    live: &Value,
    options: WriteOptions,
    has_new_manifest: bool,
    facts: &'f Facts,
) -> Decision<'a, Update<'f>> {
    let applied = facts.dry_run_write.as_ref().ok_or(Question::DryRunWrite(desired))?;
    let migrates_managers =
        applied.as_ref().is_err_and(ApiError::is_undeclared_in_other_version) && managed_fields::spans_versions(live);
    let base = PrePatch { migrates_managers, ..PrePatch::default() }.base(desired, live, options);
    let merged = merge(&base, &desired.body, &[]);
    let search = Search { desired, options, migrates_managers, merged: &merged, removed_anyway: Vec::new(), facts };
    let dropped = if has_new_manifest && !options.adopt { search.dropped_from_manifest()? } else { Vec::new() };
    let (mut without, kept): (Vec<Extra>, Vec<Extra>) = dropped.into_iter().partition(|extra| extra.is_deployed);
    let mut apply_falls_short = merged.drops_shared || merged.empties || !without.is_empty();
    let mut removed_anyway = Vec::new();
    if let Ok(applied) = applied {
        apply_falls_short |= managed_fields::spans_versions(live) && lacks_an_empty_map(&applied.object, &desired.body);
        removed_anyway.extend(merged.extras.iter().filter(|extra| extra.place.get(&applied.object).is_none()).cloned());
    }
    let search = Search { removed_anyway, ..search };
    let (needs_patch, asks_about_patch) = match applied {
        // A dry run of the apply knows nothing of the fields that an adoption takes over first.
        Ok(_) => (apply_falls_short, apply_falls_short || desired.adopted_fields(options).is_some()),
        Err(refusal) => (true, migrates_managers || refusal.fails_validation()),
    };
    let mut warnings = Vec::new();
    let mut result = match if asks_about_patch { search.dry_run(&without)? } else { applied } {
        Ok(result) => result,
        Err(refusal) if refusal.fails_validation() => match search.cure(&without)? {
            Ok((cure, result)) => match obstacle(refusal, &cure) {
                None => {
                    warnings.extend(cure.iter().filter(|extra| is_managed(extra)).map(say_removed));
                    without.extend(cure);
                    result
                }
                Some(error) => return Ok(Update::Obstructed(error)),
            },
            // Only a failure of validation leaves a recreate as the cure. Any other says nothing about the fields.
            Err(other) => return Ok(Update::Refused(if other.fails_validation() { refusal } else { other })),
        },
        Err(refusal) => return Ok(Update::Refused(refusal)),
    };
    search.remove_aliases(&mut without, &mut result)?;
    // With no field set of Weft's to go by, every value would look like a default.
    if has_new_manifest && managed_fields::is_applied_by_weft(&base) {
        warnings.extend(search.remove_stale_defaults(&mut without, &mut result)?);
    }
    if let Some(conflict) = search.conflict() {
        return Ok(Update::Refused(conflict));
    }
    warnings.extend(say_kept(kept.iter().filter(|extra| extra.place.get(&result.object).is_some())));
    let pre_patch = (needs_patch || !without.is_empty()).then(|| search.patch(&without));
    Ok(Update::Accepted(Accepted { result, pre_patch, warnings }))
}

/// An apply that moves an object to another version loses the empty maps that it brings.
fn lacks_an_empty_map(result: &Value, body: &Value) -> bool {
    let is_lost = |(key, wanted): (&String, &Value)| {
        wanted.is_object() && (result[key].is_null() || lacks_an_empty_map(&result[key], wanted))
    };
    body.entries().any(is_lost)
}

fn is_managed(extra: &Extra) -> bool {
    !extra.managers.is_empty()
}

fn say_removed(Extra { place, managers, .. }: &Extra) -> String {
    format!("{place}, which `{}` set, is removed: the server refuses it beside the manifest", managers.join("`, `"))
}

fn say_kept<'e>(kept: impl Iterator<Item = &'e Extra>) -> impl Iterator<Item = String> {
    let mut places: BTreeMap<&[String], Vec<String>> = BTreeMap::new();
    for extra in kept {
        places.entry(&extra.managers).or_default().push(extra.place.to_string());
    }
    let warning = |(managers, places): (&[String], Vec<String>)| {
        format!("`{}` keeps what the manifest drops: {}", managers.join("`, `"), places.join(", "))
    };
    places.into_iter().map(warning)
}

/// Another manager's field gives way to the manifest. An item with parts of its own, such as a container, does not, and
/// nothing is removed merely to make room.
fn obstacle(refusal: &ApiError, cure: &[Extra]) -> Option<Error> {
    let has_parts = |item: &Value| item.entries().any(|(_, field)| field.is_object() || field.is_array());
    let is_obstacle = |extra: &&Extra| {
        is_managed(extra) && (refusal.is_about_size() || extra.place.is_item() && has_parts(&extra.value))
    };
    let Extra { place, managers, .. } = cure.iter().find(is_obstacle)?;
    let problem = format!("the server refuses it beside {place}, which `{}` set: {refusal}", managers.join("`, `"));
    Some(
        Error::new(ErrorKind::Blocked, problem)
            .advise("change the manifest to fit, or remove that from the live object"),
    )
}

struct Search<'a, 'm, 'f> {
    desired: &'a DesiredObject,
    options: WriteOptions,
    migrates_managers: bool,
    merged: &'m Merged,
    /// What an apply would remove, although no field set shows that: it was applied under another version's names.
    removed_anyway: Vec<Extra>,
    facts: &'f Facts,
}

/// The extras that were left out, and what the server made of the rest.
type Attempt<'f> = Result<(Vec<Extra>, &'f Applied), &'f ApiError>;

impl<'a, 'f> Search<'a, '_, 'f> {
    fn patch(&self, without: &[Extra]) -> PrePatch {
        PrePatch { without: [&self.removed_anyway, without].concat(), migrates_managers: self.migrates_managers }
    }

    fn dry_run(&self, without: &[Extra]) -> Decision<'a, &'f Result<Applied, ApiError>> {
        let patch = self.patch(without);
        let answer = self.facts.dry_run_patches.iter().find(|(asked, _)| *asked == patch);
        answer.map(|(_, answer)| answer).ok_or(Question::DryRunPatch(self.desired, self.options, patch))
    }

    /// The object changed during the search, so a refusal may have been taken for an answer.
    fn conflict(&self) -> Option<&'f ApiError> {
        self.facts
            .dry_run_patches
            .iter()
            .find_map(|(_, answer)| answer.as_ref().err().filter(|error| error.is_conflict()))
    }

    /// What other managers have of the fields that the earlier manifest set, and this one does not.
    fn dropped_from_manifest(&self) -> Decision<'a, Vec<Extra>> {
        // A live step may leave a field of the manifest to its manager, as the replicas are left to an autoscaler.
        let is_unwanted = |extra: &&Extra| is_managed(extra) && extra.place.get(&self.desired.fresh_body).is_none();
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
    fn cure(&self, without: &[Extra]) -> Decision<'a, Attempt<'f>> {
        let tried = self.candidates().filter(|extra| !without.contains(extra)).cloned().collect();
        let (mut cure, mut result) = match self.leave_out(without, tried)? {
            Ok(found) => found,
            refused => return Ok(refused),
        };
        let (managed, unmanaged) = cure.iter().cloned().partition(is_managed);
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
    /// `serviceAccountName`.
    fn remove_aliases(&self, without: &mut Vec<Extra>, result: &mut &'f Applied) -> Decision<'a, ()> {
        for (place, old) in &self.merged.superseded {
            for alias in self.candidates().filter(|extra| extra.value == *old && extra.place.is_beside(place)) {
                if place.get(&result.object) != Some(old) {
                    break;
                }
                let more = [without.as_slice(), std::slice::from_ref(alias)].concat();
                if let Ok(changed) = self.dry_run(&more)?
                    && place.get(&changed.object) != Some(old)
                {
                    (*without, *result) = (more, changed);
                }
            }
        }
        Ok(())
    }

    /// Has the server fill in again what nobody manages. A value goes only if it then comes out as in a new object, so
    /// one that was allocated, or that a webhook sets only at creation, stays. Returns a warning if that cannot be told.
    fn remove_stale_defaults(
        &self,
        without: &mut Vec<Extra>,
        result: &mut &'f Applied,
    ) -> Decision<'a, Option<String>> {
        // A size that nobody manages is more likely an autoscaler's than a default.
        let is_default = |extra: &&Extra| {
            !is_managed(extra) && !without.contains(extra) && !extra.place.keys().eq(["spec", "replicas"])
        };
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
        let all = self.patch(&[without.as_slice(), &tried].concat());
        match self.facts.dry_run_copy.as_ref().ok_or(Question::DryRunCopy(self.desired, self.options, all))? {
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

#[cfg(test)]
mod tests;
