//! Checks that a step does not crash, leaves objects valid, and is deterministic and idempotent.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::shape;
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;
use crate::manifest::{self, FieldChange, FieldPath, Object, diff, secret};
use crate::pipeline::{Live, RunOptions, Step, Trial};
use crate::plugin::LiveFiles;
use crate::redact;
use crate::report::Reporter;

/// How far the clock moves for the determinism check. It spans days, hours, minutes and seconds, so that a timestamp in
/// the output changes however it is formatted.
pub const LATER: Duration = Duration::from_secs(((400 * 24 + 7) * 60 + 11) * 60 + 13);
const NAMES: [&str; 4] = ["copes", "valid", "deterministic", "idempotent"];
const SHOWN_LINES: usize = 60;

pub struct Inputs {
    pub objects: Vec<Object>,
    pub options: RunOptions,
    /// Whether to apply the step's whole `select`. If not, the step selects by kind only.
    pub is_selected: bool,
}

struct Harness<'a> {
    step: &'a Step,
    reporter: &'a Reporter,
}

/// Runs the checks on every set of inputs, and keeps the first failure of each check.
///
/// `steps[0]` selects by kind only, and `steps[1]` has the full `select`.
pub async fn check(
    steps: [&Step; 2],
    generates: bool,
    all: &[&Inputs],
    reporter: &Reporter,
) -> Result<Vec<(&'static str, Result<()>)>> {
    let mut failures: [Option<anyhow::Error>; 4] = Default::default();
    let mut has_got_through = false;
    for inputs in all {
        let harness = Harness { step: steps[usize::from(inputs.is_selected)], reporter };
        let found = harness.try_on(inputs, generates).await?;
        has_got_through |= found.len() == NAMES.len();
        for (failure, result) in failures.iter_mut().zip(found) {
            *failure = failure.take().or(result.err());
        }
    }
    let results = NAMES.into_iter().zip(failures).filter(|(_, failure)| has_got_through || failure.is_some());
    Ok(results.map(|(name, failure)| (name, failure.map_or(Ok(()), Err))).collect())
}

impl Harness<'_> {
    /// Returns the results in the order of `NAMES`. The list ends early if a failure makes the later checks pointless.
    async fn try_on(&self, Inputs { objects, options, .. }: &Inputs, generates: bool) -> Result<Vec<Result<()>>> {
        let live = options.live.clone().map_or_else(|| live(&[], options), Ok)?;
        let online = RunOptions { live: Some(live), ..options.clone() };
        let first = match self.run(objects, &online, Duration::ZERO).await? {
            Trial::Done(output) => output,
            Trial::Crashed(error) => return Ok(vec![Err(self.with_failing_input(error, objects, &online).await)]),
            Trial::Invalid(error) => {
                return Ok(vec![Ok(()), Err(self.with_failing_input(error, objects, &online).await)]);
            }
        };
        let valid = first.iter().try_for_each(|object| {
            let input = objects.iter().find(|input| is_same(&input.id, &object.id));
            match shape::check(object) {
                Err(error) if input.is_none_or(|input| shape::check(input).is_ok()) => {
                    Err(anyhow!("{}: {error:#}{}", object.id, shown(input)))
                }
                _ => Ok(()),
            }
        });
        // A plugin that generates values reads them back from the cluster on later runs. So the first run's output
        // becomes the live state.
        let later =
            if generates { RunOptions { live: Some(self::live(&first, options)?), ..options.clone() } } else { online };
        let hint = if generates {
            "it should keep the values that it finds in the live objects"
        } else {
            "leave the clock out of the output; for random values, declare `generates`"
        };
        let deterministic = compare(&first, self.run(objects, &later, LATER).await?, objects)
            .map_err(|error| Error::from(format!("a later run on the same input {error}")).advise(hint).into());
        let idempotent = compare(&first, self.run(&first, &later, Duration::ZERO).await?, objects);
        let idempotent = idempotent.map_err(|error| {
            Error::from(format!("a run on its own output {error}"))
                .advise("look for what it adds before adding it")
                .into()
        });
        // A step that is not deterministic would also fail the idempotence check, so report only the first.
        let idempotent = if deterministic.is_err() { None } else { Some(idempotent) };
        Ok([Ok(()), valid, deterministic].into_iter().chain(idempotent).collect())
    }

    async fn run(&self, objects: &[Object], options: &RunOptions, clock_shift: Duration) -> Result<Trial> {
        self.step.trial(objects.to_vec(), options, clock_shift, self.reporter).await
    }

    /// Adds the input object that caused an error to its message. If the error names no object, this bisects the input
    /// to find one.
    async fn with_failing_input(
        &self,
        mut error: anyhow::Error,
        mut objects: &[Object],
        options: &RunOptions,
    ) -> anyhow::Error {
        let first = Error::of(&error);
        let named = first.object().and_then(|id| objects.iter().find(|object| is_same(&object.id, id)));
        // Do not bisect a timeout, because each failing run would take the whole time limit.
        'halving: while named.is_none() && objects.len() > 1 && first.kind() != ErrorKind::TimedOut {
            let (one, other) = objects.split_at(objects.len() / 2);
            for half in [one, other] {
                if let Ok(Trial::Crashed(again) | Trial::Invalid(again)) = self.run(half, options, Duration::ZERO).await
                {
                    (error, objects) = (again, half);
                    continue 'halving;
                }
            }
            break;
        }
        anyhow!("{error:#}{}", shown(if let [only] = objects { Some(only) } else { named }))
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

/// Whether an output object came from this input. An input with no namespace matches an output in any namespace.
fn is_same(input: &ObjectId, output: &ObjectId) -> bool {
    input.kind == output.kind
        && input.name == output.name
        && (input.namespace.is_none() || input.namespace == output.namespace)
}

fn compare(first: &[Object], second: Trial, inputs: &[Object]) -> Result<()> {
    let (first, second) = match second {
        Trial::Done(second) => (stored(first), stored(&second)),
        Trial::Crashed(error) | Trial::Invalid(error) => return Err(anyhow!("fails: {error:#}")),
    };
    for position in 0..first.len().max(second.len()) {
        let (one, other) = match (first.get(position), second.get(position)) {
            (Some(one), Some(other)) if one.id == other.id => (one, other),
            (one, other) => {
                let [one, other] =
                    [one, other].map(|object| object.map_or("nothing".into(), |object| object.id.to_string()));
                return Err(anyhow!("gives {other} in place of {one}"));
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
            let input = shown(inputs.iter().find(|input| is_same(&input.id, &one.id)));
            return Err(anyhow!("changes {} at {}: from {old} to {new}{input}", one.id, change.path.pointer()));
        }
    }
    Ok(())
}

pub fn shown(input: Option<&Object>) -> String {
    let Some(input) = input else { return String::new() };
    let mut whole = FieldChange { path: FieldPath::default(), old: None, new: Some(input.value.clone()) };
    if redact::is_secret(&input.value) {
        secret::mask(&mut whole);
    }
    let yaml = manifest::to_yaml(&[Object { value: whole.new.unwrap_or_default(), ..input.clone() }]);
    let mut text = format!("\nthe input ({}):", input.origin);
    for line in yaml.lines().take(SHOWN_LINES) {
        _ = write!(text, "\n  {line}");
    }
    if yaml.lines().count() > SHOWN_LINES {
        text.push_str("\n  ...");
    }
    text
}
