//! The CustomResourceDefinition of Release.

use anyhow::Result;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::spec::ReleaseResource;
use crate::manifest::fields::Fields;

pub fn definition() -> Result<Value> {
    let mut crd = serde_json::to_value(ReleaseResource::crd())?;
    crd["spec"]["names"]["listKind"] = "ReleaseList".into();
    crd["spec"]["names"].take_key("shortNames");
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema.take_key("title");
    tidy(schema);
    // A rule can read `metadata.name` only at the root, and only if the schema has `metadata`.
    for (field, json_type) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")] {
        schema["properties"][field] = json!({"type": json_type});
    }
    schema["x-kubernetes-validations"] = json!([{
        "rule": "size(self.metadata.name) <= 53",
        "message": "the name of a Release has at most 53 characters",
    }]);
    Ok(crd)
}

/// Undoes what only reflects Rust. An `Option` is not nullable, so that the server drops a null as it drops a field.
fn tidy(schema: &mut Value) {
    schema.take_key("nullable");
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
    if let Some(items) = schema.get_mut("items") {
        tidy(items);
    }
    for (_, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        tidy(property);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::spec::ONE_SOURCE;
    use crate::manifest::{self, FieldPath, diff};
    use crate::report::Reporter;

    /// A Release that the released CRD accepted has to stay valid, and mean the same.
    #[test]
    fn the_released_crd_has_only_been_added_to() {
        // A rule that loses a condition, or gains a choice, still accepts all that it did.
        let released = include_str!("../../../tests/frozen/release-crd.yaml")
            .replace(" && !self.metadata.name.contains('.')", "")
            .replace("53 characters, and no dot", "53 characters")
            .replace("has(self.oci) != has(self.configMap)", &format!("'{ONE_SOURCE}'"))
            .replace("give exactly one of oci and configMap", "'give exactly one of oci, configMap and git'")
            .replace("A package in a registry", "A package or a Helm chart in a registry");
        let released = manifest::parse("crd", &released, &Reporter::default());
        let (mut released, mut current) = (released.unwrap()[0].value.clone(), definition().unwrap());
        [&mut released, &mut current].into_iter().for_each(make_comparable);
        let mut changes = Vec::new();
        diff(&FieldPath::default(), Some(&released), Some(&current), &mut changes);
        // A new field, or a new value of an enum.
        let is_addition = |path: &FieldPath| {
            path.0.iter().rev().nth(1).is_some_and(|parent| parent.is_key("properties") || parent.is_key("enum"))
        };
        changes.retain(|change| !(change.old.is_none() && is_addition(&change.path)));
        let changes: Vec<String> = changes
            .iter()
            .map(|change| format!("{}: {:?} -> {:?}", change.path.pointer(), change.old, change.new))
            .collect();
        assert_eq!(changes, [""; 0]);
    }

    /// The order of `required` means nothing, and the server holds every bound as a float.
    fn make_comparable(value: &mut Value) {
        if let Some(Value::Array(required)) = value.get_mut("required") {
            required.sort_by_key(Value::to_string);
        }
        match value {
            Value::Object(map) => map.values_mut().for_each(make_comparable),
            Value::Array(items) => items.iter_mut().for_each(make_comparable),
            Value::Number(number) => *value = number.as_f64().into(),
            _ => {}
        }
    }
}
