use super::*;
use crate::release::plan::decide::fixture::{Case, Scene, check};

/// Plans the scene that `planned` makes, and then judges that write against the scene as a case has changed it.
fn check_changes(planned: fn() -> Scene, approval: fn(Approval<'_>) -> Approval<'_>, cases: &[Case]) {
    let outcome = |now: &mut Scene| {
        let approval = approval(Approval { release: &now.release, unattended: false, creates_namespace: false });
        let problem = check_write(&planned().write()?, &now.desired(), approval).err().map(|error| error.message());
        Ok(problem
            .unwrap_or_default()
            .replace("the plan is stale: ConfigMap/prod/a ", "")
            .replace(" since it was planned", ""))
    };
    check(updating, outcome, cases);
}

fn updating() -> Scene {
    let mut scene = Scene::of("ConfigMap", "a");
    scene.edit_manifest();
    scene
}

fn creating() -> Scene {
    Scene { live: None, ..updating() }
}

#[test]
fn an_update_takes_only_the_fields_that_were_approved() {
    #[rustfmt::skip]
    let always: &[Case] = &[
        ("a field that it does not write", |s| s.live()["status"] = "new".into(), ""),
        ("deleted", |s| s.live = None, "has been deleted"),
        ("replaced", |s| s.live()["metadata"]["uid"] = "new".into(), "has been replaced"),
        ("adopted", |s| s.live()["metadata"]["labels"][marks::PART_OF] = "other".into(), "has changed hands"),
        ("a step objects", |s| s.live_steps = |entry| entry.recreate = Some(Default::default()), "now needs to be recreated"),
    ];
    check_changes(updating, |approval| approval, always);
    check_changes(updating, |approval| Approval { unattended: true, ..approval }, always);
    let edit = |scene: &mut Scene| scene.live()["spec"]["size"] = 9.into();
    check_changes(updating, |approval| approval, &[("reviewed", edit, "has been changed at /spec/size")]);
    check_changes(updating, |approval| Approval { unattended: true, ..approval }, &[("unattended", edit, "")]);
}

#[test]
fn a_create_takes_only_what_this_apply_brought_about() {
    let taken = "has been created by someone else";
    let in_another_release = |scene: &mut Scene| scene.live()["metadata"]["labels"][marks::PART_OF] = "other".into();
    let cases: &[Case] = &[("its own lost write", |_| {}, ""), ("someone's", Scene::disown, taken)];
    check_changes(creating, |approval| Approval { unattended: true, ..approval }, cases);
    let cases: &[Case] = &[("Kubernetes' own", Scene::disown, ""), ("another release's", in_another_release, taken)];
    check_changes(creating, |approval| Approval { creates_namespace: true, ..approval }, cases);
}

#[test]
fn a_deletion_goes_on_only_while_the_object_is_the_same_and_the_releases() {
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("edited", |s| s.live()["spec"]["size"] = 9.into(), "DeleteAgain"),
        ("replaced", |s| s.live()["metadata"]["uid"] = "new".into(), "Gone"),
        ("let go", Scene::disown, r#"Spare("it has changed hands")"#),
        ("marked", Scene::mark_to_keep, r#"Spare("`helm.sh/resource-policy` now says to keep it")"#),
        ("terminating", |s| s.live()["metadata"]["deletionTimestamp"] = "now".into(), "Going"),
    ];
    check(updating, |now| Ok(format!("{:?}", check_deletion(updating().live(), now.live()))), cases);
}

#[test]
fn a_hook_replaces_only_an_object_of_the_release() {
    let (planned, mut now) = (creating().write().unwrap(), updating());
    assert!(is_earlier_hook_run(&planned, &now.live().clone(), &now.release));
    now.disown();
    assert!(!is_earlier_hook_run(&planned, &now.live().clone(), &now.release));
}
