//! Checks that a package renders, with no cluster.

use std::path::Path;

use super::Check;
use crate::manifest::Reporter;
use crate::package::{self, Choices, Sources, Tree};
use crate::pipeline::{LoadOptions, RunOptions};

/// It is rendered with its defaults and with each profile, and then with each boolean parameter turned on.
pub async fn lint(source: &Path, sources: &Sources, loading: &LoadOptions, reporter: &Reporter) -> Vec<Check> {
    let label = source.display().to_string();
    let file = if source.is_dir() { source.join(package::FILE_NAME) } else { source.into() };
    let tree = match Tree::load(source, loading, reporter).await {
        Ok(tree) => tree,
        Err(error) => return vec![Check::new(&label, "loads", &file, Err(error))],
    };
    let root = &tree.root().file;
    let profiles = root.profiles.keys().map(|name| (format!("profile {name}"), Some(name.clone()), None));
    let switches = root
        .parameters
        .iter()
        .filter(|(_, parameter)| parameter.default == Some(false.into()))
        .map(|(name, _)| format!("{name}=true"));
    let variants = [("defaults".to_string(), None, None)]
        .into_iter()
        .chain(profiles)
        .chain(switches.map(|set| (set.clone(), None, Some(set))));
    let mut checks = vec![Check::new(&label, "loads", &file, Ok(()))];
    for (name, profile, set) in variants {
        let sources = Sources { sets: sources.sets.iter().cloned().chain(set).collect(), ..sources.clone() };
        // Warnings would be the same each time.
        let reporter = if checks.len() == 1 { reporter.clone() } else { reporter.muted() };
        let render = async {
            let choices = Choices { profile, invents_values: true, ..Choices::default() };
            let loaded = tree.load_with(&sources, &choices, true, loading, &reporter).await?;
            let options = RunOptions { namespace: Some(sources.namespace_name().into()), ..RunOptions::default() };
            let objects = loaded.pipeline.run(loaded.objects, &options, &reporter).await?.into_objects();
            let checked = objects.iter().try_for_each(|object| {
                super::shape::check(object).map_err(|error| error.context(format!("{}: {}", object.origin, object.id)))
            });
            checked.map_err(|error| reporter.redact_error(error))
        };
        checks.push(Check::new(&label, &name, &file, render.await));
    }
    checks
}
