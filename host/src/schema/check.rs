//! Finds what the API server would refuse in an object, without asking it.
//!
//! An error is something that the server is known to refuse. What is only likely to be a mistake is a warning.

mod constraints;
mod field;
mod origin;
mod references;
mod rules;
mod structure;
#[cfg(test)]
mod tests;
mod text;

use std::collections::HashMap;

use serde_json::Value;

use self::constraints::Patterns;
use self::field::{Field, Problems};
pub use self::origin::in_input;
pub use self::references::Neighbours;
use self::structure::Walk;
use super::{Minor, Shape, builtin};
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, Object};
use crate::report::Severity;
use crate::suggest::{nearest, suggest};

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub severity: Severity,
    /// A JSON pointer. The field may be one that is missing.
    pub at: String,
    pub message: String,
}

pub struct Checker<'a> {
    version: Minor,
    definitions: HashMap<GroupKind, &'a Value>,
    patterns: Patterns,
}

impl<'a> Checker<'a> {
    /// Of two CRDs for one kind, the later one counts.
    pub fn new(version: Minor, definitions: impl IntoIterator<Item = &'a Value>) -> Self {
        let definitions = definitions.into_iter().map(|crd| (GroupKind::defined_by(crd), crd)).collect();
        Self { version, definitions, patterns: Patterns::default() }
    }

    pub fn definition(&self, kind: &GroupKind) -> Option<&'a Value> {
        self.definitions.get(kind).copied()
    }

    pub fn shape_of(&self, object: &Object) -> Option<Shape<'a>> {
        self.shape(object).ok()
    }

    /// Whether the object's kind may well exist, but cannot be checked.
    pub fn lacks_schema(&self, object: &Object) -> bool {
        self.shape(object).is_err_and(|problem| problem.severity == Severity::Warning)
    }

    pub fn check(&self, object: &Object) -> Vec<Problem> {
        let (problems, shape) = (Problems::default(), self.shape(object));
        let custom = shape.as_ref().ok().filter(|shape| !shape.is_built_in()).copied();
        let defaulted = custom.map(|shape| constraints::with_defaults(&object.value, shape));
        let root = Field::root(defaulted.as_ref().unwrap_or(&object.value), self.version, &problems);
        let walk = Walk::new(&self.patterns);
        match shape {
            Ok(shape) => walk.check(&root, shape),
            Err(problem) => {
                root.get(&problem.at).report(problem.severity, problem.message);
                Shape::of_unknown_kind().field("metadata").inspect(|shape| walk.check(&root.get("metadata"), *shape));
            }
        }
        self.warn_of_deprecation(&root, object);
        rules::of_object(&root, &object.id.kind, custom.is_some());
        problems.finish()
    }

    /// The problem's `at` is a key of the object.
    fn shape(&self, object: &Object) -> Result<Shape<'a>, Problem> {
        let (api_version, kind) = (object.value["apiVersion"].text(), object.id.kind.kind());
        let error = |at: &str, message: String| Problem { severity: Severity::Error, at: at.into(), message };
        let unchecked =
            |reason: String| Problem { severity: Severity::Warning, ..error("kind", format!("unchecked: {reason}")) };
        if let Some(crd) = self.definition(&object.id.kind) {
            let versions = crd["spec"]["versions"].items().iter().filter(|version| version["served"] == true);
            let served: Vec<&str> = versions.map(|version| version["name"].text()).collect();
            if !served.contains(&object.version()) {
                let version = object.version();
                return Err(error(
                    "apiVersion",
                    format!("its CRD does not serve `{version}`{}", suggest(version, served)),
                ));
            }
            return Shape::of_custom(crd, api_version).ok_or_else(|| unchecked("its CRD has no schema".into()));
        }
        match (builtin::serves(api_version, kind, self.version), builtin::removal(api_version, kind)) {
            (Some(true), _) => Shape::of_built_in(api_version, kind)
                .ok_or_else(|| unchecked(format!("Weft has no schemas from before Kubernetes {}", builtin::oldest()))),
            (Some(false), Some(removal)) if removal.version <= self.version => {
                let remedy = removal.successor.map_or("it has no successor".into(), |api| format!("use {api}"));
                Err(error(
                    "apiVersion",
                    format!("Kubernetes {} removed {kind} from {api_version}; {remedy}", removal.version),
                ))
            }
            (Some(false), _) => Err(error(
                "apiVersion",
                format!("Kubernetes {} does not have {kind} in {api_version} yet", self.version),
            )),
            (None, _) => Err(match self.likely_slip(object) {
                Some((at, message)) => error(at, message),
                None if object.id.kind.is_built_in() => unchecked(format!(
                    "Kubernetes {} serves no {kind} in {api_version} by default",
                    self.version.min(builtin::newest())
                )),
                None => unchecked(format!("there is no schema for {}; give its CRD with `--crds`", object.id.kind)),
            }),
        }
    }

    /// For a kind with no schema: why no cluster can have it. A cluster may turn on an alpha or a beta API.
    fn likely_slip(&self, object: &Object) -> Option<(&'static str, String)> {
        let (api_version, id) = (object.value["apiVersion"].text(), &object.id.kind);
        let is_stable = !api_version.contains("alpha") && !api_version.contains("beta");
        // The group of a CRD has a dot.
        let is_beyond_doubt = !id.is_built_in() && !id.group().contains('.')
            || id.is_built_in() && is_stable && self.version <= builtin::newest();
        let served = || builtin::kinds().filter(|(api, kind)| builtin::serves(api, kind, self.version) == Some(true));
        if !is_beyond_doubt {
            let siblings = self.definitions.keys().filter(|known| known.group() == id.group()).map(GroupKind::kind);
            let meant = siblings.filter(|known| known.eq_ignore_ascii_case(id.kind())).min()?;
            return Some(("kind", format!("there is no kind `{}`; did you mean `{meant}`?", id.kind())));
        }
        Some(match served().filter(|(_, kind)| *kind == id.kind()).last() {
            Some((meant, kind)) => ("apiVersion", format!("{api_version} has no {kind}; did you mean `{meant}`?")),
            None => {
                let meant = nearest(id.kind(), served().map(|(_, kind)| kind));
                let hint = meant.map(|meant| format!("; did you mean `{meant}`?")).unwrap_or_default();
                ("kind", format!("{api_version} has no kind `{}`{hint}", id.kind()))
            }
        })
    }

    fn warn_of_deprecation(&self, root: &Field<'_>, object: &Object) {
        let (api_version, kind) = (root.get("apiVersion"), object.id.kind.kind());
        if let Some(removal) =
            builtin::removal(api_version.text(), kind).filter(|removal| removal.version > self.version)
        {
            let remedy = removal.successor.map(|api| format!("; move to {api}")).unwrap_or_default();
            api_version.warn(format!(
                "Kubernetes {} removes {kind} from {}{remedy}",
                removal.version,
                api_version.text()
            ));
        }
        let versions = self.definition(&object.id.kind).map_or(&[][..], |crd| crd["spec"]["versions"].items());
        if versions.iter().any(|version| version["name"] == object.version() && version["deprecated"] == true) {
            api_version.warn(format!("its CRD marks {} as deprecated", api_version.text()));
        }
    }
}
