//! The steps that a pipeline has without naming them, and where each built-in plugin runs.

use anyhow::{Context, Result};
use serde_json::Value;

use super::code::Code;
use super::{Phase, Place, Step, StepSpec};
use crate::manifest::fields::Fields;
use crate::plugin::builtin;

/// These run after the pipeline's own steps, unless it names them.
pub const MARKING_STEPS: [&str; 3] = ["namespace", "labels", "annotations"];
/// These run after the ordinary steps, once, and on every object. A file of such a name replaces the built-in plugin.
pub const LIVE_STEPS: [&str; 4] = ["services", "pvc", "finalizers", HPA];
const HPA: &str = "hpa";
pub const KEEP: &str = "keep";
pub const HEALTH: &str = "health";
const GUARD: &str = "guard";
pub const POLICY: &str = "policy";
/// Users may have had plugins of these names first. Such a plugin replaces nothing, and is an ordinary step.
pub const LATER_STEPS: [&str; 2] = [KEEP, HEALTH];

/// The built-in plugins that came later than the first release, and are no standard steps.
const LATER_PLUGINS: [&str; 4] = [GUARD, "rules", POLICY, "config-map"];

/// All that `without` can name.
pub fn names<'a>() -> impl Iterator<Item = &'a str> + Clone {
    MARKING_STEPS.into_iter().chain(LIVE_STEPS).chain(LATER_STEPS)
}

/// Whether a built-in plugin gives way to a user's plugin of its name, without being replaced by it.
pub fn yields_its_name(plugin: &str) -> bool {
    LATER_STEPS.contains(&plugin) || LATER_PLUGINS.contains(&plugin)
}

pub fn is_core_live_step(step: &Step) -> bool {
    step.phase == Phase::Live && LIVE_STEPS.contains(&step.plugin.as_str())
}

/// Of the steps that load only when they are needed, this alone reads other objects, as soon as a count of replicas differs.
pub fn reads_autoscalers(step: &Step) -> bool {
    step.plugin == HPA
}

/// A user's rules need CEL, which is slow to compile. So they have a component of their own.
pub fn built_in(plugin: &str, config: &Value) -> Option<Code> {
    if plugin == HEALTH && has_rules(config) {
        return Some(Code::BuiltIn(builtin::HEALTH_RULES));
    }
    builtin::find(plugin).map(Code::BuiltIn)
}

pub fn has_rules(config: &Value) -> bool {
    config["rules"].is_object() || !config["rules"].items().is_empty()
}

/// Where a plugin runs unless its step says otherwise.
pub fn phase_of(plugin: &str, code: &Code) -> Phase {
    match (plugin, code) {
        _ if LIVE_STEPS.contains(&plugin) => Phase::Live,
        (KEEP, Code::BuiltIn(_)) => Phase::Live,
        (HEALTH, Code::BuiltIn(_)) => Phase::Readiness,
        (GUARD, Code::BuiltIn(_)) => Phase::Review,
        (POLICY, Code::BuiltIn(_)) => Phase::Final,
        _ => Phase::Ordinary,
    }
}

/// A built-in plugin with no config.
pub fn step(plugin: &str) -> Result<Step> {
    let code = built_in(plugin, &Value::Null).with_context(|| format!("this Weft has no plugin `{plugin}`"))?;
    let phase = phase_of(plugin, &code);
    Step::new(plugin, code, phase, StepSpec::default(), Place::default())
}

/// Whether a listed step does all that the standard step of a plugin would.
pub fn stands_in_for(step: &Step, plugin: &str) -> bool {
    step.is_built_in(plugin) && step.select.is_none() && step.exclude.is_none() && !has_rules(&step.config)
}

/// Puts steps into the order in which they run. `keep` ends the live steps, so that none can undo it.
pub fn sort(steps: &mut [Step]) {
    let position = |step: &Step| LIVE_STEPS.iter().position(|name| *name == step.plugin);
    steps
        .sort_by_key(|step| (step.phase, step.is_built_in(KEEP), position(step).filter(|_| step.phase == Phase::Live)));
}
