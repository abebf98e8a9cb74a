//! Works out how a live object gets to where a fresh install of its manifest would be.
//!
//! An apply keeps each value that it did not set. Such an *extra* can rule out one of the manifest's fields, stand in for
//! one, or be a default that followed from an earlier manifest. The server's dry runs tell which, so no table of kinds
//! is needed. The extras that have to go are removed by a patch before the apply.

mod search;

use std::collections::BTreeMap;

use serde_json::Value;

use self::search::Search;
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
    let update = from_answers(desired, live, options, has_new_manifest, facts)?;
    // If the object changed during the search, a refusal for that may have been taken for an answer.
    let mut refusals = facts.dry_run_patches.iter().filter_map(|(_, answer)| answer.as_ref().err());
    Ok(refusals.find(|refusal| refusal.is_conflict()).map_or(update, Update::Refused))
}

fn from_answers<'a, 'f>(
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
    let result = applied.as_ref().ok().map(|applied| &applied.object);
    let removed_anyway = removed_anyway(&merged, applied);
    let search = Search { desired, options, migrates_managers, merged: &merged, removed_anyway, facts };

    let dropped = if has_new_manifest && !options.adopt { search.dropped_from_manifest()? } else { Vec::new() };
    // Whoever has set a size of their own means it, whatever tool they used.
    let (mut without, kept): (Vec<Extra>, Vec<Extra>) =
        dropped.into_iter().partition(|extra| extra.is_deployed && !extra.place.is_replicas());
    let apply_falls_short = merged.drops_shared
        || merged.empties
        || !without.is_empty()
        || result.is_some_and(|result| !search.lingering(result).is_empty());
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
                    warnings.extend(cure.iter().filter(|extra| extra.is_managed()).map(say_removed));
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
    if let Some(refusal) = search.remove_aliases(&mut without, &mut result)? {
        return Ok(Update::Refused(refusal));
    }
    // With no field set of Weft's to go by, every value would look like a default.
    if has_new_manifest && managed_fields::is_applied_by_weft(&base) {
        warnings.extend(search.remove_stale_defaults(&mut without, &mut result)?);
    }
    warnings.extend(search.kept_by_the_server(&result.object)?);
    warnings.extend(say_kept(kept.iter().filter(|extra| extra.place.get(&result.object).is_some())));
    if let Some(manager) = merged.unreadable_manager.as_ref().filter(|_| managed_fields::changes_version(live)) {
        warnings.push(format!(
            "`{manager}` has fields in it under another API version, and keeps any that the manifest drops"
        ));
    }
    if managed_fields::spans_versions(live) && lacks_an_empty_map(&result.object["spec"], &desired.body["spec"]) {
        warnings.push(
            "the server drops an empty map of the manifest, since the object is managed under another API version too"
                .into(),
        );
    }
    let pre_patch = (needs_patch || !without.is_empty()).then(|| search.patch(&without));
    Ok(Update::Accepted(Accepted { result, pre_patch, warnings }))
}

/// The extras that an apply removes, although no field set shows that.
fn removed_anyway(merged: &Merged, applied: &Result<Applied, ApiError>) -> Vec<Extra> {
    let is_removed = |extra: &&Extra| match applied {
        // It was applied under the names of another version, or is in a map that is replaced whole.
        Ok(applied) => extra.place.get(&applied.object).is_none(),
        // If the server objects to such a map as a whole, it has not merged it.
        Err(refusal) => merged.unmanaged_maps.iter().any(|map| {
            let is_named =
                |(field, _): &(String, String)| map.overlaps(field) && map.keys().count() == field.split('.').count();
            extra.place.0.starts_with(&map.0) && refusal.causes.iter().any(is_named)
        }),
    };
    merged.extras.iter().filter(is_removed).cloned().collect()
}

/// An apply loses an empty map that the version of some field set has under another name, or not at all.
fn lacks_an_empty_map(result: &Value, body: &Value) -> bool {
    let is_lost = |(key, wanted): (&String, &Value)| {
        wanted.is_object() && (result[key].is_null() || lacks_an_empty_map(&result[key], wanted))
    };
    body.entries().any(is_lost)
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
        extra.is_managed() && (refusal.is_about_size() || extra.place.is_item() && has_parts(&extra.value))
    };
    let Extra { place, managers, .. } = cure.iter().find(is_obstacle)?;
    let problem = format!("the server refuses it beside {place}, which `{}` set: {refusal}", managers.join("`, `"));
    Some(
        Error::new(ErrorKind::Blocked, problem)
            .advise("change the manifest to fit, or remove that from the live object"),
    )
}

#[cfg(test)]
mod tests;
