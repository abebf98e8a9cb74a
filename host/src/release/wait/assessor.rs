//! Judges, during one apply, the objects that Weft's own rules do not judge alone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::Value;

use super::expectation::Expectations;
use super::goal::{Aim, Goal, Recency};
use super::grace::{self, Circumstances, Grace};
use super::judge::{self, Judgement, Lack};
use super::readiness::Verdict;
use crate::manifest::fields::Fields;
use crate::pipeline::{Candidate, Pipeline};
use crate::release::client::Client;

/// How long a judgement holds for an unchanged object, if a step may have read other objects for it.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// What an apply judges by.
#[derive(Clone, Copy)]
pub struct Criteria<'a> {
    pub pipeline: &'a Pipeline,
    /// The release's, for the steps.
    pub version: Option<&'a str>,
    pub status_grace: Duration,
    /// The latest revision did not succeed, so an object that exists may never have been waited for.
    pub is_retry: bool,
}

impl Criteria<'_> {
    pub fn concern(&self, goal: &Goal) -> bool {
        goal.aim == Aim::Ready && judge::is_needed_for(self.pipeline, &goal.id)
    }

    fn is_new(&self, goal: &Goal) -> bool {
        goal.recency == Recency::Created
            || self.is_retry
            || grace::is_young(&goal.object, self.status_grace, SystemTime::now())
    }
}

/// What lasts from one wait to the next.
#[derive(Default)]
pub struct Assessor {
    expectations: Expectations,
    grace: Mutex<Grace>,
    /// The UIDs of the objects that the user has been warned of.
    never_seen: Mutex<HashSet<String>>,
}

/// The last judgement of each object in one wait, by its UID.
#[derive(Default)]
pub struct Judged(HashMap<String, (Arc<Value>, Judgement, Instant)>);

impl Assessor {
    pub fn is_giving_time(&self) -> bool {
        self.grace.lock().is_running()
    }

    /// A verdict for each goal, whose object is now as given beside it. A step is asked only about what has changed.
    pub async fn verdicts(
        &self,
        client: &Client,
        criteria: Criteria<'_>,
        goals: &[(Goal, Arc<Value>)],
        has_unready_workloads: bool,
        Judged(judged): &mut Judged,
    ) -> Result<Vec<Verdict>> {
        let expires = criteria.pipeline.assesses_by_live_reads();
        let is_stale = |(_, object): &&(Goal, Arc<Value>)| {
            judged
                .get(object.uid())
                .is_none_or(|(earlier, _, time)| earlier != object || expires && time.elapsed() > FRESH_FOR)
        };
        let stale: Vec<&(Goal, Arc<Value>)> = goals.iter().filter(is_stale).collect();
        for ((_, object), judgement) in stale.iter().zip(self.judge(client, criteria, &stale).await?) {
            judged.insert(object.uid().into(), (object.clone(), judgement, Instant::now()));
        }
        let now = Circumstances { period: criteria.status_grace, has_unready_workloads, now: Instant::now() };
        let verdict = |(goal, object): &(Goal, Arc<Value>)| {
            let Some((_, judgement, _)) = judged.get(object.uid()) else {
                return Verdict::Waiting("it has not been judged".into());
            };
            let verdict = self.grace.lock().verdict(goal, object, judgement, criteria.is_new(goal), now);
            if verdict == Verdict::Ready
                && judgement.lack == Some(Lack::Expected)
                && self.never_seen.lock().insert(object.uid().into())
            {
                client.reporter.warn(format!("{} counts as ready, but {}", goal.id, grace::NEVER_SEEN));
            }
            judge::attributed(verdict, judgement)
        };
        Ok(goals.iter().map(verdict).collect())
    }

    async fn judge(
        &self,
        client: &Client,
        criteria: Criteria<'_>,
        goals: &[&(Goal, Arc<Value>)],
    ) -> Result<Vec<Judgement>> {
        if goals.is_empty() {
            return Ok(Vec::new());
        }
        let candidate = |(goal, object): &&(Goal, Arc<Value>)| Candidate {
            id: goal.id.clone(),
            object: object.clone(),
            component: goal.component.clone(),
        };
        let (candidates, options) =
            (goals.iter().map(candidate).collect::<Vec<_>>(), client.run_options(criteria.version, &client.new_view()));
        let mut judgements = judge::all(criteria.pipeline, &candidates, &options, &client.reporter).await?;
        for ((goal, _), judgement) in goals.iter().zip(&mut judgements) {
            if judgement.lack == Some(Lack::Possible)
                && criteria.is_new(goal)
                && self.expectations.gets_status(&client.cluster, &goal.resource, &goal.id).await?
            {
                *judgement = Judgement::awaiting_status(None);
            }
        }
        Ok(judgements)
    }
}
