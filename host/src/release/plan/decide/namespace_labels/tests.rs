use super::*;
use crate::release::plan::decide::fixture::{Case, Scene, check, decided, refusal};

const OWN: &str = "weft:prod/shop";

/// Someone else's Namespace, on which the manifest wants `team: new`.
fn foreign() -> Scene {
    let mut scene = Scene::of("Namespace", "prod");
    scene.disown();
    scene.manifest["metadata"]["labels"] = json!({"team": "new", marks::MANAGED_BY: "weft"});
    scene
}

fn labelled(scene: &mut Scene, value: &str, managers: &[&str]) {
    let entry = |manager: &&str| json!({"manager": manager, "fieldsV1": {"f:metadata": {"f:labels": {"f:team": {}}}}});
    scene.live()["metadata"]["labels"]["team"] = value.into();
    scene.live()["metadata"]["managedFields"] = managers.iter().map(entry).collect();
}

fn drop_label(scene: &mut Scene) {
    scene.manifest["metadata"].take_key("labels");
}

#[test]
fn a_label_is_never_taken_from_another_manager() {
    #[rustfmt::skip]
    let cases: &[Case] = &[
        ("unlabelled", |_| {}, r#"update, sends {"team":"new"}"#),
        ("its own, and right", |s| labelled(s, "new", &[OWN]), "unchanged"),
        ("its own, and old", |s| labelled(s, "old", &[OWN]), r#"update, sends {"team":"new"}"#),
        ("another's, and the same", |s| labelled(s, "new", &["kubectl"]), r#"unchanged, sends {"team":"new"}"#),
        ("another's, and different", |s| labelled(s, "old", &["kubectl"]), "unchanged"),
        ("shared, and different", |s| labelled(s, "old", &[OWN, "kubectl"]), "unchanged, sends {}"),
        ("its own, and dropped", |s| { labelled(s, "new", &[OWN]); drop_label(s) }, "update, sends {}"),
        ("shared, and dropped", |s| { labelled(s, "new", &[OWN, "kubectl"]); drop_label(s) }, "unchanged, sends {}"),
        ("not yet tried", |s| s.facts.dry_run_labels = None, "asks for a dry run of the labels"),
        ("forbidden", |s| s.facts.dry_run_labels = Some(Err(refusal(403, ""))), r#"blocked, sends {"team":"new"}"#),
        ("forbidden, and not in the input", |s| { s.facts.dry_run_labels = Some(Err(refusal(403, ""))); s.recipe.adds_namespace = true }, "unchanged"),
    ];
    let outcome = |scene: &mut Scene| {
        let (desired, live) = (scene.desired(), scene.live.as_ref().unwrap());
        let Labelling { change, labels, needs_write, .. } =
            decided(decide(scene.context(), &scene.id, Some(&desired.entry), live, &scene.facts))?;
        Ok(if needs_write {
            format!("{}, sends {}", change.action, Value::from(labels))
        } else {
            change.action.to_string()
        })
    };
    check(foreign, outcome, cases);
}
