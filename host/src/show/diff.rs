//! Shows an object's changed fields as a YAML diff. Remarks name the step that set a field, and the field managers that
//! it is taken from.

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use crate::manifest::fields::Fields;
use crate::manifest::{FieldPath, Segment, yaml_key, yaml_lines};
use crate::release::{Action, Change, Field};

const CONTEXT_LINES: usize = 2;
/// The key under which a CRD has its schema, which runs to thousands of lines.
pub const SCHEMA: &str = "openAPIV3Schema";

pub struct Line {
    /// `+`, `-`, or a space.
    pub sign: char,
    pub text: String,
    pub remark: Option<String>,
}

impl Line {
    fn new(sign: char, text: String) -> Self {
        Self { sign, text, remark: None }
    }

    fn remark(&mut self, more: String) {
        self.remark = Some(self.remark.take().map_or_else(|| more.clone(), |earlier| format!("{earlier}; {more}")));
    }

    /// The line without colours.
    pub fn plain(&self) -> String {
        let remark = self.remark.as_ref().map(|remark| format!("  # {remark}")).unwrap_or_default();
        super::printable(&format!("{} {}{remark}", self.sign, self.text))
    }
}

/// The schemas of a new CRD are only counted.
pub fn lines(change: &Change) -> Vec<Line> {
    lines_of(change, change.action == Action::Create && change.id.kind.is_crd())
}

pub fn lines_in_full(change: &Change) -> Vec<Line> {
    lines_of(change, false)
}

fn lines_of(change: &Change, folds_schemas: bool) -> Vec<Line> {
    let (mut lines, mut shown): (Vec<Line>, &[Segment]) = (Vec::new(), &[]);
    for field in &change.fields {
        let Some((last, parents)) = field.change.path.0.split_last() else { continue };
        let shared = parents.iter().zip(shown).take_while(|(one, other)| one == other).count();
        for (depth, parent) in parents.iter().enumerate().skip(shared) {
            lines.push(Line::new(' ', indentation(&field.change.path.0[..=depth]) + &heading(parent)));
        }
        shown = parents;
        let mut own = field_lines(field, last, folds_schemas);
        for line in &mut own {
            line.text.insert_str(0, &indentation(&field.change.path.0));
        }
        lines.extend(own);
    }
    lines
}

/// The indentation of the last segment of a path. List items are not indented under their key, as in kubectl's output.
fn indentation(path: &[Segment]) -> String {
    let steps = path.windows(2).filter(|pair| !matches!(pair, [Segment::Key(_), Segment::Item { .. }]));
    "  ".repeat(steps.count())
}

fn heading(segment: &Segment) -> String {
    match segment {
        Segment::Key(key) => format!("{}:", yaml_key(key)),
        Segment::Item { name: Some(name), .. } => format!("- name: {}", yaml_key(name)),
        Segment::Item { index, .. } => format!("- # item {}", index + 1),
    }
}

fn key_of(segment: &Segment) -> Option<&str> {
    if let Segment::Key(key) = segment { Some(key) } else { None }
}

fn field_lines(field: &Field, last: &Segment, folds_schemas: bool) -> Vec<Line> {
    let (path, key) = (&field.change.path, key_of(last));
    let mut lines = match (&field.change.old, &field.change.new) {
        (Some(Value::String(old)), Some(Value::String(new)))
            if old != new && old.contains('\n') && new.contains('\n') =>
        {
            text_lines(key, old, new)
        }
        (old, new) => {
            let removed = old.iter().flat_map(|old| yaml_lines(key, old)).map(|text| Line::new('-', text));
            removed.chain(new.iter().flat_map(|new| Added { field, folds_schemas }.lines(path, new))).collect()
        }
    };
    let first = lines.iter().position(|line| line.sign == '+').or(lines.iter().position(|line| line.sign == '-'));
    if let Some(line) = first.and_then(|first| lines.get_mut(first)) {
        if let Some((_, step)) = field.set_by.iter().rfind(|(set, _)| set.contains(path)) {
            line.remark(format!("{} by {step}", if field.change.new.is_some() { "set" } else { "removed" }));
        }
        if !field.taken_from.is_empty() {
            line.remark(format!("taken from {}", field.taken_from.join(", ")));
        }
    }
    lines
}

/// Two versions of a text of several lines, compared line by line.
fn text_lines(key: Option<&str>, old: &str, new: &str) -> Vec<Line> {
    let mut lines = vec![Line::new(' ', key.map_or("- |".into(), |key| format!("{}: |", yaml_key(key))))];
    let diff = TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(old, new);
    for (number, group) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        if number > 0 {
            lines.push(Line::new(' ', "  ...".into()));
        }
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let sign = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            let text = change.value().strip_suffix('\n');
            let remark = (text.is_none() && sign != ' ').then(|| "no line break at the end".into());
            lines.push(Line { sign, text: format!("  {}", text.unwrap_or(change.value())), remark });
        }
    }
    lines
}

/// Writes a new value, and says which step set each part of it.
struct Added<'a> {
    field: &'a Field,
    folds_schemas: bool,
}

impl Added<'_> {
    fn lines(&self, path: &FieldPath, value: &Value) -> Vec<Line> {
        let key = path.0.last().and_then(key_of);
        if self.folds_schemas && key == Some(SCHEMA) {
            return vec![Line::new('+', format!("{SCHEMA}: ({} lines)", yaml_lines(key, value).len()))];
        }
        let is_set_in_parts = self.field.set_by.iter().any(|(set, _)| set.0.len() > path.0.len() && path.contains(set));
        let keyed = value.entries().map(|(key, child)| (Segment::Key(key.clone()), child));
        let children: Vec<(Segment, &Value)> = keyed
            .chain(value.items().iter().zip(0..).map(|(item, index)| (Segment::item(index, item), item)))
            .collect();
        if children.is_empty() || !is_set_in_parts && !self.folds_schemas {
            return yaml_lines(key, value).into_iter().map(|text| Line::new('+', text)).collect();
        }
        let mut lines: Vec<Line> = Vec::new();
        for (segment, child) in children {
            let at = path.join(segment);
            let mut more = self.lines(&at, child);
            let setter = self.field.set_by.iter().rfind(|(set, _)| set.0.len() == at.0.len() && set.contains(&at));
            if let Some((line, (_, step))) = more.first_mut().zip(setter) {
                line.remark(format!("set by {step}"));
            }
            lines.extend(more);
        }
        for (number, line) in lines.iter_mut().enumerate() {
            line.text.insert_str(
                0,
                match key {
                    None if number == 0 => "- ",
                    Some(_) if value.is_array() => "",
                    _ => "  ",
                },
            );
        }
        key.map(|key| Line::new('+', format!("{}:", yaml_key(key)))).into_iter().chain(lines).collect()
    }
}
