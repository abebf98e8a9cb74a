//! Services, Ingresses and network policies.

use ipnet::IpNet;

use super::metadata::labels;
use super::{port_number, port_number_or_name};
use crate::manifest::fields::Fields;
use crate::schema::check::field::{Field, quoted, unique};
use crate::schema::check::text::Text;

pub fn of_type(name: &str, field: &Field<'_>) {
    match name {
        "ServiceSpec" => service(field),
        "ServicePort" => {
            port_number(&field.get("port"));
            field.get("name").is(Text::DnsLabel);
            field.get("appProtocol").is(Text::QualifiedName);
            if field.value["targetPort"] != 0 {
                port_number_or_name(&field.get("targetPort"));
            }
            let node_port = field.get("nodePort");
            if node_port.within(0..=65535).integer().is_some_and(|port| port != 0 && !(30000..=32767).contains(&port)) {
                node_port.warn("most clusters allow only node ports from 30000 to 32767");
            }
        }
        "IngressSpec" => {
            field.get("ingressClassName").is(Text::DnsSubdomain);
            if !field.has("rules") && !field.has("defaultBackend") {
                field.error("an Ingress needs `rules` or `defaultBackend`");
            }
        }
        "IngressRule" => {
            let host = field.get("host");
            if Text::Ip.allows(host.is(Text::Host).text()) {
                host.error("this must be a host name, and not an IP address");
            }
        }
        "IngressTLS" => {
            field.get("hosts").each_is(Text::Host);
            field.get("secretName").is(Text::DnsSubdomain);
        }
        "HTTPIngressPath" => {
            let path = field.get("path");
            if path.is(Text::AbsolutePath).text().is_empty() && field.value["pathType"] != "ImplementationSpecific" {
                path.required();
            }
        }
        "IngressBackend" => field.exactly_one(&["service", "resource"]),
        "IngressServiceBackend" => {
            field.get("name").is(Text::ServiceName);
            let port = field.get("port");
            port.get("name").is(Text::PortName);
            if port.value["number"] != 0 || !port.has("name") {
                port.exactly_one(&["number", "name"]);
                port_number(&port.get("number"));
            }
        }
        "IngressClassSpec" => {
            let controller = field.get("controller");
            let is_path = |(domain, path): (&str, &str)| {
                Text::DnsSubdomain.allows(domain) && !path.is_empty() && !path.contains(' ')
            };
            if !controller.required().text().split_once('/').is_some_and(is_path) {
                controller.error(format!("{} is not a name such as `example.com/ingress`", quoted(controller.text())));
            }
        }
        "NetworkPolicyPort" => {
            port_number_or_name(&field.get("port"));
            match field.value["port"].as_i64() {
                Some(first) => _ = field.get("endPort").within(first..=65535),
                None => field.get("endPort").forbidden("unless `port` is a number"),
            }
        }
        "NetworkPolicyPeer" => {
            let selector = if field.has("podSelector") { "podSelector" } else { "namespaceSelector" };
            if !field.at_most_one(&["ipBlock", selector]) {
                field.error("this needs `podSelector`, `namespaceSelector` or `ipBlock`");
            }
        }
        "IPBlock" => {
            field.get("cidr").is(Text::Cidr);
            let range = |text: &str| text.parse::<IpNet>().ok();
            for exception in field.get("except").each_is(Text::Cidr).items() {
                let ranges = range(field.value["cidr"].text()).zip(range(exception.text()));
                if ranges.is_some_and(|(all, part)| !all.contains(&part) || all.prefix_len() == part.prefix_len()) {
                    exception.error("this must be a smaller range within `cidr`");
                }
            }
        }
        "EndpointAddress" => _ = field.get("ip").is(Text::Ip),
        "EndpointPort" => port_number(&field.get("port")),
        _ => {}
    }
}

fn service(spec: &Field<'_>) {
    let (ports, address) = (spec.get("ports"), spec.get("clusterIP"));
    let is_headless = address.value == "None" || spec.value["clusterIPs"][0] == "None";
    let kind = if spec.has("type") { spec.value["type"].text() } else { "ClusterIP" };
    labels(&spec.get("selector"));
    spec.get("externalIPs").each_is(Text::Ip);
    if !is_headless {
        address.is(Text::Ip);
    }
    match kind {
        "ExternalName" => {
            let name = spec.get("externalName");
            name.required().names(name.text().strip_suffix('.').unwrap_or(name.text()), Text::DnsSubdomain);
            address.forbidden("with the type `ExternalName`");
        }
        "NodePort" | "LoadBalancer" if is_headless => {
            address.error(format!("a Service of the type `{kind}` cannot be headless"))
        }
        _ if !is_headless => _ = ports.required(),
        _ => {}
    }
    if ports.value.items().len() > 1 {
        for port in ports.items().filter(|port| !port.has("name")) {
            port.get("name").error("each port needs a name when a Service has several");
        }
        unique(ports.items().map(|port| port.get("name")));
    }
    if kind == "ClusterIP" {
        for port in ports.items().filter(|port| port.value["nodePort"].count() != 0) {
            port.get("nodePort").forbidden("with the type `ClusterIP`");
        }
        if !spec.has("externalIPs") {
            spec.get("externalTrafficPolicy").forbidden("with the type `ClusterIP`");
        }
    }
    if kind != "LoadBalancer" {
        for key in ["loadBalancerSourceRanges", "loadBalancerClass", "allocateLoadBalancerNodePorts"] {
            spec.get(key).forbidden("unless the type is `LoadBalancer`");
        }
    }
    for range in spec.get("loadBalancerSourceRanges").items() {
        range.names(range.text().trim(), Text::Cidr);
    }
}
