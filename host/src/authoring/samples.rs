//! The objects that every plugin is tried on.

use anyhow::Result;
use serde_json::json;

use super::behaviour::Inputs;
use crate::manifest::{self, GroupKind, Object, Origin};
use crate::pipeline::RunOptions;
use crate::report::Reporter;

const SAMPLES: &str = include_str!("samples.yaml");

/// The samples twice: once with a namespace and a release, and once with neither. A minimal object is added for each of
/// `kinds` that has no sample.
pub fn all(kinds: &[GroupKind]) -> Result<[Inputs; 2]> {
    let mut objects = manifest::parse("sample", SAMPLES, &Reporter::default())?;
    for kind in kinds {
        if !objects.iter().any(|object| object.id.kind == *kind) {
            let bare = json!({"apiVersion": kind.api_version("v1"), "kind": kind.kind(), "metadata": {"name": "bare"}});
            objects.push(Object::from_origin(bare, Origin::described(&format!("sample {kind}")))?);
        }
    }
    let named = RunOptions {
        release: Some("shop".into()),
        namespace: Some("shop".into()),
        version: Some("1.0.0".into()),
        ..RunOptions::default()
    };
    Ok([named, RunOptions::default()].map(|options| Inputs { objects: objects.clone(), options, is_selected: false }))
}
