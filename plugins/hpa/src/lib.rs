use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use weft_sdk::{Identity, Needs, Object, Plugin, Result, Snapshot, cluster, inputs, visit_each};

const AUTOSCALER: &str = "HorizontalPodAutoscaler.autoscaling";
const REPLICAS: &str = "/spec/replicas";
const RELEASE_LABEL: &str = "applyset.kubernetes.io/part-of";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Hpa {}

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    api_version: Option<String>,
    kind: String,
    name: String,
}

struct Autoscaler {
    identity: Identity,
    target: Option<Target>,
    release: Option<String>,
}

impl Plugin for Hpa {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().write([REPLICAS]).read([AUTOSCALER]))
    }

    fn run(&self, objects: &[Object]) -> Result<()> {
        let planned = Autoscaler::read_all(inputs(AUTOSCALER))?;
        let mut running: BTreeMap<Option<String>, Vec<Autoscaler>> = BTreeMap::new();
        visit_each(objects, |object| {
            let Some(live) = object.live()? else { return Ok(()) };
            // A custom resource may use `replicas` for something that is not a count.
            let Ok(Some(replicas)) = live.get::<u32>(REPLICAS) else { return Ok(()) };
            if object.get::<u32>(REPLICAS) == Ok(Some(replicas)) {
                return Ok(());
            }
            let workload = object.identity();
            if planned.iter().any(|autoscaler| autoscaler.scales(&workload)) {
                return object.set(REPLICAS, replicas);
            }
            // The manifest may leave the namespace blank, and the live object never does.
            let placed = live.identity();
            let beside = match running.entry(placed.namespace.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(search(placed.namespace.as_deref())?),
            };
            // A live autoscaler is past caring when the set redefines it, or its release has dropped it.
            let release = live.label(RELEASE_LABEL)?;
            let stays = |autoscaler: &Autoscaler| {
                let redefines = |new: &Autoscaler| {
                    new.identity.namespace == workload.namespace && new.identity.name == autoscaler.identity.name
                };
                (release.is_none() || autoscaler.release != release) && !planned.iter().any(redefines)
            };
            if beside.iter().any(|autoscaler| autoscaler.scales(&placed) && stays(autoscaler)) {
                object.set(REPLICAS, replicas)?;
            }
            Ok(())
        })
    }
}

fn search(namespace: Option<&str>) -> Result<Vec<Autoscaler>> {
    let found = cluster::search(AUTOSCALER, namespace, "").map_err(|error| {
        format!(
            "cannot tell whether it is autoscaled: {error}; allow that read, or put `hpa` in the pipeline's `without`"
        )
    })?;
    Autoscaler::read_all(found)
}

impl Autoscaler {
    fn read_all(snapshots: Vec<Snapshot>) -> Result<Vec<Self>> {
        let read = |snapshot: &Snapshot| {
            Ok(Self {
                identity: snapshot.identity(),
                target: snapshot.get("/spec/scaleTargetRef")?,
                release: snapshot.label(RELEASE_LABEL)?,
            })
        };
        snapshots.iter().map(read).collect()
    }

    fn scales(&self, workload: &Identity) -> bool {
        self.target.as_ref().is_some_and(|target| {
            let group =
                target.api_version.as_deref().map(|version| version.split_once('/').map_or("", |(group, _)| group));
            self.identity.namespace == workload.namespace
                && target.kind == workload.kind
                && target.name == workload.name
                && group.is_none_or(|group| group == workload.group)
        })
    }
}

weft_sdk::export!(Hpa);
