use std::collections::BTreeMap;

use weft_sdk::{Needs, Object, Plugin, Result, context, escape, metadata};

const NOTICE_KEY: &str = "weft.dev/notice";
const NOTICE: &str = "Managed by Weft. Do not edit: the next apply may revert changes made here.";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Annotations {
    /// The annotations to add.
    annotations: BTreeMap<String, String>,
    /// Whether pod templates get them too. Changing one then restarts the pods.
    pod_templates: bool,
    /// Whether to replace a value that the manifest sets.
    overwrite: bool,
    /// The text of the do-not-edit notice, or false for none.
    notice: Notice,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Notice {
    Standard(bool),
    Text(String),
}

impl Default for Annotations {
    fn default() -> Self {
        Self { annotations: BTreeMap::new(), pod_templates: false, overwrite: true, notice: Notice::Standard(true) }
    }
}

impl Plugin for Annotations {
    fn needs(&self) -> Result<Needs> {
        // The server checks an annotation's key in lower case.
        self.annotations.keys().try_for_each(|key| metadata::check_key(&key.to_ascii_lowercase()))?;
        let needs = Needs::default().write(["/metadata/annotations"]);
        Ok(if self.pod_templates {
            needs.write(["pod-metadata/annotations", "/spec/jobTemplate/metadata/annotations"])
        } else {
            needs
        })
    }

    fn visit(&self, object: &Object) -> Result<()> {
        let templates = if self.pod_templates { object.template_metadata() } else { Vec::new() };
        for metadata in templates.iter().map(String::as_str).chain(["/metadata"]) {
            for (key, value) in &self.annotations {
                self.add(object, metadata, key, value)?;
            }
        }
        let notice = match &self.notice {
            Notice::Standard(true) if context::is_managed() => NOTICE,
            Notice::Standard(_) => "",
            Notice::Text(text) => text,
        };
        if notice.is_empty() || self.annotations.contains_key(NOTICE_KEY) {
            return Ok(());
        }
        self.add(object, "/metadata", NOTICE_KEY, notice)
    }
}

impl Annotations {
    fn add(&self, object: &Object, metadata: &str, key: &str, value: &str) -> Result<()> {
        let at = format!("{metadata}/annotations/{}", escape(key));
        if self.overwrite { object.set(&at, value) } else { object.set_default(&at, value) }
    }
}

weft_sdk::export!(Annotations);
