//! Seeded property tests against kubectl.

use proptest::prelude::*;
use proptest::test_runner::Config;
use weft::manifest;

use crate::lab::Lab;
use crate::reading::as_kubectl_reads;
use crate::strategies::{seeded, things, value};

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
