use serde_json::json;

use super::*;
use crate::release::plan::decide::fixture::{Scene, entry};
use crate::release::plan::options::Intent;

/// Each object is a kind, a name, a wave and the ConfigMaps that it depends on. Returns all that the plan says.
fn said(intent: Intent, objects: &[(&str, &str, &str, &str)]) -> String {
    let (mut whole, mut writes) = (Scene::of("ConfigMap", "unused"), Vec::new());
    for (kind, name, wave, needs) in objects {
        let mut scene = Scene::of(kind, name);
        let needs: Vec<String> =
            needs.split_whitespace().map(|name| format!("/namespaces/prod/ConfigMap/{name}")).collect();
        scene.manifest["metadata"]["annotations"] = json!({WAVE: wave, DEPENDS_ON: needs.join(", ")});
        scene.live = None;
        whole.set.entries.push(entry(&scene.manifest));
        writes.push(scene.write().unwrap());
    }
    whole.intent = intent;
    let Decided { warnings, refusal, .. } = decide(whole.context(), &mut writes);
    let notes =
        writes.iter().flat_map(|write| write.change.notes.iter().map(|note| format!("{}: {note}", write.id().name())));
    let lines: Vec<String> = notes.chain(warnings).chain(refusal.map(|error| error.message())).collect();
    lines.join("; ").replace("ConfigMap/prod/", "").replace(" (the input)", "").replace("\n   ", "")
}

#[test]
fn each_object_waits_for_the_wave_before_it_and_for_what_it_names() {
    const MAP: &str = "ConfigMap";
    #[rustfmt::skip]
    let cases: &[(&[_], &str)] = &[
        (&[(MAP, "a", "0", ""), (MAP, "b", "0", "")], ""),
        (&[(MAP, "a", "3", ""), (MAP, "b", "3", "")], ""),
        (&[(MAP, "a", " 10", ""), (MAP, "b", "-1", ""), (MAP, "c", "2", "")],
            "a: in sync wave 10, once wave 2 is ready; b: in sync wave -1; c: in sync wave 2, once wave -1 is ready"),
        (&[(MAP, "a", "0", "b c"), (MAP, "b", "0", "c"), (MAP, "c", "0", "")], "a: it waits for b, c; b: it waits for c"),
        (&[("Namespace", "n", "5", ""), (MAP, "a", "0", "")], "n: it is written before sync wave 5, as every CRD and Namespace is"),
        (&[(MAP, "a", "first", "")], "a: `argocd.argoproj.io/sync-wave` is `first`, which is no whole number, so it is in wave 0"),
        (&[(MAP, "a", "0", "x")], "a: `config.kubernetes.io/depends-on` names x, which is not in the release, so it is not waited for"),
        (&[(MAP, "a", "0", "a")], "the order has a cycle: a waits for a"),
        (&[(MAP, "a", "0", "b"), (MAP, "b", "0", "c"), (MAP, "c", "0", "b")], "the order has a cycle: b waits for c waits for b"),
        (&[(MAP, "a", "0", "b"), (MAP, "b", "1", "")], "the order has a cycle: a waits for b waits for sync wave 0 waits for a"),
    ];
    for (objects, expected) in cases {
        assert_eq!(said(Intent::Apply, objects), *expected);
    }
    assert_eq!(
        said(Intent::Rollback(1), &[(MAP, "a", "0", "a")]),
        "the order that the revision asks for is ignored: the order has a cycle: a waits for a"
    );
}
