mod leftovers;
mod moved;
mod places;
mod references;

use moved::{Moved, group_of, kind_name};
use references::{Edit, Follower, NAME_LABELS};
use weft_sdk::{Error, Needs, Object, Plugin, Result, Snapshot, Value, context, inputs, visit_each};

const RBAC: &str = "rbac.authorization.k8s.io";
const CERTIFICATE: &str = "Certificate.cert-manager.io";
const DEPENDS_ON: &str = "/metadata/annotations/config.kubernetes.io~1depends-on";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct MoveNamespace {
    /// The namespace whose objects move.
    #[schemars(regex(pattern = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"))]
    from: String,
    /// Where they go.
    #[schemars(regex(pattern = r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$"))]
    to: String,
    /// Whether to correct references that an earlier Weft left behind in a release that it moved.
    #[serde(default)]
    correct_existing: bool,
}

impl Plugin for MoveNamespace {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs::default().write([""]).rename())
    }

    fn run(&self, objects: &[Object]) -> Result<()> {
        if self.from == self.to {
            return Ok(());
        }
        let moved = self.find_moved(objects)?;
        let has_arrived = |object: &Object| object.identity().namespace.as_ref() == Some(&self.to);
        if moved.is_empty() && !objects.iter().any(has_arrived) {
            context::warn(format!("no object is in `{}`; for those that name no namespace, pass `-n`", self.from));
        }
        if objects.iter().any(|object| object.identity().is("Secret")) {
            context::warn(format!("the values of Secrets are not searched for mentions of `{}`", self.from));
        }
        let movers: Vec<&Object> =
            objects.iter().filter(|object| self.is_resident(object) || self.is_home(object)).collect();
        visit_each(objects, |object| {
            self.move_object(object, &moved)?;
            self.follow_subjects(object, &moved)?;
            let has_moved_service = self.follow_services(object, &moved)?;
            self.follow_authorities(object, &moved, has_moved_service)
        })?;
        let mut was_moved_before = None;
        visit_each(objects, |object| {
            let mut left = Vec::new();
            for (at, new) in self.other_references(object, &moved)? {
                if !self.is_left_behind(object, &at, &movers, &mut was_moved_before)? {
                    object.set(&at, new)?;
                    continue;
                }
                let remedy = "give the step `correctExisting: true` in its config";
                object.warn(&at, format!("this should be `{new}`, but stays as it is live; to change it, {remedy}"));
                left.push(at);
            }
            leftovers::point_out(object, &self.from, &left)
        })
    }
}

impl MoveNamespace {
    fn is_resident(&self, object: &Object) -> bool {
        object.identity().namespace.as_ref() == Some(&self.from)
    }

    fn is_home(&self, object: &Object) -> bool {
        let identity = object.identity();
        identity.is("Namespace") && identity.name == self.from
    }

    fn find_moved(&self, objects: &[Object]) -> Result<Moved> {
        let mut moved = Moved::default();
        visit_each(objects, |object| {
            moved.has_namespace |= self.is_home(object);
            if self.is_resident(object) { note(object, &mut moved) } else { Ok(()) }
        })?;
        for kind in ["ValidatingAdmissionPolicy", "MutatingAdmissionPolicy"] {
            for policy in inputs(&format!("{kind}.admissionregistration.k8s.io")) {
                let params: Value = policy.get("/spec/paramKind")?.unwrap_or_default();
                let [name, version] = ["kind", "apiVersion"].map(|key| params[key].as_str().unwrap_or_default());
                moved.param_kinds.insert((kind.into(), policy.identity().name), kind_name(name, group_of(version)));
            }
        }
        Ok(moved)
    }

    /// The edits for the references in `places`, and for the object's dependencies.
    fn other_references(&self, object: &Object, moved: &Moved) -> Result<Vec<Edit>> {
        let follower = Follower { from: &self.from, to: &self.to, moved };
        let dependencies = object.get::<String>(DEPENDS_ON)?.and_then(|list| follower.dependencies(&list));
        let mut edits: Vec<Edit> = dependencies.map(|list| (DEPENDS_ON.into(), list)).into_iter().collect();
        let (identity, pod_specs) = (object.identity(), object.pod_specs());
        let (root, places) = places::of(&identity.group, &identity.kind);
        if !places.is_empty() || !pod_specs.is_empty() {
            let whole: Value = object.get("")?.unwrap_or_default();
            edits.extend(follower.edits(&whole, root, places));
            edits.extend(pod_specs.iter().flat_map(|spec| follower.edits(&whole, spec, places::IN_A_POD)));
        }
        Ok(edits)
    }

    /// Whether an earlier Weft made this move and left this reference. Upgrading Weft must change no object.
    fn is_left_behind(
        &self,
        object: &Object,
        at: &str,
        movers: &[&Object],
        was_moved: &mut Option<bool>,
    ) -> Result<bool> {
        if self.correct_existing {
            return Ok(false);
        }
        let Some(live) = released(object)? else { return Ok(false) };
        if live.get::<Value>(at)? != object.get(at)? {
            return Ok(false);
        }
        if was_moved.is_none() {
            let arrived = movers.iter().filter(|mover| !self.is_resident(mover));
            *was_moved = Some(arrived.filter_map(|mover| released(mover).transpose()).next().transpose()?.is_some());
        }
        Ok(*was_moved == Some(true))
    }

    fn move_object(&self, object: &Object, moved: &Moved) -> Result<()> {
        let identity = object.identity();
        if self.is_home(object) {
            for key in NAME_LABELS {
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

/// Notes an object that moves, with what it makes.
fn note(object: &Object, moved: &mut Moved) -> Result<()> {
    let identity = object.identity();
    let labels = |metadata: &str| object.get::<Value>(&format!("{metadata}/labels")).map(Option::unwrap_or_default);
    moved.insert(kind_name(&identity.kind, &identity.group), identity.name.clone(), labels("/metadata")?);
    for spec in object.pod_specs() {
        moved.pods.push(labels(&format!("{}/metadata", spec.rsplit_once('/').map_or("", |(parent, _)| parent)))?);
    }
    if identity.is(CERTIFICATE)
        && let Some(secret) = object.get("/spec/secretName")?
    {
        moved.insert("Secret".into(), secret, Value::Null);
    }
    if identity.is("StatefulSet.apps") {
        for (_, template) in items(object, "/spec/volumeClaimTemplates")? {
            let claim = template["metadata"]["name"].as_str().unwrap_or_default();
            moved.claim_stems.push(format!("{claim}-{}-", identity.name));
        }
    }
    Ok(())
}

/// The live object, if it is in a release.
fn released(object: &Object) -> Result<Option<Snapshot>> {
    match object.live() {
        Ok(Some(live)) if live.annotation("weft.dev/release")?.is_some() => Ok(Some(live)),
        // Weft cannot apply what it may not read, so a later step must rename this one.
        Ok(_) | Err(Error::Forbidden(_)) => Ok(None),
        Err(error) => Err(error),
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
