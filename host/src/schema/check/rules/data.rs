//! ConfigMaps, Secrets, storage and quotas.

use super::{amount, no_negative_amount};
use crate::manifest::fields::Fields;
use crate::schema::check::field::{Field, quoted};
use crate::schema::check::text::{Text, decoded};
use crate::suggest::suggest;

const MAX_DATA_BYTES: usize = 1 << 20;
/// Any other quota has a `/` in its name, or is for huge pages.
const QUOTAS: [&str; 19] = [
    "cpu",
    "memory",
    "ephemeral-storage",
    "requests.cpu",
    "requests.memory",
    "requests.storage",
    "requests.ephemeral-storage",
    "limits.cpu",
    "limits.memory",
    "limits.ephemeral-storage",
    "pods",
    "resourcequotas",
    "services",
    "services.nodeports",
    "services.loadbalancers",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
];
/// The types of Secret, each with the keys that it needs.
const SECRET_KEYS: [(&str, &[&str]); 4] = [
    ("kubernetes.io/tls", &["tls.crt", "tls.key"]),
    ("kubernetes.io/dockerconfigjson", &[".dockerconfigjson"]),
    ("kubernetes.io/dockercfg", &[".dockercfg"]),
    ("kubernetes.io/ssh-auth", &["ssh-privatekey"]),
];

pub fn of_type(name: &str, field: &Field<'_>) {
    match name {
        "ConfigMap" => {
            keys_and_size(field, "data", "binaryData");
            for (_, twin) in field.get("binaryData").entries().filter(|(key, _)| field.value["data"].get(key).is_some())
            {
                twin.error("this key is in `data` too");
            }
        }
        "Secret" => secret(field),
        "PersistentVolumeClaimSpec" => {
            field.get("accessModes").required();
            field.get("storageClassName").is(Text::DnsSubdomain);
            size(&field.at("/resources/requests/storage"));
        }
        "PersistentVolumeSpec" => {
            field.get("accessModes").required();
            field.get("storageClassName").is(Text::DnsSubdomain);
            size(&field.at("/capacity/storage"));
            if field.has("local") {
                field.get("nodeAffinity").required();
            }
        }
        "StorageClass" => {
            field.get("reclaimPolicy").one_of(&["Delete", "Retain"]);
            field.get("provisioner").names(&field.value["provisioner"].text().to_lowercase(), Text::QualifiedName);
        }
        "ResourceQuotaSpec" => {
            for (name, quota) in field.get("hard").entries() {
                quota.names(name, Text::QualifiedName);
                no_negative_amount(&quota);
                if !name.contains('/') && !name.contains("hugepages-") && !QUOTAS.contains(&name) {
                    quota.error(format!("there is no quota {}{}", quoted(name), suggest(name, QUOTAS)));
                }
            }
        }
        "LimitRangeItem" if !field.value["type"].text().contains('/') => {
            field.get("type").one_of(&["Container", "Pod", "PersistentVolumeClaim"]);
        }
        _ => {}
    }
}

fn size(field: &Field<'_>) {
    if amount(field.required()).is_some_and(|amount| amount <= 0.0) {
        field.error("this must be greater than 0");
    }
}

/// `plain` and `encoded` are the object's maps of text and of base64.
fn keys_and_size(object: &Field<'_>, plain: &str, encoded: &str) {
    let mut size = 0;
    for map in [plain, encoded] {
        for (key, value) in object.get(map).entries() {
            value.names(key, Text::DataKey);
            size +=
                if map == plain { value.text().len() } else { decoded(value.text()).map_or(0, |bytes| bytes.len()) };
        }
    }
    if size > MAX_DATA_BYTES {
        object.error(format!("its data has {size} bytes, and may have at most 1 MiB"));
    }
}

fn secret(object: &Field<'_>) {
    keys_and_size(object, "stringData", "data");
    let kind = object.value["type"].text();
    let has = |key: &&str| ["data", "stringData"].iter().any(|map| object.value[map].get(key).is_some());
    let needed = SECRET_KEYS.iter().filter(|(known, _)| *known == kind).flat_map(|(_, keys)| keys.iter());
    for key in needed.filter(|key| !has(key)) {
        object.get("data").get(key).error(format!("a Secret of the type `{kind}` needs this key"));
    }
    match kind {
        "kubernetes.io/basic-auth" if !["username", "password"].iter().any(has) => {
            object.get("data").error(format!("a Secret of the type `{kind}` needs `username` or `password`"));
        }
        "kubernetes.io/service-account-token" => {
            object.at("/metadata/annotations").get("kubernetes.io/service-account.name").required();
        }
        _ => {}
    }
}
