use super::*;
use crate::release::plan::decide::fixture::{Case, Scene, check};
use crate::release::plan::options::Intent;
use crate::release::store::record::Outcome::{Failed, Installed};

#[test]
fn the_record_and_the_intent_give_the_operation_and_its_hooks() {
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("no record", |_| {}, "install 1, hooks of install, writes"),
        ("adopting", |s| { s.disown(); s.options.adopt = true }, "install 1, hooks of upgrade, writes"),
        ("after a failed install", |s| _ = s.add_revision(Failed), "install 2, hooks of install, writes"),
        ("after a failed adoption", |s| s.add_revision(Failed).adopts = true, "install 2, hooks of upgrade, writes"),
        ("nothing new", |s| _ = s.add_revision(Installed), "upgrade 2, hooks of upgrade"),
        ("drifted", |s| { s.add_revision(Installed); s.live = None }, "upgrade 2, hooks of upgrade, writes"),
        ("other content", |s| s.add_revision(Installed).content.clear(), "upgrade 2, hooks of upgrade, writes"),
        ("a delete", |s| { s.add_revision(Installed); s.intent = Intent::Delete }, "delete 2, hooks of delete, writes"),
        ("resumed", |s| { s.add_revision(Failed); s.intent = Intent::Resume(Operation::Rollback(7)) },
            "rollback to 7 1, hooks of rollback to 7, writes"),
        ("repairing a failed one", |s| { s.add_revision(Failed); s.intent = Intent::Repair(Operation::Install) }, "install 1, hooks of install"),
    ];
    let outcome = |scene: &mut Scene| {
        let (writes, plan) = ([scene.write()?], scene.context());
        let writing = if needs_write(plan, "recorded", &writes, &[], &[]) { ", writes" } else { "" };
        Ok(format!("{} {}, hooks of {}{writing}", operation(plan), revision(plan), hook_operation(plan, &writes)))
    };
    check(|| Scene::of("ConfigMap", "a"), outcome, cases);
}

#[test]
fn a_foreign_namespace_is_only_labelled_and_a_repair_writes_only_what_was_written() {
    fn repair(scene: &mut Scene, outcome: crate::release::store::record::Outcome) {
        scene.add_revision(outcome);
        scene.intent = Intent::Repair(Operation::Install);
    }
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("its own", |_| {}, "ordinary"),
        ("missing", |s| s.live = None, "ordinary"),
        ("another's, even with adopt", |s| { s.disown(); s.options.adopt = true }, "foreign"),
        ("a hook", |s| s.make_hook("pre-install"), "hook"),
        ("another's, as a hook", |s| { s.disown(); s.make_hook("pre-install") }, ""),
        ("a hook, in a repair", |s| { s.make_hook("pre-install"); repair(s, Installed) }, ""),
        ("written by a failed revision", |s| repair(s, Failed), "ordinary"),
        ("held back by a failed revision", |s| { s.edit_manifest(); repair(s, Failed) }, ""),
    ];
    let role = |scene: &mut Scene| {
        let Roles { ordinary, hooks, foreign_namespaces } = roles(scene.context(), vec![scene.desired()]);
        Ok("ordinary".repeat(ordinary.len())
            + &"hook".repeat(hooks.len())
            + &"foreign".repeat(foreign_namespaces.len()))
    };
    check(|| Scene::of("Namespace", "other"), role, cases);
}

#[test]
fn a_hook_with_an_ordinary_namesake_only_creates_it_early_and_is_never_deleted() {
    let mut hook = Scene::of("ConfigMap", "a");
    hook.make_hook("pre-install,post-install");
    hook.manifest["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = "hook-succeeded".into();
    let running = |writes: &[Write]| {
        let hooks = hooks_of(Operation::Install, vec![hook.desired()], writes).unwrap();
        hooks.into_iter().map(|(_, hook)| (hook.events.join(","), hook.delete_on_success)).collect::<Vec<_>>()
    };
    let mut ordinary = Scene::of("ConfigMap", "a");
    assert_eq!(running(&[]), [("pre-install,post-install".into(), true)]);
    assert_eq!(running(&[ordinary.write().unwrap()]), []);
    ordinary.live = None;
    assert_eq!(running(&[ordinary.write().unwrap()]), [("pre-install".into(), false)]);
}
