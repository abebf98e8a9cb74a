//! Gets back the steps that a revision or a saved plan was made with.

use anyhow::Result;

use super::options::{Intent, PlanOptions};
use crate::pipeline::{Phase, Pipeline, PluginBytes, StoredStep, Supply};
use crate::release::client::Client;
use crate::release::store::plugins;
use crate::release::store::record::Recipe;

/// The roles that a plan which a user has asked for needs.
pub const ALL_ROLES: &[Phase] = &[Phase::Live, Phase::Final, Phase::Review, Phase::Readiness];
/// For objects that the final steps have passed already.
pub const WITHOUT_FINAL: &[Phase] = &[Phase::Live, Phase::Review, Phase::Readiness];
/// For a plan that nothing may refuse.
pub const UNCHECKED: &[Phase] = &[Phase::Live, Phase::Readiness];

/// A platform's live steps see whatever is written, and its final steps see every rollback.
pub fn platforms_roles(roles: &[Phase], intent: Intent) -> Vec<Phase> {
    let is_always_due =
        |role: Phase| role == Phase::Live || role == Phase::Final && matches!(intent, Intent::Rollback(_));
    ALL_ROLES.iter().copied().filter(|role| roles.contains(role) || is_always_due(*role)).collect()
}

/// The steps of a recipe that have one of the `roles`.
///
/// `bytes` are the plugins at hand. It gains those that are read, so that a new revision can store them.
pub async fn restore(
    client: &Client,
    recipe: &mut Recipe,
    roles: &[Phase],
    bytes: &mut PluginBytes,
    options: &PlanOptions,
) -> Result<Pipeline> {
    let (sources, reporter) = (&client.step_sources, &client.reporter);
    if sources.replace_stored {
        let given = Pipeline::of_steps(sources.at_hand.to_vec(), None, reporter).await?;
        recipe.stored_steps.retain(|step| step.components.is_some());
        recipe.stored_steps.extend(given.stored_steps());
        recipe.stored_steps.sort_by_key(|step| step.role);
        recipe.without = given.without();
    }
    bytes.extend(sources.at_hand.iter().filter_map(|step| step.storable_bytes()));
    let is_wanted = |step: &&StoredStep| roles.contains(&step.role) && !(options.skip_review && step.role.can_refuse());
    let stored: Vec<&StoredStep> = recipe.stored_steps.iter().filter(is_wanted).collect();
    let live = if roles.contains(&Phase::Live) { recipe.live_steps.as_slice() } else { &[] };
    for sha256 in live.iter().chain(stored.iter().map(|stored| &stored.step)).flat_map(|step| &step.sha256) {
        if let (false, Some(blob)) = (bytes.contains_key(sha256), recipe.stored_plugins.get(sha256)) {
            bytes.extend(plugins::read(client, blob).await?.map(|found| (sha256.clone(), found)));
        }
    }
    let supply = Supply { at_hand: &sources.at_hand, bytes, loading: &sources.loading };
    Pipeline::restore(live, &stored, &recipe.without, &supply, reporter).await
}
