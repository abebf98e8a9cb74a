//! The steps that a revision keeps, so that a later command can run them with no plugin directory at hand.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::code::Code;
use super::load::pulled_code;
use super::standard::{self, LATER_STEPS};
use super::{LoadOptions, Phase, Pipeline, Place, Select, Step, StepSpec};
use crate::error::{Error, Remedy};
use crate::plugin::Allow;
use crate::registry::SCHEME;
use crate::report::Reporter;

/// The largest plugin that is stored. One in Rust or Go fits, and one in Python or JavaScript does not.
pub const MAX_STORED_BYTES: usize = 4 << 20;
const ROLES: [Phase; 4] = [Phase::Live, Phase::Final, Phase::Review, Phase::Readiness];

/// Plugins' bytes, by their sha256.
pub type PluginBytes = BTreeMap<String, Arc<[u8]>>;

/// One of the four standard live steps that every revision has. They count towards its hash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LiveStep {
    pub plugin: String,
    pub config: Value,
    /// `None` for a built-in plugin. It is not pinned, so a newer Weft runs its own version.
    pub sha256: Option<String>,
    pub allow: Allow,
}

/// Any other step, in one of its roles. A step with two roles is stored twice.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredStep {
    pub name: String,
    pub role: Phase,
    #[serde(flatten)]
    pub step: LiveStep,
    /// Where a plugin from a registry can be pulled again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    select: Option<Select>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    exclude: Option<Select>,
    /// Its readiness rules count beside those of another directory.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    adds_up: bool,
    timeout_millis: u64,
    memory_bytes: usize,
    /// For a package's step, the components whose objects it sees.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub components: Option<Vec<Arc<str>>>,
}

/// Where the plugins of stored steps come from.
pub struct Supply<'a> {
    /// Steps that the user has just given. One that equals a stored step keeps its grants.
    pub at_hand: &'a [Step],
    pub bytes: &'a PluginBytes,
    pub loading: &'a LoadOptions,
}

impl Step {
    pub fn recorded(&self) -> LiveStep {
        let sha256 = self.code.path().map(|_| self.sha256.clone());
        LiveStep { plugin: self.plugin.clone(), config: self.config.clone(), sha256, allow: self.allow.clone() }
    }

    pub(super) fn stored(&self, role: Phase) -> StoredStep {
        let address = self.code.path().and_then(|path| path.to_str()).filter(|path| path.starts_with(SCHEME));
        StoredStep {
            name: self.name.to_string(),
            role,
            step: self.recorded(),
            address: address.map(Into::into),
            select: self.select.clone(),
            exclude: self.exclude.clone(),
            adds_up: self.adds_up,
            timeout_millis: self.limits.timeout.as_millis().try_into().unwrap_or(u64::MAX),
            memory_bytes: self.limits.memory,
            components: self.scope.clone(),
        }
    }

    /// Why a later command could not run it from the record alone.
    pub fn limit_to_storing(&self) -> Option<&'static str> {
        if self.allow.clone().confine() {
            Some("has a `read` or `secrets` grant")
        } else {
            (self.storable_bytes().is_none() && self.stored(self.phase).address.is_none())
                .then_some("is too large to store")
        }
    }

    /// The bytes of a user's plugin, unless they are too many to store.
    pub fn storable_bytes(&self) -> Option<(String, Arc<[u8]>)> {
        let Code::File(_, bytes) = &self.code else { return None };
        (bytes.len() <= MAX_STORED_BYTES).then(|| (self.sha256.clone(), bytes.clone()))
    }
}

impl Pipeline {
    pub(crate) fn live_steps(&self) -> Vec<LiveStep> {
        self.steps.iter().filter(|step| standard::is_core_live_step(step)).map(Step::recorded).collect()
    }

    pub(crate) fn stored_steps(&self) -> Vec<StoredStep> {
        let is_stored = |step: &Step, role: Phase| {
            step.has_role(role) && !step.is_standard() && !(role == Phase::Live && standard::is_core_live_step(step))
        };
        let in_role = |role: Phase| {
            self.steps.iter().filter(move |step| is_stored(step, role)).map(move |step| step.stored(role))
        };
        ROLES.into_iter().flat_map(in_role).collect()
    }

    /// Those of the later standard steps that it does not have as they come.
    pub(crate) fn without(&self) -> Vec<String> {
        let is_missing = |name: &&str| !self.steps.iter().any(|step| step.is_standard() && step.plugin == *name);
        LATER_STEPS.into_iter().filter(is_missing).map(Into::into).collect()
    }

    /// The steps that an earlier run stored. A final step that cannot be had gives a warning, and any other an error.
    pub(crate) async fn restore(
        live: &[LiveStep],
        stored: &[&StoredStep],
        without: &[String],
        supply: &Supply<'_>,
        reporter: &Reporter,
    ) -> Result<Self> {
        let mut steps = Vec::new();
        for recorded in live {
            let spec = StepSpec { name: Some(recorded.plugin.clone()), ..StepSpec::default() };
            let at_hand = supply
                .at_hand
                .iter()
                .find(|step| step.plugin == recorded.plugin && Some(&step.sha256) == recorded.sha256.as_ref());
            // No step is compared with a core live step as a whole, so the record has no say in where it reads.
            let mut recorded = recorded.clone();
            recorded.allow.read_namespaces = at_hand.and_then(|step| step.allow.read_namespaces.clone());
            steps.push(supply.step(&recorded, Phase::Live, spec, at_hand, None).await?);
        }
        for stored in stored {
            match supply.stored_step(stored).await {
                Err(error) if stored.role == Phase::Final => {
                    let error = Error::of(&error).within("a final step does not run");
                    reporter.warn(error.worded(reporter.wording()));
                }
                step => steps.push(step?),
            }
        }
        for name in LATER_STEPS.into_iter().filter(|name| !without.iter().any(|left_out| left_out == name)) {
            steps.push(standard::step(name)?);
        }
        standard::sort(&mut steps);
        Self::of_steps(steps, None, reporter).await
    }
}

impl Supply<'_> {
    async fn stored_step(&self, stored: &StoredStep) -> Result<Step> {
        let spec = StepSpec {
            name: Some(stored.name.clone()),
            select: stored.select.clone(),
            exclude: stored.exclude.clone(),
            timeout: Some(Duration::from_millis(stored.timeout_millis)),
            memory: Some(stored.memory_bytes.min(self.loading.max_memory.unwrap_or(usize::MAX))),
            ..StepSpec::default()
        };
        let at_hand = self.at_hand.iter().find(|step| step.stored(stored.role) == *stored);
        let step = self.step(&stored.step, stored.role, spec, at_hand, stored.address.as_deref()).await?;
        Ok(Step { scope: stored.components.clone(), has_one_role: true, adds_up: stored.adds_up, ..step })
    }

    /// Whoever can edit a record can change what it stores. So only a step that is `at_hand` may read anything.
    async fn step(
        &self,
        LiveStep { plugin, config, sha256, allow }: &LiveStep,
        role: Phase,
        spec: StepSpec,
        at_hand: Option<&Step>,
        address: Option<&str>,
    ) -> Result<Step> {
        let name = spec.name.clone().unwrap_or_default();
        let unavailable = |why: String| {
            Error::invalid(format!("the step `{name}` is needed, but {why}"))
                .with_remedy(Remedy::SupplySteps { is_review: role == Phase::Review })
        };
        let mut allow = allow.clone();
        let code = match (at_hand, sha256) {
            (Some(step), _) => step.code.clone(),
            (None, None) if allow.reads_other_namespaces() => {
                return Err(unavailable("it has a `readNamespaces` grant, which no stored step gets".into()).into());
            }
            (None, None) => {
                allow.withhold_secrets();
                standard::built_in(plugin, config)
                    .ok_or_else(|| unavailable(format!("this Weft has no plugin `{plugin}`")))?
            }
            (None, Some(_)) if allow.confine() => {
                return Err(unavailable("it has a `read` or `secrets` grant, which no stored step gets".into()).into());
            }
            (None, Some(sha256)) => match (self.bytes.get(sha256), address) {
                (Some(bytes), _) => Code::File(address.unwrap_or(plugin).into(), bytes.clone()),
                (None, Some(address)) => {
                    let pulled = pulled_code(address, Some(sha256), self.loading).await;
                    pulled.map_err(|error| unavailable(Error::of(&error).message()))?.0
                }
                (None, None) => {
                    let limit = MAX_STORED_BYTES >> 20;
                    return Err(unavailable(format!("its plugin is not stored; one over {limit} MiB never is")).into());
                }
            },
        };
        let spec = StepSpec { config: Some(config.clone()), sha256: sha256.clone(), allow: Some(allow), ..spec };
        Step::new(plugin, code, role, spec, Place::default())
    }
}
