//! `weft stack`

use serde_json::Value;

use crate::approval::answer;
use crate::charts::{KEPT_PASSWORD, chart};
use crate::lab::Lab;
use crate::objects::*;
use crate::proxy::Proxy;

fn stack<'a>(lab: &'a Lab, keys: &str) -> &'a Lab {
    lab.file("stack.yaml", format!("apiVersion: weft.dev/v1\nkind: Stack\n{keys}\n"))
}

fn digest(lab: &Lab) -> String {
    lab.weft("stack plan -o json").ok().json()["digest"].as_str().unwrap().into()
}

/// Each release of the summary, with the start of its result.
fn results(out: &str) -> Vec<String> {
    let rows = out.lines().skip_while(|line| !line.ends_with("RESULT")).skip(1);
    rows.map(|row| row.split_whitespace().take(3).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn a_release_may_use_the_namespace_and_the_kinds_that_a_needed_one_brings() {
    let lab = Lab::without_namespace();
    let checksum = config_map(
        "sum",
        "k: '{{ include (print .Template.BasePath \"/t0.yaml\") . | len }}', has: '{{ .Capabilities.APIVersions.Has \"$NS.test/v1\" }}' ",
    );
    chart(&lab, "app", "", &[KEPT_PASSWORD, &gadget("g", "size: 1"), &checksum]);
    lab.file("base.yaml", gadget_crd("size: {type: integer}")).file("side.yaml", config_map("side", ""));
    stack(
        &lab,
        "releases: [{name: app, from: app, needs: [base]}, {name: base, from: base.yaml, createNamespace: true}, {name: side, from: side.yaml, createNamespace: true}]",
    );
    lab.weft("stack check").ok().prints(&["0 errors"]).never_says(&["unchecked"]);
    lab.weft("stack plan --exit-code")
        .exits(1)
        .prints(&["unchecked until CustomResourceDefinition/", "3 of 3 releases to change"]);
    assert!(!lab.exists("namespace/$NS"));
    lab.weft(&format!("stack apply --status-grace 0s --expect {}", digest(&lab))).ok();
    assert_eq!(lab.get("configmap/sum")["data"]["has"], "true");
    lab.weft("stack apply").ok().prints(&["0 of 3 releases to change"]);
    lab.weft("stack plan --release side --exit-code").ok();

    lab.file("base.yaml", gadget_crd("size: {type: integer}, colour: {type: string}"));
    chart(&lab, "app", "", &[KEPT_PASSWORD, &gadget("g", "size: 1, colour: red"), &checksum]);
    lab.weft(&format!("stack apply --no-wait --expect {}", digest(&lab))).ok();
    assert_eq!(lab.get("gadgets.$NS.test/g")["spec"]["colour"], "red");

    let deleted = lab.weft("stack delete --yes").ok().out;
    assert!(
        deleted.find("app: Gadget/").unwrap() < deleted.find("base: CustomResourceDefinition/").unwrap(),
        "{deleted}"
    );
    lab.weft("stack delete").ok().prints(&["app      is not installed"]);
    lab.weft("stack status --exit-code").exits(1).prints(&["not installed"]);
}

#[test]
fn a_failure_stops_what_needs_it_and_later_targets_and_a_second_run_resumes() {
    let lab = Lab::new();
    lab.create(&namespace("$NS-late"));
    let elsewhere = ["db", "web", "free"].map(|name| format!("{name}: {{namespace: $NS-late}}")).join(", ");
    let releases =
        "[{name: db, from: db.yaml}, {name: web, from: web.yaml, needs: [db]}, {name: free, from: free.yaml}]";
    stack(&lab, &format!("targets: [{{name: one}}, {{name: two, releases: {{{elsewhere}}}}}]\nreleases: {releases}"));
    lab.file("db.yaml", job("db", "crashing", ""))
        .file("web.yaml", config_map("web", ""))
        .file("free.yaml", config_map("free", ""));
    let failed = lab.weft("stack apply --yes").fails(&[
        "1 done, 1 failed and 4 not started",
        "one/db: ",
        "run the same `weft stack apply` again",
    ]);
    assert_eq!(
        results(&failed.out)[..4],
        ["one/db FAILED", "one/web was not", "one/free is installed", "two/db was not"]
    );
    assert!(lab.config_maps() == ["free"] && !lab.exists("jobs,secrets -n $NS-late"));
    lab.file("db.yaml", job("mended", "app:1", ""));
    let resumed = lab.weft("stack apply --yes").ok();
    assert_eq!(
        results(&resumed.out)[..4],
        ["one/db is installed", "one/web is installed", "one/free is up", "two/db is installed"]
    );
    let status = lab.weft("stack status --exit-code -o json").ok().json();
    assert_eq!(
        status["releases"].as_array().unwrap().iter().map(|release| &release["revision"]).collect::<Vec<_>>(),
        [2, 1, 1, 1, 1, 1]
    );
    lab.patch("configmap/web", "metadata: {labels: {app.kubernetes.io/managed-by: me}}");
    lab.weft("stack status --exit-code").exits(1);
    lab.weft("stack status --exit-code --target two").ok();
}

#[test]
fn independent_releases_run_side_by_side() {
    let lab = Lab::new();
    // The first is not ready until the second has made its ServiceAccount.
    let waiting =
        deployment("web", "app:1", "").replace("spec: {containers", "spec: {serviceAccountName: late, containers");
    lab.file("a.yaml", waiting).file("b.yaml", object("ServiceAccount", "late", ""));
    stack(&lab, "releases: [{name: a, from: a.yaml}, {name: b, from: b.yaml}]")
        .weft("stack apply --yes --timeout 2m")
        .ok();
}

#[test]
fn a_wrong_cluster_a_blocked_plan_or_a_shared_object_stops_everything_before_any_write() {
    let lab = Lab::new();
    lab.create(&config_map("theirs", ""));
    lab.file("a.yaml", config_map("a", "")).file("theirs.yaml", config_map("theirs", ""));
    let (uid, a) = (lab.uid("namespace/kube-system"), "{name: a, from: a.yaml}");
    for (keys, phrase) in [
        (
            format!("targets: [{{name: one, clusterUid: {uid}}}, {{name: two, clusterUid: other}}]\nreleases: [{a}]"),
            "target `two` is for the cluster other",
        ),
        (format!("targets: [{{name: one}}, {{name: two, context: absent}}]\nreleases: [{a}]"), "target `two`"),
        (format!("targets: [{{name: one}}, {{name: two}}]\nreleases: [{a}]"), "lead to the same cluster"),
        (format!("releases: [{a}, {{name: b, from: a.yaml}}]"), "a is in both `a` and `b`"),
        (format!("releases: [{a}, {{name: b, from: theirs.yaml}}]"), "b: the plan is blocked"),
        (format!("releases: [{a}, {{name: b, from: absent.yaml}}]"), "b: cannot read absent.yaml"),
        (format!("releases: [{a}, {{name: b, form: a.yaml}}]"), "stack.yaml:3"),
    ] {
        stack(&lab, &keys).weft("stack apply --yes").fails(&[phrase]);
    }
    stack(&lab, &format!("releases: [{a}, {{name: b, from: a.yaml}}]"))
        .weft("stack check")
        .exits(1)
        .prints(&["is in both"]);
    let approved = digest(stack(&lab, &format!("releases: [{a}]")));
    lab.weft("stack apply").fails(&["no terminal"]);
    lab.weft("stack apply --release b --yes").fails(&["has no release `b`"]);
    lab.file("a.yaml", config_map("a", "k: v")).weft(&format!("stack apply --expect {approved}")).fails(&["stale"]);
    assert!(lab.config_maps() == ["theirs"] && !lab.exists("secrets"));
    assert!(answer(&lab, "weft stack apply", || (), "y").contains("exit 0"));
}

#[test]
fn a_plan_that_a_needed_release_changes_is_not_applied_unseen() {
    let lab = Lab::new();
    chart(
        &lab,
        "app",
        "",
        &[&config_map(
            "copy",
            r#"k: '{{ dig "data" "k" "none" (lookup "v1" "ConfigMap" .Release.Namespace "source") }}' "#,
        )],
    );
    stack(&lab, "releases: [{name: base, from: base.yaml}, {name: app, from: app, needs: [base]}]");
    lab.file("base.yaml", config_map("source", "k: first"));
    lab.weft(&format!("stack apply --expect {}", digest(&lab)))
        .fails(&["app: the plan is stale", "with the digest of a new plan"]);
    assert_eq!(lab.config_maps(), ["source"]);
    lab.file("base.yaml", config_map("source", "k: second"))
        .weft("stack apply --yes")
        .ok()
        .prints(&["app, planned again"]);
    assert_eq!(lab.get("configmap/copy")["data"]["k"], "second");
}

#[test]
fn two_releases_of_a_chart_with_crds_install_together_and_set_keeps_its_types() {
    let lab = Lab::new();
    let values = "k: '{{ .Values.a.n }} {{ kindOf .Values.s }} {{ .Values.s }} {{ .Values.l }}' ";
    chart(&lab, "c", "", &[&config_map("'{{ .Release.Name }}'", values), &gadget("'{{ .Release.Name }}'", "")]);
    lab.file("c/crds/gadget.yaml", gadget_crd(""));
    let release = |name| format!("{{name: {name}, from: c, set: {{a.n: 2000000, s: '1,b=2', l: [x]}}}}");
    stack(&lab, &format!("releases: [{}, {}]", release("one"), release("two"))).weft("stack render").ok();
    lab.weft(&format!("stack apply --no-wait --expect {}", digest(&lab))).ok();
    assert_eq!(lab.get("configmap/two")["data"]["k"], "2000000 string 1,b=2 [x]");
    lab.weft("stack plan --exit-code").ok().prints(&["0 of 2"]);
}

#[test]
fn a_large_or_refused_plan_still_has_its_json_and_fits_a_comment() {
    let lab = Lab::new();
    let rules = format!(
        "{{apiGroups: [''], resources: [pods], verbs: [get], resourceNames: [{}]}}",
        ["a-long-name-of-a-pod"; 300].join(",")
    );
    for number in 0..30 {
        lab.file(
            &format!("{number}.yaml"),
            (0..3).map(|copy| role(&format!("r{number}-{copy}"), &rules)).collect::<String>(),
        );
    }
    let releases: Vec<String> = (0..30).map(|number| format!("{{name: r{number}, from: {number}.yaml}}")).collect();
    let comment =
        stack(&lab, &format!("releases: [{}]", releases.join(", "))).weft("stack plan -o markdown --no-dry-run").ok();
    assert!(comment.prints(&["Left out to fit a comment", "r29: install"]).out.len() < 65_000);

    lab.pipeline("steps: [{plugin: rules, config: {rules: [{deny: not today}]}}]");
    let refused = stack(&lab, "releases: [{name: a, from: 0.yaml, plugins: [p]}, {name: b, from: 1.yaml}]")
        .weft("stack plan -o json")
        .exits(2)
        .json();
    let plans = &refused["plans"];
    assert_eq!([&refused["digest"], &plans[0]["digest"]], [&Value::Null; 2]);
    assert!(
        plans[0]["findings"][0]["message"] == "not today"
            && plans[1]["digest"].is_string()
            && plans[1]["target"] == "default"
    );
}

#[test]
fn a_targets_values_are_merged_over_the_releases_however_each_is_spelt() {
    let lab = Lab::offline();
    chart(&lab, "c", "", &[&config_map("c", "k: {{ .Values.m | toJson | quote }} ")]);
    package(&lab, "p", "parameters: {m: {type: object, default: {}}}\ncomponents: [{name: c, path: c.yaml.j2}]");
    lab.file("p/c.yaml.j2", config_map("c", "k: '{{ m | tojson }}' ")).file("v.yaml", "m: {file: 1}");
    let spellings = |value: &str| [format!("m: {{w: {value}}}"), format!("m.w: {value}")];
    for (source, old, new) in [("c", "5", "nine"), ("c", "five", "9"), ("p", "5", "'9'")] {
        for (own, targets) in spellings(old).iter().flat_map(|own| spellings(new).map(|targets| (own, targets))) {
            let own = own.replace("m: {", "m: {a.b/c: kept, ");
            let release = format!("{{name: r, from: {source}, values: [v.yaml], set: {{{own}}}}}");
            stack(
                &lab,
                &format!("releases: [{release}]\ntargets: [{{name: t, releases: {{r: {{set: {{{targets}}}}}}}}}]"),
            );
            let object = lab.render(&lab.weft("stack render").ok().out, "").remove(0);
            let mut expected = serde_json::json!({"file": 1, "w": new.parse::<u32>().map_or(new.trim_matches('\'').into(), Value::from)});
            if own.contains("kept") {
                expected["a.b/c"] = "kept".into();
            }
            let merged: Value = serde_json::from_str(object["data"]["k"].as_str().unwrap()).unwrap();
            assert_eq!(merged, expected, "{source}: {own}, and then {targets}");
        }
    }
}

#[test]
fn a_target_with_no_context_and_a_delete_of_what_is_needed_get_a_warning() {
    let lab = Lab::new();
    lab.file("a.yaml", config_map("a", "")).file("b.yaml", config_map("b", ""));
    let releases = "releases: [{name: a, from: a.yaml}, {name: b, from: b.yaml, needs: [a]}]";
    stack(&lab, &format!("{releases}\ntargets: [{{name: staging}}, {{name: prod}}]"));
    lab.weft("stack apply --target prod --yes").ok().warns(&["target `prod` has no `context`"]);
    stack(&lab, releases)
        .weft("stack delete --release a --yes")
        .ok()
        .warns(&["`b` needs this one"])
        .never_says(&["no `context`"]);
}

#[test]
fn a_plan_lists_a_kind_once_for_the_releases_of_a_namespace_and_is_what_an_apply_makes() {
    let lab = Lab::new();
    let proxy = Proxy::start(&lab);
    lab.file("a.yaml", config_maps(0..5, "x")).file("b.yaml", config_maps(5..10, "x"));
    stack(&lab, "releases: [{name: a, from: a.yaml}, {name: b, from: b.yaml}]").weft("stack apply --yes").ok();
    lab.weft("stack plan --exit-code --kubeconfig proxied").ok();
    let lists = proxy.take_requests().into_iter().filter(|request| request.contains("/configmaps?labelSelector"));
    assert_eq!(lists.count(), 1);

    let names = lab.config_maps();
    lab.kubectl(&format!("delete configmap {}", names[0]));
    lab.kubectl(&format!("label configmap {} applyset.kubernetes.io/part-of-", names[1]));
    lab.file("b.yaml", config_maps(5..16, "new"));
    lab.weft(&format!("stack apply --expect {}", digest(&lab))).ok();
    assert_eq!(lab.config_maps().len(), 16);
    lab.weft("stack plan --exit-code").ok();
}
