//! Runs one step by itself for the authoring commands, and classifies how it ended.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Pipeline, Rendered, RunOptions, Step, normalise};
use crate::error::{Error, ErrorKind};
use crate::manifest::{Object, check_unique};
use crate::plugin::{Entry, Facts, Opinion, Set};
use crate::report::Reporter;

pub enum Trial {
    /// The plugin ran to completion, even if it reported errors.
    Done(Vec<Object>),
    /// The plugin trapped, exceeded a limit, or returned an error.
    Crashed(anyhow::Error),
    /// The plugin produced objects that Weft rejects.
    Invalid(anyhow::Error),
}

impl Pipeline {
    /// The steps that come before the one at `position`.
    pub(crate) fn before(&self, position: usize) -> Self {
        let is_earlier = |(index, step): &(usize, &Step)| (step.phase, *index) < (self.steps[position].phase, position);
        Self {
            steps: self.steps.iter().enumerate().filter(is_earlier).map(|(_, step)| step.clone()).collect(),
            ..self.clone()
        }
    }
}

impl Step {
    /// Its settings, as the keys of a test case's step.yaml. Secret values in its config are masked.
    pub fn as_a_case(&self, reporter: &Reporter) -> Value {
        let allow = match self.prepared().filter(|_| self.is_unrestricted) {
            Some(ready) => json!(ready.grants),
            None => json!(self.allow),
        };
        let live = (self.is_live
            || self.may_keep && self.prepared().is_some_and(|ready| !ready.grants.changes_membership()))
        .then_some(true);
        let mut settings = json!({"config": self.config, "select": self.select, "exclude": self.exclude, "allow": allow, "live": live});
        reporter.redact_value(&mut settings["config"]);
        settings
    }

    /// Runs the step on `objects`. A failure of the step is returned as a `Trial`. An `Err` means that the input could
    /// not be prepared.
    pub async fn trial(
        &self,
        objects: Vec<Object>,
        options: &RunOptions,
        clock_shift: Duration,
        reporter: &Reporter,
    ) -> Result<Trial> {
        let mut set =
            Set { entries: objects.into_iter().map(|object| Arc::new(Entry::new(object))).collect(), ..Set::default() };
        normalise(&mut set, None, options, reporter).await?;
        match self.run(&mut set, None, &Facts { clock_shift, ..options.facts() }, reporter).await {
            Err(error) if Error::of(&error).kind() != ErrorKind::Rejected => return Ok(Trial::Crashed(error)),
            _ => {}
        }
        let all = (0..set.entries.len()).collect();
        let normalised =
            normalise(&mut set, Some(&all), options, reporter).await.and_then(|()| check_unique(set.objects()));
        Ok(normalised.map_or_else(Trial::Invalid, |()| Trial::Done(Rendered::of(set).into_objects())))
    }

    /// Calls the step's readiness hook on all of `objects`, whatever it selects.
    pub async fn trial_of_readiness(
        &self,
        objects: &[Object],
        options: &RunOptions,
        clock_shift: Duration,
        reporter: &Reporter,
    ) -> Result<Vec<Option<Opinion>>> {
        let objects: Vec<_> = objects.iter().map(|object| Arc::new(object.value.clone())).collect();
        let facts = Facts { clock_shift, ..options.facts() };
        let gate = self.gate(Set::default(), Vec::new(), &facts, reporter).await?;
        self.ready(reporter).await?.plugin.assess(&self.config, &objects, gate, facts, self.limits).await
    }
}
