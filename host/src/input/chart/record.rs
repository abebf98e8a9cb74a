//! What a revision records about a chart. These types are stored in release records and saved plans.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RenderedChart {
    pub name: String,
    pub version: String,
    /// Those that the user gave, merged. A package's chart has none of its own.
    pub values: Option<Value>,
    /// The values came from Helm's record, so the user may have them in no file.
    pub has_inherited_values: bool,
    /// This revision, or an earlier one, took the release over from Helm.
    pub came_from_helm: bool,
    /// A hash of the chart's files and of its values.
    pub inputs: String,
    /// A hash of the objects that it gave.
    pub output: String,
    #[serde(flatten)]
    pub moment: Moment,
    /// What its NOTES.txt gave.
    pub notes: String,
}

/// What a chart is told of its release's past, as `.Release.IsUpgrade` and `.Release.Revision`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Moment {
    pub is_upgrade: bool,
    pub revision: u32,
}

impl Moment {
    pub const INSTALL: Self = Self { is_upgrade: false, revision: 1 };
}

/// What a release's record says of its charts.
#[derive(Default)]
pub struct History {
    /// Those of the latest revision, if it succeeded.
    pub deployed: Vec<RenderedChart>,
    /// Those of the last revision that had any.
    pub last: Vec<RenderedChart>,
    pub next: Moment,
}
