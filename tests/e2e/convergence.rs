//! An upgrade or a rollback ends where a fresh install of the same manifests would, whatever came before.
//!
//! A *sequence* is one object, taken through several manifests while other managers edit it. The sequences of a batch
//! share one release. tests/convergence.sh runs many batches.

mod changes;
mod check;
mod compare;

use std::io::{Write, stderr};

use fastrand::Rng;
use serde_json::{Value, json};

use self::changes::Schemas;
use self::check::{check_plan, check_result};
use self::compare::{additions, content, describe};
use crate::api::{Api, path};
use crate::lab::Lab;

const ROUNDS: usize = 6;
const COPIES_OF_EACH_KIND: usize = 2;
/// How often a change is drawn again, when the server finds it invalid.
const DRAWS: usize = 20;
/// Another manager has added a container that the manifest rules out, or a list item with no key, which no apply can merge.
const OBSTRUCTIONS: [&str; 2] = ["the server refuses it beside", "omits all key fields"];
const FLAGS: &str = "--recreate --delete-data";

#[test]
fn an_upgrade_ends_where_a_fresh_install_would() {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, count) = (setting("WEFT_CONVERGENCE_SEED", 1), setting("WEFT_CONVERGENCE_BATCHES", 1));
    let world = World::new();
    let mut totals = Totals::default();
    for seed in first..first + count {
        Batch::install(&world, seed, &mut totals).run();
    }
    let Totals { sequences, upgrades, edits, recreates, obstructions, warnings, faults } = totals;
    let summary = format!(
        "{sequences} sequences: {upgrades} changed manifests, {edits} edits by others, {recreates} recreates, \
         {obstructions} blocked by another manager's item, {warnings} warned of another API version, {faults} faults"
    );
    assert_eq!(faults, 0, "{summary}");
    assert!(upgrades > sequences && edits > sequences, "the generator makes too few changes: {summary}");
    println!("{summary}");
}

#[derive(Default)]
struct Totals {
    sequences: usize,
    upgrades: usize,
    edits: usize,
    recreates: usize,
    obstructions: usize,
    warnings: usize,
    faults: usize,
}

struct World {
    /// Its release is upgraded.
    lab: Lab,
    /// Its release is always a new one.
    fresh: Lab,
    /// Its namespace stays empty, for dry runs.
    empty: Lab,
    api: Api,
    schemas: Schemas,
    first: Vec<Value>,
}

impl World {
    fn new() -> Self {
        let lab = Lab::new();
        lab.create(include_str!("convergence/gadgets.yaml"));
        lab.kubectl("wait --for condition=Established crd/gadgets.$NS.test");
        // The kinds that kubectl has cached for the other tests may lack this one.
        std::fs::remove_file(lab.path("kubectl-cache")).unwrap();
        let mut first: Vec<Value> =
            serde_saphyr::from_multiple(&lab.fill(include_str!("convergence/first.yaml"))).unwrap();
        let pod = first.remove(0).to_string();
        let first: Vec<Value> = first
            .iter()
            .map(|object| serde_json::from_str(&object.to_string().replace(r#""$POD""#, &pod)).unwrap())
            .collect();
        let api = Api::of(&lab);
        let versions = first.iter().map(|object| object["apiVersion"].as_str().unwrap()).chain(["autoscaling/v1"]);
        Self { schemas: Schemas::read(&api, versions), lab, fresh: Lab::new(), empty: Lab::new(), api, first }
    }

    fn live(&self, lab: &Lab, manifest: &Value) -> Value {
        self.api.get(&path(&lab.ns, manifest)).unwrap()
    }
}

struct Sequence {
    /// One for each round so far.
    manifests: Vec<Value>,
    /// Whether another manager has given it a value of its own.
    is_edited: bool,
    /// Whether a plan has said that the names of another API version keep it from being as a fresh one.
    is_warned_of: bool,
    story: Vec<String>,
}

impl Sequence {
    fn manifest(&self) -> &Value {
        self.manifests.last().unwrap()
    }
}

struct Batch<'a> {
    world: &'a World,
    seed: u64,
    rng: Rng,
    sequences: Vec<Sequence>,
    /// The revision of each round.
    revisions: Vec<u64>,
    totals: &'a mut Totals,
}

fn stream<'a>(manifests: impl Iterator<Item = &'a Value>) -> String {
    manifests.map(|manifest| format!("---\n{manifest}\n")).collect()
}

impl<'a> Batch<'a> {
    fn install(world: &'a World, seed: u64, totals: &'a mut Totals) -> Self {
        let sequence = |(number, first): (usize, &Value)| {
            let mut manifest = first.clone();
            manifest["metadata"] = json!({"name": format!("s{seed}-{number}")});
            Sequence { manifests: vec![manifest], is_edited: false, is_warned_of: false, story: Vec::new() }
        };
        let firsts = world.first.iter().cycle().take(world.first.len() * COPIES_OF_EACH_KIND);
        let sequences: Vec<Sequence> = firsts.enumerate().map(sequence).collect();
        totals.sequences += sequences.len();
        let batch = Self { world, seed, rng: Rng::with_seed(seed), sequences, revisions: vec![1], totals };
        world.lab.apply(&batch.input(), "--no-wait").ok();
        batch
    }

    fn run(mut self) {
        for round in 0..ROUNDS {
            self.let_others_edit();
            let earlier = (round > 1 && self.rng.usize(..4) == 0).then(|| self.rng.usize(..round));
            self.change_manifests(earlier);
            self.upgrade(earlier);
        }
        self.world.lab.weft("delete r --yes --delete-data").ok();
    }

    fn input(&self) -> String {
        stream(self.sequences.iter().map(Sequence::manifest))
    }

    fn let_others_edit(&mut self) {
        let World { lab, api, schemas, .. } = self.world;
        let mut files = [Vec::new(), Vec::new()];
        for (index, sequence) in self.sequences.iter_mut().enumerate() {
            let (manifest, rng) = (sequence.manifest().clone(), &mut self.rng);
            let at = path(&lab.ns, &manifest);
            let mut edit = |manager: &str, base: Value, rng: &mut Rng| {
                let attempt = |_| {
                    let mut edited = base.clone();
                    schemas.change(&mut edited, rng);
                    edited["metadata"].as_object_mut().unwrap().retain(|key, _| key != "resourceVersion");
                    let at = format!("{at}?fieldManager={manager}");
                    let (before, answer) = (api.get(&at).unwrap(), &mut Err(String::new()));
                    if manager == "operator" {
                        *answer =
                            api.send("PATCH", &(at + "&force=true"), "apply-patch+yaml", &additions(&base, &edited));
                    } else {
                        edited["metadata"]["resourceVersion"] = before["metadata"]["resourceVersion"].clone();
                        edited["metadata"]["managedFields"] = before["metadata"]["managedFields"].clone();
                        *answer = api.send("PUT", &at, "json", &edited);
                    }
                    Some(describe(&content(&before), &content(answer.as_ref().ok()?)))
                };
                if let Some(change) = (0..DRAWS).find_map(attempt) {
                    sequence.is_edited = true;
                    sequence.story.push(format!("{manager}: {change}"));
                    self.totals.edits += 1;
                }
            };
            // Every third sequence is only ever applied with kubectl, so that it has to equal the fresh install exactly.
            match rng.usize(..if (index + index / self.world.first.len()).is_multiple_of(3) { 4 } else { 10 }) {
                way @ 0..=1 => {
                    sequence.story.push(format!("kubectl apply, {}", ["client-side", "server-side"][way]));
                    files[way].push(manifest);
                }
                2 if manifest["kind"] == "Gadget" => {
                    let status = json!({"status": {"phase": rng.alphabetic()}});
                    api.send("PATCH", &format!("{at}/status?fieldManager=operator"), "merge-patch+json", &status)
                        .unwrap();
                }
                4..=6 => edit("kubectl-edit", api.get(&at).unwrap(), rng),
                7..=8 => edit("operator", manifest, rng),
                _ => {}
            }
        }
        for (file, flags) in files.iter().zip(["", "--server-side --force-conflicts"]) {
            self.totals.edits += file.len();
            // kubectl is refused some of them, beside what others have set. It goes on with the rest.
            lab.run(&format!("kubectl apply --validate=false -f - {flags}"), &stream(file.iter()));
        }
    }

    fn change_manifests(&mut self, earlier: Option<usize>) {
        let World { api, schemas, empty, .. } = self.world;
        for sequence in &mut self.sequences {
            let (last, rng) = (sequence.manifest(), &mut self.rng);
            let draw = |_| {
                let mut next = last.clone();
                if rng.usize(..3) == 0 {
                    schemas.change_version(&mut next);
                }
                schemas.change(&mut next, rng);
                // A create takes a list with one key twice, and an apply does not.
                let at = format!("{}?fieldManager=test&dryRun=All", path(&empty.ns, &next));
                (next != *last && api.send("PATCH", &at, "apply-patch+yaml", &next).is_ok()).then_some(next)
            };
            let next = match earlier {
                Some(round) => sequence.manifests[round].clone(),
                None => (0..DRAWS).find_map(draw).unwrap_or_else(|| last.clone()),
            };
            self.totals.upgrades += usize::from(next != *last);
            sequence.story.push(format!("weft: {}", describe(last, &next)));
            sequence.manifests.push(next);
        }
    }

    fn upgrade(&mut self, earlier: Option<usize>) {
        let (world, input) = (self.world, self.input());
        let World { lab, fresh, .. } = world;
        let planned = self.plan(&input);
        let read = |sequence: &Sequence| world.api.get(&path(&lab.ns, sequence.manifest())).ok();
        let before: Vec<Option<Value>> = self.sequences.iter().map(read).collect();
        let flags = format!("{FLAGS} --no-wait");
        match earlier {
            Some(round) => lab.weft(&format!("rollback r {} --yes {flags}", self.revisions[round])).ok(),
            None => lab.apply(&input, &flags).ok(),
        };
        let history = lab.weft("history r -o json").ok().json();
        self.revisions.push(history.as_array().unwrap().last().unwrap()["revision"].as_u64().unwrap());
        fresh.apply(&input, "--no-wait").ok();
        let again = self.changes(&input);
        for index in 0..self.sequences.len() {
            let sequence = &self.sequences[index];
            let after = world.live(lab, sequence.manifest());
            let checked = check_plan(&planned[index], before[index].as_ref(), &after)
                .and_then(|()| check_result(world, sequence, &after));
            if let Err(fault) = checked {
                self.fault(index, &fault);
            } else if again[index]["action"] != "unchanged" {
                self.fault(index, &format!("a second plan is not empty: {}", again[index]));
            }
        }
        fresh.weft("delete r --yes --delete-data").ok();
    }

    /// Each sequence's part in the plan.
    fn changes(&self, input: &str) -> Vec<Value> {
        let plan = self.world.lab.plan(input, &format!("-o json {FLAGS}")).json();
        let change = |sequence: &Sequence| {
            let name = &sequence.manifest()["metadata"]["name"];
            plan["changes"].as_array().unwrap().iter().find(|change| change["name"] == *name).unwrap().clone()
        };
        self.sequences.iter().map(change).collect()
    }

    /// A blocked object is deleted, so that the others can go on.
    fn plan(&mut self, input: &str) -> Vec<Value> {
        let World { lab, api, .. } = self.world;
        let mut changes = self.changes(input);
        for (index, change) in changes.iter_mut().enumerate() {
            let (manifest, reason) = (self.sequences[index].manifest().clone(), change["reason"].to_string());
            let at = path(&lab.ns, &manifest);
            if change["action"] == "blocked" {
                if self.sequences[index].is_edited && OBSTRUCTIONS.iter().any(|words| reason.contains(words)) {
                    self.totals.obstructions += 1;
                } else {
                    self.fault(index, &format!("it is blocked: {reason}"));
                }
                api.send("DELETE", &at, "json", &json!({"propagationPolicy": "Background"})).unwrap();
            } else if change["action"] == "recreate" {
                self.totals.recreates += 1;
                // The server takes a replacement that drops `clusterIP: None`, and leaves the Service headless.
                let is_replaceable = api.send("PUT", &(at + "?dryRun=All"), "json", &manifest).is_ok();
                if is_replaceable && !reason.contains("from None to an allocated IP") {
                    self.fault(index, &format!("it is recreated, and `kubectl replace` would do: {reason}"));
                }
            } else {
                let is_warned_of = change["warnings"].to_string().contains("under another API version");
                self.totals.warnings += usize::from(is_warned_of && !self.sequences[index].is_warned_of);
                self.sequences[index].is_warned_of |= is_warned_of;
                continue;
            }
            *change = Value::Null;
            (self.sequences[index].is_edited, self.sequences[index].is_warned_of) = (false, false);
            self.sequences[index].story.push("it starts afresh".into());
        }
        changes
    }

    fn fault(&mut self, index: usize, fault: &str) {
        let sequence = &self.sequences[index];
        let (kind, story) = (&sequence.manifest()["kind"], sequence.story.join("\n  "));
        _ = writeln!(stderr(), "seed {}, {kind} {index}: {fault}\n  {story}", self.seed);
        self.totals.faults += 1;
    }
}
