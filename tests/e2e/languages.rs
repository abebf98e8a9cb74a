//! Plugins in each language, built by the language's real tool.

mod hooks;

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::lab::{Lab, Ran, repository, search_path, start};
use crate::objects::{config_map, deployment, secret};

/// Runs a shell script with the languages' tools on PATH, and a compile cache that starts empty.
pub fn shell(lab: &Lab, script: &str) -> Ran {
    let tools = std::env::var_os("WEFT_LANGUAGE_TOOLS").expect("tests/run.sh installs the languages' tools");
    let mut command = lab.command("sh -e");
    command
        .env("PATH", search_path(&std::env::split_paths(&tools).collect::<Vec<_>>()))
        .env("WEFT_CACHE_DIR", lab.path("cache"));
    command.env("CARGO_TARGET_DIR", repository("target/languages"));
    Ran::of(start(command, script.into()))
}

pub const LANGUAGES: [&str; 4] = ["rust", "python", "js", "go"];

/// Building and compiling these is slow, so the tests that need them share them.
pub static NEW_PLUGINS: LazyLock<NewPlugins> = LazyLock::new(NewPlugins::build);

pub struct NewPlugins {
    /// Has a new plugin in each language as `p/in-LANGUAGE`, and their compiled code in `cache`. The
    /// components among them have been given both hooks. `hooks` has the Rust scaffold of each hook.
    pub lab: Lab,
    /// The command that met them first, and so compiled them.
    first_use: Ran,
    /// A static is never dropped. This removes the folder when its input closes, at the end of the process.
    _cleaner: Child,
}

impl NewPlugins {
    fn build() -> Self {
        let lab = Lab::offline();
        let mut cleaner = Command::new("sh");
        cleaner.args(["-c", r#"read -r _; rm -rf "$0""#]).arg(lab.path("")).stdin(Stdio::piped());
        let _cleaner = cleaner.spawn().unwrap();
        for language in LANGUAGES {
            shell(&lab, &format!("weft plugin new p/in-{language} --lang {language}")).ok();
            hooks::add_to_scaffold(&lab, language);
            shell(&lab, &format!("cd p/in-{language}; weft plugin build")).ok();
        }
        // Every Rust scaffold builds to the same file of the shared target folder, so they must take turns.
        for hook in ["readiness", "review"] {
            shell(&lab, &format!("weft plugin new hooks/{hook} --hook {hook}; weft plugin build hooks/{hook}")).ok();
        }
        let first_use = shell(&lab, "weft plugin list p").ok();
        Self { lab, first_use, _cleaner }
    }
}

#[test]
fn a_new_plugin_in_each_language_builds_and_validates() {
    let NewPlugins { lab, first_use, .. } = &*NEW_PLUGINS;
    assert!(first_use.err.contains("compiling the plugin `in-python`"), "{first_use}");
    assert!(!first_use.err.contains("in-rust"));
    assert_eq!(first_use.out.matches("ordinary+readiness+review").count(), 3, "{first_use}");
    assert_eq!(
        shell(lab, "weft plugin test p; weft plugin validate p/in-*").ok().prints(&["4 passed", "36 passed"]).err,
        ""
    );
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

#[test]
fn the_tutorial_works_as_written() {
    let (lab, tutorial) = (Lab::offline(), std::fs::read_to_string(repository("docs/tutorial.md")).unwrap());
    let script: String = tutorial.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    shell(&lab, &script).ok().prints(&[
        "[team] /metadata/labels/team",
        "team: payments",
        "2 passed, 0 failed",
        "idempotent",
    ]);
}
