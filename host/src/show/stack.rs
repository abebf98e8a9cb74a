//! A stack's plan as text, Markdown and JSON.

use std::fmt::Write;

use serde_json::{Value, json};

use super::outline::{Detail, Gravity, gravity};
use super::{BOLD, count, findings, json, markdown, paint, table, text};
use crate::error::ErrorKind;
use crate::release::Plan;
use crate::stack::plan::{Item, StackPlan};

/// What a comment keeps for the list of releases, and the least that it gives to one release's plan.
const MAX_LIST_BYTES: usize = 12_000;
const MIN_PLAN_BYTES: usize = 4000;

fn summary(item: &Item) -> String {
    match (&item.planned, item.plan()) {
        (_, Some(plan)) if plan.needs_write() => format!("{}: {}", text::operation(plan), text::totals(plan.changes())),
        (_, Some(plan)) => text::operation(plan),
        (Some(Ok(_)), None) => "not installed".into(),
        (Some(Err(_)), None) => "cannot be planned".into(),
        (None, None) => "not planned, since one that it needs cannot be".into(),
    }
}

/// Those that have more to say than their line in the list.
fn with_news(stack: &StackPlan) -> impl Iterator<Item = (&Item, &Plan)> {
    let has_news = |(_, plan): &(&Item, &Plan)| {
        plan.needs_write() || plan.check_unblocked().is_err() || !findings::all(plan).is_empty()
    };
    stack.items().filter_map(|item| Some((item, item.plan()?))).filter(has_news)
}

fn totals(stack: &StackPlan) -> String {
    let plans = || stack.items().filter_map(Item::plan);
    let changing = plans().filter(|plan| plan.needs_write()).count();
    format!(
        "{changing} of {} to change; {}",
        count(stack.items().count(), "release"),
        text::totals(plans().flat_map(Plan::changes))
    )
}

pub fn text(stack: &StackPlan, detail: Detail) -> String {
    let mut out = String::new();
    for (item, plan) in with_news(stack) {
        _ = writeln!(
            out,
            "{}\n{}",
            paint(BOLD.underline(), &format!("== {} ==", item.job.label)),
            text::body(plan, detail)
        );
    }
    let row = |item: &Item| {
        let release = &item.job.release;
        [item.job.label.clone(), release.cluster().context().into(), release.namespace().into(), summary(item)]
    };
    out.push_str(&table(["RELEASE", "CONTEXT", "NAMESPACE", "PLAN"], stack.items().map(row)));
    let digest = stack.digest().unwrap_or("none, since a release has no plan that may be applied".into());
    _ = writeln!(out, "\n{} {digest}\n{} {}", paint(BOLD, "Digest:"), paint(BOLD, "Plan:"), totals(stack));
    out
}

pub fn json(stack: &StackPlan, is_approximate: bool) -> Value {
    let plan = |item: &Item| {
        let mut plan = match (&item.planned, item.plan()) {
            (_, Some(plan)) => json::plan(plan),
            (Some(Err(error)), _) => json::refused_plan(&item.job.release, error, is_approximate),
            _ => json::refused_plan(
                &item.job.release,
                &crate::error::Error::new(ErrorKind::Blocked, summary(item)),
                is_approximate,
            ),
        };
        plan["target"] = item.job.target.as_str().into();
        plan
    };
    json!({"digest": stack.digest(), "plans": stack.items().map(plan).collect::<Value>()})
}

/// It fits one comment. The releases whose plans are gravest come first, so that those are the last to be left out.
pub fn markdown(stack: &StackPlan, detail: Detail) -> String {
    let refused = if stack.digest().is_none() { "refused; " } else { "" };
    let mut out = format!("### Weft plan: {refused}{}\n\n", totals(stack));
    if let Err(error) = stack.check() {
        out.push_str(&markdown::fenced(
            "text",
            error.to_string().lines().map(super::printable).collect::<Vec<_>>().into_iter(),
            MAX_LIST_BYTES,
        ));
    }
    let lines: Vec<String> =
        stack.items().map(|item| super::printable(&format!("{}: {}", item.job.label, summary(item)))).collect();
    out.push_str(&markdown::fenced("text", lines.into_iter(), MAX_LIST_BYTES));
    out.extend(stack.digest().map(|digest| format!("Digest: {}\n\n", markdown::code(&digest))));
    let mut plans: Vec<(&Item, &Plan)> = with_news(stack).collect();
    plans.sort_by_cached_key(|(_, plan)| {
        (findings::all(plan).is_empty(), plan.changes().map(gravity).min().unwrap_or(Gravity::Ordinary))
    });
    for (place, (item, plan)) in plans.iter().enumerate() {
        let (room, left) = (markdown::MAX_BYTES.saturating_sub(out.len() + markdown::RESERVE), plans.len() - place);
        let heading = format!("#### {}\n\n", markdown::code(&item.job.label));
        let section = heading
            + &markdown::body(plan, detail, (room / left).max(MIN_PLAN_BYTES).saturating_sub(markdown::RESERVE));
        if section.len() > room {
            _ = writeln!(
                out,
                "_Left out to fit a comment: the plans of {}. `weft stack plan` shows everything._",
                count(left, "release")
            );
            break;
        }
        out.push_str(&section);
    }
    out
}
