//! Which requests a policy or a binding is for.

use serde::Deserialize;
use weft_sdk::Result;

use super::selector::Selector;

/// No policy applies to these, so that none can lock its own repair out.
const EXEMPT_KINDS: [&str; 4] = [
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
];

#[derive(Debug, Clone, PartialEq)]
pub enum Match {
    Yes,
    No,
    /// With the reason.
    Unknown(String),
}

impl Match {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::No, _) | (_, Self::No) => Self::No,
            (Self::Yes, other) => other,
            (unknown, _) => unknown,
        }
    }

    pub fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    fn not(self) -> Self {
        match self {
            Self::Yes => Self::No,
            Self::No => Self::Yes,
            unknown => unknown,
        }
    }
}

impl From<bool> for Match {
    fn from(is_match: bool) -> Self {
        if is_match { Self::Yes } else { Self::No }
    }
}

/// What a request is about. `None` stands for what is not known.
pub struct Target {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub resource: Option<String>,
    pub is_namespaced: Option<bool>,
    pub namespace: Option<String>,
    pub name: String,
    /// `CREATE` or `UPDATE`, or the reason why it could be either.
    pub operation: Result<&'static str, String>,
}

impl Target {
    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }

    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }

    /// A request about a Namespace counts as being in it.
    pub fn request_namespace(&self) -> Option<&str> {
        if self.is_namespace() { Some(&self.name) } else { self.namespace.as_deref() }
    }

    pub fn no_resource(&self) -> String {
        format!("the CRD of {}.{} is not at hand; add it to `policies`", self.kind, self.group)
    }

    /// Without a CRD, a regular plural of the kind is taken to be its resource, and an irregular one may be.
    fn has_resource(&self, resource: &str) -> Match {
        let singular = self.kind.to_lowercase();
        let stem = singular.strip_suffix(|_| true).unwrap_or_default();
        match &self.resource {
            _ if resource == "*" => Match::Yes,
            Some(own) => (own == resource).into(),
            None if matches!(resource.strip_prefix(&singular), Some("s" | "es")) => Match::Yes,
            None if singular.ends_with('y') && resource.strip_prefix(stem) == Some("ies") => Match::Yes,
            None if resource.starts_with(stem) => Match::Unknown(self.no_resource()),
            None => Match::No,
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MatchResources {
    pub namespace_selector: Selector,
    pub object_selector: Selector,
    pub resource_rules: Vec<Rule>,
    exclude_resource_rules: Vec<Rule>,
    match_policy: MatchPolicy,
}

#[derive(Default, PartialEq, Deserialize)]
enum MatchPolicy {
    Exact,
    #[default]
    Equivalent,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    pub api_groups: Vec<String>,
    api_versions: Vec<String>,
    operations: Vec<String>,
    resources: Vec<String>,
    #[serde(default)]
    resource_names: Vec<String>,
    #[serde(default)]
    scope: Scope,
}

#[derive(Default, Deserialize)]
enum Scope {
    Cluster,
    Namespaced,
    #[default]
    #[serde(rename = "*")]
    Any,
}

pub fn lists(list: &[String], wanted: &str) -> bool {
    list.iter().any(|listed| listed == "*" || listed == wanted)
}

impl MatchResources {
    /// Refuses a rule that could never match.
    pub fn check(&self) -> Result<(), String> {
        for (key, rules) in
            [("resourceRules", &self.resource_rules), ("excludeResourceRules", &self.exclude_resource_rules)]
        {
            for (index, rule) in rules.iter().enumerate() {
                let is_operation =
                    |name: &&String| ["*", "CREATE", "UPDATE", "DELETE", "CONNECT"].contains(&name.as_str());
                if let Some(other) = rule.operations.iter().find(|name| !is_operation(name)) {
                    return Err(format!("{key}[{index}]: `{other}` is not CREATE, UPDATE, DELETE, CONNECT or `*`"));
                }
                if [&rule.api_groups, &rule.api_versions, &rule.operations, &rule.resources]
                    .iter()
                    .any(|list| list.is_empty())
                {
                    return Err(format!(
                        "{key}[{index}] needs `apiGroups`, `apiVersions`, `operations` and `resources`"
                    ));
                }
            }
        }
        Ok(())
    }

    /// Leaves the selectors aside. Also gives the version that matched, which may be another one of the same kind.
    pub fn by_rules(
        &self,
        target: &Target,
        has_version: impl Fn(&str) -> Result<Option<bool>>,
    ) -> Result<(Match, String)> {
        if target.group == "admissionregistration.k8s.io" && EXEMPT_KINDS.contains(&target.kind.as_str()) {
            return Ok((Match::No, target.version.clone()));
        }
        let (excluded, _) = self.any_of(&self.exclude_resource_rules, target, &has_version)?;
        let (included, version) = self.any_of(&self.resource_rules, target, &has_version)?;
        Ok((included.or(self.resource_rules.is_empty().into()).and(excluded.not()), version))
    }

    fn any_of(
        &self,
        rules: &[Rule],
        target: &Target,
        has_version: &impl Fn(&str) -> Result<Option<bool>>,
    ) -> Result<(Match, String)> {
        let exact = rules.iter().filter(|rule| lists(&rule.api_versions, &target.version));
        let exact = exact.map(|rule| rule.covers(target)).fold(Match::No, Match::or);
        let mut best = (exact, target.version.clone());
        for rule in
            rules.iter().filter(|rule| self.match_policy == MatchPolicy::Equivalent && rule.covers(target) != Match::No)
        {
            for version in &rule.api_versions {
                if best.0 != Match::No {
                    return Ok(best);
                }
                let unknown = || Match::Unknown(format!("the API server may also serve {} as {version}", target.kind));
                let found = has_version(version)?.map_or_else(unknown, Match::from).and(rule.covers(target));
                if found != Match::No {
                    best = (found, version.clone());
                }
            }
        }
        Ok(best)
    }
}

impl Rule {
    /// Those that it matches whole, and not just in a subresource.
    fn whole_resources(&self) -> impl Iterator<Item = &str> {
        let resources = self.resources.iter().map(|resource| resource.strip_suffix("/*").unwrap_or(resource));
        resources.filter(|resource| !resource.contains('/'))
    }

    pub fn covers_writes(&self) -> bool {
        (lists(&self.operations, "CREATE") || lists(&self.operations, "UPDATE"))
            && self.whole_resources().next().is_some()
    }

    /// In any version.
    fn covers(&self, target: &Target) -> Match {
        let is_named = self.resource_names.is_empty() || self.resource_names.contains(&target.name);
        let operation = match (&target.operation, ["CREATE", "UPDATE"].map(|write| lists(&self.operations, write))) {
            (Ok(operation), _) => lists(&self.operations, operation).into(),
            (Err(_), [creates, updates]) if creates == updates => creates.into(),
            (Err(reason), _) => Match::Unknown(reason.clone()),
        };
        let is_namespaced = target.is_namespaced.map_or_else(|| Match::Unknown(target.no_resource()), Match::from);
        let scope = match self.scope {
            Scope::Any => Match::Yes,
            Scope::Namespaced => is_namespaced,
            Scope::Cluster => is_namespaced.not(),
        };
        let resource = self.whole_resources().map(|resource| target.has_resource(resource)).fold(Match::No, Match::or);
        Match::from(is_named && lists(&self.api_groups, &target.group)).and(operation).and(scope).and(resource)
    }
}

#[cfg(test)]
mod tests {
    use weft_sdk::{json, serde_json};

    use super::*;

    /// For a kind whose CRD is not at hand.
    fn verdict(kind: &str, versions: &[&str], resource: &str, operation: Result<&'static str, String>) -> Match {
        let rule =
            json!({"apiGroups": ["*"], "apiVersions": versions, "operations": ["CREATE"], "resources": [resource]});
        let criteria: MatchResources = serde_json::from_value(json!({"resourceRules": [rule]})).unwrap();
        let (group, version, name) = ("example.com".into(), "v1".into(), "a".into());
        let target = Target {
            group,
            version,
            kind: kind.into(),
            resource: None,
            is_namespaced: None,
            namespace: None,
            name,
            operation,
        };
        criteria.by_rules(&target, |version| Ok((version == "v0").then_some(false))).unwrap().0
    }

    #[test]
    fn what_cannot_be_told_is_unknown() {
        assert_eq!(verdict("Policy", &["v1"], "policies", Ok("CREATE")), Match::Yes);
        assert_eq!(verdict("Box", &["*"], "boxes", Ok("CREATE")), Match::Yes);
        assert_eq!(verdict("Box", &["v1"], "boxes/status", Ok("CREATE")), Match::No);
        assert_eq!(verdict("Box", &["v1"], "crates", Ok("CREATE")), Match::No);
        assert_eq!(verdict("Box", &["v0"], "boxes", Ok("CREATE")), Match::No);
        assert_eq!(verdict("Box", &["v1"], "boxes", Ok("UPDATE")), Match::No);
        assert!(matches!(verdict("Shelf", &["v1"], "shelves", Ok("CREATE")), Match::Unknown(_)));
        assert!(matches!(verdict("Box", &["v0", "v2"], "boxes", Ok("CREATE")), Match::Unknown(_)));
        assert!(matches!(verdict("Box", &["v1"], "boxes", Err("no grant".into())), Match::Unknown(_)));
    }
}
