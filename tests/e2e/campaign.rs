//! Cuts commands short at random writes, recovers, and checks that nothing is lost or left behind.
//!
//! A chain is one release that meets one fault after another. tests/campaign.sh runs many; CI runs a fixed few.

mod check;
mod inject;
mod input;

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;

use self::check::State;
pub use self::inject::{Injection, inject};
use self::input::Input;
use crate::lab::Lab;
use crate::objects::config_map;
use crate::proxy::Proxy;

const FAULTS_PER_CHAIN: u64 = 10;
/// Most of a chain's time goes to waiting out the Lease of a dead writer.
const SIDE_BY_SIDE: u64 = 20;
/// About as many as a command makes. If it ends sooner, no fault is counted, and the chain goes on.
const WRITES: usize = 16;

#[derive(Clone)]
enum Command {
    Apply(usize),
    /// The number of the revision, and the input that it was made from.
    Rollback(u64, usize),
    Delete,
}

struct Chain {
    lab: Lab,
    proxy: Proxy,
    random: Rng,
    /// The index of each is its `--release-version`.
    inputs: Vec<Input>,
    has_bystander: bool,
}

#[test]
fn no_fault_loses_anything_or_leaves_anything_behind() {
    let setting = |name: &str| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let (chains, length) =
        setting("WEFT_FAULTS").map_or((4, 2), |faults| (faults.div_ceil(FAULTS_PER_CHAIN), FAULTS_PER_CHAIN));
    let first = setting("WEFT_FAULT_SEED").unwrap_or(1);
    eprintln!("seed {first}");
    let (next, tally, failed) = (AtomicU64::new(0), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let work = || {
        let indices =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|index| *index < chains);
        for seed in indices.map(|index| first + index) {
            if catch_unwind(|| Chain::new(seed).run(seed, length, &tally)).is_err() {
                failed.lock().unwrap().push(seed);
            }
        }
    };
    std::thread::scope(|scope| (0..SIDE_BY_SIDE.min(chains)).for_each(|_| _ = scope.spawn(work)));
    for (what, count) in tally.into_inner().unwrap() {
        eprintln!("{count:5} {what}");
    }
    assert_eq!(failed.into_inner().unwrap(), [0; 0], "the chains with these seeds failed");
}

#[test]
fn a_revision_whose_head_is_refused_leaves_no_part() {
    let lab = Lab::new();
    lab.apply(&config_map("c", "k: old"), "").ok();
    let proxy = Proxy::start(&lab);
    let before = State::read(&proxy, &lab.ns).parts;
    let is_head = |request: &str| request.starts_with("PUT") && request.contains("/secrets/weft.r?");
    let (ran, _) =
        inject(&lab, &proxy, "weft apply r -f - --yes", &config_map("c", "k: new"), Injection::Refusal, is_head);
    ran.fails(&["cannot write the release's record"]);
    assert_eq!(State::read(&proxy, &lab.ns).parts, before);
}

impl Chain {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let has_bystander = random.bool();
        let lab = if has_bystander { Lab::new() } else { Lab::without_namespace() };
        if has_bystander {
            lab.create(&config_map("bystander", ""));
        }
        Self { proxy: Proxy::start(&lab), lab, random, inputs: Vec::new(), has_bystander }
    }

    fn run(mut self, seed: u64, length: u64, tally: &Mutex<BTreeMap<String, usize>>) {
        let mut faults = 0;
        while faults < length {
            let before = self.state();
            let command = self.choose(&before);
            let (injection, at) = (self.random.choice(Injection::MIX).unwrap(), self.random.usize(1..=WRITES));
            let (line, input) = self.line(&command);
            let mut writes = 0;
            let is_due = move |_: &str| {
                writes += 1;
                writes == at
            };
            let (ran, request) = inject(&self.lab, &self.proxy, &line, &input, injection, is_due);
            let Some(request) = request else {
                ran.ok();
                self.check(&before, &[&command]);
                continue;
            };
            let name = match command {
                Command::Apply(_) if before.revisions().is_empty() => "install",
                Command::Apply(_) => "upgrade",
                Command::Rollback(..) => "rollback",
                Command::Delete => "delete",
            };
            let (how, recovery) = match (self.random.u8(..5), self.rollback(&self.state())) {
                (0, _) => ("a delete", Command::Delete),
                (1..3, Some(rollback)) => ("a rollback", rollback),
                _ => ("a retry", command.clone()),
            };
            eprintln!("chain {seed} ({}): {name}, {injection:?} at {request}, then {how}", self.lab.ns);
            assert!(matches!(ran.code, None | Some(0 | 2)), "{ran}");
            self.recover(&recovery);
            self.check(&before, &[&command, &recovery]);
            faults += 1;
            let place = check::describe_write(&request);
            for what in [
                "in all".into(),
                format!("in {name}"),
                format!("of {injection:?}"),
                format!("at {place}"),
                format!("then {how}"),
            ] {
                *tally.lock().unwrap().entry(what).or_default() += 1;
            }
        }
    }

    fn choose(&mut self, state: &State) -> Command {
        match (self.random.u8(..10), self.rollback(state)) {
            (0..3, Some(rollback)) => rollback,
            (3..5, Some(_)) => Command::Delete,
            _ => {
                self.inputs.push(Input::random(&mut self.random, self.inputs.len()));
                Command::Apply(self.inputs.len() - 1)
            }
        }
    }

    /// To any revision that succeeded, and is not about to be dropped from the history.
    fn rollback(&mut self, state: &State) -> Option<Command> {
        let recent = state.revisions().iter().rev().take(6);
        let succeeded = recent.filter(|revision| check::has_succeeded(revision)).collect::<Vec<_>>();
        let revision = self.random.choice(succeeded)?;
        Some(Command::Rollback(
            revision["number"].as_u64().unwrap(),
            revision["version"].as_str().unwrap().parse().unwrap(),
        ))
    }

    /// The command line, and its standard input.
    fn line(&self, command: &Command) -> (String, String) {
        match command {
            Command::Apply(index) => (
                format!("weft apply r -f - --yes --create-namespace --release-version {index}"),
                self.inputs[*index].manifests(),
            ),
            Command::Rollback(number, _) => (format!("weft rollback r {number} --yes"), String::new()),
            Command::Delete => ("weft delete r --yes".into(), String::new()),
        }
    }

    fn recover(&self, command: &Command) {
        let (line, input) = self.line(command);
        if matches!(command, Command::Delete) && self.state().has_no_trace() {
            self.lab.run(&line, &input).fails(&["there is no release"]);
        } else {
            self.lab.run(&line, &input).ok().never_says(&["was lost"]);
        }
    }

    fn state(&self) -> State {
        State::read(&self.proxy, &self.lab.ns)
    }

    /// `commands` have run since the state was `before`, and the last of them has succeeded.
    fn check(&self, before: &State, commands: &[&Command]) {
        let target = |command: &&Command| match command {
            Command::Apply(index) | Command::Rollback(_, index) => Some(&self.inputs[*index]),
            Command::Delete => None,
        };
        check::outcome(before, &self.state(), &commands.iter().map(target).collect::<Vec<_>>(), self.has_bystander);
    }
}
