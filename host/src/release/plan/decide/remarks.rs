//! What is worth saying about a plan, although it changes no action.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::manifest::fields::Fields;
use crate::manifest::{FieldPath, ObjectId, Segment, pod_spec};
use crate::plugin::Set;
use crate::release::marks;
use crate::release::ownership::managed_fields;
use crate::release::plan::change_set::Write;
use crate::release::plan::desired::DesiredObject;
use crate::suggest::abridged;

/// A warning for each binding that names one of the set's ServiceAccounts in another namespace than it is in.
pub fn stray_subjects(set: &Set) -> Vec<String> {
    let accounts: BTreeSet<&ObjectId> =
        set.objects().map(|object| &object.id).filter(|id| id.kind.is("ServiceAccount")).collect();
    let mut warnings = Vec::new();
    for binding in set.objects().filter(|object| object.id.kind.group() == "rbac.authorization.k8s.io") {
        for subject in binding.value["subjects"].items().iter().filter(|subject| subject["kind"] == "ServiceAccount") {
            let namespace = subject["namespace"].as_str().or(binding.id.namespace());
            let named = ObjectId::new("ServiceAccount", namespace, subject["name"].text());
            if !accounts.contains(&named)
                && let Some(own) = accounts.iter().find(|own| own.name == named.name)
            {
                let (id, namespace) = (&binding.id, namespace.unwrap_or_default());
                warnings.push(format!("{id} names {named}, but the input has {own}; did you mean `-n {namespace}`?"));
            }
        }
    }
    warnings
}

/// A warning for a workload whose pods use a ServiceAccount that nobody has asked for. An apply leaves one behind through
/// the alias `serviceAccount`, and only a change of the manifest corrects that.
pub fn lingering_account(desired: &DesiredObject, live: &Value) -> Option<String> {
    const FIELDS: [&str; 2] = ["serviceAccountName", "serviceAccount"];
    // The server gives a Pod an account itself.
    let at = pod_spec::of_kind(&desired.id().kind).filter(|_| !desired.id().kind.is("Pod"))?;
    let (account, wanted) = (live.pointer(at)?[FIELDS[0]].as_str()?, desired.body.pointer(at)?);
    let is_set = |field: &&str| {
        let path = || FieldPath(at.split('/').skip(1).chain([*field]).map(|key| Segment::Key(key.into())).collect());
        !wanted[field].is_null() || !managed_fields::owners(live, &path()).is_empty()
    };
    (account != "default" && !FIELDS.iter().any(is_set)).then(|| {
        format!("its pods use the ServiceAccount `{account}`, which the manifest does not name; the manifest's next change ends that")
    })
}

/// A note for each Helm release whose objects are adopted.
pub fn helm_adoptions(writes: &[Write]) -> Vec<String> {
    let adopted = writes.iter().filter(|write| write.adopts()).filter_map(|write| write.desired.live.as_deref());
    let releases: BTreeSet<(&str, &str)> = adopted.filter_map(marks::helm_release).collect();
    // These come from annotations and go into a command, so anything but a plain name is left out.
    let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte));
    let note = |(namespace, name): (&str, &str)| {
        format!(
            "`helm uninstall` would delete what is adopted; once all of that release's objects are, drop only Helm's record: kubectl delete secret -n {namespace} -l owner=helm,name={name}"
        )
    };
    releases.into_iter().filter(|(namespace, name)| is_plain(namespace) && is_plain(name)).map(note).collect()
}

/// Tells whoever has changed a manifest which of its fields have no effect.
pub fn kept_fields(desired: &DesiredObject) -> Option<String> {
    const SHOWN: usize = 5;
    let kept = &desired.entry.kept;
    (!kept.is_empty()).then(|| format!("kept as it is live: {}", abridged(kept.iter().map(|kept| &kept.at), SHOWN)))
}
