use std::collections::BTreeMap;

use weft_sdk::{Needs, Object, Plugin, Result, context, escape, inputs, metadata, visit_each};

const MANAGED_BY: &str = "/metadata/labels/app.kubernetes.io~1managed-by";
const VERSION: &str = "weft.dev/version";

type LabelMap = BTreeMap<String, String>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Labels {
    /// The labels to add.
    labels: LabelMap,
    /// Whether pod templates get them too. Changing one then restarts the pods.
    pod_templates: bool,
    /// Whether to replace a value that the manifest sets.
    overwrite: bool,
}

impl Default for Labels {
    fn default() -> Self {
        Self { labels: LabelMap::new(), pod_templates: false, overwrite: true }
    }
}

impl Plugin for Labels {
    fn needs(&self) -> Result<Needs> {
        metadata::check_labels(&self.labels)?;
        let needs = Needs::default().write(["/metadata/labels"]);
        Ok(if self.pod_templates {
            needs.write(["pod-metadata/labels", "/spec/jobTemplate/metadata/labels"])
        } else {
            needs
        })
    }

    fn run(&self, objects: &[Object]) -> Result<()> {
        let version = context::version().map(|version| metadata::to_label_value(&version));
        let is_managed = context::is_managed();
        let mut service_selectors = Vec::new();
        if self.pod_templates {
            for service in inputs("Service") {
                service_selectors
                    .push((service.identity().namespace, service.get("/spec/selector")?.unwrap_or_default()));
            }
        }
        visit_each(objects, |object| {
            self.add(object, "/metadata", |_, _| Ok(false))?;
            if is_managed {
                object.set_default(MANAGED_BY, "weft")?;
            }
            if let Some(version) = &version {
                object.set_label(VERSION, version)?;
            }
            if self.pod_templates {
                for template in object.template_metadata() {
                    self.add(object, &template, |key, value| is_selected_by(object, &service_selectors, key, value))?;
                }
            }
            Ok(())
        })
    }
}

impl Labels {
    /// Adds the labels to one `metadata`, but never replaces a key and value that `is_selected`.
    fn add(&self, object: &Object, metadata: &str, is_selected: impl Fn(&str, &str) -> Result<bool>) -> Result<()> {
        for (key, value) in &self.labels {
            let at = format!("{metadata}/labels/{}", escape(key));
            match object.get::<String>(&at)? {
                Some(current) if current == *value || !self.overwrite => {}
                Some(current) if is_selected(key, &current)? => {
                    object.warn(&at, format!("left as `{current}`, because a selector finds the pods by it"));
                }
                _ => object.set(&at, value)?,
            }
        }
        Ok(())
    }
}

/// Whether the workload's own selector, or a Service beside it, relies on a pod label.
fn is_selected_by(workload: &Object, services: &[(Option<String>, LabelMap)], key: &str, value: &str) -> Result<bool> {
    let namespace = workload.identity().namespace;
    if services.iter().any(|(home, selector)| *home == namespace && selector.get(key).is_some_and(|v| v == value)) {
        return Ok(true);
    }
    let escaped = escape(key);
    if workload.has(&format!("/spec/selector/matchLabels/{escaped}"))?
        || workload.has(&format!("/spec/selector/{escaped}"))?
    {
        return Ok(true);
    }
    for index in 0.. {
        match workload.get::<String>(&format!("/spec/selector/matchExpressions/{index}/key"))? {
            Some(selected) if selected == key => return Ok(true),
            Some(_) => {}
            None => break,
        }
    }
    Ok(false)
}

weft_sdk::export!(Labels);
