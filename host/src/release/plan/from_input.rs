//! The target of an apply: the user's input, after the pipeline's ordinary steps.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::options::{HelmTakeover, Intent, PlanOptions};
use super::prefetch::Prefetch;
use super::target::Target;
use super::{from_record, only};
use crate::error::{Error, Forbidden, ObjectContext, Remedy};
use crate::input::Loaded;
use crate::input::package::Installed;
use crate::manifest::fields::Fields;
use crate::manifest::{Object, ObjectId, Origin};
use crate::pipeline::{Pipeline, RunOptions, Step};
use crate::plugin::{Assumptions, LiveState};
use crate::release::id::ReleaseId;
use crate::release::store::record::{Recipe, Record};
use crate::release::{marks, ownership};

pub async fn render(prefetch: &Prefetch, loaded: Loaded, options: &PlanOptions) -> Result<Target> {
    let (client, release) = (prefetch.client(), &prefetch.client().release);
    let version = options.version.clone().or(loaded.version().map(Into::into));
    let Loaded { mut objects, pipeline, mut package, charts } = loaded;
    ensure!(!objects.is_empty(), would_delete_everything("the input holds no objects, so applying it"));
    prefetch.start();
    let stored = prefetch.record().await?;
    let last = stored.record.latest().map(|latest| &latest.recipe);
    if let Some(last) = last {
        check_follows(last, release, &pipeline, package.as_ref(), options)?;
    }
    leave_others_crds(prefetch, &mut objects, &charts.crds, options).await?;
    let is_asked_for = options.create_namespace || last.is_some_and(|last| last.adds_namespace);
    let adds_namespace = (is_asked_for || last.is_none())
        && !objects.iter().any(|object| release.is_own_namespace(&object.id))
        && match namespace_status(prefetch, &stored.record).await? {
            NamespaceStatus::Owned => true,
            NamespaceStatus::NotOwned => is_asked_for,
            NamespaceStatus::Unreadable if is_asked_for => {
                let id = release.own_namespace();
                client.reporter.warn(format!("you may not read {id}, so it is taken to exist and is left alone"));
                false
            }
            NamespaceStatus::Unreadable => false,
        };
    if adds_namespace {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": release.namespace}});
        objects.insert(0, Object::from_origin(namespace, Origin::described("`--create-namespace`"))?);
    }
    let definitions = options.foreseen.crds().cloned().map(Arc::new).collect();
    let run_options = RunOptions {
        assumptions: Arc::new(Assumptions { definitions, ..Assumptions::default() }),
        ..client.run_options(version.as_deref(), prefetch.view())
    };
    let enforced = client.platform.as_ref().map_or(Ok(pipeline.clone()), |platform| platform.after(&pipeline))?;
    let rendered =
        enforced.run_ordinary_steps(objects, adds_namespace.then_some(0), &run_options, &client.reporter).await?;
    let is_input = |object: &Object| !(object.is_hook() || adds_namespace && release.is_own_namespace(&object.id));
    ensure!(
        rendered.set.objects().any(is_input),
        would_delete_everything("nothing but hooks is left after the pipeline, so applying")
    );
    if let Some(package) = &mut package {
        package.note_placement(rendered.set.objects());
    }
    let recipe = Recipe {
        package,
        charts: charts.charts,
        version,
        live_steps: pipeline.live_steps(),
        uses_plugin_directory: pipeline.directory().is_some(),
        adds_namespace,
        stored_steps: pipeline.stored_steps(),
        without: pipeline.without(),
        platform: client.platform.as_ref().map(|platform| platform.hash.clone()),
        added_by_platform: client.platform.iter().flat_map(|platform| platform.additions(&rendered)).collect(),
        ..Recipe::default()
    };
    let needed = recipe.plugins();
    let plugins =
        pipeline.steps().iter().filter(|step| needed.contains(&step.sha256)).filter_map(Step::storable_bytes).collect();
    for step in pipeline.steps().iter().filter(|step| needed.contains(&step.sha256)) {
        let is_new = last.is_none_or(|last| !last.plugins().contains(&step.sha256));
        if let Some(limit) = step.limit_to_storing().filter(|_| is_new) {
            client.reporter.note(format!(
                "step `{}` {limit}, so `status`, `rollback` and `delete` may ask for its directory",
                step.name
            ));
        }
    }
    prefetch.members().await;
    let target = Target {
        intent: Intent::Apply,
        rendered,
        pipeline: enforced,
        recipe,
        plugins,
        options: PlanOptions {
            helm_takeover: charts.is_as_under_helm.map(|is_unchanged| HelmTakeover { is_unchanged }),
            ..options.clone()
        },
        spared: HashSet::new(),
    };
    if options.only.is_empty() {
        return Ok(target);
    }
    let mut selected = only::select(&options.only, &target.rendered.set)?;
    if let Some(failed) = stored.record.latest().filter(|latest| !latest.outcome.is_success()) {
        let number = failed.number;
        let warning =
            format!("revision {number} did not succeed, and `--only` leaves the other objects as it left them");
        client.reporter.warn(warning);
    }
    // Building on a revision that failed would record its objects as a success, for a rollback to return to.
    let last = match stored.record.last_success() {
        Some(success) => {
            Some(from_record::revision(client, &stored.record, success, Intent::Apply, &[], options).await?)
        }
        None => None,
    };
    // A first revision needs its Namespace, whatever else is left out.
    if adds_namespace && last.is_none() {
        selected.insert(release.own_namespace());
    }
    Ok(only::narrow(target, selected, last))
}

/// Helm installs a CRD of `crds/` only if it is missing, so that several releases can share it. One that this release
/// installed stays its own, and is upgraded.
async fn leave_others_crds(
    prefetch: &Prefetch,
    objects: &mut Vec<Object>,
    crds: &HashSet<ObjectId>,
    options: &PlanOptions,
) -> Result<()> {
    if crds.is_empty() {
        return Ok(());
    }
    let (client, stored) = (prefetch.client(), prefetch.record().await?);
    let mut others: BTreeSet<&ObjectId> = crds.iter().filter(|id| options.foreseen.others_crds.contains(id)).collect();
    prefetch.view().prefetch(crds.iter().map(|id| (id.clone(), "v1".into())).collect()).await?;
    for id in crds {
        let live = prefetch.view().get(id, Some("v1")).await.cannot("read", id)?;
        let may_adopt = |live: &Value| options.adopt && live.label(marks::PART_OF).is_none();
        if live.is_some_and(|live| !ownership::owns(&client.release, &stored.record, id, &live) && !may_adopt(&live)) {
            others.insert(id);
        }
    }
    if !others.is_empty() {
        let names: Vec<&str> = others.iter().map(|id| id.name()).collect();
        client.reporter.note(format!(
            "these CRDs of `crds/` are not this release's, so it leaves them as they are, as Helm does: {}",
            names.join(", ")
        ));
    }
    objects.retain(|object| !others.contains(&object.id));
    Ok(())
}

fn would_delete_everything(cause: &str) -> Error {
    Error::invalid(format!("{cause} would delete everything"))
        .advise("check the path, and that any command which produces the input has succeeded")
}

/// Refuses an input that drops the `last` revision's plugins by accident, or changes one of its immutable values.
fn check_follows(
    last: &Recipe,
    release: &ReleaseId,
    pipeline: &Pipeline,
    package: Option<&Installed>,
    options: &PlanOptions,
) -> Result<()> {
    if last.uses_plugin_directory && pipeline.directory().is_none() && !options.no_plugins {
        let problem = format!(
            "the last revision of {release} was made with a plugin directory, and this would undo what its plugins did"
        );
        bail!(Error::invalid(problem).with_remedy(Remedy::GivePlugins));
    }
    // The loader has checked this too, but when a stale plan is made again, the record is newer than the one it saw.
    if let Some((last, new)) = last.package.as_ref().zip(package)
        && let Some(objection) = new.settings.iter().find_map(|(key, setting)| last.objection(key, setting))
    {
        bail!(Error::invalid(objection));
    }
    Ok(())
}

/// How the release stands to the Namespace that holds its record.
enum NamespaceStatus {
    /// It created it, perhaps in a run that was killed before it wrote a record.
    Owned,
    /// It is missing, or someone else's.
    NotOwned,
    Unreadable,
}

async fn namespace_status(prefetch: &Prefetch, record: &Record) -> Result<NamespaceStatus> {
    let release = &prefetch.client().release;
    let id = release.own_namespace();
    match prefetch.view().get(&id, None).await {
        Err(error) if error.is::<Forbidden>() => {
            ensure!(
                !record.members.contains_key(&id) && !record.labelled_namespaces.contains(id.name()),
                Error::of(&error).about(&id).advise(format!("{id} is a part of this release, so you need `get` on it"))
            );
            Ok(NamespaceStatus::Unreadable)
        }
        live => Ok(match live? {
            Some(live) if ownership::owns(release, record, &id, &live) => NamespaceStatus::Owned,
            _ => NamespaceStatus::NotOwned,
        }),
    }
}
