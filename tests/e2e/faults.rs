//! Kills, and a network that fails.

use std::sync::mpsc;

use crate::lab::{Lab, Ran, signal};
use crate::objects::{config_map, config_maps, gadget, gadget_crd, job, secret, service};
use crate::proxy::{Fault, Proxy, is_write};

type Injection = fn() -> Fault;

fn names(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("c{number:02}")).collect()
}

/// Kills an apply at one of its writes, which the server gets or not.
fn kill_at(lab: &Lab, write: usize, arrives: bool, input: &str) {
    let (proxy, (tell, process)) = (Proxy::start(lab), mpsc::channel());
    let mut writes = 0;
    proxy.script(move |request| {
        writes += usize::from(is_write(request) && !request.starts_with("PUT /apis/coordination"));
        if writes == write
            && let Ok(process) = process.try_recv()
        {
            signal(process, "KILL");
            return if arrives { Fault::None } else { Fault::Reset };
        }
        if writes < write { Fault::None } else { Fault::Reset }
    });
    let apply = lab.start("weft apply r -f - --yes --create-namespace --kubeconfig proxied", input);
    tell.send(apply.id()).unwrap();
    assert_eq!(Ran::of(apply).code, None, "there was no write {write} to kill it at");
}

#[test]
fn after_a_kill_at_any_point_the_next_run_converges() {
    // An install makes 20 writes: the Namespace, the Lease, two for the record, 14 objects, the record, the Lease.
    // So does the upgrade, with two of its objects deleted and one more.
    let mut random = fastrand::Rng::with_seed(3);
    let points: Vec<(usize, bool, bool)> =
        (1..=20).flat_map(|write| [false, true].map(|is_upgrade| (write, is_upgrade, random.bool()))).collect();
    let converges = |(write, is_upgrade, arrives): (usize, bool, bool)| {
        let lab = Lab::without_namespace();
        if is_upgrade {
            lab.apply(&config_maps(0..6, "old"), "--create-namespace").ok();
            lab.create(&config_map("bystander", ""));
        }
        kill_at(&lab, write, arrives, &config_maps(2..if is_upgrade { 15 } else { 16 }, "killed"));
        let next = config_maps(1..2, "next") + &config_maps(10..13, "next");
        lab.apply(&next, "--create-namespace").ok();
        let expected = [&["bystander".to_string()][..usize::from(is_upgrade)], &names(1..2), &names(10..13)].concat();
        assert_eq!(lab.config_maps(), expected, "killed at write {write}, upgrade: {is_upgrade}");
        lab.plan(&next, "--exit-code").ok().prints(&["up to date", "5 unchanged"]);
    };
    // Each waits out a dead writer's Lease, so they go side by side.
    for batch in points.chunks(14) {
        std::thread::scope(|scope| batch.iter().for_each(|point| _ = scope.spawn(|| converges(*point))));
    }
}

#[test]
fn runs_converge_through_throttling_errors_resets_and_hangs() {
    let input = |numbers, value: &str| {
        config_maps(numbers, value)
            + &service("s", "")
            + &secret("k", &format!("k: {value}"))
            + &job(value, "tool:1", "")
    };
    let converges = |seed: u64| {
        let lab = Lab::new();
        let (proxy, mut random, mut hangs) = (Proxy::start(&lab), fastrand::Rng::with_seed(seed), 0);
        proxy.script(move |_| match random.u8(..100) {
            0..6 => Fault::Status(429),
            6..12 => Fault::Status(500),
            12..17 => Fault::Reset,
            17..24 => Fault::LoseAnswer,
            24 if hangs < 2 => {
                hangs += 1;
                Fault::Hang
            }
            _ => Fault::None,
        });
        for (numbers, value) in [(0..8, "a"), (4..12, "b")] {
            lab.apply(&input(numbers.clone(), value), "--kubeconfig proxied --timeout 60s").ok();
            assert_eq!(lab.config_maps(), names(numbers.clone()));
            lab.plan(&input(numbers, value), "--exit-code").ok();
        }
        lab.weft("delete r --yes --kubeconfig proxied --timeout 60s").ok();
        assert!(lab.config_maps().is_empty() && !lab.exists("secrets,services,jobs"));
    };
    std::thread::scope(|scope| (0..4).for_each(|seed| _ = scope.spawn(move || converges(seed))));
}

#[test]
fn a_lost_answer_is_no_obstacle_for_a_kind_that_the_apply_installs() {
    let lab = Lab::new();
    let (proxy, mut is_first) = (Proxy::start(&lab), true);
    proxy.script(move |request| {
        match is_write(request) && request.contains("/gadgets/") && std::mem::take(&mut is_first) {
            true => Fault::LoseAnswer,
            false => Fault::None,
        }
    });
    lab.apply(&(gadget_crd("") + &gadget("g", "")), "--kubeconfig proxied --timeout 30s").ok();
}

#[test]
fn a_failed_read_leads_to_no_write() {
    let cases: [(&str, Injection); 6] = [
        ("/configmaps", || Fault::Status(500)),
        ("/configmaps", || Fault::Status(404)),
        ("/configmaps", || Fault::Status(403)),
        ("/configmaps", || Fault::Hang),
        ("/secrets", || Fault::Status(404)),
        ("GET /apis", || Fault::Reset),
    ];
    let writes_nothing = |(what, fault): (&'static str, Injection)| {
        let lab = Lab::new();
        lab.apply(&config_maps(0..2, "a"), "").ok();
        let proxy = Proxy::start(&lab);
        proxy.script(
            move |request| if request.starts_with("GET") && request.contains(what) { fault() } else { Fault::None },
        );
        lab.apply(&config_maps(1..3, "a"), "--kubeconfig proxied --timeout 6s").fails(&["error: "]).prints_nothing();
        assert_eq!(proxy.take_writes(), [""; 0]);
    };
    std::thread::scope(|scope| cases.into_iter().for_each(|case| _ = scope.spawn(move || writes_nothing(case))));
}
