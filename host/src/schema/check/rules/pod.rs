//! Pod specs: their volumes, scheduling and DNS.

use std::collections::HashSet;

use super::container::pod_field;
use super::metadata::{labels, labels_and_annotations, requirement};
use super::no_negative_amount;
use crate::manifest::fields::Fields;
use crate::schema::builtin;
use crate::schema::check::field::{Field, quoted, unique};
use crate::schema::check::text::Text;
use crate::suggest::suggest;

const MAX_FILE_MODE: i64 = 0o777;

pub fn of_type(name: &str, field: &Field<'_>) {
    match name {
        "PodTemplateSpec" => {
            labels_and_annotations(&field.get("metadata"));
            field.get("spec").required();
        }
        "PodSpec" => pod(field),
        "PodSecurityContext" => {
            unique(field.get("sysctls").items().map(|sysctl| sysctl.get("name")));
            let ids = ["runAsUser", "runAsGroup", "fsGroup"].map(|key| field.get(key));
            for id in ids.into_iter().chain(field.get("supplementalGroups").items()) {
                id.within(0..=i32::MAX.into());
            }
        }
        "PodDNSConfig" => {
            let servers = field.get("nameservers");
            if servers.each_is(Text::Ip).value.items().len() > 3 {
                servers.error("a pod may have at most 3 name servers");
            }
        }
        "PodDNSConfigOption" => _ = field.get("name").required(),
        "PodOS" => _ = field.get("name").one_of(&["linux", "windows"]),
        "HostAlias" => {
            field.get("ip").is(Text::Ip);
            field.get("hostnames").each_is(Text::DnsSubdomain);
        }
        "Toleration" => toleration(field),
        "NodeSelectorRequirement" => requirement(field),
        "PreferredSchedulingTerm" | "WeightedPodAffinityTerm" => _ = field.get("weight").within(1..=100),
        "PodAffinityTerm" => {
            field.get("topologyKey").is(Text::QualifiedName);
            field.get("namespaces").each_is(Text::DnsLabel);
        }
        "TopologySpreadConstraint" => {
            field.get("maxSkew").at_least(1);
            field.get("minDomains").at_least(1);
        }
        _ => volume(name, field),
    }
}

fn containers<'a>(spec: &Field<'a>) -> impl Iterator<Item = Field<'a>> + use<'a> {
    spec.get("initContainers").items().chain(spec.get("containers").items())
}

fn pod(spec: &Field<'_>) {
    unique(containers(spec).map(|container| container.get("name")));
    spec.get("ephemeralContainers").forbidden("in a manifest; `kubectl debug` adds them to a running pod");
    let account = if spec.has("serviceAccountName") { "serviceAccountName" } else { "serviceAccount" };
    for key in [account, "nodeName", "priorityClassName", "runtimeClassName"] {
        spec.get(key).is(Text::DnsSubdomain);
    }
    spec.get("hostname").is(Text::DnsLabel);
    spec.get("subdomain").is(Text::DnsLabel);
    spec.get("activeDeadlineSeconds").at_least(1);
    labels(&spec.get("nodeSelector"));
    if spec.value["dnsPolicy"] == "None" {
        spec.at("/dnsConfig/nameservers").needed("with `dnsPolicy: None`");
    }
    if spec.value["hostPID"] == true && spec.value["shareProcessNamespace"] == true {
        spec.get("shareProcessNamespace").forbidden("together with `hostPID`");
    }
    for container in spec.get("initContainers").items().filter(|container| container.value["restartPolicy"] != "Always")
    {
        for key in ["lifecycle", "livenessProbe", "readinessProbe", "startupProbe"] {
            container.get(key).forbidden("in an init container, unless it has `restartPolicy: Always`");
        }
    }
    for container in containers(spec) {
        container.get("restartPolicy").one_of(&["Always", "OnFailure", "Never"]);
    }
    for container in spec.get("containers").items() {
        if spec.version <= builtin::newest() {
            container.get("restartPolicy").forbidden("outside an init container");
        }
        for port in container.get("ports").items() {
            if spec.value["hostNetwork"] == true
                && ![0, port.value["containerPort"].count()].contains(&port.value["hostPort"].count())
            {
                port.get("hostPort").error("with `hostNetwork`, this must equal `containerPort`");
            }
        }
    }
}

/// A StatefulSet's `claims` are volumes too.
pub fn mounts(spec: &Field<'_>, claims: &Field<'_>) {
    let declared = spec.value["volumes"].items().iter().map(|volume| volume["name"].text());
    let volumes: Vec<&str> = declared.chain(claims.value.items().iter().map(Fields::name)).collect();
    let known: HashSet<&str> = volumes.iter().copied().collect();
    for container in containers(spec) {
        for mount in container.get("volumeMounts").items().chain(container.get("volumeDevices").items()) {
            let name = mount.get("name");
            if name.is_set() && !known.contains(name.text()) {
                name.error(format!(
                    "the pod has no volume {}{}",
                    quoted(name.text()),
                    suggest(name.text(), volumes.iter().copied())
                ));
            }
        }
    }
}

fn toleration(field: &Field<'_>) {
    field.get("key").is(Text::QualifiedName);
    if field.value["operator"] == "Exists" {
        field.get("value").forbidden("with the operator `Exists`");
    } else if field.has("key") {
        field.get("value").is(Text::LabelValue);
    } else {
        field.get("operator").error("a toleration with no key needs the operator `Exists`");
    }
    if field.value["effect"] != "NoExecute" {
        field.get("tolerationSeconds").forbidden("unless the effect is `NoExecute`");
    }
}

fn volume(name: &str, field: &Field<'_>) {
    let keys = || field.value.entries().map(|(key, _)| key.as_str());
    match name {
        "Volume" => {
            field.get("name").is(Text::DnsLabel);
            field.at_most_one(&keys().filter(|key| *key != "name").collect::<Vec<_>>());
        }
        "VolumeProjection" => _ = field.at_most_one(&keys().collect::<Vec<_>>()),
        "SecretVolumeSource" | "ConfigMapVolumeSource" => {
            field.get(if name == "SecretVolumeSource" { "secretName" } else { "name" }).required();
            file_mode(&field.get("defaultMode"));
        }
        "ProjectedVolumeSource" | "DownwardAPIVolumeSource" => file_mode(&field.get("defaultMode")),
        "ConfigMapProjection" | "SecretProjection" => _ = field.get("name").required(),
        "ServiceAccountTokenProjection" => {
            field.get("expirationSeconds").within(600..=1 << 32);
            field.get("path").is(Text::InnerPath);
        }
        "KeyToPath" => projected_file(field),
        "DownwardAPIVolumeFile" => {
            projected_file(field);
            field.exactly_one(&["fieldRef", "resourceFieldRef"]);
            pod_field(&field.at("/fieldRef/fieldPath"), &["metadata.labels", "metadata.annotations"]);
            if field.has("resourceFieldRef") {
                field.at("/resourceFieldRef/containerName").required();
            }
        }
        "HostPathVolumeSource" if field.value["path"].text().split('/').any(|part| part == "..") => {
            field.get("path").error("this path cannot have `..`");
        }
        "NFSVolumeSource" => _ = field.get("path").is(Text::AbsolutePath),
        "EmptyDirVolumeSource" => no_negative_amount(&field.get("sizeLimit")),
        "EphemeralVolumeSource" => _ = field.get("volumeClaimTemplate").required(),
        _ => {}
    }
}

fn projected_file(field: &Field<'_>) {
    field.get("path").is(Text::InnerPath);
    file_mode(&field.get("mode"));
}

fn file_mode(mode: &Field<'_>) {
    if mode.integer().is_some_and(|mode| !(0..=MAX_FILE_MODE).contains(&mode)) {
        mode.error("this is not a file mode; write it in octal with a leading zero, as `0644`");
    }
}
