use weft_sdk::serde_json::Map;
use weft_sdk::{Needs, Object, Plugin, Result, Value};

/// A workload that has this annotation set to "false" gets no sidecar.
const OPT_OUT: &str = "example.com/sidecar";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sidecar {
    /// The container, as in a pod spec.
    container: Map<String, Value>,
}

impl Plugin for Sidecar {
    fn needs(&self) -> Result<Needs> {
        self.container.get("name").filter(|name| name.is_string()).ok_or("the container needs a `name`")?;
        Ok(Needs::default().write(["pod-spec/initContainers"]))
    }

    fn visit(&self, object: &Object) -> Result<()> {
        let names = object.containers()?.iter().map(|container| container.name()).collect::<Result<Vec<_>>>()?;
        if names.iter().any(|name| self.container["name"] == *name)
            || object.annotation(OPT_OUT)?.as_deref() == Some("false")
        {
            return Ok(());
        }
        let mut sidecar = self.container.clone();
        // An init container that restarts is a native sidecar: it starts first, and does not keep a Job from ending.
        sidecar.insert("restartPolicy".into(), "Always".into());
        object.pod_specs().iter().try_for_each(|spec| object.insert(&format!("{spec}/initContainers/0"), &sidecar))
    }
}

weft_sdk::export!(Sidecar);
