//! A dry run makes up the ports and addresses that the server allocates. The real write gets others.

use std::borrow::Cow;

use serde_json::Value;

use super::desired::DesiredObject;
use crate::manifest::fields::Fields;

const TO_BE_ALLOCATED: &str = "(to be allocated)";

/// The `result` of a dry run, with words in place of each port and address that is neither live nor in the body.
pub fn as_shown<'a>(desired: &DesiredObject, live: &Value, result: &'a Value) -> Cow<'a, Value> {
    if !desired.id().kind.is("Service") {
        return Cow::Borrowed(result);
    }
    let mut shown = result.clone();
    let (wanted, held, spec) = (&desired.body["spec"], &live["spec"], shown.map_mut("spec"));
    let hide_unless = |value: Option<&mut Value>, known: &[&Value]| {
        if let Some(value) = value.filter(|value| !known.contains(&&**value)) {
            *value = TO_BE_ALLOCATED.into();
        }
    };
    hide_unless(spec.get_mut("healthCheckNodePort"), &[&wanted["healthCheckNodePort"], &held["healthCheckNodePort"]]);
    let addresses: Vec<&Value> =
        [wanted, held].iter().flat_map(|spec| spec["clusterIPs"].items().iter().chain([&spec["clusterIP"]])).collect();
    if spec["clusterIP"] != "None" {
        hide_unless(spec.get_mut("clusterIP"), &addresses);
        for address in spec.get_mut("clusterIPs").and_then(Value::as_array_mut).into_iter().flatten() {
            hide_unless(Some(address), &addresses);
        }
    }
    for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
        // The server carries a node port over by the port's name, and an apply by its number.
        let is_same = |other: &&Value| other["name"] == port["name"] || other["port"] == port["port"];
        let twins = wanted["ports"].items().iter().chain(held["ports"].items()).filter(is_same);
        let known: Vec<&Value> = twins.map(|twin| &twin["nodePort"]).collect();
        hide_unless(port.get_mut("nodePort"), &known);
    }
    Cow::Owned(shown)
}
