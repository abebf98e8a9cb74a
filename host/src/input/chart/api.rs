//! The part of Kubernetes' API that a chart sees, and what it may read. Nothing here does I/O.

use std::collections::HashSet;

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::Cluster;
use crate::error::{Error, ErrorKind, Remedy, Switch};
use crate::input::destination::ServedKind;
use crate::input::tools::RenderOptions;
use crate::manifest::fields::Fields;
use crate::manifest::{Object, secret, split_api_version};

pub struct Api {
    version: String,
    /// By `group/version`. An API that is down has no kinds.
    kinds: IndexMap<String, Vec<ServedKind>>,
    namespace: String,
    is_confined: bool,
    overlay: Vec<Object>,
}

#[derive(Debug, PartialEq)]
pub enum Answer {
    Found(Value),
    NotFound,
    Unavailable,
    Refused(Error),
    /// The cluster has to be asked. With no name, it is for a list.
    Read {
        kind: ServedKind,
        namespace: Option<String>,
        name: Option<String>,
    },
}

impl Api {
    /// It also shows the `coming` kinds, and has the objects of `overlay` in place of the cluster's.
    pub fn new(cluster: &Cluster, options: &RenderOptions, coming: &HashSet<ServedKind>, overlay: &[&Object]) -> Self {
        let mut kinds: IndexMap<String, Vec<ServedKind>> = IndexMap::new();
        for kind in cluster.kinds.iter().chain(coming) {
            kinds.entry(kind.api_version()).or_default().push(kind.clone());
        }
        let is_a_version = |api: &&String| !api.rsplit('/').next().unwrap_or_default().starts_with(char::is_uppercase);
        options.api_versions.iter().filter(is_a_version).for_each(|api| _ = kinds.entry(api.clone()).or_default());
        Self {
            version: options.kube_version.clone().unwrap_or_default(),
            kinds,
            namespace: options.namespace_name().into(),
            is_confined: options.is_in_a_package && !options.allow_package_grants,
            overlay: overlay.iter().copied().cloned().collect(),
        }
    }

    /// For a GET of `path`.
    pub fn answer(&self, path: &str) -> Answer {
        let segments: Vec<_> = path
            .split('/')
            .filter(|segment| !segment.is_empty())
            .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
            .collect();
        match segments.iter().map(AsRef::as_ref).collect::<Vec<&str>>().as_slice() {
            ["version"] => {
                let mut numbers = self.version.trim_start_matches('v').split('.');
                Answer::Found(json!({"gitVersion": self.version, "major": numbers.next(), "minor": numbers.next()}))
            }
            ["api"] => Answer::Found(json!({"kind": "APIVersions", "versions": ["v1"]})),
            ["apis"] => Answer::Found(self.groups()),
            ["api", version, rest @ ..] => self.within(version, rest),
            ["apis", group, version, rest @ ..] => self.within(&format!("{group}/{version}"), rest),
            _ => Answer::NotFound,
        }
    }

    fn groups(&self) -> Value {
        let mut groups: IndexMap<&str, Vec<Value>> = IndexMap::new();
        for api in self.kinds.keys().filter(|api| api.contains('/')) {
            let (group, version) = split_api_version(api);
            groups.entry(group).or_default().push(json!({"groupVersion": api, "version": version}));
        }
        let group = |(name, versions): (&str, Vec<Value>)| json!({"name": name, "preferredVersion": versions[0], "versions": versions});
        json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups.into_iter().map(group).collect::<Value>()})
    }

    fn within(&self, api: &str, rest: &[&str]) -> Answer {
        let Some(kinds) = self.kinds.get(api) else { return Answer::NotFound };
        let (namespace, plural, name) = match *rest {
            _ if kinds.is_empty() => return Answer::Unavailable,
            [] => {
                let listed = |kind: &ServedKind| json!({"name": kind.plural, "kind": kind.kind.kind(), "namespaced": kind.namespaced, "verbs": ["get", "list"]});
                let resources: Value = kinds.iter().map(listed).collect();
                return Answer::Found(
                    json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api, "resources": resources}),
                );
            }
            [plural] => (None, plural, None),
            [plural, name] => (None, plural, Some(name)),
            ["namespaces", namespace, plural] => (Some(namespace), plural, None),
            ["namespaces", namespace, plural, name] => (Some(namespace), plural, Some(name)),
            _ => return Answer::NotFound,
        };
        match kinds.iter().find(|kind| kind.plural == plural) {
            Some(kind) => self.read(kind, namespace.filter(|_| kind.namespaced), name),
            None => Answer::NotFound,
        }
    }

    fn read(&self, kind: &ServedKind, namespace: Option<&str>, name: Option<&str>) -> Answer {
        let home = Some(self.namespace.as_str());
        if self.is_confined && namespace != home && !(kind.kind.is("Namespace") && name == home) {
            let place = namespace.map_or("the whole cluster".into(), |namespace| format!("namespace `{namespace}`"));
            let problem = format!(
                "it looks up `{}` in {place}, and a package's chart may look only in `{}`",
                kind.kind, self.namespace
            );
            let remedy = Remedy::turn_on(&[Switch::AllowPackageGrants], "if you trust the package");
            return Answer::Refused(Error::new(ErrorKind::Invalid, problem).with_remedy(remedy));
        }
        let is_it = |object: &&Object| {
            let is_in_place = !kind.namespaced || object.id.namespace().or(home) == namespace;
            object.id.kind == kind.kind && Some(object.id.name()) == name && is_in_place
        };
        let Some(object) = self.overlay.iter().find(is_it) else {
            return Answer::Read {
                kind: kind.clone(),
                namespace: namespace.map(Into::into),
                name: name.map(Into::into),
            };
        };
        let mut stored = object.value.clone();
        stored.map_mut("metadata")["namespace"] = namespace.into();
        if kind.kind.is("Secret") {
            // The plan reports a Secret that is malformed.
            _ = secret::fold_string_data(&mut stored);
        }
        Answer::Found(stored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest::GroupKind;

    #[test]
    fn a_packages_chart_reads_only_in_its_namespace_and_no_chart_reaches_a_subresource() {
        let kind = |name: &str, plural: &str, namespaced| ServedKind {
            kind: GroupKind::named(name),
            version: "v1".into(),
            plural: plural.into(),
            namespaced,
        };
        let kinds = vec![kind("Secret", "secrets", true), kind("Namespace", "namespaces", false)];
        let kinds = IndexMap::from([("v1".into(), kinds), ("down.example.com/v1".into(), Vec::new())]);
        let mut api =
            Api { version: String::new(), kinds, namespace: "own".into(), is_confined: true, overlay: Vec::new() };
        let word = |answer| match answer {
            Answer::Read { .. } => "read",
            Answer::Refused(_) => "refused",
            Answer::Unavailable => "down",
            Answer::NotFound => "absent",
            Answer::Found(_) => "found",
        };
        for (path, confined, trusted) in [
            ("/api/v1/namespaces/own/secrets/s", "read", "read"),
            ("/api/v1/namespaces/own/secrets", "read", "read"),
            ("/api/v1/namespaces/own", "read", "read"),
            ("/api/v1/namespaces/other/secrets/s", "refused", "read"),
            ("/api/v1/namespaces/own%2F..%2Fother/secrets/s", "refused", "read"),
            ("/api/v1/namespaces/own/namespaces/other", "refused", "read"),
            ("/api/v1/namespaces/other", "refused", "read"),
            ("/api/v1/secrets", "refused", "read"),
            ("/api/v1/namespaces/own/secrets/s/proxy", "absent", "absent"),
            ("/apis/down.example.com/v1/things", "down", "down"),
            ("/api/v1", "found", "found"),
            ("/logs", "absent", "absent"),
        ] {
            let answers = [true, false].map(|is_confined| {
                api.is_confined = is_confined;
                word(api.answer(path))
            });
            assert_eq!(answers, [confined, trusted], "{path}");
        }
    }
}
