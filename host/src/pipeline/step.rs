//! One step: a plugin with its config, selection, grants and limits.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::code::Code;
use super::config;
use super::file::StepSpec;
use super::load::ConfigSource;
use super::select::Select;
use super::share;
use super::standard::{self, HEALTH, KEEP};
use crate::error::{Error, ErrorKind};
use crate::manifest::Origin;
use crate::plugin::{
    AdmissionKind, Allow, Demand, Description, Facts, Gate, Grants, Hooks, Limits, Needs, Outcome, Plugin, Runtime,
    Set, Trust,
};
use crate::report::Reporter;
use crate::schema::builtin;

const DEFAULT_LIMITS: Limits = Limits { timeout: Duration::from_secs(30), memory: 256 << 20 };
/// On so many objects, faster code saves about as much time as it takes to compile.
const HEAVY_OBJECTS: usize = 5000;

/// When a step runs. A step of the first three phases may have a hook for each of the last two as well.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Ordinary,
    /// Copies from live state, and so runs again whenever an object is written.
    Live,
    /// Sees the finished objects, and cannot change them.
    Final,
    /// Reads the finished plan.
    Review,
    /// Judges live objects.
    Readiness,
}

impl Phase {
    /// Whether a render runs the steps in it.
    pub fn sees_objects(self) -> bool {
        self < Self::Review
    }

    /// Whether a step in it has the last word on a plan.
    pub fn can_refuse(self) -> bool {
        matches!(self, Self::Final | Self::Review)
    }
}

/// A file, and the pointer to the step in it; `None` for a step that no file lists.
#[derive(Clone, Default)]
pub struct Place(pub Option<(Origin, String)>);

#[derive(Clone)]
pub struct Step {
    pub name: Arc<str>,
    /// The built-in's name, or the file's without its extension.
    pub plugin: String,
    pub code: Code,
    pub phase: Phase,
    pub select: Option<Select>,
    pub exclude: Option<Select>,
    pub sha256: String,
    /// With what its `configFrom` has read.
    pub config: Value,
    pub config_sources: Vec<ConfigSource>,
    /// The plugin directory that it is from.
    pub directory: Option<PathBuf>,
    pub(super) allow: Allow,
    pub(super) limits: Limits,
    pub(super) runtime: Arc<Runtime>,
    pub(super) place: Place,
    /// It may keep fields. A live step stays so when it is run alone.
    pub(super) is_live: bool,
    /// It was stored for its phase alone, so no other hook of its plugin is called.
    pub(super) has_one_role: bool,
    /// Its readiness rules count beside those of other such steps, and do not outrank them.
    pub(super) adds_up: bool,
    /// It is of a platform's pipeline, which no revision stores.
    pub is_platforms: bool,
    /// For a package's step, the components whose objects it sees.
    pub(super) scope: Option<Vec<Arc<str>>>,
    /// Whether the plugin gets every grant that it asks for. This is for authoring commands that take a plugin with no
    /// pipeline.
    pub is_unrestricted: bool,
    /// Whether it may keep fields without being live. This is for validating a plugin that has no pipeline to say so.
    pub may_keep: bool,
    /// Set once the plugin has described itself, even if it then rejects its config.
    pub description: OnceCell<Description>,
    pub(super) ready: OnceCell<Ready>,
}

/// A step whose plugin is compiled and has accepted its config.
#[derive(Clone)]
pub struct Ready {
    pub(super) plugin: Plugin,
    pub hooks: Hooks,
    pub grants: Grants,
    pub select: Select,
    pub generates: bool,
    /// Its objects may be shared out among several instances.
    is_per_object: bool,
    pub(super) needs_whole_set: bool,
    /// Empty if it may have work for any kind that it selects.
    pub admission_kinds: Vec<AdmissionKind>,
    /// A message for each kind that the plugin names and that no cluster has.
    pub misspelt_kinds: Vec<String>,
}

/// What a step did in one run. Release records and saved plans hold these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StepReport {
    pub name: String,
    pub sha256: String,
    pub built_in: bool,
    /// How many objects it changed, added or discarded.
    pub changed: usize,
}

impl Place {
    /// The file and the line of the step.
    pub fn position(&self) -> Option<(String, usize)> {
        self.0.as_ref().and_then(|(origin, step)| origin.position_in_config(step))
    }

    /// An error that shows the line of one of the step's fields.
    pub fn error(&self, field: &str, problem: impl Into<Error>) -> anyhow::Error {
        match &self.0 {
            Some((origin, step)) => origin.error_at(&format!("{step}{field}"), problem),
            None => problem.into().or_kind(ErrorKind::Invalid).into(),
        }
    }
}

impl Step {
    pub fn new(plugin: &str, code: Code, phase: Phase, spec: StepSpec, place: Place) -> Result<Self> {
        let name = spec.name.as_deref().unwrap_or(plugin);
        if name.is_empty() || name.contains(char::is_control) {
            return Err(place.error("/name", format!("{name:?} cannot be the name of a step")));
        }
        let sha256 = code.sha256();
        if let Some(pinned) = spec.sha256.filter(|pinned| *pinned != sha256) {
            let problem =
                Error::invalid(format!("step `{name}`: the plugin has sha256 {sha256}, but is pinned to {pinned}"))
                    .advise("restore the plugin, or change the pin if you meant to replace it");
            return Err(place.error("/sha256", problem));
        }
        if spec.exclude.as_ref().is_some_and(Select::matches_everything) {
            let problem = Error::invalid(format!("step `{name}`: an empty `exclude` leaves out every object"))
                .advise("say which objects to leave out, or remove it");
            return Err(place.error("/exclude", problem));
        }
        let limits = Limits {
            timeout: spec.timeout.unwrap_or(DEFAULT_LIMITS.timeout),
            memory: spec.memory.unwrap_or(DEFAULT_LIMITS.memory),
        };
        let (config, allow) = (spec.config.unwrap_or_else(|| json!({})), spec.allow.unwrap_or_default());
        Ok(Self {
            name: name.into(),
            plugin: plugin.into(),
            code,
            phase,
            select: spec.select,
            exclude: spec.exclude,
            sha256,
            config,
            config_sources: Vec::new(),
            directory: None,
            allow,
            limits,
            runtime: Runtime::shared()?,
            place,
            is_live: phase == Phase::Live,
            has_one_role: false,
            adds_up: false,
            is_platforms: false,
            scope: None,
            is_unrestricted: false,
            may_keep: false,
            description: OnceCell::new(),
            ready: OnceCell::new(),
        })
    }

    /// A copy of the step to run by itself, with `select` as its selection. A live step becomes an ordinary one.
    pub fn alone(&self, select: Option<Select>) -> Self {
        let phase = if self.phase == Phase::Live { Phase::Ordinary } else { self.phase };
        Self { phase, select, ready: OnceCell::new(), ..self.clone() }
    }

    pub fn position(&self) -> Option<(String, usize)> {
        self.place.position()
    }

    pub fn within(self, components: Vec<Arc<str>>) -> Self {
        Self { scope: Some(components), ..self }
    }

    /// Whether this is a built-in step that Weft added by default, and that no file lists.
    pub fn is_standard(&self) -> bool {
        self.code.trust() == Trust::BuiltIn && self.place.0.is_none() && !self.has_one_role
    }

    pub fn is_built_in(&self, plugin: &str) -> bool {
        self.code.trust() == Trust::BuiltIn && self.plugin == plugin
    }

    /// Whether it is the part of `health` that has Weft's rules, and not a user's.
    pub fn has_built_in_readiness(&self) -> bool {
        self.is_built_in(HEALTH) && !standard::has_rules(&self.config)
    }

    /// Whether it runs in a phase. The hooks of a step are known once it is ready.
    pub fn has_role(&self, role: Phase) -> bool {
        let hooks = self.prepared().filter(|_| !self.has_one_role).map(|ready| ready.hooks).unwrap_or_default();
        self.phase == role || role == Phase::Readiness && hooks.readiness || role == Phase::Review && hooks.review
    }

    pub(super) fn has_in_scope(&self, component: Option<&Arc<str>>) -> bool {
        self.scope.as_ref().is_none_or(|scope| component.is_some_and(|component| scope.contains(component)))
    }

    /// Whether an offline run can skip this step without compiling it. A standard live step only copies live state, and
    /// has no config to check.
    pub fn is_idle_offline(&self) -> bool {
        self.phase == Phase::Live && self.is_standard()
    }

    /// Whether compiling can wait until the step has work. Such a step has no config, so no config error is delayed.
    pub fn is_lazy(&self) -> bool {
        self.is_idle_offline() || self.sole_kind().is_some() || self.is_standard() && self.plugin == HEALTH
    }

    /// Whether it has work only where someone else has written to a live object. Most releases never compile it.
    pub fn is_only_for_others_fields(&self) -> bool {
        self.is_idle_offline() && self.plugin == KEEP
    }

    fn may_match_nothing(&self) -> bool {
        self.is_platforms || self.is_built_in("patch") && self.config["optional"] == true
    }

    pub(super) fn prepared(&self) -> Option<&Ready> {
        self.ready.get()
    }

    /// The only kind that this standard step handles, if there is one. The step is skipped when no object has that
    /// kind.
    fn sole_kind(&self) -> Option<&'static str> {
        (self.is_standard() && self.plugin == "namespace").then_some("Namespace")
    }

    pub async fn ready(&self, reporter: &Reporter) -> Result<&Ready> {
        self.ready.get_or_try_init(|| self.prepare(reporter)).await
    }

    /// Compiles the plugin, and checks that it is one.
    pub async fn load(&self, reporter: &Reporter) -> Result<Plugin> {
        // Whoever has set a timeout chose it for the plugin's best speed.
        let is_timed = self.limits.timeout != DEFAULT_LIMITS.timeout;
        self.load_for(if is_timed { Demand::Heavy } else { Demand::Light }, reporter).await
    }

    async fn load_for(&self, demand: Demand, reporter: &Reporter) -> Result<Plugin> {
        let (reporter, name) = (reporter.clone(), self.name.clone());
        let on_slow_compile = move || {
            reporter.note(format!("compiling the plugin `{name}`; this takes a while, and only the first time"))
        };
        let compiled = self.runtime.load(self.code.clone(), &self.sha256, demand, on_slow_compile).await;
        let file = self.code.path().map_or_else(|| self.plugin.clone(), |path| path.display().to_string());
        compiled.with_context(|| format!("cannot load {file}")).map_err(|error| self.blame("/plugin", &error))
    }

    pub(super) fn blame(&self, field: &str, error: &anyhow::Error) -> anyhow::Error {
        self.place.error(field, Error::of(error).within(format!("step `{}`", self.name)))
    }

    async fn prepare(&self, reporter: &Reporter) -> Result<Ready> {
        let blame = |field: &str, error: anyhow::Error| self.blame(field, &error);
        self.learn_secrets(reporter);
        let plugin = self.load(reporter).await?;
        let mut bad_field = String::new();
        let check = |description: Description| {
            _ = self.description.set(description.clone());
            let Some(schema) = &description.config_schema else { return Ok(()) };
            let problems = config::problems(schema, &self.config)?;
            let Some((first, _)) = problems.first() else { return Ok(()) };
            bad_field.clone_from(first);
            let lines: Vec<String> = problems.iter().map(|(at, problem)| format!("config{at}: {problem}")).collect();
            let error = Error::invalid(lines.join("\n  "));
            match self.place.0 {
                Some(_) => bail!(error),
                None => bail!(error.advise("list the plugin in a pipeline.yaml, and give it a `config`")),
            }
        };
        let answer = plugin.configure(&self.name, &self.config, check, self.limits, reporter).await;
        let answer = answer.map_err(|error| self.blame_config(&bad_field, &error))?;
        let needs = serde_json::from_str::<Needs>(&answer)
            .context("the plugin asks for something that this Weft does not know");
        let needs = needs.map_err(|error| blame("/plugin", error))?;

        let needs = match &plugin {
            Plugin::Command(_) if self.is_unrestricted => Needs::of_unknown_command(),
            Plugin::Command(_) => Needs::of_command(&self.allow, self.phase == Phase::Final),
            Plugin::Component(..) => needs,
        };
        let allow = if self.is_unrestricted { Allow::matching(&needs) } else { self.allow.clone() };
        let mut select = self.select.clone().unwrap_or_default();
        select.narrow(&needs.kinds);
        select.except = self.exclude.clone().map(Box::new);
        let grants = Grants::resolve(&needs, &allow, self.code.trust(), select.kinds.as_deref())
            .map_err(|error| blame("/allow", error))?;
        let hooks = needs.hooks(plugin.hooks()).map_err(|error| blame("/plugin", error))?;
        let misspelt_kinds = self.misspelt_kinds(&needs);
        misspelt_kinds.iter().for_each(|slip| reporter.warn(format!("step `{}`: {slip}", self.name)));
        self.wildcard().iter().for_each(|(_, problem)| reporter.warn(problem.to_string()));
        match self.phase {
            Phase::Final if !grants.is_read_only() => {
                Err(blame("/final", anyhow!("a final step is read-only, but this one would change objects")))
            }
            _ if self.is_live && grants.changes_membership() => {
                Err(blame("/allow", anyhow!("a live step cannot add, discard or rename objects")))
            }
            _ => Ok(Ready {
                is_per_object: needs.per_object && !grants.changes_membership() && !grants.recreate && !self.is_live,
                plugin,
                hooks,
                grants,
                select,
                generates: needs.generates,
                needs_whole_set: needs.whole_set,
                admission_kinds: needs.admission_kinds,
                misspelt_kinds,
            }),
        }
    }

    /// The field that has a pattern in place of a name, and what to say of it.
    pub(super) fn wildcard(&self) -> Option<(&'static str, Error)> {
        [("/select", &self.select), ("/exclude", &self.exclude)].into_iter().find_map(|(field, select)| {
            let (name, key, pattern) = (&self.name, &field[1..], select.as_ref()?.wildcard()?);
            let problem =
                Error::invalid(format!("step `{name}`: its `{key}` has `{pattern}`, and Weft has no wildcards"));
            Some((field, problem.advise("list each name, or go by `labels`")))
        })
    }

    /// Looking takes the table of schemas, which a run of built-in plugins alone need not parse.
    fn misspelt_kinds(&self, needs: &Needs) -> Vec<String> {
        if self.code.trust() == Trust::BuiltIn {
            return Vec::new();
        }
        let slip =
            |kind| builtin::meant_by(kind).map(|meant| format!("there is no kind `{kind}`; did you mean `{meant}`?"));
        needs.named_kinds().filter_map(slip).collect()
    }

    /// Runs on the selected entries, or on `only` those, and returns those that it changed.
    pub async fn run(
        &self,
        set: &mut Set,
        only: Option<&[usize]>,
        facts: &Facts,
        reporter: &Reporter,
    ) -> Result<BTreeSet<usize>> {
        let Some(scope) = &self.scope else { return self.run_on(set, only, facts, reporter).await };
        let in_scope = |index: &usize| self.has_in_scope(set.entries[*index].object.component.as_ref());
        let mut places: Vec<usize> = (0..set.entries.len()).filter(in_scope).collect();
        let mut part = Set {
            entries: places.iter().map(|index| set.entries[*index].clone()).collect(),
            scopes: set.scopes.clone(),
        };
        let touched = self.run_on(&mut part, None, facts, reporter).await?;
        for (position, mut entry) in part.entries.into_iter().enumerate() {
            if let Some(index) = places.get(position) {
                set.entries[*index] = entry;
                continue;
            }
            let component = &mut Arc::make_mut(&mut entry).object.component;
            *component = component.take().or(scope.first().cloned());
            places.push(set.entries.len());
            set.entries.push(entry);
        }
        Ok(touched.into_iter().map(|position| places[position]).collect())
    }

    async fn run_on(
        &self,
        set: &mut Set,
        only: Option<&[usize]>,
        facts: &Facts,
        reporter: &Reporter,
    ) -> Result<BTreeSet<usize>> {
        if self.sole_kind().is_some_and(|kind| !set.objects().any(|object| object.id.kind.is(kind))) {
            return Ok(BTreeSet::new());
        }
        let Ready { select, is_per_object, .. } = self.ready(reporter).await?;
        let mut selected: Vec<usize> = only.map_or_else(|| set.present().map(|(index, _)| index).collect(), Into::into);
        let unexcluded = Select { except: None, ..select.clone() };
        let is_empty = !selected.iter().any(|index| unexcluded.matches(&set.entries[*index].object));
        selected.retain(|index| select.matches(&set.entries[*index].object));
        if let Some((listed, meant)) = self.exclude.as_ref().and_then(|exclude| exclude.near_miss(set.objects())) {
            let name = &self.name;
            reporter
                .warn(format!("step `{name}`: its `exclude` matches no `{listed}`; did you mean the kind `{meant}`?"));
        }
        let miss = self.select.as_ref().and_then(|own| match (own.near_miss(set.objects()), is_empty) {
            (Some((_, meant)), true) => Some(format!("object; did you mean the kind `{meant}`?")),
            (Some((listed, meant)), false) => Some(format!("`{listed}`; did you mean the kind `{meant}`?")),
            (None, is_empty) => (is_empty && !self.may_match_nothing()).then(|| "object".into()),
        });
        if let Some(miss) = miss {
            reporter.warn(format!("step `{}`: its `select` matches no {miss}", self.name));
        }
        let instances = if *is_per_object && !reporter.is_tracing() { share::instances_for(selected.len()) } else { 1 };
        if instances > 1
            && let Some(touched) = self.run_shared(set, &selected, instances, facts, reporter).await?
        {
            return Ok(touched);
        }
        self.run_on_selected(set, selected, facts, reporter).await
    }

    pub(super) async fn run_on_selected(
        &self,
        set: &mut Set,
        selected: Vec<usize>,
        facts: &Facts,
        reporter: &Reporter,
    ) -> Result<BTreeSet<usize>> {
        let plugin = match selected.len() {
            HEAVY_OBJECTS.. => &self.load_for(Demand::Heavy, reporter).await?,
            _ => &self.ready(reporter).await?.plugin,
        };
        let gate = self.gate(std::mem::take(set), selected, facts, reporter).await?;
        let Outcome { gate, result } = plugin.intercept(&self.config, gate, facts.clone(), self.limits).await;
        *set = gate.set;
        result.with_context(|| format!("step `{}`", self.name)).map(|()| gate.touched)
    }

    pub(super) async fn gate(
        &self,
        set: Set,
        selected: Vec<usize>,
        facts: &Facts,
        reporter: &Reporter,
    ) -> Result<Gate> {
        // A pipeline can run with another reporter than the one that it was loaded with.
        self.learn_secrets(reporter);
        let grants = self.ready(reporter).await?.grants.clone();
        let mut gate = Gate::new(set, selected, self.name.clone(), grants, facts.namespace.clone(), reporter.clone());
        (gate.is_unmanaged, gate.is_live) = (facts.unmanaged, self.is_live || self.may_keep);
        gate.ignores_edits = facts.ignores_edits;
        Ok(gate)
    }

    pub fn report(&self, changed: usize) -> StepReport {
        StepReport {
            name: self.name.to_string(),
            sha256: self.sha256.clone(),
            built_in: self.code.trust() == Trust::BuiltIn,
            changed,
        }
    }
}
