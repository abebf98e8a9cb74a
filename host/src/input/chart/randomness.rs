//! Finds the fields to which a chart gives a new value at each render.

use anyhow::Result;

use super::Moment;
use super::helm::Helm;
use super::output::Output;
use crate::manifest::{FieldPath, Object, diff};
use crate::suggest::abridged;

const SHOWN_FIELDS: usize = 5;

/// Warns of those fields. A test hook that has one is left out, since it never runs and would make each apply a change.
pub fn check(helm: &Helm, output: &mut Output) -> Result<()> {
    let again = helm.template(output.moment, &[])?;
    output.drop_tests_not_in(&again);
    let mut unsteady = differences(output, &again);
    if !unsteady.is_empty() && helm.files.uses_lookup {
        if helm.options.charts.cluster.is_none() {
            return Ok(());
        }
        // It may keep them once they exist. So it is rendered as it would be after this apply.
        let (applied, upgrade) = (output.deployed().collect::<Vec<_>>(), Moment { is_upgrade: true, ..output.moment });
        if let (Ok(one), Ok(other)) = (helm.template(upgrade, &applied), helm.template(upgrade, &applied)) {
            unsteady = differences(&one, &other);
        }
    }
    for (object, fields) in unsteady {
        helm.reporter.warn(format!(
            "{} makes a new value at each render, for {object} at {}, so each apply changes it; give the chart that value",
            helm.chart.label,
            abridged(fields, SHOWN_FIELDS)
        ));
    }
    Ok(())
}

/// Each object that differs, with its fields. They are paired by their place, since a name may be what differs.
fn differences(one: &Output, other: &Output) -> Vec<(String, Vec<String>)> {
    let compare = |(one, other): (&Object, &Object)| {
        let mut changes = Vec::new();
        diff(&FieldPath::default(), Some(&one.value), Some(&other.value), &mut changes);
        let fields: Vec<String> = changes.iter().map(|change| change.path.pointer().to_string()).collect();
        (!fields.is_empty()).then(|| (one.id.to_string(), fields))
    };
    one.deployed().zip(other.deployed()).filter_map(compare).collect()
}
