//! What was approved is what is applied.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use crate::lab::Lab;
use crate::objects::{autoscaler, config_map, deployment, secret};
use crate::proxy::{Fault, Proxy, is_write};

fn digest(lab: &Lab, input: &str, flags: &str) -> String {
    lab.plan(input, &format!("-o json {flags}")).ok().json()["digest"].as_str().unwrap().into()
}

/// Runs a shell command on a terminal, does `meanwhile` at the question, answers, and returns the rest of the output.
pub fn answer(lab: &Lab, command: &str, meanwhile: impl FnOnce(), reply: &str) -> String {
    let mut shell = lab.command("sh -c");
    shell.arg(format!("{command}; echo exit $?")).env("TERM", "xterm").env("NO_COLOR", "1");
    let mut terminal = rexpect::session::spawn_command(shell, Some(120_000)).unwrap();
    terminal.exp_string("[y/N]").unwrap();
    meanwhile();
    terminal.send_line(reply).unwrap();
    terminal.exp_eof().unwrap()
}

#[test]
fn a_terminal_is_asked_and_without_one_nothing_is_written() {
    let lab = Lab::new();
    lab.file("in.yaml", config_map("c", "k: a") + &deployment("web", "app:1", ""));
    lab.weft("apply r -f in.yaml").fails(&["--yes"]).prints(&["create ConfigMap/"]);
    assert!(answer(&lab, "weft apply r -f in.yaml", || {}, "").contains("exit 2") && !lab.exists("secrets"));
    let piped = answer(&lab, "cat in.yaml | weft apply r -f -", || {}, "y");
    assert!(piped.contains("waiting for 1 object") && piped.contains("exit 0"), "{piped}");
    lab.weft("delete r").fails(&["--yes"]);

    lab.file("in.yaml", config_map("c", "k: b"));
    let meddle = || {
        lab.patch("configmap/c", "data: {k: hotfix}");
        std::thread::sleep(std::time::Duration::from_secs(1));
    };
    assert!(answer(&lab, "weft apply r -f in.yaml", meddle, "yes").contains("the plan is stale"));
    assert!(lab.get("configmap/c")["data"]["k"] == "hotfix" && lab.outcomes() == ["installed"]);
}

#[test]
fn a_digest_covers_what_is_written_and_what_is_deleted() {
    let lab = Lab::new();
    let input = |value: &str| config_map("c", &format!("k: {value}"));
    lab.apply(&(input("a") + &config_map("extra", "")), "").ok();
    let approved = digest(&lab, &input("b"), "");
    assert_eq!(digest(&lab, &input("b"), "--no-dry-run"), approved);
    let apply = |input: &str| lab.run(&format!("weft apply r -f - --expect {approved}"), input);
    apply(&input("c")).fails(&["stale"]).never_says(&["already"]);
    apply(&(input("b") + &config_map("extra", ""))).fails(&["stale"]);
    lab.patch("configmap/c", "data: {k: moved}");
    apply(&input("b")).fails(&["stale"]);
    lab.patch("configmap/c", "data: {k: a, unrelated: x}");
    apply(&input("b")).ok();
    assert_eq!(lab.config_maps(), ["c"]);
    apply(&input("b")).fails(&["stale", "already applied, as revision 2"]);
    assert_eq!(lab.outcomes(), ["installed", "upgraded"]);
}

#[test]
fn a_digest_tells_which_keys_of_a_secret_change_and_not_their_values() {
    let lab = Lab::new();
    lab.apply(&secret("s", "a: one, b: one"), "").ok();
    let of = |data| digest(&lab, &secret("s", data), "");
    assert_eq!(of("a: two, b: one"), of("a: three, b: one"));
    assert_ne!(of("a: two, b: one"), of("a: one, b: two"));
    let approved = of("a: two, b: one");
    lab.patch("secret/s", "stringData: {a: rotated}");
    assert_ne!(of("a: two, b: one"), approved);
    lab.file("in.yaml", secret("s", "a: two")).weft("plan r -f in.yaml --out in.yaml").fails(&["is an input"]);
    lab.weft("plan r -f in.yaml --out plan.json").ok();
    lab.patch("secret/s", "stringData: {a: rotated-again}");
    lab.weft("apply --plan plan.json").fails(&["stale", "Secret"]);
}

#[test]
fn a_saved_plan_survives_status_and_autoscaling_and_nothing_else() {
    let lab = Lab::new();
    let input =
        |image| deployment("web", image, "replicas: 2") + &autoscaler("v2", "web") + &secret("s", "k: from-the-plan");
    lab.pipeline("steps: [{plugin: labels, config: {labels: {team: a}}}]").apply(&input("app:1"), "--plugins p").ok();
    lab.plan(&input("app:2"), "--plugins p --out plan.json").ok();
    assert_eq!(std::fs::metadata(lab.path("plan.json")).unwrap().permissions().mode() & 0o777, 0o600);
    let saved = std::fs::read_to_string(lab.path("plan.json")).unwrap();

    for edited in [
        saved.replace("app:2", "evil:2"),
        saved.replace("from-the-plan", "other"),
        saved.replace(r#""deleteData": false"#, r#""deleteData": true"#),
    ] {
        lab.file("edited.json", edited).weft("apply r --plan edited.json").fails(&["edited"]);
    }
    lab.file("cut.json", &saved[..200]).weft("apply r --plan cut.json").fails(&["cut.json", "not a plan"]);
    lab.weft("apply other --plan plan.json").fails(&["release `r`"]);
    lab.weft("apply r -n default --plan plan.json").fails(&["namespace"]);
    let _proxy = Proxy::start(&lab);
    lab.weft("apply r --plan plan.json --kubeconfig proxied").fails(&["made for the cluster at"]);

    lab.kubectl("scale deployment/web --replicas 6");
    lab.weft("apply r --plan plan.json").ok();
    let web = lab.get("deployment/web");
    assert!(
        web["spec"]["replicas"] == 6
            && web["spec"].to_string().contains("app:2")
            && web["metadata"]["labels"]["team"] == "a"
    );
    lab.weft("apply --plan plan.json")
        .fails(&["stale", "already applied, as revision 2"])
        .never_says(&["changed since"]);
    assert_eq!(lab.apply(&input("app:2"), "--plugins p").ok().prints(&["up to date"]).done().len(), 3);
}

#[test]
fn a_field_that_moves_at_the_last_moment_is_not_overwritten_unless_nobody_looked() {
    let lab = Arc::new(Lab::new());
    lab.apply(&config_map("c", "k: a"), "").ok();
    let proxy = Proxy::start(&lab);
    let meddle_before_write = |name: &'static str, meddle: fn(&Lab)| {
        let mut meddler = Some(lab.clone());
        proxy.script(move |request| {
            meddler.take_if(|_| is_write(request) && request.contains(name)).iter().for_each(|lab| meddle(lab));
            Fault::None
        });
    };
    meddle_before_write("configmaps/c", |lab| lab.patch("configmap/c", "data: {k: hotfix}"));
    let approved = digest(&lab, &config_map("c", "k: b"), "--kubeconfig proxied");
    lab.apply(&config_map("c", "k: b"), &format!("--kubeconfig proxied --expect {approved}"))
        .fails(&["stale", "/data/k"]);
    assert_eq!(lab.get("configmap/c")["data"]["k"], "hotfix");

    meddle_before_write("configmaps/c", |lab| lab.patch("configmap/c", "data: {k: again}"));
    lab.apply(&config_map("c", "k: b"), "--kubeconfig proxied").ok();
    assert_eq!(lab.get("configmap/c")["data"]["k"], "b");

    meddle_before_write("configmaps/new", |lab| lab.create(&config_map("new", "k: theirs")));
    lab.apply(&config_map("new", "k: ours"), "--kubeconfig proxied").fails(&["--adopt"]);
    assert_eq!(lab.get("configmap/new")["data"]["k"], "theirs");
}
