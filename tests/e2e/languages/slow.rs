//! The guests that take minutes to build and compile. tests/run.sh leaves these out while tests/languages.sha256 shows that
//! they have passed with today's sources.

use std::fs;
use std::net::TcpListener;

use super::conformance::{self, with_calls};
use super::{follow_the_tutorial, script_of, shell};
use crate::lab::{Lab, Ran, repository};
use crate::objects::{config_map, deployment, secret};

const MISSPELT_VISIT: [&str; 2] = ["`vist` is never called by Weft; did you mean `visit`?", "the plugin does nothing"];

fn check_scaffolds(language: &str) -> Lab {
    let lab = follow_the_tutorial(language);
    for hook in ["readiness", "review"] {
        shell(
            &lab,
            &format!("weft plugin new hooks/{hook} --lang {language} --hook {hook}; weft plugin build hooks/{hook}"),
        )
        .ok();
    }
    let ran = shell(&lab, "weft plugin test hooks; weft plugin validate hooks/*");
    ran.ok().prints(&["3 passed", "ok      assess copes", "ok      review copes"]);
    lab
}

/// Edits the tutorial's plugin with sed, and builds and runs it.
fn render_after(lab: &Lab, edit: &str, source: &str) -> Ran {
    shell(lab, &format!("sed -i '{edit}' plugins/team/{source}; weft plugin build plugins/team")).ok();
    lab.run("weft render -f - --plugins plugins", &config_map("c", ""))
}

/// Builds `folder` again, and says whether its Wasm has kept its bytes.
fn is_the_same_when_built_again(lab: &Lab, folder: &str) -> bool {
    let read = || fs::read(lab.path(&format!("{folder}/{}.wasm", folder.rsplit('/').next().unwrap()))).unwrap();
    let before = read();
    shell(lab, &format!("weft plugin build {folder}")).ok();
    before == read()
}

fn check_compiled_scaffolds(language: &str) -> Lab {
    let lab = check_scaffolds(language);
    assert!(is_the_same_when_built_again(&lab, "plugins/team"));
    lab.run(&format!("grep -c {} plugins/team/team.wasm", lab.path("").display()), "").exits(1);
    lab
}

/// What a language with types cannot say.
fn check_nonsense_is_refused(lab: &Lab) {
    lab.file("nonsense/verdict/step.yaml", "hook: readiness");
    lab.file("nonsense/verdict/input.yaml", config_map("c, annotations: {verdict: nonsense}", ""));
    lab.file("nonsense/verdict/error.txt", "ConfigMap/c: `assess` must return a verdict");
    lab.file("nonsense/false/step.yaml", "hook: review\nconfig: {catch: true}").file("nonsense/false/input.yaml", "");
    lab.file("nonsense/false/error.txt", "`review` must return");
    shell(lab, "weft plugin test nonsense --plugin conformance").ok().prints(&["2 passed"]);
}

fn check_rebuilt_only_after_a_change(lab: &Lab, library: &str) {
    assert!(is_the_same_when_built_again(lab, "conformance"));
    shell(lab, &format!("echo >>$(echo conformance/{library})")).ok();
    assert!(!is_the_same_when_built_again(lab, "conformance"));
}

#[test]
fn rust_conforms() {
    conformance::check("rust");
}

#[test]
fn python_conforms() {
    let lab = conformance::check("python");
    check_nonsense_is_refused(&lab);
    with_calls(&lab, "[[late-imports]]");
    shell(&lab, "weft render -f in.yaml --plugins p").ok().warns(&[r"2031 1/2 [('a', 2)] b'\xe9'"]);
    check_rebuilt_only_after_a_change(&lab, ".venv/lib/*/site-packages/hexer.py");
}

#[test]
fn js_conforms() {
    let lab = conformance::check("js");
    check_nonsense_is_refused(&lab);
    check_rebuilt_only_after_a_change(&lab, "node_modules/hexer/index.js");
}

#[test]
fn typescript_conforms() {
    conformance::check("typescript");
}

#[test]
fn c_conforms() {
    conformance::check("c");
}

#[test]
fn zig_conforms() {
    conformance::check("zig");
}

#[test]
fn rust_scaffolds_work_and_printing_gets_a_warning() {
    let lab = check_compiled_scaffolds("rust");
    let ran = shell(&lab, r#"cd plugins/team; echo 'pub fn f() { println!("lost") }' >>src/lib.rs; weft plugin build"#);
    ran.ok().warns(&["src/lib.rs:28: `println!` prints nothing", "context::log"]);
}

#[test]
fn go_scaffolds_work_and_can_be_vetted_natively() {
    shell(&check_compiled_scaffolds("go"), "cd plugins/team; go vet ./...; go build -o /dev/null").ok();
}

#[test]
fn python_scaffolds_work_and_pass_a_type_checker() {
    let lab = check_scaffolds("python");
    shell(&lab, "for p in plugins/team hooks/*; do (cd $p; mypy plugin.py); done").ok();
    render_after(&lab, "s/def visit/def vist/", "plugin.py").fails(&MISSPELT_VISIT);
}

#[test]
fn js_scaffolds_work() {
    let lab = check_scaffolds("javascript");
    render_after(
        &lab,
        r#"s|object.setLabel(key, value)|object.set("/spec/replicas", object.get("/no") * 2)|"#,
        "plugin.js",
    )
    .fails(&["JSON has no NaN"]);
    render_after(&lab, "s/visit(/vist(/", "plugin.js").fails(&MISSPELT_VISIT);
}

#[test]
fn typescript_scaffolds_work_and_a_wrong_type_fails_the_build() {
    let script =
        "cd plugins/team; sed -i.old 's/setLabel(key, value)/setLabel(key, [value])/' plugin.ts; weft plugin build";
    shell(&check_scaffolds("typescript"), script).fails(&["plugin.ts(", "string[]"]);
}

#[test]
fn c_scaffolds_work() {
    check_compiled_scaffolds("c");
}

#[test]
fn zig_scaffolds_work() {
    check_compiled_scaffolds("zig");
}

#[test]
fn a_language_with_no_sdk_works_as_its_page_says() {
    shell(&Lab::offline(), &script_of("docs/another-language.md")).ok().prints(&["seen: \"yes\"", "0 failed"]);
}

#[test]
fn the_examples_pass_their_cases_and_work_together() {
    let lab = Lab::new();
    lab.copy("examples/languages", "p");
    // The Rust one builds in the workspace, with its SDK.
    let sidecar = repository("examples/languages/sidecar").display().to_string();
    shell(&lab, &format!("cp $(weft plugin build {sidecar}) p/sidecar; for p in passwords budgets policy; do weft plugin build p/$p; done")).ok();
    lab.file(
        "in.yaml",
        deployment("web", "app:1", "replicas: 2") + &secret("db, annotations: {example.com/generate: password}", ""),
    );
    shell(&lab, "weft plugin validate p -f in.yaml; weft plugin test p").ok().never_says(&["assess", "review"]);

    shell(&lab, "weft apply r -f in.yaml --plugins p --yes")
        .ok()
        .prints(&["PodDisruptionBudget/", "restartPolicy: Always"]);
    let password = lab.get("secret/db")["data"]["password"].clone();
    shell(&lab, "weft apply r -f in.yaml --plugins p")
        .ok()
        .prints(&["up to date"])
        .never_says(&[password.as_str().unwrap()]);
    shell(&lab, &lab.fill("weft apply r -n $NS-other --create-namespace -f in.yaml --plugins p --yes")).ok();
    assert_ne!(lab.get("secret/db -n $NS-other")["data"]["password"], password);
}

#[test]
fn a_python_plugin_reaches_no_file_variable_or_socket() {
    let (lab, listener) = (Lab::offline(), TcpListener::bind("127.0.0.1:0").unwrap());
    lab.weft("plugin new curious --lang python").ok();
    let source = format!(
        r#"
import os, socket, weft

def connect():
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", {port}))

def assess(obj):
    return weft.READY

class Curious(weft.Plugin):
    name, version = "curious", "1"

    def visit(self, obj):
        for attempt in (lambda: open({file:?}).read(), lambda: os.listdir("."), lambda: os.environ["PRIVATE"], connect):
            try:
                print("got", attempt())
            except (OSError, KeyError):
                print("refused")
        obj.get("/metadata/labels").items()

Interceptor = weft.export(Curious)
"#,
        port = listener.local_addr().unwrap().port(),
        file = lab.path("in.yaml"),
    );
    lab.file("curious/plugin.py", source).file("in.yaml", config_map("c", ""));
    let ran = shell(&lab, "export PRIVATE=value; weft plugin build curious; weft render -f in.yaml --plugins .");
    let ran = ran.fails(&["ConfigMap/c", "AttributeError", "plugin.py"]).never_says(&["got"]);
    let ran = ran.warns(&["`assess` is not a method of the plugin"]);
    assert_eq!(ran.err.matches("[curious] refused").count(), 4);
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}
