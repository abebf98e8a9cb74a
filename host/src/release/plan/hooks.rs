//! The hooks of Helm, as `helm template` prints them, and those of Argo CD.

use anyhow::{Context, Result};
use serde_json::Value;

use super::ordering;
use crate::manifest::Object;
use crate::manifest::fields::{ARGO_HOOK, Fields, HOOK};
use crate::release::store::record::{Operation, Record};

const OPERATIONS: [Operation; 4] = [Operation::Install, Operation::Upgrade, Operation::Rollback(0), Operation::Delete];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    /// Among the ordinary objects, in its sync wave.
    During,
    After,
    /// Only if the apply fails.
    Failure,
}

const MOMENTS: [Moment; 4] = [Moment::Before, Moment::During, Moment::After, Moment::Failure];
const SKIP: &str = "Skip";
/// Argo CD's phases, each with its moment and whether that is of a delete. A sync stands for every other operation.
const PHASES: [(&str, Moment, bool); 6] = [
    ("PreSync", Moment::Before, false),
    ("Sync", Moment::During, false),
    ("PostSync", Moment::After, false),
    ("SyncFail", Moment::Failure, false),
    ("PreDelete", Moment::Before, true),
    ("PostDelete", Moment::After, true),
];

#[derive(Debug, Clone)]
pub struct Hook {
    /// Helm's are in lower case, and Argo CD's as it spells them.
    pub events: Vec<String>,
    pub weight: i64,
    pub delete_on_success: bool,
    pub delete_on_failure: bool,
}

/// Whether any of these objects is a hook that a delete runs.
pub fn has_delete_hooks<'a>(objects: impl IntoIterator<Item = &'a Object>) -> bool {
    objects.into_iter().filter_map(|object| Hook::of(object).ok()?).any(|hook| hook.runs_in(Operation::Delete))
}

impl Hook {
    /// `None` for an ordinary object. One that has the annotations of both tools is Helm's.
    pub fn of(object: &Object) -> Result<Option<Self>> {
        let list = |key: &str| -> Vec<String> {
            object
                .value
                .annotation(key)
                .into_iter()
                .flat_map(|list| list.split(','))
                .map(|item| item.trim().to_lowercase())
                .collect()
        };
        let (events, policies) = (list(HOOK), list("helm.sh/hook-delete-policy"));
        if events.is_empty() {
            let (phases, policies) = (list(ARGO_HOOK), list("argocd.argoproj.io/hook-delete-policy"));
            return Ok(object.is_hook().then(|| Self::of_argo_cd(object, &phases, &policies)));
        }
        let weight = object.value.annotation("helm.sh/hook-weight").map(str::trim).filter(|weight| !weight.is_empty());
        let weight = weight.map_or(Ok(0), str::parse);
        Ok(Some(Self {
            events,
            weight: weight.with_context(|| {
                format!("{} ({}): `helm.sh/hook-weight` must be a whole number", object.id, object.origin)
            })?,
            delete_on_success: policies.iter().any(|policy| policy == "hook-succeeded"),
            delete_on_failure: policies.iter().any(|policy| policy == "hook-failed"),
        }))
    }

    /// The `phases` and `policies` are in lower case.
    fn of_argo_cd(object: &Object, phases: &[String], policies: &[String]) -> Self {
        let spelt = |phase: &String| {
            let known =
                PHASES.iter().map(|(name, ..)| *name).chain([SKIP]).find(|name| name.eq_ignore_ascii_case(phase));
            // In capitals, an unknown phase cannot be taken for one of Helm's events.
            known.map_or_else(|| phase.to_uppercase(), Into::into)
        };
        Self {
            events: phases.iter().filter(|phase| !phase.is_empty()).map(spelt).collect(),
            weight: ordering::wave(&object.value).unwrap_or(0),
            delete_on_success: policies.iter().any(|policy| policy == "hooksucceeded"),
            delete_on_failure: policies.iter().any(|policy| policy == "hookfailed"),
        }
    }

    pub fn has_moment(&self, moment: Moment) -> bool {
        OPERATIONS.into_iter().any(|operation| self.runs(moment, operation))
    }

    pub fn runs_in_a_wave(&self) -> bool {
        self.has_moment(Moment::During)
    }

    pub fn runs_only_on_failure(&self) -> bool {
        MOMENTS.into_iter().all(|moment| self.runs(moment, Operation::Upgrade) == (moment == Moment::Failure))
    }

    /// Whether the `live` object of a hook was applied as an ordinary one, and may be in use. That is so if it lacks the
    /// annotation, or if it is Argo CD's and has outlived a success although its policy says otherwise.
    pub fn was_an_ordinary_member(&self, live: &Value, record: &Record) -> bool {
        let is_argo_cds = self.events.iter().any(|event| PHASES.iter().any(|(phase, ..)| phase == event));
        let success = record.last_success().map(|success| success.number);
        let next_attempt = record.revisions.iter().find(|later| Some(later.number) > success);
        // Both times are in RFC 3339, in UTC.
        let is_older =
            next_attempt.is_none_or(|attempt| live["metadata"]["creationTimestamp"].text() < attempt.time.as_str());
        let has_outlived = self.delete_on_success && success.is_some() && is_older;
        !matches!(live["kind"].text(), "Job" | "Pod") && (!live.is_hook() || is_argo_cds && has_outlived)
    }

    pub fn is_skipped(&self) -> bool {
        self.events == [SKIP]
    }

    pub fn runs(&self, moment: Moment, operation: Operation) -> bool {
        self.events.iter().any(|event| is_event(event, moment, operation))
    }

    pub fn runs_in(&self, operation: Operation) -> bool {
        MOMENTS.into_iter().any(|moment| self.runs(moment, operation))
    }

    /// False for a test, for what is skipped, and for events that neither tool knows.
    pub fn ever_runs(&self) -> bool {
        OPERATIONS.into_iter().any(|operation| self.runs_in(operation))
    }

    pub fn runs_only_in_a_delete(&self) -> bool {
        OPERATIONS.into_iter().all(|operation| self.runs_in(operation) == (operation == Operation::Delete))
    }

    pub fn unknown_events(&self) -> impl Iterator<Item = &String> {
        let is_known = |event: &str| {
            let is_of = |operation| MOMENTS.into_iter().any(|moment| is_event(event, moment, operation));
            OPERATIONS.into_iter().any(is_of) || matches!(event, SKIP | "test" | "test-success" | "test-failure")
        };
        self.events.iter().filter(move |event| !is_known(event))
    }
}

/// Whether `event` names this moment of this operation, as `pre-install` and `PreSync` do.
fn is_event(event: &str, moment: Moment, operation: Operation) -> bool {
    let name = match operation {
        Operation::Install => "install",
        Operation::Upgrade => "upgrade",
        Operation::Rollback(_) => "rollback",
        Operation::Delete => "delete",
    };
    let is_helms = match moment {
        Moment::Before => event.strip_prefix("pre-") == Some(name),
        Moment::After => event.strip_prefix("post-") == Some(name),
        Moment::During | Moment::Failure => false,
    };
    is_helms || PHASES.contains(&(event, moment, operation == Operation::Delete))
}
