//! Checks that a package renders, with no cluster.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::Check;
use crate::input::package::{self, Tree};
use crate::input::{Input, Source};
use crate::manifest::as_text;
use crate::pipeline::RunOptions;
use crate::report::Reporter;

/// Renders the package with its defaults, with each profile, and with each non-default value of a boolean or `enum`
/// parameter. Each render is one check.
pub async fn lint(source: &Path, input: &Input, reporter: &Reporter) -> Vec<Check> {
    let label = source.display().to_string();
    let file = if source.is_dir() { source.join(package::FILE_NAME) } else { source.into() };
    let tree = match Tree::load(source, &input.registries, reporter).await {
        Ok(tree) => Arc::new(tree),
        Err(error) => return vec![Check::new(&label, "loads", &file, Err(error))],
    };
    let root = &tree.root().file;
    let profiles = root.profiles.keys().map(|name| (format!("profile {name}"), Some(name.clone()), None));
    let switches = root.parameters.iter().filter(|(_, parameter)| !parameter.secret).flat_map(|(name, parameter)| {
        let flipped = parameter.default.as_ref().and_then(Value::as_bool).map(|is_on| Value::from(!is_on));
        let others =
            parameter.r#enum.iter().flatten().filter(|value| parameter.default.as_ref() != Some(value)).cloned();
        others.chain(flipped).map(move |value| format!("{name}={}", as_text(&value)))
    });
    let mut unrendered: Vec<&str> = root.components.iter().map(|component| component.name.as_str()).collect();
    let variants = [("defaults".to_string(), None, None)]
        .into_iter()
        .chain(profiles)
        .chain(switches.map(|set| (set.clone(), None, Some(set))));
    let mut checks = vec![Check::new(&label, "loads", &file, Ok(()))];
    for (name, profile, set) in variants {
        let input = Input {
            fetched: vec![Source::FetchedPackage(tree.clone())],
            sets: input.sets.iter().cloned().chain(set).collect(),
            profile,
            invents_values: true,
            allow_package_grants: true,
            ..input.clone()
        };
        // Only the first render shows warnings, since the others would repeat them.
        let reporter = if checks.len() == 1 { reporter.clone() } else { reporter.muted() };
        let render = async {
            let loaded = input.load(&reporter).await?;
            for component in loaded.objects.iter().flat_map(|object| &object.component) {
                unrendered.retain(|name| component.split('/').next() != Some(name));
            }
            let options = RunOptions {
                namespace: Some(input.namespace.clone().unwrap_or("default".into())),
                ..RunOptions::default()
            };
            let objects = loaded.pipeline.run(loaded.objects, &options, &reporter).await?.into_objects();
            let checked = objects.iter().try_for_each(|object| {
                super::shape::check(object).map_err(|error| error.context(format!("{}: {}", object.origin, object.id)))
            });
            checked.map_err(|error| reporter.redact_error(error))
        };
        checks.push(Check::new(&label, &name, &file, render.await));
    }
    if checks.iter().all(|check| check.failure.is_none()) {
        for name in &unrendered {
            reporter
                .warn(format!("component `{name}` gave no objects, and so is unchecked; a profile could turn it on"));
        }
    }
    checks
}
