//! Whether a problem is the file's or a step's.

use std::sync::Arc;

use super::finding;
use crate::manifest::Object;
use crate::pipeline::Checkpoint;
use crate::report::Reported;
use crate::schema::check::{Checker, Problem, in_input};

/// Goes back through the steps. A problem of the `object` at `index` is that of the last step which did not find it there.
pub fn attribute(
    problems: Vec<Problem>,
    (index, object): (usize, &Object),
    checkpoints: &[Checkpoint],
    checker: &Checker<'_>,
) -> Vec<Reported> {
    let mut causes: Vec<Option<&Arc<str>>> = vec![None; problems.len()];
    let mut later = object;
    for Checkpoint { next_step, entries } in checkpoints.iter().rev() {
        let before = entries.get(index).map(|entry| &entry.object);
        if causes.iter().all(Option::is_some) || before.is_some_and(|before| std::ptr::eq(before, later)) {
            continue;
        }
        let earlier = before.map(|before| checker.check(before)).unwrap_or_default();
        for (problem, cause) in problems.iter().zip(&mut causes).filter(|(_, cause)| cause.is_none()) {
            let was_at = before.map(|before| in_input(&problem.at, &object.value, &before.value));
            if !earlier.iter().any(|old| Some(&old.at) == was_at.as_ref() && old.severity == problem.severity) {
                *cause = Some(next_step);
            }
        }
        later = before.unwrap_or(later);
    }
    problems
        .into_iter()
        .zip(causes)
        .map(|(problem, cause)| (cause.map(ToString::to_string), finding(problem, object)))
        .collect()
}
