//! How long an apply gives a controller to write a status. Nothing in here reads the cluster or the clock.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;

use super::goal::{Goal, Recency};
use super::judge::{Judgement, Lack};
use super::readiness::Verdict;
use crate::manifest::fields::Fields;

pub const DEFAULT_PERIOD: Duration = Duration::from_secs(15);
/// What is said of an object that counts as ready although it never got a status.
pub const NEVER_SEEN: &str = "it has no status, so its controller may not be running";

/// For each object whose controller is being given time, since when the release's workloads have been ready.
#[derive(Default)]
pub struct Grace(HashMap<String, Instant>);

/// What is true of the apply as a whole.
#[derive(Clone, Copy)]
pub struct Circumstances {
    pub period: Duration,
    /// One of them may be the controller.
    pub has_unready_workloads: bool,
    pub now: Instant,
}

impl Grace {
    pub fn is_running(&self) -> bool {
        !self.0.is_empty()
    }

    /// The verdict on a goal, whose object is now `seen`. `is_new` says whether a missing status is worth waiting for.
    pub fn verdict(
        &mut self,
        goal: &Goal,
        seen: &Value,
        judged: &Judgement,
        is_new: bool,
        now: Circumstances,
    ) -> Verdict {
        match &judged.verdict {
            Verdict::Waiting(_) if judged.lack == Some(Lack::Expected) && (!is_new || self.is_over(goal, now)) => {
                Verdict::Ready
            }
            Verdict::Failed(reason) if may_be_about_the_old_spec(goal, seen) && !self.is_over(goal, now) => {
                Verdict::Waiting(format!("its status has not changed since the update: {reason}"))
            }
            verdict => verdict.clone(),
        }
    }

    fn is_over(&mut self, goal: &Goal, Circumstances { period, has_unready_workloads, now }: Circumstances) -> bool {
        let since = self.0.entry(goal.object.uid().into()).or_insert(now);
        if has_unready_workloads {
            *since = now;
        }
        !has_unready_workloads && now.duration_since(*since) >= period
    }
}

/// The update may be the very fix for the failure that the status still shows.
fn may_be_about_the_old_spec(goal: &Goal, seen: &Value) -> bool {
    let is_current = seen["status"]["observedGeneration"] == seen["metadata"]["generation"];
    goal.recency == Recency::Updated && seen["status"] == goal.object["status"] && !is_current
}

/// Whether an object was created less than `period` before `now`.
pub fn is_young(object: &Value, period: Duration, now: SystemTime) -> bool {
    let created = humantime::parse_rfc3339(object["metadata"]["creationTimestamp"].text());
    created.is_ok_and(|created| now.duration_since(created).unwrap_or_default() < period)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::cluster::Resource;
    use crate::manifest::ObjectId;
    use crate::release::wait::goal::Aim;

    fn goal(recency: Recency, status: Value) -> Goal {
        let object = Arc::new(json!({"metadata": {"uid": "u", "generation": 2}, "status": status}));
        let goal = Goal::new(
            &ObjectId::new("Gadget.test", None, "g"),
            &Resource::standard("Gadget.test", "gadgets"),
            object,
            Aim::Ready,
        );
        Goal { recency, ..goal }
    }

    /// The state at each moment, which is a second and whether a workload is still not ready.
    fn states(
        goal: &Goal,
        seen: &Value,
        judged: &Judgement,
        is_new: bool,
        moments: &[(u64, bool)],
    ) -> Vec<&'static str> {
        let (mut grace, start) = (Grace::default(), Instant::now());
        let state = |(second, has_unready_workloads): &(u64, bool)| {
            let now = start + Duration::from_secs(*second);
            let now = Circumstances { period: DEFAULT_PERIOD, has_unready_workloads: *has_unready_workloads, now };
            grace.verdict(goal, seen, judged, is_new, now).state()
        };
        moments.iter().map(state).collect()
    }

    #[test]
    fn the_period_starts_when_the_workloads_are_ready() {
        let (goal, judged) = (goal(Recency::Created, Value::Null), Judgement::awaiting_status(None));
        let moments = [(0, true), (100, true), (114, false), (115, false)];
        assert_eq!(states(&goal, &goal.object, &judged, true, &moments), ["waiting", "waiting", "waiting", "ready"]);
        assert_eq!(states(&goal, &goal.object, &judged, false, &moments[..1]), ["ready"]);
    }

    #[test]
    fn a_failure_from_before_an_update_gets_time_to_clear() {
        let judged = Judgement { verdict: Verdict::Failed("broken".into()), step: None, lack: None };
        let (old, current) = (json!({"phase": "Failed"}), json!({"phase": "Failed", "observedGeneration": 2}));
        let cases = [
            (Recency::Updated, &old, &old, "waiting"),
            (Recency::Updated, &old, &current, "failed"),
            (Recency::Updated, &current, &current, "failed"),
            (Recency::Unchanged, &old, &old, "failed"),
        ];
        for (recency, written, seen, at_first) in cases {
            let (goal, seen) = (goal(recency, written.clone()), goal(recency, seen.clone()).object);
            assert_eq!(states(&goal, &seen, &judged, false, &[(0, false), (15, false)]), [at_first, "failed"]);
        }
    }
}
