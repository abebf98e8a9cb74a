//! Walks an object beside its schema: types, unknown and required fields, and the keys of lists.

use std::collections::HashSet;

use serde_json::Value;

use super::constraints::{self, Patterns};
use super::field::{Field, quoted};
use super::rules;
use super::text::{Text, decoded};
use crate::manifest::fields::{Fields, type_name};
use crate::report::Severity;
use crate::schema::{Shape, builtin};
use crate::suggest::nearest;

const QUANTITY: &str = "api.resource.Quantity";
const JSON_SCHEMA: &str = "apiextensions.v1.JSONSchemaProps";

/// The published schemas require these, but the server fills them in or does without.
const NOT_REALLY_REQUIRED: [(&str, &[&str]); 18] = [
    ("apiextensions.v1.CustomResourceDefinitionVersion", &["served", "storage"]),
    ("apps.v1.ControllerRevision", &["revision"]),
    ("batch.v1.PodFailurePolicy", &["rules"]),
    ("batch.v1.PodFailurePolicyOnPodConditionsPattern", &["status"]),
    ("core.v1.Event", &["involvedObject"]),
    ("core.v1.HTTPHeader", &["value"]),
    ("core.v1.ISCSIPersistentVolumeSource", &["lun"]),
    ("core.v1.ISCSIVolumeSource", &["lun"]),
    ("core.v1.LimitRangeSpec", &["limits"]),
    ("core.v1.PreferredSchedulingTerm", &["preference"]),
    ("core.v1.SleepAction", &["seconds"]),
    ("core.v1.Sysctl", &["value"]),
    ("discovery.v1.EndpointSlice", &["endpoints"]),
    ("rbac.v1.RoleRef", &["apiGroup"]),
    ("scheduling.v1.PriorityClass", &["value"]),
    ("storage.v1.CSIDriver", &["spec"]),
    ("storage.v1.CSINodeSpec", &["drivers"]),
    ("storage.v1.TokenRequest", &["audience"]),
];

#[derive(Clone, Copy)]
pub struct Walk<'a> {
    patterns: &'a Patterns,
    /// The server drops an unknown field here, where elsewhere it refuses one.
    drops_unknown_fields: bool,
}

impl<'a> Walk<'a> {
    pub fn new(patterns: &'a Patterns) -> Self {
        Self { patterns, drops_unknown_fields: false }
    }

    pub fn check(self, field: &Field<'_>, shape: Shape<'_>) {
        if field.value.is_null() {
            return;
        }
        if shape.is_nested_schema() {
            if let Some(schema) = Shape::of_type(JSON_SCHEMA).filter(|_| field.value.is_object()) {
                Self { drops_unknown_fields: true, ..self }.check(field, schema);
            }
            return;
        }
        if let Some(wanted) = wanted_type(field.value, shape) {
            return field.is_misread(
                Severity::Error,
                format!("this is {}, and must be {wanted}{}", type_name(field.value), hint(field.value, wanted)),
            );
        }
        match field.value {
            Value::Object(_) => self.map(field, shape),
            Value::Array(_) => self.list(field, shape),
            _ if shape.is_built_in() => built_in_scalar(field, shape),
            _ => {}
        }
        match shape.type_name() {
            Some(JSON_SCHEMA) => rules::crd::schema_node(field, self),
            Some(name) => rules::of_type(name, field),
            None if !shape.is_built_in() => constraints::check(field, shape.keywords(), self.patterns),
            None => {}
        }
    }

    pub fn patterns(self) -> &'a Patterns {
        self.patterns
    }

    fn map(self, field: &Field<'_>, shape: Shape<'_>) {
        for (key, child) in field.entries() {
            match shape.field(key) {
                // The server ignores a status that is written with the rest, as in a StatefulSet's claim templates.
                Some(_) if key == "status" && shape.is_built_in() && shape.field("metadata").is_some() => {}
                Some(inner) => match (inner.since(), inner.removed()) {
                    (Some(since), _) if field.version < since => {
                        child.error(format!("Kubernetes {} does not have the field `{key}` yet", field.version));
                    }
                    (_, Some(removed)) if removed <= field.version => {
                        child.error(format!("Kubernetes {} no longer has the field `{key}`", field.version));
                    }
                    _ => self.check(&child, inner),
                },
                None if shape.is_open() || shape.is_custom_object() && ["apiVersion", "kind"].contains(&key) => {}
                None => self.unknown(field, shape, key),
            }
        }
        if let Some(name) = shape.type_name() {
            let excused =
                NOT_REALLY_REQUIRED.iter().find(|(known, _)| *known == name).map_or(&[][..], |(_, keys)| keys);
            for key in shape.keywords()["required"].items().iter().map(Fields::text) {
                if !field.has(key) && !excused.contains(&key) {
                    field.get(key).required();
                }
            }
        }
    }

    fn unknown(self, parent: &Field<'_>, shape: Shape<'_>, key: &str) {
        let mut message = format!("unknown field {}", quoted(key));
        let holds_it = |name: &&str| {
            let inner = shape.field(name).map(|inner| inner.item().unwrap_or(inner));
            inner.is_some_and(|inner| inner.field_names().any(|known| known == key))
        };
        if let Some(meant) = nearest(key, shape.field_names()) {
            message += &format!("; did you mean `{meant}`?");
        } else if let Some(home) = shape.field_names().filter(holds_it).max_by_key(|name| parent.has(name)) {
            message += &format!("; does it belong under `{home}`?");
        }
        let may_be_new = shape.is_built_in() && parent.version > builtin::newest();
        if may_be_new {
            message = format!("unchecked, since Weft's schemas end at Kubernetes {}: {message}", builtin::newest());
        }
        let severity = if may_be_new || self.drops_unknown_fields { Severity::Warning } else { Severity::Error };
        parent.get(key).report(severity, message);
    }

    fn list(self, field: &Field<'_>, shape: Shape<'_>) {
        let Some(item_shape) = shape.item() else { return };
        let keys = shape.list_keys();
        let mut seen = HashSet::new();
        for item in field.items() {
            let keywords = item_shape.keywords();
            let needs_a_value = if shape.is_built_in() {
                !keys.is_empty() || keywords.get("enum").is_some()
            } else {
                keywords["nullable"] != true && keywords.get("type").is_some()
            };
            if item.value.is_null() && needs_a_value {
                item.is_misread(Severity::Error, "this item is empty".into());
            }
            self.check(&item, item_shape);
            let key_of =
                |key: &&str| item.value.get(key).or_else(|| item_shape.field(key)?.default()).map(Value::to_string);
            let identity = match keys.as_slice() {
                [] if shape.is_set() => Some(vec![item.value.to_string()]),
                [] => None,
                keys => keys.iter().map(key_of).collect(),
            };
            if identity.is_some_and(|identity| !seen.insert(identity)) {
                let what = if keys.is_empty() { "value".into() } else { format!("`{}`", keys.join("` and `")) };
                item.error(format!("an earlier item has the same {what}, which server-side apply refuses"));
            }
        }
    }
}

/// What the value should have been, if it is of another type.
fn wanted_type(value: &Value, shape: Shape<'_>) -> Option<&'static str> {
    let keywords = shape.keywords();
    if shape.type_name() == Some(QUANTITY) {
        return (!value.is_string() && !value.is_number()).then_some("a quantity");
    }
    if keywords["format"] == "int-or-string" || keywords["x-kubernetes-int-or-string"] == true {
        return (!value.is_string() && !constraints::is_integer(value)).then_some("an integer or a string");
    }
    constraints::unmet_type(value, keywords["type"].text())
}

fn hint(value: &Value, wanted: &str) -> &'static str {
    match (value, wanted) {
        (Value::Bool(_) | Value::Number(_), "a string") => "; put it in quotes",
        (Value::String(text), "an integer" | "a number") if text.parse::<f64>().is_ok() => "; remove the quotes",
        (Value::String(text), "a boolean") if text.parse::<bool>().is_ok() => "; remove the quotes",
        (Value::Object(_) | Value::String(_), "a list") => "; start each item with `- `",
        _ => "",
    }
}

fn built_in_scalar(field: &Field<'_>, shape: Shape<'_>) {
    let keywords = shape.keywords();
    match keywords["format"].text() {
        "int32" if field.integer().is_some_and(|number| i32::try_from(number).is_err()) => {
            field.is_misread(
                Severity::Warning,
                "this does not fit in 32 bits, so the server would take it for another number".into(),
            );
        }
        "int-or-string" => _ = field.within(i32::MIN.into()..=i32::MAX.into()),
        "date-time" => field.names(field.text(), Text::Time),
        // The value may be a Secret's, so the message does not quote it.
        "byte" if decoded(field.text()).is_none() => field.error("this is not base64"),
        _ if shape.type_name() == Some(QUANTITY) && field.value.is_string() => {
            field.names(field.text(), Text::Quantity)
        }
        _ => {}
    }
    if let Some(Value::Array(allowed)) = keywords.get("enum") {
        field.one_of(&allowed.iter().map(Fields::text).filter(|text| !text.is_empty()).collect::<Vec<_>>());
    }
}
