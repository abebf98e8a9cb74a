//! Writes one object, and keeps to what was approved when the live one changes meanwhile.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::progress::State;
use super::recheck::{self, Approval, Unplanned};
use super::run::{Part, Run};
use super::{gates, inventory, prune, stateful_set};
use crate::cluster::{self, Applied, ApplyParams, Cluster, Dependents, WriteMode, concurrently};
use crate::error::{ApiError, ObjectContext};
use crate::manifest::ObjectId;
use crate::manifest::fields::Fields;
use crate::release::ownership::managed_fields;
use crate::release::plan::change::Action;
use crate::release::plan::change_set::{DryRun, Write};
use crate::release::plan::decide::{namespace_labels, update};
use crate::release::plan::desired::{DesiredObject, WriteOptions};
use crate::release::plan::fact_finder::FactFinder;
use crate::release::plan::{dry_run, fact_finder, locate, webhook};
use crate::release::wait::goal::{Aim, Goal, Recency};

/// How long the server's caches may take to learn of a prerequisite that has just been written.
const PROPAGATION: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_millis(250);

/// Does what the plan says with an object that is no hook, and notes it as one to wait for.
pub async fn object(run: Run<'_>, write: &Write) -> Result<()> {
    if !write.is_needed() {
        unchanged(run, write);
        return Ok(());
    }
    let desired = match (&write.desired.live, &write.desired.resource) {
        (Some(live), Some(resource)) if write.recreates() => {
            check_replacement(run, write).await?;
            stateful_set::grow_claims(run, write).await?;
            if write.keeps_pods {
                Box::pin(stateful_set::replace(run, write, resource, live)).await?
            } else {
                prune::before_recreating(run, write.id(), resource, live, Dependents::Deleted).await?;
                write.desired.without_live()
            }
        }
        _ => write.desired.clone(),
    };
    let goal = member(run, write, desired, Aim::Ready).await?;
    let outcome = match write.change.action {
        Action::Create => "created",
        Action::Recreate => "recreated",
        Action::Unchanged => "unchanged",
        _ => "updated",
    };
    run.client.reporter.done(write.id(), outcome);
    note_in_place(run, write, Some(goal));
    Ok(())
}

/// Makes the check that the plan could not, so that nothing is deleted for a replacement which cannot be created.
pub async fn check_replacement(run: Run<'_>, write: &Write) -> Result<()> {
    if write.dry_run == DryRun::Passed && !run.plan.target.options.no_dry_run {
        return Ok(());
    }
    let (cluster, id, started) = (&run.client.cluster, write.id(), Instant::now());
    while let Err(error) = dry_run::create_anew(cluster, &write.desired).await {
        if webhook::is_worth_waiting_for(&error, write.desired.object(), &run.plan.target.rendered.set) {
            run.tracker.hold(id, Some(error.to_string()));
        } else if started.elapsed() > PROPAGATION {
            let error = cluster::webhook::explain(cluster, &error).await;
            bail!(
                error
                    .within(format!("cannot recreate {id} ({}), so it is left as it is", write.desired.object().origin))
                    .about(id)
            );
        }
        sleep(RETRY_EVERY).await;
    }
    run.tracker.hold(id, None);
    Ok(())
}

/// An object that needs no write is still waited for, unless it is a Job that is known to have completed.
pub fn unchanged(run: Run<'_>, write: &Write) {
    let id = write.id();
    let has_completed = run.progress.lock().record.members.get(id).is_some_and(|member| member.completed);
    let goal = match (&write.desired.live, &write.desired.resource, has_completed) {
        (Some(live), Some(resource), false) => Some(Goal {
            component: write.change.component.clone(),
            ..Goal::new(id, resource, live.clone(), Aim::Ready)
        }),
        _ => None,
    };
    run.client.reporter.done(id, "unchanged");
    note_in_place(run, write, goal);
}

fn note_in_place(run: Run<'_>, write: &Write, goal: Option<Goal>) {
    gates::open(run, write.id(), goal.as_ref());
    if let Some(goal) = goal.as_ref().filter(|goal| run.waits_for(goal)) {
        run.tracker.expect(goal);
    }
    run.progress.lock().goals.extend(goal);
}

/// Sends an object, and makes the result a member. Returns what to wait for.
pub async fn member(run: Run<'_>, write: &Write, mut desired: DesiredObject, aim: Aim) -> Result<Goal> {
    let id = write.id();
    if write.is_job_with_ttl()
        && let Some(resource) = &desired.resource
    {
        run.tracker.follow(resource, id.namespace()).await;
    }
    let sent = send_with_retries(run, write, &mut desired, WriteMode::Persist).await?;
    let Applied { object, warnings } = sent.context("the server gave no answer")?;
    for warning in warnings.iter().filter(|warning| !write.change.warnings.contains(warning)) {
        run.client.reporter.warn(format!("{id}: {warning}"));
    }
    let member = inventory::written(write, &desired, &object, run.plan.target.recipe.package.as_ref());
    let resource = locate::served(&run.client.cluster, &desired).await?;
    run.progress.announce(|state| {
        state.in_place.insert(member.uid.clone(), id.clone());
        state.record.members.insert(id.clone(), member);
        state.done.insert(id.clone());
    });
    let recency = if desired.live.is_none() { Recency::Created } else { Recency::Updated };
    Ok(Goal { recency, component: write.change.component.clone(), ..Goal::new(id, &resource, Arc::new(object), aim) })
}

/// Sets or withdraws the release's labels on other people's Namespaces.
pub async fn namespace_labels(run: Run<'_>) -> Result<()> {
    for labelling in &run.plan.changes.labellings {
        let id = &labelling.change.id;
        if labelling.needs_write {
            fact_finder::apply_labels(run.client, &namespace_labels::body(labelling), WriteMode::Persist)
                .await
                .cannot("label", id)?;
        }
        if labelling.labels.is_empty() {
            run.progress.lock().record.labelled_namespaces.remove(id.name());
        }
        run.client.reporter.done(id, if labelling.change.action == Action::Update { "updated" } else { "unchanged" });
    }
    Ok(())
}

pub fn has_its_prerequisites(write: &Write, state: &State) -> bool {
    write.prerequisites().iter().all(|id| state.done.contains(id))
}

/// Waits for what these objects need from other components, whether or not `dependsOn` says so.
pub async fn until_others_have_written(run: Run<'_>, writes: &[&Write], part: Part<'_>) -> Result<()> {
    let prerequisites: HashSet<&ObjectId> = writes.iter().flat_map(|write| write.prerequisites()).collect();
    let others = run.plan.changes.writes.iter().filter(|other| !part.has(other.change.component.as_ref()));
    let needed: Vec<&ObjectId> = others.map(Write::id).filter(|id| prerequisites.contains(id)).collect();
    run.progress.until(|state| needed.iter().all(|id| state.done.contains(id))).await
}

/// Makes each deferred dry run whose prerequisites have now been written, so that a wrong object fails early.
pub async fn deferred_dry_runs(run: Run<'_>) -> Result<()> {
    let is_due = |write: &&Write| {
        let is_deferred =
            matches!(write.dry_run, DryRun::Deferred(_)) && !write.recreates() && write.desired.resource.is_some();
        is_deferred && {
            let mut state = run.progress.lock();
            has_its_prerequisites(write, &state)
                && !state.done.contains(write.id())
                && state.dry_run.insert(write.id().clone())
        }
    };
    let check = async |write: &Write| {
        send_with_retries(run, write, &mut write.desired.clone(), WriteMode::DryRun).await.map(drop)
    };
    concurrently(run.plan.changes.writes.iter().filter(is_due).map(check)).await.map(drop)
}

/// `None` is a dry run that has to wait for the release's own webhook.
async fn send_with_retries(
    run: Run<'_>,
    write: &Write,
    desired: &mut DesiredObject,
    mode: WriteMode,
) -> Result<Option<Applied>> {
    let (cluster, target, id) = (&run.client.cluster, &run.plan.target, write.id());
    let (options, started) = (write.options.unwrap_or_default(), Instant::now());
    let mut is_checked =
        desired.live.is_none() || write.recreates() || write.dry_run == DryRun::Passed && !target.options.no_dry_run;
    loop {
        let answer = match mode {
            WriteMode::Persist if is_checked => send(cluster, desired, options).await,
            WriteMode::Persist => match check_update(run, write, desired).await? {
                Ok(Applied { warnings, .. }) => {
                    send(cluster, desired, options).await.map(|applied| Applied { warnings, ..applied })
                }
                refused => refused,
            },
            WriteMode::DryRun => check_update(run, write, desired).await?,
        };
        let error = match answer {
            Ok(applied) => {
                run.tracker.hold(id, None);
                return Ok(Some(applied));
            }
            Err(error) => error,
        };
        // A quota goes on counting the object that a recreate has deleted, until its controller has caught up.
        let is_temporary = write.recreates() && error.exceeded_quota().is_some()
            || desired.resource.is_none() && error.is_transient()
            || webhook::is_worth_waiting_for(&error, desired.object(), &target.rendered.set);
        let may_lag = matches!(write.dry_run, DryRun::Deferred(_)) && error.dead_webhook().is_none();
        if error.is_conflict() {
            sleep(started.elapsed().min(RETRY_EVERY).mul_f64(fastrand::f64())).await;
            *desired = locate::refresh(run.client, target, desired.clone()).await?;
            recheck::check_write(write, desired, approval(run, id))?;
            // A second patch would take the defaults that the first brought for fields of Weft's, and drop them.
            if recheck::has_been_patched(write, desired) {
                (desired.pre_patch, is_checked) = (None, true);
            }
            if started.elapsed() > PROPAGATION {
                run.tracker.hold(id, Some(error.to_string()));
            }
        } else if is_temporary && mode == WriteMode::DryRun {
            return Ok(None);
        } else if is_temporary {
            run.tracker.hold(id, Some(error.to_string()));
            sleep(2 * RETRY_EVERY).await;
        } else if may_lag && started.elapsed() < PROPAGATION {
            sleep(RETRY_EVERY).await;
        } else {
            let error = cluster::webhook::explain(cluster, &error).await;
            bail!(error.within(format!("cannot apply {id} ({})", desired.object().origin)).about(id));
        }
    }
}

/// Makes the dry runs that the plan could not, and gives `desired` the patch that they call for.
async fn check_update(run: Run<'_>, write: &Write, desired: &mut DesiredObject) -> Result<Result<Applied, ApiError>> {
    let Some(live) = desired.live.clone() else { return Ok(dry_run::apply(&run.client.cluster, desired).await) };
    let (id, options) = (write.id(), write.options.unwrap_or_default());
    let (asked, has_new_manifest) = (desired.clone(), write.has_new_manifest(&run.plan.stored.record));
    let facts = FactFinder::knowing(run.client, run.progress.earlier_manifests.clone());
    let decided = facts.decide(|facts| {
        let update = update::decide(&asked, &live, options, has_new_manifest, facts)?;
        Ok(recheck::check_unplanned(update, run.options.unattended))
    });
    match decided.await {
        Ok(Ok(Unplanned::Accepted(result, pre_patch))) => {
            desired.pre_patch = pre_patch;
            Ok(Ok(result))
        }
        Ok(Ok(Unplanned::Refused(refusal))) => Ok(Err(refusal)),
        Ok(Err(error)) => Err(error).cannot("apply", id),
        Err(failure) => failure.downcast().map(Err),
    }
}

fn approval<'a>(run: Run<'a>, id: &ObjectId) -> Approval<'a> {
    let namespace = id.namespace().map(|name| ObjectId::new("Namespace", None, name));
    Approval {
        release: &run.client.release,
        unattended: run.options.unattended,
        creates_namespace: namespace.is_some_and(|namespace| run.progress.new_namespaces.contains(&namespace)),
    }
}

/// Applies the body, after any patch that it needs. It is a conflict if the live object has changed since it was read.
async fn send(cluster: &Cluster, desired: &DesiredObject, options: WriteOptions) -> Result<Applied, ApiError> {
    let resource = locate::served(cluster, desired).await?;
    let set_managers = |managed: Value| json!({"metadata": {"managedFields": managed}});
    let mut live = desired.live.as_deref().map(Cow::Borrowed);
    if let Some(live) = &mut live {
        let patch = desired.pre_patch.as_ref().map(|patch| patch.body(desired, live, options));
        if let Some(mut patch) = patch.or_else(|| desired.adopted_fields(options).map(set_managers)) {
            // Only the apply may freeze a Secret or a ConfigMap. Once frozen, it is refused even an empty `data`.
            if patch["immutable"] == true {
                patch.take_key("immutable");
            }
            *live = Cow::Owned(cluster.patch(&resource, live, patch).await?);
        }
    }
    let body = desired.body_expecting(live.as_deref());
    let mut applied = cluster.apply(&resource, &body, ApplyParams::forced(WriteMode::Persist)).await?;
    // Only now, so that a kill never leaves a field of the manifest with no manager.
    if let Some(managed) = managed_fields::without_wefts_patches(&applied.object) {
        applied.object = cluster.patch(&resource, &applied.object, set_managers(managed)).await?;
    }
    Ok(applied)
}
