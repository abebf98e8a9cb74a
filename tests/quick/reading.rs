//! What Weft accepts as input, and what it says of the rest.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::{HEAD, config_map, object};

#[test]
fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let clean = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  k: |\n    é\n    x\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n";
    let [a, b] = [r#""a"},"data":{"k":"é\nx\n"}}"#, r#""b"}}"#]
        .map(|rest| format!(r#"{{"apiVersion":"v1","kind":"ConfigMap","metadata":{{"name":{rest}"#));
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect::<Vec<u8>>();
    let variants: [Vec<u8>; 8] = [
        clean.replace('\n', "\r\n").into(),
        format!("\u{feff}{clean}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        format!("# only a comment\n---\n---\n{clean}---\n\n").into(),
        format!("{a}\n{b}").into(),
        format!(r#"{{"apiVersion":"v1","kind":"List","items":[{a},{b}]}}"#).into(),
        format!("{{apiVersion: v1, kind: ConfigMapList, items: [{a}, {b}]}}").into(),
    ];
    let lab = Lab::offline();
    let expected = lab.run("weft render -f -", clean).ok().out;
    for variant in variants {
        assert_eq!(
            lab.bytes("in.yaml", &variant).weft("render -f in.yaml").ok().out,
            expected,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
    lab.bytes("in.yaml", b"kind: caf\xe9\n").weft("render -f in.yaml").fails(&["in.yaml:1", "UTF-8"]);
}

#[test]
fn directories_are_read_recursively_and_in_order() {
    let lab = Lab::offline();
    lab.file("d/b.yml", config_map("b", "")).file("d/a/z.yaml", config_map("a", "")).file("d/README.md", "not: [yaml");
    lab.file("d/c.json", r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}"#);
    lab.file("d/local.yaml", config_map("x, annotations: {config.kubernetes.io/local-config: 'true'}", ""));
    let objects = lab.render(&config_map("first", ""), "-f d");
    assert_eq!(objects.iter().map(|object| &object["metadata"]["name"]).collect::<Vec<_>>(), ["first", "a", "b", "c"]);
    lab.weft("render -f missing.yaml").fails(&["missing.yaml"]);
    lab.weft("render").fails(&["-f"]);
}

#[test]
fn the_last_of_two_keys_wins_with_a_warning() {
    let lab = Lab::offline();
    lab.file("in.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels: {tier: web, tier: cache}\n");
    lab.weft("render -f in.yaml").ok().prints(&["tier: cache"]).warns(&["in.yaml:5", "`tier`"]);
}

#[test]
fn bad_input_names_its_place_and_prints_nothing() {
    let cases: [(&str, &[&str]); 8] = [
        ("---\napiVersion:\u{a0}v1\nkind: Pod\n", &["in.yaml:4", "no-break space"]),
        ("---\n```yaml\n", &["in.yaml:4", "Markdown fence"]),
        ("---\nkind: [oops\n", &["in.yaml:", "| kind: [oops"]),
        ("---\napiVersion: v1\nmetadata: {name: x}\n", &["in.yaml:4", "no `kind`", "| apiVersion: v1"]),
        (&config_map("a", ""), &["ConfigMap/a appears twice", "in.yaml:2", "in.yaml:4"]),
        (&config_map("x, labels: {rev: 4817e21}", ""), &["in.yaml:4", "`rev`", "quote"]),
        (&config_map("x, labels: {on-call: yes}", ""), &["`on-call`", "boolean", "quote"]),
        ("---\n{apiVersion: v1, kind: Pod, metadata: {generateName: x-}}\n", &["generateName", "`name`"]),
    ];
    let lab = Lab::offline();
    for (bad, phrases) in cases {
        lab.file("in.yaml", config_map("a", "") + bad + &config_map("z", ""))
            .weft("render -f in.yaml")
            .fails(phrases)
            .prints_nothing();
    }
}

#[test]
fn what_is_not_a_manifest_is_named_for_what_it_is() {
    let lab = Lab::offline();
    lab.file("chart/Chart.yaml", "name: a").run("tar -czf chart.tgz chart", "").ok();
    lab.weft("render -f chart.tgz").fails(&["chart.tgz is rendered by `helm`, which is not on PATH"]);
    lab.weft("render -f https://127.0.0.1:1/a.yaml").fails(&["is a URL", "`-f -`"]);
    lab.file("in/plan.json", r#"{"kind": "weft.dev/plan"}"#)
        .weft("render -f in")
        .fails(&["in/plan.json", "a saved plan"]);
    lab.weft("plugin inspect oci://127.0.0.1:1/a:1").fails(&["weft plugin pull oci://127.0.0.1:1/a:1"]);
    for flag in ["--dry-run", "--dry-run=server"] {
        lab.weft(&format!("apply r -f in --yes {flag}")).fails(&["use `weft plan`"]);
    }
}

#[test]
fn an_alias_bomb_is_refused() {
    let lab = Lab::offline();
    let bomb: String =
        (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))).collect();
    lab.run("weft render -f -", &format!("{HEAD}a0: &a0 lol\n{bomb}")).fails(&["alias"]);
}

#[test]
fn the_host_places_objects_and_drops_what_the_server_set() {
    let input =
        object("ConfigMap", "a, uid: u, resourceVersion: '7', labels: null, annotations: null", "status: {x: 1}")
            + &config_map("b, namespace: other", "")
            + &object("rbac.authorization.k8s.io/v1/ClusterRole", "c, namespace: stray", "")
            + &object("example.test/v1/Thing", "d", "");
    let lab = Lab::offline();
    let namespaces = |flags| {
        lab.render(&input, flags).iter().map(|object| object["metadata"]["namespace"].clone()).collect::<Value>()
    };
    assert_eq!(namespaces("-n shop"), json!(["shop", "other", null, "shop"]));
    assert_eq!(namespaces(""), json!([null, "other", null, null]));
    let first = lab
        .run("weft render -f - -n shop", &input)
        .ok()
        .warns(&["Thing.example.test", "not known"])
        .never_says(&["uid", "status", "null"]);
    lab.run("weft render -f - --explain", &first.out).ok().prints_nothing();
}

#[test]
fn images_are_found_in_every_kind_of_pod_spec() {
    let spec = |name: &str| format!("{{containers: [{{name: a, image: '{name}:1'}}]}}");
    let input = object(
        "Pod",
        "p",
        "spec: {initContainers: [{image: 'init:1'}], ephemeralContainers: [{image: 'debug:1'}], volumes: [{image: {reference: 'volume:1'}}]}",
    ) + &object(
        "batch/v1/CronJob",
        "c",
        &format!("spec: {{jobTemplate: {{spec: {{template: {{spec: {}}}}}}}}}", spec("cron")),
    ) + &object("PodTemplate", "t", &format!("template: {{spec: {}}}", spec("template")))
        + &object(
            "example.test/v1/Thing",
            "x",
            &format!("spec: {{worker: {{podTemplate: {{spec: {}}}}}}}", spec("custom")),
        )
        + &config_map("m", "image: 'not-an-image:1'")
        + &[
            "apps/v1/Deployment",
            "apps/v1/StatefulSet",
            "apps/v1/DaemonSet",
            "apps/v1/ReplicaSet",
            "ReplicationController",
            "batch/v1/Job",
        ]
        .map(|kind| {
            object(
                kind,
                "w",
                &format!(
                    "spec: {{template: {{spec: {}}}}}",
                    spec(&kind.rsplit('/').next().unwrap()[..3].to_lowercase())
                ),
            )
        })
        .concat();
    let images = Lab::offline().run("weft images -f -", &input).ok().out;
    assert_eq!(images.replace(":1\n", " "), "cron custom dae debug dep init job rep sta template volume ");
}
