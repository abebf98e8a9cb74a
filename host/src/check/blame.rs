//! Whether a problem is the file's or a step's.

use std::sync::Arc;

use serde_json::Value;

use super::finding;
use crate::manifest::{FieldPath, Object, Pointer, Segment};
use crate::pipeline::Checkpoint;
use crate::report::Reported;
use crate::schema::check::{Checker, Problem};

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

/// Where a field of the `output` is in the `input`, whose list items a step may have moved. For an item that the input
/// lacks, it is the list.
pub fn in_input(at: &str, output: &Value, input: &Value) -> String {
    let (mut node, mut segments) = (input, Vec::new());
    for segment in FieldPath::resolve(&Pointer::parse(at).unwrap_or_default(), output).0 {
        let child = segment.get(node);
        segments.push(match segment {
            Segment::Key(key) => key,
            Segment::Item { .. } => {
                let mut items = node.as_array().into_iter().flatten();
                let Some(index) = items.position(|item| child.is_some_and(|child| std::ptr::eq(child, item))) else {
                    break;
                };
                index.to_string()
            }
        });
        node = child.unwrap_or(&Value::Null);
    }
    Pointer::from_segments(segments).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_is_found_in_the_input_after_its_list_has_shifted() {
        let (input, output) = (json!({"list": [{"name": "a"}]}), json!({"list": [{"name": "new"}, {"name": "a"}]}));
        let found = ["/list/1/image", "/list/0/image", "/other/x", ""].map(|at| in_input(at, &output, &input));
        assert_eq!(found, ["/list/0/image", "/list", "/other/x", ""]);
    }
}
