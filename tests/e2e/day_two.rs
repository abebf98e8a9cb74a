//! `weft get` and `weft diff`, who applied from which commit, and the Role for a plan.

use serde_json::Value;

use crate::charts::{KEPT_PASSWORD, chart};
use crate::lab::{Lab, eventually};
use crate::objects::*;

#[test]
fn get_and_diff_show_revisions_and_no_secret_value_unasked() {
    let lab = Lab::new();
    let input = |password: &str, image| {
        secret("s", &format!("k: {password}"))
            + &config_map("copy", &format!("k: {password}"))
            + &deployment("web", image, "")
    };
    lab.apply(&(input("canary-first", "app:1") + &config_map("gone", "")), "").ok();
    lab.apply(&input("canary-second", "app:2"), "").ok();
    lab.weft("get r").ok().prints(&["app:2", "***"]).never_says(&["canary", "gone"]);
    let first = lab.weft("get r 1 --show-secrets -o json").ok();
    assert_eq!(first.json()["items"][0]["stringData"]["k"], "canary-first");
    let difference = lab.weft("diff r 1 --exit-code").exits(1).never_says(&["canary"]);
    let headings: Vec<&str> = difference.out.lines().filter(|line| line.starts_with(['-', '~'])).collect();
    assert_eq!(
        headings[..2],
        [lab.fill("- delete ConfigMap/$NS/gone"), lab.fill("~ update Deployment/$NS/web (restarts its pods)")]
    );
    let back = lab.weft("diff r 2 1 -o json").ok().never_says(&["canary"]).json();
    assert_eq!(
        back["changes"].as_array().unwrap().iter().map(|change| &change["action"]).collect::<Vec<_>>(),
        ["update", "update", "update", "create"]
    );
    lab.weft("diff r 2 2 --exit-code").ok();
    lab.weft("get r 9").fails(&["has no revision 9", "weft history"]);
    lab.weft("get r --values").fails(&["has recorded no values"]);
}

#[test]
fn the_values_of_a_chart_and_of_a_package_come_back_with_their_secrets_masked() {
    let lab = Lab::new();
    chart(&lab, "c", "", &[&secret("s", "url: 'db://{{ .Values.login }}@host' ")]);
    lab.file("c/values.yaml", "dropped: default").file("v.yaml", "{login: canary-a, dropped: null, size: 3}");
    lab.weft("apply chart -f c --values v.yaml --set apiToken=canary-b --yes").ok();
    let mut values = lab.weft("get chart --values -o json").ok().json();
    assert!(values.as_object_mut().unwrap().remove("weft.dev/masked").is_some());
    assert_eq!(values, serde_json::json!({"apiToken": "***", "dropped": null, "login": "***", "size": 3}));
    lab.weft("get chart --values --show-secrets").ok().prints(&["canary-a", "canary-b"]);
    needing(&lab, "p", "parameters: {size: {type: integer, default: 1}, word: {type: string, secret: true}}", &[]);
    lab.weft("apply package -f p --set word=canary-c --yes").ok();
    lab.weft("get package --values").ok().prints(&["size: 1"]).never_says(&["canary"]);

    for (name, source) in [("chart", "c"), ("package", "p")] {
        let plan_from = |flag: &str| {
            lab.file("saved.yaml", lab.weft(&format!("get {name} --values {flag}")).ok().out);
            lab.weft(&format!("plan {name} -f {source} --values saved.yaml --exit-code"))
        };
        plan_from("").fails(&["saved.yaml has `***` in place", "--show-secrets"]);
        plan_from("--show-secrets").ok();
    }
    lab.file("v.yaml.gotmpl", "login: '{{ env \"LOGIN\" }}'")
        .weft("render -f c --values v.yaml.gotmpl")
        .fails(&["helmfile"]);
    chart(&lab, "numbered", "", &[&config_map("c, labels: {version: {{ 1 }} }", "")]);
    lab.weft("plan other -f numbered").fails(&["string"]).never_says(&["helmignore"]);
}

#[test]
fn history_has_the_user_and_the_commit() {
    let lab = Lab::new();
    let git = |arguments: &str| {
        lab.run(&format!("git -C repo -c user.name=test -c user.email=test@example.com {arguments}"), "").ok().out
    };
    lab.file("repo/deploy/c.yaml", config_map("c", "")).file("repo/notes.txt", "");
    git("init");
    git("add deploy");
    git("commit --no-gpg-sign -m first");
    let commit = git("rev-parse HEAD").trim().to_string();
    lab.weft("plan r -f repo/deploy --out saved").ok();
    lab.weft("apply --plan saved").ok();
    lab.file("repo/deploy/c.yaml", config_map("c", "k: v"))
        .weft("apply r -f repo/deploy --yes --as someone --as-group system:masters")
        .ok();
    lab.run_with(&[("GITHUB_SHA", "of-the-job")], "weft apply r -f - --yes", &config_map("c", "k: w")).ok();
    lab.weft("rollback r 1 --yes").ok();
    let history = lab.weft("history r -o json").ok().json();
    let column =
        |key: &str| history.as_array().unwrap().iter().map(|revision| revision[key].clone()).collect::<Vec<Value>>();
    assert_eq!(column("user"), ["admin", "someone", "admin", "admin"]);
    assert_eq!(column("commit"), [&commit, &format!("{commit}-dirty"), "of-the-job", &commit]);
    lab.weft("history r").ok().prints(&[&format!("someone  {commit:.12}-dirty")]);
}

#[test]
fn a_job_with_the_view_role_is_given_the_role_that_it_lacks_and_then_gets_the_same_digest() {
    let (lab, job) = (Lab::new(), "--as system:serviceaccount:$NS:job");
    let own = [role("reader", ""), deployment("web", "app:{{ .Values.tag }}", ""), secret("own", "k: v")].concat();
    chart(&lab, "c", "", &[KEPT_PASSWORD, &own]);
    lab.weft("apply r -f c --set tag=1 --yes").ok();
    lab.create(&(binding("view", "ClusterRole/view", "name: job") + &secret("unrelated", "")));
    let may = |request: &str| lab.run(&format!("kubectl auth can-i {request} {job}"), "").code == Some(0);
    eventually("the role is in force", || may("list deployments"));
    let plan = "plan r -f c --set tag=2 -o json";
    let refusal = lab.weft(&format!("{plan} {job}")).fails(&["forbidden", "--no-dry-run"]).err;
    let printed: String = refusal.split_once("all that it needs\n").unwrap().1.into();
    assert!(!printed.contains("deployments"), "{printed}");

    lab.create(&printed);
    lab.create(&binding("plan", "Role/weft-plan-r", "name: job"));
    eventually("the role is in force", || may("get secret/own"));
    let digest = |flags: &str| lab.weft(&format!("{plan} {flags}")).ok().json()["digest"].clone();
    assert_eq!(digest(&format!("{job} --no-dry-run")), digest(""));
    assert!(!may("get secret/unrelated") && !may("list secrets") && !may("patch deployments"));
}
