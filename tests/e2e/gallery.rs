//! `weft plugin validate` on the plugins of tests/gallery: it fails every wrong one, and passes every right one.

use serde_json::Value;

use crate::lab::Lab;
use crate::objects::{config_map, namespace};
use crate::tier::probe;

/// Each with the check that it fails, and a part of the message.
const WRONG: [(&str, &str, &str); 23] = [
    ("kind-without-its-group", "kinds", "did you mean `Deployment.apps`?"),
    ("misspelt-kind", "kinds", "did you mean `Deployment.apps`?"),
    ("misspelt-field", "valid", "did you mean `nodeSelector`?"),
    ("field-at-the-wrong-level", "valid", "at /spec/tolerations: unknown field"),
    ("made-up-value", "valid", "`Nope` is not allowed"),
    ("megabytes", "valid", "`512MB` is not a quantity"),
    ("mount-without-volume", "valid", "no volume `certs`"),
    ("bad-container-name", "valid", "`Bad_Name` is not a valid name"),
    ("labels-miss-the-selector", "valid", "does not match the labels"),
    ("another-selector", "valid", "changes the selector"),
    ("removed-api", "valid", "use policy/v1"),
    ("number-as-text", "valid", "must be an integer"),
    ("limit-below-request", "valid", "greater than its limit"),
    ("second-unnamed-port", "valid", "each port needs a name"),
    ("expects-env-values", "copes", "a variable has a value"),
    ("expects-numbered-ports", "copes", "targetPort: http"),
    ("expects-a-live-status", "copes", "a live object has a status"),
    ("expects-labels", "copes", "everything has an app label"),
    ("expects-a-release", "copes", "there is a release"),
    ("expects-tcp-only", "copes", "the input (variation"),
    ("appends-every-time", "idempotent", "--verbose"),
    ("prefixes-every-time", "idempotent", "mirror.test/mirror.test/"),
    ("stamps-the-time", "deterministic", "deployed-at"),
];

fn lab_with_the_gallery() -> Lab {
    let lab = Lab::offline();
    lab.bytes("gallery/gallery.wasm", &probe("gallery"));
    lab
}

#[test]
fn every_wrong_plugin_fails_one_check_that_points_at_its_fault() {
    let lab = lab_with_the_gallery();
    let steps =
        WRONG.map(|(name, ..)| format!("{{plugin: ../gallery/gallery.wasm, name: {name}, config: {{wrong: {name}}}}}"));
    let report = lab
        .pipeline(&format!("steps: [{}]", steps.join(", ")))
        .weft("plugin validate p --failures f -o json")
        .exits(1)
        .json();
    for (name, check, phrase) in WRONG {
        let is_its_failure = |row: &&Value| row["subject"] == format!("p, step `{name}`") && row["passed"] == false;
        let failed: Vec<&Value> = report["checks"].as_array().unwrap().iter().filter(is_its_failure).collect();
        assert!(
            failed.len() == 1 && failed[0]["name"] == check && failed[0]["failure"].as_str().unwrap().contains(phrase),
            "{name}: {failed:#?}"
        );
    }
    lab.run("weft render -f - --plugins p", &config_map("c", ""))
        .ok()
        .warns(&["step `misspelt-kind`: there is no kind `Deploymnet.apps`"]);
}

#[test]
fn a_failure_is_saved_as_a_small_case_that_fails_in_the_same_way() {
    let lab = lab_with_the_gallery();
    lab.pipeline("steps: [{plugin: ../gallery/gallery.wasm, config: {wrong: expects-env-values}}]");
    lab.weft("plugin validate p --failures f")
        .exits(1)
        .prints(&["it is saved as a test case in f/gallery-", "name: TOKEN"])
        .never_says(&["initContainers", "MODE"]);
    lab.weft("plugin test f").exits(1).prints(&["a variable has a value"]);
}

#[test]
fn every_right_plugin_passes_and_an_unused_grant_is_noted() {
    let lab = lab_with_the_gallery();
    let right = [
        ("needs-a-live-namespace", "allow: {read: [Namespace]}\nnamespace: payments"),
        ("needs-a-release", "release: shop"),
        ("refuses-everything", ""),
        ("drops-objects", ""),
        ("renames", "allow: {rename: true}"),
        ("adds-a-budget", ""),
        ("adds-a-sidecar", ""),
        ("generates-a-password", "allow: {secrets: true}"),
        ("edits-a-custom-kind", ""),
        ("reads-secrets", "allow: {secrets: true}"),
        ("asks-for-too-much", ""),
    ];
    for (name, settings) in right {
        lab.file(&format!("gallery/tests/{name}/input.yaml"), config_map("c", ""));
        lab.file(&format!("gallery/tests/{name}/step.yaml"), format!("config: {{right: {name}}}\n{settings}"));
    }
    lab.file("gallery/tests/needs-a-live-namespace/live.yaml", namespace("payments, labels: {team: a}"));
    let ran = lab.weft("plugin validate gallery").ok().prints(&[&format!("{} passed", 7 * right.len())]);
    assert_eq!(
        ran.err.trim(),
        "note: gallery/gallery.wasm, as in asks-for-too-much: it was granted `write /data`, `add`, and no trial used that"
    );
}
