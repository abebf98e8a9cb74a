//! What a reviewer is shown of a plan's changes, and in which order. The forms of a plan share this.

use indexmap::IndexMap;
use serde_json::Value;

use super::{count, diff};
use crate::manifest::{FieldChange, FieldPath, ObjectId, Segment};
use crate::release::{Action, Change, Field, is_version_label};
use crate::suggest::abridged;

/// A change is shown once for all its objects from this many on.
const MIN_REPEATS: usize = 3;
const SHOWN_NAMES: usize = 3;
const SHOWN_LOSSES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// No fields.
    Summary,
    Folded,
    Full,
}

pub struct Outline {
    /// The gravest come first.
    pub entries: Vec<Entry>,
    pub repeats: Vec<Repeat>,
    /// How many of the entries have fields that are not shown.
    pub folded: usize,
}

pub struct Entry {
    /// Without the fields that are folded, or that a repeat shows.
    pub change: Change,
    /// What goes beside its name.
    pub asides: Vec<String>,
}

/// Fields that change in the same way in several objects.
pub struct Repeat {
    pub objects: Vec<ObjectId>,
    /// The first object's, with just those fields.
    pub change: Change,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    Blocked,
    Destructive,
    RestartsPods,
    Ordinary,
}

pub fn gravity(change: &Change) -> Gravity {
    match change.action {
        Action::Blocked => Gravity::Blocked,
        Action::Delete | Action::Recreate if !change.is_hook => Gravity::Destructive,
        _ if change.restarts_pods => Gravity::RestartsPods,
        _ => Gravity::Ordinary,
    }
}

impl Outline {
    pub fn of<'a>(changes: impl Iterator<Item = &'a Change>, detail: Detail) -> Self {
        let entry = |change: &Change| Entry {
            change: change.clone(),
            asides: change.restarts_pods.then(|| "restarts its pods".into()).into_iter().collect(),
        };
        let has_news = |change: &&Change| change.action != Action::Unchanged || has_remarks(change);
        let mut entries: Vec<Entry> = changes.filter(has_news).map(entry).collect();
        entries.sort_by_key(|Entry { change, .. }| (gravity(change), change.is_hook, change.action));
        if detail != Detail::Folded {
            return Self { entries, repeats: Vec::new(), folded: 0 };
        }
        let folded = entries.iter_mut().map(fold).filter(|is_folded| *is_folded).count();
        let repeats = take_repeats(&mut entries);
        let is_all_said = |Entry { change, asides }: &Entry| {
            change.action == Action::Update && change.fields.is_empty() && asides.is_empty() && !has_remarks(change)
        };
        entries.retain(|entry| !is_all_said(entry));
        Self { entries, repeats, folded }
    }

    /// Says how to see what is not shown.
    pub fn hint(&self) -> Option<String> {
        (self.folded > 0)
            .then(|| format!("The fields of {} are folded; `--full` shows them.", count(self.folded, "object")))
    }
}

impl Repeat {
    pub fn heading(&self) -> String {
        let what = if is_new(&self.change) { "steps set this in" } else { "the same change in" };
        format!("{what} {}: {}", count(self.objects.len(), "object"), abridged(&self.objects, SHOWN_NAMES))
    }
}

fn has_remarks(change: &Change) -> bool {
    !change.warnings.is_empty() || !change.notes.is_empty() || change.unchecked.is_some()
}

/// Whether its fields are its whole body.
fn is_new(change: &Change) -> bool {
    change.action == Action::Create || change.is_hook && change.action == Action::Recreate
}

fn is_rbac(change: &Change) -> bool {
    change.id.kind.group() == "rbac.authorization.k8s.io"
}

/// Returns whether it has left anything out. What grants rights, and what a step has done, always stays.
fn fold(Entry { change, asides }: &mut Entry) -> bool {
    if is_rbac(change) || change.is_added {
        return false;
    }
    if is_new(change) {
        let lines = diff::lines_in_full(change).len();
        let set: Vec<Field> = change.fields.iter().flat_map(set_by_steps).collect();
        if set.iter().map(|field| &field.change).eq(change.fields.iter().map(|field| &field.change)) {
            return false;
        }
        change.fields = set;
        asides.push(count(lines, "line"));
        return true;
    }
    let is_of_schema = |field: &mut Field| field.set_by.is_empty() && schema_path(&field.change.path).is_some();
    let of_schema: Vec<Field> = match change.id.kind.is_crd() && change.action == Action::Update {
        true => change.fields.extract_if(.., is_of_schema).collect(),
        false => return false,
    };
    change.notes.extend((!of_schema.is_empty()).then(|| describe_schema_changes(&of_schema)));
    !of_schema.is_empty()
}

/// The parts of a new value that steps have set.
fn set_by_steps(field: &Field) -> Vec<Field> {
    let own = &field.change.path;
    let mut parts: Vec<Field> = Vec::new();
    for (set, _) in &field.set_by {
        let path = if own.contains(set) { set } else { own };
        if parts.iter().any(|part| part.change.path.contains(path)) {
            continue;
        }
        let value =
            path.0[own.0.len()..].iter().fold(field.change.new.as_ref(), |parent, segment| segment.get(parent?));
        let Some(value) = value else { continue };
        parts.retain(|part| !path.contains(&part.change.path));
        let set_by = field.set_by.iter().filter(|(set, _)| set.contains(path) || path.contains(set)).cloned().collect();
        let change = FieldChange { path: path.clone(), old: None, new: Some(value.clone()) };
        parts.push(Field { change, set_by, taken_from: Vec::new() });
    }
    parts.sort_by_key(|part| part.change.path.pointer().to_string());
    parts
}

/// What follows `openAPIV3Schema`.
fn schema_path(path: &FieldPath) -> Option<&[Segment]> {
    path.0.iter().position(|segment| segment.is_key(diff::SCHEMA)).map(|start| &path.0[start + 1..])
}

fn describe_schema_changes(fields: &[Field]) -> String {
    let (mut added, mut removed, mut descriptions, mut others) = (0, Vec::new(), 0, 0);
    for FieldChange { path, old, new } in fields.iter().map(|field| &field.change) {
        let (mut names, mut is_a_property, mut is_next_a_name) = (Vec::new(), false, false);
        for segment in schema_path(path).unwrap_or_default() {
            is_a_property = is_next_a_name;
            is_next_a_name = !is_a_property && segment.is_key("properties");
            if let (true, Segment::Key(name)) = (is_a_property, segment) {
                names.push(name.as_str());
            }
        }
        match (old, new) {
            (None, _) if is_a_property => added += 1,
            (_, None) if is_a_property => removed.push(names.join(".")),
            _ if !is_a_property && path.0.last().is_some_and(|last| last.is_key("description")) => descriptions += 1,
            _ => others += 1,
        }
    }
    let lost = removed.len();
    removed.truncate(SHOWN_LOSSES);
    removed.extend((lost > SHOWN_LOSSES).then(|| "...".into()));
    let parts = [
        (lost > 0).then(|| format!("loses {} ({})", count(lost, "field"), removed.join(", "))),
        (added > 0).then(|| format!("gains {}", count(added, "field"))),
        (others > 0).then(|| format!("changes {}", count(others, "rule"))),
        (descriptions > 0).then(|| format!("rewords {}", count(descriptions, "description"))),
    ];
    format!("its schema {}", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

/// What two fields share if they are the same change. `None` for one that has to be shown with its own object.
fn sameness(change: &Change, field: &Field) -> Option<String> {
    let FieldChange { path, old, new } = &field.change;
    // Two masked values look alike whatever they are.
    let is_own = (is_rbac(change) || change.id.kind.is("Secret")) && !path.is_within(&["metadata"]);
    let is_whole = is_new(change) && (is_rbac(change) || change.is_added);
    let can_repeat = (change.action == Action::Update || is_new(change)) && !is_own && !is_whole;
    let steps: Vec<&str> = field.set_by.iter().map(|(_, step)| &**step).collect();
    let [old, new] = [old, new].map(|value| value.as_ref().map(Value::to_string));
    can_repeat.then(|| format!("{:?}", (is_new(change), path, old, new, steps, &field.taken_from)))
}

fn take_repeats(entries: &mut [Entry]) -> Vec<Repeat> {
    let mut holders: IndexMap<String, (Field, Vec<usize>)> = IndexMap::new();
    for (index, Entry { change, .. }) in entries.iter().enumerate() {
        for (key, field) in change.fields.iter().filter_map(|field| Some((sameness(change, field)?, field))) {
            holders.entry(key).or_insert_with(|| (field.clone(), Vec::new())).1.push(index);
        }
    }
    holders
        .retain(|_, (field, indices)| indices.len() >= if is_version_label(&field.change) { 2 } else { MIN_REPEATS });
    for Entry { change, .. } in entries.iter_mut() {
        let fields = std::mem::take(&mut change.fields);
        let is_its_own = |field: &Field| sameness(change, field).is_none_or(|key| !holders.contains_key(&key));
        change.fields = fields.into_iter().filter(is_its_own).collect();
    }
    let mut by_objects: IndexMap<Vec<usize>, Vec<Field>> = IndexMap::new();
    for (field, indices) in holders.into_values() {
        by_objects.entry(indices).or_default().push(field);
    }
    let repeat = |(indices, fields): (Vec<usize>, Vec<Field>)| Repeat {
        objects: indices.iter().map(|index| entries[*index].change.id.clone()).collect(),
        change: Change { fields, ..entries[indices[0]].change.clone() },
    };
    by_objects.into_iter().map(repeat).collect()
}

#[cfg(test)]
mod tests;
