//! Builds what a decision takes, with no cluster.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::deletion_guard::{ClaimOwners, Contents};
use super::removal::Occupants;
use super::{Decision, Facts, Missing, PlanContext, Question};
use crate::cluster::{Applied, Resource};
use crate::error::ApiError;
use crate::manifest::fields::Fields;
use crate::manifest::{Object, ObjectId};
use crate::plugin::{Entry, Set};
use crate::release::id::ReleaseId;
use crate::release::marks;
use crate::release::plan::change_set::Write;
use crate::release::plan::desired::DesiredObject;
use crate::release::plan::hooks::Hook;
use crate::release::plan::options::{Intent, PlanOptions};
use crate::release::store::record::{Blob, Member, Operation, Outcome, Recipe, Record, Revision};

pub const UID: &str = "the-uid";

/// The release `prod/shop` with one object, which is in its manifest, in its record and live, all alike.
pub struct Scene {
    pub release: ReleaseId,
    pub record: Record,
    pub intent: Intent,
    pub options: PlanOptions,
    pub recipe: Recipe,
    pub set: Set,
    pub spared: HashSet<ObjectId>,
    pub skipped: HashSet<ObjectId>,
    pub missing: Missing,
    pub occupants: OnceLock<Occupants>,
    pub id: ObjectId,
    pub manifest: Value,
    /// What the live steps do to the manifest.
    pub live_steps: fn(&mut Entry),
    pub live: Option<Value>,
    /// Every question has an answer that lets the decision go ahead.
    pub facts: Facts,
    /// What the server says of any patch. By default, the same as of the write.
    pub patch_refusal: Option<ApiError>,
}

/// A name, a change to the scene, and the decision that it must lead to.
pub type Case<'a> = (&'a str, fn(&mut Scene), &'a str);

impl Scene {
    /// `kind` is written `Kind.group`.
    pub fn of(kind: &str, name: &str) -> Self {
        let release = ReleaseId::new("shop", "prod").unwrap();
        let mut manifest = object(kind, name);
        manifest["spec"] = json!({"size": 1});
        let id = ObjectId::of(&manifest).unwrap();
        let desired = DesiredObject::new(&release, 0, entry(&manifest), None, None).unwrap();
        let mut live = Value::clone(&desired.body);
        live["metadata"]["uid"] = UID.into();
        let member =
            Member { version: "v1".into(), uid: UID.into(), applied: desired.fingerprint, ..Member::default() };
        let facts = Facts {
            dry_run_write: None,
            dry_run_patches: Vec::new(),
            dry_run_copies: Vec::new(),
            dry_run_growths: None,
            earlier_manifest: Some(Arc::default()),
            claims: Some(Ok(Vec::new())),
            dry_run_create: Some(Ok(())),
            dry_run_delete: Some(Ok(())),
            dry_run_labels: Some(Ok(())),
            claim_owners: Some(Arc::new(ClaimOwners::Known(HashMap::new()))),
            contents: Some(Ok(Contents { objects: Vec::new(), kinds: HashSet::new() })),
            custom_resource_count: Some(0),
        };
        Self {
            release,
            record: Record { members: [(id.clone(), member)].into(), ..Record::default() },
            intent: Intent::Apply,
            options: PlanOptions::default(),
            recipe: Recipe::default(),
            set: Set::default(),
            spared: HashSet::new(),
            skipped: HashSet::new(),
            missing: Missing::default(),
            occupants: OnceLock::new(),
            id,
            manifest,
            live_steps: |_| {},
            live: Some(live),
            facts,
            patch_refusal: None,
        }
    }

    pub fn context(&self) -> PlanContext<'_> {
        let Self { release, record, intent, options, recipe, set, spared, skipped, missing, occupants, .. } = self;
        PlanContext { release, record, intent: *intent, options, recipe, set, spared, skipped, missing, occupants }
    }

    pub fn resource(&self) -> Resource {
        Resource::standard(&self.id.kind.to_string(), "things")
    }

    pub fn desired(&self) -> DesiredObject {
        let rendered = entry(&self.manifest);
        let mut finished = Entry::clone(&rendered);
        (self.live_steps)(&mut finished);
        let desired = DesiredObject::new(&self.release, 0, rendered, Some(self.resource()), None).unwrap();
        desired.with_live(&self.release, Arc::new(finished), self.live.clone().map(Arc::new)).unwrap()
    }

    /// Unless a case says otherwise, the server takes the body as it is.
    pub fn write(&mut self) -> Result<Write, &'static str> {
        let desired = self.desired();
        self.facts
            .dry_run_write
            .get_or_insert_with(|| Ok(Applied { object: Value::clone(&desired.body), warnings: Vec::new() }));
        let hook = Hook::of(desired.object()).unwrap();
        loop {
            let decision = super::write::decide(self.context(), &desired, hook.as_ref(), &self.facts);
            let Err(Question::DryRunPatch(_, _, patch)) = decision else { return decided(decision) };
            let answer = match (&self.facts.dry_run_write, &self.patch_refusal) {
                (_, Some(refusal)) | (Some(Err(refusal)), _) => Err(refusal.clone()),
                _ => Ok(Applied { object: Value::clone(&desired.body), warnings: Vec::new() }),
            };
            self.facts.dry_run_patches.push((patch, answer));
        }
    }

    pub fn live(&mut self) -> &mut Value {
        self.live.as_mut().unwrap()
    }

    pub fn member(&mut self) -> &mut Member {
        self.record.members.get_mut(&self.id).unwrap()
    }

    pub fn edit_manifest(&mut self) {
        self.manifest["spec"]["size"] = 2.into();
    }

    /// The server refuses the edit as an update, and would take it as a new object.
    pub fn edit_immutable_field(&mut self) {
        self.edit_manifest();
        self.facts.dry_run_write = Some(Err(invalid("spec.size", "field is immutable")));
    }

    /// The live object becomes someone else's.
    pub fn disown(&mut self) {
        self.record.members.clear();
        self.live()["metadata"]["labels"].take_key(marks::PART_OF);
        self.live()["metadata"]["annotations"].take_key(marks::RELEASE);
    }

    pub fn mark_to_keep(&mut self) {
        self.live()["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep".into();
    }

    pub fn own_a_claim(&mut self) {
        self.facts.claim_owners = Some(Arc::new(ClaimOwners::Known([(UID.into(), "prod/data".into())].into())));
    }

    /// Puts an object into the Namespace or the CRD.
    pub fn hold(&mut self, object: Value) {
        self.facts.contents.as_mut().unwrap().as_mut().unwrap().objects.push(object);
    }

    pub fn make_hook(&mut self, events: &str) {
        self.manifest["metadata"]["annotations"] = json!({"helm.sh/hook": events});
    }

    pub fn add_revision(&mut self, outcome: Outcome) -> &mut Revision {
        self.record.revisions.push_mut(Revision {
            number: self.record.next_number(),
            operation: Operation::Install,
            outcome,
            time: String::new(),
            message: None,
            adopts: false,
            content: "recorded".into(),
            skipped_review: false,
            user: None,
            commit: None,
            objects: Blob { sha256: String::new(), parts: 0 },
            digest: None,
            has_delete_hooks: None,
            recipe: Recipe::default(),
        })
    }
}

/// An object in `prod`, unless its kind is cluster-wide.
pub fn object(kind: &str, name: &str) -> Value {
    let id = ObjectId::new(kind, None, name);
    let mut object =
        json!({"apiVersion": id.kind.api_version("v1"), "kind": id.kind.kind(), "metadata": {"name": name}});
    if crate::manifest::Scopes::default().guess_namespaced(&id.kind) {
        object["metadata"]["namespace"] = "prod".into();
    }
    object
}

pub fn entry(manifest: &Value) -> Arc<Entry> {
    Arc::new(Entry::new(Object::new(manifest.clone()).unwrap()))
}

pub fn refusal(code: u16, message: &str) -> ApiError {
    ApiError { code, ..ApiError::unanswered(message.into()) }
}

pub fn invalid(field: &str, problem: &str) -> ApiError {
    ApiError { causes: vec![(field.into(), problem.into())], ..refusal(422, "") }
}

/// The decision, or what it asks for.
pub fn decided<T>(decision: Decision<'_, T>) -> Result<T, &'static str> {
    decision.map_err(|question| match question {
        Question::DryRunWrite(..) => "asks for a dry run of the write",
        Question::DryRunPatch(..) => "asks for a dry run of a patch",
        Question::DryRunCopy(..) => "asks for a dry run of a copy",
        Question::DryRunGrowths(_) => "asks for a dry run of each claim's growth",
        Question::EarlierManifest(_) => "asks for the earlier manifest",
        Question::Claims(_) => "asks for the claims",
        Question::DryRunCreate(_) => "asks for a dry run of a create",
        Question::DryRunDelete(..) => "asks for a dry run of the delete",
        Question::DryRunLabels(_) => "asks for a dry run of the labels",
        Question::ClaimOwners(_) => "asks what owns claims",
        Question::Contents(..) => "asks what it holds",
        Question::CustomResourceCount(_) => "asks how many objects it has",
    })
}

/// Runs each case on a new scene. A remedy follows its message after a semicolon.
#[track_caller]
pub fn check(
    scene: impl Fn() -> Scene,
    decide: impl Fn(&mut Scene) -> Result<String, &'static str>,
    cases: &[Case<'_>],
) {
    let mut wrong = Vec::new();
    for (name, arrange, expected) in cases {
        let mut scene = scene();
        arrange(&mut scene);
        let found = decide(&mut scene).unwrap_or_else(Into::into).replace("\n help:", ";");
        if found != *expected {
            wrong.push(format!("{name}:\n   found: {found}\nexpected: {expected}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
