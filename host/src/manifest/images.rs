//! The container images that objects use.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Object;
use super::fields::Fields;
use super::pod_spec::{self, CONTAINER_LISTS};

/// The images that objects use, sorted and without repeats.
///
/// That is every container and image volume of every pod spec. In a custom resource it is also any
/// other list of containers, and any `image` or `imageName` that has a tag or a digest.
pub fn images<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<String> {
    let mut found = BTreeSet::new();
    for object in objects {
        for spec in pod_spec::find(object).iter().filter_map(|at| at.get(&object.value)) {
            found.extend(container_images(spec));
            found.extend(spec["volumes"].items().iter().map(|volume| volume["image"]["reference"].text()));
        }
        if !object.id.kind.is_built_in() {
            search(&object.value["spec"], &mut found);
        }
    }
    found.into_iter().filter(|image| !image.is_empty()).map(Into::into).collect()
}

fn container_images(spec: &Value) -> impl Iterator<Item = &str> {
    CONTAINER_LISTS.iter().flat_map(|list| spec[list].items()).map(|container| container["image"].text())
}

fn search<'a>(node: &'a Value, found: &mut BTreeSet<&'a str>) {
    found.extend(container_images(node));
    found.extend(
        ["image", "imageName"].map(|key| node[key].text()).into_iter().filter(|text| is_pinned_reference(text)),
    );
    for child in node.entries().map(|(_, child)| child).chain(node.items()) {
        search(child, found);
    }
}

fn is_pinned_reference(text: &str) -> bool {
    let is_reference = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:@".contains(&byte));
    is_reference && !text.contains("//") && text.rsplit('/').next().is_some_and(|last| last.contains(':'))
}
