//! Puts the whole input together: the objects, and the pipeline with a package's own steps ahead of the user's.

use anyhow::Result;

use super::{Choices, Installed, Sources, Tree};
use crate::manifest::Object;
use crate::pipeline::{self, LoadOptions, Pipeline, Step};
use crate::report::Reporter;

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
        let (mut steps, objects, package) = self.expand(sources, choices, allow_grants, loading, reporter).await?;
        let load = async {
            steps.extend(pipeline::steps(sources.plugins.as_deref(), None, loading, reporter).await?);
            Pipeline::of_steps(steps, sources.plugins.as_deref(), reporter).await
        };
        Ok(Loaded {
            objects,
            pipeline: load.await.map_err(|error| reporter.redact_error(error))?,
            package: Some(package),
        })
    }

    /// The package's own steps, its objects, and what a revision remembers of it.
    pub async fn expand(
        &self,
        sources: &Sources,
        choices: &Choices,
        allow_grants: bool,
        loading: &LoadOptions,
        reporter: &Reporter,
    ) -> Result<(Vec<Step>, Vec<Object>, Installed)> {
        let load = async {
            choices.previous.iter().for_each(|previous| previous.learn_secrets(reporter));
            let mut resolved = tokio::task::block_in_place(|| self.resolve(sources, choices, reporter))?;
            resolved
                .objects
                .extend(Sources { values: Vec::new(), sets: Vec::new(), ..sources.clone() }.read(reporter)?);
            let mut steps = Vec::new();
            for (place, components) in resolved.scopes {
                let own = self.0[place].steps(allow_grants, loading, reporter).await?;
                steps.extend(own.into_iter().map(|step| step.within(components.clone())));
            }
            Ok((steps, resolved.objects, resolved.installed))
        };
        load.await.map_err(|error| reporter.redact_error(error))
    }
}
