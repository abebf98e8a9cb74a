//! What a release is to become: the user's input, an earlier revision, or nothing.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::prefetch::{Members, Survey};
use crate::cluster::View;
use crate::error::{Error, ErrorKind, Forbidden, Remedy};
use crate::input::package::Installed;
use crate::manifest::{Object, ObjectId, Origin, hash};
use crate::pipeline::{Live, Pipeline, Rendered, RunOptions};
use crate::plugin::{Entry, LiveState, Set};
use crate::release::ownership::marks;
use crate::release::store::record::{Operation, Recipe, Record, Revision};
use crate::release::{Plan, Release};

/// What a plan may do. By default it takes nothing over and deletes no data.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The version of the release, for the `weft.dev/version` label.
    #[serde(skip)]
    pub version: Option<String>,
    /// Creates the release's namespace if it does not exist.
    #[serde(skip)]
    pub create_namespace: bool,
    /// Takes over objects that exist and are not this release's.
    pub adopt: bool,
    /// Deletes and creates again the objects that cannot be updated.
    pub recreate: bool,
    /// Allows deleting what holds data.
    pub delete_data: bool,
    /// Confirms that the pipeline has no plugin directory, although the last revision had one.
    #[serde(skip)]
    pub no_plugins: bool,
    /// Works out changes without the server, which needs only read rights and is approximate.
    #[serde(skip)]
    pub no_dry_run: bool,
    /// The package that the objects came from.
    #[serde(skip)]
    pub(crate) package: Option<Installed>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Apply,
    Rollback(u32),
    Delete,
    /// Drop the record, and leave the objects.
    Orphan,
}

/// How a plan stands to the release's revisions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Course {
    /// It makes a new one.
    New,
    /// It finishes the latest.
    Resume,
    /// It puts back what the latest wrote, with no hook and no deletion.
    Repair,
}

pub struct Target {
    pub intent: Intent,
    pub course: Course,
    /// The objects before the live steps.
    pub shaped: Rendered,
    pub pipeline: Pipeline,
    pub recipe: Recipe,
    pub options: PlanOptions,
    /// Members that are never pruned.
    pub spared: HashSet<ObjectId>,
}

impl Target {
    /// A target whose objects were shaped by an earlier run. `plugins` holds any live steps that were not built in.
    pub async fn restore(
        release: &Release,
        intent: Intent,
        (objects, origin): (Vec<Value>, &str),
        recipe: Recipe,
        plugins: Option<&Path>,
        options: &PlanOptions,
    ) -> Result<Self> {
        objects.iter().for_each(|object| release.reporter.learn_secrets(object));
        recipe.package.iter().for_each(|package| package.learn_secrets(&release.reporter));
        let is_placed = recipe.package.as_ref().is_none_or(|package| package.placed_count() == objects.len());
        ensure!(is_placed, "{origin} is damaged: its components do not add up to its objects");
        let mut components = recipe.package.iter().flat_map(Installed::placed).collect::<Vec<_>>().into_iter();
        let entry = |value| {
            let object = Object::from_origin(value, Origin::described(origin))?;
            Ok(Arc::new(Entry::new(Object { component: components.next().flatten(), ..object })))
        };
        let mut set = Set { entries: objects.into_iter().map(entry).collect::<Result<_>>()?, ..Set::default() };
        for entry in &set.entries {
            set.scopes.insert(entry.object.id.kind.clone(), entry.object.id.namespace.is_some());
        }
        let pipeline = Pipeline::of_live_steps(&recipe.live_steps, plugins, &release.reporter).await?;
        let shaped = Rendered { set, steps: Vec::new() };
        Ok(Self {
            intent,
            course: Course::New,
            shaped,
            pipeline,
            recipe,
            options: options.clone(),
            spared: HashSet::new(),
        })
    }

    pub fn values(&self) -> Vec<&Value> {
        self.shaped.set.objects().map(Object::value).collect()
    }

    /// A hash of all that a revision needs to be applied again.
    pub fn content(&self) -> String {
        let mut objects: Vec<String> = self.values().into_iter().map(hash::short).collect();
        objects.sort_unstable();
        let Recipe { version, live_steps, uses_plugin_directory, adds_namespace, package, steps: _ } = &self.recipe;
        hash::short(&json!([objects, version, live_steps, uses_plugin_directory, adds_namespace, package]))
    }
}

impl Release {
    /// Runs the pipeline on the objects, and works out what applying them would do. It writes nothing.
    pub async fn plan(&self, objects: Vec<Object>, pipeline: &Pipeline, options: &PlanOptions) -> Result<Plan> {
        self.plan_with(None, objects, pipeline, options).await
    }

    /// `survey` is one that was begun while the input was being read.
    pub(crate) async fn plan_with(
        &self,
        survey: Option<Survey>,
        objects: Vec<Object>,
        pipeline: &Pipeline,
        options: &PlanOptions,
    ) -> Result<Plan> {
        self.redacted(self.plan_input(survey.unwrap_or_else(|| self.survey()), objects, pipeline, options).await)
    }

    async fn plan_input(
        &self,
        survey: Survey,
        mut objects: Vec<Object>,
        pipeline: &Pipeline,
        options: &PlanOptions,
    ) -> Result<Plan> {
        let help = format!("\n help: to remove the release, run `weft delete {} -n {}`", self.name, self.namespace);
        ensure!(!objects.is_empty(), "the input holds no objects, so applying it would delete everything{help}");
        let (stored, Members { view, reading }) = survey.record().await?;
        let last = stored.record.latest().map(|latest| &latest.recipe);
        if last.is_some_and(|last| last.uses_plugin_directory) && pipeline.directory().is_none() && !options.no_plugins
        {
            bail!(
                Error::invalid(format!("the last revision of {self} was made with a plugin directory, and this would undo what its plugins did")).with_remedy(Remedy::GivePlugins));
        }
        // The package was resolved against a record that another writer may have moved on since.
        if let Some((last, new)) = last.and_then(|last| last.package.as_ref()).zip(options.package.as_ref())
            && let Some(objection) = new.settings.iter().find_map(|(key, setting)| last.objection(key, setting))
        {
            bail!("{objection}");
        }
        let is_asked_for = options.create_namespace || last.is_some_and(|last| last.adds_namespace);
        let adds_namespace = (is_asked_for || last.is_none())
            && !objects.iter().any(|object| self.is_own_namespace(&object.id))
            && self.takes_namespace(&view, &stored.record, is_asked_for).await?;
        if adds_namespace {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
            objects.insert(0, Object::from_origin(namespace, Origin::described("`--create-namespace`"))?);
        }
        let shaped = pipeline
            .shape(
                objects,
                adds_namespace.then_some(0),
                &self.run_options(options.version.as_deref(), &view),
                &self.reporter,
            )
            .await?;
        let is_input = |object: &Object| !(object.is_hook() || adds_namespace && self.is_own_namespace(&object.id));
        ensure!(
            shaped.set.objects().any(is_input),
            "nothing but hooks is left after the pipeline, so applying would delete everything{help}"
        );
        let mut package = options.package.clone();
        package.iter_mut().for_each(|package| package.note_placement(shaped.set.objects()));
        let recipe = Recipe {
            package,
            version: options.version.clone(),
            steps: Vec::new(),
            live_steps: pipeline.live_steps(),
            uses_plugin_directory: pipeline.directory().is_some(),
            adds_namespace,
        };
        let target = Target {
            intent: Intent::Apply,
            course: Course::New,
            shaped,
            pipeline: pipeline.clone(),
            recipe,
            options: options.clone(),
            spared: HashSet::new(),
        };
        reading.join_all().await;
        self.make_plan(Arc::new(target), stored, view, &self.reporter).await
    }

    /// Whether the release's Namespace joins the set: when asked to, or when a run that left no record created it.
    async fn takes_namespace(&self, view: &View, record: &Record, is_asked_for: bool) -> Result<bool> {
        let id = self.own_namespace();
        match view.get(&id, None).await {
            Err(error)
                if error.is::<Forbidden>()
                    && (record.members.contains_key(&id) || record.labelled_namespaces.contains(id.name())) =>
            {
                bail!("{error}\n help: {id} is a part of this release, so you need `get` on it")
            }
            Err(error) if error.is::<Forbidden>() => {
                if is_asked_for {
                    self.reporter.warn(format!("you may not read {id}, so it is taken to exist and is left alone"));
                }
                Ok(false)
            }
            live => Ok(live?.is_some_and(|live| self.owns(record, &id, &live)) || is_asked_for),
        }
    }

    /// Plans a return to a revision; by default, to the last success before the latest one.
    pub(crate) async fn plan_rollback(
        &self,
        number: Option<u32>,
        plugins: Option<&Path>,
        options: &PlanOptions,
    ) -> Result<Plan> {
        let plan = async {
            let stored = self.load_existing().await?;
            let revisions = &stored.record.revisions;
            let help = format!(
                "\n help: `weft history {} -n {}` lists the revisions that are kept",
                self.name, self.namespace
            );
            let revision = match number {
                Some(number) => revisions
                    .iter()
                    .find(|revision| revision.number == number && revision.operation != Operation::Delete)
                    .with_context(|| format!("release {self} has no revision {number} to roll back to{help}"))?,
                None => revisions
                    .iter()
                    .rev()
                    .skip(1)
                    .find(|revision| revision.outcome.is_success())
                    .with_context(|| format!("release {self} has no earlier revision that succeeded{help}"))?,
            };
            if !revision.outcome.is_success() {
                self.reporter
                    .warn(format!("revision {} did not succeed: it is marked {}", revision.number, revision.outcome));
            }
            let target = self.target_of(revision, Intent::Rollback(revision.number), plugins, options).await?;
            self.make_plan(Arc::new(target), stored, self.view(), &self.reporter).await
        };
        self.redacted(plan.await)
    }

    /// Plans the end of the release. With `orphan`, only its record goes.
    pub(crate) async fn plan_delete(&self, orphan: bool, options: &PlanOptions) -> Result<Plan> {
        let plan = async {
            let stored = self.load_existing().await?;
            let objects = match stored.record.last_success().or(stored.record.latest()).filter(|_| !orphan) {
                Some(revision) => self.objects_of(revision).await?,
                None => Vec::new(),
            };
            let intent = if orphan { Intent::Orphan } else { Intent::Delete };
            let mut target =
                Target::restore(self, intent, (objects, "the release's record"), Recipe::default(), None, options)
                    .await?;
            let ordinary: HashSet<ObjectId> = target
                .shaped
                .set
                .objects()
                .filter(|object| !object.is_hook())
                .map(|object| object.id.clone())
                .collect();
            target.shaped.set.entries.retain(|entry| !ordinary.contains(&entry.object.id));
            self.make_plan(Arc::new(target), stored, self.view(), &self.reporter).await
        };
        self.redacted(plan.await)
    }

    pub(in crate::release) async fn target_of(
        &self,
        revision: &Revision,
        intent: Intent,
        plugins: Option<&Path>,
        options: &PlanOptions,
    ) -> Result<Target> {
        let (objects, origin) = (self.objects_of(revision).await?, format!("revision {}", revision.number));
        Target::restore(self, intent, (objects, &origin), revision.recipe.clone(), plugins, options).await
    }

    /// The target that the latest revision had.
    pub(in crate::release) async fn latest_target(
        &self,
        record: &Record,
        plugins: Option<&Path>,
        options: &PlanOptions,
    ) -> Result<Target> {
        let revision = record.latest().ok_or_else(|| {
            Error::new(ErrorKind::Unreadable, format!("release {self} was being deleted"))
                .advise("run `weft delete` again")
        })?;
        let intent = match revision.operation {
            Operation::Rollback(number) => Intent::Rollback(number),
            _ => Intent::Apply,
        };
        self.target_of(revision, intent, plugins, options).await
    }

    async fn objects_of(&self, revision: &Revision) -> Result<Vec<Value>> {
        self.read_blob(&revision.objects)
            .await
            .with_context(|| format!("cannot read revision {} of {self}", revision.number))
    }

    /// The cluster as it is now.
    pub(in crate::release) fn view(&self) -> Arc<View> {
        Arc::new(View::new(self.cluster.clone(), Some(format!("{}={}", marks::PART_OF, self.apply_set))))
    }

    pub(in crate::release) fn run_options(&self, version: Option<&str>, view: &Arc<View>) -> RunOptions {
        RunOptions {
            release: Some(self.name.clone()),
            namespace: Some(self.namespace.clone()),
            version: version.map(Into::into),
            live: Some(Live(view.clone())),
            unmanaged: false,
        }
    }
}
