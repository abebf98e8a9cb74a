//! Each of these has one mistake.

use weft_sdk::{Needs, Object, Result, Value, add, context, json, system};

const POD: &str = "/spec/template/spec";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Wrong {
    KindWithoutItsGroup,
    MisspeltKind,
    MisspeltField,
    FieldAtTheWrongLevel,
    MadeUpValue,
    Megabytes,
    MountWithoutVolume,
    BadContainerName,
    LabelsMissTheSelector,
    AnotherSelector,
    RemovedApi,
    NumberAsText,
    LimitBelowRequest,
    SecondUnnamedPort,
    ExpectsEnvValues,
    ExpectsNumberedPorts,
    ExpectsALiveStatus,
    ExpectsLabels,
    ExpectsARelease,
    ExpectsTcpOnly,
    AppendsEveryTime,
    PrefixesEveryTime,
    StampsTheTime,
}

impl Wrong {
    pub fn needs(&self) -> Needs {
        let kind = match self {
            Self::KindWithoutItsGroup => "Deployment",
            Self::MisspeltKind => "Deploymnet.apps",
            Self::ExpectsNumberedPorts | Self::SecondUnnamedPort | Self::ExpectsTcpOnly => "Service",
            _ => "Deployment.apps",
        };
        Needs::default().kinds([kind]).write([""]).add()
    }

    pub fn visit(&self, object: &Object) -> Result<()> {
        let (container, name) = (format!("{POD}/containers/0"), object.identity().name);
        let items = |at: &str| object.get::<Vec<Value>>(at).map(Option::unwrap_or_default);
        match self {
            Self::KindWithoutItsGroup | Self::MisspeltKind => object.error("", "no Deployments here"),
            Self::MisspeltField => object.set(&format!("{POD}/nodeSelecter/pool"), "general")?,
            Self::FieldAtTheWrongLevel => object.set("/spec/tolerations", json!([{"operator": "Exists"}]))?,
            Self::MadeUpValue => object.set(&format!("{POD}/dnsPolicy"), "Nope")?,
            Self::Megabytes => object.set(&format!("{container}/resources/limits/memory"), "512MB")?,
            Self::MountWithoutVolume => {
                object.merge(&container, json!({"volumeMounts": [{"name": "certs", "mountPath": "/certs"}]}))?
            }
            Self::BadContainerName => {
                object.merge(POD, json!({"containers": [{"name": "Bad_Name", "image": "proxy:1"}]}))?
            }
            Self::LabelsMissTheSelector => object.set("/spec/template/metadata/labels", json!({"team": "a"}))?,
            Self::AnotherSelector => {
                object.set("/spec/template/metadata/labels/team", "a")?;
                object.set("/spec/selector/matchLabels/team", "a")?;
            }
            Self::RemovedApi => {
                if !weft_sdk::inputs("PodDisruptionBudget.policy").iter().any(|budget| budget.identity().name == name) {
                    add(
                        json!({"apiVersion": "policy/v1beta1", "kind": "PodDisruptionBudget", "metadata": {"name": name}}),
                    )?;
                }
            }
            Self::NumberAsText => object.set("/spec/revisionHistoryLimit", "3")?,
            Self::LimitBelowRequest => object.set_default(&format!("{container}/resources/limits/cpu"), "50m")?,
            Self::SecondUnnamedPort => object.merge("/spec", json!({"ports": [{"port": 9090, "name": "metrics"}]}))?,
            Self::ExpectsEnvValues => {
                for variable in items(&format!("{container}/env"))? {
                    context::log(variable["value"].as_str().expect("a variable has a value"));
                }
            }
            Self::ExpectsNumberedPorts => {
                for port in items("/spec/ports")?.iter().filter_map(|port| port.get("targetPort")) {
                    context::log(port.as_u64().expect("a port is a number").to_string());
                }
            }
            Self::ExpectsALiveStatus => {
                if let Some(live) = object.live()? {
                    context::log(live.get::<u64>("/status/replicas")?.expect("a live object has a status").to_string());
                }
            }
            Self::ExpectsLabels => context::log(object.label("app")?.expect("everything has an app label")),
            Self::ExpectsARelease => {
                object.set_annotation("release", &context::release().expect("there is a release"))?
            }
            Self::ExpectsTcpOnly => {
                let is_tcp = |port: &Value| port.get("protocol").is_none_or(|protocol| protocol == "TCP");
                assert!(items("/spec/ports")?.iter().all(is_tcp), "every port is TCP");
            }
            Self::AppendsEveryTime => object.set(&format!("{container}/args/-"), "--verbose")?,
            Self::PrefixesEveryTime => {
                for container in object.containers()? {
                    container.set("/image", format!("mirror.test/{}", container.image()?.unwrap_or_default()))?;
                }
            }
            Self::StampsTheTime => object.set_annotation("deployed-at", &system::now().as_secs().to_string())?,
        }
        Ok(())
    }
}
