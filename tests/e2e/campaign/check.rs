//! What must hold once a release has recovered. It goes by what the server holds, and asks Weft nothing.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::input::Input;
use crate::proxy::Proxy;
use crate::records::{part_of, record_in};

/// One namespace.
pub struct State {
    /// Its ConfigMaps, Secrets and Jobs by name, without the record and what Kubernetes adds.
    objects: BTreeMap<String, Value>,
    /// Null if there is no head.
    record: Value,
    pub parts: BTreeSet<String>,
    has_lease: bool,
    namespace: Value,
}

impl State {
    pub fn read(proxy: &Proxy, namespace: &str) -> Self {
        let list = |api: &str, plural: &str| {
            proxy.get(&format!("/{api}/namespaces/{namespace}/{plural}"))["items"].as_array().unwrap().clone()
        };
        let all = [list("api/v1", "configmaps"), list("api/v1", "secrets"), list("apis/batch/v1", "jobs")].concat();
        let mut objects: BTreeMap<String, Value> =
            all.into_iter().map(|object| (object["metadata"]["name"].as_str().unwrap().into(), object)).collect();
        objects.remove("kube-root-ca.crt");
        Self {
            record: objects.remove("weft.r").as_ref().map(record_in).unwrap_or_default(),
            parts: objects.extract_if(.., |name, _| name.starts_with("weft.r.")).map(|(name, _)| name).collect(),
            has_lease: !list("apis/coordination.k8s.io/v1", "leases").is_empty(),
            namespace: proxy.get(&format!("/api/v1/namespaces/{namespace}")),
            objects,
        }
    }

    pub fn revisions(&self) -> &[Value] {
        self.record["revisions"].as_array().map_or(&[], Vec::as_slice)
    }

    /// Whether nothing of a record or a writer is there.
    pub fn has_no_trace(&self) -> bool {
        self.record.is_null() && self.parts.is_empty() && !self.has_lease
    }

    fn uid(&self, name: &str) -> Option<&Value> {
        self.objects.get(name).map(|object| &object["metadata"]["uid"])
    }
}

pub fn has_succeeded(revision: &Value) -> bool {
    ["installed", "upgraded", "rolled back"].iter().any(|outcome| revision["outcome"] == *outcome)
}

/// `targets` has the input of each command since `before`, or `None` for a delete.
pub fn outcome(before: &State, after: &State, targets: &[Option<&Input>], has_bystander: bool) {
    let (place, record) = (&after.namespace["metadata"]["name"], &after.record);
    assert_eq!(after.objects.contains_key("bystander"), has_bystander, "{place}: the bystander");
    assert_eq!(after.objects.get("bystander"), before.objects.get("bystander"), "{place}: the bystander");
    assert!(!after.has_lease, "{place}: the Lease is left");
    let names: BTreeSet<&str> = after.objects.keys().map(String::as_str).filter(|name| *name != "bystander").collect();
    let Some(input) = targets.last().unwrap() else {
        assert!(
            after.has_no_trace() && names.is_empty(),
            "{place}: left are {names:?}, {:?} and {record}",
            after.parts
        );
        return;
    };

    let members: BTreeSet<&str> = names.iter().copied().filter(|name| !input.keeps_hook(name)).collect();
    assert_eq!(members, input.members.iter().copied().collect(), "{place}: the objects");
    for name in members {
        let value = if name.contains("secret") { BASE64_STANDARD.encode(&input.value) } else { input.value.clone() };
        assert_eq!(after.objects[name]["data"]["k"], value, "{place}: {name}");
        if before.uid(name).is_some()
            && targets.iter().all(|target| target.is_some_and(|input| input.members.contains(&name)))
        {
            assert_eq!(after.uid(name), before.uid(name), "{place}: {name} was lost on the way");
        }
    }

    let mut live: BTreeMap<&str, &Value> = names.iter().map(|name| (*name, after.uid(name).unwrap())).collect();
    if !has_bystander {
        live.insert(place.as_str().unwrap(), &after.namespace["metadata"]["uid"]);
    }
    let entries = record["members"].as_array().unwrap();
    let recorded: BTreeMap<&str, &Value> =
        entries.iter().map(|entry| (entry["name"].as_str().unwrap(), &entry["uid"])).collect();
    assert_eq!(recorded, live, "{place}: the members");
    assert!(entries.iter().all(|entry| entry["pending"].is_null()), "{place}: {record}");
    assert!(has_succeeded(after.revisions().last().unwrap()), "{place}: {record}");
    assert!(after.revisions().iter().all(|revision| revision["outcome"] != "in progress"), "{place}: {record}");
    assert_eq!(after.parts, after.revisions().iter().map(part_of).collect(), "{place}: the parts");
}

/// What a request writes, for the tally.
pub fn describe_write(request: &str) -> &'static str {
    if request.contains("/leases") {
        "the Lease"
    } else if request.contains("/secrets/weft.r") || request.starts_with("POST") {
        "the record"
    } else if request.contains("/hook-") {
        "a hook"
    } else {
        "a member"
    }
}
