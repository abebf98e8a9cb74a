//! Runs a test case that is about a readiness hook or a review hook.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::Hook;
use super::case::{Case, INPUT, LIVE};
use super::expected::Output;
use super::offline_plan::{self, Operation};
use crate::error::Error;
use crate::manifest::Object;
use crate::pipeline::{Candidate, Live, Phase, Pipeline, RunOptions};
use crate::plugin::{LiveFiles, Opinion, PlannedChange, ReviewedPlan};
use crate::release::{Action, Judgement, is_put_to_steps, judge_offline};
use crate::report::Reporter;

pub struct HookCase<'a> {
    pub case: &'a Case,
    pub pipeline: &'a Pipeline,
    /// Whether the pipeline is one plugin, with no standard steps.
    pub is_lone: bool,
    pub reporter: &'a Reporter,
}

impl HookCase<'_> {
    /// The inner result is the hook's. The outer error means that the hook has not run, so error.txt cannot expect it.
    pub async fn run(&self, hook: Hook, input: Vec<Object>, options: RunOptions) -> Result<Result<Output>> {
        ensure!(
            self.pipeline.steps().iter().any(|step| step.has_role(hook.role())),
            Error::invalid(format!("it is a {hook} case, but {} has no {hook} hook", self.tested()))
                .advise(format!("define `{}` in the plugin, and build it again", hook.function()))
        );
        let summary = match hook {
            Hook::Readiness => self.readiness(&input, &options).await?,
            Hook::Review => self.review(input, options).await?,
        };
        Ok(summary.map(Output::Summary).map_err(|error| self.reporter.redact_error(error)))
    }

    fn tested(&self) -> String {
        match self.pipeline.steps() {
            [step] if self.is_lone => format!("`{}`", step.name),
            _ => "the pipeline".into(),
        }
    }

    async fn readiness(&self, objects: &[Object], options: &RunOptions) -> Result<Result<Value>> {
        let mut asked = Vec::new();
        for object in objects {
            self.reporter.learn_secrets(&object.value);
            asked.push(self.is_asked_about(object).await?);
        }
        ensure!(
            asked.contains(&true),
            Error::invalid(format!("{} is asked about no object of {INPUT}", self.tested())).advise(
                "add one that it selects, that is not being deleted, and whose `status.observedGeneration` is current"
            )
        );
        Ok(if self.is_lone {
            self.opinions(objects, &asked, options).await
        } else {
            self.states(objects, options).await
        })
    }

    async fn is_asked_about(&self, object: &Object) -> Result<bool> {
        for step in self.pipeline.steps().iter().filter(|step| step.has_role(Phase::Readiness)) {
            if step.may_assess(&object.id) && step.ready(self.reporter).await?.select.matches(object) {
                return Ok(is_put_to_steps(&object.value));
            }
        }
        Ok(false)
    }

    /// What the plugin itself says, with none of Weft's own rules behind it.
    async fn opinions(&self, objects: &[Object], asked: &[bool], options: &RunOptions) -> Result<Value> {
        let candidate = |(object, is_asked): (&Object, &bool)| {
            is_asked.then(|| Candidate {
                id: object.id.clone(),
                object: Arc::new(object.value.clone()),
                component: None,
            })
        };
        let candidates: Vec<Candidate> = objects.iter().zip(asked).filter_map(candidate).collect();
        let opinions = self.pipeline.assess(&candidates.iter().collect::<Vec<_>>(), options, self.reporter).await?;
        let mut opinions = opinions.into_iter().map(|opinion| opinion.map(|(opinion, _)| opinion));
        let entry = |(object, is_asked): (&Object, &bool)| {
            if !is_asked {
                return readiness_entry(object, "not-asked", None, None);
            }
            let opinion = opinions.next().flatten();
            let (state, reason) = in_words(opinion.as_ref());
            readiness_entry(object, state, reason, None)
        };
        Ok(objects.iter().zip(asked).map(entry).collect())
    }

    /// What `weft readiness` says.
    async fn states(&self, objects: &[Object], options: &RunOptions) -> Result<Value> {
        let judgements = judge_offline(self.pipeline, objects, options, self.reporter).await?;
        let entry = |(object, Judgement { verdict, step, .. }): (&Object, &Judgement)| {
            readiness_entry(object, verdict.state(), verdict.reason(), step.as_deref())
        };
        Ok(objects.iter().zip(&judgements).map(entry).collect())
    }

    async fn review(&self, input: Vec<Object>, options: RunOptions) -> Result<Result<Value>> {
        let live = self.case.live_objects(self.reporter)?;
        let usual = if live.is_empty() { Operation::Install } else { Operation::Upgrade };
        let operation = self.case.operation().unwrap_or(usual);
        ensure!(
            operation != Operation::Delete || input.is_empty(),
            Error::invalid(format!("a `delete` leaves no objects, but {INPUT} has some"))
                .advise(format!("move them to {LIVE}, and leave {INPUT} empty"))
        );
        let steps = Some(self.pipeline).filter(|_| !self.is_lone);
        let (plan, options) = plan_of(operation, input, live, steps, options, self.reporter).await?;
        Ok(self.judge(&plan, &options).await)
    }

    async fn judge(&self, plan: &ReviewedPlan, options: &RunOptions) -> Result<Value> {
        let refusals = self.pipeline.review(plan, options, self.reporter).await?;
        let refusals: Vec<String> = refusals.into_iter().map(|refusal| format!("{:#}", anyhow!(refusal))).collect();
        if !refusals.is_empty() {
            bail!("{}", refusals.join("\n"));
        }
        Ok(plan.changes.iter().map(|change| plan_entry(change)).collect())
    }
}

/// A plan from `live` to what `steps` make of `input`, with the options to review it under. As in a real plan, those
/// have a namespace and live state.
pub async fn plan_of(
    operation: Operation,
    input: Vec<Object>,
    live: Vec<Object>,
    steps: Option<&Pipeline>,
    options: RunOptions,
    reporter: &Reporter,
) -> Result<(ReviewedPlan, RunOptions)> {
    let cluster = Live(Arc::new(LiveFiles::new(live.clone(), options.namespace.as_deref())?));
    let options = RunOptions { namespace: Some(cluster.0.default_namespace().into()), live: Some(cluster), ..options };
    let no_steps = Pipeline::of_steps(Vec::new(), None, reporter).await?;
    let rendered = steps.unwrap_or(&no_steps).run(input, &options, reporter).await?;
    Ok((offline_plan::plan(operation, &rendered.set, live, options.namespace.as_deref(), reporter)?, options))
}

/// The state and the reason, by the names of the WIT.
pub fn in_words(opinion: Option<&Opinion>) -> (&'static str, Option<&str>) {
    match opinion {
        None => ("no-opinion", None),
        Some(Opinion::Ready) => ("ready", None),
        Some(Opinion::Waiting(reason)) => ("waiting", Some(reason)),
        Some(Opinion::Failed(reason)) => ("failed", Some(reason)),
        Some(Opinion::NoStatus) => ("no-status", None),
    }
}

fn readiness_entry(object: &Object, state: &str, reason: Option<&str>, step: Option<&str>) -> Value {
    let mut entry = json!({"object": object.id.to_string(), "state": state});
    for (key, value) in [("reason", reason), ("step", step)] {
        if let Some(value) = value {
            entry[key] = value.into();
        }
    }
    entry
}

fn plan_entry(change: &PlannedChange) -> Value {
    let mut entry = json!({"object": change.id.to_string(), "action": change.action});
    if change.action == Action::Update.to_string() {
        entry["fields"] = change.fields.iter().map(|field| field.path.pointer().to_string()).collect();
    }
    entry
}
