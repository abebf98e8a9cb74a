//! The objects that install the webhooks.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::{Value, json};

use super::reach::{Reach, is_never_sent};
use super::{NAME, cluster_wide_name, keeper};
use crate::install::{DEFAULT_NAMESPACE, Naming, Plugins, Server, rule};
use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, Object, split_api_version};
use crate::pipeline::{AdmissionSteps, LoadOptions, Phase};
use crate::report::Reporter;
use crate::schema::builtin;

const PORT: u16 = 8443;
const TIMEOUT_SECONDS: u8 = 10;
const SYSTEM_NAMESPACES: [&str; 4] = ["kube-node-lease", "kube-public", "kube-system", DEFAULT_NAMESPACE];

pub struct Install<'a> {
    pub namespace: &'a str,
    pub image: &'a str,
    pub plugins: &'a [PathBuf],
    pub loading: &'a LoadOptions,
    pub audit: bool,
    /// Besides its own and the system's.
    pub excluded_namespaces: &'a [String],
    /// The CRDs that tell the resource names of custom kinds.
    pub definitions: &'a [Arc<Value>],
    /// Where the API server finds a webhook that runs outside the cluster. There is then no Deployment.
    pub url: Option<&'a str>,
}

impl Install<'_> {
    /// The webhook configurations come last, so that nothing is sent before there is something to answer it.
    pub async fn objects(&self, reporter: &Reporter) -> Result<Vec<Object>> {
        let steps = AdmissionSteps::load(self.plugins, self.loading, reporter).await?;
        let editing =
            steps.all().filter(|(step, ready)| step.phase == Phase::Ordinary && !ready.grants.write.is_empty());
        let (edited, checked) = (Reach::of(editing), Reach::of(steps.all()));
        self.warn_of_gaps(&checked, &steps.read_kinds(), reporter);
        self.warn_of_unsent_namespaces(&steps, reporter);
        let load = async |copies: &[PathBuf], options: &LoadOptions| {
            AdmissionSteps::load(copies, options, &reporter.muted()).await.map(drop)
        };
        let plugins = match self.url {
            Some(_) => Plugins::default(),
            None => Plugins::gather(self.plugins, self.loading, load).await?,
        };
        let flags = ["admission", "run", "--shutdown-delay=5s"].into_iter().chain(self.audit.then_some("--audit"));
        let server = Server {
            name: NAME,
            account: NAME,
            namespace: self.namespace,
            image: self.image,
            arguments: flags.map(Into::into).collect(),
            port: ("https", PORT),
            plugins: (&plugins, Naming::ByPaths),
            loading: self.loading,
        };
        let mut values = server.home();
        values.extend(self.rights(&server, &steps.read_kinds()));
        values.push(json!({"apiVersion": "v1", "kind": "Secret", "metadata": self.metadata(&keeper::secret_name())}));
        if self.url.is_none() {
            values.extend(server.workload()?);
            values.extend(self.service_and_budget(&server));
        }
        values.extend(self.configurations(&edited, &checked));
        values.into_iter().map(Object::new).collect()
    }

    fn warn_of_gaps(&self, checked: &Reach, read: &BTreeSet<GroupKind>, reporter: &Reporter) {
        for step in &checked.unbounded {
            reporter.warn(format!(
                "step `{step}` selects every kind, so nearly every write waits for the webhook; `select.kinds` narrows that"
            ));
        }
        for kind in checked.kinds.iter().filter(|kind| is_never_sent(kind)) {
            reporter.warn(format!("no `{kind}` is sent to the webhook, so that a cluster can always be repaired"));
        }
        for kind in checked.kinds.union(read).filter(|kind| !is_never_sent(kind) && self.resource_of(kind) == "*") {
            reporter.warn(format!(
                "the resource name of `{kind}` is not known, so the install names all of its group; check the kind, or pass its CRD with `--crds`"
            ));
        }
    }

    fn warn_of_unsent_namespaces(&self, steps: &AdmissionSteps, reporter: &Reporter) {
        let unsent = self.unsent_namespaces();
        for (step, ready) in steps.all() {
            for namespace in ready.select.namespaces.iter().flatten().filter(|namespace| unsent.contains(*namespace)) {
                let name = &step.name;
                reporter.warn(format!(
                    "step `{name}` selects the namespace `{namespace}`, and nothing there is sent to the webhook"
                ));
            }
        }
    }

    fn unsent_namespaces(&self) -> BTreeSet<String> {
        let always = SYSTEM_NAMESPACES.into_iter().chain([self.namespace]).map(String::from);
        always.chain(self.excluded_namespaces.iter().cloned()).collect()
    }

    /// `*` if it is not known.
    fn resource_of(&self, kind: &GroupKind) -> String {
        let defined = self.definitions.iter().find(|crd| GroupKind::defined_by(crd) == *kind);
        let is_it =
            |(api_version, name): &(&str, &str)| GroupKind::new(split_api_version(api_version).0, name) == *kind;
        let built_in =
            || builtin::kinds().find(is_it).and_then(|(api_version, name)| builtin::resource_name(api_version, name));
        defined.map(|crd| crd["spec"]["names"]["plural"].text()).or_else(built_in).unwrap_or("*").into()
    }

    /// It may read the granted kinds, and write its own Secret and its own two configurations.
    fn rights(&self, server: &Server<'_>, read: &BTreeSet<GroupKind>) -> [Value; 4] {
        let name = cluster_wide_name(self.namespace);
        let only = |name: &str, rule: PolicyRule| PolicyRule { resource_names: Some(vec![name.into()]), ..rule };
        let own = keeper::configurations()
            .map(|resource| only(&name, rule(resource.kind.group(), &resource.plural, &["get", "patch"])));
        // No CRD adds to a built-in group, so an unknown kind in one is a slip, and must not grant all its Secrets.
        let known = read
            .iter()
            .map(|kind| (kind, self.resource_of(kind)))
            .filter(|(kind, resource)| resource != "*" || !kind.is_built_in());
        let reads = known.map(|(kind, resource)| {
            let verbs: &[&str] = if kind.is("Namespace") { &["get", "list", "watch"] } else { &["list", "watch"] };
            rule(kind.group(), &resource, verbs)
        });
        let at_home = only(&keeper::secret_name(), rule("", "secrets", &["get", "create", "patch"]));
        server.rights(&name, own.into_iter().chain(reads).collect(), vec![at_home])
    }

    fn service_and_budget(&self, server: &Server<'_>) -> [Value; 2] {
        let ports = json!([{"name": "https", "port": 443, "targetPort": "https"}]);
        let budget = json!({"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow", "selector": {"matchLabels": server.labels()}});
        [
            json!({"apiVersion": "v1", "kind": "Service", "metadata": self.metadata(NAME), "spec": {"selector": server.labels(), "ports": ports}}),
            json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": self.metadata(NAME), "spec": budget}),
        ]
    }

    /// Mutation fails open, and validation then judges what is really to be stored.
    fn configurations(&self, edited: &Reach, checked: &Reach) -> [Value; 2] {
        let mut mutating = self.webhook("mutate", edited, "Ignore");
        mutating["reinvocationPolicy"] = "IfNeeded".into();
        let validating = self.webhook("validate", checked, if self.audit { "Ignore" } else { "Fail" });
        [("MutatingWebhookConfiguration", mutating), ("ValidatingWebhookConfiguration", validating)].map(|(kind, webhook)| {
            let metadata = json!({"name": cluster_wide_name(self.namespace)});
            json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "webhooks": [webhook]})
        })
    }

    fn webhook(&self, endpoint: &str, reach: &Reach, failure_policy: &str) -> Value {
        let client_config = match self.url {
            Some(url) => json!({"url": format!("{}/{endpoint}", url.trim_end_matches('/'))}),
            None => {
                json!({"service": {"namespace": self.namespace, "name": NAME, "path": format!("/{endpoint}"), "port": 443}})
            }
        };
        let mut webhook = json!({
            "name": format!("{endpoint}.weft.dev"),
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config,
            "failurePolicy": failure_policy,
            "sideEffects": "None",
            "timeoutSeconds": TIMEOUT_SECONDS,
            "namespaceSelector": reach.namespace_selector(&self.unsent_namespaces()),
            "rules": reach.rules(|kind| self.resource_of(kind)),
        });
        let conditions = reach.conditions(&cluster_wide_name(self.namespace));
        if !conditions.is_empty() {
            webhook["matchConditions"] = conditions.into();
        }
        webhook
    }

    fn metadata(&self, name: &str) -> Value {
        json!({"name": name, "namespace": self.namespace})
    }
}
