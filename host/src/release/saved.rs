//! A plan in a file. docs/formats.md describes it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plan::options::{Intent, PlanOptions};
use super::plan::prefetch::Prefetch;
use super::plan::steps;
use super::plan::target::{Stored, Target};
use super::store::parts::unreadable;
use super::store::record::Recipe;
use super::{DeletionLimit, Plan, Release};
use crate::error::{Error, Forbidden};
use crate::files;
use crate::manifest::fields::{Fields, SAVED_PLAN_KIND};
use crate::manifest::{ObjectId, from_json_slice, hash};
use crate::plugin::LiveState;

const FORMAT: u64 = 1;

/// All that it takes to make the same plan again, Secret values included.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPlan {
    kind: String,
    format: u64,
    pub release: String,
    pub namespace: String,
    server: String,
    /// The UID of `kube-system`, which tells apart two clusters that had one address. `None` if it could not be read.
    cluster_uid: Option<String>,
    pub digest: String,
    secrets_digest: String,
    /// The commit that its input came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(flatten)]
    target: SavedTarget,
}

/// What came out of a pipeline, and what may be done with it.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedTarget {
    options: PlanOptions,
    #[serde(flatten)]
    recipe: Recipe,
    objects: Vec<Value>,
    /// The bytes of the recipe's plugins in base64, by their sha256.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    plugins: BTreeMap<String, String>,
}

impl SavedTarget {
    pub fn of(plan: &Plan) -> Self {
        let target = &plan.planned.target;
        Self {
            options: target.options.clone(),
            recipe: Recipe { steps: plan.steps().into(), ..target.recipe.clone() },
            objects: target.values().into_iter().cloned().collect(),
            plugins: target
                .plugins
                .iter()
                .map(|(sha256, bytes)| (sha256.clone(), BASE64_STANDARD.encode(bytes)))
                .collect(),
        }
    }

    pub async fn plan(self, release: &Release, prefetch: &Prefetch) -> Result<Plan> {
        // A plugin that is damaged is as good as one that was not saved.
        let decode = |(sha256, text): (String, String)| Some((sha256, BASE64_STANDARD.decode(text).ok()?.into()));
        let plugins = self.plugins.into_iter().filter_map(decode).collect();
        let stored = Stored {
            objects: self.objects,
            recipe: self.recipe,
            origin: "the saved plan",
            roles: steps::WITHOUT_FINAL,
            plugins,
        };
        let target = Target::restore(stored, Intent::Apply, &self.options, &release.client);
        release.plan_target(prefetch, target, release.reporter()).await
    }
}

impl SavedPlan {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let not_a_plan = "it is not a plan that `weft plan --out` wrote";
            let mut whole: Value =
                from_json_slice(&std::fs::read(path)?).map_err(|error| unreadable(format!("{not_a_plan}: {error}")))?;
            ensure!(whole["kind"] == SAVED_PLAN_KIND, unreadable(not_a_plan));
            ensure!(whole["format"] == FORMAT, Error::unknown_format("it", &whole["format"], FORMAT));
            let checksum = whole.take_key("checksum").unwrap_or_default();
            ensure!(
                checksum == hash::of(&whole),
                unreadable("it has been edited or damaged").advise("change the manifests instead, and plan again")
            );
            // The parser's own message could quote a Secret.
            Ok(serde_json::from_value(whole).map_err(|_| unreadable("it is damaged").advise("plan again"))?)
        };
        read().with_context(|| format!("cannot use the plan {}", path.display()))
    }

    /// Holds the plan to another limit than the one that it was made with.
    pub fn limit_deletions(&mut self, limit: DeletionLimit) {
        self.target.options.max_deletions = Some(limit);
    }

    pub fn skip_review(&mut self) {
        self.target.options.skip_review = true;
    }

    /// Plans its objects again. The caller compares the digests.
    pub async fn plan(self, release: &Release) -> Result<Plan> {
        let (prefetch, server) = (release.prefetch(), release.cluster().server());
        let wrong_cluster = |which: String| {
            Error::invalid(format!("the plan was made for {which}")).advise("check `--context`, or plan again")
        };
        ensure!(
            self.server == server,
            wrong_cluster(format!("the cluster at {}, and this one is at {server}", self.server))
        );
        let is_same =
            self.cluster_uid.zip(cluster_uid(&prefetch).await?).is_none_or(|(planned, found)| planned == found);
        ensure!(is_same, wrong_cluster("another cluster that had the same address".into()));
        let plan = self.target.plan(release, &prefetch).await?;
        if plan.digest() == self.digest {
            plan.planned.digests.check_secrets(&self.secrets_digest)?;
        }
        Ok(plan)
    }

    /// Writes a plan to a file that only its owner can read, whole or not at all.
    pub async fn write(plan: &Plan, prefetch: &Prefetch, commit: Option<String>, path: &Path) -> Result<()> {
        let saved = Self {
            kind: SAVED_PLAN_KIND.into(),
            format: FORMAT,
            release: plan.release.name().into(),
            namespace: plan.release.namespace().into(),
            server: plan.release.cluster().server().into(),
            cluster_uid: cluster_uid(prefetch).await?,
            digest: plan.digest().into(),
            secrets_digest: plan.planned.digests.secrets.clone(),
            commit,
            target: SavedTarget::of(plan),
        };
        let mut whole = serde_json::to_value(saved)?;
        whole["checksum"] = hash::of(&whole).into();
        let written = files::replace(path, format!("{whole:#}\n").as_bytes(), files::PRIVATE);
        written.with_context(|| format!("cannot write the plan to {}", path.display()))
    }
}

async fn cluster_uid(prefetch: &Prefetch) -> Result<Option<String>> {
    match prefetch.view().get(&ObjectId::new("Namespace", None, "kube-system"), None).await {
        Err(error) if error.is::<Forbidden>() => Ok(None),
        live => Ok(live?.map(|live| live.uid().into())),
    }
}
