//! `configFrom`, and the built-in plugin `config-map`.

use serde_json::{Value, json};

use super::{directory, labelling};
use crate::lab::Lab;
use crate::objects::{config_map, names, object, pod, secret};

#[track_caller]
fn config(lab: &Lab, step: &str) -> Value {
    lab.pipeline(&format!("steps: [{step}]")).weft("pipeline --plugins p -o json").ok().json()[0]["config"].clone()
}

#[test]
fn a_key_gets_documents_a_map_or_text() {
    let lab = Lab::offline();
    lab.file("p/images/b.yaml", "{name: b, newTag: '2'}\n---\n{name: c, newTag: '3'}\n");
    lab.file("p/images/a/first.json", r#"{"name": "a", "newTag": "1"}"#).file("p/images/README.md", "no document");
    lab.file("p/images/z.yml", "- {name: d, newTag: '4'}").file("p/images/.hidden.yaml", "not: read");
    let images = config(&lab, "{plugin: images, configFrom: {images: images}}")["images"].clone();
    assert_eq!(images.as_array().unwrap().iter().map(|image| &image["name"]).collect::<Vec<_>>(), ["a", "b", "c", "d"]);
    assert_eq!(lab.render(&pod("p", "d:0", ""), "--plugins p")[0]["spec"]["containers"][0]["image"], "d:4");

    lab.file("p/labels.yaml", "a: x").file("p/text.txt", "a: x\n");
    assert_eq!(
        config(&lab, "{plugin: labels, config: {labels: {b: z}}, configFrom: {labels: labels.yaml}}"),
        json!({"labels": {"b": "z", "a": "x"}})
    );
    assert_eq!(
        config(&lab, "{plugin: annotations, configFrom: {notice: text.txt, /annotations/doc: labels.yaml}}"),
        json!({"notice": "a: x\n", "annotations": {"doc": "a: x"}})
    );
}

#[test]
fn a_mistake_is_shown_in_the_file_that_has_it() {
    let lab = Lab::offline();
    lab.file("p/typo.yaml", "- name: a\n- name: b\n  newTog: '1'\n").file("p/broken.yaml", "a: [\n");
    lab.file("p/empty.yaml", "# nothing\n").file("p/two.yaml", "a: b\n---\nc: d\n").bytes("p/latin.txt", b"caf\xe9");
    std::fs::File::create(lab.path("p/huge.txt")).unwrap().set_len((16 << 20) + 1).unwrap();
    for (step, phrases) in [
        ("images, configFrom: {images: typo.yaml}", &["p/typo.yaml:3", "step `images`", "did you mean `newTag`"][..]),
        ("images, configFrom: {images: broken.yaml}", &["pipeline.yaml:3", "p/broken.yaml:"]),
        ("images, configFrom: {images: empty.yaml}", &["pipeline.yaml:3", "holds no YAML or JSON document"]),
        ("images, configFrom: {images: gone.yaml}", &["pipeline.yaml:3", "cannot read p/gone.yaml"]),
        ("images, configFrom: {imagse: two.yaml}", &["pipeline.yaml:3", "did you mean `images`"]),
        ("images, config: {images: []}, configFrom: {images: typo.yaml}", &["config/images is set twice"]),
        ("images, config: [], configFrom: {images: typo.yaml}", &["must be a map"]),
        ("labels, configFrom: {labels: two.yaml}", &["exactly one document"]),
        ("annotations, configFrom: {notice: latin.txt}", &["p/latin.txt is not UTF-8"]),
        ("annotations, configFrom: {notice: .}", &["is a folder"]),
        ("annotations, configFrom: {notice: /dev/null}", &["not a regular file"]),
        ("annotations, configFrom: {notice: huge.txt}", &["larger than 16 MiB"]),
    ] {
        lab.pipeline(&format!("steps: [{{plugin: {step}}}]")).weft("pipeline --plugins p").fails(phrases);
    }
}

#[test]
fn a_folder_may_hold_ten_thousand_files() {
    let lab = Lab::offline();
    lab.file("p/images/a.yaml", "{name: a, newTag: '1'}");
    for number in 1..10_000 {
        lab.file(&format!("p/images/{number}.txt"), "");
    }
    assert_eq!(config(&lab, "{plugin: images, configFrom: {images: images}}")["images"][0]["name"], "a");
    lab.file("p/images/one-more.txt", "").weft("pipeline --plugins p").fails(&["more than 10000 files"]);
}

#[test]
fn config_map_takes_as_much_as_the_server_does() {
    let lab = Lab::offline();
    lab.pipeline("steps: [{plugin: config-map, config: {name: web}, configFrom: {data: conf}}]");
    let with = |bytes: usize| {
        lab.file("p/conf/large", "x".repeat(bytes)).run("weft images -f - --plugins p", &config_map("c", ""))
    };
    with(1 << 20).ok();
    with((1 << 20) + 1).fails(&["1 MiB", "the largest is `large`"]);
}

#[test]
fn a_secret_among_the_documents_is_masked() {
    let lab = Lab::offline();
    let held = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {long: canary-word, short: q7z}}";
    lab.copy("tests/frozen/plugin-1.0.0.wasm", "p/old.wasm");
    lab.file("p/do.yaml", format!("warn: it is canary-word\n---\nadd: [{held}, [discard]]\n"));
    lab.pipeline("steps: [{plugin: old, config: {ask: [add]}, configFrom: {do: do.yaml}}]");
    for command in ["pipeline", "plugin list"] {
        lab.weft(&format!("{command} --plugins p -o json"))
            .ok()
            .prints(&[r#""short": "***""#])
            .never_says(&["q7z", "canary"]);
    }
    lab.run("weft render -f - --plugins p", &config_map("c", "")).ok().warns(&["it is ***"]);
    lab.file("p/s.yaml", secret("s", "k: canary-word"))
        .pipeline("steps: [{plugin: finalizers, configFrom: {kinds: s.yaml}}]");
    lab.weft("pipeline --plugins p").fails(&["p/s.yaml:2", "***"]).never_says(&["canary"]);
}

#[test]
fn the_pipelines_files_are_no_manifests_unless_they_are_given_as_such() {
    let lab = Lab::offline();
    lab.file("app/c.yaml", config_map("c", "")).file("app/conf/settings.yaml", "no: manifest");
    lab.file("app/both.yaml", config_map("both", ""));
    directory(&lab, "app/base", &labelling("a: x")).file("app/base/tests/one/input.yaml", config_map("case", ""));
    let step = "{plugin: config-map, config: {name: made}, configFrom: {data: ../conf, /data/both: ../both.yaml}}";
    directory(&lab, "app/team", &format!("include: [../base]\nsteps: [{step}]"));
    let rendered = |flags: &str| {
        let ran = lab.weft(&format!("render -o json {flags}")).ok();
        (names(ran.json()["items"].as_array().unwrap()).join(" "), ran.err)
    };
    let (objects, notes) = rendered("-f app --plugins app/team");
    assert_eq!(objects, "c made");
    assert!(notes.contains("app/both.yaml is not read for manifests") && !notes.contains("app/conf"), "{notes}");
    assert_eq!(rendered("-f app -f app/both.yaml --plugins app/team").0, "c both made");

    // The manifests' folder does not hold this pipeline, so what it reads there is still applied.
    lab.file("manifests/both.yaml", config_map("both", ""));
    lab.pipeline("steps: [{plugin: config-map, config: {name: made}, configFrom: {data: ../manifests/both.yaml}}]");
    assert_eq!(rendered("-f manifests --plugins p"), ("both made".into(), String::new()));
}

#[test]
fn a_test_case_reads_its_config_from_its_own_folder() {
    let lab = Lab::offline();
    lab.file("case/input.yaml", config_map("a", "") + &config_map("b", "")).file("case/labels.yaml", "hit: x");
    lab.file("case/step.yaml", "plugin: labels\nconfigFrom: {labels: labels.yaml}\nexclude: {names: [b]}\n");
    let labelled = config_map("a, labels: {hit: x, app.kubernetes.io/managed-by: weft}", "");
    lab.file("case/expected.yaml", labelled + &config_map("b", "")).weft("plugin test case").ok();
}

#[test]
fn a_folder_gives_a_config_map_a_key_for_each_file() {
    let lab = Lab::offline();
    lab.file("p/conf/app.yaml", "# kept\na: 1\n").file("p/conf/.env", "A=1").file("p/conf/sub/x", "");
    lab.bytes("p/conf/logo.png", b"\x89PNG");
    let own = "name: web, namespace: other, labels: {a: x}, data: {mode: fast}";
    lab.pipeline(&format!("steps: [{{plugin: config-map, config: {{{own}}}, configFrom: {{data: conf}}}}]"));
    let ran = lab.run("weft render -f - --plugins p -n shop -o json", &config_map("web", "")).ok();
    let made = ran.json()["items"][1].clone();
    assert_eq!(made["data"], json!({".env": "A=1", "app.yaml": "# kept\na: 1\n", "mode": "fast"}));
    assert_eq!(made["binaryData"], json!({"logo.png": "iVBORw=="}));
    assert_eq!([&made["metadata"]["namespace"], &made["metadata"]["labels"]["a"]], ["other", "x"]);
    assert_eq!(lab.run("weft render -f - --plugins p -n shop -o json", &ran.out).ok().out, ran.out);
    ran.warns(&["p/conf/sub is left out"]);
    lab.run("weft render -f - --plugins p -n other", &config_map("web", "")).fails(&["already", "other contents"]);

    for (config, phrase) in [
        ("name: Web", "cannot be a ConfigMap's name"),
        ("name: a, namespace: a.b", "name of a namespace"),
        ("name: a, data: {'a b': c}", "`a b` cannot be a ConfigMap's key"),
        ("name: a, data: {port: 80}", "put it in quotes"),
        ("name: a, data: {k: {base64: 'a b'}}", "is not base64"),
    ] {
        lab.pipeline(&format!("steps: [{{plugin: config-map, config: {{{config}}}}}]"));
        lab.weft("pipeline --plugins p").fails(&["pipeline.yaml:3", phrase]);
    }
}

#[test]
fn a_changed_file_restarts_the_pods_that_use_it() {
    let lab = Lab::offline();
    lab.pipeline("steps: [{plugin: config-map, config: {name: c}, configFrom: {data: a.json}}, {plugin: config-hash}]");
    let spec = "spec: {template: {spec: {containers: [{name: a, image: a, envFrom: [{configMapRef: {name: c}}]}]}}}";
    let hash = |text: &str| {
        let objects =
            lab.file("p/a.json", text).render(&object("apps/v1/Deployment", "d", spec), "--plugins p -n shop");
        assert_eq!(objects[1]["data"], json!({"a.json": text}));
        objects[0]["spec"]["template"]["metadata"]["annotations"]["weft.dev/config-hash"].as_str().unwrap().to_string()
    };
    assert_ne!(hash("{}"), hash("{ }"));
}
