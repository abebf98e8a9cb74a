//! Decides which references follow what has moved.

use weft_sdk::{Value, escape};

use crate::moved::{Moved, group_of, kind_name};
use crate::places::{Place, Target};

/// The labels that hold a Namespace's name: Kubernetes' own, and that of the `namespace` step.
pub const NAME_LABELS: [&str; 2] = ["name", "kubernetes.io/metadata.name"];

/// A pointer, and the text that belongs there.
pub type Edit = (String, String);

pub struct Follower<'a> {
    pub from: &'a str,
    pub to: &'a str,
    pub moved: &'a Moved,
}

impl Follower<'_> {
    /// The edits for the places under `root`, which is a pointer into `object`.
    pub fn edits(&self, object: &Value, root: &str, places: &[Place]) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (pattern, target) in places {
            for (at, node) in expand(object, &format!("{root}{pattern}")) {
                let found = self.edits_in(node, *target, text(&object["kind"]));
                edits.extend(found.into_iter().map(|(field, new)| (format!("{at}{field}"), new)));
            }
        }
        edits
    }

    /// A `depends-on` annotation with the objects that move, if it lists any.
    pub fn dependencies(&self, list: &str) -> Option<String> {
        let follow = |item: &str| match item.trim().split('/').collect::<Vec<_>>()[..] {
            [group, "namespaces", namespace, kind, name]
                if namespace == self.from && self.moved.has(&kind_name(kind, group), name) =>
            {
                item.replacen(&format!("/namespaces/{namespace}/"), &format!("/namespaces/{}/", self.to), 1)
            }
            ["", "Namespace", name] if name == self.from && self.moved.has_namespace => {
                item.replacen(&format!("/Namespace/{name}"), &format!("/Namespace/{}", self.to), 1)
            }
            _ => item.into(),
        };
        Some(list.split(',').map(follow).collect::<Vec<_>>().join(",")).filter(|new| new != list)
    }

    fn edits_in(&self, node: &Value, target: Target, own_kind: &str) -> Vec<Edit> {
        let (moved, name) = (self.moved, text(&node["name"]));
        let (has_moved, fields): (bool, Vec<String>) = match target {
            Target::Named(kind) => (moved.has(kind, name) || name == "*" && moved.has_namespace, one("/namespace")),
            Target::Keyed { kind, namespace, name } => {
                (moved.has(kind, text(&node[name])), one(&format!("/{namespace}")))
            }
            Target::Typed => {
                let group = node["apiGroup"].as_str().unwrap_or(group_of(text(&node["apiVersion"])));
                (moved.has(&kind_name(text(&node["kind"]), group), name), one("/namespace"))
            }
            Target::Resource => (moved.kinds_named(name).any(|kind| is_resource_of(node, kind)), one("/namespace")),
            Target::Params => (self.has_params(node, own_kind), one("/paramRef/namespace")),
            Target::Contents(selector) => {
                let has_pods = selector.is_some_and(|key| moved.has_pods(&node[key]));
                (moved.has_namespace || has_pods, namespace_names(node))
            }
            Target::Rule => {
                let is_namespace = |resource: &Value| text(resource).split('/').next() == Some("namespaces");
                let is_about_them = node["resources"].as_array().is_some_and(|all| all.iter().all(is_namespace));
                (moved.has_namespace && is_about_them, pointers(node, "/resourceNames/*"))
            }
            Target::Parameters => (true, self.secret_parameters(node)),
            Target::Subject => return self.subject(name).map(|new| ("/name".into(), new)).into_iter().collect(),
            Target::ExternalName => {
                let new = self.host(text(&node["externalName"]));
                return new.map(|new| ("/externalName".into(), new)).into_iter().collect();
            }
        };
        let follows = |field: &String| has_moved && node.pointer(field).is_some_and(|value| value == self.from);
        fields.into_iter().filter(follows).map(|field| (field, self.to.into())).collect()
    }

    fn has_params(&self, spec: &Value, binding_kind: &str) -> bool {
        let policy = (binding_kind.trim_end_matches("Binding").into(), text(&spec["policyName"]).into());
        let is_param = |kind: &str| match self.moved.param_kinds.get(&policy) {
            Some(known) => kind == known,
            // The policy is not at hand. Params are ConfigMaps or custom resources, whose groups have a dot.
            None => kind == "ConfigMap" || kind.matches('.').count() > 1 && !kind.ends_with(".k8s.io"),
        };
        let reference = &spec["paramRef"];
        match &reference["selector"] {
            Value::Null => self.moved.kinds_named(text(&reference["name"])).any(is_param),
            selector => self.moved.kinds_matching(selector).any(is_param),
        }
    }

    /// The keys come in pairs, such as `adminSecretNamespace` and `adminSecretName`.
    fn secret_parameters(&self, parameters: &Value) -> Vec<String> {
        let has_moved = |key: &&String| {
            let name = key.strip_suffix("space").map_or("", |key| text(&parameters[key]));
            key.to_lowercase().contains("secret") && self.moved.has("Secret", name)
        };
        let keys = parameters.as_object().into_iter().flat_map(|map| map.keys());
        keys.filter(has_moved).map(|key| format!("/{}", escape(key))).collect()
    }

    fn subject(&self, name: &str) -> Option<String> {
        match name.split(':').collect::<Vec<_>>()[..] {
            ["system", "serviceaccounts", namespace] if namespace == self.from && self.moved.has_namespace => {
                Some(format!("system:serviceaccounts:{}", self.to))
            }
            ["system", "serviceaccount", namespace, account]
                if namespace == self.from && self.moved.has("ServiceAccount", account) =>
            {
                Some(format!("system:serviceaccount:{}:{account}", self.to))
            }
            _ => None,
        }
    }

    fn host(&self, host: &str) -> Option<String> {
        let (service, rest) = host.split_once(&format!(".{}.svc", self.from))?;
        // A pod of a headless Service has its own name in front.
        let has_moved = self.moved.has("Service", service.rsplit('.').next()?);
        (has_moved && (rest.is_empty() || rest.starts_with('.'))).then(|| format!("{service}.{}.svc{rest}", self.to))
    }
}

/// The fields of a map's `namespaces` and `namespaceSelector` that hold the name of a namespace.
fn namespace_names(node: &Value) -> Vec<String> {
    let mut fields = pointers(node, "/namespaces/*");
    fields.extend(NAME_LABELS.map(|label| format!("/namespaceSelector/matchLabels/{}", escape(label))));
    for (at, expression) in expand(node, "/namespaceSelector/matchExpressions/*") {
        if NAME_LABELS.contains(&text(&expression["key"])) {
            fields.extend(pointers(node, &format!("{at}/values/*")));
        }
    }
    fields
}

fn is_resource_of(reference: &Value, kind: &str) -> bool {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let (singular, resource) = (kind.to_lowercase(), text(&reference["resource"]));
    let ending = resource.strip_prefix(singular.trim_end_matches('y'));
    group == text(&reference["group"]) && matches!(ending, Some("" | "s" | "es" | "ys" | "ies"))
}

/// What is at a pointer in which `*` is any item of a list, each with its own pointer.
fn expand<'a>(root: &'a Value, pattern: &str) -> Vec<(String, &'a Value)> {
    let Some((list, rest)) = pattern.split_once("/*") else {
        return root.pointer(pattern).map(|node| (pattern.into(), node)).into_iter().collect();
    };
    let mut found = Vec::new();
    for (index, item) in root.pointer(list).and_then(Value::as_array).into_iter().flatten().enumerate() {
        found.extend(expand(item, rest).into_iter().map(|(at, node)| (format!("{list}/{index}{at}"), node)));
    }
    found
}

fn pointers(root: &Value, pattern: &str) -> Vec<String> {
    expand(root, pattern).into_iter().map(|(at, _)| at).collect()
}

fn one(field: &str) -> Vec<String> {
    vec![field.into()]
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
