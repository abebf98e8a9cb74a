//! Whether an object that exists, and is not the release's, may be taken over.

use serde_json::Value;

use super::PlanContext;
use crate::error::{Error, ErrorKind, Remedy, Switch};
use crate::manifest::fields::{Fields, HOOK};
use crate::release::plan::desired::{DesiredObject, WriteOptions};
use crate::release::{marks, ownership};

/// Why not.
pub fn objection(plan: PlanContext<'_>, desired: &DesiredObject, live: &Value) -> Option<Error> {
    let blocked = |problem: String, remedy| Some(Error::new(ErrorKind::Blocked, problem).with_remedy(remedy));
    if !plan.options.adopt && !was_helms(plan, desired, live) {
        let has_a_chart = plan.recipe.charts.iter().any(|chart| chart.values.is_some());
        let hint = match has_a_chart && is_helms_namesake(plan, live) {
            true => "; `weft apply --from-helm` takes that over whole, with its values",
            false => "",
        };
        let problem = format!("it exists, and belongs to {}{hint}", ownership::other_owner(plan.release, live));
        return blocked(problem, Remedy::turn_on(&[Switch::Adopt], "to take it over"));
    }
    let replaced = replaced_secret_keys(desired, live);
    if replaced.is_empty() || plan.options.overwrite_secrets {
        return None;
    }
    let hint = if marks::helm_release(live).is_some() && plan.options.helm_takeover.is_none() {
        "; to keep what a chart generated, give Weft the chart itself, and take it over from Helm"
    } else {
        ""
    };
    let problem = format!("taking it over would replace or remove its value of `{}`{hint}", replaced.join("`, `"));
    blocked(problem, Remedy::turn_on(&[Switch::OverwriteSecrets], "if you mean that"))
}

/// Whether it belongs to the Helm release that this one takes over, or has taken over. Helm does not mark a hook as its own.
fn was_helms(plan: PlanContext<'_>, desired: &DesiredObject, live: &Value) -> bool {
    let recipes = || plan.record.latest().map(|latest| &latest.recipe).into_iter().chain([plan.recipe]);
    let is_left_over_hook = desired.object().is_hook()
        && live.annotation(HOOK).is_some()
        && recipes().flat_map(|recipe| &recipe.charts).any(|chart| chart.came_from_helm);
    let is_member = plan.options.helm_takeover.is_some() && is_helms_namesake(plan, live);
    // A release that has gone back to Helm still bears Weft's label.
    let is_no_others = live.label(marks::PART_OF).is_none() || is_member && ownership::bears_label(plan.release, live);
    is_no_others && (is_member || is_left_over_hook)
}

fn is_helms_namesake(plan: PlanContext<'_>, live: &Value) -> bool {
    marks::helm_release(live) == Some((&plan.release.namespace, &plan.release.name))
}

fn replaced_secret_keys(desired: &DesiredObject, live: &Value) -> Vec<String> {
    if !desired.id().kind.is("Secret") {
        return Vec::new();
    }
    let changes = desired.differences(WriteOptions { adopt: true, recreate: false }, &[]);
    let is_replaced = |key: &str, value: &Value| match desired.body["data"].get(key) {
        Some(new) => new != value,
        None => changes.iter().any(|change| {
            change.new.is_none()
                && (change.path.is_within(&["data", key]) || change.path.pointer().to_string() == "/data")
        }),
    };
    let filled = live["data"].entries().filter(|(_, value)| !value.text().is_empty());
    filled.filter(|(key, value)| is_replaced(key, value)).map(|(key, _)| key.clone()).collect()
}
