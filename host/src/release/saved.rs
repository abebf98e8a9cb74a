//! A plan in a file. docs/formats.md describes it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::plan::target::{Intent, PlanOptions, Target};
use super::store::record::Recipe;
use super::{Plan, Release};
use crate::error::{Error, ErrorKind, Forbidden};
use crate::files;
use crate::manifest::fields::Fields;
use crate::manifest::{ObjectId, from_json_slice, hash};
use crate::plugin::LiveState;

const FORMAT: u64 = 1;
const KIND: &str = "weft.dev/plan";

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
    #[serde(flatten)]
    planned: Planned,
}

/// What came out of a pipeline, and what may be done with it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Planned {
    options: PlanOptions,
    #[serde(flatten)]
    recipe: Recipe,
    objects: Vec<Value>,
}

impl Planned {
    pub fn of(plan: &Plan) -> Self {
        Self {
            options: plan.target.options.clone(),
            recipe: Recipe { steps: plan.steps.clone(), ..plan.target.recipe.clone() },
            objects: plan.target.values().into_iter().cloned().collect(),
        }
    }

    pub async fn plan(self, release: &Release, plugins: Option<&Path>) -> Result<Plan> {
        let objects = (self.objects, "the saved plan");
        let target = Target::restore(release, Intent::Apply, objects, self.recipe, plugins, &self.options).await?;
        release.make_plan(Arc::new(target), release.load().await?, release.view(), &release.reporter).await
    }
}

impl SavedPlan {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || {
            let bytes = std::fs::read(path)?;
            let mut whole: Value = from_json_slice(&bytes).context("it is not a plan that `weft plan --out` wrote")?;
            ensure!(whole["kind"] == KIND, "it is not a plan that `weft plan --out` wrote");
            ensure!(
                whole["format"] == FORMAT,
                Error::new(
                    ErrorKind::Unreadable,
                    format!("it has format {}, and this Weft reads format {FORMAT}", whole["format"])
                )
                .advise("upgrade Weft")
            );
            let checksum = whole.take_key("checksum").unwrap_or_default();
            ensure!(
                checksum == hash::of(&whole),
                Error::new(ErrorKind::Unreadable, "it has been edited or damaged")
                    .advise("change the manifests instead, and plan again")
            );
            // The parser's own message could quote a Secret.
            serde_json::from_value(whole)
                .ok()
                .ok_or_else(|| Error::new(ErrorKind::Unreadable, "it is damaged").advise("plan again").into())
        };
        read().with_context(|| format!("cannot use the plan {}", path.display()))
    }

    /// Plans its objects again. The caller compares the digests. `plugins` holds any live steps that were not built in.
    pub async fn plan(self, release: &Release, plugins: Option<&Path>) -> Result<Plan> {
        let plan = async {
            let (server, help) = (release.cluster.server(), "\n help: check `--context`, or plan again");
            ensure!(
                self.server == server,
                "the plan was made for the cluster at {}, and this one is at {server}{help}",
                self.server
            );
            let is_same =
                self.cluster_uid.zip(cluster_uid(release).await?).is_none_or(|(planned, found)| planned == found);
            ensure!(is_same, "the plan was made for another cluster that had the same address{help}");
            let plan = self.planned.plan(release, plugins).await?;
            if plan.digest == self.digest {
                plan.check_secrets(&self.secrets_digest)?;
            }
            Ok(plan)
        };
        release.redacted(plan.await)
    }
}

impl Plan {
    /// Writes the plan to a file that only its owner can read, whole or not at all.
    pub(crate) async fn save(&self, path: &Path) -> Result<()> {
        let saved = SavedPlan {
            kind: KIND.into(),
            format: FORMAT,
            release: self.release.name.clone(),
            namespace: self.release.namespace.clone(),
            server: self.release.cluster.server().into(),
            cluster_uid: cluster_uid(&self.release).await?,
            digest: self.digest.clone(),
            secrets_digest: self.secrets_digest.clone(),
            planned: Planned::of(self),
        };
        let mut whole = serde_json::to_value(saved)?;
        whole["checksum"] = hash::of(&whole).into();
        let written = files::replace(path, format!("{whole:#}\n").as_bytes(), files::PRIVATE);
        written.with_context(|| format!("cannot write the plan to {}", path.display()))
    }
}

async fn cluster_uid(release: &Release) -> Result<Option<String>> {
    match release.view().get(&ObjectId::new("Namespace", None, "kube-system"), None).await {
        Err(error) if error.is::<Forbidden>() => Ok(None),
        live => Ok(live?.map(|live| live.uid().into())),
    }
}
