//! Plans the releases of a stack. One that needs another is planned after it, and counts on what that will write.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;

use super::schedule::{self, Outcome};
use super::{Member, Target, claims};
use crate::cluster::{Cluster, Resource};
use crate::error::{Error, ErrorKind};
use crate::input::{Destination, Input, Loaded};
use crate::manifest::{ObjectId, hash};
use crate::pipeline::Pipeline;
use crate::release::{Action, Foreseen, Plan, PlanOptions, Release, StepSources};
use crate::report::Reporter;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Apply,
    /// Plan an apply, only to show the plan.
    Preview,
    Delete,
    /// Drop each record, and keep the objects.
    Orphan,
}

/// One release of one target.
#[derive(Clone)]
pub struct Job {
    pub target: String,
    /// How messages name it.
    pub label: String,
    pub release: Release,
    goal: Goal,
    pub input: Input,
    options: PlanOptions,
    pipelines: Arc<Pipelines>,
}

/// A job, and what has come of planning it.
pub struct Item {
    pub job: Job,
    /// The items of the same target that go first.
    pub waits_for: Vec<usize>,
    /// It is `Ok(None)` for a release that is to be deleted and does not exist.
    pub planned: Outcome<Option<Arc<Planned>>>,
}

pub struct Planned {
    pub plan: Plan,
    loaded: Option<Loaded>,
}

/// Releases that have the same plugin directories share their pipeline.
#[derive(Default)]
struct Pipelines(Mutex<HashMap<Vec<PathBuf>, Arc<OnceCell<Pipeline>>>>);

impl Item {
    pub fn plan(&self) -> Option<&Plan> {
        Some(&self.planned.as_ref()?.as_ref().ok()?.as_ref()?.plan)
    }
}

impl Job {
    async fn plan(self, foreseen: Foreseen) -> Result<Option<Arc<Planned>>> {
        let input = Input { foreseen_crds: foreseen.crds().cloned().map(Arc::new).collect(), ..self.input.clone() };
        let options = PlanOptions { foreseen: Arc::new(foreseen), ..self.options.clone() };
        match self.plan_with(&input, None, &options).await {
            Err(error)
                if matches!(self.goal, Goal::Delete | Goal::Orphan)
                    && Error::of(&error).kind() == ErrorKind::NotFound =>
            {
                Ok(None)
            }
            planned => planned.map(|planned| Some(Arc::new(planned))),
        }
    }

    /// From the cluster as it is now. The objects stay as they were loaded, random values included, unless a chart's
    /// `lookup` would now find something else.
    pub(super) async fn plan_again(&self, earlier: &Planned) -> Result<Planned> {
        let cluster = self.release.cluster();
        cluster.forget_kinds().await;
        let mut loaded = earlier.loaded.clone();
        for lookup in earlier.loaded.iter().flat_map(|loaded| &loaded.charts.lookups) {
            if loaded.is_some() && !lookup.still_holds(&*cluster.reads()).await? {
                loaded = None;
            }
        }
        self.plan_with(&self.input, loaded, &self.options).await
    }

    async fn plan_with(&self, input: &Input, loaded: Option<Loaded>, options: &PlanOptions) -> Result<Planned> {
        let (release, prefetch) = (&self.release, self.release.prefetch());
        let loaded = match (self.goal, loaded) {
            (Goal::Delete, _) => {
                return Ok(Planned { plan: release.plan_delete(&prefetch, options).await?, loaded: None });
            }
            (Goal::Orphan, _) => {
                return Ok(Planned { plan: release.plan_orphan(&prefetch, options).await?, loaded: None });
            }
            (Goal::Apply | Goal::Preview, Some(loaded)) => loaded,
            (Goal::Apply | Goal::Preview, None) => {
                let contents = release.named_input(input).read(Some(&prefetch), release.reporter()).await?;
                let shared = self.pipelines.0.lock().entry(input.plugins.clone()).or_default().clone();
                input.complete(contents, &shared, release.reporter()).await?
            }
        };
        Ok(Planned { plan: release.plan_loaded(&prefetch, loaded.clone(), options).await?, loaded: Some(loaded) })
    }
}

/// Plans the selected releases of a target. `reporter_for` gets each release's label.
pub async fn target(
    target: &Target,
    cluster: &Cluster,
    goal: Goal,
    options: &PlanOptions,
    reporter_for: &(dyn Fn(&str) -> Reporter + Sync),
) -> Result<Vec<Item>> {
    let (members, pipelines): (Vec<&Member>, Arc<Pipelines>) = (target.selected().collect(), Arc::default());
    let namespace_of = |member: &Member| member.namespace.clone().unwrap_or(cluster.default_namespace().into());
    let (mut jobs, mut needs, mut creators) = (Vec::new(), Vec::new(), Vec::new());
    let mut lists = HashMap::new();
    for member in &members {
        let (label, namespace) = (target.label(&member.name), namespace_of(member));
        // Of the releases that would create one Namespace, it is always the first's.
        let wants_it =
            |other: &&Member| (other.create_namespace || options.create_namespace) && namespace_of(other) == namespace;
        let creator = target.members.iter().find(wants_it);
        let create_namespace = match creator {
            Some(creator) if creator.is_selected => creator.name == member.name,
            _ => {
                wants_it(member)
                    && is_missing(cluster, &namespace).await?
                    && members.iter().copied().find(wants_it).is_some_and(|first| first.name == member.name)
            }
        };
        let release = Release::new(cluster, &member.name, &namespace, &reporter_for(&label))
            .map_err(|error| Error::of(&error).within(&label))?;
        let release = match goal {
            Goal::Delete => {
                release.clone().with_step_sources(StepSources::of(&member.input, release.reporter()).await?)
            }
            Goal::Preview => match members.iter().filter(|other| namespace_of(other) == namespace).count() {
                1 => release,
                sharers => {
                    let lists = lists.entry(namespace.clone()).or_insert_with(|| release.lists_to_share(sharers));
                    release.sharing(lists.clone())
                }
            },
            Goal::Apply | Goal::Orphan => release,
        };
        let stays = |other: &&Member| goal == Goal::Delete && !other.is_selected && other.needs.contains(&member.name);
        for other in target.members.iter().filter(stays) {
            release.reporter().warn(format!("the release `{}` needs this one, and is not deleted", other.name));
        }
        let options = PlanOptions { create_namespace, ..options.clone() };
        needs.push((0..members.len()).filter(|other| member.needs.contains(&members[*other].name)).collect::<Vec<_>>());
        creators.push(
            jobs.iter().position(|job: &Job| job.options.create_namespace && job.release.namespace() == namespace),
        );
        jobs.push(Job {
            target: target.name.clone(),
            label,
            release,
            goal,
            input: member.input.clone(),
            options,
            pipelines: pipelines.clone(),
        });
    }
    match goal {
        Goal::Apply | Goal::Preview => to_apply(jobs, needs, &creators, cluster).await,
        Goal::Delete | Goal::Orphan => to_delete(jobs, &needs, &creators).await,
    }
}

/// A Namespace that the user may not read is taken to exist.
async fn is_missing(cluster: &Cluster, namespace: &str) -> Result<bool> {
    match cluster.get(&Resource::standard_cluster_wide("Namespace", "namespaces"), None, namespace).await {
        Err(error) if error.is_forbidden() => Ok(false),
        found => Ok(found?.is_none()),
    }
}

async fn to_apply(
    jobs: Vec<Job>,
    mut waits: Vec<Vec<usize>>,
    creators: &[Option<usize>],
    cluster: &Cluster,
) -> Result<Vec<Item>> {
    let shared: BTreeSet<usize> = creators.iter().flatten().copied().collect();
    for creator in shared {
        if is_missing(cluster, jobs[creator].release.namespace()).await? {
            (0..jobs.len())
                .filter(|index| creators[*index] == Some(creator))
                .for_each(|index| waits[index].push(creator));
        }
    }
    let mut others_crds: Vec<BTreeSet<ObjectId>> = vec![BTreeSet::new(); jobs.len()];
    loop {
        let plan = |index: usize, outcomes: &[Outcome<Option<Arc<Planned>>>]| {
            let earlier = waits[index].iter().filter_map(|other| outcomes[*other].as_ref()?.as_ref().ok()?.as_ref());
            let foreseen = Foreseen {
                others_crds: others_crds[index].clone(),
                ..Foreseen::after(earlier.map(|planned| &planned.plan))
            };
            Some(jobs[index].clone().plan(foreseen))
        };
        let outcomes = schedule::run(&waits, plan).await?;
        let shares = shared_crds(&outcomes);
        if shares.iter().all(|(index, crd, _)| others_crds[*index].contains(crd)) {
            return Ok(items(jobs, waits, outcomes));
        }
        for (index, crd, first) in shares {
            others_crds[index].insert(crd);
            waits[index].push(first);
        }
    }
}

/// Each release that would create a CRD of its chart's `crds/`, with that CRD and an earlier release that creates it too.
fn shared_crds(outcomes: &[Outcome<Option<Arc<Planned>>>]) -> Vec<(usize, ObjectId, usize)> {
    let (mut first_creators, mut shares) = (BTreeMap::new(), Vec::new());
    for (index, outcome) in outcomes.iter().enumerate() {
        let Some(Ok(Some(planned))) = outcome else { continue };
        for change in planned.plan.changes().filter(|change| change.action == Action::Create && change.id.kind.is_crd())
        {
            let first = *first_creators.entry(&change.id).or_insert(index);
            if first != index && planned.loaded.as_ref().is_some_and(|loaded| loaded.charts.crds.contains(&change.id)) {
                shares.push((index, change.id.clone(), first));
            }
        }
    }
    shares
}

/// A release goes after those that need it, and after those in its Namespace.
async fn to_delete(jobs: Vec<Job>, needs: &[Vec<usize>], creators: &[Option<usize>]) -> Result<Vec<Item>> {
    let goes_before = |index: usize| {
        (0..jobs.len()).filter(|other| needs[*other].contains(&index) || creators[*other] == Some(index)).collect()
    };
    let waits = (0..jobs.len()).map(goes_before).collect();
    let outcomes =
        schedule::run(&vec![Vec::new(); jobs.len()], |index, _| Some(jobs[index].clone().plan(Foreseen::default())))
            .await?;
    Ok(items(jobs, waits, outcomes))
}

fn items(jobs: Vec<Job>, waits: Vec<Vec<usize>>, outcomes: Vec<Outcome<Option<Arc<Planned>>>>) -> Vec<Item> {
    jobs.into_iter()
        .zip(waits)
        .zip(outcomes)
        .map(|((job, waits_for), planned)| Item { job, waits_for, planned })
        .collect()
}

/// The plans of all targets, in order.
pub struct StackPlan(pub Vec<Vec<Item>>);

impl StackPlan {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.iter().flatten()
    }

    pub fn needs_write(&self) -> bool {
        self.items().filter_map(Item::plan).any(Plan::needs_write)
    }

    /// `None` unless every release has a plan that no step refuses.
    pub fn digest(&self) -> Option<String> {
        let part = |item: &Item| match item.planned.as_ref()?.as_ref().ok()? {
            Some(planned) if planned.plan.is_rejected() => None,
            planned => Some(json!([
                item.job.target,
                item.job.release.to_string(),
                planned.as_ref().map(|planned| planned.plan.digest())
            ])),
        };
        Some(format!("sha256:{}", hash::of(&self.items().map(part).collect::<Option<_>>()?)))
    }

    /// Fails unless all of it can be applied.
    pub fn check(&self) -> Result<(), Error> {
        let mut by_server: BTreeMap<&str, Vec<&Item>> = BTreeMap::new();
        self.items().for_each(|item| by_server.entry(item.job.release.cluster().server()).or_default().push(item));
        for items in by_server.values() {
            let records: Vec<ObjectId> = items
                .iter()
                .map(|item| ObjectId::new("Release", Some(item.job.release.namespace()), item.job.release.name()))
                .collect();
            let objects = items.iter().flat_map(|item| {
                item.plan().into_iter().flat_map(Plan::claims).map(|id| (item.job.label.as_str(), id))
            });
            claims::check_unique(items.iter().map(|item| item.job.label.as_str()).zip(&records))
                .map_err(|error| error.advise("their targets lead to the same cluster; check each `context`"))?;
            claims::check_unique(objects)?;
        }
        let problem = |item: &Item| match item.planned.as_ref()? {
            Err(error) => Some(error.clone().within(&item.job.label)),
            Ok(_) => Some(Error::of(&item.plan()?.check_unblocked().err()?).within(&item.job.label)),
        };
        let mut problems: Vec<Error> = self.items().filter_map(problem).collect();
        match problems.len() {
            0 => Ok(()),
            1 => Err(problems.remove(0)),
            count => Err(problems.into_iter().fold(
                Error::new(ErrorKind::Blocked, format!("{count} releases cannot be applied, and nothing was written")),
                Error::followed_by,
            )),
        }
    }
}
