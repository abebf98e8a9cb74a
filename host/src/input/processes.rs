//! The programs that one load runs, so that they end when the load is given up.

use std::collections::HashMap;
use std::io::{self, Read};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::confine::{Allowance, MAX_MEMORY_BYTES, MAX_TIME};
use crate::report::Reporter;

const POLL_EVERY: Duration = Duration::from_millis(1);
const WEIGH_EVERY: Duration = Duration::from_millis(10);
/// For the standard output and the standard error of a confined program.
const MAX_OUTPUT_BYTES: [usize; 2] = [64 << 20, 1 << 20];

#[derive(Clone, Default)]
pub struct Processes(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// By process id, each with what it is doing. None has been reaped, so no other process can have its id.
    running: HashMap<u32, (Child, String)>,
    is_closed: bool,
}

/// Gives all that came through each pipe, with the number of that pipe.
type Pipes = Receiver<io::Result<(usize, Vec<u8>)>>;

/// Dropping it kills the programs that still run, and lets no more start.
pub struct KillOnDrop<'a>(Processes, &'a Reporter);

impl Processes {
    pub fn kill_on_drop<'a>(&self, reporter: &'a Reporter) -> KillOnDrop<'a> {
        KillOnDrop(self.clone(), reporter)
    }

    pub fn is_closed(&self) -> bool {
        self.0.lock().is_closed
    }

    /// Like `Command::output`. `activity` says what the program does, for when it has to be killed. With an `allowance`
    /// it is confined, and its time, its memory and its output are limited.
    pub fn output(&self, command: &mut Command, activity: String, allowance: Option<&Allowance>) -> io::Result<Output> {
        let (id, stdout, stderr) = {
            let mut state = self.0.lock();
            if state.is_closed {
                return Err(io::ErrorKind::Interrupted.into());
            }
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
            let mut child = match allowance {
                Some(allowance) => allowance.spawn(command)?,
                None => command.spawn()?,
            };
            let started = (child.id(), child.stdout.take(), child.stderr.take());
            state.running.insert(child.id(), (child, activity));
            started
        };
        let (sender, pipes) = mpsc::channel();
        let limits = if allowance.is_some() { MAX_OUTPUT_BYTES } else { [usize::MAX; 2] };
        let other = sender.clone();
        thread::Builder::new().spawn(move || sender.send(read_all(stdout, limits[0]).map(|bytes| (0, bytes))))?;
        thread::Builder::new().spawn(move || other.send(read_all(stderr, limits[1]).map(|bytes| (1, bytes))))?;
        let (time, memory) = if allowance.is_some() { (MAX_TIME, MAX_MEMORY_BYTES) } else { (Duration::MAX, u64::MAX) };
        let output = self.wait(id, &pipes, time, memory);
        if let Some((child, _)) = self.0.lock().running.remove(&id) {
            kill(child);
        }
        output
    }

    fn wait(&self, id: u32, pipes: &Pipes, limit: Duration, most_memory: u64) -> io::Result<Output> {
        let (started, mut printed) = (Instant::now(), [None, None]);
        let too_slow = || io::Error::other(format!("it ran for longer than its limit of {}s", limit.as_secs()));
        while printed.contains(&None) {
            match pipes.recv_timeout(WEIGH_EVERY) {
                Ok(read) => read.map(|(pipe, bytes)| printed[pipe] = Some(bytes))?,
                Err(RecvTimeoutError::Timeout) if started.elapsed() < limit => check_memory(id, most_memory)?,
                Err(_) => return Err(too_slow()),
            }
        }
        // Waiting would hold the lock, and a program may go on after it has closed its output.
        while started.elapsed() < limit {
            let mut state = self.0.lock();
            let (child, _) = state.running.get_mut(&id).ok_or(io::ErrorKind::Interrupted)?;
            if let Some(status) = child.try_wait()? {
                state.running.remove(&id);
                let [stdout, stderr] = printed.map(Option::unwrap_or_default);
                return Ok(Output { status, stdout, stderr });
            }
            drop(state);
            thread::sleep(POLL_EVERY);
        }
        Err(too_slow())
    }
}

impl Drop for KillOnDrop<'_> {
    fn drop(&mut self) {
        let Self(Processes(state), reporter) = self;
        let mut state = state.lock();
        state.is_closed = true;
        for (_, (child, activity)) in state.running.drain() {
            kill(child);
            reporter.note(format!("stopped {activity}"));
        }
    }
}

/// The kernel's own limit lets one allocation of any size through, if its addresses were reserved first. Go does that.
fn check_memory(id: u32, most: u64) -> io::Result<()> {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    let kib =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB")?.trim().parse::<u64>().ok());
    match kib.is_some_and(|kib| kib > most >> 10) {
        true => Err(io::Error::other(format!("it ran out of memory, of which it may have {} MiB", most >> 20))),
        false => Ok(()),
    }
}

fn read_all(pipe: Option<impl Read>, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.ok_or(io::ErrorKind::BrokenPipe)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it printed more than its limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

fn kill(mut child: Child) {
    #[cfg(target_os = "linux")]
    kill_with_descendants(child.id());
    _ = child.kill().and_then(|()| child.wait());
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_stopped_by_the_memory_that_it_really_holds() {
        let mut shell = Command::new("sh");
        shell.args(["-c", r"held=$(head -c 20000000 /dev/zero | tr '\0' x); read line"]).stdin(Stdio::piped());
        let (child, (_sender, pipes)) = (shell.spawn().unwrap(), mpsc::channel());
        let ended = Processes::default().wait(child.id(), &pipes, MAX_TIME, 10 << 20);
        let with_room = check_memory(child.id(), 1 << 30);
        kill(child);
        assert_eq!(ended.unwrap_err().to_string(), "it ran out of memory, of which it may have 10 MiB");
        with_room.unwrap();
    }
}
