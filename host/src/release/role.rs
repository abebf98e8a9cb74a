//! The rights that a plan with no dry runs needs, for a job that is to have no others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};

use super::Release;
use crate::cluster::{Cluster, Resource, concurrently};
use crate::error::ApiError;
use crate::input::{Capabilities, Destination, Input, Loaded, Reads, ServedKind};
use crate::manifest::{GroupKind, Object, ObjectId};
use crate::pipeline::{Live, RunOptions, standard};
use crate::plugin::LiveFiles;

const SCALABLE: &[&str] = &["Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps"];

/// One verb on one resource.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Right {
    /// `None` is the whole cluster.
    namespace: Option<String>,
    kind: GroupKind,
    plural: String,
    verb: &'static str,
    /// `None` is every name.
    name: Option<String>,
}

impl Release {
    /// Loads an input as far as the user's rights go. What a chart may not look up counts as absent.
    pub(crate) async fn load_with_any_rights(&self, input: &Input) -> Result<Loaded> {
        let input = Input { reuse_values: false, from_helm: false, ..self.named_input(input) };
        input.load_for(Some(&Lenient(self.cluster().clone())), &self.reporter().muted()).await
    }

    /// Only Secrets are limited to names, so that the rights still do when an object is added or removed.
    pub(crate) async fn rights_to_plan(&self, loaded: Loaded) -> Result<BTreeSet<Right>> {
        let (reporter, home) = (self.reporter().muted(), self.namespace());
        let live = Some(Live(Arc::new(LiveFiles::new(Vec::new(), Some(home))?)));
        let options =
            RunOptions { live, is_a_check: true, ..self.client.run_options(loaded.version(), &self.client.new_view()) };
        let objects =
            loaded.pipeline.run_ordinary_steps(loaded.objects, None, &options, &reporter).await?.into_objects();
        let mut read = vec![
            ObjectId::new("Secret", Some(home), &self.client.release.record_name()),
            self.client.release.own_namespace(),
        ];
        read.extend(objects.iter().map(|object| object.id.clone()));
        if let Ok(stored) = self.prefetch().record().await {
            read.extend(stored.record.members.keys().cloned());
        }
        let mut wanted: BTreeSet<(GroupKind, Option<String>, &str, Option<String>)> = BTreeSet::new();
        wanted.extend(read.into_iter().map(|id| (id.kind, id.namespace.or(Some(home.into())), "get", Some(id.name))));
        for lookup in loaded.charts.lookups {
            let verb = if lookup.name.is_some() { "get" } else { "list" };
            wanted.insert((lookup.kind.kind, lookup.namespace, verb, lookup.name));
        }
        let has_replicas =
            |object: &Object| object.id.kind.is_any(SCALABLE) || object.value["spec"]["replicas"].is_number();
        for step in loaded.pipeline.steps().iter().filter(|step| !step.is_lazy() || standard::reads_autoscalers(step)) {
            let ready = step.ready(&reporter).await?;
            let is_selected = |object: &&Object| {
                ready.select.kinds.as_ref().is_none_or(|kinds| kinds.is_empty() || kinds.contains(&object.id.kind))
                    && (!step.is_lazy() || has_replicas(object))
            };
            for namespace in objects.iter().filter(is_selected).map(|object| object.id.namespace().unwrap_or(home)) {
                for (kind, verb) in ready.grants.read.iter().flat_map(|kind| [(kind, "get"), (kind, "list")]) {
                    wanted.insert((kind.clone(), Some(namespace.into()), verb, None));
                }
            }
        }
        let mut rights = BTreeSet::new();
        for (kind, namespace, verb, name) in wanted {
            // A kind that is not served yet has nothing to read.
            let Some(Resource { plural, namespaced, .. }) = self.cluster().resolve(&kind, None).await? else {
                continue;
            };
            let name = name.filter(|_| kind.is_any(&["Secret", "Namespace"]));
            rights.insert(Right { namespace: namespace.filter(|_| namespaced), kind, plural, verb, name });
        }
        Ok(rights)
    }

    /// Those of the `rights` that the user does not have.
    pub(crate) async fn lacking(&self, rights: BTreeSet<Right>) -> Result<BTreeSet<Right>> {
        let ask = async |right: Right| {
            let resource = Resource { kind: right.kind.clone(), ..Resource::standard("Secret", &right.plural) };
            // RBAC judges a read of a Namespace as a request within it.
            let namespace = if right.kind.is("Namespace") { &right.name } else { &right.namespace };
            let is_allowed =
                self.cluster().can(right.verb, &resource, namespace.as_deref(), right.name.as_deref()).await?;
            Ok((!is_allowed).then_some(right))
        };
        Ok(concurrently(rights.into_iter().map(ask).collect::<Vec<_>>()).await?.into_iter().flatten().collect())
    }

    /// A Role for each namespace, and a ClusterRole if any right is wider.
    pub(crate) fn roles(&self, rights: &BTreeSet<Right>) -> Result<Vec<Object>> {
        type Rule<'a> = (&'a str, &'a str, &'a str, bool);
        let mut by_namespace: BTreeMap<Option<&str>, BTreeMap<Rule, Vec<&str>>> = BTreeMap::new();
        for Right { namespace, kind, plural, verb, name } in rights {
            let is_own_namespace = kind.is("Namespace") && name.as_deref() == Some(self.namespace());
            let namespace = if is_own_namespace { name } else { namespace };
            let rules = by_namespace.entry(namespace.as_deref()).or_default();
            rules.entry((kind.group(), plural, verb, name.is_some())).or_default().extend(name.as_deref());
        }
        let rule = |((group, plural, verb, has_names), names): (Rule, Vec<&str>)| {
            let mut rule = json!({"apiGroups": [group], "resources": [plural], "verbs": [verb]});
            if has_names {
                rule["resourceNames"] = names.into();
            }
            rule
        };
        let role = |(namespace, rules): (Option<&str>, BTreeMap<Rule, Vec<&str>>)| {
            let (kind, metadata) = match namespace {
                Some(namespace) => {
                    ("Role", json!({"name": format!("weft-plan-{}", self.name()), "namespace": namespace}))
                }
                None => ("ClusterRole", json!({"name": format!("weft-plan-{}-{}", self.namespace(), self.name())})),
            };
            let rules: Value = rules.into_iter().map(rule).collect();
            Object::new(
                json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata, "rules": rules}),
            )
        };
        by_namespace.into_iter().map(role).collect()
    }
}

/// A cluster in which what is forbidden looks absent.
struct Lenient(Cluster);

#[async_trait]
impl Destination for Lenient {
    async fn capabilities(&self) -> Result<Capabilities> {
        self.0.capabilities().await
    }

    fn reads(&self) -> Arc<dyn Reads> {
        Arc::new(Self(self.0.clone()))
    }

    async fn is_served_by_others(&self, _: &GroupKind, _: &str) -> Result<bool> {
        Ok(false)
    }
}

fn allowed<T: Default>(answer: Result<T, ApiError>) -> Result<T, ApiError> {
    answer.or_else(|error| if error.is_forbidden() { Ok(T::default()) } else { Err(error) })
}

#[async_trait]
impl Reads for Lenient {
    async fn kinds(&self) -> Result<Vec<ServedKind>> {
        self.0.kinds().await
    }

    async fn get(&self, kind: &ServedKind, namespace: Option<&str>, name: &str) -> Result<Option<Value>, ApiError> {
        allowed(Reads::get(&self.0, kind, namespace, name).await)
    }

    async fn list(&self, kind: &ServedKind, namespace: Option<&str>, labels: &str) -> Result<Vec<Value>, ApiError> {
        allowed(Reads::list(&self.0, kind, namespace, labels).await)
    }
}
