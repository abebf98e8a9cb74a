//! The labels and annotations by which a release knows its objects, and other tools know theirs.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::manifest::fields::{Fields, LAST_APPLIED};

/// On every member. It holds the release's ApplySet id.
pub const PART_OF: &str = "applyset.kubernetes.io/part-of";
/// On every member, as an annotation that names the release for people; on the record, as a label.
pub const RELEASE: &str = "weft.dev/release";
/// On the release's own Namespace, which is written before there is an inventory to list it.
pub const CREATED_BY: &str = "weft.dev/created-by";
const WAIT: &str = "weft.dev/wait";
pub const VERSION: &str = "weft.dev/version";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The ApplySet id of a parent Secret.
pub fn apply_set_id(name: &str, namespace: &str) -> String {
    format!("applyset-{}-v1", BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{name}.{namespace}.Secret."))))
}

pub fn is_never_waited_for(object: &Value) -> bool {
    object.annotation(WAIT) == Some("false")
}

/// The marker by which some tool has been told never to delete this object.
pub fn keep_marker(object: &Value) -> Option<&'static str> {
    const MARKERS: [(&str, &[&str]); 7] = [
        ("helm.sh/resource-policy", &["keep"]),
        ("kustomize.toolkit.fluxcd.io/prune", &["disabled"]),
        ("argocd.argoproj.io/sync-options", &["Prune=false", "Delete=false", "Prune=confirm", "Delete=confirm"]),
        ("cli-utils.sigs.k8s.io/on-remove", &["keep"]),
        ("client.lifecycle.config.k8s.io/deletion", &["detach"]),
        ("kapp.k14s.io/delete-strategy", &["orphan"]),
        ("action.timoni.sh/prune", &["disabled"]),
    ];
    let is_set = |key: &str, keeping: &[&str]| {
        let mut values = object.annotation(key).into_iter().chain(object.label(key)).flat_map(|list| list.split(','));
        values.any(|value| keeping.iter().any(|keep| keep.eq_ignore_ascii_case(value.trim())))
    };
    MARKERS.iter().find(|(key, keeping)| is_set(key, keeping)).map(|(key, _)| *key)
}

/// The namespace and name of the Helm release that an object belongs to.
pub fn helm_release(object: &Value) -> Option<(&str, &str)> {
    object.annotation("meta.helm.sh/release-namespace").zip(object.annotation("meta.helm.sh/release-name"))
}

/// Who an object belongs to, as far as its marks tell.
pub fn owner(object: &Value) -> String {
    let first_manager = object["metadata"]["managedFields"][0]["manager"].as_str();
    if let (Some(release), Some(_)) = (object.annotation(RELEASE), object.label(PART_OF)) {
        format!("the Weft release {release}")
    } else if let Some((namespace, name)) = helm_release(object) {
        format!("the Helm release {namespace}/{name}")
    } else if object.annotation(LAST_APPLIED).is_some() {
        "kubectl apply".into()
    } else {
        object.label(MANAGED_BY).or(first_manager).map_or("someone else".into(), |manager| format!("`{manager}`"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_id_is_the_one_that_kubectl_computes() {
        assert_eq!(apply_set_id("my-set", "test"), "applyset-0eFHV8ySqp7XoShsGvyWFQD3s96yqwHmzc4e0HR1dsY-v1");
    }

    #[test]
    fn keep_markers_are_read_as_their_tools_read_them() {
        let is_kept =
            |key: &str, value: &str| keep_marker(&json!({"metadata": {"annotations": {key: value}}})).is_some();
        assert!(is_kept("helm.sh/resource-policy", " Keep "));
        assert!(is_kept("kustomize.toolkit.fluxcd.io/prune", "Disabled"));
        assert!(is_kept("argocd.argoproj.io/sync-options", "Validate=false, Prune=false"));
        assert!(is_kept("kapp.k14s.io/delete-strategy", "orphan"));
        assert!(!is_kept("argocd.argoproj.io/sync-options", "Validate=false"));
        assert!(!is_kept("kustomize.toolkit.fluxcd.io/prune", "enabled"));
    }
}
