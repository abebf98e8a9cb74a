//! The `restricted` Pod Security Standard, as the API server of Kubernetes 1.34 enforces it.

use weft_sdk::{Value, escape, json};

const VOLUME_TYPES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];
/// Each with the first minor version of Kubernetes that allows it.
const SYSCTLS: [(&str, u32); 12] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
];
const SELINUX_TYPES: [&str; 4] = ["container_t", "container_init_t", "container_kvm_t", "container_engine_t"];
const PROFILE_TYPES: [&str; 2] = ["RuntimeDefault", "Localhost"];
const HANDLERS: [&str; 5] =
    ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle/postStart", "lifecycle/preStop"];
const APPARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
const SECCOMP_ANNOTATION: &str = "seccomp.security.alpha.kubernetes.io/pod";

const NON_ROOT: &str = "/securityContext/runAsNonRoot";
const AS_ROOT: &str = "a container that runs as root could not start";

/// A value that the standard asks for.
#[derive(Debug, PartialEq)]
pub struct Setting {
    /// A pointer from the pod spec. One that ends in `-` appends to a list.
    pub at: String,
    pub value: Value,
    /// What would go wrong if it were set.
    pub obstacle: Option<&'static str>,
}

impl Setting {
    /// Whether a pod spec has a say of its own here, or the item that is to be appended.
    pub fn is_decided_in(&self, spec: &Value) -> bool {
        match self.at.strip_suffix("/-") {
            Some(list) => items(get(spec, list)).contains(&self.value),
            None => !get(spec, &self.at).is_null(),
        }
    }
}

/// What the standard asks of a pod, whether or not it has it already. `annotations` are the pod's.
pub fn settings(spec: &Value, annotations: &Value) -> Vec<Setting> {
    let is_linux = spec["os"]["name"] != "windows";
    let mut settings = Vec::new();
    let mut ask = |at: String, value: Value, obstacle| settings.push(Setting { at, value, obstacle });
    let is_stuck = |container: &Value| is_stopped_as_root(spec, container);
    let inherits = |container: &Value| get(container, NON_ROOT).is_null();
    let has_root = containers(spec).any(|(_, container)| is_stuck(container) && inherits(container));
    ask(NON_ROOT.into(), true.into(), has_root.then_some(AS_ROOT));
    if is_linux {
        let differs = !is_unset_or(&annotations[SECCOMP_ANNOTATION], &["runtime/default", "docker/default"]);
        let obstacle = differs.then_some("the server would refuse it beside the pod's seccomp annotation");
        ask("/securityContext/seccompProfile".into(), json!({"type": "RuntimeDefault"}), obstacle);
    }
    for (at, container) in containers(spec) {
        let context = &container["securityContext"];
        // The server refuses these settings on a privileged container, and on Windows.
        if !is_linux || context["privileged"] == true {
            continue;
        }
        // The server knows the capability only by this spelling.
        let is_admin = items(&context["capabilities"]["add"]).contains(&json!("CAP_SYS_ADMIN"));
        let obstacle = match is_admin && context["allowPrivilegeEscalation"] != true {
            true => Some("a container with `CAP_SYS_ADMIN` cannot be restricted"),
            false => is_stuck(container).then_some("a container that runs as root cannot be restricted"),
        };
        ask(format!("{at}/securityContext/allowPrivilegeEscalation"), false.into(), obstacle);
        ask(format!("{at}/securityContext/capabilities/drop/-"), "ALL".into(), obstacle);
    }
    settings
}

/// The `runAsNonRoot` of each container that can have it, for a pod that as a whole cannot.
pub fn non_root_by_container(spec: &Value) -> Vec<Setting> {
    let able = containers(spec).filter(|(_, container)| !is_stopped_as_root(spec, container));
    let setting = |(at, _)| Setting { at: format!("{at}{NON_ROOT}"), value: true.into(), obstacle: None };
    if get(spec, NON_ROOT).is_null() { able.map(setting).collect() } else { Vec::new() }
}

/// Whether the kubelet would refuse to start a container if its pod had `runAsNonRoot`.
fn is_stopped_as_root(spec: &Value, container: &Value) -> bool {
    let effective = |at: &str| {
        let at = format!("/securityContext/{at}");
        Some(get(container, &at)).filter(|own| !own.is_null()).unwrap_or(get(spec, &at))
    };
    let user = effective("windowsOptions/runAsUserName").as_str().unwrap_or_default();
    effective("runAsNonRoot") != false
        && (effective("runAsUser") == 0 || user.eq_ignore_ascii_case("ContainerAdministrator"))
}

/// Pointers from the pod spec to all that it has and the standard forbids. `minor` is the cluster's version, if known.
pub fn violations(spec: &Value, minor: Option<u32>) -> Vec<String> {
    let mut found = Vec::new();
    for key in ["hostNetwork", "hostPID", "hostIPC"] {
        if spec[key] == true {
            found.push(format!("/{key}"));
        }
    }
    for (index, volume) in items(&spec["volumes"]).iter().enumerate() {
        for (key, source) in volume.as_object().into_iter().flatten() {
            if key != "name" && !source.is_null() && !VOLUME_TYPES.contains(&key.as_str()) {
                found.push(format!("/volumes/{index}/{}", escape(key)));
            }
        }
    }
    for (index, sysctl) in items(&spec["securityContext"]["sysctls"]).iter().enumerate() {
        if !SYSCTLS.iter().any(|(name, since)| sysctl["name"] == *name && minor.is_none_or(|minor| minor >= *since)) {
            found.push(format!("/securityContext/sysctls/{index}"));
        }
    }
    found.extend(in_context(&spec["securityContext"]).map(|key| format!("/securityContext/{key}")));
    for (at, container) in containers(spec) {
        found.extend(in_context(&container["securityContext"]).map(|key| format!("{at}/securityContext/{key}")));
        if items(&container["ports"]).iter().any(|port| port["hostPort"].as_u64().is_some_and(|port| port != 0)) {
            found.push(format!("{at}/ports"));
        }
        let hosts =
            HANDLERS.iter().flat_map(|handler| ["httpGet", "tcpSocket"].map(|how| format!("/{handler}/{how}/host")));
        found.extend(hosts.filter(|host| !is_unset_or(get(container, host), &[])).map(|host| format!("{at}{host}")));
    }
    found
}

/// The keys of a pod's annotations that the standard forbids.
pub fn forbidden_annotations(annotations: &Value) -> impl Iterator<Item = &String> {
    let is_allowed = |profile: &Value| {
        is_unset_or(profile, &["runtime/default"])
            || profile.as_str().is_some_and(|name| name.starts_with("localhost/"))
    };
    let entries = annotations.as_object().into_iter().flatten();
    entries
        .filter(move |(key, profile)| key.starts_with(APPARMOR_ANNOTATION) && !is_allowed(profile))
        .map(|(key, _)| key)
}

/// The keys of a security context that the standard forbids.
fn in_context(context: &Value) -> impl Iterator<Item = &'static str> {
    let (added, selinux) = (items(&context["capabilities"]["add"]), &context["seLinuxOptions"]);
    let rules = [
        ("privileged", context["privileged"] == true),
        ("allowPrivilegeEscalation", context["allowPrivilegeEscalation"] == true),
        ("runAsNonRoot", context["runAsNonRoot"] == false),
        ("runAsUser", context["runAsUser"] == 0),
        ("seccompProfile", !is_unset_or(&context["seccompProfile"]["type"], &PROFILE_TYPES)),
        ("appArmorProfile", !is_unset_or(&context["appArmorProfile"]["type"], &PROFILE_TYPES)),
        ("seLinuxOptions/type", !is_unset_or(&selinux["type"], &SELINUX_TYPES)),
        ("seLinuxOptions/user", !is_unset_or(&selinux["user"], &[])),
        ("seLinuxOptions/role", !is_unset_or(&selinux["role"], &[])),
        ("procMount", !is_unset_or(&context["procMount"], &["Default"])),
        ("windowsOptions/hostProcess", context["windowsOptions"]["hostProcess"] == true),
        ("capabilities/add", added.iter().any(|capability| capability != "NET_BIND_SERVICE")),
    ];
    rules.into_iter().filter_map(|(key, is_broken)| is_broken.then_some(key))
}

fn containers(spec: &Value) -> impl Iterator<Item = (String, &Value)> {
    ["initContainers", "containers", "ephemeralContainers"].into_iter().flat_map(|list| {
        items(&spec[list]).iter().enumerate().map(move |(index, container)| (format!("/{list}/{index}"), container))
    })
}

fn is_unset_or(value: &Value, allowed: &[&str]) -> bool {
    value.as_str().is_none_or(|text| text.is_empty() || allowed.contains(&text))
}

fn get<'a>(value: &'a Value, at: &str) -> &'a Value {
    value.pointer(at).unwrap_or(&Value::Null)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
