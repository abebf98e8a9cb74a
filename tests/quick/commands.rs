//! WASI commands as plugins, here as tiny modules that print a fixed answer.

use serde_json::{Value, json};

use crate::lab::{Lab, Ran};
use crate::objects::{config_map, secret};

const IMPORTS: &str = r#"
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory (export "memory") 1)
    (func $print (param $to i32) (param $length i32)
        (i32.store (i32.const 0) (i32.const 16)) (i32.store (i32.const 4) (local.get $length))
        (drop (call $write (local.get $to) (i32.const 0) (i32.const 1) (i32.const 8))))"#;

fn module(data: &str, start: &str) -> Vec<u8> {
    let data: String = data.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    wat::parse_str(format!(r#"(module {IMPORTS} (data (i32.const 16) "{data}") (func (export "_start") {start}))"#))
        .unwrap()
}

fn printing(text: &str, status: u8) -> Vec<u8> {
    module(text, &format!("(call $print (i32.const 1) (i32.const {})) (call $exit (i32.const {status}))", text.len()))
}

fn answering(items: &str, more: &str) -> Vec<u8> {
    printing(&format!("{{kind: ResourceList, items: [{}], {more}}}", items.replace("---\n", "").replace('\n', ",")), 0)
}

fn run(wasm: &[u8], step: &str, input: &str, flags: &str) -> Ran {
    let lab = Lab::offline();
    lab.bytes("p/fn.wasm", wasm).pipeline(&format!("without: [labels, annotations]\nsteps: [{{plugin: fn, {step}}}]"));
    lab.run(&format!("weft render -f - --plugins p {flags}"), input)
}

#[test]
fn it_gets_its_config_and_its_selected_objects_without_secret_values() {
    let to_log = "(i32.store (i32.const 0) (i32.const 16)) (i32.store (i32.const 4) (i32.const 4000))
        (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8))) (call $print (i32.const 2) (i32.load (i32.const 8)))";
    let input = secret("s", "k: abc") + &config_map("unselected", "");
    let seen = |allow: &str| {
        let ran = run(
            &module("", to_log),
            &format!("select: {{kinds: [Secret]}}, config: {{a: 1}}, allow: {{{allow}}}"),
            &input,
            "",
        );
        let log = ran.fails(&["its output is empty", "must print the ResourceList"]).err;
        serde_json::from_str::<Value>(log.lines().next().unwrap().trim_start_matches("[fn] ")).unwrap()
    };
    let list = seen("");
    assert_eq!(
        json!([list["kind"], list["functionConfig"], list["items"][0]["stringData"], list["items"][1]]),
        json!(["ResourceList", {"a": 1}, null, null])
    );
    assert_eq!(seen("secrets: true")["items"][0]["stringData"], json!({"k": "abc"}));
}

#[test]
fn its_output_becomes_edits_within_its_grants() {
    let input = config_map("c, finalizers: [a, b, c]", "old: x");
    let edited = answering(&config_map("c, finalizers: [new, a, c], labels: {tier: web}", "k: v"), "");
    let object = run(&edited, "", &input, "-o json").ok().json()["items"][0].clone();
    assert_eq!(json!([object["metadata"]["finalizers"], object["data"]]), json!([["new", "a", "c"], {"k": "v"}]));
    run(&edited, "", &input, "--explain")
        .ok()
        .prints(&[r#"[fn] /metadata/labels/tier: (unset) -> "web""#, r#"/data/old: "x" -> (unset)"#]);
    run(&edited, "allow: {write: [/metadata]}", &input, "").fails(&["ConfigMap/c", "may not write `/data/k`"]);
    run(&edited, "final: true", &input, "").fails(&["may not write"]);

    let renamed = config_map("d, annotations: {internal.config.kubernetes.io/id: '0'}", "");
    for (items, grant) in
        [(String::new(), "discard"), (config_map("c", "") + &config_map("d", ""), "add"), (renamed, "rename")]
    {
        run(&answering(&items, ""), "", &config_map("c", ""), "").fails(&[&format!("{grant}: true")]).prints_nothing();
        let ran = run(&answering(&items, ""), &format!("allow: {{{grant}: true}}"), &config_map("c", ""), "")
            .ok()
            .never_says(&["internal"]);
        assert_eq!(ran.out.contains("name: d"), grant != "discard");
    }
}

#[test]
fn values_that_it_was_not_shown_survive_it() {
    for echoed in ["", "stringData: {}", "stringData: null"] {
        let answer = answering(&crate::objects::object("Secret", "s, labels: {seen: 'yes'}", echoed), "");
        run(&answer, "", &secret("s", "k: precious"), "").ok().prints(&["k: precious", "seen:"]);
    }
}

#[test]
fn its_results_are_findings_and_its_faults_are_named() {
    let (input, about) = (config_map("c", ""), "resourceRef: {kind: ConfigMap, name: c}, field: {path: data}");
    run(&answering(&input, &format!("results: [{{message: careful, severity: warning, {about}}}]")), "", &input, "")
        .ok()
        .warns(&["ConfigMap/c (<stdin>:2) at data: careful"]);
    let cases = [
        (answering(&input, "results: [{message: an error by default}]"), "an error by default"),
        (printing("{kind: ResourceList, results: [{message: explained}]}", 1), "explained"),
        (printing("", 3), "exited with status 3"),
        (printing("hello", 0), "not a ResourceList"),
        (printing("kind: ResourceList", 0), "no `items`"),
        (answering("{kind: Odd}", ""), "item 1 of its output"),
        (module("", "unreachable"), "crashed"),
        (module("", "(loop (br 0))"), "time limit"),
        (module("", "(loop (drop (memory.grow (i32.const 16))) (br 0))"), "memory limit"),
        (module("", "(loop (call $print (i32.const 1) (i32.const 60000)) (br 0))"), "made the host hold more"),
        (wat::parse_str(r#"(module (import "env" "dial" (func)) (func (export "_start")))"#).unwrap(), "`env::dial`"),
        (wat::parse_str("(module)").unwrap(), "no `_start`"),
    ];
    for (wasm, message) in cases {
        run(&wasm, "timeout: 3s, memory: 8Mi", &input, "").fails(&["step `fn`", message]).prints_nothing();
    }
}

#[test]
fn its_bookkeeping_annotations_do_not_reach_the_output() {
    let marks = "internal.config.kubernetes.io/path: c.yaml, config.kubernetes.io/index: '0'";
    let marked =
        |name: &str, more: &str| config_map(&format!("{name}, namespace: a, annotations: {{{marks}, {more}}}"), "");
    let answer = answering(&(marked("c", "") + &marked("added", "own: kept")), "");
    let annotations = |input: &str, flags: &str| {
        let ran =
            run(&answer, "allow: {add: true, write: [/metadata/annotations]}", input, &format!("-n a -o json {flags}"));
        let ran = ran.ok();
        (json!([0, 1].map(|index| ran.json()["items"][index]["metadata"]["annotations"].clone())), ran.err)
    };
    assert_eq!(annotations(&config_map("c", ""), "").0, json!([null, {"own": "kept"}]));
    let own = config_map("c, annotations: {config.kubernetes.io/index: '7'}", "");
    assert_eq!(annotations(&own, "").0[0], json!({"config.kubernetes.io/index": "7"}));

    let lab = Lab::offline();
    lab.file("live.yaml", config_map("c, annotations: {weft.dev/release: a/r, config.kubernetes.io/index: '0'}", ""));
    let (released, warnings) =
        annotations(&config_map("c", ""), &format!("--release r --live {}", lab.path("live.yaml").display()));
    assert_eq!(released[0], json!({"config.kubernetes.io/index": "0"}));
    assert!(warnings.contains("stays only because it is live"), "{warnings}");
}

#[test]
fn it_edits_objects_that_have_only_a_generate_name() {
    let nameless = |more: &str| config_map("x", more).replace("name: x", "generateName: x-");
    let ran = run(&answering(&nameless("k: v"), ""), "", &nameless(""), "--unmanaged");
    ran.ok().prints(&["generateName: x-", "k: v"]).never_says(&[" name:"]);
}
