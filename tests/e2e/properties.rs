//! Seeded property tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use weft::Reporter;
use weft::manifest::{self, Object};

use crate::lab::Lab;
use crate::reading::as_kubectl_reads;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Text that YAML would take for something else.
fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        "(y|No|on|~|null|=|<<|---|\\.\\.\\.|\\.inf|0[xob]?[0-9_]{1,3}|[-+]?[0-9.]{1,3}(e[0-9])?|1:30|2031-03-09)",
        "[-?:,\\[\\]{}#&*!|>'\"%@`\\\\ a\n\t\r]{0,8}",
        "( {0,2}[a-c#-]{0,3} ?\n){1,4}",
        "[\u{0}-\u{a0}\u{2028}\u{feff}é😀]{0,5}",
    ]
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        6 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => (-9999..9999).prop_map(|eighths| Value::from(f64::from(eighths) + 0.125)),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn things(specs: &[Value]) -> Vec<Object> {
    let thing = |(index, spec)| json!({"apiVersion": "example.test/v1", "kind": "Thing", "metadata": {"name": format!("t{index}")}, "spec": spec});
    specs.iter().enumerate().map(|numbered| Object::new(thing(numbered)).unwrap()).collect()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn written_output_reads_back_the_same(spec in value()) {
        let objects = things(&[spec]);
        for text in [manifest::to_yaml(&objects), manifest::to_json(&objects)] {
            let read = manifest::parse("output", &text, &Reporter::default()).unwrap();
            prop_assert_eq!(read[0].value(), objects[0].value(), "{}", text);
        }
    }

    #[test]
    fn any_text_gives_objects_or_an_error_with_its_place(pieces in prop::collection::vec(text(), 0..8)) {
        let text = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\nx: {}", pieces.concat());
        match manifest::parse("input", &text, &Reporter::default()) {
            Ok(objects) => prop_assert_eq!(objects[0].id().name(), "a"),
            Err(error) => prop_assert!(error.to_string().starts_with("input:"), "{}", error),
        }
    }
}

proptest! {
    #![proptest_config(Config { max_shrink_iters: 0, ..seeded(3) })]

    #[test]
    fn kubectl_reads_written_output_the_same(specs in prop::collection::vec(value(), 300)) {
        let (lab, objects) = (Lab::offline(), things(&specs));
        lab.bytes("out.yaml", manifest::to_yaml(&objects).as_bytes());
        let read = as_kubectl_reads(&lab, "out.yaml");
        prop_assert_eq!(read.len(), objects.len());
        for (read, written) in read.iter().zip(&objects) {
            assert_eq!(read, written.value());
        }
    }
}
