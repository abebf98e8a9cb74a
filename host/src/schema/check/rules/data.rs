//! ConfigMaps, Secrets, storage and quotas.

use serde::de::IgnoredAny;

use super::{ROUNDING, amount, no_negative_amount};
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
                field.get("nodeAffinity").needed("for a local volume");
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
        "LimitRangeItem" => limits(field),
        _ => {}
    }
}

fn limits(item: &Field<'_>) {
    const ASCENDING: [&str; 4] = ["min", "defaultRequest", "default", "max"];
    if !item.value["type"].text().contains('/') {
        item.get("type").one_of(&["Container", "Pod", "PersistentVolumeClaim"]);
    }
    for (index, lower) in ASCENDING.iter().enumerate() {
        for (resource, less) in item.get(lower).entries() {
            let is_exceeded = |upper: &&&str| {
                amount(&item.get(upper).get(resource))
                    .is_some_and(|more| amount(&less) > Some(more + ROUNDING * more.abs()))
            };
            if let Some(upper) = ASCENDING[index + 1..].iter().find(is_exceeded) {
                less.error(format!("this cannot be greater than `{upper}`"));
            }
        }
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
        "kubernetes.io/dockerconfigjson" => {
            let (plain, encoded) =
                (object.get("stringData").get(".dockerconfigjson"), object.get("data").get(".dockerconfigjson"));
            let (field, json) = if plain.value.is_string() {
                (&plain, Some(plain.text().into()))
            } else {
                (&encoded, decoded(encoded.text()))
            };
            if json.is_some_and(|json: Vec<u8>| {
                serde_json::from_str::<IgnoredAny>(&String::from_utf8_lossy(&json)).is_err()
            }) {
                field.error("this is not JSON");
            }
        }
        "kubernetes.io/service-account-token" => {
            object.at("/metadata/annotations").get("kubernetes.io/service-account.name").required();
        }
        _ => {}
    }
}
