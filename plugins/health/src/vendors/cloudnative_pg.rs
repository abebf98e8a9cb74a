//! CloudNativePG.

use super::Rule;
use crate::resource::{Resource, number};
use crate::{Check, conventions, fail, wait};

const HEALTHY: &str = "Cluster in healthy state";
/// With `primaryUpdateStrategy: supervised`, the cluster serves and only a person switches the primary over.
const SUPERVISED: &str = "Waiting for user action";
const UNRECOVERABLE: &str = "Cluster is unrecoverable and needs manual intervention";
const INVALID: &str = "Invalid cluster definition";

pub fn rule(resource: &Resource) -> Option<Rule> {
    match resource.kind {
        "Cluster" if is_switched_off(resource) => Some(Rule::NothingToWaitFor),
        "Cluster" => Some(Rule::GetsStatus(cluster)),
        "Backup" => Some(Rule::GetsStatus(backup)),
        "Database" | "Publication" | "Subscription" => Some(Rule::GetsStatus(applied)),
        "Pooler" => Some(Rule::MayGetStatus(conventions::check)),
        "ScheduledBackup" | "ImageCatalog" | "ClusterImageCatalog" => Some(Rule::NothingToWaitFor),
        _ => None,
    }
}

fn is_switched_off(cluster: &Resource) -> bool {
    cluster.annotation("cnpg.io/hibernation") == Some("on")
        || cluster.annotation("cnpg.io/reconciliationLoop") == Some("disabled")
        || cluster.annotation("cnpg.io/fencedInstances").is_some_and(|names| names.contains('"'))
}

fn cluster(cluster: &Resource) -> Check {
    match cluster.phase() {
        // The phase names no generation, so after an edit it may be about the very spec that the edit mends.
        UNRECOVERABLE | INVALID if cluster.generation.is_none_or(|generation| generation == 1) => {
            return fail(cluster.describe("phase"));
        }
        SUPERVISED => return Ok(()),
        _ => cluster.require_phase(&[HEALTHY])?,
    }
    cluster.conditions.require_if_present(&["Ready"])?;
    let ready = number(&cluster.status["readyInstances"]).unwrap_or(0);
    match number(&cluster.spec["instances"]) {
        Some(wanted) if ready < wanted => wait(format!("readyInstances is {ready} of {wanted}")),
        _ => Ok(()),
    }
}

fn backup(backup: &Resource) -> Check {
    match backup.phase() {
        "failed" | "invalid backup definition" => fail(backup.describe("phase")),
        _ => backup.require_phase(&["completed"]),
    }
}

fn applied(resource: &Resource) -> Check {
    if resource.status["applied"] == true { Ok(()) } else { wait(resource.describe("applied")) }
}
