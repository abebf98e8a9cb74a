//! Joins the steps of several directories, and adds the standard steps once.

use std::collections::HashSet;

use anyhow::{Result, bail};
use serde_json::json;

use super::FILE_NAME;
use super::layer::Layer;
use super::listed::Part;
use crate::error::Error;
use crate::pipeline::standard::{self, HEALTH, LATER_STEPS, LIVE_STEPS, MARKING_STEPS};
use crate::pipeline::{Phase, Step};
use crate::report::Reporter;

/// A step, with its directory. A standard step has none.
struct Placed<'a> {
    layer: Option<&'a Layer>,
    step: Step,
}

struct Composer<'a> {
    parts: &'a [Part<'a>],
    placed: Vec<Placed<'a>>,
}

/// Each directory's steps in turn, and no others.
pub fn own_steps(parts: &[Part]) -> Result<Vec<Step>> {
    let mut composer = Composer::of(parts);
    composer.qualify_shared_names()?;
    Ok(composer.into_steps())
}

/// All the steps, in the order in which they run.
pub fn with_standard_steps(parts: &[Part], reporter: &Reporter) -> Result<Vec<Step>> {
    let mut composer = Composer::of(parts);
    for plugin in MARKING_STEPS {
        composer.add_replacements(plugin)?;
        composer.add_marking_step(plugin)?;
    }
    for plugin in LIVE_STEPS {
        composer.add_replacements(plugin)?;
        composer.settle_live_step(plugin)?;
    }
    composer.qualify_shared_names()?;
    composer.check_names_are_unique()?;
    for plugin in LATER_STEPS {
        let is_said_by_all = !parts.is_empty() && parts.iter().all(|part| part.layer.says_without(plugin));
        if !is_said_by_all && !composer.placed.iter().any(|placed| standard::stands_in_for(&placed.step, plugin)) {
            composer.placed.push(Placed { layer: None, step: standard::step(plugin)? });
        }
    }
    composer.warn_of_idle_without(reporter);
    let mut steps = composer.into_steps();
    standard::sort(&mut steps);
    warn_of_unhashed_config(&steps, reporter);
    Ok(steps)
}

impl Placed<'_> {
    fn is_from(&self, layer: &Layer) -> bool {
        self.layer.is_some_and(|own| std::ptr::eq(own, layer))
    }

    fn has_the_directory_of(&self, other: &Self) -> bool {
        other.layer.map_or(self.layer.is_none(), |layer| self.is_from(layer))
    }

    fn qualified(&self, name: &str) -> String {
        self.layer.map_or_else(|| name.into(), |layer| format!("{}/{name}", layer.label))
    }
}

impl<'a> Composer<'a> {
    fn of(parts: &'a [Part<'a>]) -> Self {
        let own =
            |part: &'a Part<'a>| part.steps.iter().map(|step| Placed { layer: Some(part.layer), step: step.clone() });
        Self { parts, placed: parts.iter().flat_map(own).collect() }
    }

    /// Whether a directory by itself would not get the standard step: it says `without`, or has its own.
    fn does_without(&self, layer: &Layer, plugin: &str) -> bool {
        layer.says_without(plugin) || self.placed.iter().any(|own| own.is_from(layer) && own.step.plugin == plugin)
    }

    fn all_do_without(&self, plugin: &str) -> bool {
        !self.parts.is_empty() && self.parts.iter().all(|part| self.does_without(part.layer, plugin))
    }

    /// A file with the name of a standard step runs in that step's place, although no step lists it.
    fn add_replacements(&mut self, plugin: &str) -> Result<()> {
        for Part { layer, .. } in self.parts {
            if layer.directory.plugins.contains_key(plugin) && !self.does_without(layer, plugin) {
                self.placed.push(Placed { layer: Some(layer), step: layer.directory.plain_step(plugin)? });
            }
        }
        Ok(())
    }

    /// The standard step is there for what a later directory adds, and for what a directory's own step passes over.
    fn add_marking_step(&mut self, plugin: &str) -> Result<()> {
        let stand_in = self.placed.iter().rfind(|placed| standard::stands_in_for(&placed.step, plugin));
        let last = self.placed.iter().rfind(|placed| placed.layer.is_some() && placed.step.phase == Phase::Ordinary);
        if self.all_do_without(plugin) || stand_in.zip(last).is_some_and(|(one, other)| one.has_the_directory_of(other))
        {
            return Ok(());
        }
        let mut step = standard::step(plugin)?;
        // It must not undo what a directory has said about the notice.
        if let Some(Placed { step: listed, .. }) = stand_in.filter(|_| plugin == "annotations") {
            step.config = json!({"overwrite": false, "notice": listed.config.get("notice").unwrap_or(&json!(true))});
        }
        self.placed.push(Placed { layer: None, step });
        Ok(())
    }

    /// A core live step runs once, on every object. So the directories that configure it have to agree, as do those
    /// that replace it. If another directory wants the built-in plugin, a replacement is one more live step.
    fn settle_live_step(&mut self, plugin: &str) -> Result<()> {
        let all_do_without = self.all_do_without(plugin);
        let [mut configured, mut replaced]: [Option<Placed>; 2] = [None, None];
        for placed in self.placed.extract_if(.., |placed| placed.step.plugin == plugin) {
            let (first, verb) = match placed.step.is_built_in(plugin) {
                true => (&mut configured, "configure"),
                false => (&mut replaced, "replace"),
            };
            match first {
                None => *first = Some(placed),
                Some(first) if first.step.recorded() == placed.step.recorded() => {}
                Some(first) => {
                    let [one, other] = [&*first, &placed].map(|side| side.layer.map(Layer::shown).unwrap_or_default());
                    let problem = format!("`{plugin}` runs once, and {one} and {other} {verb} it in different ways");
                    let remedy = format!("{verb} it in one directory only, or in the same way in both");
                    return Err(placed.step.place.error("/plugin", Error::invalid(problem).advise(remedy)));
                }
            }
        }
        if configured.is_none() && !all_do_without {
            configured = Some(Placed { layer: None, step: standard::step(plugin)? });
        }
        if let (Some(replaced), Some(_)) = (&mut replaced, &configured) {
            // Under its plain name, a revision would store it as the core step.
            replaced.step.plugin = replaced.qualified(plugin);
        }
        self.placed.extend(replaced.into_iter().chain(configured));
        Ok(())
    }

    /// Puts its directory's label before the name of each step that shares it with a step from elsewhere.
    fn qualify_shared_names(&mut self) -> Result<()> {
        if self.parts.len() < 2 {
            return Ok(());
        }
        let qualify = |placed: &Placed| {
            let name = &placed.step.name;
            let is_shared = |other: &Placed| other.step.name == *name && !other.has_the_directory_of(placed);
            // The later standard steps have yet to be added. One of them is left out for a step that stands in for it.
            let may_be_shared = LATER_STEPS.contains(&&**name) && !standard::stands_in_for(&placed.step, name);
            if may_be_shared || self.placed.iter().any(is_shared) {
                placed.qualified(name).into()
            } else {
                name.clone()
            }
        };
        let names: Vec<_> = self.placed.iter().map(qualify).collect();
        for (placed, name) in self.placed.iter_mut().zip(names) {
            placed.step.name = name;
        }
        self.check_names_are_unique()
    }

    fn check_names_are_unique(&self) -> Result<()> {
        let mut names = HashSet::new();
        if let Some(repeated) = self.placed.iter().find(|placed| !names.insert(&placed.step.name)) {
            let layer = repeated.layer.or(self.parts.first().map(|part| part.layer));
            let file = layer.map(|layer| layer.directory.path.join(FILE_NAME)).unwrap_or_default();
            bail!(
                Error::invalid(format!("{}: two steps are called `{}`", file.display(), repeated.step.name))
                    .advise("give one of them a `name`")
            );
        }
        Ok(())
    }

    fn warn_of_idle_without(&self, reporter: &Reporter) {
        for Placed { step, .. } in self.placed.iter().filter(|placed| placed.layer.is_none()) {
            let (plugin, layers) = (&step.plugin, self.parts.iter().map(|part| part.layer));
            let (saying, silent): (Vec<&Layer>, Vec<&Layer>) = layers.partition(|layer| layer.says_without(plugin));
            if let (Some(saying), Some(silent)) = (saying.first(), silent.first()) {
                reporter.warn(format!(
                    "`{plugin}` runs although {} says `without`, because {} does not",
                    saying.shown(),
                    silent.shown()
                ));
            }
        }
    }

    fn into_steps(mut self) -> Vec<Step> {
        let has_rules = |placed: &Placed| placed.step.is_built_in(HEALTH) && !placed.step.has_built_in_readiness();
        let mut with_rules: Vec<&mut Placed> = self.placed.iter_mut().filter(|placed| has_rules(placed)).collect();
        if with_rules.iter().any(|placed| !placed.has_the_directory_of(with_rules[0])) {
            for placed in &mut with_rules {
                placed.step.adds_up = true;
            }
        }
        self.placed.into_iter().map(|placed| placed.step).collect()
    }
}

/// It is easy to miss when a base hashes and a team adds the ConfigMap, and then no change to it restarts a pod.
fn warn_of_unhashed_config(steps: &[Step], reporter: &Reporter) {
    let Some(last) = steps.iter().rposition(|step| step.is_built_in("config-hash")) else { return };
    for step in steps[last..].iter().filter(|step| step.is_built_in("config-map")) {
        reporter.warn(format!(
            "step `{}` runs after step `{}`, so a change to its ConfigMap restarts no pod; list `config-hash` after it",
            step.name, steps[last].name
        ));
    }
}
