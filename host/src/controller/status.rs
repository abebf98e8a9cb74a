//! What a Release resource's status says.

use std::collections::BTreeMap;
use std::time::SystemTime;

use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::release::{Action, Plan};
use crate::show::findings::Finding;
use crate::show::text;

const MAX_DIFF_BYTES: usize = 32 << 10;
const MAX_FINDINGS: usize = 50;
const MAX_FINDING_BYTES: usize = 1024;
const MAX_IMAGES: usize = 200;
const MAX_IMAGE_BYTES: usize = 512;
const MAX_MESSAGE_BYTES: usize = 4 << 10;

/// What the controller has found and done.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(transform = RecursiveTransform(without_default))]
pub struct Status {
    /// The generation that this status is about.
    pub observed_generation: i64,
    /// A hash of the versions of the source and the values that were last read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_inputs: Option<String>,
    /// How many attempts in a row have failed.
    #[schemars(with = "i32")]
    pub failures: u32,
    /// The latest revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub revision: Option<u32>,
    /// The version of the latest revision's package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The Git commit whose objects the latest revision has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The plan that waits for approval, or that is blocked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Summary>,
    /// What the steps and Weft reported when the input was last planned, gravest first, and at most 50.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// Planned, Approved, Applied and Ready.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Summary {
    /// Stands for all that it would do. A blocked plan has none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// An install, an upgrade or a rollback.
    pub operation: String,
    /// The counts in words.
    pub summary: String,
    /// How many objects each action has.
    #[schemars(extend("additionalProperties" = {"type": "integer"}))]
    counts: BTreeMap<String, usize>,
    pub images: Vec<String>,
    /// The changes, gravest first, with no Secret value and in at most 32 KiB.
    pub diff: String,
    /// Whether the diff or the images leave something out.
    pub truncated: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[schemars(with = "String")]
    pub r#type: Stage,
    pub status: Truth,
    pub reason: String,
    pub message: String,
    #[serde(default)]
    observed_generation: i64,
    #[schemars(extend("format" = "date-time"))]
    last_transition_time: String,
}

/// A field of the status that is missing reads as empty here. In the CRD, that would make the server fill it in.
fn without_default(schema: &mut Schema) {
    schema.remove("default");
}

/// The conditions, in the order in which they come true.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Planned,
    Approved,
    Applied,
    Ready,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl Summary {
    pub fn of(plan: &Plan, digest: &str) -> Self {
        let (diff, is_cut) = text::brief(plan, MAX_DIFF_BYTES);
        let count =
            |action: Action| (action.to_string(), plan.changes().filter(|change| change.action == action).count());
        Self {
            digest: digest.into(),
            operation: plan.operation().to_string(),
            summary: text::totals(plan.changes()),
            counts: text::ACTIONS.into_iter().map(count).collect(),
            images: plan.images().iter().take(MAX_IMAGES).map(|image| clipped(image, MAX_IMAGE_BYTES)).collect(),
            diff,
            truncated: is_cut || plan.images().len() > MAX_IMAGES,
        }
    }
}

impl Status {
    pub fn set_findings(&mut self, findings: Vec<Finding>) {
        let short = |finding: Finding| Finding {
            message: clipped(&finding.message, MAX_FINDING_BYTES),
            path: finding.path.map(|path| clipped(&path, MAX_FINDING_BYTES)),
            ..finding
        };
        self.findings = findings.into_iter().take(MAX_FINDINGS).map(short).collect();
    }

    pub fn condition(&self, stage: Stage) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == stage)
    }

    /// Sets a condition, and each that comes after it: none can be further along than the one before.
    pub fn set_from(&mut self, first: Stage, status: Truth, reason: &str, message: &str) {
        self.conditions.retain(|condition| condition.r#type < first);
        let stages = [Stage::Planned, Stage::Approved, Stage::Applied, Stage::Ready];
        self.conditions.extend(stages.into_iter().filter(|stage| *stage >= first).map(|stage| Condition {
            r#type: stage,
            status,
            reason: reason.into(),
            message: clipped(message, MAX_MESSAGE_BYTES),
            observed_generation: self.observed_generation,
            last_transition_time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        }));
    }

    /// A condition that is as true as it was keeps its time.
    pub fn keep_times_of(&mut self, earlier: &Self) {
        for condition in &mut self.conditions {
            if let Some(same) = earlier.condition(condition.r#type).filter(|earlier| earlier.status == condition.status)
            {
                condition.last_transition_time.clone_from(&same.last_transition_time);
            }
        }
    }
}

/// At most `max_bytes` of a text.
pub fn clipped(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.into()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(max_bytes - 3)])
    }
}
