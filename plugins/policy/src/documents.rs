//! The step's `policies`, sorted by what each document is for.

use weft_sdk::{Result, Value as Json};

use crate::admission::{Binding, Policy};
use crate::crd::{CRD, Crd};
use crate::stored::is_built_in;

const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";

#[derive(Default)]
pub struct Documents<'a> {
    pub policies: Vec<Policy>,
    /// Bindings whose policy is not among the documents.
    orphans: Vec<Binding>,
    crds: Vec<Crd<'a>>,
    /// Params and Namespaces.
    others: Vec<&'a Json>,
}

impl<'a> Documents<'a> {
    /// Refuses a policy or a binding that is wrong. A CRD's rules are compiled only when an object reaches them.
    pub fn read(documents: &'a [Json]) -> Result<Self> {
        let mut this = Self::default();
        for (index, document) in documents.iter().enumerate() {
            this.add(document, &format!("policies[{index}]"))?;
        }
        for binding in std::mem::take(&mut this.orphans) {
            match this.policies.iter_mut().find(|policy| policy.name == binding.policy_name) {
                Some(policy) => policy.bindings.push(binding),
                None => this.orphans.push(binding),
            }
        }
        Ok(this)
    }

    fn add(&mut self, document: &'a Json, place: &str) -> Result<()> {
        let (Some(_), Some(kind)) = (document["apiVersion"].as_str(), document["kind"].as_str()) else {
            return Err(format!("{place} is not a Kubernetes object, because it lacks `apiVersion` or `kind`").into());
        };
        if let (true, Some(items)) = (kind.ends_with("List"), document["items"].as_array()) {
            return items
                .iter()
                .enumerate()
                .try_for_each(|(index, item)| self.add(item, &format!("{place}.items[{index}]")));
        }
        let name = name_of(document);
        let refuse = |problem: String| format!("{kind} `{name}`: {problem}");
        let twice = || refuse("it is in `policies` twice".into());
        match (group_of(document), kind) {
            (ADMISSION_GROUP, _) if name.is_empty() => return Err(format!("{place} has no `metadata.name`").into()),
            (ADMISSION_GROUP, "ValidatingAdmissionPolicy") => {
                if self.policies.iter().any(|policy| policy.name == name) {
                    return Err(twice().into());
                }
                self.policies.push(Policy::compile(name, &document["spec"]).map_err(refuse)?);
            }
            (ADMISSION_GROUP, "ValidatingAdmissionPolicyBinding") => {
                if self.orphans.iter().any(|binding| binding.name == name) {
                    return Err(twice().into());
                }
                self.orphans.push(Binding::read(name, &document["spec"]).map_err(refuse)?);
            }
            ("apiextensions.k8s.io", "CustomResourceDefinition") => self.crds.push(Crd(&document["spec"])),
            _ => self.others.push(document),
        }
        Ok(())
    }

    /// Of several for one kind, the last.
    pub fn crd(&self, group: &str, kind: &str) -> Option<Crd<'a>> {
        self.crds.iter().rfind(|crd| crd.defines(group, kind)).copied()
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> Vec<&'a Json> {
        self.others.iter().copied().filter(|other| group_of(other) == group && other["kind"] == kind).collect()
    }

    /// The kinds whose live objects a verdict can hang on.
    pub fn kinds_to_look_up(&self) -> Vec<String> {
        let mut kinds = Vec::new();
        for policy in self.policies.iter().filter(|policy| !policy.bindings.is_empty()) {
            kinds.extend(policy.param_kind.iter().map(|kind| kind.group_kind()));
            kinds.extend(policy.reads_namespaces().then(|| "Namespace".into()));
            kinds.extend(policy.groups().any(|group| !is_built_in(group)).then(|| CRD.into()));
        }
        kinds.sort();
        kinds.dedup();
        kinds
    }

    /// About documents that would otherwise have no effect, in silence.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.policies.is_empty() && self.crds.is_empty() {
            warnings
                .push("`policies` has no ValidatingAdmissionPolicy and no CRD, so every object is unchecked".into());
        }
        for policy in &self.policies {
            let reason = match policy.bindings.is_empty() {
                true => "it has no binding, and so no effect; add a ValidatingAdmissionPolicyBinding to `policies`",
                false if !policy.covers_writes() => "it matches no CREATE or UPDATE of a whole object",
                false => continue,
            };
            warnings.push(format!("ValidatingAdmissionPolicy '{}' is unchecked: {reason}", policy.name));
        }
        for Binding { name, policy_name, .. } in &self.orphans {
            warnings.push(format!(
                "ValidatingAdmissionPolicyBinding '{name}' is unchecked: its policy '{policy_name}' is not in `policies`"
            ));
        }
        for other in self.others.iter().filter(|other| is_policy_group(group_of(other))) {
            let kind = other["kind"].as_str().unwrap_or_default();
            warnings.push(format!("{kind} '{}' is unchecked: this plugin does not run that kind", name_of(other)));
        }
        warnings
    }
}

/// The group and the version in an `apiVersion`.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub fn join_api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.into() } else { format!("{group}/{version}") }
}

pub fn group_of(object: &Json) -> &str {
    split_api_version(object["apiVersion"].as_str().unwrap_or_default()).0
}

pub fn version_of(object: &Json) -> &str {
    split_api_version(object["apiVersion"].as_str().unwrap_or_default()).1
}

pub fn name_of(object: &Json) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The items of a list, and none of anything else.
pub fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Whether objects of a group are policies, which nobody would take for params.
fn is_policy_group(group: &str) -> bool {
    group == ADMISSION_GROUP
        || ["kyverno.io", "gatekeeper.sh", "kubewarden.io"].iter().any(|engine| group.ends_with(engine))
}
