//! One test's own folder and namespace, and the commands that it runs in them.
//!
//! Both tiers include this file. Each has a module `tier`, which says what else its labs can use.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::tier;

static LABS: AtomicUsize = AtomicUsize::new(0);

/// In files, input and arguments, `$NS` stands for the namespace, which also makes cluster-wide names unique.
pub struct Lab {
    pub ns: String,
    folder: TempDir,
}

/// A command that has ended.
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(90), "never saw that {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

impl Lab {
    /// Its kubeconfig does not exist.
    pub fn offline() -> Self {
        Self { ns: format!("lab{}", LABS.fetch_add(1, Ordering::Relaxed)), folder: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn file(&self, name: &str, text: impl AsRef<str>) -> &Self {
        self.bytes(name, self.fill(text.as_ref()).as_bytes())
    }

    pub fn bytes(&self, name: &str, bytes: &[u8]) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    /// Copies a file or a folder of the repository.
    pub fn copy(&self, from: &str, to: &str) -> &Self {
        fs::create_dir_all(self.path(to).parent().unwrap()).unwrap();
        assert!(Command::new("cp").arg("-R").arg(repository(from)).arg(self.path(to)).status().unwrap().success());
        self
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("$NS", &self.ns)
    }

    /// Writes `p/pipeline.yaml` with these keys, beside the probe plugin that they name.
    pub fn pipeline(&self, keys: &str) -> &Self {
        let name = if keys.contains("hook-probe") { "hook-probe" } else { "probe" };
        if keys.contains(name) {
            self.bytes(&format!("p/{name}.wasm"), &tier::probe(name));
        }
        self.file("p/pipeline.yaml", format!("apiVersion: weft.dev/v1\nkind: Pipeline\n{keys}\n"))
    }

    /// A command line whose words are split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let line = self.fill(line);
        let mut words = line.split_whitespace();
        let mut command = match words.next().unwrap() {
            "weft" => Command::new(env!("CARGO_BIN_EXE_weft")),
            other => Command::new(other),
        };
        command.args(words).current_dir(self.folder.path()).env("KUBECONFIG", self.path("kubeconfig"));
        command.env("KUBECACHEDIR", self.path("kubectl-cache"));
        command.env("WEFT_CACHE_DIR", env!("CARGO_TARGET_TMPDIR")).env("HELM_CACHE_HOME", self.path("helm"));
        command.env("HELM_DATA_HOME", self.path("helm")).env("HELM_CONFIG_HOME", self.path("helm"));
        command.env("DOCKER_CONFIG", self.path("docker")).env("REGISTRY_AUTH_FILE", self.path("podman.json"));
        command.env("PATH", search_path(&[self.path("bin")]));
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR").env_remove("RUST_LOG");
        command
    }

    /// Runs a command line with these variables set.
    pub fn run_with(&self, variables: &[(&str, &str)], line: &str, input: &str) -> Ran {
        let mut command = self.command(line);
        command.envs(variables.iter().copied());
        Ran::of(start(command, self.fill(input)))
    }

    pub fn start(&self, line: &str, input: &str) -> Child {
        start(self.command(line), self.fill(input))
    }

    pub fn run(&self, line: &str, input: &str) -> Ran {
        Ran::of(self.start(line, input))
    }

    /// Runs a line of shell with at most 3 GiB of data, and two minutes of processor time for each program.
    pub fn capped(&self, line: &str) -> Ran {
        let mut command = self.command("bash -c");
        command.arg(format!("ulimit -d 3145728 -t 120; {}", self.fill(line)));
        Ran::of(start(command, String::new()))
    }

    pub fn weft(&self, arguments: &str) -> Ran {
        self.run(&format!("weft {arguments}"), "")
    }

    /// The objects that `render` makes of the input.
    #[track_caller]
    pub fn render(&self, input: &str, flags: &str) -> Vec<Value> {
        self.run(&format!("weft render -f - -o json {flags}"), input).ok().json()["items"].as_array().unwrap().clone()
    }

    pub fn plan(&self, input: &str, flags: &str) -> Ran {
        self.run(&format!("weft plan r -f - {flags}"), input)
    }
}

/// PATH with these folders first, and then the `weft` that is being tested.
pub fn search_path(first: &[PathBuf]) -> std::ffi::OsString {
    let own = Path::new(env!("CARGO_BIN_EXE_weft")).parent().unwrap().to_path_buf();
    let rest = tier::programs();
    std::env::join_paths(first.iter().cloned().chain([own]).chain(std::env::split_paths(&rest))).unwrap()
}

pub fn start(mut command: Command, input: String) -> Child {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    // A command that refuses its arguments reads nothing.
    std::thread::spawn(move || _ = stdin.write_all(input.as_bytes()));
    child
}

pub fn signal(process: u32, name: &str) {
    assert!(Command::new("kill").args(["-s", name, &process.to_string()]).status().unwrap().success());
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), out, err }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// It exits with 2, and its standard error has all these phrases.
    #[track_caller]
    pub fn fails(self, phrases: &[&str]) -> Self {
        self.exits(2).warns(phrases)
    }

    #[track_caller]
    pub fn warns(self, phrases: &[&str]) -> Self {
        phrases.iter().for_each(|phrase| assert!(self.err.contains(phrase), "no {phrase:?} on stderr of {self}"));
        self
    }

    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        phrases.iter().for_each(|phrase| assert!(self.out.contains(phrase), "no {phrase:?} on stdout of {self}"));
        self
    }

    /// Neither output has any of these phrases.
    #[track_caller]
    pub fn never_says(self, phrases: &[&str]) -> Self {
        phrases.iter().for_each(|phrase| {
            assert!(!self.out.contains(phrase) && !self.err.contains(phrase), "{phrase:?} in {self}")
        });
        self
    }

    #[track_caller]
    pub fn prints_nothing(self) -> Self {
        assert!(self.out.is_empty(), "{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error} in {self}"))
    }

    /// The lines that say what became of each object, in order, as `outcome Kind/name`.
    pub fn done(&self) -> Vec<String> {
        let line = |line: &str| {
            let (object, outcome) =
                line.split_once(' ').filter(|(object, outcome)| object.contains('/') && !outcome.contains(' '))?;
            Some(format!("{outcome} {}/{}", object.split('/').next()?, object.rsplit('/').next()?))
        };
        self.out.lines().filter_map(line).collect()
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tail = |text: &str| text[text.floor_char_boundary(text.len().saturating_sub(3000))..].to_string();
        write!(
            f,
            "a command that exited with {:?}\n--- stdout\n{}\n--- stderr\n{}",
            self.code,
            tail(&self.out),
            tail(&self.err)
        )
    }
}
