//! What a plan shows, in each of its forms.

use serde_json::json;

use crate::lab::Lab;
use crate::objects::*;
use crate::proxy::Proxy;

#[test]
fn a_plan_says_who_set_each_field_and_who_loses_it() {
    let lab = Lab::new();
    lab.apply(&deployment("web", "app:1", "replicas: 1"), "").ok();
    lab.kubectl("set image deployment/web main=hotfix:1");
    lab.pipeline("steps: [{plugin: labels, config: {labels: {team: blue}}}]");
    let (input, proxy) = (deployment("web", "app:2", "replicas: 1"), Proxy::start(&lab));
    let text = lab.plan(&input, "--plugins p --kubeconfig proxied --exit-code").exits(1).out;
    let expected = "
~ update Deployment/$NS/web (restarts its pods)
    metadata:
      labels:
  +     team: blue  # set by labels
    spec:
      template:
        spec:
          containers:
          - name: main
  -         image: hotfix:1
  +         image: app:2  # taken from kubectl-set

Images:
  app:2
";
    assert!(
        text.starts_with("Context:   proxied\nServer:    http://127.0.0.1:") && text.contains("labels (1 changed)"),
        "{text}"
    );
    assert!(
        text.contains(&lab.fill(expected))
            && text.ends_with("Plan: 0 to create, 1 to update, 0 to delete, 0 unchanged\n"),
        "{text}"
    );
    assert_eq!(proxy.take_writes(), [""; 0]);

    let plan = lab.plan(&input, "--plugins p -o json").ok().json();
    let change = &plan["changes"][0];
    assert_eq!(
        ["action", "apiVersion", "kind", "namespace", "name"].map(|key| &change[key]),
        ["update", "apps/v1", "Deployment", &lab.ns, "web"]
    );
    assert_eq!(
        change["fields"][0],
        json!({"path": "/metadata/labels/team", "old": null, "new": "blue", "setBy": ["labels"], "takenFrom": []})
    );
    assert!(change["diff"].as_str().unwrap().contains("image: app:2") && plan["images"] == json!(["app:2"]));
}

#[test]
fn stating_a_default_is_no_change() {
    let lab = Lab::new();
    lab.apply(&deployment("web", "app:1", ""), "").ok();
    lab.plan(&deployment("web", "app:1", "revisionHistoryLimit: 10"), "--exit-code").ok();
}

#[test]
fn a_new_version_is_shown_once_and_a_text_is_compared_by_line() {
    let lab = Lab::new();
    let text = |middle: &str| config_map("text", &format!(r#"k: "1\n2\n3\n4\n{middle}\n6\n7\n8\n""#));
    lab.apply(&(config_maps(0..5, "v") + &text("old")), "--release-version 1").ok();
    let plan = lab.plan(&(config_maps(0..5, "v") + &text("new")), "--release-version 2").ok();
    assert_eq!(plan.out.matches("weft.dev/version: \"2\"").count(), 1, "{plan}");
    plan.prints(&["the same change in 6 objects", "4\n  -     old\n  +     new\n"]).never_says(&["c04", "  8\n"]);
}

#[test]
fn the_servers_warnings_are_shown() {
    let lab = Lab::new();
    lab.kubectl("label namespace/$NS pod-security.kubernetes.io/warn=restricted");
    lab.plan(&deployment("web", "app:1", ""), "").ok().prints(&["warning: would violate PodSecurity"]);
}

#[test]
fn markdown_fits_a_comment_with_deletions_first_and_text_as_text() {
    let lab = Lab::new();
    lab.apply(&config_map("zz-old", ""), "").ok();
    let hostile = config_map("a", r#"k: "```\n</details>\n\e[2J""#) + &role("'`x` <b>'", "");
    let plan = lab.plan(&(hostile + &config_maps(0..900, &"x".repeat(200))), "-o markdown --no-dry-run --full").ok();
    assert!(plan.out.chars().count() < 65_000 && plan.out.find("**delete**") < plan.out.find("**create**"));
    plan.prints(&["zz-old", "````diff\n", "/`x` <b> ``", "Left out to fit a comment", "approximate"])
        .never_says(&["\u{1b}"]);
}

#[test]
fn colours_are_for_terminals_and_only_wefts_own() {
    let lab = Lab::new();
    let input = config_map("c", r#"k: "\e[2J""#);
    lab.plan(&input, "--full").ok().prints(&["[2J"]).never_says(&["\u{1b}"]);
    lab.run_with(&[("CLICOLOR_FORCE", "1")], "weft plan r -f - --full", &input)
        .ok()
        .prints(&["\u{1b}[32m+"])
        .never_says(&["\u{1b}[2J"]);
}
