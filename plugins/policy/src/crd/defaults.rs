//! What the API server does to a custom resource as it decodes it.

use weft_sdk::Value as Json;

use super::field_schema;

/// Drops unknown fields and the nulls that the schema does not allow, and fills in defaults.
pub fn apply_schema(object: &mut Json, schema: &Json) {
    apply(object, schema, true, false);
}

fn apply(value: &mut Json, schema: &Json, is_root: bool, is_preserved: bool) {
    let is_preserved = is_preserved || schema["x-kubernetes-preserve-unknown-fields"] == true;
    if let (true, Some(default)) = (value.is_null() && schema["nullable"] != true, schema.get("default")) {
        *value = default.clone();
    }
    match value {
        Json::Array(list) => {
            for item in list {
                apply(item, &schema["items"], false, is_preserved);
            }
        }
        Json::Object(fields) => {
            for (key, field) in schema["properties"].as_object().into_iter().flatten() {
                if let (Some(default), false) = (field.get("default"), fields.contains_key(key)) {
                    fields.insert(key.clone(), default.clone());
                }
            }
            let is_resource = is_root || schema["x-kubernetes-embedded-resource"] == true;
            fields.retain(|key, field| match field_schema(schema, key) {
                _ if is_resource && matches!(key.as_str(), "apiVersion" | "kind" | "metadata") => true,
                Some(schema) => {
                    apply(field, schema, false, false);
                    !field.is_null() || schema["nullable"] == true
                }
                None => is_preserved || schema["additionalProperties"] == true,
            });
        }
        _ => {}
    }
}
