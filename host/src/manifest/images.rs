//! The container images that objects use.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Object;
use super::fields::Fields;
use super::pod_spec::{self, CONTAINER_LISTS};

/// The images that objects use, sorted and without repeats.
///
/// This covers every container and image volume of every pod spec. In a custom resource it also covers any other list
/// of containers, and any `image` or `imageName` that has a tag or a digest.
///
/// Operators often get images through a container's arguments or environment. Such a value counts if it is a whole
/// image reference, with a registry and a tag or digest.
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
    let containers = CONTAINER_LISTS.iter().flat_map(|list| spec[list].items());
    containers.flat_map(|container| passed_images(container).chain([container["image"].text()]))
}

fn passed_images(container: &Value) -> impl Iterator<Item = &str> {
    let arguments = container["command"].items().iter().chain(container["args"].items()).map(Fields::text);
    let values = arguments.map(|text| match text.split_once('=') {
        Some((_, value)) if text.starts_with('-') => value,
        _ => text,
    });
    let has_registry = |text: &str| {
        let host = text.split_once('/').map_or("", |(host, _)| host);
        host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !host.contains('@')
            && (host.contains(['.', ':']) || host == "localhost")
    };
    let values = values.chain(container["env"].items().iter().map(|variable| variable["value"].text()));
    values.filter(move |text| is_pinned_reference(text) && has_registry(text))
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
