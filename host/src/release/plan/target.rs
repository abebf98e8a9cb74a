//! What a release is to become: the user's input, an earlier revision, or nothing.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::options::{Intent, PlanOptions};
use super::steps;
use crate::error::{Error, ErrorKind};
use crate::input::package::Installed;
use crate::manifest::{Object, ObjectId, Origin, hash};
use crate::pipeline::{Phase, Pipeline, PluginBytes, Rendered};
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
        let pipeline = steps::restore(client, &mut recipe, roles, &mut plugins, options).await?;
        plugins.retain(|sha256, _| recipe.plugins().contains(sha256));
        let rendered = Rendered::of(set);
        Ok(Self { intent, rendered, pipeline, recipe, plugins, options: options.clone(), spared: HashSet::new() })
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
        hash::short(&json!([objects, version, live_steps, uses_plugin_directory, adds_namespace, package]))
    }
}
