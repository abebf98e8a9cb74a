//! The targets that come from the record: a rollback, a delete, and the latest revision again.

use std::collections::HashSet;

use anyhow::{Result, bail};
use serde_json::Value;

use super::options::{Intent, PlanOptions};
use super::prefetch::Prefetch;
use super::target::{Stored, Target};
use crate::error::{Error, ErrorKind};
use crate::manifest::ObjectId;
use crate::pipeline::{Phase, PluginBytes};
use crate::release::client::Client;
use crate::release::id::ReleaseId;
use crate::release::salvage;
use crate::release::store::record::{Operation, Recipe, Record, Revision};
use crate::release::store::{self, parts};

/// Its steps run again in these `roles`.
pub async fn revision(
    client: &Client,
    record: &Record,
    revision: &Revision,
    intent: Intent,
    roles: &[Phase],
    options: &PlanOptions,
) -> Result<Target> {
    let (objects, origin) = (store::objects_of(client, revision).await?, format!("revision {}", revision.number));
    let mut recipe = revision.recipe.clone();
    recipe.take_checks_of(&record.latest().unwrap_or(revision).recipe);
    let stored = Stored { objects, recipe, origin: &origin, roles, plugins: PluginBytes::new() };
    let mut target = Target::restore(stored, intent, options, client).await.map_err(|error| {
        let advice = format!("run {}", client.release.repair_command());
        if parts::is_unreadable(&error) { Error::of(&error).advise(advice).into() } else { error }
    })?;
    if matches!(intent, Intent::Rollback(_)) {
        Box::pin(target.catch_up_with_platform(client)).await?;
    }
    Ok(target)
}

/// The target of a delete has only hooks, so that every member is pruned and the delete hooks run.
pub async fn deletion(prefetch: &Prefetch, intent: Intent, options: &PlanOptions) -> Result<Target> {
    let (client, found) = (prefetch.client(), prefetch.record_for(intent).await?);
    if !found.exists() {
        check_remains(client, intent).await?;
    }
    if found.damage.as_ref().is_some_and(|damage| !damage.is_readable) {
        client.reporter.warn("the record is damaged, so the plan cannot list the objects; they all stay");
    }
    let record = &found.record;
    let deployed = record.last_success().or(record.latest());
    let objects = match deployed {
        Some(revision) if intent == Intent::Delete => objects_for_hooks(client, revision).await?,
        _ => Vec::new(),
    };
    let mut recipe = Recipe::default();
    if let Some(Recipe { platform, added_by_platform, .. }) = deployed.map(|revision| revision.recipe.clone()) {
        (recipe.platform, recipe.added_by_platform) = (platform, added_by_platform);
    }
    // Dropping the record deletes nothing, and is the way out of a record whose steps cannot be had.
    let roles: &[Phase] = if intent == Intent::Delete { &[Phase::Review] } else { &[] };
    if let Some(latest) = record.latest() {
        recipe.take_checks_of(&latest.recipe);
        recipe.stored_steps.retain(|step| roles.contains(&step.role));
    }
    let stored = Stored { objects, recipe, origin: "the release's record", roles, plugins: PluginBytes::new() };
    let mut target = Target::restore(stored, intent, options, client).await?;
    let set = &mut target.rendered.set;
    // A hook that shares its name with an ordinary object stands for that object, and goes with it.
    let ordinary: HashSet<ObjectId> =
        set.objects().filter(|object| !object.is_hook()).map(|object| object.id.clone()).collect();
    set.entries.retain(|entry| !ordinary.contains(&entry.object.id));
    Box::pin(target.catch_up_with_platform(client)).await?;
    Ok(target)
}

/// With no head, a delete still clears up after a run that was killed before it wrote one, or after it deleted one.
async fn check_remains(client: &Client, intent: Intent) -> Result<()> {
    let release = &client.release;
    match salvage::lost_record(client).await? {
        Some(lost) if intent == Intent::Delete => {
            let advice = format!(
                "run {} first; `--orphan` drops the rest of the record, and keeps the objects",
                release.repair_command()
            );
            bail!(parts::unreadable(lost.describe(release, |_| false)).advise(advice))
        }
        Some(lost) => client.reporter.warn(lost.describe(release, |_| false)),
        None if parts::any_exists(client).await? || client.has_lease().await? => {
            client.reporter.note(format!("release {release} has no record, only what an unfinished run left behind"))
        }
        None => bail!(store::no_such_release(release)),
    }
    Ok(())
}

/// A delete hook may be what takes the last backup, so none is passed over unless the user has been told.
async fn objects_for_hooks(client: &Client, revision: &Revision) -> Result<Vec<Value>> {
    match store::objects_of(client, revision).await {
        Err(error) if parts::is_unreadable(&error) && revision.has_delete_hooks == Some(false) => {
            client
                .reporter
                .warn(format!("{}; it has no delete hooks, so the delete can go on", Error::of(&error).message()));
            Ok(Vec::new())
        }
        Err(error) if parts::is_unreadable(&error) => bail!(Error::of(&error).advise(format!(
            "to run its delete hooks, first apply its input again; to go on without them, first run {}",
            client.release.repair_command()
        ))),
        objects => objects,
    }
}

/// A record has no revision only if a delete was killed at its very end.
pub fn latest<'a>(release: &ReleaseId, record: &'a Record) -> Result<&'a Revision, Error> {
    record.latest().ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("release {release} was being deleted"))
            .advise("run `weft delete` again")
    })
}

/// Refuses a revision that a repair read from the cluster, for a rollback that has not named it.
pub fn check_is_whole(revision: &Revision) -> Result<(), Error> {
    if !revision.recipe.is_partial {
        return Ok(());
    }
    let problem = format!("a repair read revision {} from the cluster, so it may lack fields", revision.number);
    Err(Error::new(ErrorKind::Blocked, problem)
        .advise("apply its input again, or give `weft rollback` its number and read the plan"))
}

/// The revision with this number; by default, the last success before the latest revision.
pub fn to_roll_back_to<'a>(
    release: &ReleaseId,
    record: &'a Record,
    number: Option<u32>,
) -> Result<&'a Revision, Error> {
    let mut revisions = record.revisions.iter();
    let (found, missing) = match number {
        Some(number) => (
            revisions.find(|revision| revision.number == number && revision.operation != Operation::Delete),
            format!("no revision {number} to roll back to"),
        ),
        None => (
            revisions.rev().skip(1).find(|revision| revision.outcome.is_success()),
            "no earlier revision that succeeded".into(),
        ),
    };
    if let (None, Some(chosen)) = (number, found) {
        check_is_whole(chosen)?;
    }
    let ReleaseId { name, namespace, .. } = release;
    found.ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("release {release} has {missing}"))
            .advise(format!("`weft history {name} -n {namespace}` lists the revisions that are kept"))
    })
}
