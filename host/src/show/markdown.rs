//! A plan as a pull-request comment.

use super::findings::{self, Finding};
use super::outline::{Detail, Entry, Outline};
use super::text::{APPROXIMATE, facts, remarks, totals, value_lines};
use super::{count, diff, printable};
use crate::error::Error;
use crate::release::{Change, Plan, Release};

/// A GitHub comment can have 65,536 characters. This leaves room for a heading that the CI job adds.
pub const MAX_BYTES: usize = 64_000;
/// Room for the lines that say what was left out.
pub const RESERVE: usize = 400;
const MAX_FACT_CHARS: usize = 1000;
/// The limit for one object's diff, so that a large object does not crowd out the rest.
const MAX_DIFF_BYTES: usize = 8000;

/// A plan that fits in one comment. `managers` are lines on the fields that others hold.
pub fn plan(plan: &Plan, managers: Option<Vec<String>>, detail: Detail) -> String {
    let heading =
        format!("### Weft plan: {}{}\n\n", if plan.is_rejected() { "refused; " } else { "" }, totals(plan.changes()));
    let digest = (!plan.is_rejected()).then(|| plan.digest());
    heading.clone() + &section(plan, digest, managers, detail, MAX_BYTES - heading.len())
}

/// A plan as a part of a comment, with no heading or digest of its own.
pub fn body(plan: &Plan, detail: Detail, max_bytes: usize) -> String {
    section(plan, None, None, detail, max_bytes)
}

/// The space goes first to listing the objects, and what is left goes to their diffs.
fn section(
    plan: &Plan,
    digest: Option<&str>,
    managers: Option<Vec<String>>,
    detail: Detail,
    max_bytes: usize,
) -> String {
    let mut head = plan.alert().map(|alert| format!("> [!CAUTION]\n> {}\n\n", code(&alert))).unwrap_or_default();
    head.push_str(&listed(&findings::of_the_run(plan), max_bytes / 4));
    head.extend(facts(plan).iter().map(|(name, value)| format!("- {name}: {}\n", code(value))));
    let values = value_lines(plan).join(", ");
    if !values.is_empty() {
        head.push_str(&format!("- Values: {}\n", code(&values)));
    }
    head.extend(digest.map(|digest| format!("- Digest: {}\n", code(digest))));
    head.push('\n');
    if plan.is_approximate() {
        head.push_str(&format!("{APPROXIMATE}\n\n"));
    }
    let outline = Outline::of(plan.changes(), detail);
    let mut tail = outline.hint().map(|hint| format!("_{hint}_\n\n")).unwrap_or_default();
    if !plan.images().is_empty() {
        let images = fenced("text", plan.images().iter().map(|image| printable(image)), max_bytes / 10);
        tail.push_str(&format!("#### Images\n\n{images}"));
    }
    if let Some(lines) = managers {
        tail.push_str(&format!(
            "#### Fields of other managers\n\n{}",
            fenced("text", lines.into_iter(), max_bytes / 10)
        ));
    }

    let repeats = outline.repeats.iter().map(|repeat| (format!("{}\n\n", code(&repeat.heading())), &repeat.change));
    let shown: Vec<(String, &Change)> =
        outline.entries.iter().map(|own| (entry(own), &own.change)).chain(repeats).collect();
    let mut room = max_bytes.saturating_sub(head.len() + tail.len() + RESERVE);
    let mut take = |text: String| room.checked_sub(text.len()).map(|left| room = left).map(|()| text);
    let mut entries: Vec<String> = shown.iter().map_while(|(heading, _)| take(heading.clone())).collect();
    let mut bare = 0;
    let has_fields = |change: &Change| detail != Detail::Summary && !change.fields.is_empty();
    for (entry, (_, change)) in entries.iter_mut().zip(&shown).filter(|(_, (_, change))| has_fields(change)) {
        let lines = if detail == Detail::Full { diff::lines_in_full(change) } else { diff::lines(change) };
        let fields = fenced("diff", lines.iter().map(diff::Line::plain), MAX_DIFF_BYTES);
        match take(format!("<details><summary>Fields</summary>\n\n{fields}</details>\n\n")) {
            Some(details) => entry.push_str(&details),
            None => bare += 1,
        }
    }
    let unlisted = shown.len() - entries.len();
    let omitted = [
        (unlisted > 0).then(|| count(unlisted, "more object")),
        (bare > 0).then(|| format!("the fields of {}", count(bare, "object"))),
    ];
    let omitted: Vec<String> = omitted.into_iter().flatten().collect();
    if !omitted.is_empty() {
        entries.push(format!(
            "_Left out to fit a comment: {}. `weft plan` shows everything._\n\n",
            omitted.join(", and ")
        ));
    }
    head + &entries.concat() + &tail
}

/// What stands for a plan that a step has refused.
pub fn refused_plan(release: &Release, refusal: &Error) -> String {
    let (findings, server) =
        (listed(&findings::of_a_failure(release.reporter(), refusal), MAX_BYTES / 4), code(release.cluster().server()));
    format!("### Weft plan: refused\n\n{findings}- Server: {server}\n- Release: {}\n", code(&release.to_string()))
}

fn listed(findings: &[Finding], max_bytes: usize) -> String {
    let line = |finding: &Finding| printable(&finding.to_string()).chars().take(MAX_FACT_CHARS).collect();
    if findings.is_empty() { String::new() } else { fenced("text", findings.iter().map(line), max_bytes) }
}

fn entry(Entry { change, asides }: &Entry) -> String {
    let remarks: String = remarks(change)
        .map(|(kind, text)| format!("- {}\n", code(&format!("{kind}{}", text.replace('\n', " ")))))
        .collect();
    let component = change.component.as_ref().map(|name| format!(" in {}", code(name))).unwrap_or_default();
    let asides = if asides.is_empty() { String::new() } else { format!(" ({})", asides.join("; ")) };
    format!("**{}** {}{component}{asides}\n{remarks}\n", change.action, code(&change.id.to_string()))
}

/// A code span, in which nothing is markup.
pub fn code(text: &str) -> String {
    let mut text = printable(text);
    if let Some((end, _)) = text.char_indices().nth(MAX_FACT_CHARS) {
        text.replace_range(end.., "...");
    }
    let (ticks, pad) = ("`".repeat(longest_backticks(&text) + 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A code block whose fence is longer than any run of backticks in it. Lines past `limit` bytes are left out and
/// counted.
pub fn fenced(language: &str, lines: impl ExactSizeIterator<Item = String>, limit: usize) -> String {
    let (total, mut size) = (lines.len(), 0);
    let fits = |line: &String| {
        size += line.len() + 1;
        size <= limit
    };
    let mut kept: Vec<String> = lines.take_while(fits).collect();
    if kept.len() < total {
        kept.push(format!("... and {}", count(total - kept.len(), "more line")));
    }
    let body = kept.join("\n");
    let fence = "`".repeat(longest_backticks(&body).max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}\n\n")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or_default()
}
