//! What a release is to become: the user's input, an earlier revision, or nothing.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::options::{Intent, PlanOptions};
use crate::error::{Error, ErrorKind};
use crate::input::package::Installed;
use crate::manifest::{Object, ObjectId, Origin, hash};
use crate::pipeline::{Pipeline, Rendered};
use crate::plugin::{Entry, Set};
use crate::release::store::record::Recipe;
use crate::report::Reporter;

pub struct Target {
    pub intent: Intent,
    /// The objects after the ordinary steps, and before the live ones.
    pub rendered: Rendered,
    /// Its live steps run for each plan, and again whenever an object changes under a write.
    pub pipeline: Pipeline,
    pub recipe: Recipe,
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
    /// The directory of any live steps that were not built in.
    pub plugins: Option<&'a Path>,
}

impl Target {
    pub async fn restore(
        stored: Stored<'_>,
        intent: Intent,
        options: &PlanOptions,
        reporter: &Reporter,
    ) -> Result<Self> {
        let Stored { objects, recipe, origin, plugins } = stored;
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
        let pipeline = Pipeline::of_live_steps(&recipe.live_steps, plugins, reporter).await?;
        let rendered = Rendered { set, steps: Vec::new() };
        Ok(Self { intent, rendered, pipeline, recipe, options: options.clone(), spared: HashSet::new() })
    }

    /// The objects, as a revision stores them.
    pub fn values(&self) -> Vec<&Value> {
        self.rendered.set.objects().map(Object::value).collect()
    }

    /// A hash of all that a revision needs to be applied again.
    pub fn content_hash(&self) -> String {
        let mut objects: Vec<String> = self.values().into_iter().map(hash::short).collect();
        objects.sort_unstable();
        let Recipe { version, live_steps, uses_plugin_directory, adds_namespace, package, steps: _, is_partial: _ } =
            &self.recipe;
        hash::short(&json!([objects, version, live_steps, uses_plugin_directory, adds_namespace, package]))
    }
}
