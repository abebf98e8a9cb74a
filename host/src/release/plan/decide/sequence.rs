//! Decides what each write waits for, by its sync wave and its `depends-on`.

mod cycle;

use std::collections::{BTreeMap, HashMap, HashSet};

use super::PlanContext;
use crate::error::Error;
use crate::manifest::ObjectId;
use crate::release::plan::change_set::Write;
use crate::release::plan::hooks::Moment;
use crate::release::plan::order::Stage;
use crate::release::plan::ordering::{self, DEPENDS_ON, WAVE};

/// It is empty for a release whose manifests ask for no order.
#[derive(Default)]
pub struct Sequence {
    /// Those that a later wave waits for.
    pub waves: Vec<Wave>,
    /// For each write that has to wait.
    pub gates: HashMap<ObjectId, Gate>,
}

pub struct Wave {
    pub number: i64,
    pub members: Vec<ObjectId>,
}

/// What has to be ready before a write.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gate {
    /// The wave before its own, by its index. That one has waited for the one before it.
    pub wave: Option<usize>,
    pub objects: Vec<ObjectId>,
}

#[derive(Default)]
pub struct Decided {
    pub sequence: Sequence,
    pub warnings: Vec<String>,
    /// Set if the order cannot be kept.
    pub refusal: Option<Error>,
}

/// It also notes each wait in the object's change.
pub fn decide(plan: PlanContext<'_>, writes: &mut [Write]) -> Decided {
    let mut warnings = warnings_of_annotations(plan);
    let dependencies = dependencies(plan, writes, &mut warnings);
    let mut sequence = arrange(writes, &dependencies, false);
    let mut cycle = cycle::find(plan, writes, &sequence);
    // The components of a package are often charts whose waves know nothing of each other.
    if cycle.is_some() && plan.recipe.package.is_some() {
        sequence = arrange(writes, &dependencies, true);
        cycle = cycle::find(plan, writes, &sequence);
        if cycle.is_none() {
            warnings.push(
                "the sync waves run against the components' `dependsOn`, so each component has waves of its own".into(),
            );
        }
    }
    match cycle {
        None => {
            note_waits(writes, &sequence);
            Decided { sequence, warnings, refusal: None }
        }
        // Nobody can edit a stored revision.
        Some(cycle) if plan.intent.rollback_to().is_some() || !plan.intent.makes_a_revision() => {
            warnings.push(format!("the order that the revision asks for is ignored: {}", cycle.message()));
            Decided { warnings, ..Decided::default() }
        }
        refusal => Decided { warnings, refusal, ..Decided::default() },
    }
}

/// CRDs and Namespaces go first whatever they ask for, and most hooks run at a moment of their own.
fn is_ordered(write: &Write) -> bool {
    match &write.hook {
        Some(hook) => hook.runs_in_a_wave(),
        None => Stage::of(write.id(), &write.desired.fresh_body) != Stage::Foundations,
    }
}

fn warnings_of_annotations(plan: PlanContext<'_>) -> Vec<String> {
    let (mut warnings, mut seen) = (Vec::new(), HashSet::new());
    for object in plan.set.objects() {
        let (id, origin) = (&object.id, &object.origin);
        if let Err(text) = ordering::wave(&object.value) {
            warnings
                .push(format!("{id} ({origin}): `{WAVE}` is `{text}`, which is no whole number, so it is in wave 0"));
        }
        for key in ordering::not_honoured(&object.value).filter(|key| seen.insert(*key)) {
            warnings.push(format!(
                "{id} ({origin}): Weft does not honour `{key}` on any object; for order, use `{DEPENDS_ON}`"
            ));
        }
    }
    warnings
}

/// What each write depends on, of the other writes. A warning says what is left out, and why.
fn dependencies(
    plan: PlanContext<'_>,
    writes: &[Write],
    warnings: &mut Vec<String>,
) -> HashMap<ObjectId, Vec<ObjectId>> {
    let asks = |write: &&Write| ordering::dependencies(&write.desired.fresh_body).next().is_some();
    let asking: Vec<&Write> = writes.iter().filter(asks).collect();
    if asking.is_empty() {
        return HashMap::new();
    }
    let in_set: HashSet<&ObjectId> = plan.set.objects().map(|object| &object.id).collect();
    let written: HashMap<&ObjectId, &Write> = writes.iter().rev().map(|write| (write.id(), write)).collect();
    let mut found: HashMap<ObjectId, Vec<ObjectId>> = HashMap::new();
    for write in asking {
        let mut warn = |problem: String| {
            warnings.push(format!("{} ({}): `{DEPENDS_ON}` {problem}", write.id(), write.desired.object().origin));
        };
        for dependency in ordering::dependencies(&write.desired.fresh_body) {
            match dependency.as_ref().map(|id| (id, written.get(id))) {
                Err(text) => warn(format!(
                    "has `{text}`, which is ignored; write GROUP/namespaces/NAMESPACE/KIND/NAME or GROUP/KIND/NAME"
                )),
                Ok((id, _)) if !plan.options.writes(id) => {
                    warn(format!("names {id}, which this partial apply neither writes nor waits for"))
                }
                Ok((id, _)) if !in_set.contains(id) => {
                    warn(format!("names {id}, which is not in the release, so it is not waited for"))
                }
                Ok((id, _)) if !is_ordered(write) => {
                    warn(format!("names {id}, but a CRD, a Namespace or a hook does not wait for it"))
                }
                Ok((id, Some(other))) if is_ordered(other) => {
                    found.entry(write.id().clone()).or_default().push(id.clone())
                }
                Ok((id, Some(Write { hook: Some(hook), .. }))) if !hook.has_moment(Moment::Before) => {
                    warn(format!("names {id}, a hook that runs later, so it is not waited for"));
                }
                // It goes first anyway, or this plan leaves it alone.
                Ok(_) => {}
            }
        }
    }
    // The server takes a binding only after its role, so the binding shares the wait.
    for write in writes.iter().filter(|write| is_ordered(write)) {
        let is_held =
            |id: &&ObjectId| found.contains_key(id) && Stage::of(id, &serde_json::Value::Null) < Stage::Interceptors;
        let held: Vec<ObjectId> = write.prerequisites().iter().filter(is_held).cloned().collect();
        if !held.is_empty() {
            found.entry(write.id().clone()).or_default().extend(held);
        }
    }
    found
}

/// With `by_component`, an object waits only for the lower waves of its own component.
fn arrange(writes: &[Write], dependencies: &HashMap<ObjectId, Vec<ObjectId>>, by_component: bool) -> Sequence {
    let mut waves: BTreeMap<(Option<&str>, i64), Vec<&ObjectId>> = BTreeMap::new();
    for write in writes.iter().filter(|write| is_ordered(write)) {
        let scope = if by_component { write.change.component.as_deref() } else { None };
        waves.entry((scope, ordering::wave(&write.desired.fresh_body).unwrap_or(0))).or_default().push(write.id());
    }
    let gate = |(id, objects): (&ObjectId, &Vec<ObjectId>)| (id.clone(), Gate { wave: None, objects: objects.clone() });
    let mut sequence = Sequence { waves: Vec::new(), gates: dependencies.iter().map(gate).collect() };
    for (((scope, number), members), ((next_scope, _), next)) in waves.iter().zip(waves.iter().skip(1)) {
        if scope == next_scope {
            for id in next {
                sequence.gates.entry((*id).clone()).or_default().wave = Some(sequence.waves.len());
            }
            sequence.waves.push(Wave { number: *number, members: members.iter().copied().cloned().collect() });
        }
    }
    sequence
}

fn note_waits(writes: &mut [Write], sequence: &Sequence) {
    for write in
        writes.iter_mut().filter(|write| write.change.alters_the_cluster() && !write.change.is_only_a_new_version())
    {
        let gate = sequence.gates.get(write.id()).cloned().unwrap_or_default();
        let wave = ordering::wave(&write.desired.fresh_body).unwrap_or(0);
        if is_ordered(write) && !sequence.waves.is_empty() && (wave != 0 || gate.wave.is_some()) {
            let after = gate.wave.map(|index| format!(", once wave {} is ready", sequence.waves[index].number));
            write.change.notes.push(format!("in sync wave {wave}{}", after.unwrap_or_default()));
        } else if wave != 0 && write.hook.is_none() && !is_ordered(write) {
            write.change.notes.push(format!("it is written before sync wave {wave}, as every CRD and Namespace is"));
        }
        if !gate.objects.is_empty() && is_ordered(write) {
            let names: Vec<String> = gate.objects.iter().map(ObjectId::to_string).collect();
            write.change.notes.push(format!("it waits for {}", names.join(", ")));
        }
    }
}

#[cfg(test)]
mod tests;
