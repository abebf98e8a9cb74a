//! The user's readiness rules. The host runs this component for a `health` step that has `rules`, so that a run with
//! none does not pay to compile CEL.

mod config;
mod expression;
mod rules;
mod summary;
#[cfg(test)]
mod tests;

use rules::Rules;
use weft_sdk::{Error, Needs, Plugin, Readiness, Result, Snapshot, Verdict};

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct HealthRules {
    /// Your own rules. For the kinds that they name, they replace the built-in ones.
    rules: Vec<config::Rule>,
}

impl Plugin for HealthRules {
    fn needs(&self) -> Result<Needs> {
        Rules::compile(&self.rules)?;
        let mut kinds: Vec<&String> = self.rules.iter().flat_map(|rule| &rule.kinds).collect();
        kinds.sort();
        kinds.dedup();
        Ok(Needs::default().kinds(kinds))
    }
}

impl Readiness for HealthRules {
    fn assess(&self, object: &Snapshot) -> Result<Verdict> {
        Ok(self.assess_all(std::slice::from_ref(object))?.pop().unwrap_or(Verdict::NoOpinion))
    }

    fn assess_all(&self, objects: &[Snapshot]) -> Result<Vec<Verdict>> {
        let rules = Rules::compile(&self.rules)?;
        let assess = |object: &Snapshot| {
            let identity = object.identity();
            let verdict =
                object.get("").and_then(|value| rules.judge(|kind| identity.is(kind), &value.unwrap_or_default()));
            verdict.map_err(|error| Error::Other(format!("{identity}: {error}")))
        };
        objects.iter().map(assess).collect()
    }
}

weft_sdk::export!(HealthRules);
