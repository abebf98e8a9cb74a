use serde_json::json;

use super::*;
use crate::manifest::{FieldChange, FieldPath, Segment};
use crate::plugin::{Edit, Entry};
use crate::release::plan::crd::CRD;
use crate::release::plan::decide::fixture::{Case, Scene, check, invalid, object, refusal};
use crate::release::plan::options::Intent;

/// The action that is shown, what is sent, and the reason.
fn outcome(scene: &mut Scene) -> Result<String, &'static str> {
    let write = scene.write()?;
    let sent = match (&write.dry_run, write.options) {
        _ if write.change.action == Action::Blocked => "",
        (DryRun::Refused(_), _) => ", refused",
        (DryRun::Impossible, _) => ", unchecked",
        (_, None) => ", not sent",
        (_, Some(WriteOptions { adopt: true, .. })) => ", adopting",
        _ => "",
    };
    let reason = write.change.reason().map(|reason| format!(": {reason}")).unwrap_or_default();
    Ok(format!("{}{sent}{reason}", write.change.action))
}

fn service() -> Scene {
    Scene::of("Service", "web")
}

#[test]
fn only_what_differs_is_written() {
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("as recorded", |_| {}, "unchanged, not sent"),
        ("as recorded, and the server would refuse", |s| s.facts.dry_run_write = Some(Err(refusal(403, ""))), "unchanged, not sent"),
        ("edited", Scene::edit_manifest, "update"),
        ("drifted", |s| s.live()["spec"]["size"] = 3.into(), "update"),
        ("written by a run that was killed", |s| s.member().pending = true, "unchanged"),
        ("missing", |s| s.live = None, "create"),
        ("completed and cleaned up", |s| { s.live = None; s.member().completed = true }, "unchanged, not sent"),
        ("completed, then edited", |s| { s.live = None; s.member().completed = true; s.edit_manifest() }, "create"),
        ("in a new namespace", |s| { s.live = None; s.missing.namespaces.insert("prod".into()); }, "create, unchecked"),
        ("refused", |s| { s.edit_manifest(); s.facts.dry_run_write = Some(Err(refusal(403, ""))) }, "update, refused"),
    ];
    check(service, outcome, cases);
}

#[test]
fn nothing_is_adopted_unasked() {
    let help = "pass `--adopt` to take it over";
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("nobody's", Scene::disown, &format!("blocked: it exists, and belongs to someone else; {help}")),
        ("a copy with the label", |s| s.live()["metadata"]["uid"] = "copy".into(),
            &format!("blocked: it exists, and belongs to no release, although it bears this one's label; {help}")),
        ("recreate is not adopt", |s| { s.disown(); s.options.recreate = true; s.options.delete_data = true },
            &format!("blocked: it exists, and belongs to someone else; {help}")),
        ("a hook", |s| { s.disown(); s.make_hook("pre-install") }, &format!("blocked: it exists, and belongs to someone else; {help}")),
        ("asked for", |s| { s.disown(); s.options.adopt = true }, "update, adopting"),
        ("asked for, but its own", |s| { s.edit_manifest(); s.options.adopt = true }, "update"),
    ];
    check(service, outcome, cases);
}

fn recreating(kind: &str) -> Scene {
    let mut scene = Scene::of(kind, "web");
    scene.edit_immutable_field();
    scene.options.recreate = true;
    scene
}

#[test]
fn a_recreate_needs_every_permission_and_every_check() {
    let (why, purpose) = ("spec.size: field is immutable", "to delete it and create it again");
    let recreate = format!("recreate: {why}");
    fn from_webhook(problem: &str) -> crate::error::ApiError {
        crate::error::ApiError {
            message: r#"admission webhook "w" denied the request"#.into(),
            ..invalid("spec.size", problem)
        }
    }
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("allowed", |_| {}, &recreate),
        ("not allowed", |s| s.options.recreate = false, &format!("blocked: {why}; pass `--recreate` {purpose}")),
        ("invalid as a new object too", |s| s.facts.dry_run_create = Some(Err(refusal(422, ""))), "update, refused"),
        ("refused, but not as invalid", |s| s.facts.dry_run_write = Some(Err(refusal(400, ""))), "update, refused"),
        ("denied by a policy", |s| s.facts.dry_run_write = Some(Err(refusal(422, "ValidatingAdmissionPolicy 'p' denied request"))), "update, refused"),
        ("denied by a webhook", |s| s.facts.dry_run_write = Some(Err(from_webhook("not on Fridays"))), "update, refused"),
        ("immutable, says a webhook", |s| s.facts.dry_run_write = Some(Err(from_webhook("field is immutable"))), &recreate),
        ("a patch is denied", |s| s.patch_refusal = Some(refusal(403, "")), "update, refused"),
        ("not yet tried as a new object", |s| s.facts.dry_run_create = None, "asks for a dry run of a create"),
        ("delete not yet tried", |s| s.facts.dry_run_delete = None, "asks for a dry run of the delete"),
        ("delete refused", |s| s.facts.dry_run_delete = Some(Err(refusal(403, ""))), &format!("recreate, refused: {why}")),
        ("claims not yet read", |s| s.facts.claim_owners = None, "asks what owns claims"),
        ("owns a claim", Scene::own_a_claim,
            &format!("blocked: {why}; pass `--recreate --delete-data` {purpose}; the claim prod/data is deleted with it")),
        ("owns a claim, allowed", |s| { s.own_a_claim(); s.options.delete_data = true }, &recreate),
        ("marked to keep", |s| { s.mark_to_keep(); s.options.delete_data = true },
            &format!("blocked: {why}; it would have to be recreated, but `helm.sh/resource-policy` says to keep it")),
        ("a step asks", |s| s.live_steps = |entry| entry.recreate = Some(("services".into(), "its IP".into())), "recreate: its IP"),
    ];
    check(|| recreating("Service"), outcome, cases);
    check(|| recreating("Namespace"), outcome, &[("a Namespace", |s| s.options.delete_data = true, "update, refused")]);
}

#[test]
fn a_hook_is_recreated_unless_it_holds_data() {
    let hook = || {
        let mut scene = Scene::of("Job.batch", "migrate");
        scene.make_hook("pre-upgrade");
        scene
    };
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("ran before", |_| {}, "recreate: the hook runs again"),
        ("ran, and was cleaned up", |s| { s.live = None; s.member().completed = true }, "create"),
        ("marked to keep", Scene::mark_to_keep, "recreate: the hook runs again"),
        ("owns a claim", |s| { s.own_a_claim(); s.options.delete_data = true }, "update"),
    ];
    check(hook, outcome, cases);
}

#[test]
fn a_crd_never_loses_data_unasked() {
    fn drop_a_version(scene: &mut Scene) {
        scene.live()["spec"]["versions"] = json!([{"name": "v1beta1"}]);
        scene.manifest["spec"]["versions"] = json!([{"name": "v1"}]);
    }
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("in a rollback", |s| { s.edit_manifest(); s.intent = Intent::Rollback(1) }, "unchanged, not sent"),
        ("drops what nothing uses", drop_a_version, "update"),
        ("not yet counted", |s| { drop_a_version(s); s.facts.custom_resource_count = None }, "asks how many objects it has"),
        ("drops what objects use", |s| { drop_a_version(s); s.facts.custom_resource_count = Some(2) },
            "blocked: it drops version v1beta1, which its 2 objects would lose; pass `--delete-data` to allow that"),
        ("allowed to", |s| { drop_a_version(s); s.facts.custom_resource_count = Some(2); s.options.delete_data = true }, "update"),
        ("recreated with someone's object", |s| {
            s.edit_immutable_field();
            (s.options.recreate, s.options.delete_data) = (true, true);
            s.hold(object("Widget.test", "theirs"));
        }, "blocked: spec.size: field is immutable; it would have to be recreated, but it still holds Widget/prod/theirs"),
    ];
    check(|| Scene::of(CRD, "widgets.test"), outcome, cases);
}

#[test]
fn a_recreate_warns_of_all_that_the_live_steps_kept() {
    fn keep(entry: &mut Entry, step: &str, field: &str, value: Value) {
        entry.object.value["spec"][field] = value.clone();
        let path = FieldPath(["spec", field].map(|key| Segment::Key(key.into())).into());
        entry.edits.push(Edit { step: step.into(), change: FieldChange { path, old: None, new: Some(value) } });
    }
    let mut scene = recreating("Service");
    scene.live_steps = |entry| {
        keep(entry, "services", "clusterIP", json!("10.0.0.1"));
        keep(entry, "services", "healthCheckNodePort", json!(30000));
        keep(entry, "hpa", "replicas", json!(7));
    };
    let expected = [
        "it starts again from its manifest's replicas, and not from its autoscaler's 7",
        "it starts again without the live values that step `services` keeps: /spec/clusterIP, /spec/healthCheckNodePort",
    ];
    assert_eq!(scene.write().unwrap().change.warnings, expected);
}
