//! A plan for a person at a terminal, and the wording that its other forms share.

use std::fmt::Write;
use std::sync::Arc;

use anstyle::Style;

use super::{BOLD, DIM, GREEN, RED, YELLOW, count, diff, findings, paint, printable};
use crate::input::package::{Installed, ValueChange};
use crate::manifest::ObjectId;
use crate::release::{Action, Change, OtherManager, Plan};

pub const APPROXIMATE: &str = "This plan is approximate: the server has not checked it, or filled in its defaults.";
/// In the order in which they are counted.
pub const ACTIONS: [Action; 7] = [
    Action::Create,
    Action::Update,
    Action::Recreate,
    Action::Delete,
    Action::Retain,
    Action::Unchanged,
    Action::Blocked,
];

/// With `summary`, it lists the changes and leaves out their fields.
pub fn plan(plan: &Plan, summary: bool) -> String {
    let mut out = String::new();
    for (name, value) in facts(plan) {
        _ = writeln!(out, "{} {}", paint(BOLD, &format!("{:10}", format!("{name}:"))), printable(&value));
    }
    for (number, change) in value_lines(plan).iter().enumerate() {
        _ = writeln!(
            out,
            "{} {}",
            paint(BOLD, &format!("{:10}", if number == 0 { "Values:" } else { "" })),
            paint(YELLOW, change)
        );
    }
    if plan.is_approximate() {
        _ = writeln!(out, "{}", paint(YELLOW, APPROXIMATE));
    }
    let (folded, mut shown) = sorted(plan);
    // What matters most comes last, next to the question.
    shown.sort_by_key(|change| std::cmp::Reverse(change.action));
    shown.sort_by_key(|change| component_rank(plan.package(), change));
    let (mut is_spaced, mut group) = (true, &None);
    for change in shown {
        if change.component != *group {
            (is_spaced, group) = (true, &change.component);
            _ = writeln!(
                out,
                "\n{}",
                paint(BOLD.underline(), &format!("Component {}", group.as_deref().unwrap_or_default()))
            );
        }
        let details = details(change, summary);
        let (sign, style) = look(change.action);
        let gap = if is_spaced || !details.is_empty() { "\n" } else { "" };
        _ = write!(out, "{gap}{}\n{details}", paint(style.bold(), &format!("{sign} {} {}", change.action, change.id)));
        is_spaced = !details.is_empty();
    }
    if let Some(line) = version_line(&folded) {
        _ = writeln!(out, "\n{}", paint(YELLOW, &format!("~ {line}")));
    }
    if !plan.images().is_empty() {
        _ = writeln!(out, "\n{}", paint(BOLD, "Images:"));
        for image in plan.images() {
            _ = writeln!(out, "  {}", printable(image));
        }
    }
    for (number, finding) in findings::of_the_run(plan).iter().enumerate() {
        if number == 0 {
            _ = writeln!(out, "\n{}", paint(BOLD, "Findings:"));
        }
        _ = writeln!(out, "  {}", paint(YELLOW, &finding.to_string()));
    }
    if let Some(alert) = plan.alert() {
        _ = writeln!(out, "\n{}", paint(RED.bold(), &format!("WARNING: {alert}")));
    }
    let digest = if plan.is_rejected() { "none, since the plan is refused" } else { plan.digest() };
    _ = writeln!(out, "\n{} {digest}\n{} {}", paint(BOLD, "Digest:"), paint(BOLD, "Plan:"), totals(plan));
    out
}

/// The changes alone and without colours, gravest first. Past `max_bytes` it leaves out fields, and then objects, and
/// returns true.
pub fn brief(plan: &Plan, max_bytes: usize) -> (String, bool) {
    const CUT: &str = "    (its fields are left out)\n";
    let plain = |text: String| anstream::adapter::strip_str(&text).to_string();
    let (folded, shown) = sorted(plan);
    let values = value_lines(plan).into_iter().map(|line| format!("value {}\n", printable(&line)));
    let heading = |change: &&Change| {
        let line = printable(&format!("{} {} {}", look(change.action).0, change.action, change.id));
        (format!("{line}\n{}", plain(details(change, true))), plain(coloured_diff(change)))
    };
    let version = version_line(&folded).map(|line| format!("~ {}\n", printable(&line)));
    let entries: Vec<(String, String)> =
        shown.iter().map(heading).chain(version.into_iter().chain(values).map(|line| (line, String::new()))).collect();
    let mut room = max_bytes.saturating_sub(CUT.len());
    let mut fits = |length: usize| room.checked_sub(length).map(|left| room = left).is_some();
    let listed = entries.iter().take_while(|(heading, _)| fits(heading.len() + CUT.len())).count();
    let (mut out, mut is_cut) = (String::new(), listed < entries.len());
    for (heading, fields) in &entries[..listed] {
        let is_whole = fits(fields.len().saturating_sub(CUT.len()));
        out.extend([heading.as_str(), if is_whole { fields } else { CUT }]);
        is_cut |= !is_whole;
    }
    out.extend((listed < entries.len()).then(|| format!("and {} more\n", entries.len() - listed)));
    (out, is_cut)
}

fn details(change: &Change, summary: bool) -> String {
    let mut out = String::new();
    for (kind, text) in remarks(change) {
        let style = if kind == "warning: " || change.action == Action::Blocked { YELLOW } else { DIM };
        format!("{kind}{text}").lines().for_each(|line| _ = writeln!(out, "    {}", paint(style, line)));
    }
    if !summary {
        out.push_str(&coloured_diff(change));
    }
    out
}

pub fn coloured_diff(change: &Change) -> String {
    let mut out = String::new();
    for line in diff::lines(change) {
        let style = match line.sign {
            '+' => GREEN,
            '-' => RED,
            _ => Style::new(),
        };
        let remark = line.remark.map(|remark| paint(DIM, &format!("  # {remark}"))).unwrap_or_default();
        _ = writeln!(out, "  {}{remark}", paint(style, &format!("{} {}", line.sign, line.text)));
    }
    out
}

/// A line for each object and manager, followed by one for each field.
pub fn manager_lines<'a>(objects: impl IntoIterator<Item = (&'a ObjectId, &'a Vec<OtherManager>)>) -> Vec<String> {
    let mut lines = Vec::new();
    for (id, others) in objects {
        for OtherManager { manager, fields } in others {
            lines.push(printable(&format!("{id}: {manager}")));
            lines.extend(fields.iter().map(|field| printable(&format!("  {field}"))));
        }
    }
    if lines.is_empty() { vec!["none".into()] } else { lines }
}

pub fn managers_section(lines: &[String]) -> String {
    let lines: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    format!("\n{}\n{lines}", paint(BOLD, "Fields of other managers:"))
}

fn look(action: Action) -> (&'static str, Style) {
    match action {
        Action::Create => ("+", GREEN),
        Action::Update => ("~", YELLOW),
        Action::Recreate => ("±", RED),
        Action::Delete => ("-", RED),
        Action::Blocked => ("!", RED),
        Action::Retain | Action::Unchanged => ("=", Style::new()),
    }
}

/// Where the plan applies, and what shaped it.
pub fn facts(plan: &Plan) -> Vec<(&'static str, String)> {
    let release = &plan.release;
    let what = match plan.operation() {
        _ if plan.is_orphaning() => "drop the record, and keep the objects".into(),
        _ if plan.is_rejected() => "refused".into(),
        crate::release::Operation::Delete => "delete".into(),
        _ if plan.check_unblocked().is_err() => "blocked".into(),
        crate::release::Operation::Rollback(number) if !plan.needs_write() => {
            format!("up to date, and the same as revision {number}")
        }
        _ if !plan.needs_write() => "up to date".into(),
        operation => format!("{operation}, as revision {}", plan.revision()),
    };
    let steps: Vec<String> =
        plan.steps().iter().map(|step| format!("{} ({} changed)", step.name, step.changed)).collect();
    let left_out = plan.package().into_iter().flat_map(Installed::left_out);
    let left_out: Vec<String> = left_out.map(|(component, reason)| format!("{component} ({reason})")).collect();
    let facts = [
        ("Context", release.cluster().context().into()),
        ("Server", release.cluster().server().into()),
        ("Release", format!("{} ({what})", release.name())),
        ("Namespace", release.namespace().into()),
        ("Package", plan.package().map(describe_package).unwrap_or_default()),
        ("Left out", left_out.join(", ")),
        ("Steps", steps.join(", ")),
    ];
    facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

pub fn describe_package(package: &Installed) -> String {
    let profile = package.profile.as_ref().map(|profile| format!(" (profile {profile})")).unwrap_or_default();
    format!("{} {}{profile}", package.name, package.version)
}

pub fn value_lines(plan: &Plan) -> Vec<String> {
    let line = |ValueChange { name, old, new }: &ValueChange| match (old, new) {
        (Some(old), Some(new)) => format!("{name}: {old} -> {new}"),
        (None, Some(new)) => format!("{name}: {new}"),
        (_, None) => format!("{name} is gone"),
    };
    plan.value_changes().iter().map(line).collect()
}

/// Objects of no component come first, and those of one that the package no longer has come last.
pub fn component_rank(package: Option<&Installed>, change: &Change) -> Option<(usize, Arc<str>)> {
    let name = change.component.clone()?;
    let position = package.and_then(|package| package.components.iter().position(|component| component.name == name));
    Some((position.unwrap_or(usize::MAX), name))
}

/// The updates that are only a new version label, and the other changes that have something to say, gravest first.
pub fn sorted(plan: &Plan) -> (Vec<&Change>, Vec<&Change>) {
    let has_news = |change: &&Change| {
        change.action != Action::Unchanged || !change.warnings.is_empty() || !change.notes.is_empty()
    };
    let (folded, mut shown): (Vec<&Change>, Vec<&Change>) =
        plan.changes().filter(has_news).partition(|change| change.is_only_a_new_version());
    shown.sort_by_key(|change| change.action);
    (folded, shown)
}

pub fn version_line(folded: &[&Change]) -> Option<String> {
    let mut moves: Vec<String> = Vec::new();
    for field in folded.iter().flat_map(|change| &change.fields) {
        let [old, new] = [&field.change.old, &field.change.new]
            .map(|value| value.as_ref().and_then(|value| value.as_str()).unwrap_or("none"));
        let line = format!("{} {old} -> {new}", field.change.path.pointer().segments().last()?);
        moves.extend((!moves.contains(&line)).then_some(line));
    }
    (!folded.is_empty())
        .then(|| format!("update {} in a version label only: {}", count(folded.len(), "object"), moves.join(", ")))
}

/// What there is to say of a change besides its fields, each with its prefix.
pub fn remarks(change: &Change) -> impl Iterator<Item = (&'static str, &String)> {
    let plain = change.reason.iter().chain(&change.notes).map(|text| ("", text));
    plain
        .chain(change.unchecked.iter().map(|text| ("unchecked ", text)))
        .chain(change.warnings.iter().map(|text| ("warning: ", text)))
}

pub fn totals(plan: &Plan) -> String {
    let total = |action: Action| plan.changes().filter(|change| change.action == action).count();
    let part = |action: Action| match (action, total(action)) {
        (Action::Recreate | Action::Retain | Action::Blocked, 0) => None,
        (Action::Unchanged | Action::Blocked, total) => Some(format!("{total} {action}")),
        (_, total) => Some(format!("{total} to {action}")),
    };
    ACTIONS.into_iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
