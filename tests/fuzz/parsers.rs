//! Fuzzes the parsers of short texts. The library's unit tests include this, since most of them are private.

#![allow(clippy::unwrap_used, clippy::print_stderr)]

mod mutate;
#[allow(dead_code, reason = "only its parser is fuzzed")]
#[path = "../../plugins/images/src/reference.rs"]
mod reference;

use serde_json::json;

use crate::Reporter;
use crate::input::RenderOptions;
use crate::input::package::{Choices, Tree};
use crate::manifest::{self, LabelSelector, Pointer, limits};
use crate::pipeline::LoadOptions;
use crate::registry::Address;

const ROUNDS: usize = 3000;

#[test]
fn a_pointer_reads_what_it_set_or_changes_nothing() {
    let before = json!({"a": [1, {"b/c": null, "": {"~": "x"}}], "0": {}});
    mutate::run(ROUNDS, |rng| {
        let text = mutate::text(rng, &["", "/a/1/b~1c", "/a/-", "/a/1//~0", "/0/x/-/y", "/a/0"]);
        let Ok(pointer) = Pointer::parse(&text) else { return };
        assert_eq!(pointer.to_string(), text);
        let (mut set, mut inserted) = (before.clone(), before.clone());
        match pointer.set(&mut set, json!("new")) {
            Ok(_) if pointer.segments().iter().any(|segment| segment == "-") => assert_ne!(set, before, "{text}"),
            Ok(_) if text.is_empty() => assert_eq!(set, "new"),
            Ok(_) => assert_eq!(pointer.remove(&mut set), Some(json!("new")), "{text}"),
            Err(_) => assert_eq!(set, before, "{text}"),
        }
        assert_eq!(pointer.insert(&mut inserted, json!("new")).is_err(), inserted == before, "{text}");
    });
}

#[test]
fn a_selector_is_written_as_one_that_means_the_same() {
    mutate::run(ROUNDS, |rng| {
        let text = mutate::text(rng, &["a=b", "a.io/b!=c,d", "a in (b, c),!d", "a notin (b)", "a=="]);
        if let Ok(selector) = text.parse::<LabelSelector>() {
            assert_eq!(selector.to_string().parse::<LabelSelector>().ok(), Some(selector), "{text}");
        }
    });
}

#[test]
fn an_image_reference_and_an_address_are_written_as_they_were_read() {
    let digest = format!("r.test/a@sha256:{}", "0".repeat(64));
    mutate::run(ROUNDS, |rng| {
        let text = mutate::text(rng, &["nginx", "r.test:5000/a/b:1.2", "localhost/a:1", "docker.io/a", &digest]);
        if let Some(image) = reference::Reference::parse(&text) {
            assert_eq!(image.to_string(), text);
            assert_eq!(reference::in_full(&reference::in_full(&image.name)), reference::in_full(&image.name));
        }
        if let Ok(address) = Address::parse(&format!("oci://{text}")) {
            assert_eq!(Address::parse(&address.to_string()).unwrap().to_string(), address.to_string());
        }
    });
}

#[test]
fn a_manifest_is_refused_with_its_place_or_written_as_one_that_reads_the_same() {
    let samples = [
        "apiVersion: v1\nkind: A\nmetadata: {name: a}\nb: &a\n  c: [1, 0x1f, '2']\nd:\n  <<: *a\n  e: |\n    f\n",
        r#"{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "b": [1.5]}]}"#,
    ];
    mutate::run(ROUNDS, |rng| {
        let (text, reporter) = (mutate::text(rng, &samples), Reporter::default());
        match manifest::parse("input", &text, &reporter) {
            Ok(objects) => {
                let again = manifest::parse("output", &manifest::to_yaml(&objects), &reporter).unwrap();
                assert!(
                    again.iter().map(manifest::Object::value).eq(objects.iter().map(manifest::Object::value)),
                    "{text:?}"
                );
            }
            Err(error) => assert!(error.to_string().starts_with("input:"), "{error} for {text:?}"),
        }
    });
}

#[tokio::test]
async fn a_set_flag_is_refused_or_gives_a_value_that_can_be_recorded() {
    let (folder, reporter) = (tempfile::tempdir().unwrap(), Reporter::default());
    let package = "{apiVersion: weft.dev/v1, kind: Package, name: p, version: 1.0.0, components: [{name: c, path: c.yaml}],
        parameters: {s: {type: string, default: a}, i: {type: integer, default: 1}, l: {type: array, default: []}, o: {type: object, default: {k: v}}}}";
    std::fs::write(folder.path().join("package.yaml"), package).unwrap();
    std::fs::write(folder.path().join("c.yaml"), "").unwrap();
    let tree = Tree::load(folder.path(), &LoadOptions::default(), &reporter).await.unwrap();
    mutate::run(ROUNDS, |rng| {
        let text = mutate::text(rng, &["s=a", "i=12", "l=[a,{b: 1}]", "o.k=1.10", "o.a\\.b.c=null", "o={a: [1]}"]);
        let sources = RenderOptions { sets: vec![text.clone()], ..RenderOptions::default() };
        if let Ok(resolved) = tree.resolve(&sources, &Choices::default(), &reporter) {
            let settings = resolved.installed.settings;
            assert!(settings.values().all(|setting| limits::depth(&setting.value) <= limits::MAX_DEPTH), "{text:.200}");
            if let Some(given) = text.strip_prefix("s=") {
                assert_eq!(settings["s"].value, given);
            }
        }
    });
}
