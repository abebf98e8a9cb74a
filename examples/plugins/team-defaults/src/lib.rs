use weft_sdk::{Needs, Object, Plugin, Quantity, Result};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct TeamDefaults {
    /// The memory request of a container that states neither a request nor a limit.
    memory: Quantity,
}

impl Plugin for TeamDefaults {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().write(["pod-spec/*/*/resources"]))
    }

    fn visit(&self, object: &Object) -> Result<()> {
        for container in object.containers()? {
            if container.get::<Quantity>("/resources/limits/memory")?.is_none() {
                container.set_default("/resources/requests/memory", &self.memory)?;
            }
            if container.image()?.is_some_and(|image| image.ends_with(":latest")) {
                object.warn(&container.pointer("/image"), "pin a version in place of `latest`");
            }
        }
        Ok(())
    }
}

weft_sdk::export!(TeamDefaults);
