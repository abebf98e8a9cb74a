//! The `rules` plugin through the binary: its errors, its grants, and the examples of its two pages.

use std::fs;

use serde_json::json;

use crate::lab::{Lab, Ran, repository, start};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: 'app:latest'}]
      volumes: [{name: a, hostPath: {path: /a}}, {name: b, hostPath: {path: /b}}, {name: c, emptyDir: {}}]
";
const SECRET: &str = "
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: shop}
stringData: {password: hunter2-canary}
";

/// A lab whose pipeline is one `rules` step, with these further keys.
fn step(rules: &str, keys: &str) -> Lab {
    let lab = Lab::offline();
    lab.pipeline(&format!("steps:\n- {{plugin: rules, config: {{rules: [{rules}]}}, {keys}}}"));
    lab
}

fn render(lab: &Lab, input: &str, flags: &str) -> Ran {
    lab.run(&format!("weft render -f - --plugins p --unmanaged {flags}"), input)
}

/// The fenced blocks of a page that are in this language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository(page)).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    let found: Vec<String> =
        fenced.filter_map(|block| block.strip_prefix(&format!("{language}\n")).map(Into::into)).collect();
    assert!(!found.is_empty(), "{page} has no {language} block");
    found
}

#[test]
fn a_wrong_expression_is_reported_before_any_step_runs() {
    let lab = Lab::offline();
    lab.pipeline(
        "steps:
- {plugin: rules, name: early, config: {rules: [{warn: this step ran}]}}
- {plugin: rules, name: late, config: {rules: [{warn: a}, {name: typo, when: 'true && slef.a', deny: b}]}}",
    );
    render(&lab, WEB, "")
        .fails(&["pipeline.yaml:5", "step `late`", "rules[1] (typo): `when`, column 9: unknown variable `slef`"])
        .never_says(&["warning"])
        .prints_nothing();
    render(&step("{at: /a, sett: 1}", ""), WEB, "").fails(&["config/rules/0/sett", "did you mean `set`?"]);
}

#[test]
fn an_expression_that_fails_names_each_object_once() {
    let lab = step("{name: few, when: object.spec.replcas < 2, warn: few}, {deny: a later rule ran}", "");
    render(&lab, &format!("{WEB}---{SECRET}"), "")
        .fails(&["Deployment/shop/web", "rules[0] (few): `when` fails", "no such key: replcas", "Secret/shop/db"])
        .never_says(&["a later rule ran"])
        .prints_nothing();
}

#[test]
fn explain_shows_each_edit_under_the_steps_name() {
    let rules = "
        {at: pod-spec/containers/*, when: '!has(self.resources)', default: {resources: {requests: {memory: 128Mi}}}},
        {at: pod-spec/volumes/*, when: has(self.hostPath), remove: true},
        {at: pod-spec/containers/*/image, when: \"!self.startsWith('mirror.')\", set: 'mirror.test/${self}'},
        {at: /spec/replicas, set: 2}";
    let lab = step(rules, "name: house");
    render(&lab, WEB, "--explain")
        .ok()
        .prints(&[
            "[house] /spec/template/spec/containers/0/image: \"app:latest\" -> \"mirror.test/app:latest\"",
            "128Mi",
        ])
        .never_says(&["replicas"]);
    let volumes = &lab.render(WEB, "--plugins p")[0]["spec"]["template"]["spec"]["volumes"];
    assert_eq!(*volumes, json!([{"name": "c", "emptyDir": {}}]));
}

#[test]
fn the_step_gets_only_the_grants_that_its_rules_need() {
    let rules = "{at: /spec/replicas, set: 3}, {at: /metadata, warn: seen}";
    render(&step(rules, "allow: {write: [/spec/replicas]}"), WEB, "").ok().prints(&["replicas: 3"]);
    render(&step(rules, "allow: {write: [/metadata]}"), WEB, "").fails(&["needs more than", "- /spec/replicas"]);
    render(&step("{remove: true}", "allow: {discard: false}"), WEB, "").fails(&["discard: true"]);
    let lookup = "{lookup: {home: {kind: Namespace, name: shop}}, warn: '${home}'}";
    render(&step(lookup, "allow: {read: []}"), WEB, "").fails(&["needs more than", "- Namespace"]);
    let renaming = step("{merge: {metadata: {name: other}}}", "");
    render(&renaming, WEB, "").fails(&["Deployment/shop/web", "rules[0]", "allow: {rename: true}"]);
}

#[test]
fn a_step_that_only_checks_can_be_final() {
    let check =
        "{name: tags, at: pod-containers/*, when: \"image.tag == 'latest'\", deny: '${self.name} has no fixed tag'}";
    render(&step(check, "final: true"), WEB, "")
        .fails(&["Deployment/shop/web", "/spec/template/spec/containers/0", "app has no fixed tag (rule `tags`)"])
        .prints_nothing();
    render(&step("{warn: only a warning}", "final: true"), WEB, "").ok().warns(&["only a warning"]);
    render(&step("{at: /spec/replicas, set: 1}", "final: true"), WEB, "").fails(&["a final step is read-only"]);
}

#[test]
fn live_and_release_describe_the_run() {
    let rules = "
        {at: /spec/replicas, when: live != null, set: '${live.spec.replicas + 1}'},
        {at: /metadata/annotations/run, set: \"${release.?name.orValue('none')} ${release.online}\"}";
    let lab = step(rules, "");
    lab.file("live.yaml", WEB.replace("replicas: 2", "replicas: 6"));
    render(&lab, WEB, "--live live.yaml --release blue").ok().prints(&["replicas: 7", "run: blue true"]);
    render(&lab, WEB, "").ok().prints(&["replicas: 2", "run: none false"]);
    render(&step("{warn: '${release.kubeVersion}'}", ""), WEB, "--kube-version 1.31.2").ok().warns(&["v1.31.2"]);
}

#[test]
fn a_rule_that_reads_a_secrets_values_needs_the_grant() {
    for rule in [
        "{when: has(object.stringData), warn: found}",
        "{when: 'live != null && has(live.data)', warn: found}",
        "{when: 'inputs.Secret.exists(s, has(s.stringData))', warn: found}",
        "{lookup: {db: {kind: Secret, name: db}}, when: has(db.stringData), warn: found}",
    ] {
        let live = SECRET.replace("stringData: {password: hunter2-canary}", "data: {password: eA==}");
        let run = |keys: &str| render(step(rule, keys).file("live.yaml", &live), SECRET, "--live live.yaml --explain");
        run("").fails(&["Secret/shop/db", "allow: {secrets: true}"]).never_says(&["canary"]);
        run("allow: {secrets: true}").ok().warns(&["found"]);
    }
    let blind = step("{at: /stringData/user, set: admin}, {default: {metadata: {labels: {a: b}}}}", "");
    let secret = &blind.render(SECRET, "--plugins p")[0];
    assert_eq!(secret["stringData"], json!({"password": "hunter2-canary", "user": "admin"}));
    let telling = step("{deny: 'it is ${object.stringData.password}'}", "allow: {secrets: true}");
    render(&telling, SECRET, "").fails(&["it is ***"]).never_says(&["canary"]);
}

#[test]
fn a_kind_with_the_wrong_group_is_pointed_out() {
    render(&step("{kinds: [Deployment.app], deny: never}", ""), WEB, "")
        .ok()
        .warns(&["rules[0]: `kinds` matches no `Deployment.app`; did you mean `Deployment.apps`?"]);
}

#[test]
fn the_manuals_first_example_prints_what_it_shows() {
    let lab = Lab::offline();
    let mut bash = lab.command("bash -e -c");
    bash.arg(&blocks("docs/rules.md", "sh")[0]);
    assert_eq!(Ran::of(start(bash, String::new())).ok().out, blocks("docs/rules.md", "text")[0]);
}

#[test]
fn the_rules_that_the_pages_show_run_and_are_idempotent() {
    for page in ["docs/rules.md", "docs/cookbook.md"] {
        let as_step = |(index, block): (usize, &String)| {
            let config = if block.starts_with("- ") { format!("rules:\n{block}") } else { block.clone() };
            let config: String = config.lines().map(|line| format!("    {line}\n")).collect();
            format!("- plugin: rules\n  name: block-{index}\n  config:\n{config}")
        };
        let steps: String = blocks(page, "yaml").iter().enumerate().map(as_step).collect();
        let lab = Lab::offline();
        lab.pipeline(&format!("steps:\n{steps}"));
        let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: a}}}";
        let input = format!("{}---\n{namespace}\n", WEB.replace("app:latest", "app:1"));
        let once = render(&lab, &input, "").ok().out;
        assert_eq!(render(&lab, &once, "").ok().out, once, "{page}");
    }
}

#[test]
fn every_recipe_is_in_the_cookbook_and_settles_on_a_workload() {
    let cookbook = fs::read_to_string(repository("docs/cookbook.md")).unwrap();
    let recipes: Vec<_> = fs::read_dir(repository("examples/recipes")).unwrap().map(|entry| entry.unwrap()).collect();
    assert!(!recipes.is_empty());
    let steps_of = |recipe: &fs::DirEntry| {
        let link = format!("(../examples/recipes/{}/pipeline.yaml)", recipe.file_name().display());
        assert!(cookbook.contains(&link), "docs/cookbook.md has no link {link}");
        let text = fs::read_to_string(recipe.path().join("pipeline.yaml")).unwrap();
        text.split_once("\nsteps:\n").unwrap().1.to_string()
    };
    // Together these two would replace each other's registry at every run.
    let mut steps: Vec<String> =
        recipes.iter().map(steps_of).filter(|steps| !steps.contains("prepend-image")).collect();
    steps.sort();
    let lab = Lab::offline();
    lab.pipeline(&format!("steps:\n{}", steps.concat()));
    let once =
        render(&lab, WEB, "").ok().prints(&["myregistry.corp.com/app:latest", "ndots"]).never_says(&["hostPath"]);
    assert_eq!(render(&lab, &once.out, "").ok().out, once.out);
}

#[test]
fn a_slip_that_would_switch_a_rule_off_or_turn_it_round_is_pointed_out() {
    let lab = Lab::offline();
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, resources: {limits: {cpu: 2}}}]}}";
    let run = |rule: &str| {
        lab.pipeline(&format!(
            "steps:\n- plugin: rules\n  config:\n    rules:\n    - {}",
            rule.replace('\n', "\n      ")
        ));
        lab.run("weft render -f - --plugins p --explain", pod)
    };
    for when in ["!has(self.a) && true", "! has(self.a)", "!has(self.a)", "!self.b(\"c\")"] {
        run(&format!("when: {when}\ndeny: x")).fails(&["pipeline.yaml:7", "in quotes"]);
    }
    run("when:\ndeny: x").fails(&["the expression is empty"]);
    run("{kinds: [Deploymnet.apps], deny: x}").ok().warns(&["`Deploymnet.apps`, and Kubernetes has no such kind"]);
    run("{at: pod-containers/*/securityContext/priviledged, when: self == true, deny: x}")
        .ok()
        .warns(&["`priviledged`"]);
    run("{kinds: [Service], at: /spec/tpye, deny: x}").ok().warns(&["`tpye`"]);
    for sound in [
        "at: pod-spec/*/*/nothing",
        "kinds: [Service, A.a.test], at: /spec/any",
        "kinds: [HorizontalPodAutoscaler.autoscaling], at: /spec/metrics",
    ] {
        run(&format!("{{{sound}, when: 'false', deny: x}}")).ok().never_says(&["warning"]);
    }
    let cap =
        "{at: pod-containers/*/resources/limits/cpu, when: \"quantity(self).isGreaterThan(quantity(0.5))\", set: 500m}";
    run(cap).ok().prints(&["2 -> \"500m\""]);
}
