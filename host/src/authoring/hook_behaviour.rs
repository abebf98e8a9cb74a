//! Checks that a step's hooks do not crash on odd input, and that its readiness hook is deterministic.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::behaviour::{Inputs, LATER};
use super::failure::shown;
use super::hook_case::{in_words, plan_of};
use super::offline_plan::Operation;
use super::samples;
use crate::error::{Error, ErrorKind};
use crate::manifest::Object;
use crate::pipeline::standard::HEALTH;
use crate::pipeline::{Phase, Pipeline, RunOptions, Step};
use crate::plugin::Opinion;
use crate::release::is_put_to_steps;
use crate::report::Reporter;

/// `step` selects by kind only. `live` are the user's objects for a readiness hook, which it gets as they are.
pub async fn check(
    step: &Step,
    samples: &Inputs,
    live: &[&Inputs],
    reporter: &Reporter,
) -> Result<Vec<(&'static str, Result<()>)>> {
    step.ready(reporter).await?;
    let mut results = Vec::new();
    if step.has_role(Phase::Readiness) {
        let mut statuses = samples::sparse_statuses();
        // A CEL rule relies on its CRD for the types of fields, and an error is its right answer to a wrong one.
        let has_cel_rules = step.is_built_in(HEALTH) && !step.has_built_in_readiness();
        if !has_cel_rules {
            statuses.extend(samples::malformed_statuses());
        }
        let objects = samples::live(&samples.objects, &statuses);
        let odd = samples.with(objects);
        results.extend(check_readiness(step, live.iter().copied().chain([&odd]), reporter).await?);
    }
    if step.has_role(Phase::Review) {
        results.push(("review copes", check_review(step, samples, reporter).await?));
    }
    Ok(results)
}

async fn check_readiness(
    step: &Step,
    all: impl Iterator<Item = &Inputs>,
    reporter: &Reporter,
) -> Result<Vec<(&'static str, Result<()>)>> {
    let mut deterministic = Ok(());
    for inputs in all {
        let objects = &inputs.objects;
        let is_asked = |object: &&Object| step.may_assess(&object.id) && is_put_to_steps(&object.value);
        let objects: Vec<Object> = objects.iter().filter(is_asked).cloned().collect();
        let options = inputs.online()?;
        let first = match step.trial_of_readiness(&objects, &options, Duration::ZERO, reporter).await {
            Ok(first) => first,
            Err(error) => {
                let error = with_failing_input(step, error, &objects, &options, reporter).await;
                return Ok(vec![("assess copes", Err(error))]);
            }
        };
        let later = step.trial_of_readiness(&objects, &options, LATER, reporter).await;
        deterministic = deterministic.and(compare(&objects, &first, later));
    }
    Ok(vec![("assess copes", Ok(())), ("assess is deterministic", deterministic)])
}

/// Finds the object by halving, since its name is no help when several share it.
async fn with_failing_input(
    step: &Step,
    mut error: anyhow::Error,
    mut objects: &[Object],
    options: &RunOptions,
    reporter: &Reporter,
) -> anyhow::Error {
    // Do not bisect a timeout, because each failing run would take the whole time limit.
    'halving: while objects.len() > 1 && Error::of(&error).kind() != ErrorKind::TimedOut {
        let (one, other) = objects.split_at(objects.len() / 2);
        for half in [one, other] {
            if let Err(again) = step.trial_of_readiness(half, options, Duration::ZERO, reporter).await {
                (error, objects) = (again, half);
                continue 'halving;
            }
        }
        break;
    }
    anyhow!("{error:#}{}", shown(if let [only] = objects { Some(only) } else { None }))
}

fn compare(objects: &[Object], first: &[Option<Opinion>], later: Result<Vec<Option<Opinion>>>) -> Result<()> {
    let later = later.map_err(|error| anyhow!("a later call on the same objects fails: {error:#}"))?;
    let Some((object, (one, other))) = objects.iter().zip(first.iter().zip(&later)).find(|(_, (a, b))| a != b) else {
        return Ok(());
    };
    let [one, other] = [one, other].map(|opinion| match in_words(opinion.as_ref()) {
        (state, Some(reason)) => format!("{state} ({reason})"),
        (state, None) => state.into(),
    });
    bail!(
        Error::from(format!("a later call changes {} from {one} to {other}{}", object.id, shown(Some(object))))
            .advise("leave the clock and random values out of a verdict, since Weft may not ask again")
    )
}

/// A refusal is no failure. The outer error means that a plan could not be made.
async fn check_review(step: &Step, samples: &Inputs, reporter: &Reporter) -> Result<Result<()>> {
    let (all, earlier) = (&samples.objects[..], &samples::earlier(&samples.objects)[..]);
    let plans: [(&str, Operation, &[Object], &[Object]); 7] = [
        ("has no objects", Operation::Install, &[], &[]),
        ("creates objects", Operation::Install, all, &[]),
        ("updates objects", Operation::Upgrade, all, earlier),
        ("changes nothing", Operation::Repair, all, all),
        ("prunes objects", Operation::Upgrade, &[], all),
        ("returns to earlier objects", Operation::Rollback, earlier, all),
        ("deletes the release", Operation::Delete, &[], all),
    ];
    let pipeline = Pipeline::of_steps(vec![step.clone()], None, reporter).await?;
    for (what, operation, desired, live) in plans {
        let (plan, options) =
            plan_of(operation, desired.to_vec(), live.to_vec(), None, samples.options.clone(), reporter).await?;
        if let Err(error) = pipeline.review(&plan, &options, reporter).await {
            return Ok(Err(anyhow!("{error:#}\nthe plan {what}, and its operation is `{}`", operation.name())));
        }
    }
    Ok(Ok(()))
}
