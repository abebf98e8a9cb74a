//! Readiness of custom resources: rules for well-known kinds, then the common conventions.
//! docs/readiness-rules.md describes both.

mod condition;
#[path = "../../health-rules/src/config.rs"]
#[expect(dead_code, reason = "only the schema is used here")]
mod config;
mod conventions;
mod resource;
#[cfg(test)]
mod tests;
mod vendors;
mod vocabulary;

use resource::Resource;
use vendors::Rule;
use weft_sdk::{Needs, Plugin, Readiness, Result, Snapshot, Value, Verdict};

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Health {
    /// Your own rules. For the kinds that they name, they replace the built-in ones.
    rules: Vec<config::Rule>,
}

impl Plugin for Health {
    fn needs(&self) -> Result<Needs> {
        if !self.rules.is_empty() {
            return Err("this component has no CEL; `rules` need the built-in step `plugin: health`".into());
        }
        Ok(Needs::default())
    }
}

impl Readiness for Health {
    fn assess(&self, object: &Snapshot) -> Result<Verdict> {
        Ok(judge(&object.get("")?.unwrap_or_default()))
    }
}

/// `Ok` if nothing holds the object back, and otherwise the verdict that does.
type Check = std::result::Result<(), Verdict>;

fn judge(object: &Value) -> Verdict {
    let resource = Resource::new(object);
    match vendors::rule_for(&resource) {
        Some(Rule::NothingToWaitFor) => Verdict::Ready,
        Some(Rule::GetsStatus(_)) if !resource.has_status() => Verdict::NoStatus,
        _ if !resource.has_status() => Verdict::NoOpinion,
        Some(Rule::GetsStatus(check) | Rule::MayGetStatus(check)) => check(&resource).err().unwrap_or(Verdict::Ready),
        None => conventions::judge(&resource),
    }
}

fn wait(reason: impl Into<String>) -> Check {
    Err(Verdict::Waiting(reason.into()))
}

fn fail(reason: impl Into<String>) -> Check {
    Err(Verdict::Failed(reason.into()))
}

weft_sdk::export!(Health);
