//! Plugins in each language, built by the language's real tool. Go stands for the rest in every run of the tests.

mod conformance;
mod slow;

use std::fs;
use std::io::{BufRead, BufReader};

use crate::lab::{Lab, Ran, repository, search_path, signal, start};
use crate::objects::config_map;

fn with_tools(lab: &Lab, line: &str) -> std::process::Command {
    let tools = std::env::var_os("WEFT_LANGUAGE_TOOLS").expect("tests/run.sh installs the languages' tools");
    let mut command = lab.command(line);
    command.env("PATH", search_path(&std::env::split_paths(&tools).collect::<Vec<_>>()));
    command.env("WEFT_CACHE_DIR", lab.path("cache")).env("CARGO_TARGET_DIR", repository("target/languages"));
    command.env("ZIG_GLOBAL_CACHE_DIR", repository("target/languages/zig"));
    command.env("GOCACHE", repository("target/languages/go")).env("GOPROXY", "off");
    command
}

/// Runs a shell script with the languages' tools on PATH, and a compile cache that starts empty.
pub fn shell(lab: &Lab, script: &str) -> Ran {
    Ran::of(start(with_tools(lab, "sh -e"), script.into()))
}

/// The `sh` blocks of a page, as one script.
pub fn script_of(page: &str) -> String {
    let text = fs::read_to_string(repository(page)).unwrap();
    text.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect()
}

fn follow_the_tutorial(language: &str) -> Lab {
    let (lab, script) = (Lab::offline(), script_of("docs/tutorial.md"));
    assert!(script.contains("--lang go"));
    let phrases = ["[team] /metadata/labels/team", "team: payments", "2 passed, 0 failed", "idempotent"];
    shell(&lab, &script.replace("--lang go", &format!("--lang {language}")))
        .ok()
        .prints(&phrases)
        .never_says(&["warning"]);
    lab
}

#[test]
fn the_tutorial_works_as_written() {
    let lab = follow_the_tutorial("go");
    lab.file("plugins/team/more.go", "package main\n");
    for command in ["weft plugin test plugins", "weft plugin validate plugins"] {
        shell(&lab, command).exits(1).prints(&["more.go has changed since", "weft plugin build", "plugins/team`"]);
    }
    let render =
        |directory: &str| lab.run(&format!("weft render -f - --plugins {directory}"), &config_map("c", "")).ok();
    render("plugins").warns(&["more.go has changed since", "weft plugin build plugins/team"]);
    render("plugins/team").never_says(&["has not been built"]);
    for misplaced in ["plugins/pipelines.yaml", "plugins/team/pipeline.yaml"] {
        lab.run(&format!("mv plugins/pipeline.yaml {misplaced}"), "").ok();
        render("plugins").warns(&[&format!("{misplaced} is not read"), "move it to plugins/pipeline.yaml"]);
        lab.run(&format!("mv {misplaced} plugins/pipeline.yaml"), "").ok();
    }
}

#[test]
fn go_conforms() {
    conformance::check("go");
}

#[test]
fn a_go_command_from_the_first_release_builds_and_runs_and_is_tested_again_when_saved() {
    let lab = Lab::offline();
    lab.copy("tests/frozen/go-command", "team").copy("host/templates/common/tests", "team/tests");
    let mut watch = start(with_tools(&lab, "weft plugin test team --watch"), String::new());
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut next_summary = || lines.find(|line| line.contains(" passed, ")).unwrap();
    assert_eq!(next_summary(), "1 passed, 0 failed");
    let source = fs::read_to_string(lab.path("team/main.go")).unwrap();
    lab.file(
        "next.go",
        source
            .replace(r#""team")"#, r#""squad"); os.Stdout.WriteString("hello\n")"#)
            .replace(r#"import "cmp""#, r#"import ("cmp"; "os")"#),
    );
    fs::rename(lab.path("next.go"), lab.path("team/main.go")).unwrap();
    assert_eq!(next_summary(), "0 passed, 1 failed");
    signal(watch.id(), "TERM");
    watch.wait().unwrap();

    lab.file("in.yaml", config_map("c", ""));
    shell(&lab, "weft render -f in.yaml --plugins .").ok().prints(&["squad: platform"]).warns(&["[team] hello"]);
    lab.pipeline("steps: [{plugin: ../team/team.wasm, config: {vaule: a}}]");
    shell(&lab, "weft render -f in.yaml --plugins p").fails(&[r#"status 1: bad config: json: unknown field "vaule""#]);
}
