use weft_sdk::{Needs, Object, Plugin, Result, Snapshot, context, escape, json};

const FINALIZERS: &str = "/metadata/finalizers";

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Finalizers {
    /// The kinds to handle, each as `Kind.group`. All of them by default.
    kinds: Vec<String>,
}

impl Plugin for Finalizers {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().kinds(&self.kinds).write([FINALIZERS]))
    }

    fn visit(&self, object: &Object) -> Result<()> {
        let Some(live) = object.live()? else { return Ok(()) };
        let own: Vec<String> = object.get(FINALIZERS)?.unwrap_or_default();
        let held: Vec<String> = live.get(FINALIZERS)?.unwrap_or_default();
        let mut result = own.clone();
        // The server refuses a new finalizer on an object that is being deleted.
        if !own.is_empty() && live.get::<String>("/metadata/deletionTimestamp")?.is_some() {
            result.retain(|finalizer| held.contains(finalizer));
        }
        for finalizer in held {
            if !result.contains(&finalizer) && !is_wefts_alone(&live, &finalizer)? {
                result.push(finalizer);
            }
        }
        match &result {
            _ if result == own => Ok(()),
            _ if result.is_empty() => object.remove(FINALIZERS),
            _ => object.set(FINALIZERS, result),
        }
    }
}

/// Whether Weft set a finalizer and nobody else relies on it, so that it goes with the manifest's.
fn is_wefts_alone(live: &Snapshot, finalizer: &str) -> Result<bool> {
    let field = format!("fieldsV1/f:metadata/f:finalizers/{}", escape(&format!("v:{}", json!(finalizer))));
    let mut owners = Vec::new();
    for index in 0.. {
        let entry = format!("/metadata/managedFields/{index}");
        if live.get::<String>(&format!("{entry}/operation"))?.is_none() {
            break;
        }
        if live.get::<serde::de::IgnoredAny>(&format!("{entry}/{field}"))?.is_some() {
            owners.push(live.get::<String>(&format!("{entry}/manager"))?.unwrap_or_default());
        }
    }
    Ok(!owners.is_empty() && owners.iter().all(|owner| *owner == context::field_manager()))
}

weft_sdk::export!(Finalizers);
