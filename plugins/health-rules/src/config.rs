//! A rule as the user writes it. `health` includes this file, so that both components have one schema.

/// When objects of some kinds are ready.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The kinds that it judges, each as `Kind.group`.
    #[schemars(length(min = 1))]
    pub kinds: Vec<String>,
    /// A CEL expression over the live object, `self`. The object is waited for until it is true.
    pub ready: String,
    /// A CEL expression over `self`. If it is true, the apply fails at once.
    pub failed: Option<String>,
}
