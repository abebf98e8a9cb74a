//! `package.yaml`.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{kube_version, values};
use crate::error::Error;
use crate::manifest::{ConfigFile, Origin, check_dns_label, pointer};
use crate::pipeline::ApiVersion;
use crate::suggest::suggest;

pub const FILE_NAME: &str = "package.yaml";

/// Manifests with parameters, profiles, components and dependencies.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "package.yaml")]
pub struct PackageFile {
    #[serde(rename = "apiVersion")]
    _api_version: ApiVersion,
    #[serde(rename = "kind")]
    _kind: Kind,
    pub name: String,
    /// A semantic version, such as `1.4.0`.
    pub version: String,
    pub description: Option<String>,
    /// The versions of Kubernetes that it works on, such as `>=1.30`.
    pub kube_version: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub parameters: IndexMap<String, Parameter>,
    /// Named sets of values.
    #[serde(default, deserialize_with = "or_empty")]
    pub profiles: IndexMap<String, Option<Map<String, Value>>>,
    /// A plugin directory, which runs on this package's objects before the user's own.
    pub plugins: Option<String>,
    /// By default there is one, of every manifest in the package's folder.
    #[serde(default, deserialize_with = "or_empty")]
    pub components: Vec<ComponentSpec>,
}

#[derive(Deserialize, JsonSchema)]
enum Kind {
    Package,
}

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub r#type: Type,
    /// Without one, the parameter is required.
    pub default: Option<Value>,
    /// The values that it may have.
    pub r#enum: Option<Vec<Value>>,
    pub description: Option<String>,
    /// It keeps the value of the release's first revision.
    #[serde(default)]
    pub immutable: bool,
    /// Its value is masked like a Secret's.
    #[serde(default)]
    pub secret: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
}

/// A part of the package. It has one of `path`, `chart`, `kustomization` and `package`.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ComponentSpec {
    pub name: String,
    /// A file or a folder of manifests. A `*.yaml.j2` is a template.
    pub path: Option<String>,
    /// The folder of a Helm chart.
    pub chart: Option<String>,
    /// The folder of a kustomization.
    pub kustomization: Option<String>,
    /// Another package: a folder, a `.tgz`, or an `oci://` address.
    pub package: Option<String>,
    /// For a chart or a package. Its strings are templates.
    pub values: Option<Map<String, Value>>,
    /// The components that have to be ready before it starts.
    #[serde(default, deserialize_with = "or_empty")]
    pub depends_on: Vec<String>,
    /// An expression, such as a boolean parameter. While it is false, the component is pruned.
    pub when: Option<Condition>,
    /// It is left to someone else if they serve this kind, written `GROUP/VERSION/KIND`.
    pub unless_api: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "an expression, or true or false")]
pub enum Condition {
    Fixed(bool),
    Expression(String),
}

/// Reads a null, such as `parameters:` with nothing after it, as if the key were absent.
fn or_empty<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl PackageFile {
    pub fn of(file: &ConfigFile) -> Result<Self> {
        let mut package: Self = file.deserialize()?;
        let problems = package.problems();
        let located = problems.into_iter().map(|(at, problem)| file.origin.error_at(&at, problem).into());
        super::report_all(located.collect())?;
        if package.components.is_empty() {
            package.components.push(ComponentSpec {
                name: package.name.clone(),
                path: Some(".".into()),
                ..ComponentSpec::default()
            });
        }
        Ok(package)
    }

    /// Everything that is wrong with the file. Each problem comes with a JSON pointer to its field.
    fn problems(&self) -> Vec<(String, Error)> {
        let mut problems: Vec<(String, Result<(), Error>)> = vec![
            ("/name".into(), check_dns_label("package name", &self.name, 63).map_err(Error::from)),
            (
                "/version".into(),
                semver::Version::parse(&self.version)
                    .map(drop)
                    .map_err(|_| format!("`{}` is not a version such as 1.4.0", self.version).into()),
            ),
            (
                "/kubeVersion".into(),
                self.kube_version
                    .iter()
                    .try_for_each(|range| kube_version::parse(range).map(drop).map_err(Error::from)),
            ),
        ];
        for (name, parameter) in &self.parameters {
            let at = format!("/parameters/{}", pointer::escape(name));
            let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_word || ["release", "package"].contains(&name.as_str()) {
                problems.push((
                    at.clone(),
                    Err(Error::invalid(format!("`{name}` cannot name a parameter"))
                        .advise("use letters, digits and `_`; `release` and `package` are taken")),
                ));
            }
            let stated = parameter.default.iter().chain(parameter.r#enum.iter().flatten());
            problems
                .extend(stated.map(|value| (at.clone(), values::check(name, parameter, value).map_err(Error::from))));
        }
        for (profile, settings) in &self.profiles {
            for (name, value) in settings.iter().flatten() {
                let checked = values::find(self, name).and_then(|parameter| values::check(name, parameter, value));
                problems.push((
                    format!("/profiles/{}/{}", pointer::escape(profile), pointer::escape(name)),
                    checked.map_err(Error::from),
                ));
            }
        }
        let mut names = HashSet::new();
        for (index, component) in self.components.iter().enumerate() {
            let checked = if names.insert(&component.name) {
                self.check(component)
            } else {
                Err(Error::invalid(format!("two components are called `{}`", component.name)))
            };
            problems.push((format!("/components/{index}"), checked));
        }
        problems.into_iter().filter_map(|(at, result)| Some((at, result.err()?))).collect()
    }

    fn check(&self, component: &ComponentSpec) -> Result<(), Error> {
        let ComponentSpec { name, path, chart, kustomization, package, values, .. } = component;
        check_dns_label("component name", name, 63).map_err(Error::from)?;
        let known = || self.components.iter().map(|other| other.name.as_str());
        if [path, chart, kustomization, package].iter().filter(|source| source.is_some()).count() != 1 {
            Err(Error::invalid(format!(
                "component `{name}` needs just one of `path`, `chart`, `kustomization` and `package`"
            )))
        } else if values.is_some() && chart.is_none() && package.is_none() {
            Err(Error::invalid(format!("component `{name}` has `values`, which only a `chart` or a `package` takes")))
        } else if let Some(unknown) = component.depends_on.iter().find(|other| !known().any(|name| name == *other)) {
            Err(Error::invalid(format!(
                "component `{name}` depends on `{unknown}`, and there is none{}",
                suggest(unknown, known())
            )))
        } else if component.unless_api.as_ref().is_some_and(|api| super::split_api(api).is_none()) {
            Err("`unlessApi` is written GROUP/VERSION/KIND, such as cert-manager.io/v1/Certificate".into())
        } else {
            Ok(())
        }
    }
}

/// An error that shows a component's line.
pub fn blame(origin: &Origin, index: usize, component: &ComponentSpec, error: &anyhow::Error) -> anyhow::Error {
    origin.error_at(&format!("/components/{index}"), Error::of(error).within(format!("component `{}`", component.name)))
}
