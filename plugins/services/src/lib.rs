use weft_sdk::{Needs, Object, Plugin, Result};

const HEADLESS: &str = "None";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Services {}

#[derive(Default, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    r#type: Option<String>,
    #[serde(rename = "clusterIP")]
    cluster_ip: Option<String>,
    #[serde(rename = "clusterIPs")]
    cluster_ips: Option<Vec<String>>,
    ip_families: Option<Vec<String>>,
    ip_family_policy: Option<String>,
    ports: Option<Vec<Port>>,
    external_traffic_policy: Option<String>,
    health_check_node_port: Option<u32>,
    allocate_load_balancer_node_ports: Option<bool>,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Port {
    name: Option<String>,
    port: Option<u32>,
    protocol: Option<String>,
    node_port: Option<u32>,
}

impl Plugin for Services {
    fn needs(&self) -> Result<Needs> {
        let fields = ["clusterIP", "clusterIPs", "ipFamilies", "ports/*/nodePort", "healthCheckNodePort"];
        Ok(Needs::default().kinds(["Service"]).write(fields.map(|field| format!("/spec/{field}"))).recreate())
    }

    fn visit(&self, service: &Object) -> Result<()> {
        let Some(live) = service.live()? else { return Ok(()) };
        let wanted: Spec = service.get("/spec")?.unwrap_or_default();
        let live: Spec = live.get("/spec")?.unwrap_or_default();
        if wanted.is("ExternalName") {
            return Ok(());
        }
        if let Some(held) = live.primary_ip() {
            match wanted.primary_ip() {
                Some(ip) if ip != held => {
                    return service.require_recreate(format!("spec.clusterIP cannot change from {held} to {ip}"));
                }
                // The server would accept this, and leave the Service headless.
                None if held == HEADLESS => {
                    return service.require_recreate("spec.clusterIP cannot change from None to an allocated IP");
                }
                _ => keep_ips(service, &wanted, &live, held)?,
            }
        }
        keep_node_ports(service, &wanted, &live)
    }
}

fn keep_ips(service: &Object, wanted: &Spec, live: &Spec, primary: &str) -> Result<()> {
    let families = list(&wanted.ip_families);
    let stacks = match wanted.ip_family_policy.as_deref() {
        Some("SingleStack") => 1,
        None if families.len() == 1 || list(&wanted.cluster_ips).len() == 1 => 1,
        _ => 2,
    };
    let live_families = list(&live.ip_families);
    if primary != HEADLESS && families.first().zip(live_families.first()).is_some_and(|(new, old)| new != old) {
        return service.require_recreate("the first of spec.ipFamilies cannot change");
    }
    service.set("/spec/clusterIP", primary)?;
    for (at, own, held) in [
        ("/spec/clusterIPs", &wanted.cluster_ips, &live.cluster_ips),
        ("/spec/ipFamilies", &wanted.ip_families, &live.ip_families),
    ] {
        let held = list(held);
        if list(own).is_empty() && !held.is_empty() {
            service.set(at, &held[..stacks.min(held.len())])?;
        }
    }
    Ok(())
}

fn keep_node_ports(service: &Object, wanted: &Spec, live: &Spec) -> Result<()> {
    let balanced = wanted.is("LoadBalancer");
    if balanced
        && wanted.external_traffic_policy.as_deref() == Some("Local")
        && assigned(wanted.health_check_node_port).is_none()
        && let Some(port) = assigned(live.health_check_node_port)
    {
        service.set("/spec/healthCheckNodePort", port)?;
    }
    if !(wanted.is("NodePort") || balanced && wanted.allocate_load_balancer_node_ports != Some(false)) {
        return Ok(());
    }
    let (ports, live_ports) = (list(&wanted.ports), list(&live.ports));
    let mut node_ports: Vec<Option<u32>> = ports.iter().map(|port| assigned(port.node_port)).collect();
    // Every match by name is settled before any by number, so a renumbered port keeps its own.
    for is_same in [Port::has_name_of, Port::has_number_of] {
        for (index, port) in ports.iter().enumerate() {
            let held = live_ports.iter().find(|old| is_same(port, old)).and_then(|old| assigned(old.node_port));
            let taken =
                ports.iter().zip(&node_ports).any(|(other, got)| *got == held && other.protocol() == port.protocol());
            if node_ports[index].is_none() && held.is_some() && !taken {
                node_ports[index] = held;
                service.set(&format!("/spec/ports/{index}/nodePort"), held)?;
            }
        }
    }
    Ok(())
}

impl Spec {
    fn is(&self, service_type: &str) -> bool {
        self.r#type.as_deref() == Some(service_type)
    }

    fn primary_ip(&self) -> Option<&str> {
        self.cluster_ip.iter().chain(list(&self.cluster_ips)).map(String::as_str).find(|ip| !ip.is_empty())
    }
}

impl Port {
    fn protocol(&self) -> &str {
        self.protocol.as_deref().unwrap_or("TCP")
    }

    fn has_name_of(&self, other: &Self) -> bool {
        self.name.as_ref().is_some_and(|name| !name.is_empty()) && self.name == other.name
    }

    fn has_number_of(&self, other: &Self) -> bool {
        self.port == other.port && self.protocol() == other.protocol()
    }
}

fn list<T>(items: &Option<Vec<T>>) -> &[T] {
    items.as_deref().unwrap_or_default()
}

/// Zero asks the server to choose, as leaving the port out does.
fn assigned(port: Option<u32>) -> Option<u32> {
    port.filter(|port| *port != 0)
}

weft_sdk::export!(Services);
