//! Finds writes that would wait for each other for ever.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::{Sequence, is_ordered};
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;
use crate::release::plan::change_set::Write;
use crate::release::plan::decide::PlanContext;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'a> {
    Object(&'a ObjectId),
    /// By its index, with its number.
    Wave(usize, i64),
    Component(&'a str),
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(id) => id.fmt(f),
            Self::Wave(_, number) => write!(f, "sync wave {number}"),
            Self::Component(name) => write!(f, "the component `{name}`"),
        }
    }
}

/// An error that shows one cycle.
pub fn find(plan: PlanContext<'_>, writes: &[Write], sequence: &Sequence) -> Option<Error> {
    if sequence.gates.is_empty() {
        return None;
    }
    let awaited = awaited(plan, writes, sequence);
    let mut finished = HashSet::new();
    let cycle = writes.iter().find_map(|write| search(Node::Object(write.id()), &awaited, &mut finished))?;
    let steps: Vec<String> = cycle.iter().map(Node::to_string).collect();
    let problem = format!("the order has a cycle: {}", steps.join("\n    waits for "));
    Some(
        Error::new(ErrorKind::Blocked, problem)
            .advise("change a `depends-on` or a sync wave, so that one of them can go first"),
    )
}

/// What each node waits for.
fn awaited<'a>(plan: PlanContext<'a>, writes: &'a [Write], sequence: &'a Sequence) -> HashMap<Node<'a>, Vec<Node<'a>>> {
    let mut awaited: HashMap<Node<'_>, Vec<Node<'_>>> = HashMap::new();
    let wave = |index: usize| Node::Wave(index, sequence.waves[index].number);
    for (index, members) in sequence.waves.iter().map(|wave| &wave.members).enumerate() {
        awaited.insert(wave(index), members.iter().map(Node::Object).collect());
    }
    let components: HashMap<&ObjectId, Option<&str>> =
        writes.iter().map(|write| (write.id(), write.change.component.as_deref())).collect();
    for write in writes {
        let (node, own) = (Node::Object(write.id()), write.change.component.as_deref());
        let edges = awaited.entry(node).or_default();
        if let Some(gate) = sequence.gates.get(write.id()).filter(|_| is_ordered(write)) {
            edges.extend(gate.objects.iter().map(Node::Object).chain(gate.wave.map(wave)));
        }
        edges.extend(write.prerequisites().iter().filter(|id| components.get(id) != Some(&own)).map(Node::Object));
        if let Some(component) =
            plan.recipe.package.as_ref().zip(own).and_then(|(package, name)| package.component(name))
        {
            edges.extend(component.depends_on.iter().map(|name| Node::Component(name)));
            awaited.entry(Node::Component(&component.name)).or_default().push(node);
        }
    }
    awaited
}

/// Depth first, and with a stack of its own, since a chain can be as long as the input. A cycle ends with its first node.
fn search<'a>(
    start: Node<'a>,
    awaited: &HashMap<Node<'a>, Vec<Node<'a>>>,
    finished: &mut HashSet<Node<'a>>,
) -> Option<Vec<Node<'a>>> {
    let edges = |node: Node<'a>| awaited.get(&node).into_iter().flatten();
    let (mut path, mut on_path) = (vec![(start, edges(start))], HashSet::from([start]));
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|next| !finished.contains(next)) {
            Some(next) if on_path.insert(*next) => path.push((*next, edges(*next))),
            Some(next) => {
                return Some(
                    path.iter().map(|(node, _)| *node).skip_while(|node| node != next).chain([*next]).collect(),
                );
            }
            None => {
                on_path.remove(node);
                finished.insert(*node);
                path.pop();
            }
        }
    }
    None
}
