//! References that miss within the input. The server accepts these, so each is a warning.
//!
//! What a reference names may well be outside the input. So only a wrong port or key of an object that is there counts.

use std::collections::HashMap;

use serde_json::Value;

use super::Problem;
use super::field::{Field, Problems, quoted};
use crate::manifest::fields::Fields;
use crate::manifest::{Object, ObjectId, pod_spec};
use crate::schema::builtin;
use crate::suggest::suggest;

/// A namespace, and the key and value of a label.
type Label<'a> = (Option<&'a str>, &'a str, &'a str);

#[derive(Default)]
pub struct Neighbours<'a> {
    objects: HashMap<&'a ObjectId, &'a Value>,
    /// Pods and pod templates, under each of their labels.
    pods: HashMap<Label<'a>, Vec<&'a Value>>,
}

impl<'a> Neighbours<'a> {
    pub fn new(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut neighbours = Self::default();
        for object in objects {
            neighbours.objects.insert(&object.id, &object.value);
            let template = pod_spec::of_kind(&object.id.kind).and_then(|spec| spec.strip_suffix("/spec"));
            if let Some(pod) = template.and_then(|at| object.value.pointer(at)) {
                for (key, value) in pod["metadata"]["labels"].entries() {
                    neighbours.pods.entry((object.id.namespace(), key, value.text())).or_default().push(pod);
                }
            }
        }
        neighbours
    }

    pub fn check(&self, object: &'a Object) -> Vec<Problem> {
        let (problems, id) = (Problems::default(), &object.id);
        let root = Field::root(&object.value, builtin::newest(), &problems);
        if id.kind.is("Service") {
            self.target_ports(&root, &object.value["spec"]["selector"], id.namespace());
        } else if id.kind.is("Ingress.networking.k8s.io") {
            let paths = root.at("/spec/rules").items().flat_map(|rule| rule.at("/http/paths").items());
            for backend in paths.map(|path| path.get("backend")).chain([root.at("/spec/defaultBackend")]) {
                self.backend(&backend.get("service"), id.namespace());
            }
        } else if let Some(spec) = pod_spec::of_kind(&id.kind).map(|at| root.at(at)) {
            let containers = pod_spec::CONTAINER_LISTS.iter().flat_map(|list| spec.get(list).items());
            for variable in containers
                .flat_map(|container| container.get("env").items())
                .filter(|variable| variable.has("valueFrom"))
            {
                self.key(&variable.at("/valueFrom/configMapKeyRef"), "ConfigMap", id.namespace());
                self.key(&variable.at("/valueFrom/secretKeyRef"), "Secret", id.namespace());
            }
        }
        problems.finish()
    }

    fn named(&self, kind: &str, namespace: Option<&str>, reference: &Field<'_>) -> Option<&'a Value> {
        self.objects.get(&ObjectId::new(kind, namespace, reference.value["name"].as_str()?)).copied()
    }

    fn target_ports(&self, service: &Field<'_>, selector: &'a Value, namespace: Option<&'a str>) {
        let with_label = |(key, value): (&'a String, &'a Value)| {
            self.pods.get(&(namespace, key, value.text())).map_or(&[][..], Vec::as_slice)
        };
        let fewest = selector.entries().map(with_label).min_by_key(|pods| pods.len()).unwrap_or_default();
        let is_selected =
            |pod: &&&Value| selector.entries().all(|(key, value)| pod["metadata"]["labels"][key] == *value);
        let pods: Vec<&&Value> = fewest.iter().filter(is_selected).collect();
        let containers =
            pods.iter().flat_map(|pod| pod_spec::CONTAINER_LISTS.iter().flat_map(|list| pod["spec"][list].items()));
        let names: Vec<&str> = containers
            .flat_map(|container| container["ports"].items())
            .filter_map(|port| port["name"].as_str())
            .collect();
        for target in service.at("/spec/ports").items().map(|port| port.get("targetPort")) {
            if !pods.is_empty() && !target.text().is_empty() && !names.contains(&target.text()) {
                let hint = suggest(target.text(), names.iter().copied());
                target.warn(format!("no pod that this Service selects has a port {}{hint}", quoted(target.text())));
            }
        }
    }

    fn backend(&self, backend: &Field<'_>, namespace: Option<&str>) {
        let ports =
            self.named("Service", namespace, backend).map_or(&[][..], |service| service["spec"]["ports"].items());
        let (port, name) = (backend.get("port"), backend.value["name"].text());
        let is_it = |known: &Value| {
            if port.has("name") { known["name"] == port.value["name"] } else { known["port"] == port.value["number"] }
        };
        if !ports.is_empty() && port.is_set() && !ports.iter().any(is_it) {
            port.warn(format!("the Service {} has no such port", quoted(name)));
        }
    }

    /// An object with no data at all is one that a controller fills.
    fn key(&self, reference: &Field<'_>, kind: &str, namespace: Option<&str>) {
        let Some(object) = self.named(kind, namespace, reference) else { return };
        let (maps, key) = (["data", "stringData", "binaryData"].map(|map| &object[map]), reference.get("key"));
        let mut keys = maps.iter().flat_map(|map| map.entries()).map(|(key, _)| key.as_str()).peekable();
        if reference.value["optional"] != true
            && keys.peek().is_some()
            && maps.iter().all(|map| map.get(key.text()).is_none())
        {
            key.warn(format!(
                "the {kind} {} has no key {}{}",
                quoted(object.name()),
                quoted(key.text()),
                suggest(key.text(), keys)
            ));
        }
    }
}
