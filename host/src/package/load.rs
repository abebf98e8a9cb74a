//! Puts the whole input together: the objects, and the pipeline with a package's own steps ahead of the user's.

use anyhow::Result;

use super::{Choices, Installed, Sources, Tree};
use crate::manifest::{Object, Reporter};
use crate::pipeline::{LoadOptions, Pipeline};

pub struct Loaded {
    pub objects: Vec<Object>,
    pub pipeline: Pipeline,
    pub package: Option<Installed>,
}

impl Tree {
    /// `sources` has the values, and any input besides the package.
    pub async fn load_with(
        &self,
        sources: &Sources,
        choices: &Choices,
        allow_grants: bool,
        loading: &LoadOptions,
        reporter: &Reporter,
    ) -> Result<Loaded> {
        let load = async {
            choices.previous.iter().for_each(|previous| previous.learn_secrets(reporter));
            let mut resolved = self.resolve(sources, choices, reporter)?;
            resolved
                .objects
                .extend(Sources { values: Vec::new(), sets: Vec::new(), ..sources.clone() }.read(reporter)?);
            let mut steps = Vec::new();
            for (place, components) in resolved.scopes {
                let own = self.0[place].steps(allow_grants, loading, reporter).await?;
                steps.extend(own.into_iter().map(|step| step.within(components.clone())));
            }
            let pipeline = Pipeline::load_after(steps, sources.plugins.as_deref(), loading, reporter).await?;
            Ok(Loaded { objects: resolved.objects, pipeline, package: Some(resolved.installed) })
        };
        load.await.map_err(|error| reporter.redact_error(error))
    }
}
