//! What a replacement keeps and loses, and what its check has to allow for while the object that it replaces still exists.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::desired::DesiredObject;
use crate::error::ExceededQuota;
use crate::manifest::drop_server_fields;
use crate::manifest::fields::Fields;
use crate::release::ownership::merge::{Extra, merge};

/// The kinds that a quota can count without the `count/` prefix.
const COUNTED: [&str; 6] =
    ["configmaps", "persistentvolumeclaims", "pods", "replicationcontrollers", "secrets", "services"];

const DEFAULT_NODE_PORTS: RangeInclusive<i64> = 30000..=32767;

/// Leaves out of a Service the address and the node ports that the `live` one holds, and will give up.
///
/// The server allocates those before it validates or admits a Service. Its refusal of one would hide any other.
pub fn drop_held_allocations(service: &mut Value, live: &Value) {
    let (held, spec) = (&live["spec"], service.map_mut("spec"));
    let address = spec["clusterIP"].as_str().or(spec["clusterIPs"][0].as_str());
    if address.is_some_and(|address| address != "None" && held["clusterIP"] == address) {
        spec.take_key("clusterIP");
        spec.take_key("clusterIPs");
    }
    let held_ports: Vec<&Value> =
        held["ports"].items().iter().map(|port| &port["nodePort"]).chain([&held["healthCheckNodePort"]]).collect();
    if held_ports.contains(&&spec["healthCheckNodePort"]) {
        spec.take_key("healthCheckNodePort");
    }
    // On a Service of any other type, a node port is a mistake that the check has to find.
    if spec["type"] == "NodePort" || spec["type"] == "LoadBalancer" {
        for port in spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten() {
            if held_ports.contains(&&port["nodePort"]) {
                port.take_key("nodePort");
            }
        }
    }
}

/// What a StatefulSet that keeps its pods is created as: the body, with its live size and what other managers have set.
/// With anything else, its controller would replace the pods, or delete some. The second value is its `managedFields`.
pub fn carried_over(desired: &DesiredObject, live: &Value) -> (Value, Value) {
    let mut defaults = merge(live, &desired.body, &[]).extras;
    defaults.retain(|extra| {
        !extra.is_managed() && !extra.place.is_replicas() && extra.place.keys().next() != Some("metadata")
    });
    let mut object = merge(live, &desired.body, &defaults).object;
    let managers = object["metadata"]["managedFields"].take();
    drop_server_fields(&mut object);
    (object, managers)
}

/// A warning for each live step that kept something of the old object, which the new one will not have.
fn what_starts_afresh(desired: &DesiredObject) -> Vec<String> {
    let mut warnings = Vec::new();
    let (kept, fresh) = (&desired.body["spec"]["replicas"], &desired.fresh_body["spec"]["replicas"]);
    if kept.is_null() && !fresh.is_null() {
        warnings.push("it starts again from its manifest's replicas, although someone has scaled it".into());
    } else if kept != fresh {
        warnings.push(format!("it starts again from its manifest's replicas, and not from its autoscaler's {kept}"));
    }
    for edits in desired.live_edits().chunk_by(|one, other| one.step == other.step) {
        let paths = edits.iter().map(|edit| &edit.change.path).filter(|path| !path.is_within(&["spec", "replicas"]));
        let paths: Vec<String> = paths.map(|path| path.pointer().to_string()).collect();
        if !paths.is_empty() {
            let (step, paths) = (&edits[0].step, paths.join(", "));
            warnings.push(format!("it starts again without the live values that step `{step}` keeps: {paths}"));
        }
    }
    warnings
}

/// All that a plan has to say about an object that is created again from its manifest alone.
pub fn warnings(desired: &DesiredObject, live: &Value) -> Vec<String> {
    let mut warnings = what_starts_afresh(desired);
    warnings.extend(lost_values(desired, live));
    if desired.id().kind.is("Service") {
        warnings.extend(doubtful_node_ports(&desired.fresh_body, live));
    }
    warnings
}

/// A warning that names what other managers have set in an object, and the new one will not have.
fn lost_values(desired: &DesiredObject, live: &Value) -> Option<String> {
    let is_lost = |extra: &&Extra| {
        extra.is_managed()
            && extra.managers != ["kube-controller-manager"]
            && extra.place.keys().next() != Some("status")
    };
    let extras = merge(live, &desired.fresh_body, &[]).extras;
    let named = |extra: &Extra| format!("{} (`{}`)", extra.place, extra.managers.join("`, `"));
    let lost: Vec<String> = extras.iter().filter(is_lost).map(named).collect();
    (!lost.is_empty()).then(|| format!("the new object will not have what others have set: {}", lost.join(", ")))
}

/// A warning for each node port that a new Service may be refused, although its dry run passes: that checks no range.
fn doubtful_node_ports(service: &Value, live: &Value) -> Vec<String> {
    let node_ports = |service: &Value| -> Vec<i64> {
        let spec = &service["spec"];
        spec["ports"]
            .items()
            .iter()
            .map(|port| &port["nodePort"])
            .chain([&spec["healthCheckNodePort"]])
            .map(Fields::count)
            .collect()
    };
    let is_doubtful = |port: &i64| *port != 0 && !DEFAULT_NODE_PORTS.contains(port) && !node_ports(live).contains(port);
    let warning = |port: i64| {
        format!(
            "node port {port} is outside the default range; unless the cluster allows it, the Service is deleted and cannot be created"
        )
    };
    node_ports(service).into_iter().filter(is_doubtful).map(warning).collect()
}

/// Whether a quota refuses the replacement only because it still counts the object that is replaced.
///
/// `freed` is what a copy of that object would ask of the quota, as the server says when it refuses one.
pub fn fits_once_replaced(quota: &ExceededQuota<'_>, freed: Option<&ExceededQuota<'_>>) -> bool {
    quota.amounts().all(|(resource, [requested, used, limit])| {
        // Any object gives back its own place in a count of its kind.
        let is_count = resource.starts_with("count/") || COUNTED.contains(&resource);
        let freed = freed.and_then(|freed| freed.amounts().find(|(other, _)| *other == resource));
        let freed = if is_count { amount("1") } else { freed.and_then(|(_, [requested, ..])| amount(requested)) };
        match (amount(requested), amount(used), amount(limit)) {
            (Some(requested), Some(used), Some(limit)) => used - freed.unwrap_or_default() + requested <= limit,
            _ => false,
        }
    })
}

/// A quantity as the server writes it, in thousandths so that `100m` adds up exactly.
pub fn amount(quantity: &str) -> Option<f64> {
    let (number, suffix) =
        quantity.split_at(quantity.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(quantity.len()));
    let power =
        |letter: &str| ["k", "m", "g", "t", "p", "e"].iter().position(|known| letter.eq_ignore_ascii_case(known));
    let scale = match (suffix, suffix.strip_suffix('i')) {
        ("m", _) => 1.0,
        ("", _) => 1e3,
        (_, Some(letter)) => 1e3 * 1024_f64.powf(1.0 + power(letter)? as f64),
        (letter, None) => 1e3 * 1e3_f64.powf(1.0 + power(letter)? as f64),
    };
    Some(number.parse::<f64>().ok()? * scale)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_replacement_may_use_what_it_frees_of_a_quota_and_no_more() {
        // The resource; what the new object and the old one ask for; what is used; the limit; whether it fits.
        let cases = [
            ("services", "1", None, "3", "3", true),
            ("count/jobs.batch", "1", None, "3", "2", false),
            ("services.nodeports", "1", None, "1", "1", false),
            ("requests.cpu", "700m", Some("500m"), "800m", "1", true),
            ("requests.cpu", "701m", Some("500m"), "800m", "1", false),
            ("requests.storage", "2Gi", Some("1536Mi"), "1536Mi", "2Gi", true),
            ("requests.storage", "3G", Some("2Gi"), "2Gi", "2Gi", false),
            ("requests.storage", "1e3", Some("2Gi"), "2Gi", "2Gi", false),
        ];
        for case @ (resource, new, old, used, limit, fits) in cases {
            let texts = |requested: &str| [requested, used, limit].map(|amount| format!("{resource}={amount}"));
            let (new, old) = (texts(new), old.map(texts));
            let [new, old] = [Some(&new), old.as_ref()]
                .map(|texts| texts.map(|texts| ExceededQuota(texts.each_ref().map(String::as_str))));
            assert_eq!(fits_once_replaced(&new.unwrap(), old.as_ref()), fits, "{case:?}");
        }
    }

    #[test]
    fn only_the_old_services_own_allocations_are_left_out() {
        let live = json!({"spec": {"clusterIP": "10.0.0.1", "ports": [{"nodePort": 30001}]}});
        let cases = [
            (json!({"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"]}), json!({})),
            (json!({"clusterIP": "10.0.0.2"}), json!({"clusterIP": "10.0.0.2"})),
            (
                json!({"type": "NodePort", "ports": [{"nodePort": 30001}, {"nodePort": 30002}]}),
                json!({"type": "NodePort", "ports": [{}, {"nodePort": 30002}]}),
            ),
            (json!({"ports": [{"nodePort": 30001}]}), json!({"ports": [{"nodePort": 30001}]})),
        ];
        for (spec, expected) in cases {
            let mut service = json!({"spec": spec});
            drop_held_allocations(&mut service, &live);
            assert_eq!(service["spec"], expected);
        }
    }
}
