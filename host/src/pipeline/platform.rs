//! A platform's pipeline, which has the last word on every release of a controller.

use std::collections::HashSet;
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

    /// Runs the ordinary steps on objects that were stored under another pipeline. An object that a step adds takes the
    /// place of the one that it added then.
    pub async fn edit_again(&self, rendered: &mut Rendered, options: &RunOptions, reporter: &Reporter) -> Result<()> {
        let stored = rendered.set.entries.len();
        self.pipeline.run_phase(Phase::Ordinary, rendered, Scope::All, options, reporter).await?;
        let set = &mut rendered.set;
        let added = set.present().filter(|(index, _)| *index >= stored);
        let added: HashSet<ObjectId> = added.map(|(_, entry)| entry.object.id.clone()).collect();
        for index in 0..stored {
            if added.contains(&set.entries[index].object.id) {
                set.entry_mut(index).discarded_by = Some(Arc::default());
            }
        }
        check_unique(set.objects())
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
