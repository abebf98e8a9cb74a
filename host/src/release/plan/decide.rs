//! Every decision of a plan, as pure functions. Nothing in here reads or writes the cluster.
//!
//! A decision takes the [`Facts`] that are known so far. If it needs one more, it returns the [`Question`], and the
//! planner finds the answer and asks for the decision again. So the server is asked only what matters, and a test
//! gives the answers up front.

mod adoption;
pub mod claims;
pub mod deferral;
pub mod deletion_guard;
pub mod deletion_order;
pub mod deletions;
#[cfg(test)]
pub mod fixture;
pub mod handover;
pub mod namespace_labels;
pub mod operation;
pub mod remarks;
pub mod removal;
pub mod sequence;
pub mod update;
pub mod write;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use self::claims::Growth;
use self::deletion_guard::{ClaimOwners, Contents};
use self::removal::Occupants;
use super::desired::{DesiredObject, WriteOptions};
use super::options::{Intent, PlanOptions};
use super::pre_patch::PrePatch;
use crate::cluster::{Applied, Resource};
use crate::error::{ApiError, Error};
use crate::manifest::{GroupKind, ObjectId};
use crate::plugin::Set;
use crate::release::id::ReleaseId;
use crate::release::ownership;
use crate::release::store::record::{Recipe, Record};

/// What is the same for every decision of one plan.
#[derive(Clone, Copy)]
pub struct PlanContext<'a> {
    pub release: &'a ReleaseId,
    pub record: &'a Record,
    pub intent: Intent,
    pub options: &'a PlanOptions,
    pub recipe: &'a Recipe,
    /// The target's objects.
    pub set: &'a Set,
    /// Members that are never pruned.
    pub spared: &'a HashSet<ObjectId>,
    /// The target's objects that are marked `Skip`.
    pub skipped: &'a HashSet<ObjectId>,
    pub missing: &'a Missing,
    /// Worked out from the set when a Namespace or a CRD is first to be deleted.
    pub occupants: &'a OnceLock<Occupants>,
}

impl PlanContext<'_> {
    pub fn owns(&self, id: &ObjectId, live: &Value) -> bool {
        ownership::owns(self.release, self.record, id, live)
    }
}

/// What the target brings that the server does not have yet.
#[derive(Default)]
pub struct Missing {
    pub namespaces: HashSet<String>,
    /// Each with an API version.
    pub kinds: HashSet<(GroupKind, String)>,
}

/// A decision, or the question that has to be answered first.
pub type Decision<'a, T> = Result<T, Question<'a>>;

/// What a decision can ask of the cluster. Each has a field of the same name in [`Facts`].
pub enum Question<'a> {
    /// What would the object be after an apply?
    DryRunWrite(&'a DesiredObject),
    /// What would it be after this patch?
    DryRunPatch(&'a DesiredObject, WriteOptions, PrePatch),
    /// What would the server make of a new object that has the content of this patch?
    DryRunCopy(&'a DesiredObject, WriteOptions, PrePatch),
    /// Would the server take the object if there were none of its name?
    DryRunCreate(&'a DesiredObject),
    /// Would the server delete this live object?
    DryRunDelete(&'a Resource, &'a Value),
    /// Would the server apply this body, which has only a Namespace's labels?
    DryRunLabels(Value),
    /// Would the server let each of these claims grow?
    DryRunGrowths(Vec<Growth>),
    /// What manifest was this object last applied with? It is null if there was none.
    EarlierManifest(&'a ObjectId),
    /// What claims does this namespace have?
    Claims(Option<&'a str>),
    /// What owns the claims of this namespace, or with `None`, of all?
    ClaimOwners(Option<&'a str>),
    /// What does this live Namespace or CRD hold?
    Contents(&'a ObjectId, &'a Value),
    /// How many objects does this live CRD have?
    CustomResourceCount(&'a Value),
}

/// The answers so far about one object. `None` is a question that has not been asked.
#[derive(Default)]
pub struct Facts {
    pub dry_run_write: Option<Result<Applied, ApiError>>,
    /// One for each patch that has been asked about.
    pub dry_run_patches: Vec<(PrePatch, Result<Applied, ApiError>)>,
    pub dry_run_copies: Vec<(PrePatch, Result<Value, ApiError>)>,
    pub dry_run_create: Option<Result<(), ApiError>>,
    pub dry_run_delete: Option<Result<(), ApiError>>,
    pub dry_run_labels: Option<Result<(), ApiError>>,
    pub dry_run_growths: Option<Vec<Result<(), ApiError>>>,
    pub earlier_manifest: Option<Arc<Value>>,
    pub claims: Option<Result<Vec<Value>, ApiError>>,
    pub claim_owners: Option<Arc<ClaimOwners>>,
    pub contents: Option<Result<Contents, Error>>,
    pub custom_resource_count: Option<usize>,
}
