//! Readiness of kinds that have no rule, from the habits that most controllers share.

mod conditions;
mod counts;
mod intent;
mod parts;
mod states;

use weft_sdk::Verdict;

use crate::resource::{Resource, fields, number};
use crate::vocabulary::{is_among, words};
use crate::{Check, wait};

/// The words that other names for `observedGeneration` are made of. The host checks that field itself.
const GENERATION_WORDS: &str = "last observed reconciled processed evaluated synced";

pub fn judge(resource: &Resource) -> Verdict {
    match check(resource) {
        Err(verdict) => verdict,
        Ok(()) if intent::is_paused(resource) || intent::is_scaled_to_zero(resource) => Verdict::Ready,
        Ok(()) if reports_success(resource) => Verdict::Ready,
        Ok(()) => Verdict::NoOpinion,
    }
}

pub fn check(resource: &Resource) -> Check {
    // A paused controller reports nothing new, so nothing in the status can be waited for.
    if intent::is_paused(resource) {
        return Ok(());
    }
    check_generation(resource)?;
    resource.conditions.fail_on(&["Stalled"])?;
    intent::check_completion(resource)?;
    conditions::check_faults(&resource.conditions)?;
    if intent::is_scaled_to_zero(resource) {
        return Ok(());
    }
    conditions::check_progress(&resource.conditions)?;
    counts::check(resource)?;
    let ready = resource.conditions.if_true("Ready");
    // A controller that ties `Ready` to a generation has summed the rest up in it.
    if ready.is_some_and(|ready| ready.is_current()) {
        return Ok(());
    }
    states::check_main(resource.status)?;
    if ready.is_some() {
        return Ok(());
    }
    states::check_flags(resource.status)?;
    // Errors and parts of the past often linger beside a good state.
    if reports_success(resource) {
        return Ok(());
    }
    states::check_others(resource.status)?;
    states::check_errors(resource.status)?;
    parts::check(resource)
}

fn reports_success(resource: &Resource) -> bool {
    conditions::has_true_summary(&resource.conditions) || states::is_good(resource.status)
}

fn check_generation(resource: &Resource) -> Check {
    let is_observation = |key: &str| {
        let prefix = key.strip_suffix("Generation").map(words);
        prefix.is_some_and(|prefix| prefix.iter().all(|word| is_among(word, GENERATION_WORDS)))
    };
    for (key, value) in fields(resource.status).filter(|(key, _)| is_observation(key)) {
        if let (Some(observed @ 1..), Some(latest)) = (number(value), resource.generation)
            && observed < latest
        {
            return wait(format!("its controller has not reported on generation {latest}; {key} is {observed}"));
        }
    }
    conditions::check_generation(&resource.conditions)
}
