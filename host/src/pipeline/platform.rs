//! A platform's pipeline, which has the last word on every release of a controller.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{LoadOptions, Phase, Pipeline, Rendered, RunOptions, Scope, Step, standard};
use crate::error::Error;
use crate::manifest::{ObjectId, check_unique, hash};
use crate::report::Reporter;

#[derive(Clone)]
pub struct Platform {
    pipeline: Pipeline,
    /// Changes with anything that a step could do differently. A new Weft's own built-in plugins do not change it.
    pub hash: String,
}

impl Platform {
    pub async fn load(directories: &[PathBuf], options: &LoadOptions, reporter: &Reporter) -> Result<Self> {
        let loaded = Pipeline::load_all(directories, options, reporter).await?;
        let steps: Arc<[Step]> = loaded.steps.iter().map(|step| Step { is_platforms: true, ..step.clone() }).collect();
        let hash = hash::short(&steps.iter().map(|step| json!(step.stored(step.phase))).collect::<Value>());
        Ok(Self { pipeline: Pipeline { steps, directory: None }, hash })
    }

    /// A release's `own` steps, and then the platform's.
    pub fn after(&self, own: &Pipeline) -> Result<Pipeline> {
        joined(own, self.pipeline.steps.to_vec())
    }

    /// Like `after`, for objects that have been through the ordinary steps. The platform's run only in these `roles`.
    pub fn in_roles_after(&self, own: &Pipeline, roles: &[Phase]) -> Result<Pipeline> {
        let mut steps = Vec::new();
        for step in self.pipeline.steps.iter() {
            for role in roles.iter().filter(|role| step.has_role(**role)) {
                steps.push(Step { phase: *role, has_one_role: !step.is_standard(), ..step.clone() });
            }
        }
        joined(own, steps)
    }

    /// The objects that its steps have added.
    pub fn additions(&self, rendered: &Rendered) -> BTreeSet<ObjectId> {
        let is_own = |name: &Arc<str>| self.pipeline.steps.iter().any(|step| step.name == *name);
        let added = rendered.set.present().filter(|(_, entry)| entry.added_by.as_ref().is_some_and(is_own));
        added.map(|(_, entry)| entry.object.id.clone()).collect()
    }

    /// Runs the ordinary steps on objects that were stored under another pipeline, which had `added` some of them.
    /// The steps do not see those, and so make them anew. One that they do not make stays, since an old edit may need it.
    pub async fn edit_again(
        &self,
        rendered: &mut Rendered,
        added: &BTreeSet<ObjectId>,
        options: &RunOptions,
        reporter: &Reporter,
    ) -> Result<()> {
        let earlier: Vec<_> = rendered.set.entries.extract_if(.., |entry| added.contains(&entry.object.id)).collect();
        self.pipeline.run_phase(Phase::Ordinary, rendered, Scope::All, options, reporter).await?;
        let present: HashSet<ObjectId> = rendered.set.objects().map(|object| object.id.clone()).collect();
        rendered.set.entries.extend(earlier.into_iter().filter(|entry| !present.contains(&entry.object.id)));
        check_unique(rendered.set.objects())
    }

    pub async fn check(&self, rendered: &Rendered, options: &RunOptions, reporter: &Reporter) -> Result<()> {
        self.pipeline.run_final_steps(&mut rendered.clone(), options, reporter).await
    }
}

/// The standard steps are the platform's alone. In each phase, its steps come last.
fn joined(own: &Pipeline, platforms: Vec<Step>) -> Result<Pipeline> {
    let mut steps: Vec<Step> = own.steps.iter().filter(|step| !step.is_standard()).cloned().collect();
    for step in &mut steps {
        ensure!(
            step.phase != Phase::Live,
            Error::invalid(format!(
                "step `{}` is a live step, so it would edit objects after the platform's steps have run",
                step.name
            ))
            .advise("remove it from the Release, or ask for it in the platform's pipeline")
        );
        if platforms.iter().any(|other| other.name == step.name) {
            step.name = format!("release/{}", step.name).into();
        }
    }
    steps.extend(platforms);
    standard::sort(&mut steps);
    Ok(Pipeline { steps: steps.into(), directory: own.directory.clone() })
}
