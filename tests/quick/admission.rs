//! What `weft admission` and `weft check` can say about a pipeline with no cluster.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::{deployment, gadget, gadget_crd};

fn install(lab: &Lab, steps: &str, flags: &str) -> (Vec<Value>, String) {
    let printed =
        lab.pipeline(&format!("steps: [{steps}]")).weft(&format!("admission manifests --plugins p {flags}")).ok();
    lab.run("weft check -f - --strict", &printed.out).ok();
    (lab.render(&printed.out, "--unmanaged"), printed.err)
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap()
}

/// Each as `group/resource`.
fn resources(rules: &Value) -> Vec<String> {
    let of_rule = |rule: &Value| {
        let names = rule["resources"].as_array().unwrap().iter();
        names
            .map(|name| format!("{}/{}", rule["apiGroups"][0].as_str().unwrap(), name.as_str().unwrap()))
            .collect::<Vec<_>>()
    };
    rules.as_array().unwrap().iter().flat_map(of_rule).collect()
}

fn sent(objects: &[Value], kind: &str) -> Vec<String> {
    resources(&of_kind(objects, &format!("{kind}WebhookConfiguration"))["webhooks"][0]["rules"])
}

#[test]
fn a_step_that_cannot_work_on_one_object_is_refused_with_the_reason() {
    let lab = Lab::offline();
    for (step, reason) in [
        ("{plugin: config-map, config: {name: a, data: {}}}", "adds objects"),
        ("{plugin: rules, config: {rules: [{kinds: [Pod], remove: true}]}}", "drops objects"),
        ("{plugin: move-namespace, config: {from: a, to: b}}", "renames objects"),
        ("{plugin: config-hash}", "needs the other objects"),
        (
            "{plugin: rules, config: {rules: [{when: size(inputs.Service) == 0, deny: none}]}}",
            "needs the other objects",
        ),
    ] {
        lab.pipeline(&format!("steps: [{step}]"));
        for command in ["run --listen 127.0.0.1:0", "manifests"] {
            lab.weft(&format!("admission {command} --plugins p"))
                .fails(&["p/pipeline.yaml:3", "cannot run at admission", reason])
                .prints_nothing();
        }
        lab.run("weft check -f - --plugins p --admission", &deployment("a", "a:1", "")).exits(1).prints(&[reason]);
    }
    for slip in [
        "select: {kinds: [Deployment]}, config: {rules: [{deny: never}]}",
        "config: {rules: [{kinds: [Deployment], deny: never}]}",
    ] {
        lab.pipeline(&format!("steps: [{{plugin: rules, {slip}}}]"));
        lab.weft("admission manifests --plugins p").fails(&["`Deployment.apps`"]);
    }
    lab.pipeline("steps: [{plugin: guard, config: {maxDeletions: 1}}]");
    lab.weft("admission manifests --plugins p")
        .fails(&["step `guard` reviews plans", "no step that runs at admission"]);
    lab.pipeline("steps: [{plugin: labels, allow: {read: [Service]}}]");
    lab.weft("admission run --plugins p --listen 127.0.0.1:0")
        .fails(&["a step reads live `Service` objects", "no kubeconfig"]);
    lab.file("kubeconfig", "{")
        .weft("admission run --plugins p --listen 127.0.0.1:0")
        .fails(&["kubeconfig"])
        .never_says(&["started"]);
}

#[test]
fn the_rules_and_the_rights_follow_from_the_steps() {
    let lab = Lab::offline();
    let steps = "{plugin: labels, select: {kinds: [Service, Gadget.$NS.test]}},
        {plugin: rules, final: true, allow: {read: [ConfigMap]}, config: {rules: [{at: pod-spec/hostPID, deny: never}]}}";
    let (objects, said) = install(&lab, steps, "--exclude-namespace cni");
    assert_eq!(sent(&objects, "Mutating"), ["/services", &lab.fill("$NS.test/*")]);
    assert!(said.contains("--crds"), "{said}");
    let checked = sent(&objects, "Validating");
    assert!(
        ["/pods", "/pods/ephemeralcontainers", "apps/deployments", "batch/cronjobs"]
            .iter()
            .all(|one| checked.contains(&one.to_string()))
    );
    assert_eq!(checked.len(), 12);
    assert_eq!(resources(&of_kind(&objects, "ClusterRole")["rules"])[2..], ["/configmaps"]);
    let policies = ["Mutating", "Validating"]
        .map(|kind| &of_kind(&objects, &format!("{kind}WebhookConfiguration"))["webhooks"][0]);
    assert_eq!(policies.map(|webhook| &webhook["failurePolicy"]), ["Ignore", "Fail"]);
    let left_out = json!(["cni", "kube-node-lease", "kube-public", "kube-system", "weft-system"]);
    assert!(policies.iter().all(|webhook| webhook["namespaceSelector"]["matchExpressions"][0]["values"] == left_out));
    assert_eq!(of_kind(&objects, "Deployment")["spec"]["replicas"], 2);

    let (objects, said) = install(lab.file("crd.yaml", gadget_crd("")), steps, "--crds crd.yaml");
    assert_eq!((sent(&objects, "Mutating").remove(1), said), (lab.fill("$NS.test/gadgets"), String::new()));
    let (objects, said) = install(&lab, "{plugin: labels}", "");
    assert_eq!(sent(&objects, "Validating"), ["/pods/ephemeralcontainers", "*/*"]);
    assert!(said.contains("step `labels` selects every kind"), "{said}");
}

#[test]
fn an_edit_to_the_pipeline_reaches_the_pods_that_run() {
    let lab = Lab::offline();
    let [first, second] = ["a", "b"]
        .map(|team| install(&lab, &format!("{{plugin: labels, config: {{labels: {{team: {team}}}}}}}"), "").0);
    assert_ne!(of_kind(&first, "ConfigMap"), of_kind(&second, "ConfigMap"));
    assert_eq!(of_kind(&first, "Deployment"), of_kind(&second, "Deployment"));
    assert_eq!(of_kind(&first, "ConfigMap")["immutable"], false);
}

#[test]
fn check_warns_of_a_default_that_the_server_would_have_filled_first() {
    let lab = Lab::offline();
    let input = deployment("a", "a:1", "")
        + &deployment("b", "b:1", "")
        + &gadget_crd("size: {type: integer, default: 1}")
        + &gadget("g", "");
    let check = |rule: &str, flags: &str| {
        lab.pipeline(&format!("steps: [{{plugin: rules, config: {{rules: [{rule}]}}}}]"));
        lab.run(&format!("weft check -f - -n shop --plugins p {flags}"), &input).ok()
    };
    let idle = "{at: pod-containers/*/imagePullPolicy, default: Always}";
    check(idle, "").prints(&["do nothing at admission", r#"set the field to "IfNotPresent""#, "1 warning"]);
    check("{at: /spec/size, kinds: [Gadget.$NS.test], default: 2}", "").prints(&["do nothing at admission"]);
    check(idle, "--no-admission --strict");
    for effective in
        ["{at: pod-containers/*/imagePullPolicy, set: Always}", "{at: pod-spec/priorityClassName, default: low}"]
    {
        check(effective, "--admission --strict");
    }
    let repeated = "{at: pod-containers/*/image, set: 'mirror.test/${self}'}";
    check(repeated, "--strict");
    check(repeated, "--admission").prints(&["would be edited twice", "1 warning"]);
}

#[test]
fn a_file_of_the_pipeline_is_shipped_up_to_what_a_config_map_holds() {
    let lab = Lab::offline();
    lab.pipeline("steps: [{plugin: labels, configFrom: {labels: labels.yaml}}]");
    let with_file_of = |bytes: usize| {
        let start = "team: shop\n#";
        lab.file("p/labels.yaml", format!("{start}{}", "x".repeat(bytes - start.len())));
        ["admission", "controller"].map(|server| lab.weft(&format!("{server} manifests --plugins p")))
    };
    for printed in with_file_of(1000 << 10) {
        lab.run("weft check -f - --strict", &printed.ok().out).ok();
    }
    for refused in with_file_of((1000 << 10) + 1) {
        refused.fails(&["labels.yaml is larger than the 1 MB", "weft plugin push"]).prints_nothing();
    }
}

#[test]
fn a_selection_that_no_request_can_match_is_pointed_out() {
    let (lab, rule) = (Lab::offline(), "plugin: rules, config: {rules: [{kinds: [ConfigMap], deny: never}]}");
    for keys in ["select: {namespaces: [plat*]}", "exclude: {names: [web-?]}"] {
        lab.pipeline(&format!("steps: [{{{rule}, {keys}}}]"));
        lab.run("weft render -f - --plugins p", &deployment("a", "a:1", "")).ok().warns(&["has no wildcards"]);
        lab.weft("admission manifests --plugins p").fails(&["p/pipeline.yaml:3", "has no wildcards"]).prints_nothing();
    }
    let step = format!("{{{rule}, select: {{namespaces: [shop, kube-system, legacy]}}}}");
    let (_, said) = install(&lab, &step, "--exclude-namespace legacy");
    let unsent =
        ["shop", "kube-system", "legacy"].map(|name| said.contains(&format!("`{name}`, and nothing there is sent")));
    assert_eq!(unsent, [false, true, true], "{said}");
}
