//! Each of these is sound, and has a need or a habit that a careless check would hold against it.

use weft_sdk::{Needs, Object, Result, Value, add, cluster, context, inputs, json, system};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Right {
    NeedsALiveNamespace,
    NeedsARelease,
    RefusesEverything,
    DropsObjects,
    Renames,
    AddsABudget,
    AddsASidecar,
    GeneratesAPassword,
    EditsACustomKind,
    ReadsSecrets,
    AsksForTooMuch,
}

impl Right {
    pub fn needs(&self) -> Needs {
        let (any, annotating) = (Needs::default(), Needs::default().write(["/metadata/annotations"]));
        match self {
            Self::NeedsALiveNamespace => annotating.kinds(["ConfigMap"]).read(["Namespace"]),
            Self::NeedsARelease => annotating,
            Self::RefusesEverything => any,
            Self::DropsObjects => any.kinds(["Job.batch"]).discard(),
            Self::Renames => any.kinds(["Job.batch", "ConfigMap"]).rename(),
            Self::AddsABudget => any.kinds(["Deployment.apps"]).add(),
            Self::AddsASidecar => any.write(["pod-spec"]),
            Self::GeneratesAPassword => any.kinds(["Secret"]).write(["/data"]).secrets().generates(),
            Self::EditsACustomKind => any.kinds(["Gadget.example.com"]).write(["/spec"]),
            Self::ReadsSecrets => annotating.kinds(["Secret"]).secrets(),
            Self::AsksForTooMuch => annotating.kinds(["ConfigMap"]).write(["/data"]).add(),
        }
    }

    pub fn visit(&self, object: &Object) -> Result<()> {
        let identity = object.identity();
        match self {
            Self::NeedsALiveNamespace => {
                let home = cluster::lookup("Namespace", None, &identity.namespace.ok_or("it has no namespace")?)?;
                object.set_annotation(
                    "team",
                    &home.ok_or("its namespace does not exist")?.label("team")?.unwrap_or_default(),
                )?;
            }
            Self::NeedsARelease => {
                object.set_annotation("release", &context::release().ok_or("this needs a release")?)?
            }
            Self::RefusesEverything => object.error("", "there is a freeze"),
            Self::DropsObjects => object.discard()?,
            Self::Renames if identity.name.starts_with("blue-") => {}
            Self::Renames => object.set("/metadata/name", format!("blue-{}", identity.name))?,
            Self::AddsABudget => {
                if !inputs("PodDisruptionBudget.policy").iter().any(|budget| budget.identity().name == identity.name) {
                    let spec = json!({"maxUnavailable": 1, "selector": object.get::<Value>("/spec/selector")?});
                    add(
                        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": identity.name}, "spec": spec}),
                    )?;
                }
            }
            Self::AddsASidecar => {
                let container = json!({"name": "logs", "image": "logs:1", "volumeMounts": [{"name": "logs", "mountPath": "/logs"}]});
                for spec in object.pod_specs() {
                    object.merge(
                        &spec,
                        json!({"containers": [container], "volumes": [{"name": "logs", "emptyDir": {}}]}),
                    )?;
                }
            }
            Self::GeneratesAPassword => {
                let kept = object.live()?.map(|live| live.get::<String>("/data/password")).transpose()?.flatten();
                let fresh = || system::random_bytes(16).iter().map(|byte| char::from(b'a' + byte % 26)).collect();
                object.set_default("/data/password", kept.unwrap_or_else(fresh))?;
            }
            Self::EditsACustomKind => object.set_default("/spec/anything", json!({"goes": [1]}))?,
            Self::ReadsSecrets => object.set_annotation("has-token", &object.has("/data/token")?.to_string())?,
            Self::AsksForTooMuch => object.set_annotation("seen", "true")?,
        }
        Ok(())
    }
}
