use serde_json::json;

use super::*;
use crate::release::{fields_between, fields_of_new};

fn change(kind: &str, name: &str, old: Option<Value>, new: Value) -> Change {
    let action = if old.is_some() { Action::Update } else { Action::Create };
    let fields = old.map_or_else(|| fields_of_new(&new), |old| fields_between(&old, &new));
    let mut change = Change::new(&ObjectId::new(kind, None, name), "v1", action);
    change.fields =
        fields.into_iter().map(|change| Field { change, set_by: Vec::new(), taken_from: Vec::new() }).collect();
    change
}

/// Each entry's name and each repeat's count, with the paths that it shows.
fn shown(changes: &[Change], detail: Detail) -> Vec<String> {
    let paths = |change: &Change| {
        change.fields.iter().map(|field| format!(" {}", field.change.path.pointer())).collect::<String>()
    };
    let Outline { entries, repeats, .. } = Outline::of(changes.iter(), detail);
    let entries = entries.iter().map(|entry| format!("{}{}", entry.change.id.name(), paths(&entry.change)));
    entries.chain(repeats.iter().map(|repeat| format!("{}x{}", repeat.objects.len(), paths(&repeat.change)))).collect()
}

#[test]
fn what_destroys_comes_first_and_then_what_restarts_pods() {
    let with = |name, action, is_hook, restarts_pods| {
        let mut change = change("ConfigMap", name, None, json!({}));
        (change.action, change.is_hook, change.restarts_pods) = (action, is_hook, restarts_pods);
        change
    };
    let changes = [
        with("hook", Action::Recreate, true, false),
        with("new", Action::Create, false, false),
        with("restart", Action::Update, false, true),
        with("gone", Action::Delete, false, false),
        with("same", Action::Unchanged, false, false),
        with("blocked", Action::Blocked, false, false),
    ];
    assert_eq!(shown(&changes, Detail::Folded), ["blocked", "gone", "restart", "new", "hook"]);
}

#[test]
fn a_repeated_change_is_shown_once_unless_it_grants_rights_or_is_masked() {
    let at = |number: u8| json!({"metadata": {"labels": {"v": number}}, "data": number});
    let three = |kind| ["a", "b", "c"].map(|name| change(kind, name, Some(at(1)), at(2)));
    assert_eq!(shown(&three("ConfigMap"), Detail::Folded), ["3x /metadata/labels/v /data"]);
    assert_eq!(shown(&three("ConfigMap")[..2], Detail::Folded).len(), 2);
    assert_eq!(shown(&three("ConfigMap"), Detail::Full).len(), 3);
    for kind in ["Secret", "Role.rbac.authorization.k8s.io"] {
        assert_eq!(shown(&three(kind), Detail::Folded), ["a /data", "b /data", "c /data", "3x /metadata/labels/v"]);
    }
}

#[test]
fn a_new_object_shows_only_what_steps_set_unless_it_is_rbac_or_a_steps_own() {
    let body = json!({"spec": {"own": 1, "set": {"deep": 2}}});
    let mut edited = change("Pod", "edited", None, body.clone());
    let path = |keys: &[&str]| FieldPath(keys.iter().map(|key| Segment::Key(key.to_string())).collect());
    edited.fields[0].set_by = [&["spec", "set", "deep"][..], &["spec", "set"], &["spec", "gone"]]
        .map(|keys| (path(keys), "step".into()))
        .into();
    let mut added = change("Pod", "added", None, body.clone());
    added.is_added = true;
    let changes = [edited, added, change("Role.rbac.authorization.k8s.io", "role", None, body)];
    assert_eq!(shown(&changes, Detail::Folded), ["edited /spec/set", "added /spec", "role /spec"]);
}

#[test]
fn a_crds_schema_is_summed_up_and_its_lost_fields_are_named() {
    let crd = |scope: &str, properties: Value| json!({"spec": {"scope": scope, "openAPIV3Schema": {"properties": {"spec": {"properties": properties}}}}});
    let old = crd("a", json!({"description": {}, "size": {"description": "a", "maximum": 1}}));
    let new = crd("b", json!({"properties": {}, "size": {"description": "b", "maximum": 2}}));
    let changes = [change("CustomResourceDefinition.apiextensions.k8s.io", "crd", Some(old), new)];
    assert_eq!(shown(&changes, Detail::Folded), ["crd /spec/scope"]);
    assert_eq!(
        Outline::of(changes.iter(), Detail::Folded).entries[0].change.notes,
        ["its schema loses 1 field (spec.description), gains 1 field, changes 1 rule, rewords 1 description"]
    );
}
