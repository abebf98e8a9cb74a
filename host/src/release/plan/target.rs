//! What a release is to become: the user's input, an earlier revision, or nothing.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::options::{Intent, PlanOptions};
use super::{hooks, steps};
use crate::error::{Error, ErrorKind};
use crate::input::package::Installed;
use crate::manifest::{Object, ObjectId, Origin, hash};
use crate::pipeline::{Phase, Pipeline, Platform, PluginBytes, Rendered};
use crate::plugin::{Entry, Set};
use crate::release::client::Client;
use crate::release::store::record::Recipe;

pub struct Target {
    pub intent: Intent,
    /// The objects after the ordinary steps, and before the live ones.
    pub rendered: Rendered,
    /// Its live steps run for each plan, and again whenever an object changes under a write.
    pub pipeline: Pipeline,
    pub recipe: Recipe,
    /// Those of the recipe's plugins that are at hand, and small enough to store.
    pub plugins: PluginBytes,
    pub options: PlanOptions,
    /// Members that are never pruned.
    pub spared: HashSet<ObjectId>,
}

/// Objects that an earlier run rendered.
pub struct Stored<'a> {
    pub objects: Vec<Value>,
    pub recipe: Recipe,
    /// Where they were kept, for messages.
    pub origin: &'a str,
    /// The roles in which its steps are to run again.
    pub roles: &'a [Phase],
    /// Plugins that were kept with the objects, and not in the record.
    pub plugins: PluginBytes,
}

impl Target {
    pub async fn restore(stored: Stored<'_>, intent: Intent, options: &PlanOptions, client: &Client) -> Result<Self> {
        let (Stored { objects, mut recipe, origin, roles, mut plugins }, reporter) = (stored, &client.reporter);
        for object in &objects {
            reporter.learn_secrets(object);
        }
        if let Some(package) = &recipe.package {
            package.learn_secrets(reporter);
            ensure!(
                package.places(objects.len()),
                Error::new(
                    ErrorKind::Unreadable,
                    format!("{origin} is damaged: its components do not add up to its objects")
                )
            );
        }
        let mut components = recipe.package.iter().flat_map(Installed::placed).collect::<Vec<_>>().into_iter();
        let mut set = Set::default();
        for value in objects {
            let object = Object::from_origin(value, Origin::described(origin))?;
            set.scopes.insert(object.id.kind.clone(), object.id.namespace.is_some());
            set.entries.push(Arc::new(Entry::new(Object { component: components.next().flatten(), ..object })));
        }
        let mut pipeline = steps::restore(client, &mut recipe, roles, &mut plugins, options).await?;
        if let Some(platform) = &client.platform {
            pipeline = platform.in_roles_after(&pipeline, &steps::platforms_roles(roles, intent))?;
        }
        plugins.retain(|sha256, _| recipe.plugins().contains(sha256));
        let rendered = Rendered::of(set);
        Ok(Self { intent, rendered, pipeline, recipe, plugins, options: options.clone(), spared: HashSet::new() })
    }

    /// Holds objects that were stored under another pipeline of the platform's, or under none, to today's.
    pub async fn catch_up_with_platform(&mut self, client: &Client) -> Result<()> {
        let is_new = |platform: &&Platform| self.recipe.platform.as_ref() != Some(&platform.hash);
        let Some(platform) = client.platform.as_ref().filter(is_new) else { return Ok(()) };
        let (options, reporter) =
            (client.run_options(self.recipe.version.as_deref(), &client.new_view()), &client.reporter);
        if self.intent == Intent::Delete {
            // Only these are written, so no rule about another object may hold up the delete.
            let is_due = |entry: &Arc<Entry>| hooks::has_delete_hooks([&entry.object]);
            let set = &mut self.rendered.set;
            let entries = set.entries.extract_if(.., |entry| is_due(entry)).collect();
            let mut due = Rendered::of(Set { entries, scopes: set.scopes.clone() });
            if !due.set.entries.is_empty() {
                platform.edit_again(&mut due, &self.recipe.added_by_platform, &options, reporter).await?;
                platform.check(&due, &options, reporter).await?;
            }
            set.entries.extend(due.set.entries.into_iter().filter(is_due));
            return Ok(());
        }
        platform.edit_again(&mut self.rendered, &self.recipe.added_by_platform, &options, reporter).await?;
        self.recipe.added_by_platform.extend(platform.additions(&self.rendered));
        if let Some(package) = &mut self.recipe.package {
            package.note_placement(self.rendered.set.objects());
        }
        self.recipe.steps.append(&mut self.rendered.steps);
        self.recipe.platform = Some(platform.hash.clone());
        Ok(())
    }

    /// Whether the user has overruled any step.
    pub fn skips_review(&self) -> bool {
        self.options.skip_review && self.recipe.stored_steps.iter().any(|step| step.role.can_refuse())
    }

    /// The objects, as a revision stores them.
    pub fn values(&self) -> Vec<&Value> {
        self.rendered.set.objects().map(Object::value).collect()
    }

    /// A hash of all that a revision needs to be applied again, but for what [`Recipe::has_the_steps_of`] compares.
    pub fn content_hash(&self) -> String {
        let mut objects: Vec<String> = self.values().into_iter().map(hash::short).collect();
        objects.sort_unstable();
        let Recipe { version, live_steps, uses_plugin_directory, adds_namespace, package, .. } = &self.recipe;
        let package = package.clone().map(|package| Installed { derived_secrets: Vec::new(), ..package });
        hash::short(&json!([objects, version, live_steps, uses_plugin_directory, adds_namespace, package]))
    }
}
