//! Sync waves, `depends-on` and Argo CD's hooks.

use crate::lab::{Lab, Ran, eventually, signal};
use crate::objects::{config_map, deployment, gadget, gadget_crd, job, package};

fn wave(name: &str, number: i32) -> String {
    format!("{name}, annotations: {{argocd.argoproj.io/sync-wave: '{number}'}}")
}

fn needing(name: &str, reference: &str) -> String {
    format!("{name}, annotations: {{config.kubernetes.io/depends-on: '{reference}'}}")
}

fn hook(name: &str, phase: &str, more: &str) -> String {
    format!("{name}, annotations: {{argocd.argoproj.io/hook: {phase}, {more}}}")
}

#[test]
fn a_wave_is_written_once_the_lower_ones_are_ready_and_deleted_before_them() {
    let lab = Lab::new();
    let input = |image: &str, value: &str| {
        config_map(&wave("late", 1), &format!("k: {value}"))
            + &deployment("web", image, "")
            + &gadget(&wave("early", -1), "")
            + &gadget_crd("").replace("name: gadgets.$NS.test", &format!("name: {}", wave("gadgets.$NS.test", 5)))
    };
    let install = lab.apply(&input("app:1", "a"), "").ok().prints(&["in sync wave 1, once wave 0 is ready"]);
    assert_eq!(install.done()[1..], ["created Gadget/early", "created Deployment/web", "created ConfigMap/late"]);
    lab.apply(&input("app:1", "a"), "").ok().never_says(&["sync wave"]);
    lab.apply(&input("unpullable", "b"), "--timeout 8s").fails(&["timed out waiting for", "Deployment/"]);
    assert_eq!(lab.get("configmap/late")["data"]["k"], "a");
    lab.apply(&input("unpullable", "b"), "--no-wait").ok();
    assert_eq!(lab.get("configmap/late")["data"]["k"], "b");
    assert_eq!(
        lab.weft("delete r --yes").ok().done()[..3],
        ["deleted ConfigMap/late", "deleted Deployment/web", "deleted Gadget/early"]
    );
}

#[test]
fn an_object_waits_for_what_it_depends_on_and_for_nothing_else() {
    let lab = Lab::new();
    let input = config_map(&needing("after", "batch/namespaces/$NS/Job/migrate, /namespaces/$NS/Secret/theirs"), "")
        + &job("migrate", "tool:1", "")
        + &deployment("stuck, annotations: {kapp.k14s.io/change-rule: x}", "unpullable", "");
    let apply = lab.start("weft apply r -f - --yes", &input);
    eventually("the ConfigMap is written", || lab.exists("configmap/after"));
    assert_eq!(lab.get("job/migrate")["status"]["succeeded"], 1);
    signal(apply.id(), "INT");
    Ran::of(apply)
        .fails(&["/theirs, which is not in the release", "does not honour `kapp.k14s.io/change-rule`"])
        .prints(&[&lab.fill("it waits for Job/$NS/migrate")]);
    assert_eq!(lab.weft("delete r --yes").ok().done()[0], "deleted ConfigMap/after");
}

#[test]
fn a_cycle_blocks_the_plan_and_is_shown() {
    let lab = Lab::new();
    let input = config_map(&needing("a", "/namespaces/$NS/ConfigMap/b"), "") + &config_map(&wave("b", 1), "");
    let cycle =
        "ConfigMap/$NS/a\n    waits for ConfigMap/$NS/b\n    waits for sync wave 0\n    waits for ConfigMap/$NS/a";
    let refusal = lab.apply(&input, "").exits(2).err;
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words(&refusal).contains(&words(&lab.fill(cycle))), "{refusal}");
    assert_eq!(lab.config_maps(), [""; 0]);
}

#[test]
fn waves_span_a_packages_components_unless_they_run_against_its_own_order() {
    let lab = Lab::new();
    lab.file("p/a.yaml", config_map(&wave("a2", 2), "") + &config_map("a0", ""))
        .file("p/b.yaml", config_map(&wave("b1", 1), ""));
    for (depends_on, order, warning) in
        [("", ["a0", "b1", "a2"], &[][..]), ("a", ["a0", "a2", "b1"], &["waves of its own"])]
    {
        package(
            &lab,
            "p",
            &format!("components: [{{name: a, path: a.yaml}}, {{name: b, path: b.yaml, dependsOn: [{depends_on}]}}]"),
        );
        let install = lab.weft("apply r -f p --yes").ok().warns(warning);
        assert_eq!(install.done(), order.map(|name| format!("created ConfigMap/{name}")));
        lab.weft("delete r --yes").ok();
    }
}

#[test]
fn argo_cds_hooks_run_in_their_phases() {
    let lab = Lab::new();
    let (succeeded, in_wave) =
        ("argocd.argoproj.io/hook-delete-policy: HookSucceeded", "argocd.argoproj.io/sync-wave: '1'");
    let input = |migration: &str, image: &str| {
        [
            job(&hook("notify", "SyncFail", ""), "tool:1", ""),
            job(&hook("smoke", "PostSync", succeeded), "tool:1", ""),
            deployment(&wave("web", 2), image, ""),
            job(&hook("seed", "Sync", &format!("{in_wave}, {succeeded}")), "tool:1", ""),
            config_map("c", ""),
            job(&hook("migrate-", "PreSync", ""), migration, "").replace("{name: migrate-", "{generateName: migrate-"),
            job(&hook("farewell", "PostDelete", ""), "tool:1", ""),
            job(&hook("both", "PostSync", "helm.sh/hook: test"), "tool:1", ""),
        ]
        .concat()
    };
    let done = |ran: &Ran| {
        let lines = ran.done().into_iter().map(|line| line.split('-').next().unwrap().to_string());
        lines.collect::<Vec<_>>().join(", ")
    };
    let install = lab.apply(&input("tool:1", "app:1"), "").ok().prints(&["it runs only if the apply fails"]);
    assert_eq!(
        done(&install),
        "created Job/migrate, created ConfigMap/c, created Job/seed, created Deployment/web, deleted Job/seed, \
         created Job/smoke, deleted Job/smoke"
    );
    lab.apply(&input("tool:1", "app:1"), "").ok().never_says(&["created"]);
    let failed = lab.apply(&input("crashing", "app:2"), "").fails(&["the hook Job/", "did not succeed"]);
    assert_eq!(done(&failed), "created Job/migrate, created Job/notify");
    assert_eq!(lab.get("deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"], "app:1");
    lab.weft("delete r --yes").ok().prints(&["/farewell created"]);
    assert_eq!(lab.kubectl("get jobs -o name").out, "");
}

#[test]
fn a_member_that_is_skipped_is_retained_and_a_plugin_needs_a_grant_to_skip_one() {
    let lab = Lab::new();
    let input = |metadata: &str, value: &str| config_map(metadata, &format!("k: {value}")) + &config_map("other", "");
    lab.apply(&input("c", "a"), "").ok();
    lab.apply(&input(&hook("c", "Skip", ""), "b"), "").ok().prints(&["retain ConfigMap/", "it is marked `Skip`"]);
    lab.weft("delete r --yes").ok();
    assert_eq!((lab.config_maps(), &lab.get("configmap/c")["data"]["k"]), (vec!["c".into()], &"a".into()));
    lab.pipeline("steps: [{plugin: annotations, config: {annotations: {argocd.argoproj.io/hook: Skip}}}]");
    lab.plan(&config_map("new", ""), "--plugins p").fails(&["argocd.argoproj.io/hook", "discard"]);
    lab.render(&config_map("new", ""), "--plugins p --unmanaged");
}

#[test]
fn a_member_that_becomes_a_hook_is_never_deleted_by_its_policy() {
    let lab = Lab::new();
    lab.apply(&(config_map("c", "") + &config_map("other", "")), "").ok();
    let (uid, metadata) =
        (lab.uid("configmap/c"), hook("c", "PreSync", "argocd.argoproj.io/hook-delete-policy: HookSucceeded"));
    // The second time, the live object has the annotations, as one has that an earlier Weft applied.
    for value in ["a", "b"] {
        let input = config_map(&metadata, "") + &config_map("other", &format!("k: {value}"));
        lab.apply(&input, "").ok().prints(&["it was a member before it became a hook"]).never_says(&["created"]);
        assert_eq!(lab.uid("configmap/c"), uid);
    }
}

#[test]
fn the_example_plugin_puts_a_job_before_its_deployment() {
    let lab = Lab::new();
    lab.copy("examples/order/jobs-first/jobs-first.wasm", "p/jobs-first.wasm");
    let input =
        deployment("web, labels: {app: web}", "app:1", "") + &job("migrate, labels: {app: web}", "crashing", "");
    lab.apply(&input, "--plugins p").fails(&["/migrate: failed"]).prints(&["it waits for Job/"]);
    assert!(!lab.exists("deployment/web"));
}
