//! Starts a throwaway control plane. With arguments, it runs them as a command against it, and then stops.

mod kubelet;
mod plane;

use std::io::{Write, stderr, stdout};
use std::process::{Command, ExitCode};

fn main() -> anyhow::Result<ExitCode> {
    let plane = plane::ControlPlane::start()?;
    let mut arguments = std::env::args_os().skip(1);
    if let Some(program) = arguments.next() {
        let status = Command::new(program).args(arguments).env("KUBECONFIG", plane.kubeconfig()).status()?;
        return Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    writeln!(stdout(), "export KUBECONFIG={}", plane.kubeconfig().display())?;
    writeln!(
        stderr(),
        "The control plane is up. Paste that line into another shell. Ctrl-C stops it and deletes its data."
    )?;
    loop {
        std::thread::park();
    }
}
