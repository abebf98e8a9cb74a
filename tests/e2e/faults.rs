//! Kills, and a network that fails.

use crate::campaign::{
    self,
    Injection::{KillAfter, KillBefore},
};
use crate::lab::Lab;
use crate::objects::{config_map, config_maps, gadget, gadget_crd, job, secret, service};
use crate::proxy::{Fault, Proxy, is_write};
use crate::records::record_in;

const APPLY: &str = "weft apply r -f - --yes --create-namespace";

type Injection = fn() -> Fault;

fn names(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!("c{number:02}")).collect()
}

/// Kills a command at the `nth` of its writes that have `what` in them. The server gets that write or not.
fn kill(lab: &Lab, (line, input): (&str, &str), (nth, what): (usize, &'static str), arrives: bool) {
    let mut seen = 0;
    let is_due = move |request: &str| {
        seen += usize::from(request.contains(what));
        seen == nth
    };
    let injection = if arrives { KillAfter } else { KillBefore };
    let (ran, _) = campaign::inject(lab, &Proxy::start(lab), line, input, injection, is_due);
    assert_eq!(ran.code, None, "there was no write {nth} to kill it at");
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
        let killed = config_maps(2..if is_upgrade { 15 } else { 16 }, "killed");
        kill(&lab, (APPLY, &killed), (write, ""), arrives);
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
fn what_a_kill_leaves_outside_the_members_is_cleared_too() {
    let first_write_of_the_record = |nth: usize| {
        let lab = Lab::without_namespace();
        kill(&lab, (APPLY, &config_map("c", "")), (nth, "/secrets"), false);
        assert!(lab.exists("leases") && !lab.exists("secret/weft.r"));
        lab.weft("delete r --yes").ok().prints(&["retain Namespace/"]).never_says(&["was lost"]);
        assert!(!lab.exists("secrets,leases"));
        lab.weft("delete r --yes").fails(&["there is no release"]);
    };
    let delete_hook = |arrives: bool, next: &str| {
        let lab = Lab::new();
        let input = config_map("c", "") + &job("farewell, annotations: {helm.sh/hook: pre-delete}", "tool:1", "");
        lab.apply(&input, "").ok();
        kill(&lab, ("weft delete r --yes", ""), (1, "/jobs/"), arrives);
        assert_eq!(lab.exists("job/farewell"), arrives);
        lab.run(next, &input).ok();
        let members = record_in(&lab.get("secret/weft.r"))["members"].take();
        assert!(!lab.exists("jobs") && members.as_array().unwrap().len() == 1, "{members}");
    };
    let last_write = || {
        let lab = Lab::new();
        kill(&lab, (APPLY, &config_map("c", "")), (1, "/leases/"), false);
        lab.run(APPLY, &config_map("c", "")).ok().prints(&["up to date"]);
        assert!(!lab.exists("leases"));
    };
    std::thread::scope(|scope| {
        scope.spawn(|| first_write_of_the_record(1));
        scope.spawn(|| first_write_of_the_record(2));
        scope.spawn(|| delete_hook(true, APPLY));
        scope.spawn(|| delete_hook(false, "weft rollback r --yes"));
        scope.spawn(last_write);
    });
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
