//! Checks that a step does not crash, leaves objects valid, and is deterministic and idempotent.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::soundness::{self, Fault};
use crate::error::Error;
use crate::manifest::{FieldChange, FieldPath, Object, diff, secret};
use crate::pipeline::{Live, RunOptions, Step, Trial};
use crate::plugin::LiveFiles;
use crate::redact;
use crate::report::Reporter;

/// How far the clock moves for the determinism check. It spans days, hours, minutes and seconds, so that a timestamp in
/// the output changes however it is formatted.
pub const LATER: Duration = Duration::from_secs(((400 * 24 + 7) * 60 + 11) * 60 + 13);
const NAMES: [&str; 4] = ["copes", "valid", "deterministic", "idempotent"];

#[derive(Clone, Default)]
pub struct Inputs {
    pub objects: Vec<Object>,
    /// Its `live` is not used.
    pub options: RunOptions,
    /// What the cluster holds.
    pub live: Vec<Object>,
    /// The cluster also holds each of the objects, with no status.
    pub has_twins: bool,
    /// Whether to apply the step's whole `select`. If not, the step selects by kind only.
    pub is_selected: bool,
}

impl Inputs {
    pub fn with(&self, objects: Vec<Object>) -> Self {
        Self { objects, options: self.options.clone(), live: self.live.clone(), ..*self }
    }

    pub fn live_objects(&self) -> Vec<Object> {
        self.live_with(if self.has_twins { &self.objects } else { &[] })
    }

    /// Of two objects with one kind and name, the one that the cluster holds anyway stays.
    fn live_with(&self, more: &[Object]) -> Vec<Object> {
        let is_new = |object: &&Object| {
            !self.live.iter().any(|live| (&live.id.kind, &live.id.name) == (&object.id.kind, &object.id.name))
        };
        self.live.iter().chain(more.iter().filter(is_new)).cloned().collect()
    }

    pub fn online(&self) -> Result<RunOptions> {
        Ok(RunOptions { live: Some(live(&self.live_objects(), &self.options)?), ..self.options.clone() })
    }
}

pub struct Harness<'a> {
    pub step: &'a Step,
    pub reporter: &'a Reporter,
    generates: bool,
    /// The step picks objects by more than their kind, and these are not among them.
    is_out_of_place: bool,
}

/// Runs the checks on every set of inputs, and keeps the first failure of each check. Its case is saved under `cases`.
///
/// `steps[0]` selects by kind only, and `steps[1]` has the full `select`.
pub async fn check(
    steps: [&Step; 2],
    generates: bool,
    all: &[&Inputs],
    cases: Option<&Path>,
    reporter: &Reporter,
) -> Result<Vec<(&'static str, Result<()>)>> {
    let mut failures: [Option<anyhow::Error>; 4] = Default::default();
    let mut has_got_through = false;
    let is_picky =
        steps[1].exclude.is_some() || steps[1].select.as_ref().is_some_and(|select| !select.goes_by_kind_alone());
    for inputs in all {
        let step = steps[usize::from(inputs.is_selected)];
        let harness = Harness { step, reporter, generates, is_out_of_place: is_picky && !inputs.is_selected };
        let found = harness.try_on(inputs).await?;
        has_got_through |= found.len() == NAMES.len();
        for (check, result) in found.into_iter().enumerate() {
            if let (None, Err(error)) = (&failures[check], result) {
                failures[check] = Some(harness.explained(check, error, inputs, cases).await);
            }
        }
    }
    let results = NAMES.into_iter().zip(failures).filter(|(_, failure)| has_got_through || failure.is_some());
    Ok(results.map(|(name, failure)| (name, failure.map_or(Ok(()), Err))).collect())
}

impl Harness<'_> {
    /// Returns the results in the order of `NAMES`. The list ends early if a failure makes the later checks pointless.
    pub async fn try_on(&self, inputs: &Inputs) -> Result<Vec<Result<()>>> {
        let (objects, online) = (&inputs.objects, inputs.online()?);
        let first = match self.run(objects, &online, Duration::ZERO).await? {
            Trial::Done(output) => output,
            Trial::Crashed(error) => return Ok(vec![Err(error)]),
            Trial::Invalid(error) => return Ok(vec![Ok(()), Err(error)]),
        };
        let valid = match soundness::introduced(objects, &first, self.is_out_of_place) {
            Some(Fault { input: Some(input), message }) => Err(Error::invalid(message).about(&input.id).into()),
            Some(Fault { message, .. }) => Err(Error::invalid(message).into()),
            None => Ok(()),
        };
        // A plugin that generates values reads them back from the cluster on later runs. So the first run's output
        // joins the live state.
        let (later, hint) = match self.generates {
            true => (
                RunOptions { live: Some(live(&inputs.live_with(&first), &online)?), ..online },
                "it should keep the values that it finds in the live objects",
            ),
            false => (online, "leave the clock out of the output; for random values, declare `generates`"),
        };
        let deterministic = compare(&first, self.run(objects, &later, LATER).await?, "a later run on the same input");
        if let Err(error) = deterministic {
            // It would fail the idempotence check too, for the same reason.
            return Ok(vec![Ok(()), valid, Err(error.advise(hint).into())]);
        }
        let idempotent = compare(&first, self.run(&first, &later, Duration::ZERO).await?, "a run on its own output");
        Ok(vec![
            Ok(()),
            valid,
            Ok(()),
            idempotent.map_err(|error| error.advise("look for what it adds before adding it").into()),
        ])
    }

    async fn run(&self, objects: &[Object], options: &RunOptions, clock_shift: Duration) -> Result<Trial> {
        self.step.trial(objects.to_vec(), options, clock_shift, self.reporter).await
    }
}

/// The objects as a server would hold them.
fn stored(objects: &[Object]) -> Vec<Object> {
    let mut objects = objects.to_vec();
    // The error is ignored, because the `valid` check is the one that reports a malformed Secret.
    for object in objects.iter_mut().filter(|object| redact::is_secret(&object.value)) {
        _ = secret::fold_string_data(&mut object.value);
    }
    objects
}

pub fn live(objects: &[Object], options: &RunOptions) -> Result<Live> {
    Ok(Live(Arc::new(LiveFiles::new(stored(objects), options.namespace.as_deref())?)))
}

/// `run` is the subject of the error's sentence.
fn compare(first: &[Object], second: Trial, run: &str) -> Result<(), Error> {
    let (first, second) = match second {
        Trial::Done(second) => (stored(first), stored(&second)),
        Trial::Crashed(error) | Trial::Invalid(error) => return Err(Error::of(&error).within(format!("{run} fails"))),
    };
    for position in 0..first.len().max(second.len()) {
        let (one, other) = match (first.get(position), second.get(position)) {
            (Some(one), Some(other)) if one.id == other.id => (one, other),
            (one, other) => {
                let [one, other] =
                    [one, other].map(|object| object.map_or("nothing".into(), |object| object.id.to_string()));
                return Err(format!("{run} gives {other} in place of {one}").into());
            }
        };
        let mut changes: Vec<FieldChange> = Vec::new();
        diff(&FieldPath::default(), Some(&one.value), Some(&other.value), &mut changes);
        if let Some(mut change) = changes.into_iter().next() {
            if redact::is_secret(&one.value) {
                secret::mask(&mut change);
            }
            let [old, new] =
                [change.old, change.new].map(|value| value.as_ref().map_or("nothing".into(), Value::to_string));
            let message = format!("{run} changes {} at {}: from {old} to {new}", one.id, change.path.pointer());
            return Err(Error::from(message).about(&one.id));
        }
    }
    Ok(())
}
