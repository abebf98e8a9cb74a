//! What the check of a replacement has to allow for, since the object that it replaces still exists.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::error::ExceededQuota;
use crate::manifest::fields::Fields;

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

/// A warning for each node port that a new Service may be refused, although its dry run passes: that checks no range.
pub fn doubtful_node_ports(service: &Value, live: &Value) -> Vec<String> {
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
