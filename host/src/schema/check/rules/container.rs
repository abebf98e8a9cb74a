//! Containers: their ports, environment, resources, probes and security settings.

use super::{ROUNDING, amount, no_negative_amount, port_number, port_number_or_name};
use crate::manifest::fields::Fields;
use crate::schema::Minor;
use crate::schema::check::field::{Field, quoted, unique};
use crate::schema::check::text::Text;
use crate::suggest::suggest;

const RESOURCES: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
const METADATA_FIELDS: [&str; 3] = ["metadata.name", "metadata.namespace", "metadata.uid"];
const FIELDS_FOR_ENV: [&str; 7] = [
    "spec.nodeName",
    "spec.host",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];

pub fn of_type(name: &str, field: &Field<'_>) {
    match name {
        "Container" => container(field),
        "ContainerPort" => {
            port_number(&field.get("containerPort"));
            field.get("hostPort").within(0..=65535);
            field.get("name").is(Text::PortName);
        }
        "EnvVar" => {
            env_name(&field.get("name"));
            field.at_most_one(&["valueFrom", "value"]);
        }
        "EnvVarSource" => {
            field.exactly_one(&["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef", "fileKeyRef"]);
            pod_field(&field.at("/fieldRef/fieldPath"), &FIELDS_FOR_ENV);
        }
        "EnvFromSource" => {
            field.exactly_one(&["configMapRef", "secretRef"]);
            env_name(&field.get("prefix"));
        }
        "ConfigMapKeySelector" | "SecretKeySelector" => {
            field.get("name").required().is(Text::DnsSubdomain);
            field.get("key").is(Text::DataKey);
        }
        "ConfigMapEnvSource" | "SecretEnvSource" => {
            // The server takes this name for a prefix, which may end in a dash.
            let name = field.get("name");
            name.required().names(name.text().trim_end_matches('-'), Text::DnsSubdomain);
        }
        "ObjectFieldSelector" => _ = field.get("apiVersion").one_of(&["v1"]),
        "ResourceFieldSelector" => {
            let resource = field.get("resource");
            let is_known =
                |(side, name): (&str, &str)| ["limits", "requests"].contains(&side) && is_standard_resource(name);
            if !resource.text().split_once('.').is_some_and(is_known) {
                resource.error(format!("{} is not a resource such as `limits.memory`", quoted(resource.text())));
            }
        }
        "ResourceRequirements" => resources(field),
        "Probe" => {
            field.exactly_one(&["exec", "httpGet", "tcpSocket", "grpc"]);
            field.not_negative(&[
                "initialDelaySeconds",
                "timeoutSeconds",
                "periodSeconds",
                "successThreshold",
                "failureThreshold",
            ]);
            field.get("terminationGracePeriodSeconds").at_least(1);
        }
        "LifecycleHandler" => field.exactly_one(&["exec", "httpGet", "tcpSocket", "sleep"]),
        "ExecAction" => _ = field.get("command").required(),
        "HTTPGetAction" | "TCPSocketAction" | "GRPCAction" => port_number_or_name(&field.get("port")),
        "HTTPHeader" => _ = field.get("name").is(Text::HeaderName),
        "VolumeMount" => {
            field.at_most_one(&["subPath", "subPathExpr"]);
            field.get("subPath").is(Text::InnerPath);
            field.get("subPathExpr").is(Text::InnerPath);
        }
        "SecurityContext" => security(field),
        "SeccompProfile" | "AppArmorProfile" => match (field.value["type"].text(), field.get("localhostProfile")) {
            ("Localhost", profile) if profile.value.is_null() => _ = profile.required(),
            ("Localhost", _) => {}
            (_, profile) => profile.forbidden("unless `type` is `Localhost`"),
        },
        _ => {}
    }
}

fn container(field: &Field<'_>) {
    field.get("name").is(Text::DnsLabel);
    let image = field.get("image");
    if image.required().text().contains(char::is_whitespace) {
        image.warn("an image with white space in its name cannot be pulled");
    }
    unique(field.get("ports").items().map(|port| port.get("name")));
    for probe in
        ["livenessProbe", "startupProbe"].into_iter().filter(|probe| field.value[probe]["successThreshold"].count() > 1)
    {
        field.get(probe).get("successThreshold").error("this can only be 1, except in a readiness probe");
    }
    field.at("/readinessProbe/terminationGracePeriodSeconds").forbidden("in a readiness probe");
    let named_ports: Vec<&str> = field.value["ports"].items().iter().filter_map(|port| port["name"].as_str()).collect();
    for probe in ["livenessProbe", "readinessProbe", "startupProbe"].into_iter().filter(|probe| field.has(probe)) {
        for port in ["/httpGet/port", "/tcpSocket/port"].map(|at| field.get(probe).at(at)) {
            if port.value.is_string() && !named_ports.contains(&port.text()) {
                let hint = suggest(port.text(), named_ports.iter().copied());
                port.warn(format!("the container has no port {}, so this probe cannot run{hint}", quoted(port.text())));
            }
        }
    }
    if field.value["securityContext"]["privileged"] != true {
        for mount in
            field.get("volumeMounts").items().filter(|mount| mount.value["mountPropagation"] == "Bidirectional")
        {
            mount.get("mountPropagation").error("only a privileged container can have `Bidirectional`");
        }
    }
}

fn env_name(field: &Field<'_>) {
    field.is(if field.version < Minor(32) { Text::PlainEnvName } else { Text::EnvName });
}

/// The `fieldPath` of the downward API, which may also be one of `more`.
pub fn pod_field(field: &Field<'_>, more: &[&str]) {
    let in_map = |map: &str| field.text().strip_prefix(map)?.strip_prefix("['")?.strip_suffix("']");
    match (in_map("metadata.labels"), in_map("metadata.annotations")) {
        (Some(key), _) => field.names(key, Text::QualifiedName),
        (_, Some(key)) => field.names(&key.to_lowercase(), Text::QualifiedName),
        _ => _ = field.one_of(&[&METADATA_FIELDS, more].concat()),
    }
}

fn is_standard_resource(name: &str) -> bool {
    RESOURCES.contains(&name) || name.starts_with("hugepages-")
}

fn resources(field: &Field<'_>) {
    let (requests, limits) = (field.get("requests"), field.get("limits"));
    for (name, quantity) in requests.entries().chain(limits.entries()) {
        quantity.names(name, Text::QualifiedName);
        if !name.contains('/') && !is_standard_resource(name) {
            quantity.error(format!("there is no resource {}{}", quoted(name), suggest(name, RESOURCES)));
        }
        no_negative_amount(&quantity);
    }
    for (name, request) in requests.entries() {
        let (Some(requested), limit) = (amount(&request), amount(&limits.get(name))) else { continue };
        let is_exact = name.starts_with("hugepages-") || name.contains('/') && !name.contains("kubernetes.io/");
        match limit {
            // The server rounds both up to thousandths.
            Some(limit) if requested > (limit * 1000.0).ceil() / 1000.0 * (1.0 + ROUNDING) => {
                request.error("this request is greater than its limit");
            }
            _ if is_exact && limit.is_none_or(|limit| requested < limit * (1.0 - ROUNDING)) => {
                request.error("this resource needs a limit that equals its request");
            }
            _ => {}
        }
    }
}

fn security(field: &Field<'_>) {
    for key in ["runAsUser", "runAsGroup"] {
        field.get(key).within(0..=i32::MAX.into());
    }
    let adds_admin = field.value["capabilities"]["add"].items().iter().any(|name| name == "CAP_SYS_ADMIN");
    if field.value["allowPrivilegeEscalation"] == false && (field.value["privileged"] == true || adds_admin) {
        field
            .get("allowPrivilegeEscalation")
            .error("this cannot be false in a container that is privileged or has CAP_SYS_ADMIN");
    }
    if field.value["runAsNonRoot"] == true && field.value["runAsUser"] == 0 {
        field.get("runAsUser").warn("the container cannot start, since `runAsNonRoot` forbids this user");
    }
}
