//! A person's side of a manual approval.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::status::{Stage, Status, Summary};
use crate::cluster::{Cluster, Resource};
use crate::error::{Error, ErrorKind};
use crate::manifest::check_dns_label;
use crate::manifest::fields::Fields;
use crate::release::PendingPlanStore;
use crate::report::Reporter;

/// How long the controller may take to plan a Release that has just been changed.
const TIME_TO_PLAN: Duration = Duration::from_secs(30);
const POLL_EVERY: Duration = Duration::from_millis(200);

/// A Release resource, and the plan that it waits with.
pub struct Proposal {
    resource: Value,
    pub plan: Summary,
}

impl Proposal {
    pub async fn read(cluster: &Cluster, namespace: &str, name: &str, reporter: &Reporter) -> Result<Self> {
        check_dns_label("namespace", namespace, 63)?;
        let started = Instant::now();
        let (resource, status) = loop {
            let resource = read(cluster, namespace, name).await?;
            let status: Status = serde_json::from_value(resource["status"].clone()).unwrap_or_default();
            if status.observed_generation == resource["metadata"]["generation"].count() {
                break (resource, status);
            }
            ensure!(
                started.elapsed() < TIME_TO_PLAN,
                Error::new(
                    ErrorKind::TimedOut,
                    format!("no controller has planned Release {namespace}/{name} as it now is")
                )
                .advise("check that one runs")
            );
            sleep(POLL_EVERY).await;
        };
        let Some(mut plan) = status.plan.clone().filter(|plan| !plan.digest.is_empty()) else {
            let state = status.condition(Stage::Ready).map(|ready| format!("\n{}: {}", ready.reason, ready.message));
            bail!("Release {namespace}/{name} has no plan that waits for approval{}", state.unwrap_or_default());
        };
        if resource["spec"]["suspend"] == true {
            reporter.warn("the Release is suspended, so nothing is applied until `suspend` is removed");
        }
        if plan.truncated {
            match (PendingPlanStore { cluster, resource: &resource }).read().await {
                Ok(Some(pending)) if pending.digest == plan.digest => plan.diff = pending.text,
                _ => reporter
                    .warn("a part of the plan is left out; seeing all of it takes the right to list Secrets here"),
            }
        }
        Ok(Self { resource, plan })
    }

    /// Refuses if another plan has taken its place meanwhile.
    pub async fn approve(&self, cluster: &Cluster) -> Result<()> {
        let (namespace, name) = (self.resource["metadata"]["namespace"].text(), self.resource.name());
        loop {
            let current = read(cluster, namespace, name).await?;
            ensure!(
                current["status"]["plan"]["digest"] == self.plan.digest,
                Error::new(ErrorKind::Conflict, "the plan has changed, and is not approved")
                    .advise("review the new one")
            );
            match cluster
                .patch(&Resource::releases(), &current, json!({"spec": {"approvedPlan": self.plan.digest}}))
                .await
            {
                Err(error) if error.is_conflict() => {}
                answer => {
                    return answer.map(drop).with_context(|| format!("cannot approve Release {namespace}/{name}"));
                }
            }
        }
    }
}

async fn read(cluster: &Cluster, namespace: &str, name: &str) -> Result<Value> {
    match cluster.get(&Resource::releases(), Some(namespace), name).await {
        Err(error) if error.code == 404 => {
            bail!(
                Error::new(ErrorKind::NotFound, "the cluster has no Release resources")
                    .advise("`weft controller manifests` prints their CRD")
            )
        }
        found => found.with_context(|| format!("cannot read Release {namespace}/{name}"))?.ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no Release `{name}` in namespace `{namespace}`"))
                .advise("`kubectl get releases -A` lists them")
                .into()
        }),
    }
}
