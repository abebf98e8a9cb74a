//! The objects of one component: from its files and templates, its chart or its kustomization.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::file::ComponentSpec;
use super::template;
use super::tree::Package;
use crate::input::chart::{self, Chart, Values};
use crate::input::tools::{self, KUSTOMIZATIONS, RenderOptions, is_chart, is_kustomization};
use crate::manifest::fields::Fields;
use crate::manifest::{self, ConfigFile, Object, Text};
use crate::pipeline::Footprint;
use crate::report::Reporter;

pub fn render(
    package: &Package,
    spec: &ComponentSpec,
    name: &str,
    context: &Value,
    options: &RenderOptions,
    renderer: &template::Renderer,
) -> Result<Vec<Object>> {
    let (reporter, options) =
        (&renderer.reporter, &RenderOptions { root: Some(package.folder.clone()), ..options.clone() });
    let place = package.inside(
        spec.path.as_ref().or(spec.chart.as_ref()).or(spec.kustomization.as_ref()).context("it has no source")?,
    )?;
    let inputs = if spec.chart.is_some() || is_chart(&place) {
        let given = Value::Object(spec.values.clone().unwrap_or_default());
        let values = Values::of("its `values`", template::expand(&given, context, renderer)?, false);
        // Two releases of the package must not give the chart's objects the same names.
        let release = Some(format!("{}-{}", options.release_name(), name.replace('/', "-")));
        let options = RenderOptions { release, is_in_a_package: true, ..options.clone() };
        vec![renderer.counted(chart::render(&Chart::at(&place), &values, &options, reporter)?)?]
    } else if spec.kustomization.is_some() || is_kustomization(&place) {
        check_bases(package, &place, &mut Vec::new(), reporter)?;
        vec![renderer.counted(tools::kustomize(&place, &place, options, reporter)?)?]
    } else {
        let read = |file: PathBuf| {
            let (name, bytes) =
                (package.label.join(file.strip_prefix(&package.folder)?).display().to_string(), fs::read(&file)?);
            renderer.counted(match name.ends_with(".j2") {
                true => Text::Filled(template::render(name, &bytes, context, renderer)?),
                false => Text::Bytes { name, bytes },
            })
        };
        manifests_in(package, &place, reporter)?.into_iter().map(read).collect::<Result<_>>()?
    };
    manifest::read_texts(inputs, reporter)
}

fn manifests_in(package: &Package, place: &Path, reporter: &Reporter) -> Result<Vec<PathBuf>> {
    if place.is_file() {
        return Ok(vec![place.into()]);
    }
    let plugins = package.file.plugins.iter().map(|directory| package.inside(directory)).collect::<Result<Vec<_>>>()?;
    let shown = package.label.join(place.strip_prefix(&package.folder)?);
    let mut left_out = Footprint::of(&plugins, Some(&package.folder)).left_out_of(place, &shown, reporter);
    left_out.retain(|path| !place.starts_with(path));
    let is_own = |file: &PathBuf| file.starts_with(place) && !left_out.iter().any(|path| file.starts_with(path));
    let own = package.files.iter().map(|file| package.folder.join(file)).filter(is_own);
    let (files, others): (Vec<PathBuf>, Vec<PathBuf>) = own.partition(|file| super::is_manifest_or_template(file));
    for file in others.iter().filter(|file| file.extension().is_some_and(|ending| ending == "j2")) {
        let name = package.label.join(file.strip_prefix(&package.folder)?);
        reporter.warn(format!("{} is left out: a template's name ends in .yaml.j2", name.display()));
    }
    ensure!(!files.is_empty(), "its folder holds no .yaml, .yml, .json or .yaml.j2 file");
    Ok(files)
}

/// Checks that a kustomization and its bases refer only to the package's own files. Kustomize restricts which files it
/// reads, but it accepts a base from any folder or Git URL. Confinement is what stops that; this names the mistake.
fn check_bases(package: &Package, folder: &Path, seen: &mut Vec<PathBuf>, reporter: &Reporter) -> Result<()> {
    let file = KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    let Some(file) = file.filter(|file| !seen.contains(file)) else { return Ok(()) };
    let kustomization = ConfigFile::read(&file, reporter)?.value;
    seen.push(file);
    for key in ["resources", "components", "bases", "generators", "transformers", "validators"] {
        // An entry of several lines is the inline config of a kustomize plugin, and not a path.
        for reference in kustomization[key].items().iter().map(Fields::text).filter(|text| !text.contains('\n')) {
            let place = package.inside(folder.join(reference)).with_context(|| {
                format!("its kustomization may use only the package's own files, and names `{reference}`")
            })?;
            check_bases(package, &place, seen, reporter)?;
        }
    }
    Ok(())
}
