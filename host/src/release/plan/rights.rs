//! Asks for the rights that no dry run has shown the user to have.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::change::Action;
use super::change_set::{DryRun, Write};
use crate::cluster::{Cluster, Resource, concurrently};
use crate::error::{Error, ErrorKind};

/// A verb on a resource in a namespace.
type Right<'a> = (&'static str, &'a Resource, Option<&'a str>);

/// Blocks the writes whose dry run is deferred, and that RBAC would refuse.
pub async fn block_forbidden_writes(cluster: &Cluster, writes: &mut [Write]) -> Result<()> {
    let mut needs: HashMap<Right<'_>, Vec<(usize, &str)>> = HashMap::new();
    for (index, write) in writes.iter().enumerate() {
        let (DryRun::Deferred(_), Some(resource)) = (&write.dry_run, &write.desired.resource) else { continue };
        let verbs: &[&str] = if write.creates() || write.recreates() { &["create", "patch"] } else { &["patch"] };
        for verb in verbs {
            needs.entry((verb, resource, write.id().namespace())).or_default().push((index, write.id().name()));
        }
    }
    let questions: Vec<_> = needs.into_iter().map(|(right, objects)| refused(cluster, right, objects)).collect();
    for (index, error) in concurrently(questions).await.context("cannot check your rights")?.into_iter().flatten() {
        if writes[index].change.action != Action::Blocked {
            writes[index].change.block(error);
        }
    }
    Ok(())
}

/// Of these objects, each a number and a name, those for which the user lacks the right.
async fn refused(
    cluster: &Cluster,
    (verb, resource, namespace): Right<'_>,
    objects: Vec<(usize, &str)>,
) -> Result<Vec<(usize, Error)>> {
    let mut refused = Vec::new();
    // Most users have a right for every name, which takes one question.
    if !cluster.can(verb, resource, namespace, None).await? {
        for (index, name) in objects {
            if !cluster.can(verb, resource, namespace, Some(name)).await? {
                let error = Error::new(ErrorKind::Forbidden, format!("you may not {verb} {}", resource.plural));
                refused.push((index, error.advise("ask for that right, or leave the object out")));
            }
        }
    }
    Ok(refused)
}
