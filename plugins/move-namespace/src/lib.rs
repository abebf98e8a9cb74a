mod leftovers;

use std::collections::BTreeSet;

use weft_sdk::{Needs, Object, Plugin, Result, Value, context, visit_each};

const RBAC: &str = "rbac.authorization.k8s.io";
const CERTIFICATE: &str = "Certificate.cert-manager.io";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct MoveNamespace {
    /// The namespace whose objects move.
    #[schemars(regex(pattern = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"))]
    from: String,
    /// Where they go.
    #[schemars(regex(pattern = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"))]
    to: String,
}

/// The kind, as `Kind.group`, and the name of each object that moves.
#[derive(Default)]
struct Moved(BTreeSet<(String, String)>);

impl Moved {
    fn has(&self, kind: &str, name: &str) -> bool {
        self.0.contains(&(kind.into(), name.into()))
    }
}

impl Plugin for MoveNamespace {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().write([""]).rename())
    }

    fn run(&self, objects: &[Object]) -> Result<()> {
        if self.from == self.to {
            return Ok(());
        }
        let mut moved = Moved::default();
        for object in objects.iter().filter(|object| self.is_resident(object)) {
            let identity = object.identity();
            moved
                .0
                .insert((format!("{}.{}", identity.kind, identity.group).trim_end_matches('.').into(), identity.name));
            if object.identity().is(CERTIFICATE) {
                moved.0.extend(object.get("/spec/secretName")?.map(|secret| ("Secret".into(), secret)));
            }
        }
        let has_arrived = |object: &Object| object.identity().namespace.as_ref() == Some(&self.to);
        if moved.0.is_empty() && !objects.iter().any(has_arrived) {
            context::warn(format!("no object is in `{}`; for those that name no namespace, pass `-n`", self.from));
        }
        if objects.iter().any(|object| object.identity().is("Secret")) {
            context::warn(format!("the values of Secrets are not searched for mentions of `{}`", self.from));
        }
        visit_each(objects, |object| {
            self.move_object(object, &moved)?;
            self.follow_subjects(object, &moved)?;
            let has_moved_service = self.follow_services(object, &moved)?;
            self.follow_authorities(object, &moved, has_moved_service)?;
            leftovers::point_out(object, &self.from)
        })
    }
}

impl MoveNamespace {
    fn is_resident(&self, object: &Object) -> bool {
        object.identity().namespace.as_ref() == Some(&self.from)
    }

    fn move_object(&self, object: &Object, moved: &Moved) -> Result<()> {
        let identity = object.identity();
        if identity.is("Namespace") && identity.name == self.from {
            for key in ["name", "kubernetes.io/metadata.name"] {
                if object.label(key)?.as_ref() == Some(&self.from) {
                    object.set_label(key, &self.to)?;
                }
            }
            return object.set("/metadata/name", &self.to);
        }
        if !self.is_resident(object) {
            return Ok(());
        }
        let role = object.get::<Value>("/roleRef")?.filter(|role| identity.group == RBAC && role["kind"] == "Role");
        match role
            .as_ref()
            .and_then(|role| role["name"].as_str())
            .filter(|role| !moved.has(&format!("Role.{RBAC}"), role))
        {
            Some(role) => {
                object.info("", format!("it stays in `{}`, with the Role `{role}` that it binds", self.from));
                self.pin_strangers(object, &Moved::default())
            }
            None => {
                self.pin_strangers(object, moved)?;
                object.set("/metadata/namespace", &self.to)
            }
        }
    }

    /// A subject with no namespace is in its binding's, so it has to be named when only one of the two moves.
    fn pin_strangers(&self, binding: &Object, moved: &Moved) -> Result<()> {
        for (at, subject) in subjects(binding)? {
            if subject["kind"] == "ServiceAccount"
                && !moved.has("ServiceAccount", subject["name"].as_str().unwrap_or_default())
            {
                binding.set_default(&format!("{at}/namespace"), &self.from)?;
            }
        }
        Ok(())
    }

    fn follow_subjects(&self, binding: &Object, moved: &Moved) -> Result<()> {
        let as_user = |namespace: &str| format!("system:serviceaccount:{namespace}:");
        for (at, subject) in subjects(binding)? {
            let name = subject["name"].as_str().unwrap_or_default();
            if subject["kind"] == "ServiceAccount"
                && subject["namespace"] == *self.from
                && moved.has("ServiceAccount", name)
            {
                binding.set(&format!("{at}/namespace"), &self.to)?;
            } else if let Some(account) =
                name.strip_prefix(&as_user(&self.from)).filter(|name| moved.has("ServiceAccount", name))
            {
                binding.set(&format!("{at}/name"), as_user(&self.to) + account)?;
            }
        }
        Ok(())
    }

    /// Returns whether any reference has moved.
    fn follow_services(&self, object: &Object, moved: &Moved) -> Result<bool> {
        let places = match object.identity().group.as_str() {
            "apiregistration.k8s.io" => vec!["/spec/service".into()],
            "apiextensions.k8s.io" => vec!["/spec/conversion/webhook/clientConfig/service".into()],
            "admissionregistration.k8s.io" => {
                items(object, "/webhooks")?.into_iter().map(|(at, _)| at + "/clientConfig/service").collect()
            }
            _ => Vec::new(),
        };
        let mut has_moved = false;
        for at in places {
            let service: Value = object.get(&at)?.unwrap_or_default();
            if service["namespace"] == *self.from && moved.has("Service", service["name"].as_str().unwrap_or_default())
            {
                object.set(&format!("{at}/namespace"), &self.to)?;
                has_moved = true;
            }
        }
        Ok(has_moved)
    }

    /// A webhook may write its own CA's Secret, beside its Service, so that one follows the Service.
    fn follow_authorities(&self, object: &Object, moved: &Moved, has_moved_service: bool) -> Result<()> {
        for (key, kind) in
            [("cert-manager.io/inject-ca-from", CERTIFICATE), ("cert-manager.io/inject-ca-from-secret", "Secret")]
        {
            let source = object.annotation(key)?.unwrap_or_default();
            let name = source.split_once('/').filter(|(namespace, _)| *namespace == self.from).map(|(_, name)| name);
            if let Some(name) = name.filter(|name| moved.has(kind, name) || kind == "Secret" && has_moved_service) {
                object.set_annotation(key, &format!("{}/{name}", self.to))?;
            }
        }
        Ok(())
    }
}

fn subjects(object: &Object) -> Result<Vec<(String, Value)>> {
    if object.identity().group == RBAC { items(object, "/subjects") } else { Ok(Vec::new()) }
}

fn items(object: &Object, at: &str) -> Result<Vec<(String, Value)>> {
    let items: Vec<Value> = object.get(at)?.unwrap_or_default();
    Ok(items.into_iter().enumerate().map(|(index, item)| (format!("{at}/{index}"), item)).collect())
}

weft_sdk::export!(MoveNamespace);
