//! What `helm template` printed, by the file that each part came from.

use std::cell::OnceCell;

use serde_json::Value;

use super::Moment;
use crate::manifest::fields::{Fields, HOOK};
use crate::manifest::{self, Object, hash};
use crate::report::Reporter;

const HEADING: &str = "---\n# Source: ";

pub struct Output {
    parts: Vec<Part>,
    pub moment: Moment,
    pub notes: String,
    /// What Helm said on the side.
    pub log: Vec<String>,
}

pub struct Part {
    /// The file, from the chart's name on.
    source: String,
    text: String,
    objects: OnceCell<Vec<Object>>,
}

impl Part {
    /// None if it is not valid. The loader then reports that.
    pub fn objects(&self) -> &[Object] {
        self.objects.get_or_init(|| objects_in(&self.text))
    }

    fn is_from_crds(&self) -> bool {
        self.source.split('/').skip(1).find(|folder| ["crds", "templates"].contains(folder)) == Some("crds")
    }

    pub fn is_a_test(&self) -> bool {
        let is_test = |object: &Object| {
            object
                .value
                .annotation(HOOK)
                .is_some_and(|events| events.split(',').all(|event| event.trim().starts_with("test")))
        };
        !self.objects().is_empty() && self.objects().iter().all(is_test)
    }
}

pub fn objects_in(text: &str) -> Vec<Object> {
    let text = manifest::Text::Bytes { name: String::new(), bytes: text.into() };
    manifest::read_texts_unchecked(vec![text], &Reporter::default()).unwrap_or_default()
}

/// The same for the same objects in any order.
pub fn fingerprint<'a>(objects: impl IntoIterator<Item = &'a Object>) -> String {
    let mut hashes: Vec<String> = objects.into_iter().map(|object| hash::short(&object.value)).collect();
    hashes.sort_unstable();
    hash::short(&Value::from(hashes))
}

impl Output {
    pub fn parse(printed: &str, moment: Moment) -> Self {
        let (printed, separator) = (format!("\n{printed}"), format!("\n{HEADING}"));
        let part = |part: &str| {
            let (source, text) = part.split_once('\n').unwrap_or((part, ""));
            Part { source: source.into(), text: format!("{text}\n"), objects: OnceCell::new() }
        };
        let parts = printed.strip_suffix('\n').unwrap_or(&printed).split(&separator).skip(1).map(part).collect();
        Self { parts, moment, notes: String::new(), log: Vec::new() }
    }

    pub fn text(&self) -> String {
        self.parts.iter().map(|part| format!("{HEADING}{}\n{}", part.source, part.text)).collect()
    }

    /// Removes the part that a template of the chart itself gave.
    pub fn take(&mut self, template: &str) -> Option<Part> {
        let is_it = |part: &Part| part.source.split_once('/').is_some_and(|(_, rest)| rest == template);
        self.parts.iter().position(is_it).map(|index| self.parts.remove(index))
    }

    pub fn crds(&self) -> Vec<Object> {
        let objects = self.parts.iter().filter(|part| part.is_from_crds()).flat_map(Part::objects);
        objects.filter(|object| object.id.kind.is_crd()).cloned().collect()
    }

    pub fn retain_crds(&mut self, mut is_wanted: impl FnMut(&str) -> bool) {
        self.parts.retain(|part| !part.is_from_crds() || is_wanted(part.text.trim()));
    }

    /// Removes each test hook that the `other` output does not have in just the same form.
    pub fn drop_tests_not_in(&mut self, other: &Self) {
        self.parts.retain(|part| other.parts.iter().any(|twin| twin.text == part.text) || !part.is_a_test());
    }

    /// What its templates gave, without the tests.
    pub fn deployed(&self) -> impl Iterator<Item = &Object> {
        self.parts.iter().filter(|part| !part.is_from_crds() && !part.is_a_test()).flat_map(Part::objects)
    }

    pub fn fingerprint(&self) -> String {
        fingerprint(self.deployed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_add_up_to_what_was_printed_after_any_preamble() {
        let manifests = "---\n# Source: a/crds/x.yaml\nk: |\n  ---\n  # Source: not\n\n---\n# Source: a/templates/crds/y.yaml\nk: |+\n  v\n\n";
        for preamble in ["", "Pulled: registry.example.com/a:1\nDigest: sha256:00\n"] {
            let output = Output::parse(&format!("{preamble}{manifests}"), Moment::INSTALL);
            assert_eq!(output.text(), manifests);
            assert_eq!(output.parts.iter().map(Part::is_from_crds).collect::<Vec<_>>(), [true, false]);
        }
    }
}
