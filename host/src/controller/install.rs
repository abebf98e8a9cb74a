//! The objects that install the controller.

mod plugins;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{crd, shard_name};
use crate::error::Error;
use crate::manifest::{LabelSelector, Object, hash};
use crate::pipeline::LoadOptions;
use crate::registry::Signers;

pub use plugins::Plugins;

const NAME: &str = "weft-controller";
/// Where the pod has the authorities and the keys that it trusts.
const TRUST: &str = "/etc/weft";
const PLUGINS: &str = "/etc/weft-plugins";
const PORT: u16 = 8080;
const NOBODY: u32 = 65532;

pub struct Install<'a> {
    pub namespace: &'a str,
    pub image: &'a str,
    pub selector: &'a LabelSelector,
    /// Further arguments of `controller run`, which name no file.
    pub flags: Vec<String>,
    pub plugins: &'a Plugins,
    pub loading: &'a LoadOptions,
}

impl Install<'_> {
    /// The shards of one namespace differ only in their Deployments, and in the ConfigMaps that those mount.
    pub fn objects(&self) -> Result<Vec<Object>> {
        let restricted = BTreeMap::from([("pod-security.kubernetes.io/enforce".into(), "restricted".into())]);
        let namespace = ObjectMeta { labels: Some(restricted), ..cluster_wide(self.namespace) };
        let mut values = vec![
            crd::definition()?,
            json!(Namespace { metadata: namespace, ..Namespace::default() }),
            json!(ServiceAccount { metadata: self.namespaced(NAME), ..ServiceAccount::default() }),
        ];
        values.extend(self.rights());
        let name = shard_name(self.selector);
        let mut trusted = BTreeMap::new();
        if let Some(file) = &self.loading.ca_file {
            trusted.insert("ca.pem".into(), read_authorities(file)?);
        }
        trusted.extend(self.loading.signers.first().map(|signers| ("keys.pem".into(), Signers::to_pem(signers))));
        let mut volumes = vec![("/tmp", json!({"name": "tmp", "emptyDir": {"sizeLimit": "4Gi"}}))];
        if !trusted.is_empty() {
            values.push(json!(ConfigMap {
                metadata: self.namespaced(&name),
                data: Some(trusted),
                ..ConfigMap::default()
            }));
            volumes.push((TRUST, json!({"name": "authorities", "configMap": {"name": name}})));
        }
        let (config_maps, sources): (Vec<Value>, Vec<Value>) =
            self.plugins.config_maps(&name, self.namespace).into_iter().unzip();
        if !sources.is_empty() {
            volumes.push((PLUGINS, json!({"name": "plugins", "projected": {"sources": sources}})));
        }
        values.extend(config_maps);
        values.push(self.deployment(&name, &volumes));
        values.into_iter().map(Object::new).collect()
    }

    /// The controller itself may touch nothing of any release, and no Secret or ConfigMap.
    fn rights(&self) -> [Value; 4] {
        let everywhere = vec![
            rule("weft.dev", "releases", &["get", "list", "watch", "patch"]),
            rule("weft.dev", "releases/status", &["patch"]),
            rule("", "serviceaccounts", &["get", "impersonate"]),
            rule("", "events", &["create"]),
        ];
        let at_home = vec![rule("coordination.k8s.io", "leases", &["get", "create", "update", "delete"])];
        let account = Subject {
            kind: "ServiceAccount".into(),
            name: NAME.into(),
            namespace: Some(self.namespace.into()),
            api_group: None,
        };
        let role_ref = |kind: &str, name: &str| RoleRef {
            api_group: "rbac.authorization.k8s.io".into(),
            kind: kind.into(),
            name: name.into(),
        };
        let (wide_name, subjects) = (format!("{NAME}:{}", self.namespace), Some(vec![account]));
        [
            json!(ClusterRole { metadata: cluster_wide(&wide_name), rules: Some(everywhere), aggregation_rule: None }),
            json!(ClusterRoleBinding {
                metadata: cluster_wide(&wide_name),
                role_ref: role_ref("ClusterRole", &wide_name),
                subjects: subjects.clone()
            }),
            json!(Role { metadata: self.namespaced(NAME), rules: Some(at_home) }),
            json!(RoleBinding { metadata: self.namespaced(NAME), role_ref: role_ref("Role", NAME), subjects }),
        ]
    }

    fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![
            "controller".into(),
            "run".into(),
            format!("--namespace={}", self.namespace),
            format!("--listen=0.0.0.0:{PORT}"),
        ];
        if *self.selector != LabelSelector::default() {
            arguments.push(format!("--selector={}", self.selector));
        }
        arguments.extend_from_slice(&self.flags);
        let directories =
            self.plugins.directories.iter().map(|directory| directory.to_string_lossy().replace('\\', "/"));
        arguments.extend(directories.map(|directory| format!("--plugins={PLUGINS}/{directory}")));
        if !self.loading.signers.is_empty() {
            arguments.push(format!("--verify-key={TRUST}/keys.pem"));
        }
        if self.loading.plain_http {
            arguments.push("--plain-http".into());
        }
        if self.loading.ca_file.is_some() {
            arguments.push(format!("--ca-file={TRUST}/ca.pem"));
        }
        arguments
    }

    /// Each of the `volumes` comes after the path at which it is mounted.
    fn deployment(&self, name: &str, volumes: &[(&str, Value)]) -> Value {
        let mounts: Value =
            volumes.iter().map(|(path, volume)| json!({"name": volume["name"], "mountPath": path})).collect();
        let volumes: Value = volumes.iter().map(|(_, volume)| volume.clone()).collect();
        // The keys are read once, so new ones have to replace the pods.
        let keys = self.loading.signers.first().map(|signers| hash::short(&signers.to_pem().into()));
        let labels = json!({"app.kubernetes.io/name": "weft", "app.kubernetes.io/instance": name});
        let probe = |path: &str| json!({"httpGet": {"path": path, "port": "http"}, "timeoutSeconds": 5});
        let container = json!({
            "name": "weft",
            "image": self.image,
            "args": self.arguments(),
            "env": [{"name": "WEFT_CACHE_DIR", "value": "/tmp/cache"}],
            "ports": [{"name": "http", "containerPort": PORT}],
            "livenessProbe": probe("/healthz"),
            "readinessProbe": probe("/readyz"),
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "2Gi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": mounts,
        });
        let spread = json!({"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": {"matchLabels": labels}});
        let pod = json!({
            "serviceAccountName": NAME,
            "securityContext": {"runAsNonRoot": true, "runAsUser": NOBODY, "runAsGroup": NOBODY, "seccompProfile": {"type": "RuntimeDefault"}},
            "topologySpreadConstraints": [spread],
            "containers": [container],
            "volumes": volumes,
        });
        let mut template = json!({"metadata": {"labels": labels}, "spec": pod});
        if let Some(keys) = keys {
            template["metadata"]["annotations"] = json!({"weft.dev/keys": keys});
        }
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "namespace": self.namespace, "labels": labels},
            "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": template},
        })
    }

    fn namespaced(&self, name: &str) -> ObjectMeta {
        ObjectMeta { namespace: Some(self.namespace.into()), ..cluster_wide(name) }
    }
}

fn cluster_wide(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

fn rule(group: &str, resource: &str, verbs: &[&str]) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        verbs: verbs.iter().map(ToString::to_string).collect(),
        ..PolicyRule::default()
    }
}

fn read_authorities(file: &Path) -> Result<String> {
    let pem = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    ensure!(
        !pem.contains("PRIVATE KEY"),
        Error::invalid(format!("{} holds a private key", file.display())).advise("give only the certificates")
    );
    Ok(pem)
}
