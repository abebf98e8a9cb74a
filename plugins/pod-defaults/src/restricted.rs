//! Brings a pod as near to the `restricted` standard as it can come and still run.

use weft_sdk::{Object, Result, Value, context, escape};

use crate::released::{CORRECT, Released};
use crate::standard::{self, Setting};

/// Fills in what the standard asks for. What a pod asks for against it is left, with a warning.
pub fn apply(object: &Object, at: &str, released: &Released) -> Result<()> {
    let spec: Value = object.get(at)?.unwrap_or_default();
    let annotations_at = format!("{}/metadata/annotations", at.rsplit_once('/').map_or("", |(parent, _)| parent));
    let annotations: Value = object.get(&annotations_at)?.unwrap_or_default();

    // Asking for the version may take a request, and only sysctls need it.
    let version = if spec["securityContext"]["sysctls"].is_null() { None } else { context::kube_version()? };
    let minor = version.and_then(|version| version.split('.').nth(1)?.parse().ok());
    let in_spec = standard::violations(&spec, minor).into_iter().map(|field| format!("{at}{field}"));
    let annotated =
        standard::forbidden_annotations(&annotations).map(|key| format!("{annotations_at}/{}", escape(key)));
    for field in in_spec.chain(annotated) {
        object.warn(&field, "the `restricted` standard forbids this, and it is left as it is");
    }

    let is_released = |setting: &Setting| -> Result<bool> {
        let (Some(live), Some(annotations)) = (released.get(at)?, released.get(&annotations_at)?) else {
            return Ok(false);
        };
        let has_same_obstacle = standard::settings(&live, &annotations).contains(setting);
        Ok(has_same_obstacle && setting.is_decided_in(&live))
    };
    for setting in standard::settings(&spec, &annotations).iter().filter(|setting| !setting.is_decided_in(&spec)) {
        let field = format!("{at}{}", setting.at);
        let shown = field.trim_end_matches("/-");
        match setting.obstacle {
            None => {}
            Some(obstacle) if is_released(setting)? => {
                object.warn(shown, format!("{obstacle}, but this stays as it is live; to remove it, {CORRECT}"));
            }
            Some(obstacle) => {
                object.warn(shown, format!("the `restricted` standard asks for this, but it is not set: {obstacle}"));
                continue;
            }
        }
        object.set(&field, &setting.value)?;
    }
    if !object.has(&format!("{at}/securityContext/runAsNonRoot"))? {
        for setting in standard::non_root_by_container(&spec) {
            object.set_default(&format!("{at}{}", setting.at), &setting.value)?;
        }
    }
    Ok(())
}
