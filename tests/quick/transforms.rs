//! Transforms and readers that must not miss something in silence.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::{config_map, deployment, namespace, object, package, pod, service};

/// Marks a live object as a member of a release.
const RELEASED: &str = "annotations: {weft.dev/release: shop/r}";
const MOVE: &str = "steps: [{plugin: move-namespace, config: {from: old, to: new}}]";

#[test]
fn an_image_that_a_rule_matches_is_rewritten_or_pointed_out() {
    let lab = Lab::offline();
    lab.pipeline("steps: [{plugin: images, config: {images: [{name: toolbox, newName: r.test/toolbox}]}}]");
    let spec =
        "spec: {script: {image: toolbox}, helperImage: 'toolbox:2', image: {repository: toolbox}, peer: 'toolbox:80'}";
    let input = deployment("d", "toolbox", "") + &object("example.test/v1/Flow", "toolbox", spec);
    let ran = lab.run("weft render -f - --plugins p", &input).ok().prints(&["image: r.test/toolbox"]);
    let ran = ran.warns(&["/spec/script/image: `toolbox` matches", "/spec/helperImage", "/spec/image/repository"]);
    assert_eq!(ran.err.matches("warning").count(), 3, "{ran}");

    lab.pipeline(
        "steps: [{plugin: images, config: {mirrors: {docker.io: m.test}, paths: [{kind: Flow.example.test, pointer: /spec/script/image}]}}]",
    );
    let ran = lab.run("weft render -f - --plugins p", &input).ok().warns(&["/spec/helperImage"]);
    assert_eq!((ran.out.matches("m.test/library/toolbox").count(), ran.err.contains("/script")), (2, false), "{ran}");
}

fn binding(metadata: &str, reference: &str) -> String {
    let spec = format!("spec: {{policyName: p, paramRef: {{{reference}}}}}");
    object("admissionregistration.k8s.io/v1/ValidatingAdmissionPolicyBinding", metadata, &spec)
}

#[test]
fn a_reference_follows_only_what_moves() {
    let peer = |pods: &str| {
        let peer = format!(
            "{{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: old}}}}, podSelector: {pods}}}"
        );
        object(
            "networking.k8s.io/v1/NetworkPolicy",
            "r, namespace: x",
            &format!("spec: {{egress: [{{to: [{peer}]}}]}}"),
        )
    };
    let claim =
        |name: &str| object("PersistentVolume", "r", &format!("spec: {{claimRef: {{namespace: old, name: {name}}}}}"));
    let class = |name: &str| {
        let parameters = format!("parameters: {{a/node-secret-name: {name}, a/node-secret-namespace: old}}");
        object("storage.k8s.io/v1/StorageClass", "r", &parameters)
    };
    let alias = |name: &str| service("r, namespace: x", &format!("externalName: {name}.old.svc.cluster.local"));
    let after = |name: &str| {
        config_map(
            &format!("r, annotations: {{config.kubernetes.io/depends-on: apps/namespaces/old/Deployment/{name}}}"),
            "",
        )
    };
    let policy = "spec: {paramKind: {apiVersion: example.test/v1, kind: Limits}}";
    let policy = object("admissionregistration.k8s.io/v1/ValidatingAdmissionPolicy", "p", policy);
    let group = object(
        "rbac.authorization.k8s.io/v1/ClusterRoleBinding",
        "r",
        "subjects: [{kind: Group, name: 'system:serviceaccounts:old'}]",
    );
    let role = object(
        "rbac.authorization.k8s.io/v1/ClusterRole",
        "r",
        "rules: [{resources: [namespaces], resourceNames: [old]}]",
    );
    let pairs = [
        (binding("r", "name: limits, namespace: old"), binding("r", "name: web, namespace: old")),
        (
            binding("r", "selector: {matchLabels: {a: b}}, namespace: old"),
            binding("r", "selector: {matchLabels: {a: c}}, namespace: old"),
        ),
        (binding("r", "selector: {}, namespace: old"), binding("r", "name: limits, namespace: old") + &policy),
        (peer("{matchLabels: {app: web}}"), peer("{matchLabels: {app: dns}}")),
        (peer("{}") + &namespace("old"), peer("{}")),
        (claim("data-db-0"), claim("data-other-0")),
        (class("key"), class("limits")),
        (alias("web"), alias("limits")),
        (after("web"), after("limits")),
        (group.clone() + &namespace("old"), group),
        (role.clone() + &namespace("old"), role),
    ];
    let movers = config_map("limits, namespace: old, labels: {a: b}", "")
        + &deployment("web, namespace: old", "web:1", "")
        + &service("web, namespace: old", "")
        + &object("Secret", "key, namespace: old", "")
        + &object(
            "apps/v1/StatefulSet",
            "db, namespace: old",
            "spec: {volumeClaimTemplates: [{metadata: {name: data}}]}",
        );
    let lab = Lab::offline();
    lab.pipeline(MOVE);
    for (input, follows) in pairs.iter().flat_map(|(follows, stays)| [(follows, true), (stays, false)]) {
        let ran = lab.run("weft render -f - --plugins p --unmanaged -o json", &format!("{input}{movers}")).ok();
        let referrer = ran.json()["items"][0].to_string();
        let seen = [referrer.contains("new"), !referrer.contains("old"), !ran.err.contains("still mentions")];
        assert_eq!(seen, [follows; 3], "{input}{ran}");
    }
}

#[test]
fn a_reference_that_an_earlier_move_left_behind_waits_to_be_corrected() {
    let lab = Lab::offline();
    let input = binding("b", "name: limits, namespace: old") + &config_map("limits, namespace: old", "");
    let render = |reference: &str, params: &str| {
        let live = binding(&format!("b, {RELEASED}"), &format!("name: limits, namespace: {reference}"))
            + &config_map(&format!("limits, namespace: {params}, {RELEASED}"), "");
        let ran = lab.file("live.yaml", live).run("weft render -f - --plugins p --live live.yaml -o json", &input).ok();
        json!([ran.json()["items"][0]["spec"]["paramRef"]["namespace"], ran.err.contains("correctExisting")])
    };
    lab.pipeline(MOVE);
    assert_eq!(render("old", "new"), json!(["old", true]));
    assert_eq!(render("old", "old"), json!(["new", false]), "the move is being made now");
    assert_eq!(render("new", "new"), json!(["new", false]));
    lab.pipeline(&MOVE.replace("to:", "correctExisting: true, to:"));
    assert_eq!(render("old", "new"), json!(["new", false]));
}

#[test]
fn restricted_leaves_alone_what_it_would_break_unless_that_is_live_already() {
    let lab = Lab::offline();
    let step = "steps: [{plugin: pod-defaults, config: {restricted: true}}]";
    let root = "{name: root, securityContext: {runAsUser: 0}}";
    let input = object("Pod", "p", &format!("spec: {{containers: [{root}, {{name: other}}]}}"));
    let ran = lab.pipeline(step).run("weft render -f - --plugins p -o json", &input).ok();
    let spec = &ran.warns(&["/containers/0/securityContext/runAsUser", "could not start"]).json()["items"][0]["spec"];
    assert_eq!(spec["securityContext"], json!({"seccompProfile": {"type": "RuntimeDefault"}}));
    assert_eq!(spec["containers"][0]["securityContext"], json!({"runAsUser": 0}));
    assert_eq!(spec["containers"][1]["securityContext"]["runAsNonRoot"], true);

    let input = pod("p", "a:1", "securityContext: {runAsUser: 0}");
    let render = |user: u32| {
        let live = pod(
            &format!("p, {RELEASED}"),
            "a:1",
            &format!("securityContext: {{runAsUser: {user}, runAsNonRoot: true}}"),
        );
        let ran = lab.file("live.yaml", live).run("weft render -f - --plugins p --live live.yaml -o json", &input).ok();
        json!([ran.json()["items"][0]["spec"]["securityContext"]["runAsNonRoot"], ran.err.contains("correctExisting")])
    };
    assert_eq!(render(0), json!([true, true]));
    assert_eq!(render(1000), json!([null, false]), "the manifest has changed");
    lab.pipeline(&step.replace("restricted:", "correctExisting: true, restricted:"));
    assert_eq!(render(0), json!([null, false]));
}

#[test]
fn restricted_allows_the_sysctls_of_the_clusters_version() {
    let lab = Lab::offline();
    lab.pipeline("steps: [{plugin: pod-defaults, config: {restricted: true}}]");
    let input = pod("p", "a:1", "securityContext: {sysctls: [{name: net.ipv4.tcp_rmem}]}");
    lab.run("weft render -f - --plugins p --kube-version 1.31", &input).ok().warns(&["/sysctls/0"]);
    lab.run("weft render -f - --plugins p --kube-version 1.32", &input).ok().never_says(&["warning"]);
}

/// The CRD of `Engine`, whose spec has these properties.
fn engine_crd(properties: &str) -> String {
    let schema = format!("{{type: object, properties: {{spec: {{type: object, properties: {{{properties}}}}}}}}}");
    let spec = format!(
        "spec: {{group: a.test, scope: Namespaced, names: {{kind: Engine, plural: engines}}, \
         versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {schema}}}}}]}}"
    );
    object("apiextensions.k8s.io/v1/CustomResourceDefinition", "engines.a.test", &spec)
}

const PULL_SECRETS: &str = "imagePullSecrets: {type: array, items: {type: object, properties: {name: {type: string}}}}";
const NODE_SELECTOR: &str = "nodeSelector: {type: object, additionalProperties: {type: string}}";
const POD_DEFAULTS: &str =
    "steps: [{plugin: pod-defaults, config: {imagePullSecrets: [mirror], nodeSelector: {pool: a}}}]";

#[test]
fn a_custom_resource_gets_the_pod_fields_that_its_schema_has_and_a_warning_for_the_rest() {
    let (both, secrets) = (format!("{PULL_SECRETS}, {NODE_SELECTOR}"), json!([{"name": "mirror"}]));
    let all = json!({"nodeSelector": {"pool": "a"}, "imagePullSecrets": secrets});
    let others = "imagePullSecrets: {type: array, items: {type: string}}, \
        nodeSelector: {type: object, properties: {matchLabels: {type: object}}}";
    let nested = format!("worker: {{type: object, properties: {{{both}}}}}");
    let cases = [
        (engine_crd(&both), "", all.clone(), 0),
        (engine_crd(PULL_SECRETS), "image: a", json!({"image": "a", "imagePullSecrets": secrets}), 1),
        (
            engine_crd(&nested),
            "worker: {image: a}",
            json!({"worker": {"image": "a", "nodeSelector": all["nodeSelector"], "imagePullSecrets": secrets}}),
            0,
        ),
        (
            engine_crd(others),
            "image: a, imagePullSecrets: [own]",
            json!({"image": "a", "imagePullSecrets": ["own"]}),
            2,
        ),
        (engine_crd(NODE_SELECTOR), "", json!({}), 0),
        (String::new(), "image: a", json!({"image": "a"}), 2),
        (String::new(), "size: 1", json!({"size": 1}), 0),
    ];
    let lab = Lab::offline();
    lab.pipeline(POD_DEFAULTS);
    for (crd, spec, expected, warnings) in cases {
        let input = object("a.test/v1/Engine", "e", &format!("spec: {{{spec}}}")) + &crd;
        let ran = lab.run("weft render -f - --plugins p -o json", &input).ok();
        let seen = (&ran.json()["items"][0]["spec"], ran.err.matches("seems to run pods").count());
        assert_eq!(seen, (&expected, warnings), "{input}{}", ran.err);
    }
}

#[test]
fn a_custom_resource_that_is_live_without_a_pod_field_waits_to_be_corrected() {
    let lab = Lab::offline();
    let input = object("a.test/v1/Engine", "e", "spec: {image: a}") + &engine_crd(PULL_SECRETS);
    let render = |metadata: &str, spec: &str| {
        lab.file("live.yaml", object("a.test/v1/Engine", metadata, &format!("spec: {{{spec}}}")));
        let ran = lab.run("weft render -f - --plugins p --live live.yaml -o json", &input).ok();
        json!([ran.json()["items"][0]["spec"]["imagePullSecrets"][0]["name"], ran.err.contains("correctExisting")])
    };
    let released = format!("e, {RELEASED}");
    lab.pipeline(POD_DEFAULTS);
    assert_eq!(render(&released, ""), json!([null, true]));
    assert_eq!(render(&released, "imagePullSecrets: [{name: former}]"), json!(["mirror", false]));
    assert_eq!(render("e", ""), json!(["mirror", false]), "it is being adopted");
    lab.pipeline(&POD_DEFAULTS.replace("config: {", "config: {correctExisting: true, "));
    assert_eq!(render(&released, ""), json!(["mirror", false]));
}

#[test]
fn a_pod_defaults_step_that_may_write_only_pod_specs_still_runs() {
    let input = pod("p", "a:1", "") + &object("a.test/v1/Engine", "e", "spec: {image: a}") + &engine_crd(PULL_SECRETS);
    let lab = Lab::offline();
    lab.pipeline(&POD_DEFAULTS.replace("config:", "allow: {write: [pod-spec]}, config:"));
    let ran = lab.run("weft render -f - --plugins p", &input).ok().warns(&["`allow.write` lacks `/spec`"]);
    assert_eq!(ran.out.matches("name: mirror").count(), 1);
}

#[test]
fn set_with_null_removes_a_key_of_any_type() {
    let lab = Lab::offline();
    package(
        &lab,
        "a",
        "parameters: {s: {type: string, default: x}, o: {type: object, default: {k: v, m: {i: 1, t: u}}}}",
    );
    lab.file("a/t.yaml.j2", object("example.test/v1/Thing", "t", "spec: [{{ o }}, {{ s }}]"));
    for (flags, expected) in [
        ("--set o.k=null --set o.m.i=null --set o.m.t=null", json!([{"m": {}}, "x"])),
        ("--set o.m=null --set o.absent.k=null --set o.k.deeper=null --set s=null", json!([{"k": "v"}, "null"])),
        (r#"--set o={"k":"null","m":null}"#, json!([{"k": "null"}, "x"])),
    ] {
        assert_eq!(lab.render("", &format!("-f a {flags}"))[0]["spec"], expected, "{flags}");
    }
    lab.weft("render -f a --set s.k=null").fails(&["`s` is a map, and must be a string"]);
}

#[test]
fn an_object_with_only_generate_name_is_transformed_for_another_tool() {
    let lab = Lab::offline();
    lab.pipeline("steps: [{plugin: labels, config: {labels: {team: blue}}}, {plugin: patch, config: {merge: {metadata: {annotations: {a: b}}}}}]");
    let job = |annotations: Value| json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"generateName": "run-", "annotations": annotations}});
    let items = [job(json!({})), job(json!({})), job(json!({"argocd.argoproj.io/hook": "PreSync"}))];
    let list = |kind: &str| json!({"apiVersion": "v1", "kind": kind, "items": items}).to_string();
    for (command, kind) in [("render --unmanaged -f -", "List"), ("fn", "ResourceList")] {
        let ran = lab.run(&format!("weft {command} --plugins p"), &list(kind)).ok().never_says(&[" name:", "unnamed"]);
        let counts = ["generateName: run-", "team: blue", " a: b"].map(|text| ran.out.matches(text).count());
        assert_eq!(counts, [3; 3], "{ran}");
    }
    lab.run("weft render -f - --plugins p", &list("List")).fails(&["<stdin>:1", "give it a `name`"]).prints_nothing();
    lab.run("weft render -f -", &items[2].to_string()).ok().prints(&[" name: run-"]);
}

/// Each sort of file: its name, a command that reads it, and a clean text that has a nested key.
const FILES: [(&str, &str, &str); 7] = [
    ("in.yaml", "render -f in.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: canary\n"),
    (
        "live.yaml",
        "render -f in.yaml --live live.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: v\n",
    ),
    ("v.yaml", "render -f a --values v.yaml", "o:\n  k: canary\n"),
    (
        "a/package.yaml",
        "render -f a",
        "apiVersion: weft.dev/v1\nkind: Package\nname: a\nversion: 1.0.0\nparameters:\n  o: {type: object, default: {}}\n",
    ),
    (
        "p/pipeline.yaml",
        "render -f in.yaml --plugins p",
        "apiVersion: weft.dev/v1\nkind: Pipeline\nsteps:\n  - plugin: labels\n",
    ),
    ("case/step.yaml", "plugin test case", "plugin: images\nconfig:\n  mirrors: {}\n"),
    ("case/expected.yaml", "plugin test case", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  k: v\n"),
];

#[test]
fn every_sort_of_file_names_what_pasting_has_done_to_it() {
    let lab = Lab::offline();
    lab.file("a/c.yaml", config_map("c", "")).file("case/input.yaml", config_map("a", "k: v"));
    for (file, _, clean) in FILES {
        lab.file(file, clean);
    }
    for (file, command, clean) in FILES {
        lab.weft(command).ok();
        for (text, cause) in [
            (clean.replace("\n  ", "\n\t"), "not tabs"),
            (clean.replace("\n  ", "\n\u{a0}\u{a0}"), "no-break space"),
            (format!("```yaml\n{clean}```\n"), "Markdown fence"),
            (format!("// a note\n{clean}"), "comment"),
        ] {
            let ran = lab.file(file, &text).weft(command);
            let said = format!("{}{}", ran.out, ran.err);
            assert!(ran.code != Some(0) && said.contains(cause) && said.contains(&format!("{file}:")), "{text}{ran}");
            assert!(file != "v.yaml" || !said.contains("canary"), "{ran}");
        }
        lab.file(file, clean);
    }
}

/// What the reader makes of a text, or its error; and its warnings.
fn read(name: &str, text: &str) -> (Result<Value, String>, String) {
    let said = std::sync::Arc::new(std::sync::Mutex::new(String::new()));
    let log = said.clone();
    let reporter = weft::Reporter::new(move |event| log.lock().unwrap().push_str(&format!("{event:?}")));
    let read = weft::manifest::parse(name, text, &reporter);
    let read = read.map(|objects| objects[0].value().clone()).map_err(|error| error.to_string());
    (read, said.lock().unwrap().clone())
}

#[test]
fn no_odd_space_changes_a_manifest_in_silence() {
    let clean = "apiVersion: a.test/v1\nkind: Thing\nmetadata:\n  name: t # note\nspec:\n  # note\n  count: 3\n  list:\n  - name: a\n    \
        args: [x, z]\n  - plain\n  -   wide: 1\n  map: {a: 1, b: 'c'}\n  text: |\n    one\n    two\n  last:\n    deep: \"x\"\n";
    let json = serde_json::to_string_pretty(&read("t.yaml", clean).0.unwrap()).unwrap();
    for (name, clean) in [("t.yaml", clean), ("t.json", &json)] {
        let expected = read(name, clean).0.unwrap();
        for (odd, (at, _)) in ['\u{a0}', '\u{3000}', '\u{200b}']
            .into_iter()
            .flat_map(|odd| clean.match_indices(' ').map(move |at| (odd, at)))
        {
            let text = format!("{}{odd}{}", &clean[..at], &clean[at + 1..]);
            // The start of a block's line may be the string's own.
            let is_in_block = ["one", "two"].iter().any(|line| clean[at..].trim_start().starts_with(line));
            let is_indentation = !is_in_block && clean[..at].trim_end_matches(' ').ends_with('\n');
            match read(name, &text) {
                (Ok(value), _) if value == expected => {}
                (Ok(_), warnings) => assert!(!is_indentation && warnings.contains("space (U+"), "{text}{warnings}"),
                (Err(error), _) => assert!(error.contains("space (U+"), "{text}{error}"),
            }
        }
    }
}

#[test]
fn a_comment_in_json_is_named_wherever_it_is() {
    let clean = "{\n\"apiVersion\": \"v1\",\n\"kind\": \"Pod\",\n\"metadata\": {\"name\": \"a\"},\n\"spec\": {\"a\": [\n1,\ntrue\n],\n\"b\": 2\n}\n}\n";
    for name in ["t.json", "<stdin>"] {
        for at in clean.match_indices('\n').map(|(at, _)| at).chain([0]) {
            for comment in [" // a note\n", "\n// see: this\n", " /* a note */"] {
                let text = format!("{}{comment}{}", &clean[..at], &clean[at..]);
                let error = read(name, &text).0.expect_err(&text);
                assert!(error.contains("JSON has no comments"), "{text}{error}");
            }
        }
    }
}

#[test]
fn wefts_own_output_never_looks_like_a_mistake() {
    for text in ["a:\u{a0}b", "-\u{a0}a", "\u{200b}a", "// a", "“a”"] {
        let objects = crate::strategies::things(&[json!({text: [text]})]);
        let (read, warnings) = read("t.yaml", &weft::manifest::to_yaml(&objects));
        assert_eq!((read, warnings.as_str()), (Ok(objects[0].value().clone()), ""));
    }
}

#[test]
fn text_that_only_resembles_a_mistake_is_read_as_it_is() {
    let spec = "{french: Prix\u{a0}:\u{a0}3, quoted: \"\u{a0}a\", paths: [/*, //cdn.test], //: key, fence: \"```\", code: a // b}";
    let (read, warnings) = read("t.yaml", &object("a.test/v1/Thing", "t", &format!("spec: {spec}")));
    let expected = json!({
        "french": "Prix\u{a0}:\u{a0}3", "quoted": "\u{a0}a", "paths": ["/*", "//cdn.test"], "//": "key", "fence": "```", "code": "a // b",
    });
    assert_eq!((&read.unwrap()["spec"], warnings.as_str()), (&expected, ""));
}
