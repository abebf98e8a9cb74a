//! Each stated limit at its edge, under a cap on memory and time, and a system that will not take what Weft writes.

use std::fs::{self, File};

use crate::charts::chart;
use crate::lab::Lab;
use crate::objects::{config_map, config_maps, object, package};

const MIB: u64 = 1 << 20;

#[test]
fn manifests_are_read_up_to_each_limit_and_refused_past_it() {
    let lab = Lab::offline();
    // The document itself is one level.
    let nested = |depth: usize| format!("{}1{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let yaml = |depth| format!("apiVersion: v1\nkind: A\nmetadata: {{name: a}}\nspec: {}", nested(depth));
    let block =
        |depth: usize| format!("apiVersion: v1\nkind: A\nmetadata: {{name: a}}\nspec:\n{}1", "- ".repeat(depth - 1));
    let json = |depth| {
        format!(r#"{{"apiVersion": "v1", "kind": "A", "metadata": {{"name": "a"}}, "spec": {}}}"#, nested(depth))
    };
    for text in [&yaml as &dyn Fn(usize) -> String, &block, &json] {
        lab.file("in", text(128)).capped("weft render -f in").ok();
        for depth in [129, 1_000_000] {
            lab.file("in", text(depth)).capped("weft render -f in").fails(&["in:", "128"]);
        }
    }

    let aliased =
        |copies: usize| object("A", "a", &format!("a: &a {}, b: [{}]", "x".repeat(MIB as usize), "*a,".repeat(copies)));
    lab.file("in", aliased(46)).capped("weft images -f in").ok();
    lab.file("in", aliased(48)).capped("weft images -f in").fails(&["in:", "aliases"]);

    lab.pipeline("without: [namespace, labels, annotations]");
    lab.file("in", config_maps(0..100_000, "v")).capped("weft images -f in --plugins p").ok();
    lab.file("one-more", config_map("last", ""))
        .capped("weft images -f in -f one-more")
        .fails(&["one-more", "100000 objects"]);

    File::create(lab.path("big")).unwrap().set_len(256 * MIB + 1).unwrap();
    lab.capped("weft render -f big").fails(&["big", "256 MiB"]);
    lab.capped("weft render -f - </dev/zero").fails(&["<stdin>", "256 MiB"]);
}

#[test]
fn a_plugin_may_hand_over_a_value_of_the_limit_and_no_more() {
    let lab = Lab::offline();
    let set = |bytes: u64| {
        lab.pipeline(&format!(
            "steps: [{{plugin: probe, config: {{write: [''], do: [{{set: [/data/k, {}]}}]}}}}]",
            "x".repeat(bytes as usize - 2)
        ));
        lab.file("in", config_map("c", "")).capped("weft images -f in --plugins p")
    };
    set(4 * MIB).ok();
    set(4 * MIB + 1).fails(&["step `probe`", "4 MiB"]);
    File::create(lab.path("p/probe.wasm")).unwrap().set_len(256 * MIB + 1).unwrap();
    lab.capped("weft images -f in --plugins p").fails(&["probe.wasm", "256 MiB"]);
}

#[test]
fn packages_are_read_up_to_each_limit_and_refused_past_it() {
    let lab = Lab::offline();
    let needing = |count: usize| {
        let needs: String = (0..count).map(|number| format!("{{name: n{number}, package: ../d{number}}},")).collect();
        package(&lab, "root", &format!("components: [{needs}]"));
        lab.capped("weft images -f root")
    };
    for number in 0..=200 {
        package(&lab, &format!("d{number}"), "components: [{name: own, path: own.yaml}]");
        lab.file(&format!("d{number}/own.yaml"), config_map(&format!("c{number}"), ""));
    }
    needing(200).ok();
    needing(201).fails(&["200 dependencies"]);

    (2..20_000).for_each(|number| fs::write(lab.path(&format!("d0/{number}")), "").unwrap());
    lab.capped("weft images -f d0").ok();
    lab.file("d0/one-more", "").capped("weft images -f d0").fails(&["20000 files"]);
    lab.capped("tar -czf many.tgz d0 && weft images -f many.tgz").fails(&["many.tgz", "20000 files"]);

    File::create(lab.path("d1/big")).unwrap().set_len(512 * MIB + 1).unwrap();
    lab.capped("weft package pack d1").fails(&["512 MiB"]);
    lab.capped("tar -c d1 | gzip -1 >big.tgz && weft images -f big.tgz").fails(&["big.tgz", "512 MiB"]);
}

#[test]
fn a_random_value_is_noticed_in_a_subchart_that_is_packed_too_deep_to_be_searched() {
    let lab = Lab::offline();
    chart(&lab, "c0", "", &[&config_map("c", "k: '{{ randAlpha 20 }}' ")]);
    for depth in 1..=9 {
        chart(&lab, &format!("c{depth}"), "", &[]);
        lab.capped(&format!("mkdir c{depth}/charts && tar -czf c{depth}/charts/sub.tgz c{}", depth - 1)).ok();
    }
    for depth in [8, 9] {
        lab.weft(&format!("render -f c{depth}")).ok().warns(&["makes a new value at each render"]);
    }
}

#[test]
fn a_closed_or_full_output_and_a_home_that_takes_nothing_end_cleanly() {
    let lab = Lab::new();
    lab.file("in", config_maps(0..3000, "v")).file("one", config_map("c", "k: v"));
    assert_eq!(lab.capped("set -o pipefail; weft render -f in | head -c 1").ok().err, "");
    for command in [
        "render -f one",
        "plan r -f one",
        "apply r -f one --yes",
        "list",
        "controller manifests",
        "completions bash",
        "--help",
    ] {
        lab.capped(&format!("weft {command} >/dev/full")).fails(&["cannot write to standard output", "No space"]);
    }
    assert!(!lab.exists("secret/weft.r"));
    lab.capped("weft render -f absent 2>/dev/full").exits(2);
    lab.capped("weft apply r -f one --yes >&- 2>&-").ok();
    assert_eq!(lab.outcomes(), ["installed"]);

    // Nobody can make a folder under a device, not even root.
    let homeless = "unset WEFT_CACHE_DIR XDG_CACHE_HOME; HOME=/dev/null/home";
    assert_eq!(lab.capped(&format!("{homeless} weft render -f one")).ok().prints(&["managed-by"]).err, "");

    // With no room for a file, each write fails as it does on a full disk.
    let full = "trap '' XFSZ; ulimit -f 0;";
    lab.copy("examples/postgres", "db").file("kept/plan", "earlier").file("kept/db.tgz", "earlier");
    // That limit also falls on a plugin's memory.
    lab.pipeline("without: [namespace, labels, annotations, services, pvc, finalizers, hpa]");
    lab.capped(&format!("{full} weft plan r -f one --plugins p --out kept/plan"))
        .fails(&["cannot write the plan to kept/plan"]);
    lab.capped(&format!("{full} weft package pack db -o kept/db.tgz")).fails(&["kept/db.tgz"]);
    lab.capped(&format!("{full} weft plugin new mine")).fails(&["mine"]);
    assert_eq!(lab.capped("cat kept/*; ls -A kept").ok().out, "earlierearlierdb.tgz\nplan\n");
    assert!(!lab.path("mine").exists());
}
