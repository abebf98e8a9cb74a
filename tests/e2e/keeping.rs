//! Fields that someone else manages: `keep`, a user's own live steps, and the lists of other managers' fields.

use std::collections::BTreeMap;

use serde_json::json;

use crate::lab::Lab;
use crate::objects::{config_map, dead_webhook, deployment, gadget, gadget_crd, job, object, secret, service};

const NONE: [&str; 0] = [];

/// A controller that applies without force, so that it fails on any field which Weft shares.
fn applies(lab: &Lab, manager: &str, input: &str) {
    lab.run(&format!("kubectl apply --server-side --field-manager {manager} -f -"), input).ok();
}

#[test]
fn a_filled_placeholder_stays_and_never_becomes_wefts() {
    let lab = Lab::new();
    let input = |note: &str| {
        let hook = dead_webhook("nothings").replace("clientConfig: {", "clientConfig: {caBundle: Cg==, ");
        object("Secret", "tls", "type: kubernetes.io/tls, data: {tls.crt: '', tls.key: ''}")
            + &secret("text", &format!("token: '', note: {note}"))
            + &hook.replace("timeoutSeconds: 1", &format!("timeoutSeconds: {}", note.len()))
    };
    lab.apply(&input("first"), "").ok();
    lab.patch("secret/tls --field-manager issuer", "stringData: {tls.crt: certificate, tls.key: private-key}");
    lab.patch("secret/text --field-manager issuer", "stringData: {token: issued-token}");
    let ca = r#"[{"op":"replace","path":"/webhooks/0/clientConfig/caBundle","value":"cGVt"}]"#;
    lab.kubectl(&format!("patch validatingwebhookconfiguration/$NS --type json -p {ca}"));
    assert_eq!(lab.actions(&input("first"), ""), NONE);
    lab.weft("status r --exit-code").ok();

    for (note, version) in [("second", 2), ("the-third", 3)] {
        let applied = lab.apply(&input(note), &format!("--release-version {version}")).ok();
        applied.prints(&["kept as it is live: /data/token"]).never_says(&["private-key", "issued-token"]);
    }
    lab.weft("rollback r 1 --yes").ok();
    assert_eq!(lab.get("secret/tls")["data"]["tls.key"], "cHJpdmF0ZS1rZXk=");
    assert_eq!(lab.get("validatingwebhookconfiguration/$NS")["webhooks"][0]["clientConfig"]["caBundle"], "cGVt");
    let managers = lab.get("secret/text")["metadata"]["managedFields"].clone();
    let wefts = managers.as_array().unwrap().iter().find(|entry| entry["manager"] == "weft").unwrap();
    assert_eq!(wefts["fieldsV1"]["f:data"], json!({"f:note": {}}));

    lab.pipeline("without: [keep]").apply(&input("first"), "--plugins p").ok();
    assert_eq!(lab.get("secret/text")["data"]["token"], "");
    lab.patch("secret/text --field-manager issuer", "stringData: {token: issued-token}");
    lab.weft("status r --exit-code").exits(1);
}

#[test]
fn a_value_that_the_manifest_blanks_is_blanked() {
    let lab = Lab::new();
    lab.run("kubectl apply -f -", &config_map("c", "adopted: a, own: b")).ok();
    lab.apply(&config_map("c", "adopted: '', own: b"), "--adopt").ok();
    lab.kubectl("label configmap/c other=manager");
    lab.apply(&config_map("c", "adopted: '', own: ''"), "").ok();
    assert_eq!(lab.get("configmap/c")["data"], json!({"adopted": "", "own": ""}));
}

#[test]
fn a_filled_placeholder_outlasts_weft_becoming_its_manager() {
    let lab = Lab::new();
    lab.create(
        &(gadget_crd("users: {type: array, items: {x-kubernetes-preserve-unknown-fields: true}}")
            + &secret("s", "k: made-by-hand")),
    );
    lab.kubectl("wait --for condition=Established crd/gadgets.$NS.test");
    let input = |users: &str| {
        let users: String = users.split(' ').map(|user| format!("{{user: {user}, pw: ''}}, ")).collect();
        gadget("g", &format!("users: [{users}]")) + &secret("s", "k: ''")
    };
    let passwords = || {
        lab.get("gadgets.$NS.test/g")["spec"]["users"]
            .as_array()
            .unwrap()
            .iter()
            .map(|user| user["pw"].clone())
            .collect::<Vec<_>>()
    };
    lab.apply(&input("a b"), "--adopt").ok();
    lab.patch(
        "gadgets.$NS.test/g --field-manager operator",
        "spec: {users: [{user: a, pw: of-a}, {user: b, pw: of-b}]}",
    );
    assert_eq!(lab.actions(&input("a b"), ""), NONE);
    for (users, expected) in [("c a b", ["", "of-a", "of-b"]), ("b c a", ["of-b", "", "of-a"])] {
        lab.apply(&input(users), "").ok().never_says(&["warning"]);
        assert_eq!(passwords(), expected);
        lab.weft("status r --exit-code").ok();
    }
    lab.apply(&input("d c a"), "").ok().warns(&["at /spec/users/0", "nothing of it is kept"]);
    assert_eq!(passwords(), ["", "", "of-a"]);
    assert_eq!(lab.get("secret/s")["data"]["k"], "bWFkZS1ieS1oYW5k");
}

#[test]
fn a_rollouts_hash_stays_in_a_selector_that_changes() {
    let lab = Lab::new();
    lab.apply(&service("s", "selector: {app: a}"), "").ok();
    lab.patch("service/s --field-manager rollouts", "spec: {selector: {rollouts-pod-template-hash: abc}}");
    assert_eq!(lab.actions(&service("s", "selector: {app: a}"), ""), NONE);
    for app in ["b", "c"] {
        lab.apply(&service("s", &format!("selector: {{app: {app}}}")), "").ok();
        assert_eq!(lab.get("service/s")["spec"]["selector"], json!({"app": app, "rollouts-pod-template-hash": "abc"}));
    }
    lab.patch("service/s", "spec: {selector: {stray: key}}");
    lab.weft("status r --exit-code").exits(1).prints(&["stray"]);
}

#[test]
fn listed_fields_and_managers_are_set_at_creation_and_then_left() {
    let lab = Lab::new();
    let fields =
        "fields: [{kinds: [Deployment.apps], paths: [pod-spec/containers/*/image]}, {names: [seed], paths: [/data/*]}]";
    lab.pipeline(&format!("steps: [{{plugin: keep, config: {{{fields}, managers: [tuner]}}}}]"));
    let input = |version: &str, more: &str| {
        deployment("web", &format!("app:{version}"), "")
            + &config_map("seed", &format!("k: v{version}, {more}"))
            + &config_map("tuned", &format!("size: v{version}, own: v{version}"))
    };
    lab.apply(&input("1", ""), "--plugins p").ok();
    lab.kubectl("set image deployment/web main=app:promoted");
    lab.patch("configmap/tuned --field-manager tuner", "data: {size: large}");
    lab.weft("status r").ok().prints(&["0 drifted"]);
    lab.apply(&input("2", "added: x"), "--plugins p").ok();
    let data = || [lab.get("configmap/seed")["data"].clone(), lab.get("configmap/tuned")["data"].clone()];
    assert_eq!(data(), [json!({"k": "v1", "added": "x"}), json!({"size": "large", "own": "v2"})]);
    lab.weft("rollback r --yes").ok();
    assert_eq!(data()[1], json!({"size": "large", "own": "v1"}));
    assert_eq!(lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"], "app:promoted");

    lab.pipeline("steps: []")
        .weft("rollback r 2 --plugins p")
        .warns(&["has the live step `keep`, and this plan does not"]);
    lab.pipeline(&format!("steps: [{{plugin: keep, config: {{{fields}, managers: [tuner]}}}}]"));

    let held = json!([{"manager": "tuner", "fields": ["/data/size"]}]);
    let status = lab.weft("status r -o json").ok().json();
    assert_eq!(
        status["objects"].as_array().unwrap().iter().find(|object| object["name"] == "tuned").unwrap()["otherManagers"],
        held
    );
    assert_eq!(lab.plan(&input("1", ""), "--plugins p -o json").json()["changes"][2]["otherManagers"], held);
    let listed = ["web: kubectl-set", "/spec/template/spec/containers/0/image"];
    lab.weft("status r --show-managers").ok().prints(&listed);
    for format in ["text", "markdown"] {
        lab.plan(&input("1", ""), &format!("--plugins p --show-managers -o {format}")).ok().prints(&listed);
    }
}

#[test]
fn a_controller_that_does_not_force_can_go_on_writing_a_kept_field() {
    let lab = Lab::new();
    lab.pipeline("steps: [{plugin: keep, config: {managers: [tuner]}}]");
    lab.apply(&config_map("c", "own: a"), "--plugins p").ok();
    applies(&lab, "tuner", &config_map("c", "size: small"));
    lab.apply(&config_map("c", "own: b, size: default"), "--plugins p").ok();
    applies(&lab, "tuner", &config_map("c", "size: large"));
    assert_eq!(lab.get("configmap/c")["data"], json!({"own": "b", "size": "large"}));
}

#[test]
fn after_any_edits_an_apply_changes_only_what_is_not_kept() {
    const KEYS: [&str; 4] = ["a", "b", "c", "d"];
    let (lab, mut rng) = (Lab::new(), fastrand::Rng::with_seed(1));
    lab.pipeline("steps: [{plugin: keep, config: {managers: [tuner]}}]");
    // Each key's value and manager.
    let mut model: BTreeMap<&str, (String, &str)> = BTreeMap::new();
    for round in 0..12 {
        let mut manifest = Vec::new();
        for key in KEYS {
            let wanted = rng.choice([None, Some(String::new()), Some(format!("v{round}"))]).unwrap();
            manifest.extend(wanted.iter().map(|value| format!("{key}: '{value}'")));
            match (model.get(key).map(|(_, manager)| *manager), wanted) {
                (Some("tuner"), _) | (Some("filler"), None) => {}
                (Some("filler"), Some(value)) if value.is_empty() => {}
                (_, Some(value)) => _ = model.insert(key, (value, "weft")),
                (_, None) => _ = model.remove(key),
            }
        }
        let input = config_map("c", &format!("fixed: x, {}", manifest.join(", ")));
        lab.apply(&input, "--plugins p").ok();
        let values = model.iter().map(|(key, (value, _))| (*key, value.as_str())).chain([("fixed", "x")]);
        assert_eq!(lab.get("configmap/c")["data"], values.collect::<serde_json::Value>(), "round {round}: {input}");
        assert_eq!(lab.actions(&input, "--plugins p"), NONE, "round {round}");

        let (key, manager) = (rng.choice(KEYS).unwrap(), rng.choice(["tuner", "filler", "filler"]).unwrap());
        lab.patch(&format!("configmap/c --field-manager {manager}"), &format!("data: {{{key}: edit{round}}}"));
        model.insert(key, (format!("edit{round}"), manager));
    }
}

#[test]
fn a_users_live_step_runs_for_a_recreate_a_rollback_and_a_status() {
    let lab = Lab::new();
    let operations = "[{set: [/metadata/labels/by, live]}, {keep: /metadata/annotations/note}]";
    lab.pipeline(&format!("steps: [{{plugin: probe, live: true, config: {{write: [/metadata], do: {operations}}}}}]"));
    let input = |image, note: &str| job(&format!("j, annotations: {{note: {note}}}"), image, "");
    let metadata = || {
        let metadata = lab.get("job/j")["metadata"].clone();
        [metadata["labels"]["by"].clone(), metadata["annotations"]["note"].clone()]
    };
    lab.apply(&input("app:1", "first"), "--plugins p").ok();
    lab.apply(&input("app:1", "second"), "--plugins p").ok();
    assert_eq!(metadata(), ["live", "first"]);
    lab.apply(&input("app:2", "third"), "--plugins p --recreate").ok();
    assert_eq!(metadata(), ["live", "third"]);

    lab.pipeline("steps: [{plugin: probe, config: {write: [''], do: [{keep: /spec}]}}]");
    lab.plan(&input("app:2", "third"), "--plugins p").fails(&["only a live step", "`live: true`"]);
    std::fs::remove_dir_all(lab.path("p")).unwrap();
    lab.kubectl("annotate job/j note=edited --overwrite");
    lab.weft("status r --exit-code").ok();
    lab.weft("rollback r 1 --yes --recreate").ok();
    assert_eq!(metadata(), ["live", "first"]);
}
