//! Live values that Weft does not manage and that rule out its own. An apply cannot remove them, so a patch goes first.

use serde_json::{Value, json};

use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

/// The field of `spec` that has to be replaced whole before the apply, if any.
pub fn field(kind: &GroupKind, live: &Value, body: &Value) -> Option<&'static str> {
    let (held, wanted) = (&live["spec"], &body["spec"]);
    // The server's default `rollingUpdate` is forbidden beside any other type.
    let drops_rolling = |field: &str| {
        !matches!(wanted[field]["type"].text(), "" | "RollingUpdate")
            && wanted[field]["rollingUpdate"].is_null()
            && held[field]["rollingUpdate"].is_object()
    };
    // Ports are merged by number, so one that was renumbered by hand would stay beside its namesake.
    let is_renumbered = |port: &Value| {
        let number = |port: &Value| (port["port"].count(), port["protocol"].as_str().unwrap_or("TCP").to_string());
        let ports = wanted["ports"].items();
        let has_namesake = ports.iter().any(|own| own["name"].text() == port["name"].text());
        has_namesake && !ports.iter().any(|own| number(own) == number(port))
    };
    match (kind.group(), kind.kind()) {
        ("apps", "Deployment") if drops_rolling("strategy") => Some("strategy"),
        ("apps", "StatefulSet") if drops_rolling("updateStrategy") => Some("updateStrategy"),
        ("", "Service") if held["ports"].items().iter().any(is_renumbered) && is_edited_by_others(live) => {
            Some("ports")
        }
        _ => None,
    }
}

/// The merge patch that replaces such a field.
pub fn patch(field: &str, body: &Value) -> Value {
    let mut value = body["spec"][field].clone();
    if value.is_object() {
        value["rollingUpdate"] = Value::Null;
    }
    json!({"spec": {field: value}})
}

fn is_edited_by_others(service: &Value) -> bool {
    let mut others = service["metadata"]["managedFields"]
        .items()
        .iter()
        .filter(|entry| entry["manager"] != crate::plugin::FIELD_MANAGER);
    others.any(|entry| entry["fieldsV1"]["f:spec"]["f:ports"].is_object())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_replaced_only_where_an_apply_could_not_succeed() {
        let rolling = json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": {}}});
        let ports = |name: &str, port: u16| json!({"ports": [{"name": name, "port": port}]});
        // The live spec, who wrote it, and the wanted spec.
        let cases = [
            ("Deployment.apps", rolling.clone(), "weft", json!({"strategy": {"type": "Recreate"}}), Some("strategy")),
            ("Deployment.apps", rolling.clone(), "weft", json!({}), None),
            ("Rollout.test", rolling, "weft", json!({"strategy": {"type": "Recreate"}}), None),
            ("Service", ports("http", 81), "kubectl-edit", ports("http", 80), Some("ports")),
            ("Service", ports("http", 81), "weft", ports("http", 80), None),
            ("Service", ports("theirs", 81), "kubectl-edit", ports("http", 80), None),
        ];
        for (kind, held, manager, wanted, expected) in cases {
            let managed = json!([{"manager": manager, "fieldsV1": {"f:spec": {"f:ports": {}}}}]);
            let live = json!({"metadata": {"managedFields": managed}, "spec": held});
            assert_eq!(field(&GroupKind::named(kind), &live, &json!({"spec": wanted})), expected, "{kind} {live}");
        }
    }
}
