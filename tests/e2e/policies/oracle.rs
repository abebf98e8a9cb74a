//! Asks the server and the plugin about the same objects.

use std::collections::BTreeMap;

use fastrand::Rng;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::lab::Lab;

const CLUSTER_WIDE: &str = "Namespace PersistentVolume StorageClass PriorityClass IngressClass ClusterRole ClusterRoleBinding \
    ValidatingWebhookConfiguration MutatingWebhookConfiguration CustomResourceDefinition ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

pub fn rng() -> Rng {
    Rng::with_seed(setting("WEFT_POLICY_SEED", 15))
}

pub fn rounds(usual: usize) -> usize {
    usual * setting("WEFT_POLICY_ROUNDS", 1) as usize
}

pub fn documents(lab: &Lab, yaml: &str) -> Vec<Value> {
    lab.pipeline("without: [namespace, labels, annotations]").render(yaml, "--plugins p")
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// A variant of the object, in which about one field in `rarity` is left out or has another value. `other` picks that,
/// given the field's key and value.
pub fn vary(value: &mut Value, rarity: usize, rng: &mut Rng, other: &impl Fn(&str, &Value, &mut Rng) -> Value) {
    match value {
        Value::Object(fields) => fields.retain(|key, field| {
            match rng.usize(..2 * rarity) {
                _ if matches!(key.as_str(), "apiVersion" | "kind" | "name" | "namespace") => {}
                0 if key != "metadata" => return false,
                1 if key != "metadata" => *field = other(key, field, rng),
                _ => vary(field, rarity, rng, other),
            }
            true
        }),
        Value::Array(items) => {
            for item in items {
                vary(item, rarity, rng, other);
            }
        }
        _ => {}
    }
}

pub struct Server {
    runtime: Runtime,
    client: kube::Client,
}

pub struct Answer {
    /// The object, or the `Status` of a refusal.
    pub body: Result<Value, Value>,
    pub warnings: Vec<String>,
}

impl Server {
    pub fn of(lab: &Lab) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let file = Kubeconfig::read_from(lab.path("kubeconfig")).unwrap();
        let client = runtime.block_on(async {
            let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
            kube::Client::try_from(config).unwrap()
        });
        Self { runtime, client }
    }

    /// A dry run of the apply that Weft would send.
    pub fn try_out(&self, object: &Value) -> Answer {
        self.apply(object, "fieldManager=weft&dryRun=All")
    }

    #[track_caller]
    pub fn store(&self, object: &Value, manager: &str) {
        self.apply(object, &format!("fieldManager={manager}")).body.unwrap();
    }

    pub fn apply(&self, object: &Value, query: &str) -> Answer {
        let (api_version, kind) = (object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
        let singular = kind.to_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) => format!("{stem}ies"),
            None if singular.ends_with('s') => singular + "es",
            None => singular + "s",
        };
        let namespace =
            object["metadata"]["namespace"].as_str().filter(|_| !CLUSTER_WIDE.split(' ').any(|wide| wide == kind));
        let path = format!(
            "{}{}/{plural}/{}?force=true&{query}",
            crate::api::version_path(api_version),
            namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default(),
            name(object)
        );
        let request = http::Request::patch(path).header("content-type", "application/apply-patch+yaml");
        self.runtime.block_on(async {
            let response =
                self.client.send(request.body(object.to_string().into_bytes().into()).unwrap()).await.unwrap();
            let unquote =
                |header: &http::HeaderValue| serde_json::from_slice(&header.as_bytes()["299 - ".len()..]).unwrap();
            let warnings = response.headers().get_all("warning").iter().map(unquote).collect();
            let is_success = response.status().is_success();
            let bytes = response.into_body().collect_bytes().await.unwrap();
            let body =
                serde_json::from_slice(&bytes).unwrap_or_else(|_| json!({"message": String::from_utf8_lossy(&bytes)}));
            Answer { body: if is_success { Ok(body) } else { Err(body) }, warnings }
        })
    }
}

#[derive(Debug, Default)]
pub struct Said {
    /// Each as its pointer and its message.
    pub errors: Vec<(String, String)>,
    pub warnings: Vec<(String, String)>,
    pub unchecked: Vec<String>,
}

/// What the plugin says of each object, by its name.
pub fn ask_plugin(lab: &Lab, policies: &[Value], objects: &[Value], flags: &str) -> BTreeMap<String, Said> {
    let read =
        json!(["ConfigMap", "Namespace", "CustomResourceDefinition.apiextensions.k8s.io", "Quota.$NS.example.com"]);
    let step = json!({"plugin": "policy", "timeout": "10m", "allow": {"read": read, "secrets": true}, "config": {"policies": policies}});
    lab.pipeline(&format!("without: [namespace, labels, annotations]\nsteps: [{step}]"));
    let input: String = objects.iter().map(|object| format!("---\n{object}\n")).collect();
    let ran = lab.run(&format!("weft render -f - --plugins p {flags}"), &input);
    let mut said: BTreeMap<String, Said> =
        objects.iter().map(|object| (name(object).into(), Said::default())).collect();
    for line in ran.err.lines() {
        let Some((subject, rest)) = line.split_once(" (<stdin>:") else { continue };
        let (place, message) = rest.split_once(": ").unwrap();
        let finding = (place.split_once(" at ").map_or("", |(_, at)| at).to_string(), message.to_string());
        let about = said.get_mut(subject.rsplit('/').next().unwrap()).unwrap();
        match subject.split_once(' ').map_or("", |(severity, _)| severity) {
            "warning:" if message.contains(" is unchecked: ") => about.unchecked.push(finding.1),
            "warning:" => about.warnings.push(finding),
            "info:" | "note:" => {}
            _ => about.errors.push(finding),
        }
    }
    ran.exits(if said.values().all(|said| said.errors.is_empty()) { 0 } else { 2 });
    said
}

/// A policy and its binding, for the objects of the lab's namespace that have this `case` label.
pub fn policy_for(lab: &Lab, case: &str, validations: Vec<Value>) -> [Value; 2] {
    let name = format!("{}-{case}", lab.ns);
    let document = |kind: &str, spec| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let constraints = json!({
        "resourceRules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": lab.ns}},
        "objectSelector": {"matchLabels": {"case": case}},
    });
    [
        document("ValidatingAdmissionPolicy", json!({"matchConstraints": constraints, "validations": validations})),
        document("ValidatingAdmissionPolicyBinding", json!({"policyName": name, "validationActions": ["Deny"]})),
    ]
}

#[track_caller]
pub fn assert_none(differences: &[String], total: usize) {
    let shown = &differences[..differences.len().min(60)];
    assert!(differences.is_empty(), "{} of {total} differ:\n{}", differences.len(), shown.join("\n"));
}
