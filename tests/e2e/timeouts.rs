//! `--timeout` and Ctrl-C, while the input loads and at the question.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;

use crate::fleet::Fleet;
use crate::lab::{Lab, Ran, eventually, signal};
use crate::objects::{config_map, package};
use crate::proxy::{Fault, Proxy, listen};

/// A lab whose `helm` and `kustomize` wait for a child that never ends. They write both process ids to `pids`.
fn lab_with_hanging_tools() -> Lab {
    let lab = Lab::new();
    for tool in ["bin/helm", "bin/kustomize"] {
        lab.file(tool, "#!/bin/sh\nsleep 600 &\necho $$ $! > new\nmv new pids\nwait\n");
        fs::set_permissions(lab.path(tool), fs::Permissions::from_mode(0o755)).unwrap();
    }
    lab.file("chart/Chart.yaml", "").file("overlay/kustomization.yaml", "").file("p/chart/Chart.yaml", "");
    package(&lab, "p", "components: [{name: a, chart: chart}]");
    lab
}

#[track_caller]
fn assert_tools_have_ended(lab: &Lab) {
    for id in fs::read_to_string(lab.path("pids")).unwrap().split_whitespace() {
        // An orphan stays a zombie where the first process reaps none.
        eventually("the tool has ended", || {
            matches!(lab.run(&format!("ps -o stat= -p {id}"), "").out.trim().chars().next(), None | Some('Z'))
        });
    }
}

#[test]
fn a_tool_that_hangs_is_ended_by_the_timeout_and_by_ctrl_c() {
    let ends = |(command, stop): (&str, Option<&str>)| {
        let lab = lab_with_hanging_tools();
        let weft = lab.start(&format!("weft {command}"), "");
        if let Some(name) = stop {
            eventually("the tool runs", || lab.path("pids").exists());
            signal(weft.id(), name);
        }
        let cause = if stop.is_some() { "interrupted" } else { "timed out while loading the input" };
        Ran::of(weft).fails(&[cause, "which was still rendering"]);
        assert_tools_have_ended(&lab);
    };
    let cases = [
        ("apply r -f chart --yes --timeout 8s", None),
        ("plan r -f overlay --timeout 8s", None),
        ("plan r -f chart", Some("INT")),
        // A confined tool could not write down its process ids.
        ("apply r -f p --yes --confinement off", Some("TERM")),
    ];
    std::thread::scope(|scope| cases.into_iter().for_each(|case| _ = scope.spawn(move || ends(case))));
}

#[test]
fn an_input_that_never_arrives_is_given_up() {
    let (lab, mut connections) = (Lab::new(), Vec::new());
    let registry = listen(move |connection| connections.push(connection));
    lab.run("mkfifo pipe", "").ok();
    let inputs = ["r -f -".into(), format!("r -f oci://{registry}/silent:1"), "--plan pipe".into()];
    let applies = inputs.map(|input: String| {
        let mut command = lab.command(&format!("weft apply {input} --yes --timeout 3s"));
        let mut apply = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        (apply.stdin.take(), apply)
    });
    for (_open_input, apply) in applies {
        Ran::of(apply).fails(&["timed out while loading the input"]);
    }
}

#[test]
fn the_time_at_the_question_does_not_count_and_ctrl_c_ends_it() {
    let lab = Lab::new();
    lab.file("in.yaml", config_map("c", ""));
    let asked = || {
        let command = lab.command("weft apply r -f in.yaml --timeout 25s");
        let mut terminal = rexpect::session::spawn_command(command, Some(120_000)).unwrap();
        terminal.exp_string("[y/N]").unwrap();
        terminal
    };
    lab.weft("plan r -f in.yaml").ok();
    let mut terminal = asked();
    terminal.send_control('c').unwrap();
    assert!(terminal.exp_eof().unwrap().contains("interrupted") && !lab.exists("secrets"));
    let mut terminal = asked();
    std::thread::sleep(Duration::from_secs(25));
    terminal.send_line("y").unwrap();
    let said = terminal.exp_eof().unwrap();
    assert!(said.contains("is installed"), "{said}");
}

#[test]
fn the_timeout_of_a_release_resource_is_for_all_its_phases_together() {
    let mut fleet = Fleet::installed();
    let proxy = Proxy::start(&fleet.lab);
    // Reading the source, planning and applying each get one delay. Each fits the timeout, and the three do not.
    let mut slow = vec!["/configmaps/r-source", "/configmaps/c?", "/selfsubjectaccessreviews"];
    proxy.script(move |request| match slow.extract_if(.., |path| request.contains(*path)).next() {
        Some(_) => Fault::Delay(Duration::from_secs(3)),
        None => Fault::None,
    });
    fleet.start("--kubeconfig proxied");
    fleet.manifests(&config_map("c", "")).release("r", "timeout: 8s, retries: 0");
    eventually("the attempt has timed out", || fleet.status().to_string().contains("timed out"));
    assert!(!fleet.lab.exists("configmap/c"));
}
