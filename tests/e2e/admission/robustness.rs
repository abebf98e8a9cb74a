//! Plugins and callers that misbehave. Those that the API server would not send go straight to a replica.

use serde_json::{Value, json};

use super::hooked::{Hooked, Reply, review_of};
use crate::lab::Lab;
use crate::objects::config_map;

const MAX_BODY_BYTES: usize = 8 << 20;

fn named(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": "v"}})
}

/// Each misdeed is for the ConfigMap of its name. Every other one is counted.
fn misbehaving(misdeeds: &[&str], keys: &str) -> String {
    let step = |misdeed: &&str| {
        format!(
            "{{plugin: probe, name: {misdeed}, select: {{names: [{misdeed}]}}, config: {{kinds: [ConfigMap], write: [/data], do: [{{misbehave: {misdeed}}}]}}, {keys}}},"
        )
    };
    misdeeds.iter().map(step).collect::<String>()
        + "{plugin: probe, config: {kinds: [ConfigMap], write: [/data], do: [{count: /data/count}]}}"
}

fn standing_alone(steps: &str) -> (Hooked, Vec<u8>) {
    let mut hooked = Hooked::installed(Lab::new(), steps, "");
    hooked.start("");
    let bundle = hooked.bundle();
    (hooked, bundle)
}

#[test]
fn a_plugin_that_loops_traps_or_fills_its_memory_fails_its_own_request_alone() {
    let cases = [
        ("loop", "did not finish in time for the webhook's timeout of 10s"),
        ("sleep", "did not finish in time"),
        ("trap", "crashed"),
        ("recurse", "crashed"),
        ("eat-memory", "memory limit of 64 MiB"),
        ("flood-set", "memory limit of 64 MiB"),
    ];
    let hooked = Hooked::with(&misbehaving(&cases.map(|(misdeed, _)| misdeed), "memory: 64Mi"));
    let lab = &hooked.lab;
    std::thread::scope(|scope| {
        let bad = cases.map(|(misdeed, said)| {
            let create = move || lab.run("kubectl create -f -", &config_map(misdeed, "k: v"));
            scope.spawn(move || create().exits(1).warns(&[&format!("denied the request: step `{misdeed}`"), said]))
        });
        while !bad.iter().all(|thread| thread.is_finished()) {
            let stored =
                lab.run("kubectl create -f - --dry-run=server -o json", &config_map("good", "k: v")).ok().json();
            assert_eq!(stored["data"]["count"], "1", "something was carried over from another request");
        }
    });
    assert_eq!(lab.config_maps(), [""; 0]);
}

#[test]
fn requests_that_fill_their_memory_together_leave_the_others_theirs() {
    let (hooked, bundle) = standing_alone(&misbehaving(&["eat-memory"], "memory: 2Gi"));
    let post = |name: &str| {
        hooked.try_request(0, &bundle, "POST /mutate?timeout=30s", &review_of(&named(name))).unwrap().response()
    };
    std::thread::scope(|scope| {
        let greedy: Vec<_> = (0..8).map(|_| scope.spawn(|| post("eat-memory"))).collect();
        while !greedy.iter().all(|thread| thread.is_finished()) {
            assert_eq!(post("good")["allowed"], true);
        }
        for refusal in greedy.into_iter().map(|thread| thread.join().unwrap()) {
            assert!(
                refusal["status"]["message"].to_string().contains("more memory than the requests under way have left"),
                "{refusal}"
            );
        }
    });
}

#[test]
fn overload_is_shed_as_a_refusal_so_that_nothing_goes_through_unedited() {
    let (hooked, bundle) = standing_alone(&misbehaving(&["sleep"], ""));
    let post = |name: &str| {
        hooked.try_request(0, &bundle, "POST /mutate?timeout=5s", &review_of(&named(name))).unwrap().response()
    };
    let answers: Vec<Value> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..320).map(|_| scope.spawn(|| post("sleep"))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let with_code = |code: u16| {
        answers.iter().filter(|answer| answer["allowed"] == false && answer["status"]["code"] == code).count()
    };
    assert!(with_code(429) > 0 && with_code(429) + with_code(500) == answers.len(), "{answers:?}");
    assert_eq!(post("good")["allowed"], true);
}

#[test]
fn a_body_past_the_limit_is_refused_unread_and_a_malformed_one_with_its_reason() {
    let (hooked, bundle) = standing_alone(&misbehaving(&[], ""));
    let post = |body: &str| hooked.try_request(0, &bundle, "POST /mutate", body).unwrap();
    let review = review_of(&named("c"));
    let at_the_limit = post(&(review.clone() + &" ".repeat(MAX_BODY_BYTES - review.len())));
    assert_eq!(at_the_limit.patch(), json!([{"op": "add", "path": "/data/count", "value": "1"}]));
    let unsent = format!("POST /validate HTTP/1.0\r\ncontent-length: {}\r\n\r\n", MAX_BODY_BYTES + 1);
    let Reply { status, body } = hooked.exchange(0, &bundle, &unsent).unwrap();
    assert!(status == 413 && body.contains("8 MiB"), "{status} {body}");
    let with_header = |bytes: usize| {
        let request = format!("GET /healthz HTTP/1.0\r\nfiller: {}\r\n\r\n", "x".repeat(bytes));
        hooked.exchange(0, &bundle, &request).map(|reply| reply.status)
    };
    assert_eq!(with_header(63 << 10).unwrap(), 200);
    // The connection is closed with a part of the request unread, so the client may lose the answer.
    assert_eq!(with_header(128 << 10).unwrap_or(431), 431);
    let stalled = "POST /validate?timeout=1s HTTP/1.0\r\ncontent-length: 10\r\n\r\n{";
    assert_eq!(hooked.exchange(0, &bundle, stalled).unwrap().status, 408);

    for malformed in ["", "{}", "[", &review.replace("k8s.io/v1", "k8s.io/v1beta1"), &"[".repeat(100_000)] {
        assert_eq!(post(malformed).status, 400);
    }
    for object in [
        json!(null),
        json!([]),
        json!({"kind": "A"}),
        json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a/b"}}),
    ] {
        assert_eq!(post(&review_of(&object)).response()["allowed"], false, "{object}");
    }
    assert_eq!((hooked.get(0, "/mutate").status, hooked.get(0, "/").status), (405, 404));
}
