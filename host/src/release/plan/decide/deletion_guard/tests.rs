use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::release::plan::decide::fixture::{Case, Scene, check, decided, object};

fn data(scene: &mut Scene) -> Result<String, &'static str> {
    decided(data_in(&scene.id, scene.live.as_ref().unwrap(), &scene.facts)).map(Option::unwrap_or_default)
}

fn forbid_claims(scene: &mut Scene) {
    scene.facts.claim_owners = Some(Arc::new(ClaimOwners::Forbidden));
}

#[test]
fn data_is_in_volumes_in_what_holds_objects_and_in_what_owns_claims() {
    for kind in ["Namespace", "PersistentVolumeClaim", "PersistentVolume", CRD] {
        check(|| Scene::of(kind, "a"), data, &[(kind, |s| s.facts.claim_owners = None, "it may hold data")]);
    }
    fn with_claims(scene: &mut Scene, when_deleted: &str) {
        scene.live()["spec"] = json!({"volumeClaimTemplates": [{}], "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted}});
    }
    #[rustfmt::skip]
    let stateful_sets: &[Case] = &[
        ("retains its claims", |s| with_claims(s, "Retain"), ""),
        ("deletes its claims", |s| with_claims(s, "Delete"), "its claims are deleted with it"),
        ("claims may not be read", forbid_claims, ""),
    ];
    check(|| Scene::of("StatefulSet.apps", "a"), data, stateful_sets);
    #[rustfmt::skip]
    let custom_resources: &[Case] = &[
        ("owns none", |_| {}, ""),
        ("owns one", Scene::own_a_claim, "the claim prod/data is deleted with it"),
        ("claims may not be read", forbid_claims, "it may own claims, which you may not read"),
    ];
    check(|| Scene::of("Database.test", "a"), data, custom_resources);
}

#[test]
fn a_namespace_is_empty_once_only_system_objects_and_their_dependents_are_left() {
    fn hold(scene: &mut Scene, kind: &str, metadata: Value) {
        let mut held = object(kind, "a");
        held["metadata"].as_object_mut().unwrap().extend(metadata.as_object().unwrap().clone());
        scene.hold(held);
    }
    fn owned_by(uids: &[&str]) -> Value {
        let reference = |uid: &&str| json!({"apiVersion": "test/v1", "kind": "Owner", "uid": uid});
        json!({"ownerReferences": uids.iter().map(reference).collect::<Value>()})
    }
    fn record_of(release: &str) -> Value {
        json!({"labels": {"weft.dev/record": "head", marks::RELEASE: release}})
    }
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("being deleted too", |s| hold(s, "Secret", json!({"uid": "going"})), ""),
        ("the default account", |s| s.hold(object("ServiceAccount", "default")), ""),
        ("another account", |s| s.hold(object("ServiceAccount", "a")), "it still holds ServiceAccount/prod/a"),
        ("the root certificate", |s| s.hold(object("ConfigMap", "kube-root-ca.crt")), ""),
        ("Kubernetes' endpoints", |s| hold(s, "Endpoints", json!({"managedFields": [{"manager": "kube-controller-manager"}]})), ""),
        ("someone's endpoints", |s| hold(s, "Endpoints", json!({"managedFields": [{"manager": "kubectl"}]})), "it still holds Endpoints/prod/a"),
        ("owned by what is deleted", |s| hold(s, "Pod", owned_by(&["going"])), ""),
        ("also owned from outside", |s| hold(s, "Pod", owned_by(&["going", "outside"])), "it still holds Pod/prod/a"),
        ("owned from inside", |s| {
            hold(s, "Pod", owned_by(&["inside"]));
            s.facts.contents.as_mut().unwrap().as_mut().unwrap().kinds.insert(GroupKind::named("Owner.test"));
        }, ""),
        ("its own record", |s| hold(s, "Secret", record_of("shop")), ""),
        ("another's record", |s| hold(s, "Secret", record_of("blog")), "the release `blog` is recorded in it"),
        ("a namesake's record", |s| { s.id.name = "other".into(); hold(s, "Secret", record_of("shop")) }, "the release `shop` is recorded in it"),
    ];
    let find = |scene: &mut Scene| {
        let found =
            occupant(&scene.release, &scene.id, scene.live.as_ref().unwrap(), &["going".into()].into(), &scene.facts);
        decided(found).map(Option::unwrap_or_default)
    };
    check(|| Scene::of("Namespace", "prod"), find, cases);
}
