use weft_sdk::{Plan, Plugin, Result, Review};

/// The step's config. Weft checks it against this type before anything runs.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct OneRegistry {
    /// Where new images come from; `registry.example.com` by default.
    registry: Option<String>,
}

impl Plugin for OneRegistry {}

impl Review for OneRegistry {
    fn review(&self, plan: &Plan) -> Result<()> {
        let registry = self.registry.as_deref().unwrap_or("registry.example.com");
        for change in &plan.changes {
            for image in change.new_images() {
                if !image.starts_with(&format!("{registry}/")) {
                    change.error("", format!("`{image}` is not from {registry}"));
                }
            }
        }
        Ok(())
    }
}

weft_sdk::export!(OneRegistry);
