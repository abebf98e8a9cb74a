use serde_json::json;

use super::*;
use crate::error::Error;
use crate::input::package::Installed;
use crate::release::plan::change_set::DryRun;
use crate::release::plan::crd::CRD;
use crate::release::plan::decide::fixture::{Case, Scene, UID, check, decided, entry, object, refusal};
use crate::release::plan::decide::handover;
use crate::release::store::record::{Operation, Outcome};

fn removal(scene: &Scene) -> Result<Removal, &'static str> {
    let live = Arc::new(scene.live.clone().unwrap());
    decided(decide(scene.context(), &scene.id, &scene.resource(), &live, &scene.facts))
}

/// What becomes of the member, if the rest of the plan deletes only the object with the UID `going`.
fn outcome(scene: &mut Scene) -> Result<String, &'static str> {
    if unwanted(scene.context(), &[]).is_empty() {
        return Ok("wanted".into());
    }
    let removal = removal(scene)?;
    if let Some(reason) = removal.change.reason() {
        return Ok(format!("{}: {reason}", if removal.is_member { "retain" } else { "let go" }));
    }
    Ok(match decided(confirm(scene.context(), &removal, &[UID.into(), "going".into()].into(), &scene.facts))? {
        Confirmation::Delete => "delete".into(),
        Confirmation::Retain(reason) => format!("retain: {reason}"),
        Confirmation::Refused(_) => "blocked".into(),
    })
}

#[test]
fn only_an_unwanted_member_that_holds_no_data_is_deleted() {
    fn skip_component(scene: &mut Scene) {
        scene.member().component = Some("db/server".into());
        let components = json!([{"name": "db", "dependsOn": [], "depth": 0, "handedOver": "skipped"}]);
        scene.recipe.package =
            Some(Installed { components: serde_json::from_value(components).unwrap(), ..Installed::default() });
    }
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("left the input", |_| {}, "delete"),
        ("found by a repair", |s| s.member().retained = true, "retain: a repair found it by its label alone, so it is never pruned"),
        ("still in the input", |s| s.set.entries.push(entry(&s.manifest)), "wanted"),
        ("in a repair", |s| s.intent = Intent::Repair(Operation::Install), "wanted"),
        ("a hook that a delete does not run", |s| { s.set.entries.push(entry(&s.manifest)); s.intent = Intent::Delete }, "delete"),
        ("pruning is off", |s| s.options.no_prune = true, "retain: pruning is off; a later apply can delete it"),
        ("pruning is off, in a delete", |s| { s.options.no_prune = true; s.intent = Intent::Delete }, "delete"),
        ("a partial apply", |s| s.options.selected = Some([].into()), "wanted"),
        ("taken by a controller", |s| s.live()["metadata"]["ownerReferences"] = json!([{"controller": true, "kind": "Vault", "name": "v"}]),
            "let go: it now belongs to its controller, the Vault `v`"),
        ("only referred to by an owner", |s| s.live()["metadata"]["ownerReferences"] = json!([{"kind": "Vault"}]), "delete"),
        ("its manifest named the controller", |s| {
            s.live()["metadata"]["ownerReferences"] = json!([{"controller": true, "uid": "v"}]);
            let fields = json!({"f:metadata": {"f:ownerReferences": {r#"k:{"uid":"v"}"#: {}}}});
            s.live()["metadata"]["managedFields"] = json!([{"manager": "weft", "fieldsV1": fields}]);
        }, "delete"),
        ("orphaned", |s| s.intent = Intent::Orphan, "retain: it is orphaned"),
        ("lost its label", |s| s.live()["metadata"]["labels"] = json!({}), "let go: it does not bear this release's label"),
        ("replaced by a copy", |s| s.live()["metadata"]["uid"] = "copy".into(), "let go: it is not the object that this release made"),
        ("adopted by another", |s| {
            s.live()["metadata"]["labels"][marks::PART_OF] = "other".into();
            s.live()["metadata"]["annotations"][marks::RELEASE] = "prod/other".into();
        }, "let go: it now belongs to the Weft release prod/other"),
        ("its component is skipped", skip_component, "retain: its component is left to someone else: skipped"),
        ("its component was skipped", |s| s.member().handed_over = true,
            "retain: its component is left to someone else: an earlier revision left it out"),
        ("adopted by a failed revision", |s| _ = s.spared.insert(s.id.clone()), "retain: it existed before the failed revision adopted it"),
        ("marked to keep", |s| { s.mark_to_keep(); s.options.delete_data = true }, "retain: `helm.sh/resource-policy` says to keep it"),
        ("claims not yet read", |s| s.facts.claim_owners = None, "asks what owns claims"),
        ("owns a claim", Scene::own_a_claim, "retain: the claim prod/data is deleted with it; `--delete-data` deletes it"),
        ("owns a claim, allowed", |s| { s.own_a_claim(); s.options.delete_data = true }, "delete"),
        ("not yet tried", |s| s.facts.dry_run_delete = None, "asks for a dry run of the delete"),
        ("not to be tried", |s| { s.facts.dry_run_delete = None; s.options.no_dry_run = true }, "delete"),
        ("refused", |s| s.facts.dry_run_delete = Some(Err(refusal(403, ""))), "blocked"),
    ];
    check(|| Scene::of("ConfigMap", "a"), outcome, cases);
}

fn deleting_data(kind: &str, name: &str) -> Scene {
    let mut scene = Scene::of(kind, name);
    scene.options.delete_data = true;
    scene
}

#[test]
fn a_namespace_or_a_crd_stays_while_anything_needs_it() {
    #[rustfmt::skip]
    let namespaces: &[Case] = &[
        ("empty", |_| {}, "delete"),
        ("not allowed", |s| s.options.delete_data = false, "retain: it may hold data; `--delete-data` deletes it"),
        ("not yet listed", |s| s.facts.contents = None, "asks what it holds"),
        ("cannot be listed", |s| s.facts.contents = Some(Err(Error::from("no"))), "retain: what it holds cannot be checked: no"),
        ("holds someone's object", |s| s.hold(object("Secret", "theirs")), "retain: it still holds Secret/prod/theirs"),
        ("the input has an object for it", |s| {
            let mut wanted = object("Secret", "new");
            wanted["metadata"]["namespace"] = "other".into();
            s.set.entries.push(entry(&wanted));
        }, "retain: it still holds Secret/other/new"),
    ];
    check(|| deleting_data("Namespace", "other"), outcome, namespaces);
    #[rustfmt::skip]
    let own_namespace: &[Case] = &[
        ("in an apply", |_| {}, "retain: it holds the release's record"),
        ("in a delete", |s| s.intent = Intent::Delete, "delete"),
    ];
    check(|| deleting_data("Namespace", "prod"), outcome, own_namespace);
    #[rustfmt::skip]
    let crds: &[Case] = &[
        ("unused", |_| {}, "delete"),
        ("in a rollback", |s| s.intent = Intent::Rollback(1), "retain: a rollback leaves CRDs as they are"),
        ("in a resumed rollback", |s| s.intent = Intent::Resume(Operation::Rollback(1)), "retain: a rollback leaves CRDs as they are"),
        ("the input has one of its objects", |s| {
            s.live()["spec"] = json!({"group": "test", "names": {"kind": "Widget"}});
            s.set.entries.push(entry(&object("Widget.test", "new")));
        }, "retain: it still holds Widget/prod/new"),
    ];
    check(|| deleting_data(CRD, "widgets.test"), outcome, crds);
}

#[test]
fn a_service_goes_first_only_to_hand_over_what_it_holds_and_only_when_allowed() {
    // The new Service's node port, whether `recreate` is on, and what becomes of each.
    let cases = [
        (30001, true, Action::Create, true),
        (30001, false, Action::Blocked, false),
        (30002, true, Action::Create, false),
    ];
    for (port, recreate, action, goes_first) in cases {
        let (mut old, mut new) = (Scene::of("Service", "old"), Scene::of("Service", "new"));
        old.live()["spec"]["ports"] = json!([{"port": 80, "nodePort": 30001}]);
        new.manifest["spec"]["ports"] = json!([{"port": 80, "nodePort": port}]);
        (new.live, new.options.recreate) = (None, recreate);
        let (mut writes, mut removals) = ([new.write().unwrap()], [removal(&old).unwrap()]);
        handover::decide(&new.options, &mut writes, &mut removals);
        assert_eq!((writes[0].change.action, removals[0].goes_first), (action, goes_first), "{port} {recreate}");
        assert_eq!(writes[0].dry_run == DryRun::Deferred(vec![old.id]), goes_first);
    }
}

#[test]
fn a_hook_is_left_over_only_if_a_run_that_was_cut_short_would_have_deleted_it() {
    // The live object's events and delete policy, the Job's condition, the latest outcome; whether it is left over.
    let cases = [
        (Some("pre-delete"), "", "", Outcome::InProgress, true),
        (Some("pre-delete,post-delete"), "", "Failed", Outcome::Failed, true),
        (Some("pre-delete"), "", "Complete", Outcome::Upgraded, false),
        (Some("pre-install,pre-delete"), "", "Complete", Outcome::Interrupted, false),
        (Some("pre-upgrade"), "hook-succeeded", "Complete", Outcome::Interrupted, true),
        (Some("pre-upgrade"), "hook-succeeded", "Failed", Outcome::Failed, false),
        (Some("pre-upgrade"), "hook-succeeded", "", Outcome::Interrupted, false),
        (None, "", "Complete", Outcome::Interrupted, false),
    ];
    for case @ (events, policy, condition, latest, expected) in cases {
        let mut scene = Scene::of("Job.batch", "a");
        scene.add_revision(latest);
        scene.live()["metadata"]["annotations"] = json!({"helm.sh/hook": events, "helm.sh/hook-delete-policy": policy});
        scene.live()["status"] = json!({"conditions": [{"type": condition, "status": "True"}]});
        let is_left_over =
            |scene: &Scene| decided(is_left_over_hook(scene.context(), &scene.id, scene.live.as_ref(), &scene.facts));
        assert_eq!(is_left_over(&scene), Ok(expected), "{case:?}");
        scene.own_a_claim();
        assert_eq!(is_left_over(&scene), Ok(false), "{case:?}");
        scene.live = None;
        assert_eq!(is_left_over(&scene), Ok(true), "{case:?}");
    }
}
