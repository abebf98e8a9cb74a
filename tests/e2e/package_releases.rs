//! Packages on the real server.

use serde_json::{Value, json};

use crate::lab::{Lab, Ran, eventually};
use crate::objects::{config_map, deployment, gadget, gadget_crd, job, namespace, package};
use crate::proxy::{Fault, Proxy};

#[track_caller]
fn in_order(ran: &Ran, lines: &[&str]) {
    let done = ran.done();
    let positions: Vec<_> = lines.iter().map(|line| done.iter().position(|other| other == line)).collect();
    assert!(positions.is_sorted() && positions[0].is_some(), "{done:#?}");
}

#[test]
fn the_example_platform_goes_through_its_whole_life() {
    let lab = Lab::new();
    lab.copy("examples/platform", "platform").copy("examples/postgres", "postgres");
    let apply = |flags: &str| {
        lab.weft(&format!("apply r -f platform --set domain=a.test --set namespace=$NS-a --yes {flags}")).ok()
    };
    let uids = |home: &str| {
        lab.kubectl(&format!(
            "get deployments,services,configmaps,ingresses -n $NS-{home} -o jsonpath={{.items[*].metadata.uid}}"
        ))
        .out
    };

    let install = apply("--profile all").prints(&[
        "Component db/server",
        "platform 1.0.0 (profile all)",
        "replicas: 2",
        "set by platform/team-defaults",
    ]);
    in_order(&install, &["created StatefulSet/r-db", "created Deployment/r-search", "created ConfigMap/r-gateway"]);
    install.never_says(&["change-me"]);
    apply("--profile all").prints(&["up to date"]).never_says(&["Values:"]);
    lab.weft("status r --exit-code").ok().prints(&["Component search"]);

    let lite =
        apply("--profile lite").prints(&["search: true -> false", "backupschedules.backups.example.com retained"]);
    in_order(&lite, &["updated Deployment/r-gateway", "deleted Deployment/r-search", "deleted StatefulSet/r-db"]);
    assert!(!lab.exists("statefulsets,backupschedules -n $NS-a") && lab.exists("pvc -n $NS-a"));

    let before = uids("a");
    lab.run(
        "sed -i s/1.0.0/1.1.0/;s/nginx:1.29/nginx:1.30/ platform/package.yaml platform/gateway/gateway.yaml.j2",
        "",
    )
    .ok();
    apply("")
        .prints(&["image: nginx:1.30", "the same change in 5 objects", "version: \"1.1.0\""])
        .never_says(&["created"]);
    assert_eq!(uids("a"), before);

    apply("--set namespace=$NS-b");
    assert!(lab.exists("deployment/r-gateway -n $NS-b") && !lab.exists("deployments -n $NS-a"));
    lab.weft("rollback r 1 --yes").ok();
    assert!(!lab.exists("deployments -n $NS-b") && lab.exists("statefulset/r-db -n $NS-a"));
    let deletion = lab.weft("delete r --yes").ok();
    in_order(&deletion, &["deleted ConfigMap/r-gateway", "deleted Deployment/r-search", "deleted StatefulSet/r-db"]);
    // The retained CRD is now someone else's, and what needs it still comes back.
    apply("--profile all").prints(&["Left out:", "/r-nightly created"]);
}

#[test]
fn a_dependent_starts_only_when_what_it_needs_is_ready_and_others_do_not_wait() {
    let lab = Lab::new();
    let components = "components: [{name: web, path: web.yaml, dependsOn: [db]}, {name: db, path: db.yaml}, {name: apart, path: apart.yaml}]";
    package(&lab, "a", components);
    lab.file("a/web.yaml", config_map("web", ""))
        .file("a/apart.yaml", config_map("apart", ""))
        .file("a/db.yaml", job("db", "crashing", ""));
    lab.weft("apply r -f a --yes").fails(&["Job/"]);
    assert!(!lab.exists("configmap/web"));

    lab.file("a/db.yaml", deployment("db", "unpullable", "")).file("a/apart.yaml", config_map("apart", "k: new"));
    let apply = lab.start("weft apply r -f a --yes", "");
    eventually("the other component is written", || {
        lab.exists("deployment/db") && lab.exists("configmap/apart") && lab.get("configmap/apart")["data"]["k"] == "new"
    });
    assert!(!lab.exists("configmap/web"));
    lab.kubectl("set image deployment/db main=db:1");
    Ran::of(apply).ok();
    assert!(lab.exists("configmap/web"));
}

#[test]
fn what_one_component_needs_of_another_is_written_first() {
    let lab = Lab::new();
    lab.file("a/use.yaml", gadget("g, namespace: $NS-new", ""))
        .file("a/base.yaml", gadget_crd("") + &namespace("$NS-new"));
    package(&lab, "a", "components: [{name: use, path: use.yaml}, {name: base, path: base.yaml, dependsOn: [use]}]");
    lab.weft("apply r -f a --yes").fails(&["blocked", "starts only after"]);
    package(
        &lab,
        "a",
        "components: [{name: base, path: base.yaml}, {name: use, path: use.yaml, dependsOn: [base]}, {name: bad, path: bad.yaml, dependsOn: [use]}]",
    );
    lab.file("a/bad.yaml", deployment("bad, namespace: $NS-new", "app:1", "replicas: -1"));
    lab.weft("apply r -f a --yes").fails(&["spec.replicas"]).never_says(&["/g created"]);
    lab.weft("delete r --yes --delete-data").ok();
    package(&lab, "a", "components: [{name: use, path: use.yaml}, {name: base, path: base.yaml}]");
    lab.weft("apply r -f a --yes").ok();
}

#[test]
fn only_immutable_values_carry_over_unless_all_are_reused() {
    let lab = Lab::new();
    let version = |class: &str| {
        let parameters = format!(
            "class: {{type: string, default: {class}, immutable: true}}, size: {{type: string, default: small}}"
        );
        package(
            &lab,
            "a",
            &format!(
                "kubeVersion: '>=1.30'\nparameters: {{{parameters}, token: {{type: string, default: '', secret: true}}}}"
            ),
        );
    };
    lab.file("a/c.yaml.j2", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ release.name }}}\ndata: {class: {{ class }}, size: {{ size }}, token: {{ token }}}");
    let data = || lab.get("configmap/r")["data"].clone();
    let weft = |arguments: &str| lab.weft(arguments).never_says(&["canary"]);
    version("first");
    weft("apply r -f a --yes --set size=large --set token=canary-one").ok();
    weft("apply r -f a --yes --set class=other").fails(&["`class` is immutable", "\"first\""]);
    version("second");
    weft("plan r -f a --reuse-values --set token=canary-two --out plan.json")
        .ok()
        .warns(&["keeps its first value"])
        .prints(&[r#"token: "***" -> "***""#]);
    weft("apply --plan plan.json").ok();
    assert_eq!(data(), json!({"class": "first", "size": "large", "token": "canary-two"}));
    assert_eq!(
        weft("plan r -f a -o json").ok().json()["values"][0],
        json!({"name": "size", "old": "large", "new": "small"})
    );
    for command in ["apply r -f a --yes", "history r -o json", "rollback r --yes", "status r -o json"] {
        weft(command).ok();
    }
    weft("apply beside -f a --yes").ok();
    assert_eq!([data()["class"].clone(), lab.get("configmap/beside")["data"]["class"].clone()], ["first", "second"]);
    package(&lab, "a", "kubeVersion: '>=2'");
    weft("plan r -f a").fails(&["needs Kubernetes >=2"]);
}

#[test]
fn reused_values_gain_new_defaults_and_an_encoded_secret_stays_masked() {
    let lab = Lab::new();
    let version = |default: &str| {
        package(
            &lab,
            "a",
            &format!(
                "parameters: {{map: {{type: object, default: {default}}}, token: {{type: string, secret: true}}}}"
            ),
        )
    };
    let data = "data: {map: '{{ map }}', auth: {{ ('u:' ~ token) | b64encode }}, url: {{ token | replace('-', '%2D', count=1) | upper }}}";
    lab.file("a/c.yaml.j2", format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c}}\n{data}"));
    version("{a: 1, b: 1}");
    lab.weft("apply r -f a --yes --full --set map.b=null --set token=canary-one")
        .ok()
        .never_says(&["dTpjYW5hcnk", "CANARY"]);
    version("{a: 2, b: 2, c: 2}");
    lab.weft("apply r -f a --yes --reuse-values --set token=canary-two").ok().never_says(&["dTpjYW5hcnk", "CANARY"]);
    assert_eq!(lab.get("configmap/c")["data"]["map"], r#"{"a":1,"c":2}"#);
    assert_eq!(lab.get("configmap/c")["data"]["url"], "CANARY%2DTWO");
    lab.weft("rollback r --yes").ok().never_says(&["dTpjYW5hcnk", "CANARY"]);
}

#[test]
fn what_is_left_to_someone_else_is_retained_and_an_own_api_is_not() {
    let lab = Lab::new();
    package(
        &lab,
        "a",
        "components: [{name: api, path: api.yaml, unlessApi: $NS.test/v1/Gadget}, {name: app, path: app.yaml.j2, dependsOn: [api]}]",
    );
    let api = |value: &str| lab.file("a/api.yaml", gadget_crd("") + &config_map("operator", &format!("k: {value}")));
    lab.file("a/app.yaml.j2", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ release.name }}}}");
    let operator = || lab.get("configmap/operator")["data"]["k"].clone();
    api("one").weft("apply r -f a --yes").ok();
    api("two").weft("apply r -f a --yes").ok();
    assert_eq!(operator(), Value::from("two"));
    assert_eq!(
        api("three").weft("apply other -f a --yes").ok().warns(&["leaving out component `api`"]).done(),
        ["created ConfigMap/other"]
    );
    lab.weft("plan other -f a -o markdown").ok().prints(&["Left out: `api (the cluster has"]);
    assert_eq!(lab.weft("plan other -f a -o json").ok().json()["package"]["leftOut"][0]["component"], "api");
    lab.weft("apply r -f a --yes --skip api --delete-data").ok().prints(&["/operator retained"]);
    lab.weft("delete r --yes --delete-data").ok();
    assert_eq!(operator(), Value::from("two"));

    package(&lab, "a", "components: [{name: app, path: app.yaml.j2, unlessApi: down.test/v1/Thing}]");
    let proxy = Proxy::start(&lab);
    proxy.script(|request| if request.contains("down.test") { Fault::Status(403) } else { Fault::None });
    lab.weft("plan r -f a --kubeconfig proxied").fails(&["cannot tell whether the cluster has down.test/v1/Thing"]);
}
