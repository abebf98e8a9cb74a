//! What is known so far of a server's kinds, read from either form of its discovery documents.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use super::Resource;
use crate::manifest::GroupKind;
use crate::manifest::fields::Fields;

/// One version of one group.
#[derive(Debug, Clone, PartialEq)]
pub struct Api {
    pub group: String,
    pub version: String,
}

#[derive(Default)]
pub struct Catalogue {
    /// By group, with the preferred version first.
    resources: BTreeMap<String, Vec<Resource>>,
    /// What a server without aggregated discovery has only named.
    unasked: Vec<Api>,
    /// What exists, but whose kinds the server could not tell.
    unavailable: Vec<Api>,
    /// Groups that have been asked about by name, so that a miss in them is final.
    confirmed: BTreeSet<String>,
}

impl Catalogue {
    /// From the answers for `/api` and `/apis`. `None` if one is in neither form, and so proves nothing absent.
    pub fn new(core: &Value, named: &Value) -> Option<Self> {
        let mut catalogue = Self::default();
        for document in [core, named] {
            ["items", "groups", "versions"].iter().find_map(|key| document.get(key))?;
            document["items"].items().iter().for_each(|group| catalogue.add_aggregated(group));
        }
        let groups = named["groups"].items().iter().flat_map(|group| versions(group["name"].text(), group));
        catalogue.unasked = versions("", core).into_iter().chain(groups).collect();
        Some(catalogue)
    }

    fn add_aggregated(&mut self, group: &Value) {
        for version in group["versions"].items() {
            let api = Api { group: group.name().into(), version: version["version"].text().into() };
            let resource = |entry: &Value| Resource {
                kind: GroupKind::new(&api.group, entry["responseKind"]["kind"].text()),
                version: api.version.clone(),
                plural: entry["resource"].text().into(),
                namespaced: entry["scope"] == "Namespaced",
                is_stored: is_stored(entry),
            };
            let resources = version["resources"].items().iter().map(resource).collect();
            self.learn(api, (version["freshness"] != "Stale").then_some(resources));
        }
    }

    /// `None` if the server could not tell its kinds.
    pub fn learn(&mut self, api: Api, resources: Option<Vec<Resource>>) {
        self.unasked.retain(|unasked| *unasked != api);
        match resources {
            Some(resources) => self.resources.entry(api.group).or_default().extend(resources),
            None => self.unavailable.push(api),
        }
    }

    /// Replaces all that is known of a group.
    pub fn confirm(&mut self, group: &str, resources: Vec<Resource>) {
        self.resources.insert(group.into(), resources);
        self.unasked.retain(|api| api.group != group);
        self.unavailable.retain(|api| api.group != group);
        self.confirmed.insert(group.into());
    }

    pub fn is_confirmed(&self, group: &str) -> bool {
        self.confirmed.contains(group)
    }

    pub fn unasked(&self) -> Vec<Api> {
        self.unasked.clone()
    }

    pub fn unavailable_group(&self) -> Option<&str> {
        self.unavailable.first().map(|api| api.group.as_str())
    }

    pub fn find(&self, kind: &GroupKind, version: Option<&str>) -> Option<Resource> {
        let is_it =
            |resource: &&Resource| resource.kind == *kind && version.is_none_or(|version| version == resource.version);
        self.resources.get(&kind.group)?.iter().find(is_it).cloned()
    }

    pub fn all(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values().flatten()
    }

    /// One version of every kind that has stored objects.
    pub fn stored_resources(&self) -> Vec<Resource> {
        let (all, mut seen) = (self.resources.values().flatten(), BTreeSet::new());
        all.filter(|resource| resource.is_stored && seen.insert(&resource.kind)).cloned().collect()
    }

    pub fn namespaced_resources(&self) -> Vec<Resource> {
        self.stored_resources().into_iter().filter(|resource| resource.namespaced).collect()
    }

    /// An API that is down still exists. Leaving it out would have a chart drop the objects that depend on it.
    pub fn api_names(&self) -> Vec<String> {
        let served = self.resources.values().flatten().flat_map(|resource| {
            [resource.api_version(), format!("{}/{}", resource.api_version(), resource.kind.kind())]
        });
        served.chain(self.unavailable.iter().map(Api::to_string)).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&GroupKind::new(&self.group, "").api_version(&self.version))
    }
}

/// The versions in an `APIGroup` or an `APIVersions`.
pub fn versions(group: &str, described: &Value) -> Vec<Api> {
    let names = described["versions"].items().iter().map(|entry| entry.as_str().unwrap_or(entry["version"].text()));
    names.map(|version| Api { group: group.into(), version: version.into() }).collect()
}

/// The kinds in an `APIResourceList`, without their subresources.
pub fn resources(api: &Api, listed: &Value) -> Vec<Resource> {
    let entries = listed["resources"].items().iter().filter(|entry| !entry["name"].text().contains('/'));
    let resource = |entry: &Value| Resource {
        kind: GroupKind::new(&api.group, entry["kind"].text()),
        version: api.version.clone(),
        plural: entry["name"].text().into(),
        namespaced: entry["namespaced"] == true,
        is_stored: is_stored(entry),
    };
    entries.map(resource).collect()
}

fn is_stored(entry: &Value) -> bool {
    ["list", "delete"].iter().all(|verb| entry["verbs"].items().iter().any(|known| known == verb))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_api_that_is_down_looks_the_same_in_both_forms() {
        let stale = json!({"metadata": {"name": "a.test"}, "versions": [{"version": "v1", "freshness": "Stale"}]});
        let new = Catalogue::new(&json!({"items": []}), &json!({"items": [stale]})).unwrap();
        let groups = json!({"groups": [{"name": "a.test", "versions": [{"version": "v1"}]}]});
        let mut old = Catalogue::new(&json!({"versions": ["v1"]}), &groups).unwrap();
        assert_eq!(old.unasked().iter().map(Api::to_string).collect::<Vec<_>>(), ["v1", "a.test/v1"]);
        old.confirm("", Vec::new());
        old.learn(old.unasked().remove(0), None);
        for catalogue in [new, old] {
            assert_eq!(catalogue.api_names(), ["a.test/v1"]);
            assert_eq!((catalogue.unavailable_group(), catalogue.unasked()), (Some("a.test"), Vec::new()));
        }
    }

    #[test]
    fn an_answer_in_neither_form_is_not_an_empty_catalogue() {
        assert!(Catalogue::new(&json!({"versions": ["v1"]}), &json!({"message": "log in"})).is_none());
    }
}
