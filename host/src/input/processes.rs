//! The programs that one load runs, so that they end when the load is given up.

use std::collections::HashMap;
use std::io::{self, Read};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use crate::report::Reporter;

const POLL_EVERY: Duration = Duration::from_millis(1);

#[derive(Clone, Default)]
pub struct Processes(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// By process id, each with what it is doing. None has been reaped, so no other process can have its id.
    running: HashMap<u32, (Child, String)>,
    is_closed: bool,
}

/// Dropping it kills the programs that still run, and lets no more start.
pub struct KillOnDrop<'a>(Processes, &'a Reporter);

impl Processes {
    pub fn kill_on_drop<'a>(&self, reporter: &'a Reporter) -> KillOnDrop<'a> {
        KillOnDrop(self.clone(), reporter)
    }

    /// Like `Command::output`. `activity` says what the program does, for when it has to be killed.
    pub fn output(&self, command: &mut Command, activity: String) -> io::Result<Output> {
        let (id, stdout, stderr) = {
            let mut state = self.0.lock();
            if state.is_closed {
                return Err(io::ErrorKind::Interrupted.into());
            }
            let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            let started = (child.id(), child.stdout.take(), child.stderr.take());
            state.running.insert(child.id(), (child, activity));
            started
        };
        let stderr = thread::Builder::new().spawn(|| read_all(stderr))?;
        let (stdout, stderr) = (read_all(stdout)?, stderr.join().map_err(|_| io::ErrorKind::Other)??);
        // Waiting would hold the lock, and a program may go on after it has closed its output.
        loop {
            let mut state = self.0.lock();
            let (child, _) = state.running.get_mut(&id).ok_or(io::ErrorKind::Interrupted)?;
            if let Some(status) = child.try_wait()? {
                state.running.remove(&id);
                return Ok(Output { status, stdout, stderr });
            }
            drop(state);
            thread::sleep(POLL_EVERY);
        }
    }
}

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        let Self(Processes(state), reporter) = self;
        let mut state = state.lock();
        state.is_closed = true;
        for (_, (mut child, activity)) in state.running.drain() {
            #[cfg(target_os = "linux")]
            kill_with_descendants(child.id());
            _ = child.kill().and_then(|()| child.wait());
            reporter.note(format!("stopped {activity}"));
        }
    }
}

fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.ok_or(io::ErrorKind::BrokenPipe)?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// What hangs is often a program's own child, such as kustomize's `git`. A process group would reach those too, but
/// its members could no longer ask for a password on the terminal.
#[cfg(target_os = "linux")]
fn kill_with_descendants(id: u32) {
    use rustix::process::{Pid, Signal, kill_process};

    let Some(process) = id.try_into().ok().and_then(Pid::from_raw) else { return };
    // While it is stopped, it starts no more children and reaps none.
    _ = kill_process(process, Signal::STOP);
    let as_child = |entry: std::fs::DirEntry| {
        let child: u32 = entry.file_name().to_str()?.parse().ok()?;
        let status = std::fs::read_to_string(entry.path().join("status")).ok()?;
        let parent: u32 = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()?;
        (parent == id).then_some(child)
    };
    for child in std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(as_child) {
        kill_with_descendants(child);
    }
    _ = kill_process(process, Signal::KILL);
}
