use weft_sdk::{Needs, Object, Plugin, Result};

const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct JobsFirst {
    /// The label that a Deployment shares with its Jobs.
    #[serde(default = "app")]
    label: String,
}

fn app() -> String {
    "app".into()
}

impl Plugin for JobsFirst {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().kinds(["Deployment.apps", "Job.batch"]).write(["/metadata/annotations"]))
    }

    fn run(&self, objects: &[Object]) -> Result<()> {
        let (jobs, deployments): (Vec<&Object>, Vec<&Object>) =
            objects.iter().partition(|object| object.identity().is("Job.batch"));
        for deployment in deployments {
            let (Some(app), own) = (deployment.label(&self.label)?, deployment.identity()) else { continue };
            // With `weft render` and no `-n`, there may be no namespace to name.
            let Some(namespace) = own.namespace.clone().or_else(weft_sdk::context::namespace) else { continue };
            let listed = deployment.annotation(DEPENDS_ON)?.unwrap_or_default();
            let mut needed: Vec<String> = listed.split(',').map(|entry| entry.trim().into()).collect();
            for job in &jobs {
                let id = job.identity();
                let reference = format!("batch/namespaces/{namespace}/Job/{}", id.name);
                let is_its = id.namespace == own.namespace && job.label(&self.label)?.as_ref() == Some(&app);
                if is_its && !needed.contains(&reference) {
                    needed.retain(|entry| !entry.is_empty());
                    needed.push(reference);
                    deployment.set_annotation(DEPENDS_ON, &needed.join(","))?;
                }
            }
        }
        Ok(())
    }
}

weft_sdk::export!(JobsFirst);
