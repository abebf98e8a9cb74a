mod limit;
mod select;

use limit::Limit;
use select::Select;
use weft_sdk::{Action, Change, Needs, Plan, Plugin, Result, Review, context};

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Guard {
    /// The most objects that one plan may delete: a number, or a percentage of the release's, such as `25%`.
    max_deletions: Option<Limit>,
    /// The objects that no plan may delete or recreate. Each entry is like a step's `select`, and `{}` is all objects.
    protect: Vec<Select>,
}

impl Plugin for Guard {
    fn needs(&self) -> Result<Needs> {
        if self.max_deletions.is_none() && self.protect.is_empty() {
            return Err("it would refuse nothing; give it `maxDeletions` or `protect`".into());
        }
        self.max_deletions.as_ref().map(|limit| limit.allowed(0)).transpose()?;
        self.protect.iter().try_for_each(Select::check)?;
        Ok(Needs::default())
    }
}

impl Review for Guard {
    fn review(&self, plan: &Plan) -> Result<()> {
        for change in &plan.changes {
            let deed = match change.action() {
                Action::Delete => "deletes",
                Action::Recreate => "recreates",
                _ => continue,
            };
            if self.protects(change)? {
                change.error("", format!("it is protected, and the plan {deed} it"));
            }
        }
        let members: Vec<&Change> = plan.changes.iter().filter(|change| !change.is_hook()).collect();
        for select in &self.protect {
            select.report_near_misses(&members);
        }
        let Some(limit) = &self.max_deletions else { return Ok(()) };
        let existing = members.iter().filter(|change| change.live().is_some()).count();
        let deleted = members.iter().filter(|change| change.action() == Action::Delete).count();
        if deleted > limit.allowed(existing)? {
            context::error(format!("the plan deletes {deleted} of {existing} objects, and `maxDeletions` is {limit}"));
        }
        Ok(())
    }
}

impl Guard {
    /// A hook is recreated for each of its runs, so only an entry that singles it out protects it.
    fn protects(&self, change: &Change) -> Result<bool> {
        let mut entries = self.protect.iter().filter(|select| !change.is_hook() || select.singles_out());
        entries.try_fold(false, |is_so, select| Ok(is_so || select.matches(change)?))
    }
}

weft_sdk::export!(Guard);
