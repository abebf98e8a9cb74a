//! What a release keeps in the cluster: its inventory and its revisions. docs/formats.md describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::input::chart::{History, Moment, RenderedChart};
use crate::input::package::Installed;
use crate::manifest::ObjectId;
use crate::pipeline::{LiveStep, Phase, StepReport, StoredStep};

const KEPT_REVISIONS: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    #[serde(with = "as_list")]
    pub members: BTreeMap<ObjectId, Member>,
    /// Other people's Namespaces that bear labels of this release.
    pub labelled_namespaces: BTreeSet<String>,
    /// Oldest first.
    pub revisions: Vec<Revision>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control: Option<Control>,
    /// The names of the parts of an earlier record whose head was lost. They are kept until a repair has read them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub lost_parts: BTreeSet<String>,
}

/// What is kept in a part beside a revision's objects, so that a repair can do without the head.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    /// The first that had these objects, as it began.
    pub revision: Revision,
    /// The `sha256` of the objects of each earlier revision that had succeeded.
    pub succeeded: BTreeSet<String>,
    /// The namespace of the Release resource that owned the release.
    pub controller: Option<String>,
    /// A repair read the objects from the cluster, so they do not show what any input had.
    pub is_snapshot: bool,
}

impl Provenance {
    /// For a revision that follows those of `record`.
    pub fn of(revision: &Revision, record: &Record, control: Option<&Control>) -> Self {
        let succeeded = record.revisions.iter().filter(|earlier| earlier.outcome.is_success());
        Self {
            revision: revision.clone(),
            succeeded: succeeded.map(|earlier| earlier.objects.sha256.clone()).collect(),
            controller: control.map(|control| control.namespace.clone()),
            is_snapshot: false,
        }
    }
}

/// What a controller keeps with a release that it owns.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Control {
    /// That of its Release resource, which has the release's name.
    pub namespace: String,
    /// A hash of all that the latest revision was made from.
    pub inputs: String,
    /// Until that revision succeeds, a hash of each deletion, recreation and adoption in its plan.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub approved: BTreeSet<String>,
    /// Set if the latest revision is a rollback that `inputs` caused by failing. It says how they failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Member {
    /// The API version that it was applied at.
    pub version: String,
    pub uid: String,
    /// Set before a write that gives it a new UID. Until that is known, any live object of its name that bears the
    /// release's label counts as this member.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pending: bool,
    /// A hash of the object as applied, before the live steps.
    pub applied: String,
    /// A hash of each field that the server then held otherwise than it was sent, such as `500m` for `0.5`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub normalised: Vec<String>,
    /// A Job that was seen to complete, so that its absence is no reason to run it again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub completed: bool,
    /// The part of a package that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub component: Option<Arc<str>>,
    /// Its component has been left to someone else, so it is never deleted.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub handed_over: bool,
    /// A repair found it by its label, and in no stored revision. It is not deleted until a revision has written it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retained: bool,
    /// Its component's depth. Deeper ones are deleted first.
    #[serde(skip_serializing_if = "is_zero")]
    pub depth: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    pub number: u32,
    pub operation: Operation,
    pub outcome: Outcome,
    /// When it began, in RFC 3339.
    pub time: String,
    /// Why it failed.
    pub message: Option<String>,
    /// Whether it took over objects that existed.
    pub adopts: bool,
    /// A hash of its objects and recipe, by which an apply knows that it has nothing new.
    pub content: String,
    /// Its objects as they were before the live steps.
    pub objects: Blob,
    /// The digest of the plan that made it. Earlier versions of Weft did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// A delete that has no hooks to run can do without the objects. Earlier versions of Weft did not record it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_delete_hooks: Option<bool>,
    /// The user overruled its final and review steps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skipped_review: bool,
    /// Who made it, as the API server knows them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The commit that its input came from, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(flatten)]
    pub recipe: Recipe,
}

impl Revision {
    /// All that it keeps in parts.
    pub fn blobs(&self) -> impl Iterator<Item = &Blob> {
        std::iter::once(&self.objects).chain(self.recipe.stored_plugins.values())
    }
}

/// How a set of objects was made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    pub version: Option<String>,
    pub steps: Vec<StepReport>,
    pub live_steps: Vec<LiveStep>,
    pub uses_plugin_directory: bool,
    /// Whether Weft put the release's Namespace in the set.
    pub adds_namespace: bool,
    /// A repair read the objects from the cluster, so they lack every field that someone else had changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<Installed>,
    /// The charts of its input, a package's included. Earlier versions of Weft did not record them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charts: Vec<RenderedChart>,
    /// Its live steps besides `live_steps`, and its final, review and readiness steps, in that order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stored_steps: Vec<StoredStep>,
    /// Which of the standard steps `keep` and `health` it does not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    /// Where the bytes of its users' plugins are, by their sha256. One that is too large is not here.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub stored_plugins: BTreeMap<String, Blob>,
    /// The hash of the platform's pipeline that its objects have been through.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// Those of its objects that the platform's steps have added.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub added_by_platform: BTreeSet<ObjectId>,
}

impl Recipe {
    /// The sha256 of each plugin that it needs again, and that is not built in.
    pub fn plugins(&self) -> BTreeSet<&String> {
        let steps = self.live_steps.iter().chain(self.stored_steps.iter().map(|stored| &stored.step));
        steps.flat_map(|step| &step.sha256).collect()
    }

    /// Whether a revision that was made with it would store the same steps as the `earlier` one has.
    ///
    /// A Weft that recorded no digest ran final steps and did not store them. Storing them is no reason for a revision.
    pub fn has_the_steps_of(&self, Revision { recipe: earlier, digest, .. }: &Revision) -> bool {
        let has_run = |stored: &StoredStep| {
            let is_same = |ran: &StepReport| {
                ran.name == stored.name && stored.step.sha256.as_ref().is_none_or(|own| *own == ran.sha256)
            };
            stored.role == Phase::Final && earlier.steps.iter().any(is_same)
        };
        let were_not_stored =
            digest.is_none() && earlier.stored_steps.is_empty() && self.stored_steps.iter().all(has_run);
        self.without == earlier.without && (self.stored_steps == earlier.stored_steps || were_not_stored)
    }

    /// Whether a revision that was made with it would record the same values for its charts, if `earlier` has any.
    pub fn has_the_chart_values_of(&self, earlier: &Self) -> bool {
        let values = |recipe: &'_ Self| {
            recipe.charts.iter().map(|chart| (chart.values.clone(), chart.has_inherited_values)).collect::<Vec<_>>()
        };
        self.charts.is_empty() || earlier.charts.is_empty() || values(self) == values(earlier)
    }

    /// Takes the final and review steps of the `latest` revision, so that a rollback does not get around them.
    pub fn take_checks_of(&mut self, latest: &Self) {
        self.stored_steps.retain(|step| !step.role.can_refuse());
        self.stored_steps.extend(latest.stored_steps.iter().filter(|step| step.role.can_refuse()).cloned());
        self.stored_steps.sort_by_key(|step| step.role);
        // The next apply must not drop them by forgetting the directory.
        let is_users_check = |step: &StoredStep| step.role.can_refuse() && step.components.is_none();
        self.uses_plugin_directory |= self.stored_steps.iter().any(is_users_check);
        self.stored_plugins.extend(latest.stored_plugins.clone());
    }
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

/// Compressed JSON, kept in one or more Secrets that are named after its hash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub sha256: String,
    pub parts: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    Install,
    Upgrade,
    Rollback(u32),
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Its writer is at work, or was killed.
    #[serde(rename = "in progress")]
    InProgress,
    Installed,
    Upgraded,
    #[serde(rename = "rolled back")]
    RolledBack,
    Failed,
    Interrupted,
}

impl Operation {
    /// How it ends if all goes well. A delete leaves no record to say so.
    pub fn success(self) -> Option<Outcome> {
        match self {
            Self::Install => Some(Outcome::Installed),
            Self::Upgrade => Some(Outcome::Upgraded),
            Self::Rollback(_) => Some(Outcome::RolledBack),
            Self::Delete => None,
        }
    }
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Installed | Self::Upgraded | Self::RolledBack)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rollback(revision) => write!(f, "rollback to {revision}"),
            other => other.serialize(f),
        }
    }
}

impl Record {
    pub fn latest(&self) -> Option<&Revision> {
        self.revisions.last()
    }

    pub fn last_success(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|revision| revision.outcome.is_success())
    }

    pub fn next_number(&self) -> u32 {
        self.latest().map_or(1, |latest| latest.number.saturating_add(1))
    }

    pub fn chart_history(&self) -> History {
        let charts = || self.revisions.iter().map(|revision| &revision.recipe.charts);
        // A release that came from Helm goes on with Helm's numbers.
        let after_charts = charts().flatten().map(|chart| chart.moment.revision.saturating_add(1)).max();
        let latest = self.latest().filter(|latest| latest.outcome.is_success());
        History {
            deployed: latest.map(|latest| latest.recipe.charts.clone()).unwrap_or_default(),
            last: charts().rfind(|charts| !charts.is_empty()).cloned().unwrap_or_default(),
            next: Moment {
                is_upgrade: self.last_success().is_some(),
                revision: self.next_number().max(after_charts.unwrap_or(0)),
            },
        }
    }

    /// Adds a revision. The caller holds the Lease, so any other that is in progress has lost its writer.
    pub fn begin(&mut self, revision: Revision) {
        for earlier in self.revisions.iter_mut().filter(|earlier| earlier.outcome == Outcome::InProgress) {
            earlier.outcome = Outcome::Interrupted;
        }
        self.revisions.push(revision);
        self.trim();
    }

    /// Says how the latest revision ended.
    pub fn end(&mut self, outcome: Outcome, message: Option<String>) {
        if let Some(latest) = self.revisions.last_mut() {
            (latest.outcome, latest.message) = (outcome, message);
        }
        if outcome.is_success()
            && let Some(control) = &mut self.control
        {
            control.approved.clear();
        }
    }

    /// However many attempts fail, the last success stays to roll back to.
    fn trim(&mut self) {
        let spared = self.last_success().map(|revision| revision.number);
        let mut excess = self.revisions.len().saturating_sub(KEPT_REVISIONS);
        self.revisions.retain(|revision| {
            let goes = excess > 0 && Some(revision.number) != spared;
            excess -= usize::from(goes);
            !goes
        });
    }
}

/// JSON has only strings for keys, so the inventory is stored as a list.
mod as_list {
    use std::borrow::Cow;

    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    struct Row<'a> {
        #[serde(flatten)]
        id: Cow<'a, ObjectId>,
        #[serde(flatten)]
        member: Cow<'a, Member>,
    }

    pub fn serialize<S: Serializer>(members: &BTreeMap<ObjectId, Member>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            members.iter().map(|(id, member)| Row { id: Cow::Borrowed(id), member: Cow::Borrowed(member) }),
        )
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<ObjectId, Member>, D::Error> {
        Ok(Vec::<Row>::deserialize(deserializer)?
            .into_iter()
            .map(|row| (row.id.into_owned(), row.member.into_owned()))
            .collect())
    }
}
