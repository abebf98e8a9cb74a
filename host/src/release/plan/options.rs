//! What a plan is for, and what it may do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limit::DeletionLimit;
use crate::manifest::{Object, ObjectId};
use crate::release::store::record::Operation;

/// What a plan may do. By default it takes nothing over and deletes no data.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The version of the release, for the `weft.dev/version` label.
    #[serde(skip)]
    pub version: Option<String>,
    /// Creates the release's namespace if it does not exist.
    #[serde(skip)]
    pub create_namespace: bool,
    /// Takes over objects that exist and are not this release's.
    pub adopt: bool,
    /// Deletes and creates again the objects that cannot be updated.
    pub recreate: bool,
    /// Allows deleting what holds data.
    pub delete_data: bool,
    /// Confirms that the pipeline has no plugin directory, although the last revision had one.
    #[serde(skip)]
    pub no_plugins: bool,
    /// Works out changes without the server, which needs only read rights and is approximate.
    #[serde(skip)]
    pub no_dry_run: bool,
    /// Blocks a plan that deletes more objects than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_deletions: Option<DeletionLimit>,
    /// Deletes nothing that has left the input. Such objects stay members, so a later apply can prune them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub no_prune: bool,
    /// Writes only these objects of the input, each as `KIND[.GROUP]/[NAMESPACE/]NAME`, and prunes nothing. The new
    /// revision is the last successful one, with these replaced.
    #[serde(skip)]
    pub only: Vec<String>,
    /// Lets an adoption change the values that a Secret has.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub overwrite_secrets: bool,
    /// Set when the plan takes over the Helm release of the same name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) helm_takeover: Option<HelmTakeover>,
    /// What other releases are about to write, before this one is applied.
    #[serde(skip)]
    pub(crate) foreseen: Arc<Foreseen>,
    /// Runs no final or review step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) skip_review: bool,
    /// The objects that `only` has been found to name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) selected: Option<BTreeSet<ObjectId>>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HelmTakeover {
    /// The chart gives the objects that Helm has applied, so no hook has a reason to run.
    pub is_unchanged: bool,
}

/// What the releases that come first in a stack will have written. An object that needs one of these is left unchecked.
#[derive(Debug, Default)]
pub struct Foreseen {
    pub objects: BTreeMap<ObjectId, Object>,
    /// The Namespaces among them that do not exist yet.
    pub new_namespaces: BTreeSet<String>,
    /// The CRDs of a `crds/` folder that are another release's to install.
    pub others_crds: BTreeSet<ObjectId>,
}

impl Foreseen {
    pub fn crds(&self) -> impl Iterator<Item = &Value> {
        self.objects.values().filter(|object| object.id.kind.is_crd()).map(Object::value)
    }
}

impl PlanOptions {
    pub(crate) fn prunes(&self) -> bool {
        !self.no_prune && self.selected.is_none()
    }

    pub(crate) fn writes(&self, id: &ObjectId) -> bool {
        self.selected.as_ref().is_none_or(|selected| selected.contains(id))
    }
}

/// What the caller wants of the release.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// Make a revision of new objects.
    Apply,
    /// Make a revision of the objects that this earlier one had.
    Rollback(u32),
    Delete,
    /// Drop the record, and leave the objects.
    Orphan,
    /// Finish the latest revision, which was this operation.
    Resume(Operation),
    /// Put back what the latest revision wrote, which was this operation. It runs no hook and deletes nothing.
    Repair(Operation),
}

impl Intent {
    /// The revision that the objects come from, if they are a rollback's.
    pub fn rollback_to(self) -> Option<u32> {
        match self {
            Self::Rollback(number)
            | Self::Resume(Operation::Rollback(number))
            | Self::Repair(Operation::Rollback(number)) => Some(number),
            _ => None,
        }
    }

    pub fn ends_the_release(self) -> bool {
        matches!(self, Self::Delete | Self::Orphan)
    }

    pub fn makes_a_revision(self) -> bool {
        !self.is_resume() && !self.is_repair()
    }

    pub fn is_resume(self) -> bool {
        matches!(self, Self::Resume(_))
    }

    pub fn is_repair(self) -> bool {
        matches!(self, Self::Repair(_))
    }
}
