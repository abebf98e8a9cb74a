//! A plan for a person at a terminal, and the wording that its other forms share.

use std::fmt::Write;
use std::sync::Arc;

use anstyle::Style;

use super::outline::{Detail, Entry, Gravity, Outline, gravity};
use super::{BOLD, DIM, GREEN, RED, YELLOW, diff, findings, paint, printable};
use crate::input::package::{Installed, ValueChange};
use crate::manifest::ObjectId;
use crate::release::{Action, Change, Operation, OtherManager, Plan};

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

pub fn plan(plan: &Plan, detail: Detail) -> String {
    let digest = if plan.is_rejected() { "none, since the plan is refused" } else { plan.digest() };
    let [body, totals] = [body(plan, detail), totals(plan.changes())];
    format!("{body}\n{} {digest}\n{} {totals}\n", paint(BOLD, "Digest:"), paint(BOLD, "Plan:"))
}

/// All but the digest and the totals.
pub fn body(plan: &Plan, detail: Detail) -> String {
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
    for (number, finding) in findings::of_the_run(plan).iter().enumerate() {
        if number == 0 {
            _ = writeln!(out, "\n{}", paint(BOLD, "Findings:"));
        }
        _ = writeln!(out, "  {}", paint(YELLOW, &finding.to_string()));
    }
    out.push_str(&changes(plan.changes(), plan.package(), detail));
    if !plan.images().is_empty() {
        _ = writeln!(out, "\n{}", paint(BOLD, "Images:"));
        for image in plan.images() {
            _ = writeln!(out, "  {}", printable(image));
        }
    }
    // It stands next to the question.
    if let Some(alert) = plan.alert() {
        _ = writeln!(out, "\n{}", paint(RED.bold(), &format!("WARNING: {alert}")));
    }
    out
}

/// The grave ones come first. The rest of a package's follow by component.
pub fn changes<'a>(changes: impl Iterator<Item = &'a Change>, package: Option<&Installed>, detail: Detail) -> String {
    let (mut out, mut outline) = (String::new(), Outline::of(changes, detail));
    let group_of = |change: &Change| component_rank(package, change).filter(|_| gravity(change) == Gravity::Ordinary);
    outline.entries.sort_by_key(|entry| group_of(&entry.change));
    let (mut is_spaced, mut group) = (true, None);
    for Entry { change, asides } in &outline.entries {
        if group_of(change) != group {
            (is_spaced, group) = (true, group_of(change));
            let heading = format!("Component {}", change.component.as_deref().unwrap_or_default());
            _ = writeln!(out, "\n{}", paint(BOLD.underline(), &heading));
        }
        let component = change.component.iter().filter(|_| group.is_none()).map(|name| format!("component {name}"));
        let asides = asides.iter().cloned().chain(component).collect::<Vec<_>>().join("; ");
        let asides = if asides.is_empty() { asides } else { paint(DIM, &format!(" ({asides})")) };
        let (details, (sign, style)) = (details(change, detail), look(change.action));
        let gap = if is_spaced || !details.is_empty() { "\n" } else { "" };
        _ = write!(
            out,
            "{gap}{}{asides}\n{details}",
            paint(style.bold(), &format!("{sign} {} {}", change.action, change.id))
        );
        is_spaced = !details.is_empty();
    }
    for repeat in &outline.repeats {
        let heading = paint(YELLOW.bold(), &format!("* {}", repeat.heading()));
        _ = write!(out, "\n{heading}\n{}", coloured_diff(&repeat.change));
    }
    out.extend(outline.hint().map(|hint| format!("\n{}\n", paint(DIM, &hint))));
    out
}

/// What the NOTES.txt of its charts say, for after an apply that has installed or upgraded them.
pub fn notes(plan: &Plan, release: &str) -> String {
    let is_new = plan.needs_write() && matches!(plan.operation(), Operation::Install | Operation::Upgrade);
    let mut out = String::new();
    for chart in plan.charts().iter().filter(|chart| is_new && !chart.notes.is_empty()) {
        _ = writeln!(out, "\n{}", paint(BOLD, &format!("Notes of the chart {}, for {release}:", chart.name)));
        for line in plan.release.reporter().redact(&chart.notes).lines() {
            _ = writeln!(out, "{}", format!("  {}", printable(line)).trim_end());
        }
    }
    out
}

/// The changes alone and without colours, gravest first. Past `max_bytes` it leaves out fields, and then objects, and
/// returns true.
pub fn brief(plan: &Plan, max_bytes: usize) -> (String, bool) {
    const CUT: &str = "    (its fields are left out)\n";
    let plain = |text: String| anstream::adapter::strip_str(&text).to_string();
    let outline = Outline::of(plan.changes(), Detail::Full);
    let values = value_lines(plan).into_iter().map(|line| (format!("value {}\n", printable(&line)), String::new()));
    let heading = |Entry { change, .. }: &Entry| {
        let line = printable(&format!("{} {} {}", look(change.action).0, change.action, change.id));
        (format!("{line}\n{}", plain(details(change, Detail::Summary))), plain(coloured_diff(change)))
    };
    let entries: Vec<(String, String)> = outline.entries.iter().map(heading).chain(values).collect();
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

fn details(change: &Change, detail: Detail) -> String {
    let mut out = String::new();
    for (kind, text) in remarks(change) {
        let style = if kind == "warning: " || change.action == Action::Blocked { YELLOW } else { DIM };
        format!("{kind}{text}").lines().for_each(|line| _ = writeln!(out, "    {}", paint(style, line)));
    }
    match detail {
        Detail::Summary => out,
        Detail::Folded => out + &coloured_diff(change),
        Detail::Full => out + &coloured(diff::lines_in_full(change)),
    }
}

pub fn coloured_diff(change: &Change) -> String {
    coloured(diff::lines(change))
}

fn coloured(lines: Vec<diff::Line>) -> String {
    let mut out = String::new();
    for line in lines {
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

/// What becomes of the release as a whole.
pub fn operation(plan: &Plan) -> String {
    match plan.operation() {
        _ if plan.is_orphaning() => "drop the record, and keep the objects".into(),
        _ if plan.is_rejected() => "refused".into(),
        Operation::Delete => "delete".into(),
        _ if plan.check_unblocked().is_err() => "blocked".into(),
        Operation::Rollback(number) if !plan.needs_write() => {
            format!("up to date, and the same as revision {number}")
        }
        _ if !plan.needs_write() => "up to date".into(),
        _ if plan.is_a_helm_takeover() => format!("take over from Helm, as revision {}", plan.revision()),
        operation => format!("{operation}, as revision {}", plan.revision()),
    }
}

/// Where the plan applies, and what shaped it.
pub fn facts(plan: &Plan) -> Vec<(&'static str, String)> {
    let (release, what) = (&plan.release, operation(plan));
    let own_charts = plan.charts().iter().filter(|chart| chart.values.is_some());
    let charts: Vec<String> = own_charts.map(|chart| format!("{} {}", chart.name, chart.version)).collect();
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
        ("Chart", charts.join(", ")),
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

/// What there is to say of a change besides its fields, each with its prefix.
pub fn remarks(change: &Change) -> impl Iterator<Item = (&'static str, &String)> {
    let plain = change.reason.iter().chain(&change.notes).map(|text| ("", text));
    plain
        .chain(change.unchecked.iter().map(|text| ("unchecked ", text)))
        .chain(change.warnings.iter().map(|text| ("warning: ", text)))
}

pub fn totals<'a>(changes: impl Iterator<Item = &'a Change>) -> String {
    let actions: Vec<Action> = changes.map(|change| change.action).collect();
    let total = |action: Action| actions.iter().filter(|other| **other == action).count();
    let part = |action: Action| match (action, total(action)) {
        (Action::Recreate | Action::Retain | Action::Blocked, 0) => None,
        (Action::Unchanged | Action::Blocked, total) => Some(format!("{total} {action}")),
        (_, total) => Some(format!("{total} to {action}")),
    };
    ACTIONS.into_iter().filter_map(part).collect::<Vec<_>>().join(", ")
}
