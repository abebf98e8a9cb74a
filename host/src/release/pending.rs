//! A plan that waits for approval, kept in Secrets beside its Release resource. docs/formats.md describes it.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::id::ReleaseId;
use super::plan::prefetch::Prefetch;
use super::saved::SavedTarget;
use super::store::head;
use super::store::parts::{PART_BYTES, data, pack, secrets, unpack};
use super::store::record::Operation;
use super::{Plan, Release};
use crate::cluster::{ApplyParams, Cluster, Query, WriteMode};
use crate::manifest::fields::Fields;
use crate::manifest::hash;

const FORMAT: &str = "1";
const SECRET_TYPE: &str = "weft.dev/pending-plan";
/// Holds the name of the Release resource.
const LABEL: &str = "weft.dev/pending-plan";

#[derive(Clone, Serialize, Deserialize)]
pub struct PendingPlan {
    /// A hash of all that it was made from.
    pub inputs: String,
    /// What was published, and the whole of the masked text that it stands for.
    pub digest: String,
    pub text: String,
    /// Lets the digest cover Secret values, and give no way to guess them.
    salt: String,
    /// `None` for a rollback, whose objects are in the record.
    planned: Option<SavedTarget>,
}

impl PendingPlan {
    /// With the salt of the `earlier` one, the same plan has the same digest.
    pub fn of(plan: &Plan, inputs: &str, text: String, earlier: Option<&Self>) -> Result<Self> {
        let salt = earlier.map_or_else(new_salt, |earlier| Ok(earlier.salt.clone()))?;
        let private = hash::of(&json!([salt, plan.planned.changes.content_hash, plan.planned.digests.secrets]));
        let is_rollback = matches!(plan.operation(), Operation::Rollback(_));
        Ok(Self {
            inputs: inputs.into(),
            digest: format!("sha256:{}", hash::of(&json!([plan.digest(), private]))),
            text,
            salt,
            planned: (!is_rollback).then(|| SavedTarget::of(plan)),
        })
    }

    /// Plans the stored objects again, with no run of the pipeline that made them. `None` for a rollback.
    pub fn plan(&self, release: &Release, prefetch: &Prefetch) -> Option<impl Future<Output = Result<Plan>>> {
        Some(self.planned.clone()?.plan(release, prefetch))
    }
}

fn new_salt() -> Result<String> {
    let mut salt = [0; 32];
    getrandom::fill(&mut salt).ok().context("the system has no random numbers")?;
    Ok(hex::encode(salt))
}

/// Where the pending plan of a Release resource is. Kubernetes clears it when the resource goes.
pub struct PendingPlanStore<'a> {
    pub cluster: &'a Cluster,
    pub resource: &'a Value,
}

impl PendingPlanStore<'_> {
    /// `None` too for one that is damaged, or whose writer was killed between two parts. It is then made again.
    pub async fn read(&self) -> Result<Option<PendingPlan>> {
        let mut parts = self.parts().await?;
        parts.retain(|part| part["metadata"]["ownerReferences"][0]["uid"] == self.resource.uid());
        parts.sort_by_key(|part| (part.name().len(), part.name().to_string()));
        let mut packed = Vec::new();
        for part in &parts {
            head::checked_format(part, "the pending plan", FORMAT)?;
            packed.extend(data(part, "part").unwrap_or_default());
        }
        Ok(unpack(&packed).ok())
    }

    pub async fn write(&self, pending: &PendingPlan) -> Result<()> {
        let (resource, packed) = (self.resource, pack(pending)?);
        let owner = json!({"apiVersion": resource["apiVersion"], "kind": resource["kind"], "name": resource.name(), "uid": resource.uid()});
        let mut names = Vec::new();
        for (index, bytes) in packed.chunks(PART_BYTES).enumerate() {
            let name = format!("{}{index}", ReleaseId::pending_plan_prefix(resource.name()));
            let part = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": name, "namespace": self.namespace(), "labels": {LABEL: resource.name()}, "ownerReferences": [owner]},
                "type": SECRET_TYPE,
                "data": {"format": BASE64_STANDARD.encode(FORMAT), "part": BASE64_STANDARD.encode(bytes)},
            });
            self.cluster
                .apply(&secrets(), &part, ApplyParams::forced(WriteMode::Persist))
                .await
                .context("cannot store the pending plan")?;
            names.push(name);
        }
        self.clear_all_but(&names).await
    }

    pub async fn clear(&self) -> Result<()> {
        self.clear_all_but(&[]).await
    }

    async fn clear_all_but(&self, kept: &[String]) -> Result<()> {
        for part in self.parts().await?.iter().filter(|part| !kept.iter().any(|name| name == part.name())) {
            self.cluster
                .delete(&secrets(), part, WriteMode::Persist)
                .await
                .context("cannot delete the pending plan")?;
        }
        Ok(())
    }

    async fn parts(&self) -> Result<Vec<Value>> {
        let (labels, fields) = (format!("{LABEL}={}", self.resource.name()), format!("type={SECRET_TYPE}"));
        let query = Query { namespace: Some(self.namespace()), labels: &labels, fields: &fields, ..Query::default() };
        self.cluster.list(&secrets(), query).await.context("cannot read the pending plan")
    }

    fn namespace(&self) -> &str {
        self.resource["metadata"]["namespace"].text()
    }
}
