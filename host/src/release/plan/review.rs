//! Puts a finished plan before its review steps.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::change::{Action, Change};
use super::change_set::{ChangeSet, Write};
use super::options::Intent;
use super::target::Target;
use crate::error::{Error, ErrorKind, Remedy};
use crate::manifest::fields::Fields;
use crate::manifest::{FieldChange, split_api_version};
use crate::pipeline::{Phase, RunOptions, StoredStep};
use crate::plugin::{PlannedChange, ReviewedPlan};
use crate::release::store::record::{Operation, Record};
use crate::report::Reporter;

/// The refusal of each step that refuses the plan.
pub async fn run(
    target: &Target,
    changes: &ChangeSet,
    options: &RunOptions,
    reporter: &Reporter,
) -> Result<Vec<Error>> {
    let has_nothing_to_repair = target.intent.is_repair() && !changes.needs_write;
    if target.options.skip_review || has_nothing_to_repair || !target.pipeline.reviews() {
        return Ok(Vec::new());
    }
    let refusals = target.pipeline.review(&as_reviewed(target.intent, changes), options, reporter).await;
    let mut refusals = refusals.map_err(|error| with_way_out(Error::of(&error), target.intent))?;
    if let Some(last) = refusals.pop() {
        refusals.push(with_way_out(last, target.intent));
    }
    Ok(refusals.into_iter().map(|refusal| reporter.masked(refusal)).collect())
}

/// The way out of a refused apply is another input. A rollback or a delete has none but to overrule the step.
pub fn with_way_out(error: Error, intent: Intent) -> Error {
    let is_stuck = matches!(error.kind(), ErrorKind::Rejected | ErrorKind::PluginFailed)
        && matches!(intent, Intent::Rollback(_) | Intent::Delete);
    if is_stuck { error.with_remedy(Remedy::SkipReview) } else { error }
}

/// Warnings of the checks that the plan does without.
pub fn omissions(target: &Target, record: &Record) -> Vec<String> {
    let (steps, mut warnings) = (&target.recipe.stored_steps, Vec::new());
    let mut skipped: Vec<&str> = steps.iter().filter(|step| step.role.can_refuse()).map(|step| &*step.name).collect();
    skipped.sort_unstable();
    skipped.dedup();
    if target.options.skip_review && !skipped.is_empty() {
        warnings.push(format!("the review is skipped, so these steps have no say: `{}`", skipped.join("`, `")));
    }
    if let Some(latest) = record.latest().filter(|_| target.intent != Intent::Orphan) {
        // Whoever applies has chosen the live steps, but whoever rolls back may not know that they change.
        let is_rollback = matches!(target.intent, Intent::Rollback(_));
        for earlier in &latest.recipe.stored_steps {
            let role = match earlier.role {
                Phase::Review => "review",
                Phase::Live if is_rollback => "live",
                _ => continue,
            };
            // A step's name gains its directory's once another directory has a step of that name.
            let qualified = format!("/{}", earlier.name);
            let is_its_name = |step: &StoredStep| {
                step.name == earlier.name || step.components.is_none() && step.name.ends_with(&qualified)
            };
            if !steps.iter().any(|step| step.role == earlier.role && is_its_name(step)) {
                warnings.push(format!(
                    "revision {} has the {role} step `{}`, and this plan does not",
                    latest.number, earlier.name
                ));
            }
        }
    }
    warnings
}

fn as_reviewed(intent: Intent, changes: &ChangeSet) -> ReviewedPlan {
    let operation = match changes.operation {
        _ if intent.is_repair() => "repair",
        Operation::Install => "install",
        Operation::Upgrade => "upgrade",
        Operation::Rollback(_) => "rollback",
        Operation::Delete => "delete",
    };
    let labellings = changes.labellings.iter().map(|labelling| bare(&labelling.change));
    let removals = changes
        .removals
        .iter()
        .map(|removal| PlannedChange { live: Some(removal.live.clone()), ..bare(&removal.change) });
    let all = labellings.chain(changes.writes.iter().map(of_write)).chain(removals);
    ReviewedPlan { operation, changes: all.map(Arc::new).collect() }
}

fn of_write(Write { desired, change, hook, .. }: &Write) -> PlannedChange {
    // A plugin that adds an object must not get to read someone else's by that.
    let is_readable = desired.entry.has_trusted_identity || change.action != Action::Blocked;
    let live = desired.live.clone().filter(|_| is_readable);
    let unmasked = |field: &FieldChange| {
        let value_in = |object: Option<&Value>| field.path.pointer().get(object?).cloned();
        let (old, new) =
            (field.old.as_ref().and(value_in(live.as_deref())), field.new.as_ref().and(value_in(Some(&desired.body))));
        FieldChange { path: field.path.clone(), old, new }
    };
    let bare = bare(change);
    let secret_fields = change.id.kind.is("Secret").then(|| bare.fields.iter().map(unmasked).collect());
    // A member that has only now become a hook is still one to protect.
    let is_hook = hook.is_some() && desired.live.as_ref().is_none_or(|live| live.is_hook());
    PlannedChange { is_hook, secret_fields, desired: Some(desired.entry.clone()), live, ..bare }
}

fn bare(change: &Change) -> PlannedChange {
    PlannedChange {
        id: change.id.clone(),
        version: split_api_version(&change.api_version).1.into(),
        action: change.action.to_string(),
        is_hook: false,
        component: change.component.clone(),
        fields: change.fields.iter().map(|field| field.change.clone()).collect(),
        secret_fields: None,
        desired: None,
        live: None,
    }
}
