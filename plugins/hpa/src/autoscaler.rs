//! Autoscalers, found by the workload that they scale.

use std::collections::BTreeMap;

use weft_sdk::{Identity, Result, Snapshot};

pub const HPA: &str = "HorizontalPodAutoscaler.autoscaling";
pub const SCALED_OBJECT: &str = "ScaledObject.keda.sh";
pub const RELEASE_LABEL: &str = "applyset.kubernetes.io/part-of";

/// A HorizontalPodAutoscaler, or one of KEDA's ScaledObjects.
pub struct Autoscaler {
    pub identity: Identity,
    /// `None` matches any group.
    target_group: Option<String>,
    snapshot: Snapshot,
}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    api_version: Option<String>,
    kind: Option<String>,
    name: Option<String>,
}

/// The autoscalers of one kind.
pub struct Autoscalers {
    all: Vec<Autoscaler>,
    /// Positions in `all`, by the key of the workload.
    by_target: BTreeMap<String, Vec<usize>>,
    /// Positions in `all`, by the key of the autoscaler itself.
    by_name: BTreeMap<String, Vec<usize>>,
}

impl Autoscalers {
    pub fn new(snapshots: Vec<Snapshot>) -> Result<Self> {
        let mut index = Self { all: Vec::new(), by_target: BTreeMap::new(), by_name: BTreeMap::new() };
        for snapshot in snapshots {
            let identity = snapshot.identity();
            let namespace = identity.namespace.as_deref();
            let position = index.all.len();
            let mut target_group = None;
            if let Some(mut target) = snapshot.get::<Reference>("/spec/scaleTargetRef")? {
                if identity.is(SCALED_OBJECT) {
                    target.kind = Some(or_default(target.kind, "Deployment"));
                    target.api_version = Some(or_default(target.api_version, "apps/v1"));
                }
                target_group =
                    target.api_version.map(|version| version.split_once('/').map_or("", |(group, _)| group).into());
                let target = key(namespace, &target.kind.unwrap_or_default(), &target.name.unwrap_or_default());
                index.by_target.entry(target).or_default().push(position);
            }
            index.by_name.entry(key(namespace, "", &identity.name)).or_default().push(position);
            index.all.push(Autoscaler { identity, target_group, snapshot });
        }
        Ok(index)
    }

    pub fn scaling(&self, workload: &Identity) -> Vec<&Autoscaler> {
        let positions = self.by_target.get(&key(workload.namespace.as_deref(), &workload.kind, &workload.name));
        let named = positions.into_iter().flatten().filter_map(|position| self.all.get(*position));
        named.filter(|found| found.target_group.as_ref().is_none_or(|group| *group == workload.group)).collect()
    }

    pub fn contains(&self, namespace: Option<&str>, name: &str) -> bool {
        self.by_name.contains_key(&key(namespace, "", name))
    }
}

impl Autoscaler {
    pub fn release(&self) -> Result<Option<String>> {
        self.snapshot.label(RELEASE_LABEL)
    }

    /// The count below which it never scales. One above zero also means that it is off while the workload is at zero.
    pub fn minimum(&self) -> Result<u32> {
        if self.identity.is(SCALED_OBJECT) {
            return Ok(0);
        }
        // KEDA makes an HPA for each ScaledObject, and itself scales between zero and that HPA's minimum.
        if self.snapshot.get::<String>("/metadata/ownerReferences/0/kind")?.as_deref() == Some("ScaledObject") {
            return Ok(0);
        }
        Ok(self.snapshot.get("/spec/minReplicas")?.unwrap_or(1))
    }
}

/// No namespace, kind or name has a slash in it.
fn key(namespace: Option<&str>, kind: &str, name: &str) -> String {
    [namespace.unwrap_or_default(), kind, name].join("/")
}

fn or_default(text: Option<String>, default: &str) -> String {
    text.filter(|text| !text.is_empty()).unwrap_or_else(|| default.into())
}
