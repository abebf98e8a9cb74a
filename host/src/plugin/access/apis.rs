//! What a plugin can learn about kinds and their schemas. None of it needs a grant, since any user may discover it.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::{GroupKind, Pointer, split_api_version};
use crate::plugin::sandbox::Sandbox;
use crate::schema::{Minor, Shape, builtin};

/// What the user says of the cluster, for a run that cannot ask it.
#[derive(Default)]
pub struct Assumptions {
    pub kube_version: Option<String>,
    /// Each as `group/version` or `group/version/Kind`.
    pub api_versions: Vec<String>,
    /// CRDs that are not among the objects.
    pub definitions: Vec<Arc<Value>>,
}

/// The schema of a kind: by its CRD if it has one, and else by Kubernetes' own.
pub fn shape<'a>(definition: Option<&'a Value>, api_version: &str, kind: &str) -> Option<Shape<'a>> {
    match definition {
        Some(crd) => Shape::of_custom(crd, api_version),
        None => Shape::of_built_in(api_version, kind),
    }
}

fn defined_apis(crd: &Value) -> impl Iterator<Item = String> {
    let (group, kind) = (crd["spec"]["group"].text(), crd["spec"]["names"]["kind"].text());
    let served = crd["spec"]["versions"].items().iter().filter(|version| version["served"] == true);
    served.map(move |version| format!("{group}/{}/{kind}", version["name"].text()))
}

/// Whether `api`, with or without a kind, names the `served` one.
fn names(api: &str, served: &str) -> bool {
    served == api
        || served
            .rsplit_once('/')
            .is_some_and(|(api_version, kind)| api_version == api && kind.starts_with(char::is_uppercase))
}

impl Sandbox {
    /// The CRDs that the run has without asking the cluster. Those among the objects come first, since they will be applied.
    fn definitions_at_hand(&self) -> impl Iterator<Item = &Value> {
        let own = self.gate.set.objects().filter(|object| object.id.kind.is_crd()).map(|object| &object.value);
        own.chain(self.facts.assumptions.definitions.iter().map(Arc::as_ref))
    }

    /// The CRD of a kind, as it was when the step first asked.
    pub async fn definition(&mut self, api_version: &str, kind: &str) -> Result<Option<Arc<Value>>> {
        if Shape::of_built_in(api_version, kind).is_some() {
            return Ok(None);
        }
        let Ok(kind) = GroupKind::new(split_api_version(api_version).0, kind).to_string().parse::<GroupKind>() else {
            return Ok(None);
        };
        if let Some(known) = self.definitions.get(&kind) {
            return Ok(known.clone());
        }
        let at_hand = self.definitions_at_hand().find(|crd| GroupKind::defined_by(crd) == kind).cloned().map(Arc::new);
        let found = match (at_hand, self.facts.live.clone()) {
            (None, Some(live)) => live.definition(&kind).await?,
            (at_hand, _) => at_hand,
        };
        self.gate.spent += kind.to_string().len() + size_of::<GroupKind>();
        self.definitions.insert(kind, found.clone());
        Ok(found)
    }

    pub async fn known_version(&mut self) -> Result<Option<String>> {
        let served = match self.facts.live.clone() {
            Some(live) => live.apis().await?,
            None => None,
        };
        Ok(served.map(|served| served.version.clone()).or(self.facts.assumptions.kube_version.clone()))
    }

    async fn minor(&mut self) -> Result<Minor> {
        Ok(self.known_version().await?.and_then(|version| version.parse().ok()).unwrap_or_else(builtin::newest))
    }

    pub async fn is_served(&mut self, api: &str) -> Result<Option<bool>> {
        if self.definitions_at_hand().flat_map(defined_apis).any(|defined| names(api, &defined)) {
            return Ok(Some(true));
        }
        if let Some(live) = self.facts.live.clone()
            && let Some(served) = live.apis().await?
        {
            return Ok(Some(served.names.iter().any(|name| name == api)));
        }
        if self.facts.assumptions.api_versions.iter().any(|assumed| names(api, assumed)) {
            return Ok(Some(true));
        }
        let version = self.minor().await?;
        let named = builtin::kinds().filter(|(api_version, kind)| names(api, &format!("{api_version}/{kind}")));
        let answers = named.filter_map(|(api_version, kind)| builtin::serves(api_version, kind, version));
        Ok(answers.max().or_else(|| {
            api.rsplit_once('/').and_then(|(api_version, kind)| builtin::serves(api_version, kind, version))
        }))
    }

    pub async fn plural(&mut self, api_version: &str, kind: &str) -> Result<Option<String>> {
        let definition = self.definition(api_version, kind).await?;
        let defined = definition.as_ref().and_then(|crd| crd["spec"]["names"]["plural"].as_str());
        Ok(defined.or_else(|| builtin::resource_name(api_version, kind)).map(Into::into))
    }

    pub async fn schema_has(&mut self, api_version: &str, kind: &str, at: &Pointer) -> Result<Option<bool>> {
        let definition = self.definition(api_version, kind).await?;
        // Only a built-in kind's fields depend on the version, and asking for that takes a request.
        let version =
            if Shape::of_built_in(api_version, kind).is_some() { self.minor().await? } else { builtin::newest() };
        Ok(shape(definition.as_deref(), api_version, kind).and_then(|shape| shape.has_field(at.segments(), version)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_api_is_named_with_or_without_its_kind() {
        assert!(["apps/v1", "apps/v1/Deployment"].iter().all(|api| names(api, "apps/v1/Deployment")));
        assert!(!["", "apps", "apps/v", "apps/v1/Deploy"].iter().any(|api| names(api, "apps/v1/Deployment")));
        assert!(!names("apps", "apps/v1") && names("v1", "v1/Pod"));
    }
}
