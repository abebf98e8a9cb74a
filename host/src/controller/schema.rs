//! The parts of the Release CRD's schema that a Rust type cannot express.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::json;

use crate::pipeline::standard;

/// Adds a CEL rule that the API server enforces.
pub fn rule(rule: &'static str, message: &'static str) -> impl Fn(&mut Schema) {
    move |schema| _ = schema.insert("x-kubernetes-validations".into(), json!([{"rule": rule, "message": message}]))
}

pub fn any_map(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub fn duration(_: &mut SchemaGenerator) -> Schema {
    let mut schema = json_schema!({"type": "string", "maxLength": 20, "pattern": "^([0-9]+(ms|s|m|h))+$"});
    let is_in_range = "duration(self) >= duration('1s') && duration(self) <= duration('8760h')";
    rule(is_in_range, "it must lie between 1s and 8760h")(&mut schema);
    schema
}

pub fn deletion_limit(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-int-or-string": true, "minimum": 0, "maximum": u32::MAX, "pattern": "^([0-9]{1,9}|([0-9]{1,2}|100)%)$"})
}

/// The outline of a pipeline.yaml. Unknown fields are kept, so that Weft refuses a misspelt one, which the server would
/// drop without a word.
pub fn pipeline(_: &mut SchemaGenerator) -> Schema {
    let (strings, switch) = (json!({"type": "array", "items": {"type": "string"}}), json!({"type": "boolean"}));
    let text = |description: &str| json!({"description": description, "type": "string"});
    let open_map = |description: &str, properties| json!({"description": description, "type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    let standard_steps = standard::names().collect::<Vec<_>>();
    let select = json!({
        "kinds": strings, "names": strings, "namespaces": strings,
        "labels": {"type": "string"}, "annotations": {"type": "string"},
    });
    let allow = json!({
        "write": strings, "read": strings, "readNamespaces": strings,
        "add": switch, "discard": switch, "rename": switch, "recreate": switch, "secrets": switch,
    });
    let step = json!({
        "plugin": text("A built-in, an oci:// address, or a .wasm key of a ConfigMap of plain manifests."),
        "name": text("The step's name in messages."),
        "config": {"description": "The plugin's own settings.", "x-kubernetes-preserve-unknown-fields": true},
        "sha256": text("Refuses a plugin with any other bytes."),
        "verify": open_map("Refuses a plugin from a registry unless one of these keys has signed it.", json!({"keys": strings})),
        "timeout": text("How long the step may run."),
        "memory": text("How much memory the step may use."),
        "final": {"description": "Runs it last and read-only, on the finished objects.", "type": "boolean"},
        "live": {"description": "Runs it again at each write, rollback and repair of drift.", "type": "boolean"},
        "select": open_map("Which objects the step works on.", select.clone()),
        "exclude": open_map("Which objects it leaves out.", select),
        "allow": open_map("What the step may do.", allow),
    });
    json_schema!({
        "type": "object",
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": {
            "without": {
                "description": "The standard steps to leave out.",
                "type": "array",
                "items": {"type": "string", "enum": standard_steps},
            },
            "steps": {
                "description": "The steps, in the order that they run.",
                "type": "array",
                "items": {"type": "object", "required": ["plugin"], "x-kubernetes-preserve-unknown-fields": true, "properties": step},
            },
        },
    })
}
