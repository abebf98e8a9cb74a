use weft_sdk::{Needs, Object, Plugin, Result};

/// The step's config. Weft checks it against this type before anything runs.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct AddLabel {
    /// The label's key; `team` by default.
    key: Option<String>,
    /// The label's value; `platform` by default.
    value: Option<String>,
}

impl Plugin for AddLabel {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().write(["/metadata/labels"]))
    }

    fn visit(&self, object: &Object) -> Result<()> {
        let key = self.key.as_deref().unwrap_or("team");
        if object.label(key)?.is_none() {
            object.set_label(key, self.value.as_deref().unwrap_or("platform"))?;
        }
        Ok(())
    }
}

weft_sdk::export!(AddLabel);
