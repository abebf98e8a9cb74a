//! Values for the property tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use weft::manifest::Object;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// Text that YAML would take for something else.
pub fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        "(y|No|on|~|null|=|<<|---|\\.\\.\\.|\\.inf|0[xob]?[0-9_]{1,3}|[-+]?[0-9.]{1,3}(e[0-9])?|1:30|2031-03-09)",
        "[-?:,\\[\\]{}#&*!|>'\"%@`\\\\ a\n\t\r]{0,8}",
        "( {0,2}[a-c#-]{0,3} ?\n){1,4}",
        "[\u{0}-\u{a0}\u{2028}\u{feff}é😀]{0,5}",
    ]
}

pub fn value() -> impl Strategy<Value = Value> {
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

pub fn things(specs: &[Value]) -> Vec<Object> {
    let thing = |(index, spec)| json!({"apiVersion": "example.test/v1", "kind": "Thing", "metadata": {"name": format!("t{index}")}, "spec": spec});
    specs.iter().enumerate().map(|numbered| Object::new(thing(numbered)).unwrap()).collect()
}
