//! Seeded property tests.

use proptest::prelude::*;
use weft::{Reporter, manifest};

use crate::strategies::{seeded, text, things, value};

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
