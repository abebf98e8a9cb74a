//! Writes a test case from a step and its objects, with made-up values in place of those of Secrets.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::case::{INPUT, LIVE, STEP};
use super::scaffold::write;
use crate::manifest::fields::Fields;
use crate::manifest::{self, Object, Pointer, secret};
use crate::pipeline::{RunOptions, Step};
use crate::redact::is_secret;
use crate::report::Reporter;

pub struct NewCase<'a> {
    pub step: &'a Step,
    pub input: &'a [Object],
    /// `None` for an offline run.
    pub live: Option<&'a [Object]>,
    pub options: &'a RunOptions,
}

impl NewCase<'_> {
    /// Writes all of the case but what it expects.
    pub fn write(&self, folder: &Path, reporter: &Reporter) -> Result<()> {
        self.input.iter().chain(self.live.unwrap_or_default()).for_each(|object| reporter.learn_secrets(&object.value));
        let mut stand_ins = StandIns::default();
        let mut yaml = |objects: &[Object]| {
            let cleaned =
                |object: &Object| Object { value: stand_ins.cleaned(&object.value, reporter), ..object.clone() };
            manifest::to_yaml(&objects.iter().map(cleaned).collect::<Vec<_>>())
        };
        write(&folder.join(INPUT), &yaml(self.input))?;
        if let Some(live) = self.live {
            write(&folder.join(LIVE), &yaml(live))?;
        }
        let RunOptions { release, namespace, version, .. } = self.options;
        let mut settings = self.step.as_a_case(reporter);
        for (key, value) in [("namespace", namespace), ("release", release), ("version", version)] {
            settings[key] = json!(value);
        }
        settings["plugin"] = self.plugin_from(folder)?.into();
        write(&folder.join(STEP), &manifest::yaml_document(&without_blanks(settings)))
    }

    /// A plugin from a registry is copied into the case, which has to run with no network.
    fn plugin_from(&self, folder: &Path) -> Result<String> {
        let Some(path) = self.step.code.path() else { return Ok(self.step.plugin.clone()) };
        let Ok(file) = path.canonicalize() else {
            let name = format!("./{}.wasm", self.step.plugin);
            std::fs::write(folder.join(&name), self.step.code.bytes())?;
            return Ok(name);
        };
        let folder = folder.canonicalize()?;
        let (up, shared) = folder
            .ancestors()
            .enumerate()
            .find(|(_, ancestor)| file.starts_with(ancestor))
            .unwrap_or((0, Path::new("")));
        let start = if up == 0 { "./".into() } else { "../".repeat(up) };
        Ok(format!("{start}{}", file.strip_prefix(shared)?.display()))
    }
}

/// Without the keys that say nothing, but for those within the plugin's own config.
fn without_blanks(settings: Value) -> Value {
    let Value::Object(map) = settings else { return settings };
    let kept =
        map.into_iter().map(|(key, value)| if key == "config" { (key, value) } else { (key, without_blanks(value)) });
    kept.filter(|(_, value)| !value.is_null() && *value != json!({})).collect()
}

/// Equal values get equal stand-ins, so that a plugin which compares them does as it did.
#[derive(Default)]
struct StandIns(HashMap<Vec<u8>, String>);

impl StandIns {
    fn cleaned(&mut self, object: &Value, reporter: &Reporter) -> Value {
        let mut cleaned = object.clone();
        if is_secret(object) {
            for field in secret::HIDDEN_FIELDS {
                Pointer::from_segments(field.iter().copied()).remove(&mut cleaned);
            }
        }
        // Masking a name would leave no object.
        let identity = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"]
            .map(|at| (at, cleaned.pointer(at).cloned()));
        reporter.redact_value(&mut cleaned);
        for (at, value) in identity {
            cleaned.pointer_mut(at).zip(value).into_iter().for_each(|(masked, value)| *masked = value);
        }
        for map in ["data", "stringData"].into_iter().filter(|_| is_secret(object)) {
            for (key, value) in object[map].entries() {
                let plain = if map == "data" { BASE64_STANDARD.decode(value.text()).ok() } else { None };
                let stand_in = self.of(plain.unwrap_or(value.text().into()));
                cleaned.map_mut(map)[key] =
                    if map == "data" { BASE64_STANDARD.encode(stand_in) } else { stand_in }.into();
            }
        }
        cleaned
    }

    fn of(&mut self, value: Vec<u8>) -> String {
        let next = if value.is_empty() { String::new() } else { format!("stand-in-{}", self.0.len() + 1) };
        self.0.entry(value).or_insert(next).clone()
    }
}
