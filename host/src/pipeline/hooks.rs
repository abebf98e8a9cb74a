//! Asks a pipeline's steps whether live objects are ready, and what they make of a plan.

use std::cell::LazyCell;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use serde_json::Value;

use super::standard::HEALTH;
use super::step::Ready;
use super::{Phase, Pipeline, RunOptions, Step};
use crate::error::Error;
use crate::manifest::{GroupKind, Object, ObjectId};
use crate::plugin::{Opinion, PlannedChange, ReviewedPlan, Set};
use crate::report::Reporter;

/// A live object to be judged.
pub struct Candidate {
    pub id: ObjectId,
    pub object: Arc<Value>,
    /// The part of a package that it belongs to.
    pub component: Option<Arc<str>>,
}

impl Pipeline {
    /// Whether any step could have an opinion on such an object. It compiles nothing.
    pub(crate) fn may_assess(&self, id: &ObjectId) -> bool {
        self.steps_for(Phase::Readiness).any(|step| step.may_assess(id))
    }

    /// Whether an opinion may change although its object does not.
    pub(crate) fn assesses_by_live_reads(&self) -> bool {
        self.steps_for(Phase::Readiness).any(|step| step.prepared().is_some_and(|ready| !ready.grants.read.is_empty()))
    }

    /// For each object, the opinion that wins, with its step. The built-in rules have the last turn.
    ///
    /// Among steps whose rules add up, the worst opinion wins.
    pub(crate) async fn assess(
        &self,
        objects: &[&Candidate],
        options: &RunOptions,
        reporter: &Reporter,
    ) -> Result<Vec<Option<(Opinion, &Step)>>> {
        let mut steps: Vec<&Step> = self.steps_for(Phase::Readiness).collect();
        steps.reverse();
        steps.sort_by_key(|step| step.has_built_in_readiness());
        let mut opinions: Vec<Option<(Opinion, &Step)>> = vec![None; objects.len()];
        for step in steps {
            let is_open = |index: usize| opinions[index].as_ref().is_none_or(|(_, by)| by.adds_up && step.adds_up);
            let mut open: Vec<usize> =
                (0..objects.len()).filter(|index| is_open(*index) && step.may_assess(&objects[*index].id)).collect();
            if open.is_empty() {
                continue;
            }
            let Ready { plugin, select, .. } = step.ready(reporter).await?;
            open.retain(|index| {
                let Candidate { id, object, component } = objects[*index];
                step.has_in_scope(component.as_ref()) && select.matches_value(id, object)
            });
            if open.is_empty() {
                continue;
            }
            let asked: Vec<Arc<Value>> = open.iter().map(|index| objects[*index].object.clone()).collect();
            let (facts, config) = (options.facts(), &step.config);
            let gate = step.gate(Set::default(), Vec::new(), &facts, reporter).await?;
            let answers = plugin.assess(config, &asked, gate, facts, step.limits).await;
            let answers = answers.with_context(|| format!("step `{}` cannot judge readiness", step.name))?;
            for (index, answer) in open.into_iter().zip(answers) {
                if answer.as_ref().map(gravity) > opinions[index].as_ref().map(|(opinion, _)| gravity(opinion)) {
                    opinions[index] = answer.map(|opinion| (opinion, step));
                }
            }
        }
        Ok(opinions)
    }

    /// Warns of a user's rule whose kind looks like a slip for that of one of the objects. It would never be asked.
    pub(crate) fn warn_of_missed_kinds<'a>(&self, objects: impl Iterator<Item = &'a Object>, reporter: &Reporter) {
        let present = LazyCell::new(|| objects.map(|object| &object.id.kind).collect::<IndexSet<_>>());
        for step in self.steps.iter().filter(|step| step.is_built_in(HEALTH)) {
            let Some(named) = step.prepared().and_then(|ready| ready.select.kinds.as_ref()) else { continue };
            for kind in named.iter().filter(|kind| !present.contains(kind)) {
                let is_meant = |other: &&&GroupKind| {
                    let spellings = [other.kind().into(), format!("{}s", other.kind())];
                    !named.contains(other)
                        && spellings.iter().any(|spelling| spelling.eq_ignore_ascii_case(kind.kind()))
                        && other.group().starts_with(kind.group())
                };
                if let Some(meant) = present.iter().find(is_meant) {
                    reporter.warn(format!("step `{}`: no object is a `{kind}`; did you mean `{meant}`?", step.name));
                }
            }
        }
    }

    pub(crate) fn reviews(&self) -> bool {
        self.steps_for(Phase::Review).next().is_some()
    }

    /// Runs every review step, so that one run shows all their findings. Returns the refusal of each that refuses.
    pub(crate) async fn review(
        &self,
        plan: &ReviewedPlan,
        options: &RunOptions,
        reporter: &Reporter,
    ) -> Result<Vec<Error>> {
        let mut refusals = Vec::new();
        for step in self.steps_for(Phase::Review) {
            let Ready { plugin, select, .. } = step.ready(reporter).await?;
            let is_selected = |change: &&Arc<PlannedChange>| {
                step.has_in_scope(change.component.as_ref())
                    && change.states().any(|state| select.matches_value(&change.id, state))
            };
            let changes = plan.changes.iter().filter(is_selected).cloned().collect();
            let (facts, name) = (options.facts(), format!("step `{}`", step.name));
            let gate = step.gate(Set::default(), Vec::new(), &facts, reporter).await?;
            let selected = ReviewedPlan { operation: plan.operation, changes };
            let refusal = plugin.review(&step.config, selected, gate, facts, step.limits).await;
            let refusal = refusal.with_context(|| format!("{name} cannot review the plan"))?;
            refusals.extend(refusal.map(|refusal| refusal.within(name)));
        }
        Ok(refusals)
    }

    fn steps_for(&self, role: Phase) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.has_role(role))
    }
}

fn gravity(opinion: &Opinion) -> u8 {
    match opinion {
        Opinion::Ready => 0,
        Opinion::NoStatus => 1,
        Opinion::Waiting(_) => 2,
        Opinion::Failed(_) => 3,
    }
}

impl Step {
    /// Weft's own rules judge the built-in kinds, so a release without custom resources never compiles `health`.
    pub(crate) fn may_assess(&self, id: &ObjectId) -> bool {
        let kinds = self.prepared().and_then(|ready| ready.select.kinds.as_ref());
        !(self.has_built_in_readiness() && id.kind.is_built_in()) && kinds.is_none_or(|kinds| kinds.contains(&id.kind))
    }
}
