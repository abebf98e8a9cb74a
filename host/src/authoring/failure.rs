//! Makes a failure of `validate` easy to look at: finds its object, cuts that down, and saves it as a test case.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::behaviour::{Harness, Inputs};
use super::new_case::NewCase;
use super::shrink::shrink;
use super::soundness::is_same;
use crate::error::{Error, ErrorKind};
use crate::manifest::{self, FieldChange, FieldPath, Object, hash, secret};
use crate::redact;

const SHOWN_LINES: usize = 60;

impl Harness<'_> {
    /// `check` is the index of the check that failed with `error` on the `inputs`. A case goes in a new folder under `cases`.
    pub async fn explained(
        &self,
        check: usize,
        error: anyhow::Error,
        inputs: &Inputs,
        cases: Option<&Path>,
    ) -> anyhow::Error {
        let failure = async |objects: &[Object]| {
            let results = self.try_on(&inputs.with(objects.to_vec())).await.ok()?;
            results.into_iter().nth(check)?.err()
        };
        let first = Error::of(&error);
        let named = first.object().and_then(|id| inputs.objects.iter().find(|object| is_same(&object.id, id)));
        // Each try of a plugin that never ends would take its whole time limit.
        if first.kind() == ErrorKind::TimedOut {
            return anyhow!("{error:#}{}", shown(named));
        }
        let mut objects = match named.map(std::slice::from_ref) {
            Some(alone) if failure(alone).await.is_some() => alone,
            _ => &inputs.objects[..],
        };
        'halving: while objects.len() > 1 {
            let (one, other) = objects.split_at(objects.len() / 2);
            for half in [one, other] {
                if failure(half).await.is_some() {
                    objects = half;
                    continue 'halving;
                }
            }
            break;
        }
        let objects = match objects {
            [only] => {
                vec![shrink(only.clone(), async |smaller| failure(std::slice::from_ref(smaller)).await.is_some()).await]
            }
            several => several.to_vec(),
        };
        let error = failure(&objects).await.unwrap_or(error);
        let input = shown(if let [only] = objects.as_slice() { Some(only) } else { named });
        let saved = match cases.map(|cases| self.save(&inputs.with(objects), cases)) {
            Some(Ok(folder)) => format!("\nit is saved as a test case in {folder}"),
            Some(Err(error)) => format!("\nit could not be saved as a test case: {error:#}"),
            None => String::new(),
        };
        anyhow!("{error:#}{input}{saved}")
    }

    fn save(&self, inputs: &Inputs, cases: &Path) -> Result<String> {
        let content =
            inputs.objects.iter().map(|object| object.value.clone()).chain([self.step.config.clone()]).collect();
        let folder = cases.join(format!("{}-{:.8}", self.step.plugin, hash::short(&content)));
        let live = inputs.live_objects();
        NewCase { step: self.step, input: &inputs.objects, live: Some(&live), options: &inputs.options }
            .write(&folder, self.reporter)?;
        Ok(folder.display().to_string())
    }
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
