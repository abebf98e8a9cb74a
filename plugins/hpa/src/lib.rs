mod autoscaler;
mod finder;

use autoscaler::{Autoscaler, HPA, SCALED_OBJECT};
use finder::Finder;
use weft_sdk::{Error, Needs, Object, Plugin, Result, Snapshot, cluster, context, visit_each};

const REPLICAS: &str = "/spec/replicas";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Hpa {}

impl Plugin for Hpa {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().write([REPLICAS]).read([HPA, SCALED_OBJECT]))
    }

    fn run(&self, objects: &[Object]) -> Result<()> {
        let (mut hpas, mut scaled_objects) = (Finder::new(HPA), Finder::new(SCALED_OBJECT));
        visit_each(objects, |object| visit(object, &mut hpas, &mut scaled_objects))
    }
}

fn visit(object: &Object, hpas: &mut Finder, scaled_objects: &mut Finder) -> Result<()> {
    let Some(live) = object.live()? else { return Ok(()) };
    // A custom resource may use `replicas` for something that is not a count.
    let Ok(Some(replicas)) = live.get::<u32>(REPLICAS) else { return Ok(()) };
    if object.get::<u32>(REPLICAS) == Ok(Some(replicas)) {
        return Ok(());
    }
    let workload = object.identity();
    let mut switched_off = None;
    for hpa in hpas.find(&workload, &live)? {
        if replicas > 0 || hpa.minimum()? == 0 {
            return keep(object, replicas, hpa);
        }
        switched_off = Some(hpa);
    }
    // An apply leaves such a count alone anyway, so an unchanged one is spared the search for ScaledObjects.
    if switched_off.is_none() && !object.has(REPLICAS)? && is_left_to_others(&live)? {
        return Ok(());
    }
    match (scaled_objects.find(&workload, &live)?.first(), switched_off) {
        (Some(scaled_object), _) => keep(object, replicas, scaled_object),
        (None, Some(hpa)) => start_from_zero(object, &live, hpa),
        (None, None) => Ok(()),
    }
}

fn keep(object: &Object, replicas: u32, autoscaler: &Autoscaler) -> Result<()> {
    if object.get::<u32>(REPLICAS) == Ok(Some(0)) {
        let autoscaler = &autoscaler.identity;
        object.warn(
            REPLICAS,
            format!("0 is ignored, because {autoscaler} keeps it at {replicas}; to stop it, remove that autoscaler"),
        );
    }
    object.set(REPLICAS, replicas)
}

/// An HPA is off while its workload is at zero, so that count is not its choice and it will never raise it.
fn start_from_zero(object: &Object, live: &Snapshot, hpa: &Autoscaler) -> Result<()> {
    // Scaling to zero by hand is Kubernetes' way to pause a workload that has an HPA.
    if is_left_to_others(live)? && exists(hpa)? {
        let hpa = &hpa.identity;
        object.warn(
            REPLICAS,
            format!(
                "it stays at 0, where someone else has scaled it, and {hpa} is off at 0; to start it, use `kubectl scale`"
            ),
        );
        // Writing the 0 would make it Weft's, and the next apply would then undo it.
        return object.remove(REPLICAS);
    }
    object.set_default(REPLICAS, hpa.minimum()?)
}

/// Whether Weft has applied the live object, and does not manage its count.
fn is_left_to_others(live: &Snapshot) -> Result<bool> {
    let weft = context::field_manager();
    for index in 0.. {
        let entry = format!("/metadata/managedFields/{index}");
        let text = |field: &str| live.get::<String>(&format!("{entry}/{field}"));
        let Some(operation) = text("operation")? else { break };
        if operation == "Apply" && text("manager")?.as_ref() == Some(&weft) {
            let count = live.get::<serde::de::IgnoredAny>(&format!("{entry}/fieldsV1/f:spec/f:replicas"))?;
            return Ok(count.is_none());
        }
    }
    Ok(false)
}

/// One that cannot be read is taken to exist, since that starts no pod.
fn exists(hpa: &Autoscaler) -> Result<bool> {
    match cluster::lookup(HPA, hpa.identity.namespace.as_deref(), &hpa.identity.name) {
        Err(Error::Forbidden(_)) => Ok(true),
        found => Ok(found?.is_some()),
    }
}

weft_sdk::export!(Hpa);
