use weft_sdk::{Identity, Keep, Needs, Object, Plugin, Result, Value};

/// Argo Rollouts adds this to the selector of a Service, to send its traffic to one version's pods.
const ROLLOUT_HASH: &str = "/spec/selector/rollouts-pod-template-hash";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct KeepLive {
    /// Fields that are set when their object is created, and then left as they are live.
    fields: Vec<Fields>,
    /// The field managers whose fields are left as they are live.
    managers: Vec<String>,
    /// Whether to keep filled placeholders, and what Argo Rollouts adds to a Service's selector.
    defaults: bool,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Fields {
    /// Each as `Kind.group`, or alone for the core group. All of them by default.
    #[serde(default)]
    kinds: Vec<String>,
    /// The objects' names. All of them by default.
    #[serde(default)]
    names: Vec<String>,
    /// JSON pointers. `*` is any segment, and `pod-spec` any pod spec.
    #[schemars(length(min = 1))]
    paths: Vec<String>,
}

impl Default for KeepLive {
    fn default() -> Self {
        Self { fields: Vec::new(), managers: Vec::new(), defaults: true }
    }
}

impl Fields {
    fn are_of(&self, object: &Identity) -> bool {
        (self.kinds.is_empty() || self.kinds.iter().any(|kind| object.is(kind)))
            && (self.names.is_empty() || self.names.contains(&object.name))
    }
}

impl Plugin for KeepLive {
    fn needs(&self) -> Result<Needs> {
        let paths = self.fields.iter().flat_map(|fields| &fields.paths);
        let is_pointer = |path: &&String| path.is_empty() || path.trim_start_matches("pod-spec").starts_with('/');
        if let Some(path) = paths.clone().find(|path| !is_pointer(path) && *path != "pod-spec") {
            return Err(format!("`{path}` is not a JSON pointer; write it like `/spec/replicas`").into());
        }
        let is_anywhere = self.defaults || !self.managers.is_empty();
        Ok(Needs::default().write(paths).write(is_anywhere.then_some("")))
    }

    fn run(&self, objects: &[Object]) -> Result<()> {
        let identities: Vec<Identity> = objects.iter().map(Object::identity).collect();
        for kind in self.fields.iter().flat_map(|fields| &fields.kinds) {
            warn_of_a_near_miss(kind, &identities);
        }
        weft_sdk::visit_each(objects, |object| self.visit(object))
    }

    fn visit(&self, object: &Object) -> Result<()> {
        let identity = object.identity();
        for path in self.fields.iter().filter(|fields| fields.are_of(&identity)).flat_map(|fields| &fields.paths) {
            let places = match path.strip_prefix("pod-spec") {
                Some(rest) => object.pod_specs().into_iter().map(|spec| spec + rest).collect(),
                None => vec![path.clone()],
            };
            places.iter().try_for_each(|place| object.keep(place, Keep::Always))?;
        }
        for manager in &self.managers {
            object.keep("", Keep::ManagedBy(manager))?;
        }
        if !self.defaults {
            return Ok(());
        }
        // A Service that has lost its selector must not be left with the hash alone.
        let selector = if identity.is("Service") { object.get::<Value>("/spec/selector")? } else { None };
        if selector.is_some() && !object.has(ROLLOUT_HASH)? {
            object.keep(ROLLOUT_HASH, Keep::Always)?;
        }
        object.keep("", Keep::Placeholder)
    }
}

/// A kind without its group would keep nothing, and nobody would know.
fn warn_of_a_near_miss(kind: &str, objects: &[Identity]) {
    let name = kind.split('.').next().unwrap_or_default();
    if !objects.iter().any(|object| object.is(kind))
        && let Some(meant) = objects.iter().find(|object| object.kind.eq_ignore_ascii_case(name))
    {
        let meant = format!("{}.{}", meant.kind, meant.group);
        weft_sdk::context::warn(format!("no object is a `{kind}`; did you mean `{}`?", meant.trim_end_matches('.')));
    }
}

weft_sdk::export!(KeepLive);
