//! Asks for the rights that no dry run has shown the user to have.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};

use super::change::Action;
use super::decide::{Check, Mode, Write};
use crate::cluster::{Resource, lease};
use crate::release::{Release, concurrently, store};

impl Release {
    /// Blocks the unchecked writes that RBAC would refuse.
    pub(in crate::release) async fn check_write_rights(&self, writes: &mut [Write]) -> Result<()> {
        let mut groups: HashMap<(&str, Resource, Option<String>), Vec<usize>> = HashMap::new();
        for (index, write) in writes.iter().enumerate() {
            let (Check::After(_), Some(resource)) = (&write.check, &write.draft.resource) else { continue };
            let verbs: &[&str] =
                if matches!(write.mode, Mode::Create | Mode::Recreate) { &["create", "patch"] } else { &["patch"] };
            for verb in verbs {
                groups.entry((verb, resource.clone(), write.change.id.namespace.clone())).or_default().push(index);
            }
        }
        let named: &[Write] = writes;
        let ask = async |((verb, resource, namespace), indices): ((&str, Resource, Option<String>), Vec<usize>)| {
            let mut refused = Vec::new();
            if !self.cluster.can(verb, &resource, namespace.as_deref(), None).await? {
                for index in indices {
                    if !self
                        .cluster
                        .can(verb, &resource, namespace.as_deref(), Some(named[index].change.id.name()))
                        .await?
                    {
                        refused.push((
                            index,
                            format!(
                                "you may not {verb} {}\n help: ask for that right, or leave the object out",
                                resource.plural
                            ),
                        ));
                    }
                }
            }
            Ok(refused)
        };
        let refused = concurrently(groups.into_iter().map(ask)).await.context("cannot check your rights")?;
        for (index, reason) in refused.into_iter().flatten() {
            if writes[index].change.action != Action::Blocked {
                writes[index].change.block(reason);
            }
        }
        Ok(())
    }

    /// Checks that the user can keep the record and hold the Lease.
    pub(in crate::release) async fn check_record_rights(&self) -> Result<()> {
        let name = self.record_name();
        let ask = async |(resource, verb): (Resource, &str)| {
            let name = (verb != "create").then_some(name.as_str());
            let is_allowed = self
                .cluster
                .can(verb, &resource, Some(&self.namespace), name)
                .await
                .context("cannot check your rights")?;
            ensure!(
                is_allowed,
                "you may not {verb} {} in namespace `{}`\n help: a release keeps its record in Secrets and its lock in a Lease; the `edit` role allows both",
                resource.plural,
                self.namespace
            );
            Ok(())
        };
        let needed = [store::secrets(), lease::leases()]
            .into_iter()
            .flat_map(|resource| ["create", "update", "delete"].map(|verb| (resource.clone(), verb)));
        concurrently(needed.map(ask)).await.map(drop)
    }
}
